//! `report.json`. Each list is written as it is worked out, so that a large run is never in memory twice.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::answer::Answer;
use super::{Comparison, Report, Row};
use crate::run::{Finding, SessionRecord};
use crate::trace::Tokens;

/// The version of this file's shape. Keys may be added without changing it.
const FORMAT: u32 = 1;

impl Report<'_> {
    pub(super) fn json(&self, answer: &Answer, out: &mut dyn Write) -> io::Result<()> {
        let hosts = self
            .hosts()
            .into_iter()
            .map(|(name, [versions, models])| json!({"name": name, "cli_versions": versions, "models": models}));
        let spent = self.spent;
        let known = |unknown: u32, figure: Value| if unknown == 0 { figure } else { Value::Null };
        let head = [
            ("format", json!(FORMAT)),
            ("runs", json!(self.runs())),
            ("status", json!(self.status())),
            (
                "spent",
                json!({"sessions": spent.sessions, "tokens": known(spent.without_tokens, json!(spent.tokens)), "cost_usd": known(spent.without_cost, json!(spent.cost_usd))}),
            ),
            ("headline", json!(answer.headline)),
            ("against", json!(self.history)),
            ("preface", json!(self.preface)),
            ("notes", json!(self.notes)),
            ("hosts", hosts.collect()),
        ];
        for (at, (key, value)) in head.into_iter().enumerate() {
            write!(out, "{}\n\"{key}\": {value}", if at == 0 { '{' } else { ',' })?;
        }
        list(out, "rankings", &self.rankings)?;
        list(out, "experiments", &self.experiments)?;
        list(out, "cells", self.rows.iter().map(cell))?;
        list(
            out,
            "comparisons",
            self.rows.iter().filter_map(|row| Some(self.comparison(row, row.comparison.as_ref()?))),
        )?;
        list(out, "suite", self.suites.iter().map(|suite| {
            let paired = &suite.paired;
            json!({
                "host": suite.host, "arm": suite.arm, "against": suite.against, "verdict": paired.verdict, "scenarios": paired.scenarios,
                "wins": paired.wins, "losses": paired.losses, "difference": paired.mean, "interval": paired.interval,
                "p_worse": paired.p_worse, "p_better": paired.p_better, "token_ratio": suite.token_ratio,
            })
        }))?;
        list(
            out,
            "tests",
            self.records.iter().map(|record| match &record.finding {
                Finding::Contract(problems) | Finding::Invalid(problems) => {
                    json!({"name": record.test, "status": record.status(), "problems": problems})
                }
                _ => json!({"name": record.test, "status": record.status()}),
            }),
        )?;
        out.write_all(b"\n}\n")
    }

    fn comparison(&self, row: &Row<'_>, comparison: &Comparison<'_>) -> Value {
        json!({
            "scenario": row.cell.scenario, "host": row.cell.host, "arm": row.arm.name, "against": comparison.pair.reference.name,
            "verdict": comparison.verdict, "runs": row.cell.runs, "before": comparison.before, "after": comparison.after,
            "flipped": comparison.flips, "decisions": comparison.decisions, "token_difference": comparison.token_difference,
            "differs_in": row.cell.differs_in, "settle": self.settle(row),
        })
    }
}

/// One item on each line.
fn list(out: &mut dyn Write, key: &str, items: impl IntoIterator<Item = impl serde::Serialize>) -> io::Result<()> {
    write!(out, ",\n\"{key}\": [")?;
    for (at, item) in items.into_iter().enumerate() {
        out.write_all(if at == 0 { b"\n  " } else { b",\n  " })?;
        serde_json::to_writer(&mut *out, &item)?;
    }
    out.write_all(b"\n]")
}

fn tokens(tokens: Option<Tokens>) -> Value {
    tokens.map_or(Value::Null, |tokens| json!({"input": tokens.input, "cached": tokens.cached, "output": tokens.output, "total": tokens.total()}))
}

fn cell(row: &Row<'_>) -> Value {
    let (arm, tally) = (row.arm, row.arm.tally());
    let judge_tokens = super::judge_usage(arm.sessions.iter()).map(|(_, tokens)| tokens);
    json!({
        "scenario": row.cell.scenario, "host": row.cell.host, "arm": arm.name,
        "passed": tally.passed, "failed": tally.failed(), "errors": arm.errors(), "reused": row.reused(), "tokens": tokens(arm.tokens()),
        "status": row.status, "scripted": row.is_scripted(), "pass_rate": tally.rate(), "interval": tally.wilson(),
        "seconds": arm.graded().fold(0.0, |sum, session| sum + session.seconds),
        "cost_usd": arm.graded().map(|session| session.cost_usd).sum::<Option<f64>>().filter(|_| tally.runs > 0),
        "score": arm.mean(|session| session.grade.score()), "judge_tokens": tokens(judge_tokens),
        "commit": arm.commit, "model": arm.model, "notes": arm.notes, "sessions": arm.sessions.iter().map(session).collect::<Value>(),
    })
}

fn session(session: &SessionRecord) -> Value {
    let grade = &session.grade;
    json!({
        "status": session.status(), "error": session.fault, "reused": session.reused, "recorded": session.recorded, "evidence": session.evidence,
        "tokens": tokens(session.tokens), "cost_usd": session.cost_usd, "seconds": session.seconds, "model": session.model,
        "checks": grade.checks, "claims": grade.claims, "decisions": grade.decisions, "judge": grade.judged, "triggered": grade.triggered,
    })
}
