//! The file to improve: which scenarios run it, which of them are held out, and how it is replaced.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::run::Runner;
use crate::suite::{Arm, Cell, Check, Rewrite, Runs, SCRIPTED, Scenario, Test, TestKind};
use crate::trace::{Fault, normalize};

/// With fewer scenarios, none is held out.
pub(super) const FEWEST_TO_SPLIT: usize = 3;
const PROPOSED: &str = "proposed";

#[derive(Clone, Debug)]
pub(crate) struct Target {
    /// From the project root.
    pub(crate) path: String,
    pub(crate) text: Arc<str>,
    /// With links followed.
    real: PathBuf,
}

/// A scenario on a host, with only the arm that runs the working copy.
#[derive(Clone, Debug)]
pub(super) struct Case {
    pub(super) cell: Cell,
    file: String,
    /// The target's path as this scenario spells it.
    path: String,
}

impl Target {
    /// `path` is a file, or a skill's folder.
    pub(crate) fn open(runner: &Runner, path: &Path) -> Result<Self, Fault> {
        let file = if path.is_dir() { path.join("SKILL.md") } else { path.to_owned() };
        let real = file.canonicalize().map_err(Fault::io("read", &file))?;
        let text = fs::read_to_string(&real).map_err(Fault::io("read", &file))?;
        let named = std::path::absolute(&file).map(|file| normalize(&file)).ok();
        let path = runner.shown(named.as_ref().filter(|file| file.starts_with(&runner.project.root)).unwrap_or(&real));
        Ok(Self { path, text: text.into(), real })
    }

    /// The skills with a change since the base, and the changed agent and instruction files that `tests` run.
    pub(crate) fn changed(runner: &Runner, tests: &[Test]) -> Result<Vec<Self>, Fault> {
        let changed = runner.changed()?;
        let files = tests.iter().filter_map(Test::cell).flat_map(|cell| single_files(&cell.scenario));
        let paths: BTreeSet<String> =
            files.filter(|file| changed.touches(file)).cloned().chain(changed.skills()).collect();
        let mut targets = Vec::<Self>::new();
        for path in paths {
            let target = Self::open(runner, &runner.project.root.join(path))?;
            if targets.iter().all(|known| known.real != target.real) {
                targets.push(target);
            }
        }
        Ok(targets)
    }

    /// How this arm of the scenario names the file, if it runs the working copy of it.
    fn spelling(&self, root: &Path, cell: &Cell, own_skill_only: bool) -> Option<String> {
        let (scenario, arm) = (&*cell.scenario, cell.arm());
        if arm.git_ref.iter().chain(&arm.instructions_ref).any(|name| name != Arm::WORKING_TREE) {
            return None;
        }
        let real = |path: &str| root.join(path).canonicalize().ok();
        let siblings = scenario.with_skills.iter().map(String::as_str).filter(|_| !own_skill_only);
        let in_skills = arm.skill(scenario).into_iter().chain(siblings).flat_map(|folder| {
            let inner = real(folder).and_then(|top| Some(self.real.strip_prefix(top).ok()?.to_owned()));
            inner.into_iter().chain(["SKILL.md".into()]).map(move |inner| normalize(&Path::new(folder).join(inner)))
        });
        let files = single_files(scenario).filter(|_| !own_skill_only).cloned();
        let mut paths = in_skills.map(|path| path.to_string_lossy().into_owned()).chain(files);
        paths.find(|path| real(path).as_ref() == Some(&self.real))
    }

    /// The trigger queries of this file, or its other scenarios, on the named hosts.
    pub(super) fn cases(&self, runner: &Runner, tests: &[Test], queries: bool) -> Result<Vec<Case>, Fault> {
        let mut found = BTreeMap::<_, Case>::new();
        for test in tests.iter().filter(|test| test.runs_on(&runner.options.hosts)) {
            let TestKind::Cell(cell) = &test.kind else { continue };
            if cell.host == SCRIPTED || cell.scenario.tests_triggering() != queries {
                continue;
            }
            let Some(path) = self.spelling(&runner.project.root, cell, queries) else { continue };
            let key = (&cell.scenario.name, &cell.host);
            if cell.arm().name == "candidate" || !found.contains_key(&key) {
                let scenario = Scenario { arms: vec![cell.arm().clone()], ..Scenario::clone(&cell.scenario) };
                let cell = Cell { scenario: Arc::new(scenario), host: cell.host.clone(), arm: 0 };
                found.insert(key, Case { cell, file: test.file.clone(), path });
            }
        }
        // Scenarios that differ only in their checks share their sessions, which must not count twice or on both sides.
        let mut cases = indexmap::IndexMap::<String, Case>::new();
        for case in found.into_values() {
            let checks: Vec<_> = case.cell.expects().cloned().collect();
            cases
                .entry(runner.content(&case.cell)?)
                .and_modify(|twin| Arc::make_mut(&mut twin.cell.scenario).expect.extend(checks))
                .or_insert(case);
        }
        Ok(cases.into_values().collect())
    }

    fn note_name(&self) -> String {
        self.real.to_string_lossy().into_owned()
    }

    /// Remembers which text a waiting proposal was made from, or that none is waiting.
    pub(crate) fn remember(&self, runner: &Runner, proposed: bool) -> Result<(), Fault> {
        runner.store.put_note(PROPOSED, &self.note_name(), &proposed.then_some(&*self.text))
    }

    /// Refuses if a proposal is waiting that was made from other text.
    pub(crate) fn is_as_proposed(&self, runner: &Runner) -> Result<(), Fault> {
        match runner.store.note::<Option<String>>(PROPOSED, &self.note_name()).flatten() {
            Some(text) if text != *self.text => Err(self.changed_meanwhile("since its rewrite was proposed")),
            _ => Ok(()),
        }
    }

    fn changed_meanwhile(&self, when: &str) -> Fault {
        Fault::setup(format!("{} has changed {when}, so nothing was applied", self.path))
            .help("run `skilltest improve` without `--apply` to measure the file as it is now")
    }

    /// Replaces the file in one step. A link to it stays a link, and it keeps its mode.
    pub(crate) fn apply(&self, runner: &Runner, text: &str) -> Result<(), Fault> {
        let replace = || {
            let mut new = tempfile::NamedTempFile::new_in(self.real.parent().unwrap_or(&self.real))?;
            new.write_all(text.as_bytes())?;
            new.as_file().set_permissions(self.real.metadata()?.permissions())?;
            new.as_file().sync_all()?;
            let same = runner.project.root.join(&self.path).canonicalize()? == self.real
                && fs::read(&self.real)? == self.text.as_bytes();
            if same {
                new.persist(&self.real)?;
            }
            Ok(same)
        };
        if replace().map_err(Fault::io("write", &self.real))? {
            self.remember(runner, false)
        } else {
            Err(self.changed_meanwhile("during this run"))
        }
    }
}

fn single_files(scenario: &Scenario) -> impl Iterator<Item = &String> {
    scenario.agents.iter().chain(&scenario.agent).chain(&scenario.instructions)
}

impl Case {
    pub(super) fn rewrite(&self, text: &Arc<str>) -> Rewrite {
        Rewrite { path: self.path.clone(), text: Arc::clone(text) }
    }

    /// The first `runs` sessions of an arm with this text, or with none of the baseline.
    ///
    /// The arm stands alone, because a verdict on sessions that chose or dropped it would not keep its error rate.
    pub(super) fn test(&self, name: &str, text: Option<&Arc<str>>, runs: u32) -> Test {
        let arm = Arm {
            name: name.to_owned(),
            git_ref: text.is_none().then(|| Arm::BASE.to_owned()),
            instructions_ref: None,
            gate: Some(false),
            rewrite: text.map(|text| self.rewrite(text)),
            ..self.cell.arm().clone()
        };
        let scenario = Scenario { arms: vec![arm], runs: Runs::Fixed(runs), ..Scenario::clone(&self.cell.scenario) };
        let cell = Cell { scenario: Arc::new(scenario), ..self.cell.clone() };
        Test { name: cell.name(), file: self.file.clone(), kind: TestKind::Cell(cell) }
    }

    pub(super) fn should_trigger(&self) -> bool {
        self.cell.expects().any(|expect| matches!(expect.check, Check::Triggers(true)))
    }
}

/// The positions of the training cases and of the held-out ones: a third of the scenarios, and of each kind of query.
///
/// They are taken in the order of their names' hashes, so a new scenario moves at most one other across.
pub(super) fn split(cases: &[Case]) -> (Vec<usize>, Vec<usize>) {
    let mut kinds = BTreeMap::<bool, BTreeMap<[u8; 32], &str>>::new();
    for case in cases {
        let name = case.cell.scenario.name.as_str();
        kinds.entry(case.should_trigger()).or_default().insert(*blake3::hash(name.as_bytes()).as_bytes(), name);
    }
    let sizes = || kinds.values().map(BTreeMap::len);
    let enough = sizes().sum::<usize>() >= FEWEST_TO_SPLIT && sizes().all(|size| size > 1);
    let held_out: BTreeSet<&str> = kinds
        .values()
        .filter(|_| enough)
        .flat_map(|kind| kind.values().take(kind.len().div_ceil(3)))
        .copied()
        .collect();
    (0..cases.len()).partition(|&case| !held_out.contains(cases[case].cell.scenario.name.as_str()))
}
