use serde_json::{Value, json};

use super::stream::{Stream, loads_skill};
use super::{Act, Adapter, Claude, Ending, Entry, Fault, Trace};
use crate::host::cli::{captured, is_load_of, items, text};
use crate::trace::{Cause, Completeness, Delegate, Tokens};

fn read(path: &std::path::Path) -> (Trace, Option<Fault>) {
    let stream = Stream::read(path).unwrap();
    let fault = stream.fault();
    (stream.into_trace(|agent| Some(agent == "reviewer")), fault)
}

fn parse(events: &[Value]) -> (Trace, Option<Fault>) {
    read(captured::lines(events).path())
}

fn call(id: &str, name: &str, input: Value) -> Value {
    let usage = json!({ "input_tokens": 100, "output_tokens": 1 });
    let content = json!([{ "type": "tool_use", "id": id, "name": name, "input": input }]);
    json!({ "type": "assistant", "message": { "id": "m1", "model": "big", "content": content, "usage": usage } })
}

fn returned(id: &str, content: &str) -> Value {
    json!({ "type": "user", "message": { "content": [{ "type": "tool_result", "tool_use_id": id, "content": content }] } })
}

fn result(answer: &str, input: u64) -> Value {
    json!({
        "type": "result", "subtype": "success", "is_error": false, "result": answer,
        "usage": { "input_tokens": 1, "output_tokens": 1 },
        "modelUsage": { "big": { "inputTokens": input, "outputTokens": 40 } },
    })
}

fn delegates(trace: &Trace) -> Vec<(&Delegate, Ending)> {
    let steps = trace.steps.iter();
    steps.filter_map(|step| if let Act::Delegate(it) = &step.act { Some((it, step.ending)) } else { None }).collect()
}

#[test]
fn captured_streams_agree_with_what_was_served() {
    for (name, path, truth) in captured::all("claude") {
        let (trace, fault) = read(&path);
        let cause = match name.as_str() {
            "auth-401" | "not-logged-in" => Some(Cause::Login),
            "rate-limit-429" => Some(Cause::RateLimit),
            "model-fallback" => Some(Cause::ModelFallback),
            "max-turns" | "sigint" => Some(Cause::Crash),
            _ => None,
        };
        assert_eq!(fault.map(|fault| fault.cause), cause, "{name}");
        assert_eq!(trace.answer, text(&truth["final_text"]), "{name}");

        let served = |field: &str| truth["tokens_total"][field].as_u64().unwrap();
        let tokens = Tokens {
            input: served("input_tokens") + served("cache_creation_input_tokens"),
            cached: served("cache_read_input_tokens"),
            output: served("output_tokens"),
        };
        let has_result = name != "sigterm";
        assert_eq!(trace.tokens, Some(tokens).filter(|it| has_result && it.total() > 0), "{name}");
        assert_eq!(trace.cost_usd.is_some(), trace.tokens.is_some(), "{name}");
        assert_eq!(trace.complete == Completeness::ALL, has_result, "{name}");

        let calls = trace.steps.iter().filter(|step| !matches!(step.act, Act::Say { .. }));
        assert_eq!(calls.count(), items(&truth["tool_calls_served"]).count(), "{name}");
        let did = |act: Act| trace.steps.iter().any(|step| step.act == act && step.ending == Ending::Done);
        assert!(items(&truth["files_read"]).all(|path| did(Act::Read { path: text(path).into() })), "{name}");
        assert!(items(&truth["skills_triggered"]).all(|it| did(Act::Skill { name: text(it).into() })), "{name}");
        let refused = trace.steps.iter().filter(|step| step.ending == Ending::Refused).count();
        let absent_tool = usize::from(name == "write-tool-absent");
        assert_eq!(refused, items(&truth["denied_tool_use_ids"]).count() + absent_tool, "{name}");

        let seen =
            delegates(&trace).into_iter().map(|(it, ending)| json!([it.agent, it.model, it.inherited_model, ending]));
        let truths = items(&truth["subagents"])
            .map(|it| json!([it["subagent_type"], it["model_requested_from_api"], false, "done"]));
        assert_eq!(seen.collect::<Vec<_>>(), truths.collect::<Vec<_>>(), "{name}");
    }
}

#[test]
fn a_skill_triggers_after_other_calls() {
    let events = [
        call("a", "Bash", json!({ "command": "ls" })),
        returned("a", "target"),
        call("b", "Skill", json!({ "skill": "other" })),
        returned("b", "Launching skill: other"),
        call("c", "Skill", json!({ "skill": "target" })),
        returned("c", "Launching skill: target"),
    ];
    assert_eq!(events.iter().position(|event| loads_skill(event, "target")), Some(5));
    assert!(parse(&events).0.steps.iter().any(|step| is_load_of(step, "target")));
}

#[test]
fn the_last_result_has_the_answer_and_every_subagents_tokens() {
    let (trace, fault) = parse(&[result("waiting", 500), result("DECISION: ship", 8960)]);
    assert_eq!((trace.answer.as_str(), trace.tokens.map(Tokens::total), fault), ("DECISION: ship", Some(9000), None));
}

#[test]
fn a_message_in_several_events_counts_once_and_keeps_its_calls() {
    let [a, b, c] = ["a", "b", "c"].map(|id| call(id, "Read", json!({ "file_path": id })));
    let (trace, _) = parse(&[a, b, c, result("ok", 100)]);
    assert_eq!((trace.steps.len(), trace.tokens), (3, Some(Tokens { input: 100, cached: 0, output: 40 })));
}

#[test]
fn stopped_subagents_are_dispatched_but_not_finished() {
    let mut events = Vec::new();
    for (id, status) in [("a", "completed"), ("b", "stopped"), ("c", "")] {
        let system = |subtype: &str| {
            json!({
                "type": "system", "subtype": subtype, "tool_use_id": id, "subagent_type": "general-purpose",
                "is_backgrounded": true, "status": status,
            })
        };
        events.extend([call(id, "Agent", json!({ "prompt": "go" })), system("task_started"), returned(id, "launched")]);
        events.extend((!status.is_empty()).then(|| system("task_notification")));
    }
    events.push(result("DELEGATES_DISPATCHED: a, b, c", 1));
    let (trace, _) = parse(&events);
    let seen: Vec<_> = delegates(&trace).into_iter().map(|(it, ending)| (it.inherited_model, ending)).collect();
    assert_eq!(seen, [Ending::Done, Ending::Failed, Ending::Unknown].map(|ending| (Some(true), ending)));
}

#[test]
fn an_api_failure_that_calls_itself_a_success_is_named_and_has_no_answer() {
    for (status, said, cause) in [
        (429, "API Error", Cause::RateLimit),
        (429, "You've hit your limit", Cause::Quota),
        (400, "Credit balance is too low", Cause::Quota),
        (529, "API Error", Cause::Overload),
        (400, "API Error", Cause::Crash),
    ] {
        let mut failed = result(said, 1);
        (failed["is_error"], failed["api_error_status"]) = (json!(true), json!(status));
        let (trace, fault) = parse(&[failed]);
        assert_eq!((trace.answer.as_str(), fault.map(|fault| fault.cause)), ("", Some(cause)), "{said}");
    }
}

#[test]
fn a_cost_from_a_guessed_price_is_unknown() {
    let mut priced = result("ok", 1);
    (priced["total_cost_usd"], priced["modelUsage"]["big"]["costBasis"]) = (json!(0.5), json!("unknown"));
    assert_eq!(parse(&[priced]).0.cost_usd, None);
}

#[test]
fn only_the_sandboxs_empty_placeholders_are_litter() {
    assert!(Claude.is_litter(".mcp.json", &Entry::file("")));
    assert!(!Claude.is_litter(".mcp.json", &Entry::file("{}")));
    assert!(!Claude.is_litter("notes.txt", &Entry::file("")));
}

#[test]
fn a_damaged_stream_is_never_complete() {
    let mut random = fastrand::Rng::with_seed(7);
    for (name, path, _) in captured::all("claude").iter().filter(|(name, ..)| name != "subagent-background") {
        for _ in 0..10 {
            assert_eq!(read(captured::damaged(path, &mut random).path()).0.complete, Completeness::default(), "{name}");
        }
    }
}
