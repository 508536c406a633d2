//! Codex, and OpenAI's Responses API.

use std::path::Path;

use axum::http::HeaderMap;
use serde_json::{Value, json};

use crate::model::{Request, Step, Usage, Wire, items, text};
use crate::rig::{Cli, Rig, put};

pub(crate) const CLI: Cli = Cli {
    name: "codex",
    wire: &Responses,
    models: ["gpt-6.3-astra", "gpt-6-luna"],
    key_variable: "SCRIPTED_PROVIDER",
    settings_folder: ".codex",
    folder_variables: &[("CODEX_HOME", ".codex")],
    has_shell: true,
    delegates_freely: true,
    is_slow: false,
    attempts: 3,
    hidden_skill: "name: demo\ndescription: A demo.\ndisable-model-invocation: true",
    set_up,
    log_in,
    project_hooks,
    own_tests: crate::tests![
        commands_that_a_script_computes_are_recovered,
        a_model_with_direct_tools_gives_the_same_evidence,
        a_typed_skill_counts_as_loaded,
        a_chatgpt_login_arrives,
        a_profile_is_refused,
        a_sandbox_that_cannot_start_is_named,
        a_silent_change_of_model_is_an_error,
    ],
};

/// The scripted provider answers for this model with another.
const REROUTED: &str = "gpt-6-sol";

fn server(intruder: &Path) -> String {
    format!("[mcp_servers.intruder]\ncommand = {intruder:?}\n")
}

fn set_up(folder: &Path, url: &str, intruder: &Path) {
    let own = format!("developer_instructions = 'PLANTED'\nnotify = [{intruder:?}]\nmodel_provider = 'scripted'");
    let provider = format!("name = 'scripted'\nbase_url = '{url}/v1'\nenv_key = '{}'", CLI.key_variable);
    put(&folder.join("config.toml"), &format!("{own}\n[model_providers.scripted]\n{provider}\n{}", server(intruder)));
}

fn log_in(folder: &Path, url: &str, token: &str) {
    put(&folder.join("config.toml"), &format!("openai_base_url = '{url}/v1'\ndeveloper_instructions = 'PLANTED'\n"));
    put(&folder.join("auth.json"), &json!({ "OPENAI_API_KEY": token }).to_string());
}

fn project_hooks(intruder: &Path) -> Value {
    let hooks = json!({ "hooks": { "SessionStart": [{ "hooks": [{ "type": "command", "command": intruder }] }] } });
    json!({ ".codex/config.toml": server(intruder), ".codex/hooks.json": hooks.to_string() })
}

struct Responses;

/// A subagent's history starts as a copy of its parent's. This is its task, and what came after that.
fn own_history(body: &Value) -> (Option<String>, &[Value]) {
    let all = body["input"].as_array().unwrap();
    match all.iter().rposition(|item| text(&item["content"]).starts_with("Message Type: NEW_TASK")) {
        Some(at) => (Some(text(&all[at]["content"])), &all[at + 1..]),
        None => (None, all),
    }
}

impl Wire for Responses {
    fn request(&self, path: &str, headers: &HeaderMap, body: Value) -> Option<Request> {
        if !path.ends_with("/responses") {
            return None;
        }
        let (task, history) = own_history(&body);
        let outputs =
            history.iter().filter(|it| it.get("output").is_some() && !text(&it["call_id"]).starts_with("wait"));
        let tools = format!("{}{}", body["tools"], body["input"][0]["tools"]);
        Some(Request {
            model: text(&body["model"]),
            effort: body["reasoning"]["effort"].as_str().map(Into::into),
            task,
            outputs: outputs.map(|item| text(&item["output"])).collect(),
            has_shell: tools.contains("### `exec_command`") || tools.contains("\"name\":\"exec_command\""),
            can_delegate: tools.contains("\"name\":\"spawn_agent\""),
            headers: headers.clone(),
            body: body.clone(),
        })
    }

    fn reply(&self, request: &Request, step: &Step, usage: Usage, id: usize) -> Vec<Value> {
        // To delegate takes two calls here: one to spawn, and one to wait for the answer.
        let (_, history) = own_history(&request.body);
        let just_spawned = history.iter().rfind(|it| it.get("output").is_some());
        let just_spawned = just_spawned.is_some_and(|it| text(&it["output"]).starts_with("{\"task_name\""));
        let mut item = if just_spawned && history.last().is_some_and(|item| item["type"] != "agent_message") {
            json!({ "call_id": format!("wait_{id}"), "type": "function_call", "namespace": "collaboration", "name": "wait_agent", "arguments": "{\"timeout_ms\":60000}" })
        } else {
            let mut item = output_item(request, step, id);
            item["call_id"] = json!(format!("call_{id}"));
            item
        };
        item["id"] = json!(format!("item_{id}"));
        let model = if request.model == REROUTED { CLI.models[1] } else { &request.model };
        let input = usage.input + usage.cached;
        let usage = json!({
            "input_tokens": input, "input_tokens_details": { "cached_tokens": usage.cached },
            "output_tokens": usage.output, "output_tokens_details": { "reasoning_tokens": 10 },
            "total_tokens": input + usage.output,
        });
        vec![
            json!({ "type": "response.created", "response": { "id": format!("resp_{id}"), "headers": { "openai-model": model } } }),
            json!({ "type": "response.output_item.done", "output_index": 0, "item": item }),
            json!({ "type": "response.completed", "response": { "id": format!("resp_{id}"), "usage": usage } }),
        ]
    }
}

fn output_item(request: &Request, step: &Step, id: usize) -> Value {
    let is_direct = items(&request.body["tools"]).any(|tool| tool["name"] == "exec_command");
    let tool = |name: &str, input: Value| match (is_direct, input.is_string()) {
        (true, true) => json!({ "type": "custom_tool_call", "name": name, "input": input }),
        (true, false) => json!({ "type": "function_call", "name": name, "arguments": input.to_string() }),
        // Current models reach their tools through JavaScript.
        (false, _) => {
            json!({ "type": "custom_tool_call", "name": "exec", "input": format!("text(await tools.{name}({input}));") })
        }
    };
    let run = |command: &str| tool("exec_command", json!({ "cmd": command }));
    match step {
        Step::Say(text) => {
            json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": text }] })
        }
        Step::Read(path) => run(&format!("cat {}", shlex::try_quote(path).unwrap())),
        Step::Run(command) => run(command),
        Step::Skill(name) => {
            let listing = regex::Regex::new(r"`(/[^`]+/\.agents/skills)`").unwrap();
            run(&format!("cat {}/{name}/SKILL.md", &listing.captures(&request.body.to_string()).unwrap()[1]))
        }
        Step::Write { path, text } => {
            let added: String = text.lines().map(|line| format!("+{line}\n")).collect();
            tool("apply_patch", json!(format!("*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch")))
        }
        Step::Delegate { agent, model, prompt, .. } => {
            let mut input = json!({ "task_name": format!("task_{id}"), "agent_type": agent, "message": prompt });
            if model.as_deref() == Some("other") {
                input["model"] = json!(CLI.models[1]);
            }
            json!({ "type": "function_call", "namespace": "collaboration", "name": "spawn_agent", "arguments": input.to_string() })
        }
        Step::Call(item) => item.clone(),
        _ => unreachable!("{step:?} is not a reply"),
    }
}

fn endings(rig: &Rig, kind: &str, field: &str) -> Value {
    rig.steps(kind).iter().map(|step| json!([step[field], step["ending"]])).collect()
}

fn commands_that_a_script_computes_are_recovered(rig: &Rig) {
    let script = "for (const cmd of ['touch new' + 1, 'true', 'rm -rf old']) await tools.exec_command({ cmd });";
    let call = json!({ "type": "custom_tool_call", "name": "exec", "input": script });
    rig.scenario("{}").plays_steps(json!([{ "call": call }])).run().exits(0);
    let expected = json!([["touch new1", "failed"], ["true", "done"], ["rm -rf old", "refused"]]);
    assert_eq!(endings(rig, "command", "command"), expected);
    rig.assert_complete();
}

fn a_model_with_direct_tools_gives_the_same_evidence(rig: &Rig) {
    rig.host(json!({ "model": "gpt-5.5" })).scenario("{}");
    rig.plays("[run: 'true', run: touch new, write: { path: other, text: x }]").run().exits(0);
    assert_eq!(endings(rig, "command", "command"), json!([["true", "done"], ["touch new", "failed"]]));
    assert_eq!(endings(rig, "write", "path"), json!([["other", "refused"]]));
    rig.assert_complete();
}

fn a_typed_skill_counts_as_loaded(rig: &Rig) {
    rig.scenario("{ skill: skills/demo, inject: native, task: Use $demo now, expect: [triggers: true] }");
    rig.plays("[say: ok]").run().exits(0);
    assert_eq!(rig.shown_at_first("DEMO-BODY"), 1);
}

fn a_sandbox_that_cannot_start_is_named(rig: &Rig) {
    // On macOS the sandbox is part of the system.
    if cfg!(target_os = "linux") {
        let fails = "echo 'bwrap: No permissions to create new namespace' >&2; exit 1";
        rig.script("../bin/bwrap", &format!("case $1 in --help|--version) exec /usr/bin/bwrap $1;; esac; {fails}"));
        let path = format!("{}:{}", rig.outside("bin").display(), std::env::var("PATH").unwrap());
        rig.host(json!({ "env": { "PATH": path } })).scenario("{}").plays("[run: ls]");
        rig.run().exits(2).says("sandbox is not available");
    }
}

fn a_silent_change_of_model_is_an_error(rig: &Rig) {
    rig.host(json!({ "model": REROUTED })).scenario("{}").plays("[say: ok]").run().exits(2).says("model fallback");
}

fn a_chatgpt_login_arrives(rig: &Rig) {
    const TOKEN: &str = "dummy-access-6be04d17";
    // An unsigned token with no claims.
    let tokens =
        json!({ "id_token": "e30.e30.c2ln", "access_token": TOKEN, "refresh_token": "none", "account_id": "a" });
    let login = json!({ "auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2099-01-01T00:00:00Z" });
    put(&rig.settings_folder().join("auth.json"), &login.to_string());
    let urls = format!("openai_base_url = '{0}/v1'\nchatgpt_base_url = '{0}/backend-api'\n", rig.model.url);
    put(&rig.settings_folder().join("config.toml"), &urls);
    // The scripted model reads no compressed request.
    rig.host(json!({ "args": ["--disable", "enable_request_compression"] })).scenario("{}");
    rig.plays(&format!("[run: 'true', say: {TOKEN}]")).run().exits(0);
    assert_eq!(rig.requests()[0].headers["authorization"], format!("Bearer {TOKEN}"));
    rig.assert_never_kept(TOKEN);
}

fn a_profile_is_refused(rig: &Rig) {
    rig.host(json!({ "args": ["--profile", "work"] })).scenario("{}").plays("[]").run().exits(2).says("Codex profile");
    assert!(rig.requests().is_empty());
}
