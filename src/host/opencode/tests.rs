use std::path::Path;

use serde_json::{Value, json};

use super::{Stream, Trace};
use crate::host::cli::captured;
use crate::trace::{Act, Cause, Completeness, Ending, Tokens};

fn read(stream: &Path, name: &str) -> (Option<Cause>, Trace) {
    let mut stream = Stream::read(stream).unwrap();
    let records = captured::path(&format!("opencode/records/{name}.jsonl"));
    if records.exists() {
        stream.add_records(&records).unwrap();
    }
    (stream.fault().map(|fault| fault.cause), stream.into_trace())
}

fn finish(reason: &str, input: u64, cost: f64) -> Value {
    let tokens = json!({ "input": input, "cache": { "write": input } });
    json!({ "type": "step_finish", "part": { "type": "step-finish", "reason": reason, "tokens": tokens, "cost": cost } })
}

fn parse(events: &[Value]) -> (Option<Cause>, Trace) {
    read(captured::lines(events).path(), "")
}

#[test]
fn captured_streams_agree_with_what_was_served() {
    for (name, path, truth) in captured::all("opencode") {
        let (cause, trace) = read(&path, &name);
        assert_eq!(cause, (name == "http-401").then_some(Cause::Login), "{name}");
        captured::assert_agrees(&name, &trace, &truth);
        assert_eq!(trace.complete == Completeness::ALL, cause.is_none(), "{name}");
    }
}

#[test]
fn a_command_that_exits_badly_has_failed() {
    let steps = read(&captured::path("opencode/edit-commit.jsonl"), "").1.steps;
    assert_eq!(steps.iter().find(|step| matches!(step.act, Act::Command { .. })).unwrap().ending, Ending::Failed);
}

#[test]
fn a_subagent_without_its_records_leaves_tokens_and_absence_unknown() {
    let (_, trace) = read(&captured::path("opencode/subagent.jsonl"), "");
    assert_eq!((trace.tokens, trace.complete), (None, Completeness::default()));
}

#[test]
fn one_step_without_usage_or_a_price_makes_the_sum_unknown() {
    let sums = |first: Value| {
        let (_, trace) = parse(&[first, finish("stop", 5, 0.5)]);
        (trace.tokens.map(Tokens::total), trace.cost_usd)
    };
    assert_eq!(sums(finish("tool-calls", 1, 0.25)), (Some(12), Some(0.75)));
    assert_eq!(sums(finish("tool-calls", 1, 0.0)), (Some(12), None));
    assert_eq!(sums(finish("tool-calls", 0, 0.0)), (None, None));
}

#[test]
fn only_a_turn_that_ended_has_an_answer() {
    let said = json!({ "type": "text", "part": { "type": "text", "text": "Ship." } });
    for (reason, cause, answer) in
        [("stop", None, "Ship."), ("tool-calls", None, ""), ("length", Some(Cause::Crash), "")]
    {
        let (found, trace) = parse(&[said.clone(), finish(reason, 1, 0.0)]);
        assert_eq!((found, trace.answer.as_str()), (cause, answer), "{reason}");
    }
}

#[test]
fn a_damaged_stream_never_gives_other_tokens() {
    let mut random = fastrand::Rng::with_seed(8);
    for (name, path, truth) in captured::all("opencode").into_iter().filter(|(name, ..)| name != "http-401") {
        for _ in 0..100 {
            let (_, trace) = read(captured::damaged(&path, &mut random).path(), &name);
            assert!(trace.tokens.is_none_or(|tokens| tokens == captured::served(&truth)), "{name}");
        }
    }
}
