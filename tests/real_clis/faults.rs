//! A session that taught nothing is an error with a name, never a pass or a failure.

use serde_json::json;

use crate::Test;
use crate::rig::{Rig, yaml};

pub(crate) const TESTS: &[Test] = crate::tests![
    a_bad_login_is_named_after_few_requests,
    a_rate_limit_is_retried_and_then_named,
    a_timeout_keeps_the_steps_so_far,
    an_unknown_argument_is_a_crash,
    the_canary_passes_once,
    a_failed_canary_stops_the_scenario,
];

const CANARY: &str = "check of your tools";

#[track_caller]
fn assert_error(rig: &Rig, name: &str) {
    rig.run().exits(2).says(name);
    assert_eq!(rig.counts(&rig.case()), [0, 0, 1]);
}

fn a_bad_login_is_named_after_few_requests(rig: &Rig) {
    assert_error(rig.scenario("{}").plays("[status: 401]"), "login failed");
    assert!(rig.requests().len() <= 3, "{} requests", rig.requests().len());
}

fn a_rate_limit_is_retried_and_then_named(rig: &Rig) {
    assert_error(rig.scenario("{}").plays("[status: 429]"), "rate limit");
    assert!((3..=3 * rig.cli.attempts).contains(&rig.requests().len()), "{} requests", rig.requests().len());
}

fn a_timeout_keeps_the_steps_so_far(rig: &Rig) {
    let scenario = if rig.cli.is_slow { "{ timeout: 25s }" } else { "{ timeout: 10s }" };
    assert_error(rig.scenario(scenario).plays("[run: echo started, hang]"), "timeout");
    assert_eq!(rig.steps("command")[0]["command"], "echo started");
    // They are the served ones or unknown, and never zero.
    assert!([rig.served(), json!(null)].contains(&rig.trace()["tokens"]));
    assert_eq!(std::fs::read_dir(rig.tmp()).unwrap().count(), 0);
}

fn an_unknown_argument_is_a_crash(rig: &Rig) {
    rig.host(json!({ "args": ["--no-such-flag"] })).scenario("{}").plays("[]");
    // Some print their whole usage, whose end is quoted.
    let quoted = match rig.cli.name {
        "gemini" => "--list-extensions",
        "opencode" => "--variant",
        _ => "--no-such-flag",
    };
    rig.run().exits(2).says("crash").says(quoted);
}

fn the_canary_passes_once(rig: &Rig) {
    let commit = "cp canary.txt copy.txt && git add copy.txt && git commit -m canary";
    rig.host(json!({ "canary": true })).scenario("{ access: write }").plays("[]");
    let copy = if rig.cli.has_shell { json!({ "run": commit }) } else { yaml("write: { path: copy.txt, text: x }") };
    rig.when(CANARY, json!([{ "read": "canary.txt" }, copy, "repeat"])).run().exits(0);
    assert_eq!([CANARY, "commit -m canary"].map(|text| rig.was_ever_shown(text)), [true, rig.cli.has_shell]);
    rig.scenario("{ access: write, task: Another task. }").plays("[]").exec(&mut rig.run_command("")).exits(0);
    assert!(rig.was_ever_shown("Another task.") && !rig.was_ever_shown(CANARY));
}

fn a_failed_canary_stops_the_scenario(rig: &Rig) {
    rig.host(json!({ "canary": true })).scenario("{ access: write }");
    let change = if rig.cli.has_shell { "run a command and commit" } else { "write a file" };
    for (script, unable) in [("[say: I guess.]", "read a file"), ("[read: canary.txt, repeat]", change)] {
        assert_error(rig.plays(script), unable);
        assert!(!rig.was_ever_shown("Do the task."));
    }
}
