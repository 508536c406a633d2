//! When a test is red, and what the comparison says.

use crate::support::Project;

/// An agent that passes and fails in the order that its skill's last line spells, as in `ppf`, the last letter repeating.
fn project(baseline: &str, candidate: &str, keys: &str) -> Project {
    let project = Project::with_agent("text", "");
    let turn = format!(
        r#"order=$(tail -n 1 "$SKILLTEST_SKILL_DIR/SKILL.md"); count="{}$(cat | tail -n 1)$order"; echo >> "$count""#,
        project.outside("count-").display()
    );
    project.append("agent.sh", &format!("{turn}\necho \"$order\" | awk -v n=$(wc -c < \"$count\") '{{ print \"result=\" substr($1, n < length($1) ? n : length($1), 1) }}'\n"));
    project
        .append("skills/demo/SKILL.md", &format!("{baseline} old\n"))
        .commit()
        .append("skills/demo/SKILL.md", &format!("{candidate} new\n"));
    project
        .write("evals/_defaults.yaml", &format!("skill: skills/demo\nexpect: [says: result=p]\n{keys}\n"))
        .write("evals/s.yaml", "task: s\n");
    project
}

const RUN: &str = "run --hosts agent --jobs 1 --max-sessions 100";

#[test]
fn the_designs_table_says_when_a_run_is_red() {
    let cases = [
        ("f", "p", "runs: 1", 0, "unknown", [1, 1]),
        ("p", "f", "runs: 1", 1, "unknown", [1, 1]),
        ("f", "p", "arms: { baseline: { ref: base, gate: true }, candidate: }", 1, "unknown", [1, 1]),
        ("p", "f", "arms: { baseline: { ref: base }, candidate: { gate: false } }\nruns: 3", 0, "worse", [3, 3]),
        ("p", "ppf", "runs: 3", 1, "unknown", [3, 3]),
        ("p", "ppf", "runs: 3\nmin_pass_rate: 0.6", 0, "unknown", [3, 3]),
        ("p", "pppf", "runs: 10\nmin_pass_rate: 0.3", 1, "worse", [10, 10]),
        ("f", "p", "runs: 5", 0, "better", [5, 5]),
        ("p", "p", "runs: guard", 0, "not-worse", [1, 3]),
        ("p", "f", "runs: guard", 1, "worse", [6, 2]),
        ("f", "f", "runs: guard", 1, "not-worse", [0, 5]),
        ("p", "p", "runs: compare", 0, "same", [3, 3]),
        ("f", "p", "runs: compare", 0, "better", [0, 0]),
        ("p", "p", "runs: confirm", 0, "unknown", [1, 1]),
        ("p", "f", "runs: confirm", 1, "worse", [6, 2]),
        ("p", "fp", "runs: confirm", 0, "not-worse", [0, 0]),
        ("p", "fp", "runs: confirm\nmin_pass_rate: 1", 1, "not-worse", [0, 0]),
    ];
    for (baseline, candidate, keys, code, verdict, sessions) in cases {
        let project = project(baseline, candidate, keys);
        project.skilltest(RUN).exits(code);
        assert_eq!(project.verdict("s::agent::candidate"), verdict, "{baseline} {candidate} {keys}");
        let drawn =
            ["baseline", "candidate"].map(|arm| project.counts(&format!("s::agent::{arm}")).iter().sum::<u64>());
        // A 0 leaves the count to the rule.
        assert!(
            drawn.iter().zip(sessions).all(|(drawn, expected)| expected == 0 || *drawn == expected),
            "{keys}: {drawn:?}"
        );
        assert_eq!(project.sessions() as u64, drawn[0] + drawn[1], "{keys}");
        project
            .skilltest("run --hosts agent --max-sessions 0")
            .exits(code)
            .says("Plan: 0 new sessions")
            .says("Spent nothing");
    }
}

#[test]
fn a_single_flip_is_unconfirmed_and_names_the_command_that_settles_it() {
    let project = project("p", "f", "");
    project.skilltest(RUN).exits(1).says("1/1 → 0/1").says("unconfirmed").says("--runs confirm");
    let settle = project.entry("comparisons", "s::agent::candidate")["settle"].as_str().unwrap().to_owned();
    project
        .skilltest(settle.strip_prefix("skilltest ").unwrap())
        .exits(1)
        .says("worse than baseline")
        .says("drop of 50 points");
}

#[test]
fn identical_arms_and_a_lone_arm_take_one_session_under_a_rule() {
    for keys in ["arms: { a: , b: }", "arms: { a: }"] {
        let project = project("p", "p", keys);
        project.skilltest("run --hosts agent --runs compare").exits(0);
        assert_eq!(project.sessions(), 1);
    }
}

#[test]
fn an_error_stops_a_rule_without_a_verdict() {
    let project = project("p", "f", "runs: guard");
    project.append("agent.sh", "[ $(wc -c < \"$count\") -lt 2 ]\n").skilltest(RUN).exits(2);
    assert_eq!(project.verdict("s::agent::candidate"), "unknown");
    assert!(project.sessions() <= 3);
}

#[test]
fn an_arms_own_check_gates_it_and_stays_out_of_the_comparison() {
    let project = project("p", "p", "runs: 4\narms: { baseline: { ref: base }, candidate: { expect: [says: extra] } }");
    project.skilltest(RUN).exits(1).says("failed `says: extra`");
    let comparison = project.entry("comparisons", "s::agent::candidate");
    assert_eq!((&comparison["verdict"], &comparison["after"]["passed"]), (&"unknown".into(), &4.into()));
}

#[test]
fn across_the_suite_the_scenario_is_the_unit() {
    let project = project("f", "p", "runs: 3");
    for name in ["t", "u", "v"] {
        project.write(format!("evals/{name}.yaml"), &format!("task: {name}\n"));
    }
    project.skilltest(RUN).exits(0).says("cannot tell").says("p = 0.0625");
    assert_eq!(project.report()["suite"][0]["scenarios"], 4);
    project.write("evals/w.yaml", "task: w\n").skilltest(RUN).exits(0);
    assert_eq!(project.report()["suite"][0]["verdict"], "better");
}

#[test]
fn a_green_reference_that_failed_says_so() {
    project("f", "p", "").skilltest(RUN).exits(0).says("s::agent::baseline (only measured: 0/1 passed)");
}
