//! Results that were obtained elsewhere and entered by hand.

use serde::{Deserialize, Serialize};

use super::record::SessionRecord;
use super::session::Prepared;
use super::{Reuse, Runner};
use crate::grade::{Checked, Grade, JudgeVerdict, Outcome};
use crate::store::Key;
use crate::suite::Cell;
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
    /// Makes `result` stand in for the cell's session with this number, counted from 0.
    pub(crate) fn record(&self, cell: &Cell, repeat: u32, result: Recorded) -> Result<(), Fault> {
        self.store.put_note(RECORDED, &name(&*self.prepare(cell).1?, repeat), &result)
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
