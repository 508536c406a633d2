//! The tests that a scenario file makes, and their names.

use std::sync::Arc;

use super::check::Expect;
use super::contract::Contract;
use super::load::ScenarioFile;
use super::scenario::{Arm, Scenario};
use super::settings::{SCRIPTED, Settings};
use super::yaml::Problem;

/// Scenario × host × arm.
#[derive(Clone, Debug)]
pub(crate) struct Cell {
    pub(crate) scenario: Arc<Scenario>,
    pub(crate) host: String,
    /// A position in the scenario's arms.
    pub(crate) arm: usize,
}

impl Cell {
    pub(crate) fn name(&self) -> String {
        format!("{}::{}::{}", self.scenario.name, self.host, self.arm().name)
    }

    pub(crate) fn arm(&self) -> &Arm {
        &self.scenario.arms[self.arm]
    }

    /// The cell that this one is compared with.
    pub(crate) fn reference(&self) -> Option<Self> {
        let arm = self.scenario.reference();
        let can_run = self.host != SCRIPTED || self.scenario.arms[arm].script.is_some();
        (arm != self.arm && can_run).then(|| Self { arm, ..self.clone() })
    }

    /// Whether failed sessions turn the test red. The reference arm is a measurement, unless it is alone.
    pub(crate) fn gates(&self) -> bool {
        self.arm().gate.unwrap_or(self.arm != self.scenario.reference() || self.scenario.arms.len() == 1)
    }

    /// The scenario's checks, then the arm's own.
    pub(crate) fn expects(&self) -> impl Iterator<Item = &Expect> {
        self.scenario.expect.iter().chain(&self.arm().expect)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Test {
    pub(crate) name: String,
    /// The stem of its file.
    pub(crate) file: String,
    pub(crate) kind: TestKind,
}

#[derive(Clone, Debug)]
pub(crate) enum TestKind {
    Cell(Cell),
    /// A scripted cell that must fail.
    Wrong(Cell),
    Contract(Arc<Contract>),
    Invalid(Vec<Problem>),
}

impl Test {
    pub(crate) fn cell(&self) -> Option<&Cell> {
        match &self.kind {
            TestKind::Cell(cell) | TestKind::Wrong(cell) => Some(cell),
            TestKind::Contract(_) | TestKind::Invalid(_) => None,
        }
    }

    /// Naming a host is the only consent to spend on it.
    pub(crate) fn runs_on(&self, named: &[String]) -> bool {
        self.cell().is_none_or(|cell| named.contains(&cell.host))
    }
}

impl ScenarioFile {
    /// Every test of this file, also those on hosts that are not `named`.
    pub(crate) fn tests(self, settings: &Settings, named: &[String]) -> Vec<Test> {
        let stem = &self.stem;
        let test = |name, kind| Test { name, file: stem.clone(), kind };
        if !self.problems.is_empty() {
            return vec![test(format!("{stem}::invalid"), TestKind::Invalid(self.problems))];
        }
        let mut tests: Vec<Test> = self
            .contracts
            .into_iter()
            .map(|contract| {
                test(format!("{stem}::contract::{}", contract.name), TestKind::Contract(Arc::new(contract)))
            })
            .collect();
        for scenario in self.scenarios.into_iter().map(Arc::new) {
            for host in settings.host_names() {
                let wanted = match &scenario.hosts {
                    Some(hosts) => hosts.iter().any(|name| name == host),
                    None if settings.judge.host.as_deref() == Some(host) => settings.listed().any(|name| name == host),
                    None => settings.listed().any(|name| name == host) || named.iter().any(|name| name == host),
                };
                for (index, arm) in scenario.arms.iter().enumerate() {
                    if if host == SCRIPTED { arm.script.is_some() } else { wanted } {
                        let cell = Cell { scenario: Arc::clone(&scenario), host: host.to_owned(), arm: index };
                        tests.push(test(cell.name(), TestKind::Cell(cell)));
                    }
                }
            }
            for (name, script) in &scenario.wrong {
                let mut played = Scenario::clone(&scenario);
                let arm = (0..played.arms.len()).find(|arm| *arm != played.reference()).unwrap_or(0);
                played.arms[arm].script = Some(script.clone());
                let cell = Cell { scenario: Arc::new(played), host: SCRIPTED.to_owned(), arm };
                tests.push(test(format!("{}::wrong::{name}", scenario.name), TestKind::Wrong(cell)));
            }
        }
        tests
    }
}
