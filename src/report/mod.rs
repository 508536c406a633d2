//! Records to something that people and programs read. [`Report`] works everything out once; each renderer only words it.

mod comparison;
mod failure;
mod json;
mod plan;
mod rerun;
mod section;
mod show;
mod table;
mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

pub(crate) use comparison::{Comparison, SuiteComparison};
pub(crate) use failure::{failure, fault, problems};
pub(crate) use plan::{plan_line, plan_table};
pub(crate) use rerun::{Launcher, Rerun};
pub(crate) use section::{Block, Section, sections};
pub(crate) use show::show;
pub(crate) use text::{count, plain, spend, status_line};

use crate::grade::Status;
use crate::run::{ArmRecord, CellRecord, Finding, Record, Records, SessionRecord, Spend};
use crate::stats::Verdict;
use crate::store;
use crate::trace::Fault;

pub(crate) struct Report<'a> {
    records: &'a Records,
    rerun: &'a Rerun,
    /// By scenario, host and the scenario's order of arms, the reference first.
    rows: Vec<Row<'a>>,
    suites: Vec<SuiteComparison<'a>>,
    spent: Spend,
    /// What a reader must know to read the rest rightly.
    pub(crate) notes: Vec<String>,
    /// Shown before all else.
    pub(crate) preface: Vec<Section>,
}

/// One cell.
struct Row<'a> {
    /// For a reference that only another arm's rule drew, that arm's record.
    cell: &'a CellRecord,
    /// With every session that any test drew of it.
    arm: &'a ArmRecord,
    /// That of the cell's own test, where it ran.
    status: Option<Status>,
    comparison: Option<Comparison<'a>>,
}

impl Row<'_> {
    fn name(&self) -> String {
        format!("{}::{}::{}", self.cell.scenario, self.cell.host, self.arm.name)
    }

    fn reused(&self) -> usize {
        self.arm.sessions.iter().filter(|session| session.reused).count()
    }
}

impl<'a> Report<'a> {
    pub(crate) fn new(records: &'a Records, rerun: &'a Rerun) -> Self {
        let mut groups = BTreeMap::<_, Vec<(&Record, &CellRecord)>>::new();
        let mut spent = Spend::default();
        for record in records.iter() {
            spent += record.spent;
            if let Finding::Cell(cell) = &record.finding {
                groups.entry((&cell.scenario, &cell.host)).or_default().push((record, cell));
            }
        }
        let rows: Vec<Row<'_>> = groups.into_values().flat_map(rows).collect();
        let mut report = Self {
            records,
            rerun,
            suites: comparison::across_suite(&rows),
            rows,
            spent,
            notes: Vec::new(),
            preface: Vec::new(),
        };
        report.notes = report.caveats();
        report
    }

    fn sessions(&self) -> impl Iterator<Item = (&Row<'a>, &'a SessionRecord)> {
        self.rows.iter().flat_map(|row| row.arm.sessions.iter().map(move |session| (row, session)))
    }

    fn caveats(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.rows.iter().any(|row| row.cell.is_scripted()) {
            notes.push("Results on the scripted host show that the scenarios and their checks work. They say nothing about a skill.".to_owned());
        }
        let recorded = self.sessions().filter(|(_, session)| session.recorded).count();
        notes.extend(
            (recorded > 0)
                .then(|| format!("{} recorded elsewhere, not measured here.", text::count(recorded, "session"))),
        );
        notes.extend((self.records.damaged > 0).then(|| {
            format!("{} could not be read, so tests are missing here.", text::count(self.records.damaged, "record"))
        }));
        let of_arms =
            self.rows.iter().flat_map(|row| row.arm.notes.iter().map(|note| format!("{}: {note}", row.arm.name)));
        notes.extend(
            of_arms.chain(self.records.iter().flat_map(|record| record.notes.clone())).collect::<BTreeSet<_>>(),
        );
        notes.extend(comparison::sensitivity(&self.rows));
        notes
    }

    /// What turns the run red although each test may be green: an arm that gates and is worse than its reference.
    pub(crate) fn regressions(&self) -> Vec<String> {
        let of_cells = self.rows.iter().filter(|row| row.cell.gates).filter_map(|row| {
            let worse = row.comparison.as_ref().filter(|comparison| comparison.verdict == Verdict::Worse)?;
            Some(format!("{} is worse than {}", row.name(), worse.pair.reference.name))
        });
        of_cells.chain(self.suite_regressions()).collect()
    }

    pub(crate) fn suite_regressions(&self) -> Vec<String> {
        let worse = self.suites.iter().filter(|suite| suite.gates && suite.paired.verdict == Verdict::Worse);
        worse
            .map(|suite| format!("{} is worse than {} across the suite on {}", suite.arm, suite.against, suite.host))
            .collect()
    }

    fn tests(&self, status: Status) -> usize {
        self.records.iter().filter(|record| record.status() == status).count()
    }

    /// Of the whole run. One in which nothing ran is an error.
    pub(crate) fn status(&self) -> Status {
        if self.tests(Status::Error) > 0 || self.records.damaged > 0 || self.records.iter().next().is_none() {
            Status::Error
        } else if self.tests(Status::Fail) > 0 || !self.regressions().is_empty() {
            Status::Fail
        } else {
            Status::Pass
        }
    }

    /// What each host ran as: its CLI's versions and the models.
    fn hosts(&self) -> BTreeMap<&'a str, [BTreeSet<&'a str>; 2]> {
        let mut hosts = BTreeMap::<_, [BTreeSet<_>; 2]>::new();
        for (row, session) in self.sessions() {
            let [versions, models] = hosts.entry(row.cell.host.as_str()).or_default();
            versions.extend(session.cli_version.as_deref());
            models.extend(session.model.as_deref().or(row.arm.model.as_deref()));
        }
        hosts
    }

    /// Each arm that was read from a commit, with that commit.
    fn commits(&self) -> BTreeSet<(&'a str, &'a str)> {
        self.rows.iter().filter_map(|row| Some((row.arm.name.as_str(), row.arm.commit.as_deref()?))).collect()
    }

    /// Writes every report file into `folder`.
    pub(crate) fn write(&self, folder: &Path) -> Result<(), Fault> {
        store::replace_with(&folder.join("report.json"), |file| self.json(file))
    }
}

/// The rows of one scenario on one host.
fn rows<'a>(mut cells: Vec<(&'a Record, &'a CellRecord)>) -> Vec<Row<'a>> {
    cells.sort_by_key(|(_, cell)| (cell.reference.is_some(), cell.position));
    let mut rows: Vec<Row<'a>> = cells
        .iter()
        .map(|(record, cell)| Row { cell, arm: &cell.arm, status: Some(record.status()), comparison: None })
        .collect();
    for (_, cell) in &cells {
        let Some(drawn) = cell.reference.as_ref().filter(|drawn| !drawn.sessions.is_empty()) else { continue };
        match rows.iter_mut().find(|row| row.arm.name == drawn.name) {
            Some(row) if row.arm.sessions.len() < drawn.sessions.len() => row.arm = drawn,
            Some(_) => {}
            None => rows.insert(0, Row { cell, arm: drawn, status: None, comparison: None }),
        }
    }
    for row in rows.iter_mut().filter(|row| row.status.is_some()) {
        let Some(drawn) = &row.cell.reference else { continue };
        let own_test = || cells.iter().map(|(_, cell)| &cell.arm).find(|arm| arm.name == drawn.name);
        let reference = if drawn.sessions.is_empty() { own_test() } else { Some(drawn) };
        row.comparison = reference.map(|reference| Comparison::new(reference, row.arm, row.cell.runs));
    }
    rows
}
