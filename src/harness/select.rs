//! From the project's files to the tests that the user asked for.

use std::collections::HashMap;
use std::str::FromStr;

use clap::Args;

use super::Context;
use crate::suite::{Loader, Project, ScenarioFile, Test, TestKind};
use crate::trace::Fault;

#[derive(Args, Clone, Debug, Default)]
pub(super) struct Selection {
    /// Tests whose names contain one of these. A whole name means that test alone
    #[arg(value_name = "FILTER")]
    pub(super) filters: Vec<String>,
    /// Only this arm
    #[arg(long, value_name = "NAME")]
    arm: Option<String>,
    /// One of several shards, as in `hash:1/3` or `count:1/3`. A scenario's tests stay together
    #[arg(long, value_name = "KIND:M/N")]
    pub(super) partition: Option<Partition>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Partition {
    by_hash: bool,
    shard: u64,
    shards: u64,
}

impl FromStr for Partition {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (kind, share) = text.split_once(':').unwrap_or(("count", text));
        match share.split_once('/').map(|(shard, shards)| (kind, shard.parse(), shards.parse())) {
            Some(("hash" | "count" | "slice", Ok(shard @ 1..), Ok(shards))) if shard <= shards => {
                Ok(Self { by_hash: kind == "hash", shard, shards })
            }
            _ => Err("expected `hash:M/N` or `count:M/N`, with M from 1 to N"),
        }
    }
}

impl Context {
    pub(super) fn tests_of(&self, mut file: ScenarioFile) -> Vec<Test> {
        file.scenarios.iter_mut().filter(|_| self.rerun.isolate).for_each(|scenario| scenario.isolate_instructions());
        file.tests(&self.runner.project.settings, &self.runner.options.hosts)
    }

    /// Every test, also on hosts that were not named.
    pub(super) fn all_tests(&self) -> Result<Vec<Test>, Fault> {
        Ok(Loader::new(&self.runner.project).all()?.into_iter().flat_map(|file| self.tests_of(file)).collect())
    }

    /// The tests of the one file that a test's name points at. No other scenario is read.
    pub(super) fn tests_beside(&self, name: &str) -> Vec<Test> {
        Loader::new(&self.runner.project).named(name).map(|file| self.tests_of(file)).unwrap_or_default()
    }

    /// Keeps what the changes since the base can affect, and gives what the user should hear about that.
    pub(super) fn keep_changed(&self, tests: &mut Vec<Test>) -> Result<String, Fault> {
        let mut changed = self.runner.changed()?;
        let mut message: String = changed
            .untested_skills(tests)
            .iter()
            .map(|skill| format!("{} changed, and has no scenario.\n", crate::report::plain(skill)))
            .collect();
        tests.retain(|test| changed.affects(test));
        if tests.is_empty() {
            let what =
                if changed.is_empty() { "Nothing has changed" } else { "No scenario is affected by the changes" };
            let named = self.runner.options.base.as_ref().map(|base| format!("{base}, ")).unwrap_or_default();
            message += &format!("{what} since the base ({named}commit {:.10}).\n", changed.base);
        }
        Ok(message)
    }
}

impl Selection {
    pub(super) fn of(filters: Vec<String>) -> Self {
        Self { filters, ..Self::default() }
    }

    pub(super) fn filter(&self, tests: &mut Vec<Test>) {
        if !self.filters.is_empty() {
            // A shell completes a scenario's path, so that is taken for its name.
            let as_name = |filter: &String| {
                let inner = filter
                    .trim_start_matches("./")
                    .strip_prefix(Project::EVALS)
                    .and_then(|rest| rest.strip_prefix('/'))
                    .unwrap_or(filter);
                let file = inner.strip_suffix(".yaml").or_else(|| inner.strip_suffix(".yml"));
                (file.map(str::to_owned), inner.to_owned(), tests.iter().any(|test| test.name == *filter))
            };
            let filters: Vec<_> = self.filters.iter().map(as_name).collect();
            tests.retain(|test| {
                filters.iter().any(|(file, part, whole)| match file {
                    Some(file) => test.file == *file,
                    None if *whole => test.name == *part,
                    None => test.name.contains(part) || has_skill(test, part),
                })
            });
        }
        if let Some(arm) = &self.arm {
            tests.retain(|test| match &test.kind {
                TestKind::Cell(cell) => cell.arm().name == *arm,
                other => matches!(other, TestKind::Invalid(_)),
            });
        }
    }

    /// The arms of a scenario share sessions, which two machines would each pay for.
    pub(super) fn shard(&self, tests: &mut Vec<Test>) {
        let Some(Partition { by_hash, shard, shards }) = self.partition else { return };
        let mut numbers = HashMap::new();
        tests.retain(|test| {
            let scenario = test.cell().map_or(&test.file, |cell| &cell.scenario.name);
            let hash = || {
                blake3::hash(scenario.as_bytes()).as_bytes()[..8]
                    .iter()
                    .fold(0, |number, byte| number << 8 | u64::from(*byte))
            };
            let next = numbers.len() as u64;
            *numbers.entry(scenario.clone()).or_insert_with(|| if by_hash { hash() } else { next }) % shards
                == shard - 1
        });
    }
}

/// A shell completes a skill's path too. One word stays a part of a name.
fn has_skill(test: &Test, path: &str) -> bool {
    let folder = crate::trace::normalize(std::path::Path::new(path.strip_suffix("SKILL.md").unwrap_or(path)));
    path.contains('/')
        && test.cell().and_then(|cell| cell.scenario.skill.as_deref()).is_some_and(|skill| folder == *skill)
}
