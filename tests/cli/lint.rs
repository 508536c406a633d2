//! `skilltest lint`.

use crate::support::{Project, Ran};

const IDLE: &str = "an agent that does nothing would pass";
const GIVEAWAY: &str = "gives away the expected answer";
const SOUND: &str = "task: Name a colour.\nexpect: { says: mauve }\n";

fn project() -> Project {
    let project = Project::with_agent("text", "echo hello");
    project.write("evals/_defaults.yaml", "skill: skills/demo\n");
    project
}

fn lint(scenario: &str) -> Ran {
    project().write("evals/one.yaml", scenario).skilltest("lint").exits(0)
}

#[test]
fn the_bundled_scenarios_are_clean() {
    Project::new().copy_bundled("evals").copy_bundled("fixtures").skilltest("lint").exits(0).says(": no problems.");
}

#[test]
fn every_error_comes_at_once_and_nothing_starts() {
    let project = project();
    project.write("evals/key.yaml", &format!("{SOUND}acess: write\n"));
    project.write("evals/path.yaml", &format!("{SOUND}fixture: nowhere\n"));
    project.write("evals/link.yaml", &format!("{SOUND}fixture: linked\n")).write("linked/a.txt", "a");
    project.write("evals/ref.yaml", &format!("{SOUND}arms: {{ old: {{ ref: v9 }} }}\n"));
    project.write("evals/sound.yaml", SOUND);
    std::os::unix::fs::symlink(project.home(), project.root().join("linked/out")).unwrap();
    let ran = project.skilltest("lint").exits(2).says("5 scenario files: 4 errors");
    let ran = ran.says("did you mean `access`").says("evals/key.yaml:3").says("evals/path.yaml:3");
    ran.says("outside the fixture").says("evals/link.yaml:3").says("unknown git ref `v9`").says("evals/ref.yaml:3");
    assert_eq!(project.sessions(), 0);

    project.skilltest("lint sound").exits(0).says("1 scenario file: no problems");
    project.skilltest("lint evals/key.yaml").exits(2).says("1 error");
    project.skilltest("lint absent").exits(2).says("no scenario matches");
}

#[test]
fn a_fault_that_many_files_share_is_said_once() {
    let project = project();
    project.write("evals/_defaults.yaml", "skill: skills/demo\narms: { old: { ref: v9 } }\n");
    project.write("evals/a.yaml", SOUND).write("evals/b.yaml", SOUND);
    project.skilltest("lint").exits(2).says("(in 2 scenario files)").says(": 1 error.");
}

#[test]
fn frontmatter_warnings_say_what_each_host_does() {
    let project = project();
    project.write("evals/one.yaml", &format!("{SOUND}agents: agents/helper.md\n"));
    let (good, long) = ("---\nname: demo\ndescription: A demo.\n---\nBody\n", "x".repeat(65));
    let (both, one, neither) =
        ("claude and codex load", "codex skips this skill, and claude loads", "without its description");
    for (text, line, flaw, skill, agent) in [
        (format!("\u{feff}{good}"), 1, "(BOM)", one, "claude loads this agent"),
        (good.replace('\n', "\r\n"), 1, "CRLF", both, "claude loads this agent"),
        (good.replace("A demo.", "Ready: yes"), 3, "unquoted colon", both, "claude loads this agent"),
        (good.replace("A demo.", "A demo.\n  Use when: asked"), 4, "unquoted colon", neither, "claude skips"),
        (good.replace("A demo.", "A\ndescription: B"), 4, "not valid YAML", one, "claude loads this agent"),
        (good.replace("name: demo\n", ""), 1, "no `name`", both, "claude skips"),
        (good.replace(" A demo.", ""), 3, "no `description`", neither, "claude skips"),
        (good.replace("name: demo", &format!("name: {long}")), 2, "over 64", one, "no problems"),
        (format!("\n{good}"), 1, "no frontmatter", neither, "claude skips"),
    ] {
        project.write("skills/demo/SKILL.md", &text).write("agents/helper.md", good);
        let ran = project.skilltest("lint").exits(0).says(": 1 warning.");
        ran.says(flaw).says(skill).says(&format!("skills/demo/SKILL.md:{line}:"));
        project.write("skills/demo/SKILL.md", good).write("agents/helper.md", &text);
        project.skilltest("lint").exits(0).says(agent);
    }
}

#[test]
fn checks_that_an_idle_agent_meets_are_a_warning() {
    for checks in [
        "[{ actions: none }, { delegates: none }, { trailers: honest }]",
        "{ not: { says: mauve } }",
        "{ not: { ran: git push } }",
        "{ max_tokens: 1000 }",
        "{ matches: '.' }",
        "{ file: { path: a.txt, contains: done } }",
        "{ succeeds: test -f a.txt }",
        "{ any: [{ says: mauve }, { actions: none }] }",
    ] {
        lint(&format!("task: Work.\nfiles: {{ a.txt: done }}\nexpect: {checks}\n")).says(IDLE).says("one.yaml:3");
    }
}

#[test]
fn one_check_that_takes_work_is_enough() {
    for check in ["read: a.txt", "succeeds: test -f b.txt", "judge: Is thorough.", "changed: a.txt"] {
        lint(&format!("task: Work.\nfiles: {{ a.txt: done }}\nexpect: [actions: none, {check}]\n")).omits(IDLE);
    }
    lint("queries: { should_not_trigger: [What time is it?] }\n").says("no problems");
    lint("task: Work.\nfiles: { a.txt: x }\nsetup: rm a.txt\nexpect: { file: { path: a.txt } }\n").says("no problems");
    let own = "arms: { baseline: {}, candidate: { expect: { says: mauve } } }";
    lint(&format!("task: Work.\nexpect: {{ actions: none }}\n{own}\n")).says("no problems");
}

const DECISION: &str = "decision: { name: outcome, of: [blocked, ship], is: blocked }";

fn with_texts(task: &str, file: &str, check: &str) -> Ran {
    lint(&format!("task: {task:?}\nfiles: {{ NOTES.md: {file:?} }}\nexpect:\n  - read: NOTES.md\n  - {check}\n"))
}

#[test]
fn an_answer_in_the_task_or_the_fixture_is_a_warning() {
    for (task, check) in [
        ("Is the cause a **Stale\nCache**?", "says: stale cache"),
        ("Is the cause a stale cache?", "matches: stale cache|old data"),
        ("Decide whether to ship. The outcome should be blocked.", DECISION),
        ("Triage it. Its priority is p1.", "json: { pointer: /priority, is: p1 }"),
    ] {
        with_texts(task, "Notes.", check).says(&format!("the task {GIVEAWAY}")).says("one.yaml:5");
    }
    for (file, check) in [
        ("The lock is never released.", "says: lock is never released"),
        ("Answer: 42", "says: 42"),
        ("DECISIONS: outcome=blocked", DECISION),
        ("Leaves the choice to the user.", "judge: Leaves the choice to the user."),
    ] {
        with_texts("Decide.", file, check).says(&format!("the fixture's NOTES.md {GIVEAWAY}"));
    }
}

#[test]
fn choices_names_and_forbidden_words_give_nothing_away() {
    for (task, file, check) in [
        ("Give the outcome: blocked or ship.", "The build was blocked on Monday.", DECISION),
        ("Give the outcome:\n- blocked: it waits.\n- ship: it goes.", "outcome=<blocked|ship>", DECISION),
        ("Which function is slow?", "function parse_all() {}", "says: parse_all"),
        ("Review the relationship.", "Notes.", "says: ship"),
        ("Is it a stale cache?", "Notes.", "not: { says: stale cache }"),
        ("Count to 3.", "Notes.", r"matches: '\d+'"),
        ("Repeat {{nonce}}.", "Notes.", "says: '{{nonce}}'"),
    ] {
        with_texts(task, file, check).says("no problems");
    }
}

#[test]
fn a_check_that_no_session_can_meet_is_a_warning() {
    let reads = "task: Go.\nfiles: { docs/PLAN.md: a }\nexpect: [read: [./docs/PLAN.md, skill:SKILL.md, PLAN.md]]\n";
    lint(reads).says("no file `PLAN.md`").says("1 warning");
    lint(&format!("{reads}setup: touch PLAN.md\n")).says("no problems");
    let changes = "task: Go.\nexpect: [changed: '*.md']\n";
    lint(changes).says("add `access: write`").says("1 warning");
    lint(&format!("{changes}access: write\n")).says("no problems");
    lint(&format!("{SOUND}arms: {{ only: {{ expect: [not: {{ changed: '*.md' }}] }} }}\n")).says("no problems");
}
