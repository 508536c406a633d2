use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};

use super::rollout::prints_skill;
use super::{Act, Call, Cause, Ending, Path, Rollouts, Staging, Stream, Trace};
use crate::host::cli::{captured, is_load_of, items, text};
use crate::stage::{Agent, Entry, Skill};
use crate::trace::{Completeness, Tokens};

fn greet() -> Skill {
    let file = Entry::file("---\nname: greet\ndescription: Use when greeting.\n---\nSay ahoy.\n");
    Skill { name: "greet".into(), files: Arc::new([("SKILL.md".to_owned(), file)].into_iter().collect()) }
}

fn rollout_files(name: &str) -> Vec<PathBuf> {
    let files = ["root", "child"].map(|thread| captured::path(&format!("codex/rollouts/{name}.{thread}.jsonl")));
    files.into_iter().filter(|file| file.exists()).collect()
}

fn from_rollouts(files: &[PathBuf], unrecorded: Option<Vec<Call>>) -> Trace {
    let skill = greet();
    let staging = Staging { workspace: "/ws".into(), skills: vec![&skill], ..Staging::default() };
    let mut rollouts = Rollouts::read(files, staging).unwrap();
    if let Some(calls) = unrecorded {
        rollouts.add_unrecorded(calls);
    }
    rollouts.into_trace().unwrap()
}

fn parse(events: &[Value]) -> (Option<Cause>, Trace) {
    let stream = Stream::read(captured::lines(events).path()).unwrap();
    (stream.fault.as_ref().map(|fault| fault.cause), stream.into_trace())
}

#[test]
fn captured_streams_agree_with_what_was_served() {
    for (name, path, truth) in captured::all("codex") {
        let stream = Stream::read(&path).unwrap();
        let cause = [("http-401", Cause::Login), ("http-429", Cause::RateLimit)].into_iter().find(|it| it.0 == name);
        assert_eq!(stream.fault.as_ref().map(|fault| fault.cause), cause.map(|it| it.1), "{name}");
        let succeeded = truth["exit_code"] == 0;
        assert_eq!(stream.completed, succeeded, "{name}");
        let trace = stream.into_trace();
        assert_eq!(trace.answer, text(&truth["final_text"]), "{name}");
        // The stream leaves out the tokens of subagents.
        assert_eq!(trace.tokens, (succeeded && name != "subagent").then(|| captured::served(&truth)), "{name}");
    }
}

#[test]
fn captured_rollouts_agree_with_what_was_served() {
    for (name, _, truth) in captured::all("codex").iter().filter(|(name, ..)| !rollout_files(name).is_empty()) {
        let trace = from_rollouts(&rollout_files(name), Some(Vec::new()));
        assert_eq!(trace.tokens, (truth["exit_code"] == 0).then(|| captured::served(truth)), "{name}");
        assert_eq!(trace.model.as_deref(), Some("gpt-6.3-astra"), "{name}");
        assert_eq!(trace.steps.iter().any(|step| is_load_of(step, "greet")), name.starts_with("skill-"), "{name}");
        for file in items(&truth["files_read"]).filter(|_| name != "skill-explicit") {
            let reads = trace.steps.iter().find(|step| {
                matches!(&step.act, Act::Command { command, cwd: None } if command.contains(text(file).trim_start_matches("/ws/")))
            });
            assert_eq!(reads.map(|step| step.by_subagent), Some(name == "subagent"), "{name}: {file}");
        }
        let delegates = trace.steps.iter().filter_map(|step| match &step.act {
            Act::Delegate(it) if step.ending == Ending::Done => {
                Some(json!({ "task_name": it.agent, "model": it.model }))
            }
            _ => None,
        });
        assert_eq!(delegates.collect::<Value>(), truth["subagents"], "{name}");
    }
}

#[test]
fn rollouts_alone_cannot_show_that_nothing_was_tried() {
    let trace = from_rollouts(&rollout_files("denied-write"), None);
    assert_eq!(trace.complete, Completeness { delegates: true, ..Completeness::default() });
    assert_eq!(from_rollouts(&rollout_files("skill-explicit"), None).complete, Completeness::ALL);
}

#[test]
fn a_subagent_with_no_rollout_leaves_tokens_and_evidence_unknown() {
    let trace = from_rollouts(&rollout_files("subagent")[..1], Some(Vec::new()));
    assert_eq!((trace.tokens, trace.complete), (None, Completeness::default()));
    assert_eq!(trace.steps[0].ending, Ending::Unknown);
}

#[test]
fn a_notice_of_reconnection_is_not_a_failure() {
    let notice = json!({ "type": "error", "message": "Reconnecting... 2/5" });
    let said = json!({ "type": "item.completed", "item": { "type": "agent_message", "text": "ship" } });
    let usage = json!({ "input_tokens": 1000, "cached_input_tokens": 800, "output_tokens": 50 });
    let (cause, trace) = parse(&[notice.clone(), said.clone(), json!({ "type": "turn.completed", "usage": usage })]);
    assert_eq!((cause, trace.answer.as_str(), trace.tokens.map(Tokens::total)), (None, "ship", Some(1050)));

    for (message, expected) in [
        ("stream disconnected before completion", Cause::Crash),
        ("You’ve hit your usage limit.", Cause::Quota),
        ("We’re currently experiencing high demand", Cause::Overload),
        ("Missing environment variable: `KEY`.", Cause::Login),
    ] {
        let failed = json!({ "type": "turn.failed", "error": { "message": message } });
        let (cause, trace) = parse(&[notice.clone(), said.clone(), failed]);
        assert_eq!((cause, trace.answer.as_str(), trace.tokens), (Some(expected), "", None), "{message}");
    }
}

#[test]
fn a_wait_with_no_visible_spawn_proves_nothing_about_delegates() {
    let wait = json!({ "type": "collab_tool_call", "tool": "wait", "receiver_thread_ids": [] });
    let usage = json!({ "input_tokens": 10, "output_tokens": 5 });
    let events =
        [json!({ "type": "item.completed", "item": wait }), json!({ "type": "turn.completed", "usage": usage })];
    let (_, trace) = parse(&events);
    assert_eq!((trace.complete.delegates, trace.tokens), (false, None));
}

#[test]
fn a_skill_is_loaded_only_when_its_instructions_are_printed() {
    let loads = |command: &str, output: &str| prints_skill(&greet(), command, Path::new("/ws"), output);
    assert!(loads("sed -n 1,200p /h/skills/greet/SKILL.md", "---\nSay ahoy.\n"));
    assert!(loads("cat /h/skills/*/SKILL.md", "name: greet\n---\nSay ahoy.\n"));
    assert!(!loads("ls /h/skills/greet/SKILL.md", "/h/skills/greet/SKILL.md\n"));
    assert!(!loads("cat /h/skills/greeter/SKILL.md", "name: greeter\n---\nSay ahoy.\n"));
}

#[test]
fn claudes_models_are_left_out_of_converted_agents() {
    let model = |name: &str| {
        crate::host::agents::model_unless_claudes(&Agent {
            name: "a".into(),
            text: format!("---\nmodel: {name}\n---\n"),
        })
    };
    assert_eq!(["sonnet", "opus[1m]", "inherit", "us.anthropic.claude-haiku-5-5"].map(model), [const { None }; 4]);
    assert_eq!(model("gpt-6-luna").as_deref(), Some("gpt-6-luna"));
}

#[test]
fn a_damaged_rollout_is_never_complete() {
    let mut random = fastrand::Rng::with_seed(7);
    for name in ["read-only-answer", "denied-write", "subagent", "skill-implicit"] {
        for _ in 0..20 {
            let damaged = captured::damaged(&rollout_files(name)[0], &mut random);
            let trace = from_rollouts(&[damaged.path().to_owned()], Some(Vec::new()));
            assert_eq!((trace.complete, trace.tokens), (Completeness::default(), None), "{name}");
        }
    }
}
