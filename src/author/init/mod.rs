//! Sets a project up: a first scenario, a schema for editors, and Cargo where there is one.

mod cargo;
mod source;
mod toml_file;

use std::path::Path;

use serde_json::Value;

use super::save::{save_new, to_yaml};
use super::skills::SkillFolder;
use crate::run::Runner;
use crate::stage::Revision;
use crate::suite::{Arm, Loader, Project, slug};
use crate::trace::Fault;

const SCHEMA: &str = ".config/skilltest.schema.json";
const SCENARIO: &str = include_str!("first.yaml");
const STARTER_FOLDER: &str = "skills/release-check";
const STARTER: &str = "\
---
name: release-check
description: Decides whether a release can go ahead. Use when asked if something is safe to ship.
---
Read the release notes. Hold the release if it has a step that could not be undone, and say what would make it safe.
";

/// What `init` did. Paths are relative to the project root.
#[derive(Debug, Default)]
pub(crate) struct Setup {
    pub(crate) created: Vec<String>,
    /// Files that got more lines.
    pub(crate) extended: Vec<String>,
    /// What the user should know, or has to do by hand.
    pub(crate) notes: Vec<String>,
    /// Whether the scenarios are now a Cargo test target.
    pub(crate) under_cargo: bool,
}

impl Setup {
    fn create(&mut self, root: &Path, file: &str, text: &str) -> Result<bool, Fault> {
        let is_new = save_new(&root.join(file), text)?;
        self.created.extend(is_new.then(|| file.to_owned()));
        Ok(is_new)
    }
}

pub(crate) fn init(runner: &Runner) -> Result<Setup, Fault> {
    let (root, mut setup) = (&runner.project.root, Setup::default());
    setup.create(root, SCHEMA, &format!("{:#}\n", Loader::schema().as_value()))?;
    if !Loader::new(&runner.project).all().is_ok_and(|files| files.iter().any(|file| file.problems.is_empty())) {
        first_scenario(runner, &mut setup)?;
    }
    cargo::wire(root, &mut setup)?;
    Ok(setup)
}

/// The first line of `evals/<stem>.yaml` that shows editors the schema, where the project has it.
pub(super) fn schema_comment(root: &Path, stem: &str) -> String {
    let up = "../".repeat(stem.split('/').count());
    if root.join(SCHEMA).is_file() { format!("# yaml-language-server: $schema={up}{SCHEMA}\n") } else { String::new() }
}

fn first_scenario(runner: &Runner, setup: &mut Setup) -> Result<(), Fault> {
    let (root, mut skills) = (&runner.project.root, Vec::new());
    for skill in SkillFolder::all(runner)? {
        match runner.sources.skill(Revision::WorkingTree, &skill.path) {
            Ok(_) => skills.push(skill),
            Err(fault) => setup.notes.push(format!("The skill {} was passed over: {fault}.", skill.path)),
        }
    }
    if skills.is_empty() {
        setup.create(root, &format!("{STARTER_FOLDER}/SKILL.md"), STARTER)?;
        setup.notes.push(format!("No skill was found, so {STARTER_FOLDER} is a starter."));
        skills.extend(SkillFolder::at(runner, &root.join(STARTER_FOLDER)));
    }
    let [skill, others @ ..] = skills.as_slice() else {
        return Err(Fault::setup(format!("cannot read {STARTER_FOLDER}/SKILL.md")));
    };
    let stem = format!("{}/first", slug(&skill.name)).trim_start_matches('/').to_owned();
    let text = SCENARIO
        .replace("@BASELINE@", baseline(runner, skill))
        .replace("@SKILL@\n", &to_yaml(&Value::from(skill.path.as_str())));
    let file = format!("{}/{stem}.yaml", Project::EVALS);
    if !setup.create(root, &file, &(schema_comment(root, &stem) + &text))? {
        setup.notes.push(format!("{file} is there and does not load; `skilltest lint` says why."));
    } else if !others.is_empty() {
        let paths: Vec<&str> = others.iter().take(10).map(|skill| skill.path.as_str()).collect();
        let more = if others.len() > paths.len() { ", and more" } else { "" };
        setup.notes.push(format!(
            "The scenario runs {}, with a sample task to replace.\nCopy it for the other skills: {}{more}.",
            skill.path,
            paths.join(", ")
        ));
    }
    Ok(())
}

/// The best comparison that can run today.
fn baseline(runner: &Runner, skill: &SkillFolder) -> &'static str {
    let has_skill = |name| {
        let found = runner.sources.revision(Some(name)).and_then(|at| runner.sources.skill(at, &skill.path));
        found.is_ok_and(|files| files.is_some())
    };
    if has_skill(Arm::BASE) {
        "{ ref: base } # the skill on the default branch; `{ skill: none }` is no skill at all"
    } else if has_skill("HEAD") {
        "{ ref: HEAD } # the skill as last committed; `{ skill: none }` is no skill at all"
    } else {
        "{ skill: none } # once the skill is committed, `{ ref: base }` compares it with the default branch"
    }
}
