//! Triggers: does the host load the skill when it should, and only then?

use indexmap::IndexMap;
use serde_json::json;

use super::Experiment;
use crate::report::text::{self, UNKNOWN, count};
use crate::report::{Block, Row, Section};
use crate::stats::Tally;

/// Sessions, where a pass is one that loaded the skill.
#[derive(Default)]
struct Counts {
    wanted: Tally,
    unwanted: Tally,
    /// Those that do not show whether it loaded.
    unknown: usize,
}

impl Counts {
    fn precision(&self) -> Tally {
        Tally { passed: self.wanted.passed, runs: self.wanted.passed + self.unwanted.passed }
    }
}

pub(super) fn find(rows: &[Row<'_>]) -> Vec<Experiment> {
    let mut found = IndexMap::<_, Counts>::new();
    let mut wrong = Vec::new();
    for row in rows.iter().filter(|row| !row.is_scripted()) {
        let Some(should) = row.cell.should_trigger else { continue };
        let loaded: Tally = row.arm.graded().filter_map(|session| session.grade.triggered).collect();
        let counts = found.entry([&row.cell.path, &row.cell.host, &row.arm.name]).or_default();
        let side = if should { &mut counts.wanted } else { &mut counts.unwanted };
        *side = *side + loaded;
        counts.unknown += row.arm.sessions.len() - loaded.runs as usize;
        if if should { loaded.failed() } else { loaded.passed } > 0 {
            wrong.push(vec![
                if should { "missed" } else { "unwanted" }.to_owned(),
                row.cell.host.clone(),
                row.arm.name.clone(),
                text::tally(loaded),
                crate::trace::clip(row.cell.task.trim(), 300),
            ]);
        }
    }
    if found.is_empty() {
        return Vec::new();
    }
    let share = |tally: Tally| match tally.wilson() {
        Some((low, high)) => {
            format!("{}, {:.0} to {:.0}", text::rate(tally.rate(), tally), low * 100.0, high * 100.0)
        }
        None => UNKNOWN.to_owned(),
    };
    let row = |(names, counts): (&[&String; 3], &Counts)| {
        let figures = [share(counts.precision()), share(counts.wanted), counts.unknown.to_string()];
        names.iter().map(|name| (*name).clone()).chain(figures).collect()
    };
    let heading = ["file", "host", "arm", "precision, 95% interval", "recall, 95% interval", "errors"];
    let mut blocks = Block::table(&heading, found.iter().map(row));
    let unknown: usize = found.values().map(|counts| counts.unknown).sum();
    if unknown > 0 {
        let sessions = count(unknown, "session");
        blocks
            .push(Block::Text(format!("Neither figure counts the {sessions} that could not show whether it loaded.")));
    }
    blocks.extend(Block::table(&["trigger", "host", "arm", "loaded", "query"], wrong));
    let figures = found.iter().map(|([file, host, arm], counts)| {
        json!({
            "file": file, "host": host, "arm": arm, "precision": counts.precision().rate(), "recall": counts.wanted.rate(),
            "true_positives": counts.wanted.passed, "false_negatives": counts.wanted.failed(),
            "false_positives": counts.unwanted.passed, "true_negatives": counts.unwanted.failed(), "errors": counts.unknown,
        })
    });
    vec![Experiment {
        figures: json!({"kind": "triggers", "sets": figures.collect::<Vec<_>>()}),
        section: Section { title: "Triggers".to_owned(), blocks },
    }]
}
