//! What a newcomer reads in the terminal.

use crate::support::Project;

const ANSWER: &str = r#"echo '{"type":"usage","input":900}'; echo '{"type":"answer","text":"Added **CSV** export."}'"#;
const SCENARIO: &str = "skill: skills/demo\ntask: Go.\nexpect: [says: breaking]\n";

fn project() -> Project {
    let project = Project::with_agent("events", ANSWER);
    project.write("evals/release-notes/breaking-changes.yaml", SCENARIO);
    project
}

#[test]
fn the_table_fits_100_columns_and_loses_no_remark() {
    let project = project();
    let ran = project.append("skills/demo/SKILL.md", "More.\n").skilltest("run --hosts agent").exits(1);
    let text = ran.says("  FAIL\n    vs baseline: unknown, tokens +0 (+0%)\n").text();
    let rows: Vec<&str> = text.lines().filter(|line| line.starts_with("release-notes/")).collect();
    assert_eq!(rows.len(), 2, "{text}");
    assert!(rows.iter().all(|row| row.chars().count() <= 100), "{text}");
}

#[test]
fn an_answer_is_quoted_as_it_was_written() {
    project().skilltest("run --hosts agent").exits(1).says("the answer is \"Added **CSV** export.\"");
}

#[test]
fn what_stops_every_test_of_a_host_is_said_once() {
    let project = project();
    project.write("evals/other.yaml", SCENARIO).write("evals/fails.yaml", &format!("{SCENARIO}acess: write\n"));
    project.write(".config/skilltest.yaml", "hosts: { agent: { command: [no-such-agent] } }\n");
    let ran = project.skilltest("run --hosts agent").exits(2);
    let text = ran.says("and 3 more tests with the same error").says("did you mean `access`").says("5 errors").text();
    assert_eq!(text.matches("no-such-agent").count(), 1, "{text}");
}

#[test]
fn the_plan_says_why_its_total_is_less_than_its_rows() {
    let project = project();
    project.skilltest("plan --hosts agent").says("Plan: 1 new session;").says("share sessions");
    project.append("skills/demo/SKILL.md", "More.\n");
    project.skilltest("plan --hosts agent").says("Plan: 2 new sessions;").omits("share sessions");
}

#[test]
fn a_mistake_has_a_short_title() {
    let project = project();
    project.write("evals/one.yaml", "prompt: Go.\nexpect: [matches: (a]\n");
    let ran = project.skilltest("lint").exits(2).says("unknown key `prompt`\n").says("help: expected one of: why");
    ran.says("`(a` is not a valid regex: Opening parenthesis");
}

#[test]
fn a_run_of_contracts_alone_suggests_no_host() {
    let project = project();
    project.write("evals/locks.yaml", "contract: { named: { files: skills/demo/SKILL.md, has: name } }\n");
    project.skilltest("run locks").exits(0).omits("Not run");
}

#[test]
fn a_no_break_space_is_named() {
    let project = project();
    project.write("evals/one.yaml", "task:\u{a0}Go.\nexpect: [says: hi]\n");
    project.skilltest("lint").exits(2).says("a no-break space").says("evals/one.yaml:1:");
}

#[test]
fn a_script_with_no_answer_is_told_what_it_lacks() {
    let project = Project::with_agent("events", "true");
    project.write("evals/one.yaml", &format!("{SCENARIO}script: [run: ls]\n"));
    project.skilltest("run").exits(2).says("a `say` step");
    project.skilltest("run --hosts agent").exits(2).says("without an answer").omits("a `say` step");
}

#[test]
fn show_has_no_empty_list_to_offer() {
    let project = Project::with_agent("events", "true");
    project.write("evals/one.yaml", "task: [").skilltest("run").exits(2);
    project.skilltest("show candidate").exits(2).says("there are none");
}
