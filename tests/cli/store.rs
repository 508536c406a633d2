//! Each session is paid for once.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use crate::support::Project;

const SCENARIO: &str = "skill: skills/demo\nfixture: fx\ntask: Go.\nexpect: [says: done]\n";
const RUN: &str = "run --hosts agent";

fn project(agent: &str) -> Project {
    let project = Project::with_agent("text", agent);
    project.write("fx/a.txt", "a").write("evals/s.yaml", SCENARIO).commit();
    project
}

/// The sessions that one more run pays for.
fn paid(project: &Project, args: &str, code: i32) -> usize {
    let before = project.sessions();
    project.skilltest(args).exits(code);
    project.sessions() - before
}

#[test]
fn yesterdays_candidate_is_todays_baseline() {
    let project = project("echo done");
    assert_eq!(paid(&project, RUN, 0), 1, "identical arms share a session");
    assert_eq!(project.verdict("s::agent::candidate"), "identical");
    assert_eq!(paid(project.append("skills/demo/SKILL.md", "one"), RUN, 0), 1);
    assert_eq!(paid(project.commit().append("skills/demo/SKILL.md", "two"), RUN, 0), 1);
    assert_eq!(
        ["baseline", "candidate"].map(|arm| project.cell(&format!("s::agent::{arm}"))["reused"].as_u64()),
        [Some(1), Some(0)]
    );
    assert_eq!(paid(&project, RUN, 0), 0);
    assert_eq!(paid(&project, "run --hosts agent --runs 3", 0), 4);
    assert_eq!(paid(&project, "run --hosts agent --reuse never", 0), 2);
}

#[test]
fn all_that_shapes_a_session_is_in_its_key() {
    let project = project("echo done");
    project.write("skills/other/SKILL.md", "x").write("a.md", "x").write("CLAUDE.md", "x").write("role.md", "x");
    let scenario = format!(
        "{SCENARIO}with_skills: skills/other\nagents: a.md\ninstructions: CLAUDE.md\narms:\n  only:\n    guidance: role.md\n"
    );
    assert_eq!(paid(project.write("evals/s.yaml", &scenario), RUN, 0), 1);
    let edits = [
        ("skills/demo/SKILL.md", "more", "skill"),
        ("skills/other/SKILL.md", "more", "sibling skills"),
        ("a.md", "more", "agents"),
        ("CLAUDE.md", "more", "instructions"),
        ("role.md", "more", "arm settings"),
        ("fx/a.txt", "more", "fixture"),
        ("agent.sh", "# more\n", "host settings"),
        ("evals/s.yaml", "    model: big\n", "model"),
        ("evals/s.yaml", "    effort: high\n", "arm settings"),
        ("evals/s.yaml", "access: write\n", "access"),
        ("evals/s.yaml", "inject: native\n", "prompt"),
        ("evals/s.yaml", "setup: 'true'\n", "fixture"),
        ("evals/s.yaml", "remote: true\n", "fixture"),
        ("evals/s.yaml", "shims: [match: gh]\n", "shims"),
    ];
    for (file, more, part) in edits {
        project
            .append(file, more)
            .skilltest("plan --hosts agent")
            .exits(0)
            .says(&format!("stale: {part} changed"))
            .says("1 new session");
        assert_eq!(paid(&project, RUN, 0), 1, "{file}: {more}");
    }
    for setting in ["args: [-v]", "env: { MODE: fast }"] {
        project.write(".config/skilltest.yaml", &format!("hosts:\n  agent: {{ command: [./agent.sh], {setting} }}\n"));
        assert_eq!(paid(&project, RUN, 0), 1, "{setting}");
    }
}

#[test]
fn names_paths_and_times_are_not() {
    let project = project("echo done");
    paid(&project, RUN, 0);
    project.git("mv skills/demo skills/moved");
    project.git("mv fx elsewhere");
    project.git("mv evals/s.yaml evals/t.yaml");
    project.write("elsewhere/a.txt", "a").write(
        "evals/t.yaml",
        "skill: skills/moved\nfixture: elsewhere\ntask: Go.\ntimeout: 1h\narms: { renamed: }\nexpect: [says: one]\n",
    );
    assert_eq!(paid(&project, RUN, 0), 0);

    let worktree = project.outside("worktree");
    project.commit().git(&format!("worktree add -q {}", worktree.display()));
    project.exec(project.command(RUN).current_dir(&worktree)).exits(0).says("1 session reused");
    assert_eq!(project.git(&format!("-C {} status --porcelain", worktree.display())), "");
}

#[test]
fn failures_are_reused_and_errors_are_not() {
    let failing = project("echo nope");
    assert_eq!([paid(&failing, RUN, 1), paid(&failing, RUN, 1)], [1, 0]);
    let crashing = project("exit 3");
    assert_eq!([paid(&crashing, RUN, 2), paid(&crashing, RUN, 2)], [1, 1]);
    crashing.skilltest("plan --hosts agent").says("the last session was an error");
}

#[test]
fn sessions_expire_and_prune_removes_them() {
    let project = project("echo done");
    paid(&project, RUN, 0);
    project.skilltest("prune").exits(0).says("Removed 0 sessions").says("Kept 1");
    project.append(".config/skilltest.yaml", "reuse_for: 1ms\n").skilltest("plan --hosts agent").says("expired");
    assert_eq!(paid(&project, RUN, 0), 1);
    project.skilltest("prune").exits(0).says("Removed 2 sessions");
    project.skilltest("run --hosts agent --reuse only").exits(2).says("not stored");
}

#[test]
fn changed_checks_regrade_the_stored_workspace() {
    let project = project("echo made > out.txt; rm a.txt; git add -A; git commit -qm work; git gc -q; echo done");
    paid(&project, RUN, 0);
    let checks = "[file: { path: out.txt, contains: made }, committed: out.txt, succeeds: 'test ! -e a.txt && git log --format=%s | grep work']";
    project.write("evals/s.yaml", &SCENARIO.replace("[says: done]", checks));
    assert_eq!(paid(&project, "run --hosts agent --reuse only", 0), 0);
    project.write("evals/s.yaml", &SCENARIO.replace("says: done", "succeeds: test -e a.txt"));
    assert_eq!(paid(&project, RUN, 1), 0);
    project.write("evals/s.yaml", &SCENARIO.replace("Go.", "Stop."));
    assert_eq!(paid(&project, "run --hosts agent --reuse only", 2), 0);
}

#[test]
fn a_nonce_is_new_in_each_session_and_survives_reuse() {
    let project = project("cat; cat secret.txt; cp secret.txt out.txt");
    let checks = "[says: 'task {{nonce}}', says: 'file {{nonce}}', succeeds: 'grep {{nonce}} secret.txt out.txt']";
    project.write("evals/s.yaml", &format!("files: {{ secret.txt: ' file {{{{nonce}}}}' }}\ntask: task {{{{nonce}}}}\nruns: 2\narms: {{ only: }}\nexpect: {checks}\n"));
    assert_eq!([paid(&project, RUN, 0), paid(&project, RUN, 0)], [2, 0]);
    let sessions = project.cell("s::agent::only")["sessions"].clone();
    let [first, second] =
        [0, 1].map(|at| project.read(format!("{}/answer.md", sessions[at]["evidence"].as_str().unwrap())));
    assert!(first != second && !first.contains("{{"), "{first}");
}

#[test]
fn a_damaged_entry_is_reported_and_run_again() {
    let project = project("echo made > out.txt; echo nope");
    paid(&project, RUN, 1);
    for (file, from, to) in [
        ("session.json", "nope", "done"),
        ("workspace.delta", "made", "mode"),
        ("workspace.diff", "made", ""),
        ("session.json", "}", ""),
    ] {
        let (path, before) = (project.evidence("s::agent::candidate").join(file), project.sessions());
        project.write(&path, &project.read(&path).replace(from, to)).skilltest(RUN).exits(1).says("is damaged");
        assert_eq!(project.sessions(), before + 1, "{file}");
    }
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let project = project("echo done");
    paid(&project, RUN, 0);
    project.write(".skilltest/format", "2\n").skilltest(RUN).exits(2).says("has format 2").says("upgrade skilltest");
    project.skilltest("prune").exits(2);
    assert_eq!(project.sessions(), 1);
}

#[test]
fn the_store_can_be_moved() {
    let project = project("echo done");
    project.append(".config/skilltest.yaml", "store: cache/sessions\n").commit();
    assert_eq!([paid(&project, RUN, 0), paid(&project, RUN, 0)], [1, 0]);
    assert!(project.evidence("s::agent::candidate").starts_with(project.root().join("cache/sessions")));
    assert_eq!(project.git("status --porcelain"), "");
}

#[test]
fn runs_that_want_the_same_session_pay_once() {
    let project = project("sleep 0.3; echo done");
    let runs: Vec<_> = (0..4)
        .map(|n| project.command(&format!("{RUN} --runs 2 --out out{n}")).stdout(Stdio::null()).spawn().unwrap())
        .collect();
    assert!(runs.into_iter().all(|mut run| run.wait().unwrap().success()));
    assert_eq!(project.sessions(), 2);
}

#[test]
fn after_a_kill_only_the_unfinished_session_is_paid_again() {
    let project = project("");
    let (count, gate) = (project.outside("sessions"), project.outside("gate"));
    project.append(
        "agent.sh",
        &format!("[ $(wc -c < {}) -le 2 ] || [ -e {} ] || sleep 60; echo done\n", count.display(), gate.display()),
    );
    let args = "run --hosts agent --runs 5 --jobs 1";
    let mut run = project.command(args).stdout(Stdio::null()).spawn().unwrap();
    while project.sessions() < 3 {
        assert!(run.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(10));
    }
    run.kill().unwrap();
    run.wait().unwrap();
    fs::write(gate, "").unwrap();
    assert_eq!(paid(&project, args, 0), 3);
    assert_eq!(project.counts("s::agent::candidate"), [5, 0, 0]);
}

#[test]
fn a_session_is_kept_when_its_report_cannot_be_written() {
    let project = project("echo done");
    fs::create_dir_all(project.root().join("out/records.jsonl")).unwrap();
    project.skilltest("run --hosts agent --out out").exits(2).says("cannot write");
    assert_eq!(paid(&project, RUN, 0), 0);
}

/// `tests/stores/<format>` is a project with the store that a release left in it. It is never made again.
#[test]
fn a_store_of_format_1_opens_whole() {
    let project = Project::new();
    project.copy_bundled("tests/stores/1");
    let root = project.root().join("tests/stores/1");
    let skilltest = |args: &str| project.exec(project.command(args).current_dir(&root));
    skilltest("run --hosts agent --reuse only")
        .exits(0)
        .says("3 tests: 3 passed")
        .says("2 sessions reused")
        .says("1 session recorded")
        .says("score 85")
        .says("judge: 2,100 tokens over 2 calls");
    skilltest("show candidate").exits(0).says("commit \"work\"").says("delegate reviewer on opus");
    skilltest("report sample").exits(0).says("2 tests: 2 passed").says("1,050");
}

#[test]
fn another_executable_or_version_of_a_cli_is_another_session() {
    let project = Project::new();
    let install = |name: &str, version: u8, answer: &str| {
        let result = serde_json::json!({"type": "result", "result": answer});
        project.script(name, &format!("[ \"$1\" = --version ] && exec echo 2.1.{version}\necho '{result}'"));
    };
    install("a", 0, "right");
    install("b", 0, "wrong");
    let host = |name| format!("  {name}: {{ kind: claude, bin: ./{name}, canary: false }}\n");
    project.write(".config/skilltest.yaml", &format!("hosts:\n{}{}", host("a"), host("b")));
    project.write("evals/s.yaml", "task: Go.\narms: { only: }\nexpect: [says: right]\n");
    project.skilltest("run --hosts a").exits(0);
    project.skilltest("run --hosts b").exits(1);
    install("a", 1, "wrong");
    project.skilltest("plan --hosts a").says("CLI version changed");
    project.skilltest("run --hosts a").exits(1);
}

#[test]
fn a_file_named_inside_an_argument_is_in_the_key_and_its_log_is_not() {
    let project = project("echo done");
    let script = format!("'{0}/agent.sh'; echo >> {0}/log; wc -l < {0}/log", project.root().display());
    project.write(".config/skilltest.yaml", &format!("hosts: {{ agent: {{ command: [sh, -c, {script:?}] }} }}\n"));
    assert_eq!([paid(&project, RUN, 0), paid(&project, RUN, 0)], [1, 0]);
    assert_eq!(paid(project.append("agent.sh", "# edited\n"), RUN, 0), 1);
}
