//! This run against an earlier one, cell by cell.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::text::{self, count};
use super::{Block, Report, Row, Section};
use crate::run::{ArmRecord, SessionRecord};
use crate::stats::{self, Tally, Verdict};
use crate::suite::Runs;

#[derive(Serialize)]
pub(super) struct History {
    runs: Vec<String>,
    cells: Vec<Change>,
    suite: Vec<Trend>,
    /// Cells that only this run has, and that only the earlier one has.
    added: Vec<String>,
    gone: Vec<String>,
}

#[derive(Serialize)]
struct Change {
    scenario: String,
    host: String,
    arm: String,
    verdict: Verdict,
    /// On the checks that both runs have.
    before: Tally,
    after: Tally,
    token_difference: Option<f64>,
    notes: Vec<String>,
    #[serde(skip)]
    gates: bool,
    /// In pass rate, over new sessions whose number did not depend on their results.
    #[serde(skip)]
    difference: Option<f64>,
}

/// One arm on one host, with the scenario as the unit.
#[derive(Serialize)]
struct Trend {
    host: String,
    arm: String,
    verdict: Verdict,
    scenarios: usize,
    wins: usize,
    losses: usize,
    #[serde(skip)]
    gates: bool,
}

fn labels(arm: &ArmRecord) -> BTreeSet<&str> {
    arm.graded().flat_map(|session| &session.grade.checks).map(|check| check.label.as_str()).collect()
}

/// A stored session is named by the end of its folder, wherever the store is.
fn is_same(ours: &SessionRecord, theirs: &SessionRecord) -> bool {
    match (&ours.evidence, &theirs.evidence) {
        (Some(ours), Some(theirs)) => ours.rsplit('/').take(2).eq(theirs.rsplit('/').take(2)),
        _ => ours.recorded && theirs.recorded && (&ours.grade, ours.seconds) == (&theirs.grade, theirs.seconds),
    }
}

impl Change {
    fn new(old: &Row<'_>, new: &Row<'_>) -> Self {
        let (old_checks, new_checks) = (labels(old.arm), labels(new.arm));
        let passes = |arm: &ArmRecord| {
            arm.passes(|check| [&old_checks, &new_checks].iter().all(|checks| checks.contains(&*check.label)))
        };
        let (before, after) = (passes(old.arm), passes(new.arm));
        let is_new = |session: &SessionRecord| !old.arm.sessions.iter().any(|earlier| is_same(session, earlier));
        let fresh: Vec<Option<bool>> =
            new.arm.sessions.iter().zip(&after).filter(|(session, _)| is_new(session)).map(|(_, pass)| *pass).collect();
        let tally = |passes: &[Option<bool>]| passes.iter().flatten().copied().collect::<Tally>();
        let shared = after.len() - fresh.len();
        let is_fixed = [old, new].iter().all(|row| matches!(row.cell.runs, Runs::Fixed(_)));

        let mut notes = Vec::new();
        if old_checks != new_checks && !old_checks.is_empty() && !new_checks.is_empty() {
            let (added, removed) =
                (new_checks.difference(&old_checks).count(), old_checks.difference(&new_checks).count());
            notes.push(format!("checks changed ({added} added, {removed} removed), and only the others count"));
        }
        notes.extend((old.cell.task != new.cell.task).then(|| "the task changed".to_owned()));
        let ran_on = |row: &Row<'_>| row.arm.graded().next().map(|it| (it.model.clone(), it.cli_version.clone()));
        if ran_on(old).zip(ran_on(new)).is_some_and(|(old, new)| old != new) {
            notes.push("the model or the CLI's version changed".to_owned());
        }
        for (errors, when) in [(old.arm.errors(), "then"), (new.arm.errors(), "now")] {
            notes.extend((errors > 0).then(|| format!("{} {when}", count(errors, "error"))));
        }
        let (verdict, why) = if new.is_scripted() || old.is_scripted() {
            (Verdict::Unknown, Some("scripted, so not tested".to_owned()))
        } else if fresh.is_empty() {
            (Verdict::Identical, Some("the same sessions, reused".to_owned()))
        } else if !is_fixed {
            (Verdict::Unknown, Some("a rule stopped at these counts, so they are not tested".to_owned()))
        } else {
            let why = (shared > 0).then(|| format!("tested on the new sessions, without the {shared} reused"));
            (stats::exact(tally(&before), tally(&fresh)).verdict, why)
        };
        let fair = if is_fixed { before.len().min(fresh.len()) } else { usize::from(shared == 0) };
        let pairs = before.iter().zip(&fresh).take(fair).filter_map(|(before, after)| before.zip(*after));
        let difference = super::league::mean(pairs.map(|(before, after)| Some(f64::from(after) - f64::from(before))));
        Self {
            scenario: new.cell.scenario.clone(),
            host: new.cell.host.clone(),
            arm: new.arm.name.clone(),
            verdict,
            before: tally(&before),
            after: tally(&after),
            token_difference: new.arm.mean_tokens().zip(old.arm.mean_tokens()).map(|(after, before)| after - before),
            notes: why.into_iter().chain(notes).collect(),
            gates: new.gates(),
            difference: difference.filter(|_| !new.is_scripted() && !old.is_scripted()),
        }
    }

    fn name(&self) -> String {
        format!("{}::{}::{}", self.scenario, self.host, self.arm)
    }
}

impl History {
    pub(super) fn new(earlier: &Report<'_>, now: &Report<'_>) -> Self {
        let mut old: BTreeMap<String, &Row<'_>> = earlier.rows.iter().map(|row| (row.name(), row)).collect();
        let (mut cells, mut added) = (Vec::new(), Vec::new());
        for row in &now.rows {
            match old.remove(&row.name()) {
                Some(old) => cells.push(Change::new(old, row)),
                None => added.push(row.name()),
            }
        }
        let mut arms = BTreeMap::<_, (Vec<f64>, bool)>::new();
        for (cell, difference) in cells.iter().filter_map(|cell| Some((cell, cell.difference?))) {
            let (differences, gates) = arms.entry((cell.host.clone(), cell.arm.clone())).or_insert((Vec::new(), true));
            differences.push(difference);
            *gates &= cell.gates;
        }
        let trend = |((host, arm), (differences, gates)): (_, (Vec<f64>, bool))| {
            let stats::Paired { verdict, scenarios, wins, losses, .. } = stats::paired(&differences);
            (scenarios > 1).then_some(Trend { host, arm, verdict, scenarios, wins, losses, gates })
        };
        Self {
            runs: earlier.runs().into_iter().map(str::to_owned).collect(),
            suite: arms.into_iter().filter_map(trend).collect(),
            gone: old.into_keys().collect(),
            cells,
            added,
        }
    }

    /// Each thing that is worse than it was, and whether that turns the run red.
    pub(super) fn worse(&self) -> impl Iterator<Item = (String, bool)> {
        let cells = self.cells.iter().filter(|cell| cell.verdict == Verdict::Worse);
        let trends = self.suite.iter().filter(|trend| trend.verdict == Verdict::Worse);
        let cells = cells.map(|cell| (format!("{} is worse than in the earlier run", cell.name()), cell.gates));
        cells.chain(trends.map(|Trend { arm, host, gates, .. }| {
            (format!("{arm} is worse than in the earlier run across the suite on {host}"), *gates)
        }))
    }

    pub(super) fn section(&self) -> Section {
        let order = [Verdict::Worse, Verdict::Better, Verdict::Unknown, Verdict::Same, Verdict::Identical];
        let counts = order.iter().filter_map(|verdict| {
            let cells = self.cells.iter().filter(|cell| cell.verdict == *verdict).count();
            (cells > 0).then(|| format!("{cells} {}", text::verdict(*verdict)))
        });
        let mut lines = vec![match self.cells.len() {
            0 => "The two runs have no cell in common.".to_owned(),
            cells => format!("{} in both runs: {}.", count(cells, "cell"), counts.collect::<Vec<_>>().join(", ")),
        }];
        if self.cells.iter().any(|cell| cell.verdict == Verdict::Identical) {
            lines.push("Identical cells reuse the earlier run's sessions, so they are no new evidence.".to_owned());
        }
        lines.extend(self.suite.iter().map(|Trend { host, arm, verdict, scenarios, wins, losses, .. }| {
            let verdict = text::verdict(*verdict);
            format!("`{arm}` on {host}: {verdict}. Of {scenarios} scenarios, {wins} went up and {losses} down.")
        }));
        for (cells, when) in [(&self.added, "this"), (&self.gone, "the earlier")] {
            lines.extend((!cells.is_empty()).then(|| format!("Only in {when} run: {}.", text::names(cells))));
        }
        let mut cells: Vec<&Change> = self.cells.iter().collect();
        cells.sort_by_key(|cell| {
            let is_still = cell.before.rate() == cell.after.rate();
            (is_still, order.iter().position(|verdict| *verdict == cell.verdict), std::cmp::Reverse(cell.notes.len()))
        });
        let row = |cell: &Change| {
            vec![
                cell.name(),
                text::tally(cell.before),
                text::tally(cell.after),
                text::verdict(cell.verdict).to_owned(),
                cell.token_difference.map_or(text::UNKNOWN.to_owned(), text::signed),
                cell.notes.join("; "),
            ]
        };
        let table = Block::table(&["cell", "then", "now", "verdict", "tokens", ""], cells.into_iter().map(row));
        Section {
            title: format!("Against the earlier run {}", self.runs.first().map_or("", String::as_str)),
            blocks: lines.into_iter().map(Block::Text).chain(table).collect(),
        }
    }
}
