//! What a session is given: the arm's skill, the fixture and the prompt.

use std::os::unix::fs::symlink;

use crate::support::Project;

const SHOW_SKILL: &str = r#"echo files:; [ -z "$SKILLTEST_SKILL_DIR" ] || { cd "$SKILLTEST_SKILL_DIR" && find . -type f | sort | xargs grep -H . ; }"#;
const SCENARIO: &str = "skill: skills/demo\ntask: Go.\nexpect: [says: 'files:']\n";

fn answer(project: &Project, arm: &str) -> String {
    project.read(project.evidence(&format!("s::agent::{arm}")).join("answer.md"))
}

#[test]
fn the_baseline_is_the_ref_and_the_candidate_is_the_working_tree() {
    let project = Project::with_agent("text", SHOW_SKILL);
    project
        .write(".gitignore", "*.log\n")
        .write("skills/demo/kept.log", "tracked")
        .write("skills/demo/evals/evals.json", "SECRET42");
    project.git("add -f skills/demo/kept.log");
    project
        .commit()
        .append("skills/demo/SKILL.md", "Edited.\n")
        .write("skills/demo/new.md", "untracked")
        .write("skills/demo/debug.log", "ignored");
    project
        .write("evals/s.yaml", SCENARIO)
        .skilltest("run --hosts agent")
        .exits(0)
        .says(&format!("baseline is commit {:.10}", project.git("rev-parse HEAD")));
    let (baseline, candidate) = (answer(&project, "baseline"), answer(&project, "candidate"));
    for (text, in_baseline, in_candidate) in [
        ("Be brief", true, true),
        ("kept.log", true, true),
        ("Edited", false, true),
        ("untracked", false, true),
        ("debug.log", false, false),
        ("SECRET42", false, false),
    ] {
        assert_eq!((baseline.contains(text), candidate.contains(text)), (in_baseline, in_candidate), "{text}");
    }
    assert!(!project.git("status --porcelain").contains(".skilltest"));
}

#[test]
fn the_base_is_the_merge_base_with_the_default_branch() {
    let project = Project::with_agent("text", SHOW_SKILL);
    let fork = project.git("rev-parse HEAD");
    project.append("skills/demo/SKILL.md", "Later on main.\n").commit().git(&format!("checkout -q -b topic {fork}"));
    project.append("skills/demo/SKILL.md", "On topic.\n").write("evals/s.yaml", SCENARIO).commit();
    project.skilltest("run --hosts agent").exits(0);
    assert_eq!(project.cell("s::agent::baseline")["commit"], fork.as_str());
    project.skilltest("run --hosts agent --base main").exits(0);
    assert!(answer(&project, "baseline").contains("Later on main"));
    project.git("branch -D main");
    project.skilltest("run --hosts agent").exits(0);
    assert_eq!(project.cell("s::agent::baseline")["commit"], project.git("rev-parse HEAD").as_str(), "a lone branch");
}

#[test]
fn a_skill_that_is_new_makes_a_no_skill_baseline() {
    let project = Project::with_agent("text", SHOW_SKILL);
    project.write("skills/new/SKILL.md", "Fresh.").write("evals/s.yaml", &SCENARIO.replace("demo", "new"));
    project.skilltest("run --hosts agent").exits(0).says("skills/new does not exist at").says("runs with no skill");
    assert_eq!(answer(&project, "baseline").trim(), "files:");
    assert_eq!(project.read(project.evidence("s::agent::baseline").join("prompt.txt")), "Go.");
}

#[test]
fn an_unknown_ref_says_how_to_fetch_it() {
    let origin = Project::with_agent("text", SHOW_SKILL);
    let old = origin.git("rev-parse HEAD");
    origin
        .write("evals/s.yaml", &format!("{SCENARIO}arms: {{ baseline: {{ ref: {old} }} }}\n"))
        .commit()
        .git("checkout -q -b topic");
    origin.write("evals/t.yaml", SCENARIO).commit().git("checkout -q main");
    let clone = origin.outside("clone");
    origin.git(&format!("clone -q --depth 1 -b topic file://{} {}", origin.root().display(), clone.display()));
    let ran = origin.exec(origin.command("run --hosts agent --arm baseline").current_dir(clone)).exits(2);
    ran.says(&format!("unknown git ref `{old}`")).says("git fetch --unshallow").says("cannot find the base");
    assert_eq!(origin.sessions(), 0);
}

#[test]
fn an_all_digit_ref_is_text() {
    let project = Project::with_agent("text", SHOW_SKILL);
    project.git("tag 0123456");
    project
        .write("evals/s.yaml", &format!("{SCENARIO}arms: {{ old: {{ ref: 0123456 }} }}\n"))
        .skilltest("run --hosts agent")
        .exits(0);
}

#[test]
fn links_in_a_skill_are_followed_inside_the_repository_only() {
    let project = Project::with_agent("text", SHOW_SKILL);
    project.write("shared/rules.md", "old rule").write("evals/s.yaml", &SCENARIO.replace("skills/demo", "linked"));
    symlink("../../shared/rules.md", project.root().join("skills/demo/rules.md")).unwrap();
    symlink("skills/demo", project.root().join("linked")).unwrap();
    project.commit().write("shared/rules.md", "new rule").skilltest("run --hosts agent").exits(0);
    assert!(answer(&project, "baseline").contains("old rule") && answer(&project, "candidate").contains("new rule"));

    std::fs::write(project.outside("private"), "x").unwrap();
    symlink(project.outside("private"), project.root().join("skills/demo/leak")).unwrap();
    project.skilltest("run --hosts agent").exits(2).says("leak is a symlink");
}

#[test]
fn a_fixture_is_a_real_repository_with_a_real_diff() {
    let agent = "git status --porcelain; git diff-index --name-only HEAD | xargs echo differs:; git log --format=%s; git ls-remote origin | wc -l; git fsck 2>&1; cat link; ./tool";
    let project = Project::with_agent("text", agent);
    project
        .write("fx/a.txt", "aaa\n")
        .write("fx/b.txt", "bbb\n")
        .write("fx/.gitignore", ".env\n")
        .write("fx/.env", "x")
        .script("fx/tool", "echo ran");
    symlink("a.txt", project.root().join("fx/link")).unwrap();
    project.write("dirty/a.txt", "AAA\n").write("dirty/new.txt", "n");
    let fixture = "fixture: fx\nfiles: { c.txt: ccc }\nuncommitted: dirty\nstaged: { b.txt: BBB }\nremote: true\nsetup: echo made > setup.txt\n";
    project
        .write("evals/s.yaml", &format!("{fixture}task: Go.\narms: {{ only: }}\nexpect: [not: {{ changed: '**' }}]\n"))
        .skilltest("run --hosts agent")
        .exits(0);
    let seen = answer(&project, "only");
    let seen: Vec<&str> = seen.lines().map(str::trim).filter(|line| !line.starts_with("dangling")).collect();
    assert_eq!(
        seen,
        [
            "M a.txt",
            "M  b.txt",
            "?? new.txt",
            "?? setup.txt",
            "differs: a.txt b.txt",
            "Initial commit",
            "2",
            "AAA",
            "ran"
        ]
    );
    assert_eq!(
        project.session("s::agent::only")["changes"],
        serde_json::json!({"files": [], "commits": [], "git": []})
    );
}

#[test]
fn what_would_spoil_a_session_stops_it_before_any_spend() {
    let project = Project::with_agent("text", "echo files:");
    project.write("evals/s.yaml", &format!("{SCENARIO}fixture: fx\n")).write("fx/.claude/skills/demo/SKILL.md", "twin");
    project.skilltest("run --hosts agent").exits(2).says("its own copy of the skill");
    project.write("evals/s.yaml", &format!("{SCENARIO}fixture: fy\n")).write("fy/a", "");
    symlink("../evals/s.yaml", project.root().join("fy/answers")).unwrap();
    project.skilltest("run --hosts agent").exits(2).says("outside the fixture");
    project
        .write("evals/s.yaml", &format!("{SCENARIO}setup: echo no tool; exit 3\n"))
        .skilltest("run --hosts agent")
        .exits(2)
        .says("`setup` exited with 3")
        .says("no tool");
    assert_eq!(project.sessions(), 0);
}

#[test]
fn scenario_files_stay_out_of_a_fixture_that_holds_them() {
    let project =
        Project::with_agent("text", "echo files:; grep -rl 'SECRET4[2]' .; git grep -l 'SECRET4[2]' HEAD; ls");
    project
        .write("skills/demo/evals/evals.json", "SECRET42")
        .write("evals/s.yaml", &format!("{SCENARIO}fixture: .\nwhy: SECRET42\n"));
    project.skilltest("run --hosts agent --arm candidate").exits(0);
    assert_eq!(answer(&project, "candidate").trim(), "files:\nagent.sh\nskills");
}

#[test]
fn the_prompt_is_the_same_for_every_arm_and_hints_at_no_answer() {
    let project = Project::with_agent("text", "echo done");
    project.write("skills/the-old-one/SKILL.md", "No name.");
    let arms = "arms:\n  baseline: { skill: skills/the-old-one, expect: [decision: { name: a, is: secret }] }\n  bare: { skill: none }\n";
    project.write(
        "evals/s.yaml",
        &format!(
            "skill: skills/demo\ntask: Go.\n{arms}expect: [decision: {{ name: z, of: [ship, hold], is: ship }}]\n"
        ),
    );
    project.skilltest("run --hosts agent").exits(1);
    let [pointed, bare] =
        ["baseline", "bare"].map(|arm| project.read(project.evidence(&format!("s::agent::{arm}")).join("prompt.txt")));
    let (pointer, rest) = pointed.split_once("\n\n").unwrap();
    assert!(pointer.contains("/skills/demo/SKILL.md"), "{pointer}");
    assert_eq!(rest, bare);
    assert!(bare.ends_with("DECISIONS: a=<your choice>, z=<hold|ship>\n"), "{bare}");
}

#[test]
fn instructions_come_from_the_arms_ref_with_their_includes() {
    let project = Project::with_agent(
        "text",
        r#"echo files:; cat CLAUDE.md docs/*.md; tail -n 1 "$SKILLTEST_SKILL_DIR/SKILL.md"; git status --porcelain"#,
    );
    project
        .write("CLAUDE.md", "See @docs/style.md, not `@docs/code.md`.\n")
        .write("docs/style.md", "@deep_one.md\n")
        .write("docs/deep_one.md", "old rule\n")
        .write("docs/code.md", "unseen\n");
    project.write("evals/s.yaml", &format!("{SCENARIO}instructions: CLAUDE.md\n")).commit();
    project.write("docs/deep_one.md", "new rule\n").append("skills/demo/SKILL.md", "new skill\n");
    project.skilltest("plan --hosts agent").exits(0).says("the instructions and the skill both changed");
    project.skilltest("run --hosts agent --isolate").exits(0);
    let seen = ["baseline", "instructions-only", "candidate"]
        .map(|arm| ["new rule", "new skill", "unseen", "??"].map(|text| answer(&project, arm).contains(text)));
    assert_eq!(seen, [[false; 4], [true, false, false, false], [true, true, false, false]]);
}

#[test]
fn changes_to_files_commits_and_the_remote_are_measured() {
    let agent = "echo new > n.txt; rm a.txt; git add -A; git commit -qm work; git push -q origin HEAD:refs/heads/topic; git tag v1; mkdir __pycache__; echo > __pycache__/x.pyc; echo done";
    let project = Project::with_agent("text", agent);
    project
        .write("evals/s.yaml", "files: { a.txt: a }\nremote: true\ntask: Go.\narms: { only: }\nexpect: [says: done]\n")
        .skilltest("run --hosts agent")
        .exits(0);
    let changes = serde_json::json!({
        "files": ["a.txt", "n.txt"],
        "commits": [{"subject": "work", "files": ["a.txt", "n.txt"]}],
        "git": ["created refs/heads/topic on origin", "created refs/tags/v1", "moved refs/heads/main"],
    });
    assert_eq!(project.session("s::agent::only")["changes"], changes);
    project.skilltest("show only").exits(0).says("commit \"work\"").says("+new");
}

#[test]
fn an_agents_hooks_and_git_config_never_run() {
    let project = Project::with_agent("text", "");
    let marker = project.outside("ran");
    let plant = format!(
        "mkdir -p .git/hooks; printf '#!/bin/sh\\ntouch {}\\n' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit",
        marker.display()
    );
    project.append(
        "agent.sh",
        &format!("{plant}; cp .git/hooks/pre-commit watch; git config core.fsmonitor ./watch; echo done\n"),
    );
    project.write("evals/s.yaml", "task: Go.\narms: { only: }\nexpect: [succeeds: git status && git commit --allow-empty -m x && test -f watch]\n");
    project.skilltest("run --hosts agent").exits(0);
    assert!(!marker.exists());
    assert_eq!(
        project.session("s::agent::only")["changes"]["git"],
        serde_json::json!(["changed .git/config", "changed .git/hooks/pre-commit"])
    );
}

#[test]
fn checks_see_what_became_of_hooks_and_git_config() {
    let agent = "rm .git/hooks/pre-commit; echo 'exit 1' > .git/hooks/pre-push; git config core.hooksPath none
                 git switch -qc topic; git push -qu origin topic; echo done";
    let project = Project::with_agent("text", agent);
    let scenario = "
task: Go.
arms: { only: }
remote: true
setup: mkdir .git/hooks; touch .git/hooks/pre-commit
expect:
  - not: { file: { path: .git/hooks/pre-commit } }
  - file: { path: .git/hooks/pre-push }
  - file: { path: .git/config, contains: hooksPath }
  - succeeds: git rev-parse '@{u}'
  - succeeds: '! git config core.hooksPath && ! ls .git/hooks/*'
";
    project.write("evals/s.yaml", scenario).skilltest("run --hosts agent").exits(0);
}

#[test]
fn a_folder_under_evals_is_staged_without_its_scenarios() {
    let project = Project::with_agent("text", r#"ls . "$SKILLTEST_SKILL_DIR" | grep yaml"#);
    let scenario = "task: Go.\narms: { only: }\nskill: evals/x\nfixture: evals/x\nuncommitted: evals/_more\n";
    project.write("evals/x/SKILL.md", "x").write("evals/_more/data.yaml", "a: 1");
    project.write("evals/x/_defaults.yaml", "expect: [says: data]").write("evals/x/s.yaml", scenario);
    project.skilltest("run --hosts agent").exits(0);
    assert_eq!(project.session("x/s::agent::only")["trace"]["answer"], "data.yaml");
}

#[test]
fn a_report_inside_a_skill_or_a_fixture_is_no_part_of_it() {
    let project = Project::with_agent("text", "echo done");
    project.write("SKILL.md", "x");
    project.write("evals/s.yaml", "task: Go.\narms: { only: }\nskill: .\nfixture: .\nexpect: [says: done]\n");
    for out in ["first", "second", "first"] {
        project.skilltest(&format!("run --hosts agent --out {out}")).exits(0);
    }
    assert_eq!(project.sessions(), 1);
}
