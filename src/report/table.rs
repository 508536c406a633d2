//! The table that ends a run in the terminal.

use std::fmt::Write;

use super::text::{self, BOLD, DIM, GREEN, RED, YELLOW, count, one_line};
use super::{Comparison, Report, Row, SuiteComparison};
use crate::grade::Status;
use crate::stats::Verdict;

/// Remarks that would pass this column go on a line of their own.
const WIDTH: usize = 100;
const INDENT: &str = "    ";

impl Report<'_> {
    pub(crate) fn table(&self) -> String {
        let heading = ["scenario", "host", "arm", "passed", "rate", "tokens", "time"]
            .map(|name| format!("{BOLD}{name}{BOLD:#}"))
            .to_vec();
        let lines = text::columns(
            &[heading].into_iter().chain(self.rows.iter().map(figures)).collect::<Vec<_>>(),
            &[3, 4, 5, 6],
        );
        let mut out = super::sections(&self.preface);
        for (row, line) in
            [None].into_iter().chain(self.rows.iter().map(Some)).zip(lines).filter(|_| !self.rows.is_empty())
        {
            let _ = writeln!(out, "{}", with_remarks(line, &row.map(remarks).unwrap_or_default()));
            for change in row.iter().flat_map(|row| self.changes(row)) {
                let _ = writeln!(out, "{INDENT}{change}");
            }
        }
        if !self.findings.is_empty() {
            let _ = writeln!(out, "\n{}", super::sections(&self.findings).trim_end());
        }
        let sections = [
            self.suites.iter().filter(|suite| suite.paired.scenarios > 1).map(SuiteComparison::sentence).collect(),
            self.provenance(),
            self.notes.clone(),
        ];
        for section in sections.iter().filter(|section| !section.is_empty()) {
            out.push('\n');
            out.extend(section.iter().map(|line| one_line(line) + "\n"));
        }
        out.push('\n');
        for regression in self.regressions() {
            let _ = writeln!(out, "{RED}{}{RED:#}", one_line(&regression));
        }
        let style = text::status(self.status()).1.bold();
        out + &format!("{style}{}{style:#}\n", self.totals())
    }

    /// As in `12 tests: 11 passed, 1 failed, 0 errors. Spent 4 new sessions, 80,000 tokens, $0.31; 8 reused.`
    pub(super) fn totals(&self) -> String {
        let [passed, failed, errors] = [Status::Pass, Status::Fail, Status::Error].map(|status| self.tests(status));
        let spent = if self.spent.sessions == 0 { "nothing".to_owned() } else { text::spend(self.spent) };
        let reused: usize = self.rows.iter().map(Row::reused).sum();
        let reused = if reused == 0 { String::new() } else { format!("; {} reused", count(reused, "session")) };
        if self.conclusion.is_some() {
            return format!("Spent {spent}{reused}.");
        }
        format!(
            "{}: {passed} passed, {failed} failed, {}. Spent {spent}{reused}.",
            count(passed + failed + errors, "test"),
            count(errors, "error")
        )
    }

    /// The commits, CLI versions and models that the results come from.
    pub(super) fn provenance(&self) -> Vec<String> {
        let commits = self.commits().into_iter().map(|(arm, commit)| format!("{arm} is commit {commit:.10}"));
        let hosts = self.hosts().into_iter().filter_map(|(host, found)| {
            let found: Vec<&str> = found.iter().flatten().copied().collect();
            (!found.is_empty()).then(|| format!("{host}: {}", found.join(", ")))
        });
        let judge = super::judge_usage(self.sessions().map(|(_, session)| session)).map(|(calls, tokens)| {
            let tokens = text::number(Some(tokens.total() as f64));
            format!("judge: {tokens} tokens over {}, not counted in any arm's", count(calls, "call"))
        });
        commits.chain(hosts).chain(judge).collect()
    }

    /// The lines under a row: flipped checks, changed decisions, and how to settle a flip.
    pub(super) fn changes(&self, row: &Row<'_>) -> Vec<String> {
        let Some(comparison) = &row.comparison else { return Vec::new() };
        let mut lines = Vec::new();
        for flip in &comparison.flips {
            let (mark, style) = if flip.after.rate() > flip.before.rate() { ('+', GREEN) } else { ('-', RED) };
            lines.push(format!(
                "{style}{mark} {} → {}{style:#}  {}",
                text::tally(flip.before),
                text::tally(flip.after),
                one_line(&crate::trace::clip(flip.check, 110))
            ));
        }
        let decisions: Vec<String> = comparison
            .decisions
            .iter()
            .map(|changed| format!("{}: {} → {}", changed.name, changed.before, changed.after))
            .collect();
        lines.extend((!decisions.is_empty()).then(|| format!("decisions  {}", one_line(&decisions.join("; ")))));
        lines.extend(
            self.settle(row).map(|command| format!("{DIM}unconfirmed; to settle it: {}{DIM:#}", one_line(&command))),
        );
        lines
    }

    /// The command that would settle a flip which too few sessions show.
    pub(super) fn settle(&self, row: &Row<'_>) -> Option<String> {
        let comparison =
            row.comparison.as_ref().filter(|comparison| comparison.is_unconfirmed() && !row.cell.is_scripted())?;
        Some(self.rerun.command(&row.name(), Some(&row.cell.host), Some(comparison.settled_by())))
    }
}

fn with_remarks(mut line: String, remarks: &[String]) -> String {
    for (at, remark) in remarks.iter().enumerate() {
        let gap = if at == 0 { "  " } else { ", " };
        let used = text::width(line.lines().last().unwrap_or_default());
        if used + gap.len() + text::width(remark) > WIDTH {
            let _ = write!(line, "\n{INDENT}{remark}");
        } else {
            let _ = write!(line, "{gap}{remark}");
        }
    }
    line
}

pub(super) fn cells(row: &Row<'_>) -> Vec<String> {
    [figures(row), vec![remarks(row).join(", ")]].concat()
}

fn remarks(row: &Row<'_>) -> Vec<String> {
    let (arm, mut remarks) = (row.arm, Vec::new());
    remarks.extend((row.status == Some(Status::Fail)).then(|| format!("{RED}FAIL{RED:#}")));
    let causes: std::collections::BTreeSet<&str> = arm
        .sessions
        .iter()
        .filter(|session| session.status() == Status::Error)
        .map(|session| session.fault.as_ref().map_or("undecided", |fault| fault.cause.name()))
        .collect();
    remarks.extend((arm.errors() > 0).then(|| {
        format!("{YELLOW}{} ({}){YELLOW:#}", count(arm.errors(), "error"), Vec::from_iter(causes).join(", "))
    }));
    remarks.extend(row.comparison.iter().flat_map(against));
    remarks.extend(arm.mean(|session| session.grade.score()).map(|score| format!("score {score:.0}")));
    let not_run = arm
        .graded()
        .map(|session| {
            session.grade.checks.iter().filter(|check| check.outcome == crate::grade::Outcome::NotRun).count()
        })
        .max()
        .unwrap_or(0);
    let marked =
        |flag: fn(&crate::run::SessionRecord) -> bool| arm.sessions.iter().filter(|session| flag(session)).count();
    let counts = [
        (row.reused(), "reused"),
        (marked(|session| session.recorded), "recorded"),
        (marked(|session| !session.recorded && session.grade.checks.iter().any(|check| check.claimed)), "claimed"),
        (not_run, "not run"),
    ];
    remarks.extend(
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{DIM}{count} {what}{DIM:#}")),
    );
    remarks
}

fn figures(row: &Row<'_>) -> Vec<String> {
    let (arm, tally) = (row.arm, row.arm.tally());
    let style = match row.status {
        Some(status) if status != Status::Pass || row.cell.gates => text::status(status).1,
        _ => anstyle::Style::new(),
    };
    vec![
        one_line(&row.cell.scenario),
        one_line(&row.cell.host),
        one_line(&arm.name),
        format!("{style}{}{style:#}", text::tally(tally)),
        text::percent(tally.rate()),
        text::number(arm.mean_tokens()),
        text::seconds(arm.mean(|session| Some(session.seconds))),
    ]
}

/// As in `vs baseline: worse` and `tokens +1,200 (+8%)`.
fn against(comparison: &Comparison<'_>) -> Vec<String> {
    let (reference, verdict) = (comparison.pair.reference, comparison.verdict);
    let style = match verdict {
        Verdict::Worse => RED.bold(),
        Verdict::Better => GREEN.bold(),
        _ => anstyle::Style::new(),
    };
    let tokens = comparison.token_difference.zip(reference.mean_tokens()).filter(|_| verdict != Verdict::Identical);
    let tokens = tokens.map(|(difference, before)| {
        format!("tokens {} ({:+.0}%)", text::signed(difference), difference / before.max(1.0) * 100.0)
    });
    [format!("vs {}: {style}{verdict}{style:#}", one_line(&reference.name))].into_iter().chain(tokens).collect()
}

impl SuiteComparison<'_> {
    pub(super) fn sentence(&self) -> String {
        let paired = &self.paired;
        let verdict = text::verdict(paired.verdict);
        let interval = paired
            .interval
            .map(|(low, high)| format!(" (95%: {:+.0} to {:+.0})", low.max(-1.0) * 100.0, high.min(1.0) * 100.0))
            .unwrap_or_default();
        let tokens =
            self.token_ratio.map(|ratio| format!(", tokens {:+.0}%", (ratio - 1.0) * 100.0)).unwrap_or_default();
        format!(
            "{} vs {} on {}: {verdict}. Of {}, {} went up and {} down (one-sided p = {:.4}); pass rate {:+.0} points{interval}{tokens}.",
            self.arm,
            self.against,
            self.host,
            count(paired.scenarios, "scenario"),
            paired.wins,
            paired.losses,
            paired.p_better.min(paired.p_worse),
            paired.mean * 100.0,
        )
    }
}
