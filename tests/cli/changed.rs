//! `--changed`.

use crate::support::Project;

fn project() -> Project {
    let project = Project::with_agent("text", "echo done");
    let scenarios = [
        ("skill", "skill: skills/demo"),
        ("mention", "skill: skills/caller"),
        ("agent", "agents: agents/a.md"),
        ("rules", "instructions: CLAUDE.md"),
        ("sub/fixture", "fixture: fx"),
    ];
    for (name, keys) in scenarios {
        project.write(
            format!("evals/{name}.yaml"),
            &format!("{keys}\ntask: Go.\narms: {{ only: }}\nhosts: []\nexpect: [says: done]\nscript: [say: done]\n"),
        );
    }
    project.write("evals/lock.yaml", "contract: { pinned: { files: 'agents/*.md', has: a } }\n");
    project
        .write(
            "skills/caller/SKILL.md",
            "Run `scripts/check.sh`, then see ../common/terms.md. Every skill has a SKILL.md.",
        )
        .write("CLAUDE.md", "@docs/style.md\n");
    for file in
        ["agents/a.md", "docs/style.md", "docs/other.md", "fx/a.txt", "scripts/check.sh", "skills/common/terms.md"]
    {
        project.write(file, "a");
    }
    project.commit();
    project
}

fn selected(project: &Project) -> Vec<String> {
    project
        .skilltest("list --changed")
        .exits(0)
        .stdout
        .lines()
        .filter_map(|line| Some(line.split_once("::")?.0.to_owned()))
        .collect()
}

#[test]
fn each_change_selects_what_it_can_affect() {
    let changes: [(&str, &[&str]); 9] = [
        ("skills/demo/SKILL.md", &["skill"]),
        ("skills/demo/references/new.md", &["skill"]),
        ("scripts/check.sh", &["mention"]),
        ("skills/common/terms.md", &["mention"]),
        ("agents/a.md", &["agent", "lock"]),
        ("docs/style.md", &["rules"]),
        ("fx/b.txt", &["sub/fixture"]),
        ("evals/sub/_defaults.yaml", &["sub/fixture"]),
        ("docs/other.md", &[]),
    ];
    for (file, expected) in changes {
        assert_eq!(selected(project().write(file, "# changed\n")), expected, "{file}");
    }
}

#[test]
fn commits_on_a_branch_and_deletions_count() {
    let project = project();
    project.git("checkout -q -b topic");
    project.append("evals/skill.yaml", "# edited\n").commit().git("rm -q docs/style.md");
    assert_eq!(selected(&project), ["rules", "skill"]);
}

#[test]
fn no_change_is_a_plain_message_and_an_untested_skill_is_named() {
    let project = project();
    project
        .skilltest("run --changed")
        .exits(0)
        .says("Nothing has changed since the base")
        .says(&project.git("rev-parse --short HEAD"));
    project
        .write("skills/lonely/SKILL.md", "x")
        .skilltest("run --changed")
        .exits(0)
        .says("skills/lonely changed, and has no scenario");
}

#[test]
fn a_filter_that_names_no_test_is_still_an_error() {
    project().skilltest("run --changed no-such-test").exits(2).says("no test matches");
}

#[test]
fn an_earlier_report_does_not_pass_for_that_of_a_run_with_nothing_selected() {
    let project = Project::with_puppet();
    project.puppet("s", "say right", "").commit().skilltest("run --hosts agent").exits(0);
    project.skilltest("list --partition count:2/2").exits(0);
    assert_ne!(project.read(".skilltest/latest/records.jsonl"), "");
    project.skilltest("run --hosts agent --changed").exits(0);
    assert!(!project.root().join(".skilltest/latest/report.md").exists());
    assert_eq!(project.read(".skilltest/latest/records.jsonl"), "");
}
