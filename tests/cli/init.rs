//! `skilltest init`, and the schemas for editors.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::Project;

const SKILL: &str = "---\nname: tidy\ndescription: Tidies.\n---\nTidy up.\n";
const PACKAGE: &str = "[package]\nname = \"mine\" # keep\nversion = \"0.1.0\"\nedition = \"2021\"\n";

fn own(file: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(file)).unwrap()
}

fn files(project: &Project) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = walkdir::WalkDir::new(project.root()).into_iter().map(|entry| entry.unwrap().into_path());
    entries.filter(|path| path.is_file()).map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

/// The first scenario is green and clean, and a second `init` changes nothing.
#[track_caller]
fn works(project: &Project, scenario: &str) -> String {
    project.skilltest("init").exits(0).says(&format!("Created evals/{scenario}.yaml")).says("  skilltest run  ");
    let before = files(project);
    project.skilltest("init").exits(0).says("Nothing to add");
    assert_eq!(files(project), before);
    project.skilltest("lint").exits(0).says("no problems");
    project.skilltest("run").exits(0).says("::wrong::");
    assert_eq!(project.counts(&format!("{scenario}::scripted::candidate")), [1, 0, 0]);
    project.read(format!("evals/{scenario}.yaml"))
}

fn package(manifest: &str) -> Project {
    let project = Project::new();
    project.write("Cargo.toml", manifest).write("src/lib.rs", "");
    project
}

/// The package as Cargo reads it.
fn metadata(project: &Project) -> Value {
    let mut cargo = project.program(env!("CARGO"));
    let ran = project.exec(cargo.args(["metadata", "--no-deps", "--offline", "--format-version=1"])).exits(0);
    serde_json::from_str::<Value>(&ran.stdout).unwrap()["packages"][0].take()
}

#[track_caller]
fn assert_only_added_to(before: &str, after: &str) {
    let mut lines = after.split_inclusive('\n');
    assert!(before.split_inclusive('\n').all(|line| lines.any(|kept| kept.starts_with(line))), "{after}");
}

#[test]
fn the_first_scenario_is_green_whatever_the_state_of_git() {
    let with_skill = || {
        let project = Project::new();
        project.write(".claude/skills/my: é/SKILL.md", SKILL);
        project
    };
    assert!(works(with_skill().commit(), "tidy/first").contains("baseline: { ref: base }"));
    assert!(works(&with_skill(), "tidy/first").contains("baseline: { skill: none }"));

    let project = with_skill();
    project.commit().git("branch -m develop");
    project.git("branch other");
    assert!(works(&project, "tidy/first").contains("baseline: { ref: HEAD }"));

    let project = with_skill();
    project.write("node_modules/x/SKILL.md", "---\nname: vendored\n---\n");
    fs::remove_dir_all(project.root().join(".git")).unwrap();
    assert!(works(&project, "tidy/first").contains("baseline: { skill: none }"));
}

#[test]
fn a_repository_may_be_one_skill_or_have_none() {
    assert!(works(Project::new().write("SKILL.md", SKILL).commit(), "tidy/first").contains("skill: .\n"));
    assert!(works(&Project::new(), "release-check/first").contains("skill: skills/release-check\n"));
}

#[test]
fn editors_find_the_schema_from_the_scenario() {
    let project = Project::new();
    let scenario = works(&project, "release-check/first");
    let path = scenario.lines().next().unwrap().strip_prefix("# yaml-language-server: $schema=").unwrap();
    assert_eq!(project.read(format!("evals/release-check/{path}")), own("schema/scenario.json"));
}

#[test]
fn the_checked_in_schemas_are_current() {
    for name in ["scenario", "settings"] {
        let printed = Project::new().skilltest(&format!("schema {name}")).exits(0).stdout;
        let is_current = printed == own(&format!("schema/{name}.json"));
        assert!(is_current, "run `cargo run -- schema {name} > schema/{name}.json`");
    }
}

#[test]
fn a_package_gets_the_target_and_keeps_its_bytes() {
    for manifest in [
        PACKAGE.trim_end().to_owned(),
        format!("\u{feff}{PACKAGE}\n[dev-dependencies] # mine\nlog   = '0.4'\n\n[features]\n").replace('\n', "\r\n"),
        format!("{PACKAGE}\n[dev-dependencies.log]\nversion = '0.4'\n"),
    ] {
        let project = package(&manifest);
        works(&project, "release-check/first");
        assert_only_added_to(&manifest, &project.read("Cargo.toml"));
        let read = metadata(&project);
        let named =
            |list: &str, name: &str| read[list].as_array().unwrap().iter().find(|it| it["name"] == name).cloned();
        assert_eq!(named("dependencies", "skilltest").unwrap()["path"], env!("CARGO_MANIFEST_DIR"));
        assert_eq!(named("targets", "evals").unwrap()["kind"][0], "test");
        assert!(project.read("Cargo.toml").contains("harness = false"));
        assert_eq!(project.read(".config/nextest.toml"), own(".config/nextest.toml"));
    }
}

#[test]
fn a_binary_installed_from_git_names_that_commit() {
    let project = package(PACKAGE);
    let binary = project.outside("installed/bin/skilltest");
    fs::create_dir_all(binary.parent().unwrap()).unwrap();
    project.exec(project.program("cp").arg(env!("CARGO_BIN_EXE_skilltest")).arg(&binary)).exits(0);
    let init = |url: &str| {
        let entry = format!("skilltest {} (git+{url}?branch=main#0123abc)", env!("CARGO_PKG_VERSION"));
        fs::write(project.outside("installed/.crates.toml"), format!("[v1]\n{entry:?} = [\"skilltest\"]\n")).unwrap();
        project.write("Cargo.toml", PACKAGE).exec(project.program(&binary).arg("init")).exits(0)
    };
    init("https://example.com/skilltest").omits("Only this machine");
    assert_eq!(metadata(&project)["dependencies"][0]["source"], "git+https://example.com/skilltest?rev=0123abc");
    init("https://me:secret@example.com/skilltest").omits("secret");
    assert!(!project.read("Cargo.toml").contains("secret"));
}

#[test]
fn what_cannot_be_wired_is_printed_and_left_alone() {
    for (manifest, harness, why) in [
        ("[workspace]\nmembers = []\n".to_owned(), None, "virtual workspace"),
        ("[package\n".to_owned(), None, "not valid TOML"),
        (format!("{PACKAGE}[[test]]\nname = 'evals'\n"), None, "another `[[test]]`"),
        (format!("{PACKAGE}[dependencies]\ngit2 = '0.18'\n"), None, "uses `git2`"),
        (format!("dev-dependencies = {{ log = '0.4' }}\n{PACKAGE}"), None, "inline table"),
        (PACKAGE.to_owned(), Some("#[test]\nfn mine() {}\n"), "another test named `evals`"),
    ] {
        let project = package(&manifest);
        harness.map(|text| project.write("tests/evals.rs", text));
        project.skilltest("init").exits(0).says(why).says("harness = false").omits("cargo test --test");
        assert_eq!(project.read("Cargo.toml"), manifest);
        assert_eq!(fs::read_to_string(project.root().join("tests/evals.rs")).ok().as_deref(), harness);
        assert!(!project.root().join(".config/nextest.toml").exists());
    }
}

#[test]
fn nextest_settings_are_added_around_the_users_own() {
    let theirs = "# Ours.\n[test-groups]\nclaude = { max-threads = 1 }\n\n[profile.default]\nfail-fast = true # ours\n";
    let project = package(PACKAGE);
    project.write(".config/nextest.toml", theirs).skilltest("init").exits(0).says("sets `fail-fast`");
    let text = project.read(".config/nextest.toml");
    assert_only_added_to(theirs, &text);
    let [merged, ours] = [&text, &own(".config/nextest.toml")].map(|text| text.parse::<toml::Table>().unwrap());
    assert_eq!(merged["profile"]["default"]["overrides"], ours["profile"]["default"]["overrides"]);
    assert_eq!(merged["test-groups"]["summary"], ours["test-groups"]["summary"]);
    project.skilltest("init").exits(0);
    assert_eq!(project.read(".config/nextest.toml"), text);
}
