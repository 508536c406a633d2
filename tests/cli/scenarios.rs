//! Finding and reading scenario files and settings.

use crate::support::Project;

const GOOD: &str = "task: Say hello.\narms: { only: {} }\nexpect: [says: hello]\nscript: [say: hello]\n";

fn project(scenario: &str) -> Project {
    let project = Project::new();
    project.write(".config/skilltest.yaml", "hosts: { agent: { command: [cat] } }\n").write("evals/s.yaml", scenario);
    project
}

#[test]
fn a_broken_file_is_one_failing_test_and_the_others_run() {
    let project = project(GOOD);
    project.write("evals/broken.yaml", "task: x\ntimout: 5m\nexpect:\n  - says: ok\n  - sais: x\n  - matches: '('\n");
    let ran = project.skilltest("run").exits(2).says("2 tests: 1 passed, 0 failed, 1 error");
    let ran = ran.says("unknown key `timout`; did you mean `timeout`?").says("evals/broken.yaml:2:1");
    ran.says("did you mean `says`?")
        .says("evals/broken.yaml:5:5")
        .says("not a valid regex")
        .says("evals/broken.yaml:6:5");
}

#[test]
fn each_mistake_is_named_with_its_line() {
    let mistakes = [
        ("task: x\n", "has no checks", 1),
        ("expect: [says: x]\n", "has no `task`", 1),
        ("task: a\nexpect: [says: x]\ntask: b\n", "duplicate key `task`", 3),
        ("task: x\nexpect:\n  - says: a\n    says: b\n", "duplicate key `says`", 4),
        ("task: x\nexpect:\n  - says: a\n    matches: b\n", "expected one key", 4),
        ("task: x\nexpect:\n\t- says: a\n", "has a tab", 3),
        ("expect: [says: x]\ntask: Ready: yes\n", "in quotes", 2),
        ("task: x\nexpect: [says: x]\n---\ntask: y\n", "second YAML document", 4),
        ("task: x\nexpect:\n  - says: ''\n", "could not fail", 3),
        ("task: x\nexpect:\n  - says:\n", "could not fail", 3),
        ("task: x\nexpect:\n  - decision: { name: d, of: [ship, hold], is: shipp }\n", "did you mean `ship`?", 3),
        ("task: x\nexpect: [says: x]\nskill: skills/gone\n", "no file `skills/gone/SKILL.md`", 3),
        ("task: x\nexpect: [says: x]\nfixture: gone\n", "no folder `gone`", 3),
        ("task: x\nexpect: [says: x]\nfiles:\n  ../out: x\n", "inside the workspace", 4),
        ("task: x\nexpect: [says: x]\nfiles:\n  .git/hooks/pre-commit: x\n", "outside `.git`", 4),
        ("task: x\nexpect: [says: x]\nhosts: [agnet]\n", "did you mean `agent`?", 3),
        ("task: x\nexpect: [says: x]\narms:\n  summary: {}\n", "reserved", 4),
        ("task: x\nexpect: [says: x]\nruns: 0\n", "from 1 to 1000", 3),
        ("task: x\nexpect: [says: x]\nmin_pass_rate: 80\n", "from 0 to 1", 3),
        ("task: x\nexpect: [says: x]\ntimeout: soon\n", "length of time", 3),
        ("task: x\nexpect: [says: x]\nscript:\n  candidat: [say: x]\n", "did you mean `candidate`?", 4),
        ("task: x\nexpect: [triggers: true]\n", "`inject: native`", 1),
    ];
    for (scenario, cause, line) in mistakes {
        project(scenario).skilltest("list").exits(2).says(cause).says(&format!("evals/s.yaml:{line}:"));
    }
}

#[test]
fn files_as_people_save_them_give_the_clean_result() {
    let clean = "task: 1.10\narms:\n  baseline:\n  no: {}\nexpect:\n  - says: no\n  - says: [1.10, 0123456]\n  - not: { says: 1.1x }\nscript:\n  - say: no 1.10 0123456\nwrong:\n  rounded: [say: no 1.1 123456]\n";
    let saved = [
        clean.to_owned(),
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        format!("---\n{clean}...\n"),
        format!("%YAML 1.2\n---\n{clean}---\n"),
        clean.trim_end().to_owned(),
    ];
    for scenario in saved {
        let project = project(GOOD);
        project
            .write("evals/mes tests/é (1).yml", &scenario)
            .write(".config/skilltest.yaml", "\u{feff}---\r\nhosts:\r\n  scripted:\r\n");
        project.skilltest("run 'mes tests'").exits(0).says("3 tests: 3 passed");
        assert_eq!(project.read(project.evidence("mes tests/é (1)::scripted::no").join("prompt.txt")), "1.10");
    }
}

#[test]
fn defaults_apply_below_their_folder() {
    let project = project(GOOD);
    project.write(
        "evals/a/_defaults.yaml",
        "task: far\nexpect: [says: one]\narms: { x: { model: m1, effort: low }, y: {} }\n",
    );
    project.write("evals/a/b/_defaults.yml", "task: near\narms: { x: { model: m2 } }\n");
    project.write("evals/a/b/c.yaml", "expect: [says: two]\nscript: { x: [say: one two], y: [say: two] }\n");
    project.write("evals/a/_notes.yaml", "not: a scenario").write("evals/a/case.yaml", "another: tool");
    project.skilltest("run").exits(1).says("evals/a/_defaults.yaml:2:");
    assert_eq!(project.cell("a/b/c::scripted::x")["model"], "m2");
    assert_eq!(
        [
            project.counts("a/b/c::scripted::x"),
            project.counts("a/b/c::scripted::y"),
            project.counts("s::scripted::only")
        ],
        [[1, 0, 0], [0, 1, 0], [1, 0, 0]]
    );
    assert_eq!(project.read(project.evidence("a/b/c::scripted::x").join("prompt.txt")), "near");
}

#[test]
fn anchors_and_merge_keys_work() {
    let project = project(
        "task: x\narms:\n  a: &a { model: m, effort: low }\n  b: { <<: *a, effort: high }\nexpect: [says: x]\nscript: [say: x]\n",
    );
    project.skilltest("run").exits(0);
    assert_eq!(
        (project.cell("s::scripted::b")["model"].as_str(), project.verdict("s::scripted::b").as_str()),
        (Some("m"), "unknown")
    );
}

#[test]
fn finding_nothing_is_an_error() {
    Project::new().skilltest("run").exits(2).says("no scenario found");
    project(GOOD).skilltest("run nope").exits(2).says("no test matches");
    project("task: x\nexpect: [says: x]\n").skilltest("run").exits(2).says("nothing ran").says("--hosts");
}

#[test]
fn two_files_with_one_stem_are_an_error() {
    project(GOOD).write("evals/s.yml", GOOD).skilltest("run").exits(2).says("has the same name");
}

#[test]
fn oversized_input_is_refused() {
    project(&format!("task: {}\n", "x".repeat(2 << 20))).skilltest("list").exits(2).says("limit of 1 MiB");
    let levels: String = (1..12).map(|n| format!("k{n}: &k{n} [{}]\n", format!("*k{}, ", n - 1).repeat(9))).collect();
    project(&format!("k0: &k0 [x]\n{levels}")).skilltest("list").exits(2).says("limit");

    let project = project(&format!("{GOOD}fixture: big\n"));
    project.write("big/sparse", "");
    std::fs::File::options().write(true).open(project.root().join("big/sparse")).unwrap().set_len(1 << 30).unwrap();
    project.skilltest("run").exits(2).says("256 MiB");
}

#[test]
fn bad_settings_and_options_name_their_cause() {
    let project = project(GOOD);
    project.skilltest("run --hosts agnet").exits(2).says("did you mean `agent`?");
    project.skilltest("run --reuse sometimes").exits(2).says("sometimes");
    project.exec(project.command("run").env("SKILLTEST_HOSTS", "").env("SKILLTEST_RUNS", "")).exits(0);
    project
        .write(".config/skilltest.yaml", "max_session: 3\n")
        .skilltest("run")
        .exits(2)
        .says("did you mean `max_sessions`?")
        .says(".config/skilltest.yaml:1:1");
    project
        .write(".config/skilltest.yaml", "hosts:\n  mine: { kind: command }\n")
        .skilltest("run")
        .exits(2)
        .says("go together");
}

#[test]
fn list_and_filters_select_by_name() {
    let project =
        project("task: x\narms: { a: {}, ab: {} }\nexpect: [says: x]\nscript: [say: x]\nwrong: { w: [say: y] }\n");
    project.write("evals/sub/t.yaml", GOOD);
    let list = |args: &str| project.skilltest(&format!("list {args}")).exits(0).stdout;
    assert_eq!(
        list("evals/s.yaml"),
        "s::agent::a (ignored)\ns::agent::ab (ignored)\ns::scripted::a\ns::scripted::ab\ns::wrong::w\n"
    );
    assert_eq!(list("s::agent::a --hosts agent"), "s::agent::a\n");
    assert_eq!(list("scripted --arm ab"), "s::scripted::ab\n");
    project
        .exec(project.command("list sub/").current_dir(project.root().join("evals/sub")))
        .exits(0)
        .says("sub/t::scripted::only");
}

#[test]
fn a_wrong_script_that_passes_is_a_failing_test() {
    project(&format!("{GOOD}wrong: {{ fine: [say: hello there] }}\n"))
        .skilltest("run")
        .exits(1)
        .says("the checks accept this wrong script");
}

#[test]
fn a_skills_path_selects_its_scenarios() {
    let project = project(GOOD);
    project.write("skills/a/SKILL.md", "x").write("evals/t.yaml", &format!("{GOOD}skill: skills/a\n"));
    for path in ["skills/a", "./skills/a/", "skills/a/SKILL.md"] {
        project.skilltest(&format!("list {path}")).exits(0).says("t::scripted").omits("s::scripted");
    }
}

#[test]
fn a_whole_name_reads_no_other_file() {
    let project = project(GOOD);
    // A loop of links makes listing the folder an error.
    std::os::unix::fs::symlink(".", project.root().join("evals/loop")).unwrap();
    project.skilltest("run s::scripted").exits(2).says("cannot list the scenarios");
    project.skilltest("run s::scripted::only").exits(0);
}
