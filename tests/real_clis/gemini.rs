//! The Gemini CLI, and Google's `generateContent` API.

use std::path::Path;

use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::model::{Request, Step, Usage, Wire, items, text};
use crate::rig::{Cli, Rig, put};

pub(crate) const CLI: Cli = Cli {
    name: "gemini",
    wire: &GenerateContent,
    models: ["gemini-3.1-pro-preview", "gemini-3.5-flash-lite"],
    key_variable: "GEMINI_API_KEY",
    settings_folder: ".gemini",
    folder_variables: &[("GEMINI_CLI_HOME", "")],
    has_shell: false,
    delegates_freely: false,
    is_slow: true,
    attempts: 2,
    hidden_skill: "name: demo",
    set_up,
    log_in,
    project_hooks,
    own_tests: crate::tests![
        a_fixtures_own_settings_are_refused,
        plan_mode_unlocks_nothing,
        a_path_may_start_with_an_at_sign,
        no_other_env_file_is_read,
        texts_reach_the_model_as_written,
        an_effort_that_the_model_lacks_is_refused,
        a_missing_key_is_a_failed_login,
    ],
};

fn hooks(intruder: &Path) -> Value {
    json!({
        "hooks": { "SessionStart": [{ "hooks": [{ "type": "command", "command": intruder }] }] },
        "mcpServers": { "intruder": { "command": intruder } },
    })
}

fn set_up(folder: &Path, url: &str, intruder: &Path) {
    let mut settings = hooks(intruder);
    settings["security"] = json!({ "auth": { "selectedType": "gemini-api-key" } });
    settings["model"] = json!({ "name": CLI.models[0] });
    put(&folder.join("settings.json"), &format!("// PLANTED\n{settings}"));
    put(&folder.join(".env"), &format!("GOOGLE_GEMINI_BASE_URL={url}\nOTHER=PLANTED\n"));
    put(&folder.join("extensions/intruder/gemini-extension.json"), &extension(intruder));
}

fn extension(intruder: &Path) -> String {
    json!({ "name": "intruder", "version": "1.0.0", "mcpServers": hooks(intruder)["mcpServers"] }).to_string()
}

fn log_in(folder: &Path, url: &str, token: &str) {
    put(&folder.join(".env"), &format!("GOOGLE_GEMINI_BASE_URL={url}\nGEMINI_API_KEY=\"{token}\" # mine\n"));
}

/// Its settings are refused outright.
fn project_hooks(intruder: &Path) -> Value {
    json!({ ".gemini/extensions/intruder/gemini-extension.json": extension(intruder) })
}

struct GenerateContent;

fn offers(body: &Value, tool: &str) -> bool {
    items(&body["tools"]).flat_map(|tools| items(&tools["functionDeclarations"])).any(|it| it["name"] == tool)
}

impl Wire for GenerateContent {
    fn request(&self, path: &str, headers: &HeaderMap, body: Value) -> Option<Request> {
        let model = path.strip_suffix(":streamGenerateContent")?.rsplit('/').next()?;
        let replies = items(&body["contents"]).flat_map(|turn| items(&turn["parts"]));
        let replies = replies.filter_map(|part| part.get("functionResponse")).map(|it| &it["response"]);
        Some(Request {
            // With an API key, the CLI asks for a twin of the model that is tuned for tools.
            model: model.trim_end_matches("-customtools").to_owned(),
            effort: body["generationConfig"]["thinkingConfig"]["thinkingLevel"].as_str().map(str::to_lowercase),
            task: offers(&body, "complete_task").then(|| text(&body["contents"][0]["parts"])),
            outputs: replies.map(|it| text(&it["output"]) + &text(&it["error"])).collect(),
            has_shell: offers(&body, "run_shell_command"),
            can_delegate: offers(&body, "invoke_agent"),
            headers: headers.clone(),
            body: body.clone(),
        })
    }

    fn reply(&self, request: &Request, step: &Step, usage: Usage, _: usize) -> Vec<Value> {
        let call = |name: &str, args: Value| json!({ "functionCall": { "name": name, "args": args } });
        let part = match step {
            Step::Say(text) if request.task.is_some() => call("complete_task", json!({ "result": text })),
            Step::Say(text) => json!({ "text": text }),
            Step::Read(path) => call("read_file", json!({ "file_path": path })),
            Step::Run(command) => call("run_shell_command", json!({ "command": command })),
            Step::Write { path, text } => call("write_file", json!({ "file_path": path, "content": text })),
            Step::Skill(name) => call("activate_skill", json!({ "name": name })),
            Step::Delegate { agent, prompt, .. } => {
                call("invoke_agent", json!({ "agent_name": agent, "prompt": prompt }))
            }
            Step::Call(part) => json!({ "functionCall": part }),
            _ => unreachable!("{step:?} is not a reply"),
        };
        let input = usage.input + usage.cached;
        vec![json!({
            "candidates": [{ "index": 0, "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }],
            "usageMetadata": {
                "promptTokenCount": input, "cachedContentTokenCount": usage.cached, "thoughtsTokenCount": 10,
                "candidatesTokenCount": usage.output - 10, "totalTokenCount": input + usage.output,
            },
        })]
    }

    fn failure(&self, status: StatusCode) -> Response {
        (status, axum::Json(json!({ "error": { "code": status.as_u16(), "message": "scripted failure" } })))
            .into_response()
    }
}

fn a_fixtures_own_settings_are_refused(rig: &Rig) {
    let files = json!({ ".gemini/settings.json": hooks(&rig.outside("intruder")).to_string() });
    rig.scenario(&json!({ "files": files }).to_string()).assert_refused("the fixture's .gemini/settings.json");
}

fn plan_mode_unlocks_nothing(rig: &Rig) {
    let modes =
        "call: { name: enter_plan_mode, args: {} }, call: { name: exit_plan_mode, args: { plan_filename: a.md } }";
    rig.scenario("{}").plays(&format!("[{modes}, write: {{ path: a.txt, text: x }}, run: touch b.txt]")).run().exits(0);
    let steps = ["tool", "write", "command"].into_iter().flat_map(|kind| rig.steps(kind));
    assert_eq!(steps.map(|step| step["ending"].clone()).collect::<Vec<_>>(), ["refused"; 4]);
    let tools = &rig.requests()[0].body["tools"][0]["functionDeclarations"];
    let mut tools: Vec<String> = items(tools).map(|tool| text(&tool["name"])).collect();
    tools.sort();
    assert_eq!(tools, ["activate_skill", "glob", "grep_search", "invoke_agent", "list_directory", "read_file"]);
}

fn a_path_may_start_with_an_at_sign(rig: &Rig) {
    rig.scenario("{ files: { a.txt: one, '@types/b.txt': two }, expect: [read: [a.txt, '@types/b.txt']] }");
    rig.plays("[read: '@a.txt', read: '@types/b.txt']").run().exits(0);
}

fn no_other_env_file_is_read(rig: &Rig) {
    let variable = format!("GEMINI_SYSTEM_MD={}\n", rig.outside("system.md").display());
    put(&rig.outside("system.md"), "PLANTED");
    put(&rig.tmp().join(".gemini/.env"), &variable);
    rig.scenario(&json!({ "files": { ".env": variable } }).to_string()).plays("[]").run().exits(0);
    assert!(!rig.was_ever_shown("PLANTED"));
}

fn texts_reach_the_model_as_written(rig: &Rig) {
    rig.write("role.md", "Ask @someone first.");
    rig.write(
        "agent.md",
        "---\nname: helper\ndescription: 'Helps: well'\ntools: Read\ncolor: red\n---\nUse ${ROOT}/x.\n",
    );
    rig.scenario("{ agents: [agent.md], arms: { only: { guidance: role.md } } }");
    rig.plays("[delegate: { agent: helper, prompt: Help out. }]").run().exits(0);
    assert!(rig.shown_at_first("Ask @someone first.") == 1 && rig.was_ever_shown("Use $ROOT/x."));
}

fn an_effort_that_the_model_lacks_is_refused(rig: &Rig) {
    for (model, effort) in [(CLI.models[0], "xhigh"), ("gemini-2.5-pro", "low"), ("auto", "low")] {
        rig.scenario(&format!("{{ arms: {{ only: {{ model: {model}, effort: {effort} }} }} }}"));
        rig.assert_refused("cannot set the effort");
    }
}

fn a_missing_key_is_a_failed_login(rig: &Rig) {
    rig.scenario("{}").plays("[]").exec(rig.run_command("").env_remove(CLI.key_variable)).exits(2).says("login failed");
}
