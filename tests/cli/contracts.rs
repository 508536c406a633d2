//! Static locks: each fails where it should, with file and line, and none passes on nothing.

use crate::support::{Project, Ran};

const JUDGE: &str = "---\nname: judge\nmodel: opus\n---\n# Judge\n\nUse general-purpose with model=opus.\n\n\
    ## Output\n\nGive evidence.\n\n```sh\n# Not a heading\n```\n\n### End\n\nCOLLECTION COMPLETE\n\n## Limits\n\nNever guess.\n";

fn project() -> Project {
    let project = Project::new();
    project.write("agents/a-judge.md", JUDGE).write("agents/other.md", "No frontmatter.\n").commit();
    project
}

fn lock(project: &Project, rules: &str) -> Ran {
    let files = if rules.contains("files:") { "" } else { "files: agents/*-judge.md, " };
    project.write("evals/locks.yaml", &format!("contract:\n  lock: {{ {files}{rules} }}\n")).skilltest("run")
}

#[test]
fn sound_locks_pass_whatever_the_line_ends() {
    let project = project();
    let rules = [
        "frontmatter: { model: opus }",
        "has: \"Give evidence.\\n\\n```\", lacks: Agent tool",
        "section: Output, has: [evidence, COMPLETE], lacks: guess",
        "lines: 'general-purpose.*\\.$', has: model=, lacks: inherit",
        "files: ['**/*.md', agents/other.md], keeps: COLLECTION COMPLETE",
    ];
    for text in [JUDGE.to_owned(), format!("\u{feff}{}", JUDGE.replace('\n', "\r\n"))] {
        project.write("agents/a-judge.md", &text);
        for rules in rules {
            lock(&project, rules).exits(0);
        }
    }
}

#[test]
fn a_breach_points_at_its_file_and_line() {
    let project = project();
    for (from, to, rules, line, message) in [
        (
            "model: opus",
            "model: haiku",
            "frontmatter: { model: opus }",
            3,
            "`model` must be \"opus\", and is \"haiku\"",
        ),
        ("model: opus\n", "", "frontmatter: { model: opus }", 1, "the frontmatter does not set it"),
        ("name: judge", "name: Ready: yes", "frontmatter: { model: opus }", 2, "not strict YAML"),
        ("Never guess.", "Use the Agent tool.", "lacks: Agent tool", 23, "must not have `Agent tool`"),
        (
            "Never guess.",
            "Or general-purpose.",
            "lines: general-purpose, has: model=",
            23,
            "this line must have `model=`",
        ),
        ("", "", "section: Output, has: guess", 9, "the section `Output` must have `guess`"),
        ("", "", "section: Not a heading, lacks: x", 1, "has no heading"),
        ("COLLECTION COMPLETE", "Collection complete", "keeps: COLLECTION COMPLETE", 1, "at the base, and is gone"),
    ] {
        project.write("agents/a-judge.md", &JUDGE.replace(from, to));
        lock(&project, rules).exits(1).says(message).says(&format!("agents/a-judge.md:{line}:"));
    }
    std::fs::remove_file(project.root().join("agents/a-judge.md")).unwrap();
    lock(&project, "files: agents/*.md, keeps: COLLECTION COMPLETE")
        .exits(1)
        .says("the file is gone")
        .says("a-judge.md:19:");
}

#[test]
fn a_lock_that_cannot_fail_fails() {
    let project = project();
    for (rules, message) in [
        ("files: [agents/*.md, agent/*.md], lacks: x-ray", "`agent/*.md` matches no file"),
        ("lines: Dispatch, has: model=", "`Dispatch` matches no line"),
        ("keeps: NEW MARKER", "no file had `NEW MARKER` at the base"),
        ("lines: model=opus, has: model=", "this `has` cannot fail"),
        ("lines: '^Never guess\\.$', lacks: maybe", "this `lacks` cannot fail"),
    ] {
        lock(&project, rules).exits(1).says(message).says("evals/locks.yaml:2:");
    }
}
