//! What must be true of a scenario before anything is spent on it.

use std::collections::HashSet;
use std::path::{Component, Path};

use super::check::{Check, Delegates, Expect};
use super::contract::Contract;
use super::decode::did_you_mean;
use super::file::Script;
use super::load::{Layer, Layers};
use super::project::Project;
use super::scenario::{Arm, Inject, Overlay, Scenario};
use super::yaml::{Origin, Problem};

const RESERVED: [&str; 4] = ["wrong", "contract", "summary", "invalid"];

/// Why this cannot be a part of a test's name.
pub(super) fn unusable_name(name: &str) -> Option<String> {
    if RESERVED.contains(&name) {
        return Some(format!("`{name}` is reserved in the names of tests; choose another"));
    }
    let breaks = name.trim().is_empty() || name.contains(':') || name.contains(char::is_control);
    breaks.then(|| {
        format!("`{name}` becomes part of a test's name, so it cannot be empty or hold a colon or a line break")
    })
}

pub(super) fn contracts(file: &Layer, contracts: &[Contract]) -> Vec<Problem> {
    let mut problems = Vec::new();
    let written = &file.written;
    if written.task.is_some() || written.queries.is_some() || !written.expect.is_empty() {
        problems.push(
            file.origin
                .at("contract")
                .problem("a `contract` runs no session, so its file has no `task`, `queries` or `expect`"),
        );
    }
    if contracts.is_empty() {
        problems.push(file.origin.at("contract").problem("the contract has no locks"));
    }
    for Contract { name, lock, origin } in contracts {
        let has_text = !lock.has.is_empty() || !lock.lacks.is_empty();
        let complaint = if lock.files.is_empty() {
            Some("the lock names no `files`")
        } else if !has_text && lock.frontmatter.is_empty() && lock.keeps.is_empty() {
            Some("the lock holds nothing: give it `frontmatter`, `has`, `lacks` or `keeps`")
        } else if !has_text && (lock.section.is_some() || lock.lines.is_some()) {
            Some("`section` and `lines` narrow `has` and `lacks`, and the lock has neither")
        } else {
            lock.has
                .iter()
                .chain(&*lock.lacks)
                .chain(&*lock.keeps)
                .any(String::is_empty)
                .then_some("empty text is in every file")
        };
        problems.extend(
            complaint.map(str::to_owned).or_else(|| unusable_name(name)).map(|message| origin.problem(message)),
        );
    }
    problems
}

pub(super) fn scenario(project: &Project, layers: &Layers, scenario: &Scenario) -> Vec<Problem> {
    let mut review = Review { project, layers, scenario, problems: Vec::new() };
    review.task();
    review.names();
    review.paths();
    for expect in scenario.expect.iter().chain(scenario.arms.iter().flat_map(|arm| &arm.expect)) {
        review.check(expect);
    }
    review.problems.sort_by(|a, b| (&a.location.file, a.location.line).cmp(&(&b.location.file, b.location.line)));
    review.problems.dedup();
    review.problems
}

struct Review<'a> {
    project: &'a Project,
    layers: &'a Layers,
    scenario: &'a Scenario,
    problems: Vec<Problem>,
}

impl Review<'_> {
    fn report(&mut self, path: &[&str], message: impl Into<String>) {
        self.problems.push(self.layers.origin(path).problem(message));
    }

    fn task(&mut self) {
        let (scenario, own) = (self.scenario, &self.layers.own().written);
        if let Some(queries) = &own.queries {
            let mut seen = HashSet::new();
            if own.task.is_some() || !own.expect.is_empty() || own.script.is_some() || own.wrong.is_some() {
                self.report(&["queries"], "a file of `queries` has no `task`, `expect`, `script` or `wrong`");
            }
            for query in queries.should_trigger.iter().chain(&queries.should_not_trigger) {
                if query.trim().is_empty() || !seen.insert(query) {
                    self.report(&["queries"], format!("the query `{query}` is empty or listed twice"));
                }
            }
            if seen.is_empty() {
                self.report(&["queries"], "there are no queries under `should_trigger` or `should_not_trigger`");
            }
        } else {
            if scenario.task.trim().is_empty() {
                self.report(&["task"], "the scenario has no `task`");
            }
            if scenario.expect.is_empty() && scenario.arms.iter().any(|arm| arm.expect.is_empty()) {
                self.report(&["expect"], "the scenario has no checks, so it could not fail; list some under `expect`");
            }
        }
        let has_skill = scenario.arms.iter().any(|arm| arm.skill(scenario).is_some());
        if (own.queries.is_some() || scenario.tests_triggering()) && (scenario.inject != Inject::Native || !has_skill) {
            self.report(&["inject"], "a `triggers` check needs a `skill` and `inject: native`");
        }
        if scenario.min_pass_rate.is_some_and(|rate| rate > 1.0) {
            self.report(&["min_pass_rate"], "`min_pass_rate` is a share from 0 to 1, as in 0.8");
        }
        if scenario.timeout.is_zero() {
            self.report(&["timeout"], "`timeout` must be more than zero");
        }
    }

    fn names(&mut self) {
        let (scenario, settings) = (self.scenario, &self.project.settings);
        let unknown_host = |host: &str| {
            settings
                .host(host)
                .is_none()
                .then(|| format!("unknown host `{host}`; {}", did_you_mean(host, settings.host_names())))
        };
        for message in scenario.hosts.iter().flatten().filter_map(|host| unknown_host(host)) {
            self.report(&["hosts"], message);
        }
        if scenario.hosts.as_ref().is_some_and(Vec::is_empty) && scenario.arms.iter().all(|arm| arm.script.is_none()) {
            self.report(&["hosts"], "with no `hosts` and no `script`, nothing could run this scenario");
        }
        for arm in &scenario.arms {
            if let Some(message) = unusable_name(&arm.name) {
                self.report(&["arms", &arm.name], message);
            }
            if let Some(super::scenario::Model::PerHost(models)) = &arm.model {
                for message in models.keys().filter_map(|host| unknown_host(host)) {
                    self.report(&["arms", &arm.name, "model"], message);
                }
            }
        }
        for (name, message) in scenario.wrong.keys().filter_map(|name| Some((name, unusable_name(name)?))) {
            self.report(&["wrong", name], message);
        }
        if let Some(Script::PerArm(scripts)) = self.layers.nearest(|file| &file.script) {
            let arms = || scenario.arms.iter().map(|arm| arm.name.as_str());
            for name in scripts.keys().filter(|name| arms().all(|arm| arm != *name)) {
                self.report(
                    &["script", name],
                    format!(
                        "`script` is a list of steps or a list per arm, and there is no arm `{name}`; {}",
                        did_you_mean(name, arms())
                    ),
                );
            }
        }
        for shim in &scenario.fixture.shims {
            if shim
                .words
                .split_whitespace()
                .next()
                .is_none_or(|program| program.contains('/') || program.starts_with('.'))
            {
                self.report(
                    &["shims"],
                    format!(
                        "a shim's `match` starts with the bare name of a program, as in `gh pr`, not `{}`",
                        shim.words
                    ),
                );
            }
        }
    }

    fn paths(&mut self) {
        let scenario = self.scenario;
        let in_working_tree = |git_ref: Option<&String>| git_ref.is_none_or(|name| name == Arm::WORKING_TREE);
        for arm in &scenario.arms {
            if let Some(file) = &arm.guidance {
                self.exists(&["arms", &arm.name, "guidance"], file, "file");
            }
            // What an arm takes from a ref may be gone from the working tree.
            if let Some(file) = scenario
                .instructions
                .as_ref()
                .filter(|_| in_working_tree(arm.instructions_ref.as_ref().or(arm.git_ref.as_ref())))
            {
                self.exists(&["instructions"], file, "file");
            }
            if !in_working_tree(arm.git_ref.as_ref()) {
                continue;
            }
            if let Some(folder) = arm.skill(scenario) {
                let own_key = ["arms", &arm.name, "skill"];
                self.exists(
                    if arm.skill.is_some() { &own_key } else { &["skill"] },
                    &format!("{folder}/SKILL.md"),
                    "file",
                );
            }
            for folder in &scenario.with_skills {
                self.exists(&["with_skills"], &format!("{folder}/SKILL.md"), "file");
            }
            for (key, file) in scenario
                .agents
                .iter()
                .map(|file| ("agents", file))
                .chain(scenario.agent.iter().map(|file| ("agent", file)))
            {
                self.exists(&[key], file, "file");
            }
        }
        let fixture = &scenario.fixture;
        if let Some(folder) = &fixture.folder {
            self.exists(&["fixture"], folder, "folder");
        }
        fixture.files.keys().for_each(|path| self.stays_inside("files", path));
        for (key, overlay) in [("staged", &fixture.staged), ("uncommitted", &fixture.uncommitted)] {
            match overlay {
                Some(Overlay::Folder(folder)) => self.exists(&[key], folder, "folder"),
                Some(Overlay::Inline(files)) => files.keys().for_each(|path| self.stays_inside(key, path)),
                None => {}
            }
        }
    }

    fn exists(&mut self, key: &[&str], path: &str, kind: &str) {
        if !self.project.root.join(path).metadata().is_ok_and(|found| found.is_dir() == (kind == "folder")) {
            self.report(key, format!("there is no {kind} `{path}`; paths are relative to the project root"));
        }
    }

    fn stays_inside(&mut self, key: &str, path: &str) {
        let in_git = Path::new(path).components().any(|part| part.as_os_str().eq_ignore_ascii_case(".git"));
        if leaves(path) || in_git {
            self.report(
                &[key, path],
                format!("`{path}` must be a relative path inside the workspace, and outside `.git`"),
            );
        }
    }

    fn check(&mut self, Expect { check, origin, .. }: &Expect) {
        for check in check.walk() {
            if let Some(message) = self.flaw(check) {
                self.problems.push(Origin::problem(origin, message));
            }
        }
    }

    fn flaw(&self, check: &Check) -> Option<String> {
        let empty = "this check is empty, so it could not fail";
        let blank = |text: &String| text.trim().is_empty();
        let message = match check {
            Check::Read(texts) | Check::Says(texts) if texts.is_empty() || texts.iter().any(blank) => empty,
            Check::Invoked(text) | Check::Succeeds(text) | Check::Judge(text) if blank(text) => empty,
            Check::Not(inner) | Check::Any(inner) if inner.is_empty() => empty,
            Check::Ran(patterns) if patterns.is_empty() => empty,
            Check::File(file) if file.contains.iter().any(String::is_empty) => empty,
            Check::Delegates(Delegates::Each(each)) if each.is_empty() => "for no subagents, write `delegates: none`",
            Check::File(file) if leaves(&file.path) => "`path` must be relative, and inside the workspace",
            Check::Json(json) if !json.pointer.is_empty() && !json.pointer.starts_with('/') => {
                "a JSON pointer starts with `/`, as in `/verdict`"
            }
            Check::Trailers(_) | Check::Decision(_) if self.scenario.tests_triggering() => {
                "a `triggers` query goes as typed, so the agent is not asked for the trailers that this check reads"
            }
            Check::Decision(decision) => {
                if blank(&decision.name) || blank(&decision.is) || decision.name.contains(['=', ',', ';', '\n']) {
                    "a decision needs `is`, and a `name` without `=`, `,` or `;`"
                } else if decision.of.is_empty()
                    || decision.of.iter().any(|choice| choice.to_lowercase() == decision.is.to_lowercase())
                {
                    return None;
                } else {
                    return Some(format!(
                        "`{}` is not among the choices; {}",
                        decision.is,
                        did_you_mean(&decision.is, decision.of.iter().map(String::as_str))
                    ));
                }
            }
            _ => return None,
        };
        Some(message.to_owned())
    }
}

fn leaves(path: &str) -> bool {
    let path = Path::new(path);
    path.file_name().is_none()
        || path.components().any(|part| !matches!(part, Component::Normal(_) | Component::CurDir))
}
