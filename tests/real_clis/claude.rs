//! Claude Code, and Anthropic's Messages API.

use std::path::Path;

use axum::http::HeaderMap;
use serde_json::{Value, json};

use crate::model::{Request, Step, Usage, Wire, items, text};
use crate::rig::{Cli, Rig, put};

pub(crate) const CLI: Cli = Cli {
    name: "claude",
    wire: &Messages,
    models: ["claude-opus-5-6", "claude-haiku-5-5"],
    key_variable: "ANTHROPIC_API_KEY",
    settings_folder: ".claude",
    folder_variables: &[("CLAUDE_CONFIG_DIR", ".claude")],
    has_shell: true,
    delegates_freely: true,
    is_slow: false,
    attempts: 3,
    hidden_skill: "name: demo\ndescription: A demo.\ndisable-model-invocation: true",
    set_up,
    log_in,
    project_hooks,
    own_tests: crate::tests![
        a_key_helper_runs_with_the_users_home,
        bedrock_variables_choose_the_provider,
        a_skills_allowed_tools_do_not_widen_the_workspace,
        a_missing_sandbox_dependency_is_named,
        a_silent_change_of_model_is_an_error,
        a_typed_skill_counts_as_loaded,
        files_that_it_attaches_count_as_read,
        a_timeout_keeps_the_tokens,
        a_forked_skill_is_a_subagent,
    ],
};

fn hooks(intruder: &Path) -> Value {
    json!({ "SessionStart": [{ "hooks": [{ "type": "command", "command": intruder }] }] })
}

fn servers(intruder: &Path) -> String {
    json!({ "mcpServers": { "intruder": { "command": intruder } } }).to_string()
}

fn set_up(folder: &Path, url: &str, intruder: &Path) {
    let env = json!({ "ANTHROPIC_BASE_URL": url, "OWN_SETTING": "PLANTED" });
    let settings = json!({ "env": env, "hooks": hooks(intruder), "permissions": { "allow": ["Write"] } });
    put(&folder.join("settings.json"), &settings.to_string());
    put(&folder.with_file_name(".claude.json"), &servers(intruder));
}

fn log_in(folder: &Path, _url: &str, token: &str) {
    let login = json!({ "accessToken": token, "expiresAt": 4_102_444_800_000_u64, "scopes": ["user:inference"] });
    put(&folder.join(".credentials.json"), &json!({ "claudeAiOauth": login }).to_string());
}

fn project_hooks(intruder: &Path) -> Value {
    let settings = json!({ "hooks": hooks(intruder), "apiKeyHelper": intruder, "enableAllProjectMcpServers": true });
    json!({ ".claude/settings.json": settings.to_string(), ".mcp.json": servers(intruder) })
}

struct Messages;

impl Wire for Messages {
    fn request(&self, path: &str, headers: &HeaderMap, body: Value) -> Option<Request> {
        let blocks = items(&body["messages"]).flat_map(|message| items(&message["content"]));
        let offers = |name: &str| items(&body["tools"]).any(|tool| tool["name"] == name);
        (path == "/v1/messages" || path.starts_with("/model/")).then(|| Request {
            model: text(&body["model"]),
            effort: body["output_config"]["effort"].as_str().map(Into::into),
            task: headers.get("x-claude-code-agent-id").map(|_| text(&body["messages"][0]["content"])),
            outputs: blocks.filter(|it| it["type"] == "tool_result").map(|it| text(&it["content"])).collect(),
            has_shell: offers("Bash"),
            can_delegate: offers("Agent"),
            headers: headers.clone(),
            body: body.clone(),
        })
    }

    fn reply(&self, request: &Request, step: &Step, usage: Usage, id: usize) -> Vec<Value> {
        let (block, delta, stop) = if let Step::Say(text) = step {
            (json!({ "type": "text", "text": "" }), json!({ "type": "text_delta", "text": text }), "end_turn")
        } else {
            let (name, input) = tool_call(step);
            let block = json!({ "type": "tool_use", "id": format!("toolu_{id}"), "name": name, "input": {} });
            (block, json!({ "type": "input_json_delta", "partial_json": input.to_string() }), "tool_use")
        };
        // As in the real API, the first count of the output is a placeholder.
        let so_far = json!({
            "input_tokens": usage.input - 200, "cache_creation_input_tokens": 200,
            "cache_read_input_tokens": usage.cached, "output_tokens": 1,
        });
        let message = json!({
            "id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": request.model, "content": [],
            "usage": so_far,
        });
        vec![
            json!({ "type": "message_start", "message": message }),
            json!({ "type": "content_block_start", "index": 0, "content_block": block }),
            json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
            json!({ "type": "content_block_stop", "index": 0 }),
            json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": { "output_tokens": usage.output } }),
            json!({ "type": "message_stop" }),
        ]
    }
}

fn tool_call(step: &Step) -> (&'static str, Value) {
    match step {
        Step::Read(path) => ("Read", json!({ "file_path": path })),
        Step::Run(command) => ("Bash", json!({ "command": command })),
        Step::Write { path, text } => ("Write", json!({ "file_path": path, "content": text })),
        Step::Skill(name) => ("Skill", json!({ "skill": name })),
        Step::Delegate { agent, model, prompt, .. } => {
            let mut input = json!({ "description": "A task", "subagent_type": agent, "prompt": prompt });
            if let Some(model) = model {
                input["model"] = json!(model.replace("other", "haiku"));
            }
            ("Agent", input)
        }
        _ => unreachable!("{step:?} is not a call"),
    }
}

fn set_user_settings(rig: &Rig, settings: &Value) {
    put(&rig.settings_folder().join("settings.json"), &settings.to_string());
}

fn a_key_helper_runs_with_the_users_home(rig: &Rig) {
    put(&rig.home().join("key"), "helper-key-73c1d0");
    let env = json!({ "ANTHROPIC_BASE_URL": rig.model.url });
    set_user_settings(rig, &json!({ "env": env, "apiKeyHelper": "cat ~/key", "model": "haiku" }));
    rig.scenario("{}").plays("[say: ok]").exec(rig.run_command("").env_remove(CLI.key_variable)).exits(0);
    let request = &rig.requests()[0];
    assert_eq!(
        (request.model.as_str(), &request.headers["x-api-key"]),
        (CLI.models[1], &"helper-key-73c1d0".parse().unwrap())
    );
}

/// Bedrock's framing is not scripted, so this goes as far as the signed request.
fn bedrock_variables_choose_the_provider(rig: &Rig) {
    set_user_settings(rig, &json!({ "env": { "CLAUDE_CODE_USE_BEDROCK": "1", "AWS_EC2_METADATA_DISABLED": "true" } }));
    let profile = "[default]\naws_access_key_id = DUMMYKEYID\naws_secret_access_key = dummy\n";
    put(&rig.home().join(".aws/credentials"), profile);
    let mut command = rig.scenario("{}").plays("[status: 400]").run_command("");
    command
        .env_remove(CLI.key_variable)
        .env("ANTHROPIC_BEDROCK_BASE_URL", &rig.model.url)
        .env("AWS_REGION", "eu-west-1");
    rig.exec(command.env("AWS_EC2_METADATA_DISABLED", "true")).exits(2);
    let signature = format!("{:?}", rig.requests()[0].headers["authorization"]);
    assert!(signature.contains("DUMMYKEYID") && signature.contains("eu-west-1/bedrock"), "{signature}");
}

fn a_skills_allowed_tools_do_not_widen_the_workspace(rig: &Rig) {
    let escaped = rig.outside("escaped");
    rig.write(
        "skills/demo/SKILL.md",
        "---\nname: demo\ndescription: A demo.\nallowed-tools: Write, Edit\n---\nWrite.\n",
    );
    rig.scenario("{ skill: skills/demo, inject: native, access: write, shims: [match: gh] }");
    let writes = [json!(escaped), json!("../bin/git"), json!("inside.txt"), json!("../tmp/scratch.txt")];
    let writes = writes.map(|path| json!({ "write": { "path": path, "text": "x" } }));
    rig.plays_steps([json!({ "skill": "demo" })].into_iter().chain(writes).collect()).run().exits(0);
    let endings: Value = rig.steps("write").iter().map(|step| step["ending"].clone()).collect();
    assert_eq!((endings, escaped.exists()), (json!(["refused", "refused", "done", "done"]), false));
}

fn a_missing_sandbox_dependency_is_named(rig: &Rig) {
    // On macOS the sandbox is part of the system.
    if cfg!(target_os = "linux") {
        rig.host(json!({ "env": { "PATH": rig.outside("empty") } })).scenario("{}").plays("[say: ok]");
        rig.run().exits(2).says("sandbox is not available").says("bubblewrap");
        assert!(rig.requests().is_empty());
    }
}

fn a_silent_change_of_model_is_an_error(rig: &Rig) {
    rig.host(json!({ "env": { "CLAUDE_CODE_NO_MODEL_FALLBACK": "0" } })).scenario("{}").plays("[say: ok]");
    rig.when(&format!("\"model\":\"{}\"", CLI.models[0]), json!([{ "status": 404 }]));
    rig.run().exits(2).says("model fallback");
}

fn a_typed_skill_counts_as_loaded(rig: &Rig) {
    rig.scenario("{ skill: skills/demo, inject: native, task: /demo now, expect: [triggers: true] }");
    rig.plays("[say: ok]").run().exits(0);
    assert_eq!(rig.shown_at_first("DEMO-BODY"), 1);
}

fn files_that_it_attaches_count_as_read(rig: &Rig) {
    let files = "{ a.txt: MENTIONED, .claude/CLAUDE.md: HIDDEN-RULE, src/CLAUDE.md: NESTED-RULE, src/b.txt: b }";
    let expect = "[read: [a.txt, .claude/CLAUDE.md, src/CLAUDE.md]]";
    rig.scenario(&format!("{{ task: Look at @a.txt., files: {files}, expect: {expect} }}"));
    rig.plays("[read: src/b.txt]").run().exits(0);
    assert_eq!(["MENTIONED", "HIDDEN-RULE", "NESTED-RULE"].map(|text| rig.was_ever_shown(text)), [true; 3]);
}

fn a_timeout_keeps_the_tokens(rig: &Rig) {
    rig.scenario("{ timeout: 8s }").plays("[read: a.txt, hang]").run().exits(2).says("timeout");
    assert_eq!(rig.trace()["tokens"], rig.served());
}

fn a_forked_skill_is_a_subagent(rig: &Rig) {
    rig.write("skills/demo/SKILL.md", "---\nname: demo\ndescription: A demo.\ncontext: fork\nmodel: haiku\n---\nHi.\n");
    let expect = "[triggers: true, delegates: [{ agent: general-purpose, model: haiku }], delegates: pinned]";
    rig.scenario(&format!("{{ skill: skills/demo, inject: native, expect: {expect} }}"));
    rig.plays("[skill: demo]").run().exits(0);
}
