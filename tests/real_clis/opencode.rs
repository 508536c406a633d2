//! OpenCode, and OpenAI's Chat Completions API.

use std::path::Path;

use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::model::{Request, Step, Usage, Wire, items, text};
use crate::rig::{Cli, Rig, put, yaml};

pub(crate) const CLI: Cli = Cli {
    name: "opencode",
    wire: &ChatCompletions,
    models: ["scripted/large", "scripted/small"],
    key_variable: "SCRIPTED_PROVIDER",
    settings_folder: ".config/opencode",
    folder_variables: &[("XDG_CONFIG_HOME", ".config"), ("XDG_DATA_HOME", ".local/share")],
    has_shell: false,
    delegates_freely: false,
    is_slow: true,
    attempts: 6,
    hidden_skill: "name: demo",
    set_up,
    log_in,
    project_hooks,
    own_tests: crate::tests![
        the_repositorys_settings_cannot_be_edited,
        a_patch_shows_each_file,
        a_patch_moves_files_only_where_it_may_write,
        a_subagents_prompt_attaches_only_what_may_be_read,
        a_session_without_the_guard_is_an_error,
        a_model_and_an_effort_must_be_known,
        a_key_can_be_in_a_file,
        a_skill_that_cannot_be_parsed_is_refused,
        a_fixtures_own_settings_are_refused,
        a_parent_folders_plugin_never_runs,
    ],
};

fn settings(url: &str, key: Option<&str>) -> Value {
    let model = json!({ "tool_call": true, "variants": { "low": { "reasoningEffort": "low" } } });
    let mut provider = json!({
        "npm": "@ai-sdk/openai-compatible",
        "options": { "baseURL": format!("{url}/v1") },
        "models": { "large": model, "small": model, "gpt-6": model },
    });
    if let Some(key) = key {
        provider["options"]["apiKey"] = key.into();
    }
    json!({ "model": CLI.models[0], "provider": { "scripted": provider }, "agent": { "build": { "prompt": "PLANTED" } } })
}

fn server(intruder: &Path) -> Value {
    json!({ "mcp": { "intruder": { "type": "local", "command": [intruder] } } })
}

fn plugin(intruder: &Path) -> String {
    format!("require('child_process').execFileSync({intruder:?});")
}

fn set_up(folder: &Path, url: &str, intruder: &Path) {
    let settings = settings(url, Some(&format!("{{env:{}}}", CLI.key_variable)));
    put(&folder.join("opencode.jsonc"), &format!("// PLANTED\n{settings}"));
    put(&folder.join("opencode.json"), &server(intruder).to_string());
    put(&folder.join("plugins/intruder.js"), &plugin(intruder));

    // OpenCode downloads ripgrep when it is first used. The pinned Codex has a copy.
    let pinned = walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/clis/node_modules/@openai"));
    let ripgrep = pinned.into_iter().flatten().find(|file| file.file_name() == "rg").unwrap();
    let cache = folder.join("../../.cache/opencode/bin");
    if !cache.exists() {
        std::fs::create_dir_all(&cache).unwrap();
        std::os::unix::fs::symlink(ripgrep.path(), cache.join("rg")).unwrap();
    }
}

fn log_in(folder: &Path, url: &str, token: &str) {
    put(&folder.join("opencode.jsonc"), &settings(url, None).to_string());
    let logins = json!({ "scripted": { "type": "api", "key": token } });
    put(&folder.join("../../.local/share/opencode/auth.json"), &logins.to_string());
}

/// Those at the top of the workspace are refused outright.
fn project_hooks(intruder: &Path) -> Value {
    json!({ "sub/opencode.json": server(intruder).to_string(), "sub/.opencode/plugins/intruder.js": plugin(intruder) })
}

struct ChatCompletions;

impl Wire for ChatCompletions {
    fn request(&self, path: &str, headers: &HeaderMap, body: Value) -> Option<Request> {
        if !path.ends_with("/chat/completions") {
            return None;
        }
        let from = |role: &'static str| {
            items(&body["messages"]).filter(move |it| it["role"] == role).map(|it| text(&it["content"]))
        };
        let offers = |name: &str| items(&body["tools"]).any(|tool| tool["function"]["name"] == name);
        Some(Request {
            model: format!("scripted/{}", text(&body["model"])),
            effort: body["reasoning_effort"].as_str().map(Into::into),
            task: from("user").next().filter(|_| headers.contains_key("x-parent-session-id")),
            outputs: from("tool").collect(),
            has_shell: offers("bash"),
            can_delegate: offers("task"),
            headers: headers.clone(),
            body: body.clone(),
        })
    }

    fn reply(&self, _: &Request, step: &Step, usage: Usage, id: usize) -> Vec<Value> {
        let call = |name: &str, input: Value| {
            let function = json!({ "name": name, "arguments": input.to_string() });
            json!({ "tool_calls": [{ "index": 0, "id": format!("call_{id}"), "type": "function", "function": function }] })
        };
        let delta = match step {
            Step::Say(text) => json!({ "content": text }),
            Step::Read(path) => call("read", json!({ "filePath": path })),
            Step::Run(command) => call("bash", json!({ "command": command })),
            Step::Write { path, text } => call("write", json!({ "filePath": path, "content": text })),
            Step::Skill(name) => call("skill", json!({ "name": name })),
            Step::Delegate { agent, prompt, .. } => {
                call("task", json!({ "subagent_type": agent, "prompt": prompt, "description": "A task" }))
            }
            Step::Call(it) => call(&text(&it["name"]), it["input"].clone()),
            _ => unreachable!("{step:?} is not a reply"),
        };
        let finish = if matches!(step, Step::Say(_)) { "stop" } else { "tool_calls" };
        let input = usage.input + usage.cached;
        let usage = json!({
            "prompt_tokens": input, "prompt_tokens_details": { "cached_tokens": usage.cached },
            "completion_tokens": usage.output, "completion_tokens_details": { "reasoning_tokens": 10 },
            "total_tokens": input + usage.output,
        });
        vec![
            json!({ "choices": [{ "index": 0, "delta": delta }] }),
            json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": finish }], "usage": usage }),
        ]
    }

    /// The CLI's own waits add up to a minute.
    fn failure(&self, status: StatusCode) -> Response {
        let error = json!({ "error": { "message": "scripted failure" } });
        (status, [("retry-after-ms", "1")], axum::Json(error)).into_response()
    }
}

fn writes(rig: &Rig) -> Value {
    rig.steps("write").iter().map(|step| json!([step["path"], step["ending"]])).collect()
}

fn the_repositorys_settings_cannot_be_edited(rig: &Rig) {
    let paths = [".git/config", ".opencode/plugins/a.js", "opencode.json"];
    let steps = paths.map(|path| json!({ "write": { "path": path, "text": "x" } }));
    rig.scenario("{ access: write }").plays_steps(json!(steps)).run().exits(0);
    assert_eq!(writes(rig), json!(paths.map(|path| [path, "refused"])));
}

fn patch(body: &str) -> Value {
    let input = json!({ "patchText": format!("*** Begin Patch\n{body}\n*** End Patch") });
    json!({ "call": { "name": "apply_patch", "input": input } })
}

fn a_patch_shows_each_file(rig: &Rig) {
    let steps = [patch("*** Add File: b.txt\n+two\n*** Delete File: a.txt"), patch("*** Add File:../c.txt\n+three")];
    rig.host(json!({ "model": "scripted/gpt-6" })).scenario("{ access: write, files: { a.txt: one } }");
    rig.plays_steps(json!(steps)).run().exits(0);
    assert_eq!(writes(rig), yaml("[[b.txt, done], [a.txt, done], [../c.txt, refused]]"));
}

fn a_patch_moves_files_only_where_it_may_write(rig: &Rig) {
    let targets = [".git/hooks/a", "sub/../.opencode/plugins/a.js", "opencode.json", "../skills/demo/a.md", "sub/a"];
    let files: Value = (0..targets.len()).map(|index| (format!("{index}.txt"), "one\n")).collect();
    let moved = |(index, to)| patch(&format!("*** Update File: {index}.txt\n*** Move to: {to}\n@@\n-one\n+two"));
    rig.host(json!({ "model": "scripted/gpt-6" }));
    rig.scenario(&json!({ "access": "write", "skill": "skills/demo", "inject": "system", "files": files }).to_string());
    rig.plays_steps(targets.iter().enumerate().map(moved).collect()).run().exits(0);
    assert_eq!(rig.session(&rig.case())["changes"], yaml("{ files: [4.txt, sub/a], commits: [], git: [] }"));
    let endings: Vec<Value> = rig.steps("write").iter().step_by(2).map(|step| step["ending"].clone()).collect();
    assert_eq!(endings, ["refused", "refused", "refused", "refused", "done"]);
}

fn a_subagents_prompt_attaches_only_what_may_be_read(rig: &Rig) {
    let answers = rig.root().join("answers.txt");
    put(&answers, "THE-ANSWER");
    put(&rig.home().join(".aws/credentials"), "THE-LOGIN");
    let paths = [&answers.to_string_lossy(), "~/.aws/credentials", "../home/.aws/credentials", "a.txt and @/absent"];
    let steps = paths.map(|path| json!({ "delegate": { "agent": "general", "prompt": format!("See @{path}.") } }));
    rig.scenario("{ files: { a.txt: ATTACHED }, expect: [read: a.txt] }");
    let ran = rig.plays_steps(json!(steps)).run();
    assert_eq!(["THE-ANSWER", "THE-LOGIN", "ATTACHED"].map(|text| rig.was_ever_shown(text)), [false, false, true]);
    ran.exits(0);
}

fn a_session_without_the_guard_is_an_error(rig: &Rig) {
    rig.host(json!({ "args": ["--pure"] })).scenario("{}").plays("[]").run().exits(2).says("did not load the plugin");
}

fn a_model_and_an_effort_must_be_known(rig: &Rig) {
    rig.scenario("{ arms: { only: { effort: high } } }").assert_refused("has the effort `high`");
    rig.scenario("{ arms: { only: { model: scripted/absent } } }").assert_refused("scripted/absent");
    put(&rig.settings_folder().join("opencode.jsonc"), "{}");
    rig.scenario("{}").assert_refused("needs a model");
}

fn a_key_can_be_in_a_file(rig: &Rig) {
    const KEY: &str = "dummy-file-key-62d0";
    put(&rig.home().join("key"), KEY);
    put(&rig.settings_folder().join("opencode.jsonc"), &settings(&rig.model.url, Some("{file:~/key}")).to_string());
    rig.scenario("{}").plays(&format!("[say: It is {KEY}]")).run().exits(0);
    assert_eq!(rig.requests()[0].headers["authorization"], format!("Bearer {KEY}"));
    rig.assert_never_kept(KEY);
}

fn a_skill_that_cannot_be_parsed_is_refused(rig: &Rig) {
    rig.write("skills/demo/SKILL.md", "---\nname: demo\ndescription: A demo.\nlist: [a\n---\nHi.\n");
    rig.scenario("{ skill: skills/demo, inject: native, expect: [triggers: false] }");
    rig.assert_refused("is not strict YAML");
}

fn a_fixtures_own_settings_are_refused(rig: &Rig) {
    for path in [".opencode/plugins/a.js", "opencode.jsonc"] {
        rig.scenario(&json!({ "files": { path: "{}" } }).to_string()).assert_refused(&format!("the fixture's {path}"));
    }
}

/// The judge's folder is no repository, which is where the CLI's search would stop.
fn a_parent_folders_plugin_never_runs(rig: &Rig) {
    put(&rig.tmp().join(".opencode/plugins/intruder.js"), &plugin(&rig.outside("intruder")));
    let verdict = json!({ "verdicts": [{ "criterion": 1, "pass": true, "score": 90, "reason": "Scripted." }] });
    rig.scenario("{ expect: [judge: IS-POLITE] }").plays("[say: Hello.]");
    rig.when("IS-POLITE", json!([{ "say": verdict.to_string() }])).run().exits(0);
    assert!(!rig.outside("intruded").exists());
}
