//! Records to something that people and programs read. [`Report`] works everything out once; each renderer only words it.

mod answer;
mod comparison;
mod experiments;
mod export;
mod failure;
mod history;
mod html;
mod json;
mod junit;
mod league;
mod markdown;
mod plan;
mod rerun;
mod section;
mod show;
mod table;
mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

pub(crate) use answer::Tone;
pub(crate) use comparison::{Comparison, SuiteComparison};
pub(crate) use failure::{failure, failures, fault, problems};
pub(crate) use plan::{plan_line, plan_table};
pub(crate) use rerun::{Launcher, Rerun};
pub(crate) use section::{Block, Section, sections};
pub(crate) use show::show;
pub(crate) use text::{count, plain, spend, status_line};

use crate::grade::Status;
use crate::run::{ArmRecord, CellRecord, Finding, REPORT_FILES, Record, Records, SessionRecord, Spend};
use crate::stats::Verdict;
use crate::store;
use crate::trace::{Fault, Tokens};

pub(crate) struct Report<'a> {
    records: &'a Records,
    rerun: &'a Rerun,
    /// By scenario, host and the scenario's order of arms, the reference first.
    rows: Vec<Row<'a>>,
    suites: Vec<SuiteComparison<'a>>,
    rankings: Vec<league::Ranking<'a>>,
    experiments: Vec<experiments::Experiment>,
    history: Option<history::History>,
    /// The sections of the history and the experiments.
    findings: Vec<Section>,
    spent: Spend,
    /// The headline of a search, which its tests cannot give.
    conclusion: Option<(Tone, String)>,
    /// Whether the run was stopped before all its tests had ended.
    pub(crate) interrupted: bool,
    /// What a reader must know to read the rest rightly.
    pub(crate) notes: Vec<String>,
    /// Shown straight after the headline, before all else.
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

    /// Results entered with `skilltest record` come from no script, whichever host they were entered for.
    fn is_scripted(&self) -> bool {
        self.cell.is_scripted() && self.arm.sessions.iter().any(|session| !session.recorded)
    }

    fn is_reference(&self) -> bool {
        self.status.is_none() || self.cell.reference.is_none()
    }

    fn gates(&self) -> bool {
        self.status.is_some() && self.cell.gates
    }

    /// The first session that passed, or that failed; else any that was graded.
    fn telling(&self, passed: bool) -> Option<usize> {
        let first = |wanted| self.arm.sessions.iter().position(|session| session.status() == wanted);
        let (pass, fail) = (first(Status::Pass), first(Status::Fail));
        if passed { pass.or(fail) } else { fail.or(pass) }
    }

    /// Lowest for what a reader should see first.
    fn urgency(&self) -> u8 {
        match (self.status, self.comparison.as_ref()) {
            (_, Some(Comparison { verdict: Verdict::Worse, .. })) => 0,
            (Some(Status::Error), _) => 1,
            (Some(Status::Fail), _) => 2,
            (_, Some(comparison)) if comparison.is_flipped() => 3,
            _ => 4,
        }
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
        let from_search = records.iter().any(|record| record.from_search);
        let ranked = if from_search { &[] } else { rows.as_slice() };
        let experiments = experiments::find(ranked);
        let leagues = league::leagues(ranked, |group| group.iter().collect());
        let mut report = Self {
            records,
            rerun,
            suites: comparison::across_suite(&rows),
            rankings: leagues.into_iter().map(league::League::ranking).collect(),
            findings: experiments.iter().map(|experiment| experiment.section.clone()).collect(),
            experiments,
            history: None,
            rows,
            spent,
            conclusion: from_search
                .then(|| (Tone::Neutral, "Sessions of a search: `skilltest improve` gives its result".to_owned())),
            interrupted: false,
            notes: Vec::new(),
            preface: Vec::new(),
        };
        report.notes = report.caveats();
        report
    }

    /// The report of a search, which opens with the search's own result.
    pub(crate) fn of_search(records: &'a Records, rerun: &'a Rerun, tone: Tone, headline: String) -> Self {
        Self { conclusion: Some((tone, headline)), ..Self::new(records, rerun) }
    }

    /// Adds the comparison of each cell with the same cell in an earlier run.
    pub(crate) fn compare_with(&mut self, earlier: &Records) {
        let history = history::History::new(&Report::new(earlier, self.rerun), self);
        self.findings.insert(0, history.section());
        self.history = Some(history);
        if earlier.damaged > 0 {
            self.notes
                .push(format!("{} of the earlier run could not be read.", text::count(earlier.damaged, "record")));
        }
    }

    fn runs(&self) -> BTreeSet<&'a str> {
        self.records.iter().map(|record| record.run.as_str()).collect()
    }

    /// Why a test is red, without colours.
    fn explain(&self, record: &Record) -> Option<String> {
        failure(record, self.rerun).map(|text| anstream::adapter::strip_str(&text).to_string())
    }

    fn sessions(&self) -> impl Iterator<Item = (&Row<'a>, &'a SessionRecord)> {
        self.rows.iter().flat_map(|row| row.arm.sessions.iter().map(move |session| (row, session)))
    }

    fn caveats(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.rows.iter().any(Row::is_scripted) {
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
        self.cell_regressions().map(|(_, sentence)| sentence).chain(self.suite_regressions()).collect()
    }

    /// Each with the name of its test.
    fn cell_regressions(&self) -> impl Iterator<Item = (String, String)> {
        self.rows.iter().filter(|row| row.cell.gates).filter_map(|row| {
            let worse = row.comparison.as_ref().filter(|comparison| comparison.verdict == Verdict::Worse)?;
            Some((row.name(), format!("{} is worse than {}", row.name(), worse.pair.reference.name)))
        })
    }

    /// Those that no one file's results show.
    pub(crate) fn suite_regressions(&self) -> Vec<String> {
        let worse = self.suites.iter().filter(|suite| suite.gates && suite.paired.verdict == Verdict::Worse);
        let since = self.history.iter().flat_map(history::History::worse);
        worse
            .map(|suite| format!("{} is worse than {} across the suite on {}", suite.arm, suite.against, suite.host))
            .chain(since.filter_map(|(sentence, gates)| gates.then_some(sentence)))
            .collect()
    }

    /// Why results are missing, if they are.
    fn gap(&self) -> Option<&'static str> {
        if self.interrupted {
            Some("The run was interrupted.")
        } else if matches!(self.conclusion, Some((Tone::Error, _))) {
            Some("The search ended in an error.")
        } else if self.records.damaged > 0 {
            Some("Some records could not be read.")
        } else {
            self.records.iter().next().is_none().then_some("Nothing ran.")
        }
    }

    fn tests(&self, status: Status) -> usize {
        self.records.iter().filter(|record| record.status() == status).count()
    }

    /// Of the whole run. One in which nothing ran is an error.
    pub(crate) fn status(&self) -> Status {
        if self.tests(Status::Error) > 0 || self.gap().is_some() {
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
        let (answer, [json, markdown, html, junit]) = (self.answer(), REPORT_FILES.map(|name| folder.join(name)));
        store::replace_with(&json, |file| self.json(&answer, file))?;
        store::replace_with(&markdown, |file| self.markdown(&answer, file))?;
        store::replace_with(&html, |file| self.html(&answer, file))?;
        store::replace_with(&junit, |file| self.junit(file))
    }
}

/// The judge's calls behind these sessions and their tokens, with a call that several share counted once.
fn judge_usage<'a>(sessions: impl Iterator<Item = &'a SessionRecord>) -> Option<(usize, Tokens)> {
    let calls: BTreeMap<_, _> =
        sessions.filter_map(|it| Some((it.judge_evidence.as_ref()?, it.judge_tokens?))).collect();
    (!calls.is_empty()).then(|| (calls.len(), calls.into_values().sum()))
}

/// The rows of each scenario on each host.
fn groups<'r, 'a>(rows: &'r [Row<'a>]) -> impl Iterator<Item = &'r [Row<'a>]> {
    rows.chunk_by(|a, b| (&a.cell.scenario, &a.cell.host) == (&b.cell.scenario, &b.cell.host))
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
