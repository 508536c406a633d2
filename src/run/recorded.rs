//! Results that were obtained elsewhere and entered by hand.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::record::{Finding, SessionRecord};
use super::session::Prepared;
use super::{Records, Reuse, Runner};
use crate::grade::{Checked, Grade, JudgeVerdict, Outcome};
use crate::store::Key;
use crate::suite::{Cell, Runs, Test};
use crate::trace::{Fault, Tokens};

const RECORDED: &str = "recorded";
const LABEL: &str = "recorded elsewhere";

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Recorded {
    pub(crate) passed: bool,
    pub(crate) score: f64,
    pub(crate) tokens: Option<u64>,
    pub(crate) seconds: f64,
}

/// It cannot be regraded, so it lapses when a check changes as well as when anything else does.
fn name(prepared: &Prepared, repeat: u32) -> String {
    let checks: Vec<String> = prepared.cell.expects().map(|expect| format!("{:?}", expect.label)).collect();
    Key::of(&(prepared.job.key(repeat).hex(), checks)).hex()
}

impl Runner {
    /// Makes `result` stand in for the cell's session with this number, counted from 0, and adds the cell to this run.
    /// Its other sessions are those recorded before, or else those that `latest` has of the same inputs.
    pub(crate) async fn record(
        self: Arc<Self>,
        test: &Test,
        cell: &Cell,
        repeat: u32,
        result: Recorded,
        latest: &Records,
    ) -> Result<(), Fault> {
        let (arm, prepared) = self.prepare(cell);
        let prepared = prepared?;
        let earlier =
            latest.iter().filter(|record| record.test == test.name).find_map(|record| match &record.finding {
                // Counts at which a rule stopped must not pass for a fixed number.
                Finding::Cell(cell) if cell.arm.content == arm.content && matches!(cell.runs, Runs::Fixed(_)) => {
                    Some(cell)
                }
                _ => None,
            });
        let session =
            |at: u32| self.recorded(&prepared, at).or_else(|| earlier?.arm.sessions.get(at as usize).cloned());
        if let Some(missing) = (0..repeat).find(|at| session(*at).is_none()) {
            return Err(Fault::setup(format!("{} has no session {} yet", test.name, missing + 1))
                .help(format!("record that one first, with `--session {}`", missing + 1)));
        }
        self.store.put_note(RECORDED, &name(&prepared, repeat), &result)?;
        let mut record = Arc::clone(&self).examine(test.clone()).await;
        if let Finding::Cell(cell) = &mut record.finding {
            cell.arm.sessions = (0..).map_while(session).collect();
            cell.runs = Runs::Fixed(cell.arm.sessions.len() as u32);
        }
        self.journal(&record)
    }

    pub(super) fn recorded(&self, prepared: &Prepared, repeat: u32) -> Option<SessionRecord> {
        let Recorded { passed, score, tokens, seconds } =
            self.store.note(RECORDED, &name(prepared, repeat)).filter(|_| self.options.reuse != Reuse::Never)?;
        let (outcome, expected, happened) = if passed {
            (Outcome::Pass, "", "")
        } else {
            (Outcome::Fail, "a pass", "it was entered without `--passed`")
        };
        let check = Checked {
            label: LABEL.to_owned(),
            outcome,
            expected: expected.to_owned(),
            happened: happened.to_owned(),
            claimed: true,
            comparable: true,
            location: None,
        };
        let verdict = JudgeVerdict {
            criterion: LABEL.to_owned(),
            pass: passed,
            score,
            reason: "entered with `skilltest record`".to_owned(),
        };
        Some(SessionRecord {
            grade: Grade { checks: vec![check], judged: vec![verdict], ..Grade::default() },
            tokens: tokens.map(|input| Tokens { input, ..Tokens::default() }),
            seconds,
            recorded: true,
            ..SessionRecord::default()
        })
    }
}
