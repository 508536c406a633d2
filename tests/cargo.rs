//! Real `cargo test` and `cargo nextest` on a throwaway project that has skilltest as a dev-dependency.

mod support;

use support::{Project, Ran};

const AGENT: &str = r#"choice=$(tail -n 1 "$SKILLTEST_SKILL_DIR/SKILL.md")
printf '%s\n' '{"type":"read","path":"PLAN.md"}' "{\"type\":\"usage\",\"input\":$((${#choice} * 100)),\"cached\":0,\"output\":50}"
printf '{"type":"answer","text":"FILES_READ: PLAN.md\\nACTIONS: none\\nDELEGATES_DISPATCHED: none\\nDECISIONS: outcome=%s"}\n' "$choice""#;

const SCENARIO: &str = "\
why: An open question must block the release.
skill: skills/demo
files: { PLAN.md: Retention is open. }
task: Ship?
expect:
  - read: PLAN.md
  - decision: { name: outcome, of: [blocked, ship], is: blocked }
script:
  - read: PLAN.md
  - say: 'DECISIONS: outcome=blocked'
wrong:
  ships: [read: PLAN.md, say: 'DECISIONS: outcome=ship']
";

fn package(name: &str) -> Project {
    let project = Project::with_agent("events", AGENT);
    project.package(name).write("evals/release.yaml", SCENARIO).append("skills/demo/SKILL.md", "blocked\n").commit();
    project
}

fn live(project: &Project, args: &str) -> Ran {
    project.exec(project.cargo(args).env("SKILLTEST_HOSTS", "agent"))
}

/// Nextest reports on stderr and a test binary on stdout. What cargo says while it builds is left out.
fn assert_output(name: &str, ran: &Ran) {
    let output = if ran.stdout.is_empty() { &ran.stderr } else { &ran.stdout };
    let filters = vec![
        (r"(?s)\A.*Nextest run ID [^\n]*\n", ""),
        (r"\[ *\d+\.\d+s\]", "[TIME]"),
        (r" +\d+\.\d+s", " TIME"),
        (r"sessions/\S+", "sessions/ENTRY"),
        (r"commit [0-9a-f]{10}", "commit HASH"),
        (r"(?m) +$", ""),
    ];
    insta::with_settings!({ filters => filters, omit_expression => true }, { insta::assert_snapshot!(name, output) });
}

#[test]
fn nextest_runs_the_scripted_host_and_ends_with_the_table() {
    let project = package("scripted");
    assert_output("nextest_passing", &project.exec(&mut project.cargo("nextest run -j1 -E 'test(release)'")).exits(0));
    assert_eq!(project.counts("release::scripted::candidate"), [1, 0, 0]);

    project.exec(&mut project.cargo("nextest run -E 'test(::agent::)'")).exits(4);
    project
        .exec(&mut project.cargo("nextest run --run-ignored all -E 'test(::agent::)'"))
        .exits(100)
        .says("SKILLTEST_HOSTS=agent");
    project.exec(&mut project.cargo("nextest run -E 'test(summary)'")).exits(100).says("no test of release ran");
    project.exec(project.cargo("nextest run").env("SKILLTEST_RUNS", "lots")).says("SKILLTEST_RUNS").omits("PASS");
    project
        .exec(
            project.cargo("nextest run --no-tests=pass").env("SKILLTEST_CHANGED", "1").env("SKILLTEST_HOSTS", "agent"),
        )
        .exits(0)
        .says("0 tests run");
    assert_eq!(project.sessions(), 0);

    project.write("evals/broken.yaml", "tsak: x\n");
    project
        .exec(&mut project.cargo("nextest run"))
        .exits(100)
        .says("did you mean `task`?")
        .says("1 failed")
        .says("4 tests: 3 passed");
}

#[test]
fn a_failure_reads_like_a_compiler_error() {
    let project = package("failing");
    project.append("skills/demo/SKILL.md", "ship\n");
    assert_output("nextest_failing", &live(&project, "nextest run -j1").exits(100));
    assert_output("cargo_test_failing", &live(&project, "test --test evals release -- --test-threads 1").exits(1));
    live(&project, "nextest run --retries 2").exits(100);
    assert_eq!(project.sessions(), 2, "a failure is reused, so no retry can turn it green");

    live(&project, "nextest run --profile ci").exits(100);
    let junit = project.read("target/nextest/ci/junit.xml");
    assert!(junit.contains("<failure") && junit.contains("outcome: blocked → ship"), "{junit}");
}

#[test]
fn cargo_test_does_the_same_in_one_process() {
    let project = package("plain");
    assert_output(
        "cargo_test_passing",
        &project.exec(&mut project.cargo("test --test evals release -- --test-threads 1")).exits(0),
    );
    project.exec(&mut project.cargo("test --test evals -- --ignored")).exits(2).says("SKILLTEST_HOSTS=agent");
    project
        .exec(project.cargo("test --test evals").env("SKILLTEST_HOSTS", "agent").env("SKILLTEST_RUNS", "41"))
        .exits(2)
        .says("max_sessions is 40");
    assert_eq!(project.sessions(), 0);
}

fn many(project: &Project, count: usize) {
    for n in 0..count {
        project.write(format!("evals/many/s{n}.yaml"), &SCENARIO.replace("Ship?", &format!("Ship {n}?")));
    }
}

#[test]
fn nextests_processes_share_one_cap_one_store_and_one_failed_login() {
    let project = package("capped");
    many(&project, 7);
    let capped = || {
        project
            .exec(project.cargo("nextest run -j8").env("SKILLTEST_HOSTS", "agent").env("SKILLTEST_MAX_SESSIONS", "5"))
    };
    capped().exits(100).says("has started 5 sessions").says("SKILLTEST_MAX_SESSIONS");
    assert_eq!(project.sessions(), 5);
    capped().exits(0).says("Spent 3 new sessions");
    assert_eq!(project.sessions(), 8);

    project.append("agent.sh", r#"echo '{"type":"error","cause":"login","message":"expired"}'; exit 1"#);
    live(&project, "nextest run -j1").exits(100).says("login failed");
    assert_eq!(project.sessions(), 9);
}

#[test]
fn a_worse_verdict_turns_the_summary_red() {
    let project = package("worse");
    project.append("skills/demo/SKILL.md", "ship\n").append("evals/release.yaml", "runs: 4\nmin_pass_rate: 0\n");
    live(&project, "nextest run")
        .exits(100)
        .says("2 passed, 1 failed")
        .says("release::agent::candidate is worse than baseline");
    std::fs::remove_file(project.root().join(".config/nextest.toml")).unwrap();
    live(&project, "nextest run").exits(100).says("`summary` group");
}

#[test]
fn three_shards_of_an_archive_give_the_report_of_one_run() {
    let project = package("shards");
    many(&project, 4);
    project.append("skills/demo/SKILL.md", "ship\n");
    let results = || {
        let report = project.report();
        let cells = report["cells"]
            .as_array()
            .unwrap()
            .iter()
            .map(|cell| ["scenario", "arm", "passed", "failed", "errors", "tokens"].map(|key| cell[key].clone()));
        let comparisons = report["comparisons"]
            .as_array()
            .unwrap()
            .iter()
            .map(|pair| ["scenario", "verdict", "flipped", "decisions"].map(|key| pair[key].clone()));
        (cells.collect::<Vec<_>>(), comparisons.collect::<Vec<_>>(), report["suite"].clone())
    };
    live(&project, "nextest run").exits(100);
    let whole = results();
    assert_eq!((whole.0.len(), whole.1.len()), (10, 5));

    project.exec(&mut project.cargo("nextest archive --archive-file ../evals.tar.zst")).exits(0);
    for shard in 1..=3 {
        std::fs::remove_dir_all(project.root().join(".skilltest")).unwrap();
        let run = format!(
            "nextest run --archive-file ../evals.tar.zst --workspace-remap . --partition count:{shard}/3 -E 'not test(/::summary$/)'"
        );
        project
            .exec(project.cargo(&run).env("SKILLTEST_HOSTS", "agent").env("SKILLTEST_OUT", format!("../shard{shard}")))
            .says("tests run");
    }
    project.skilltest("report ../shard1 ../shard2 ../shard3").exits(1);
    assert_eq!(results(), whole);
}
