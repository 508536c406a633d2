//! `report.html`. The answer and the sections are plain HTML. The rest is data, which `page.js` draws as it is asked for,
//! so that a page of thousands of cells opens at once.

use std::io::{self, Write};

use indexmap::IndexSet;
use serde::Serialize;
use serde_json::{Value, json};

use super::answer::Answer;
use super::league::{self, CheckAcross};
use super::text::{self, plain};
use super::{Block, Report, Row, Section, groups};
use crate::grade::Status;
use crate::run::{Finding, SessionRecord};
use crate::stats::Verdict;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";
/// Lines of one kind that the top of the page shows before it folds the rest.
const UNFOLDED: usize = 6;

fn escape(text: &str) -> String {
    plain(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn prose(text: &str) -> String {
    let span = |(part, is_code)| if is_code { format!("<code>{}</code>", escape(part)) } else { escape(part) };
    text::spans(text).map(span).collect()
}

fn paragraphs(class: &str, lines: &[String]) -> String {
    let all =
        |lines: &[String]| lines.iter().map(|line| format!("<p class=\"{class}\">{}</p>\n", prose(line))).collect();
    match lines.split_at_checked(UNFOLDED) {
        Some((first, rest @ [_, _, ..])) => {
            format!("{}<details><summary>{} more</summary>{}</details>\n", all(first), rest.len(), all(rest))
        }
        _ => all(lines),
    }
}

fn section(section: &Section) -> String {
    let row = |tag: &str, cells: &[String]| {
        format!(
            "<tr>{}</tr>\n",
            cells.iter().map(|cell| format!("<{tag}>{}</{tag}>", escape(cell))).collect::<String>()
        )
    };
    let block = |block: &Block| match block {
        Block::Text(text) => format!("<p class=\"text\">{}</p>\n", prose(text)),
        Block::Table { heading, rows } => {
            let rows: String = rows.iter().map(|cells| row("td", cells)).collect();
            format!("<div class=\"scroll\"><table>{}{rows}</table></div>\n", row("th", heading))
        }
        Block::Diff(diff) => format!("<pre class=\"diff\">{}</pre>\n", escape(diff)),
    };
    let blocks: String = section.blocks.iter().map(block).collect();
    format!("<section><h2>{}</h2>\n{blocks}</section>\n", escape(&section.title))
}

/// Writes JSON that cannot end its `<script>` element. In JSON a `<` is always inside a string, so it can be escaped.
struct InScript<'w>(&'w mut dyn Write);

impl Write for InScript<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match memchr::memchr(b'<', bytes) {
            Some(0) => self.0.write_all(br"\u003c").map(|()| 1),
            found => self.0.write(&bytes[..found.unwrap_or(bytes.len())]),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// One item a line, so that the page parses only those that it shows.
fn data(out: &mut dyn Write, name: &str, items: impl IntoIterator<Item = impl Serialize>) -> io::Result<()> {
    write!(out, "<script type=\"application/jsonl\" id=\"data-{name}\">")?;
    for item in items {
        serde_json::to_writer(InScript(out), &item)?;
        out.write_all(b"\n")?;
    }
    out.write_all(b"</script>\n")
}

/// What opens under a row of the grid.
#[derive(Serialize)]
struct Detail<'a> {
    path: &'a str,
    why: Option<&'a str>,
    task: &'a str,
    checks: Vec<CheckAcross<'a>>,
    arms: Vec<ArmDetail<'a>>,
}

#[derive(Serialize)]
struct ArmDetail<'a> {
    shortfall: Option<String>,
    settle: Option<String>,
    flip: Option<Value>,
    sessions: Vec<(Status, &'a SessionRecord)>,
}

impl<'a> Report<'a> {
    pub(super) fn html(&self, answer: &Answer, out: &mut dyn Write) -> io::Result<()> {
        let tone = |tone| json!(tone).as_str().unwrap_or_default().to_owned();
        let alerts = answer
            .alerts
            .iter()
            .map(|(kind, alert)| format!("<p class=\"alert {}\">{}</p>\n", tone(*kind), prose(alert)));
        let runs = self.runs();
        let runs =
            if runs.len() == 1 { format!("run {}", Vec::from_iter(runs)[0]) } else { text::count(runs.len(), "run") };
        let suites = self.suites.iter().filter(|suite| suite.paired.scenarios > 1).map(|suite| suite.sentence());
        write!(
            out,
            include_str!("page.html"),
            policy = POLICY,
            title = escape(&answer.headline.replace('`', "")),
            style = include_str!("page.css"),
            runs = escape(&runs),
            preface = self.preface.iter().map(section).collect::<String>(),
            tone = tone(answer.tone),
            headline = prose(&answer.headline),
            details = paragraphs("lead", &answer.details),
            alerts = alerts.collect::<String>(),
            totals = escape(&self.totals()),
            notes = paragraphs("note", &self.notes),
            findings = self.findings.iter().map(section).collect::<String>(),
            provenance = paragraphs("note", &self.provenance().into_iter().chain(suites).collect::<Vec<_>>()),
        )?;
        let mut diffs = IndexSet::new();
        let scenario = |group: &[Row<'a>]| {
            let cells: Vec<Value> = group.iter().map(|row| cell(row, &mut diffs)).collect();
            let urgency = group.iter().map(Row::urgency).min();
            json!({"scenario": group[0].cell.scenario, "host": group[0].cell.host, "urgency": urgency, "cells": cells})
        };
        data(out, "grid", groups(&self.rows).map(scenario))?;
        data(out, "diffs", diffs)?;
        data(out, "rankings", &self.rankings)?;
        data(out, "details", groups(&self.rows).map(|group| self.detail(group)))?;
        let others = self.records.iter().filter(|record| !matches!(record.finding, Finding::Cell(_)));
        data(out, "others", others.map(|record| (&record.test, record.status(), self.explain(record))))?;
        write!(out, "<script>\n{}</script>\n</html>\n", include_str!("page.js"))
    }

    fn detail(&self, group: &[Row<'a>]) -> Detail<'a> {
        let arm = |row: &Row<'a>| {
            let flip = row.comparison.as_ref().filter(|comparison| comparison.is_flipped()).and_then(|comparison| {
                let reference = group.iter().position(Row::is_reference)?;
                let rose = comparison.after.rate() > comparison.before.rate();
                Some(json!({
                    "reference": reference, "sessions": [group[reference].telling(!rose), row.telling(rose)],
                    "checks": comparison.flips, "decisions": comparison.decisions,
                }))
            });
            ArmDetail {
                shortfall: row.cell.shortfall().filter(|_| row.status.is_some()),
                settle: self.settle(row),
                flip,
                sessions: row.arm.sessions.iter().map(|session| (session.status(), session)).collect(),
            }
        };
        let cell = group[0].cell;
        Detail {
            path: &cell.path,
            why: cell.why.as_deref(),
            task: &cell.task,
            checks: league::checks(&[group.iter().collect()]),
            arms: group.iter().map(arm).collect(),
        }
    }
}

/// Most scenarios of a skill have the same diff, so a cell only points at it.
fn cell<'a>(row: &Row<'a>, diffs: &mut IndexSet<&'a str>) -> Value {
    let (tally, comparison) = (row.arm.tally(), row.comparison.as_ref());
    // A script's verdict says nothing about a skill, and is shown only where it turns the run red.
    let verdict = comparison.map(|it| it.verdict).filter(|verdict| !row.is_scripted() || *verdict == Verdict::Worse);
    let has_diff = !row.is_reference() && !row.cell.diff.is_empty();
    json!({
        "arm": row.arm.name, "status": row.status, "tally": tally, "errors": row.arm.errors(), "tokens": row.arm.mean_tokens(),
        "interval": tally.wilson().filter(|_| !row.is_scripted()), "reused": row.reused(),
        "recorded": row.arm.sessions.iter().filter(|session| session.recorded).count(),
        "verdict": verdict.map(text::verdict),
        "flipped": comparison.is_some_and(|comparison| comparison.is_flipped()),
        "against": row.cell.reference.as_ref().map(|reference| &reference.name),
        "diff": has_diff.then(|| diffs.insert_full(&row.cell.diff).0),
    })
}
