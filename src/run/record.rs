//! The result of one test. Every report is made from these alone, so runs can be merged and shown again.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::compare::Pair;
use crate::grade::{Checked, Grade, Status};
use crate::stats::{Tally, Verdict};
use crate::store::RunId;
use crate::suite::{Delegation, Problem, Runs, SCRIPTED};
use crate::trace::Fault;
use crate::trace::Tokens;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) format: u32,
    pub(crate) run: RunId,
    pub(crate) test: String,
    /// The stem of the scenario's file.
    pub(crate) file: String,
    pub(crate) seconds: f64,
    pub(crate) spent: Spend,
    /// What the user should hear of although it decides nothing, such as a damaged entry.
    pub(crate) notes: Vec<String>,
    pub(crate) finding: Finding,
    /// Whether a search chose among arms by these sessions, which therefore cannot rank them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) from_search: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Finding {
    Cell(Box<CellRecord>),
    /// A script that the checks must reject.
    Wrong(Box<CellRecord>),
    /// The breaches of a lock.
    Contract(Vec<Problem>),
    Invalid(Vec<Problem>),
    Fault(Fault),
}

/// Billed sessions that were started, with judges, canaries and retries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Spend {
    pub(crate) sessions: u32,
    /// Of the sessions that reported them, as is the cost.
    pub(crate) tokens: u64,
    pub(crate) cost_usd: f64,
    pub(crate) without_tokens: u32,
    pub(crate) without_cost: u32,
}

impl AddAssign for Spend {
    fn add_assign(&mut self, more: Self) {
        self.sessions += more.sessions;
        self.tokens = self.tokens.saturating_add(more.tokens);
        self.cost_usd += more.cost_usd;
        self.without_tokens += more.without_tokens;
        self.without_cost += more.without_cost;
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CellRecord {
    pub(crate) scenario: String,
    pub(crate) host: String,
    /// The scenario's file, from the project root.
    pub(crate) path: String,
    pub(crate) why: Option<String>,
    pub(crate) task: String,
    /// For a trigger query, whether the skill should load.
    pub(crate) should_trigger: Option<bool>,
    pub(crate) runs: Runs,
    pub(crate) min_pass_rate: Option<f64>,
    /// Whether failed sessions turn the test red.
    pub(crate) gates: bool,
    /// Among the scenario's arms.
    pub(crate) position: usize,
    pub(crate) arm: ArmRecord,
    /// The arm that this one is compared with. It has sessions here only where a sequential rule drew them.
    pub(crate) reference: Option<ArmRecord>,
    /// The skills, agents and instructions, from the reference's to this arm's.
    pub(crate) diff: String,
    /// The parts of a session's key in which the two differ, as in `skill` and `instructions`.
    pub(crate) differs_in: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ArmRecord {
    pub(crate) name: String,
    /// Equal for arms that are the same bytes. `None` where the arm could not be put together.
    pub(crate) content: Option<String>,
    pub(crate) commit: Option<String>,
    /// The name of its skill, if it has one.
    pub(crate) skill: Option<String>,
    /// As asked for. Each session says what it really ran on.
    pub(crate) model: Option<String>,
    pub(crate) effort: Option<String>,
    pub(crate) delegation: Delegation,
    /// Such as that the skill does not exist at the arm's ref.
    pub(crate) notes: Vec<String>,
    /// In order of their numbers.
    pub(crate) sessions: Vec<SessionRecord>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct SessionRecord {
    /// Why it was not graded.
    pub(crate) fault: Option<Fault>,
    pub(crate) grade: Grade,
    pub(crate) tokens: Option<Tokens>,
    pub(crate) cost_usd: Option<f64>,
    pub(crate) seconds: f64,
    pub(crate) judge_tokens: Option<Tokens>,
    /// The folder of the judge's call, which sessions with the same answer share.
    pub(crate) judge_evidence: Option<String>,
    pub(crate) model: Option<String>,
    pub(crate) cli_version: Option<String>,
    /// Whether an earlier run paid for it.
    pub(crate) reused: bool,
    /// Whether it was obtained elsewhere and entered with `skilltest record`.
    pub(crate) recorded: bool,
    /// Its folder in the store, from the project root. `None` where no session started.
    pub(crate) evidence: Option<String>,
    /// Clipped, as are the steps. The evidence has all of both.
    pub(crate) answer: String,
    pub(crate) steps: Vec<String>,
}

impl SessionRecord {
    pub(super) fn faulted(fault: Fault) -> Self {
        Self { fault: Some(fault), ..Self::default() }
    }

    pub(crate) fn status(&self) -> Status {
        if self.fault.is_some() { Status::Error } else { Status::of(&self.grade.checks) }
    }
}

impl ArmRecord {
    /// The sessions that passed or failed.
    pub(crate) fn graded(&self) -> impl Iterator<Item = &SessionRecord> {
        self.sessions.iter().filter(|session| session.status() != Status::Error)
    }

    pub(crate) fn tally(&self) -> Tally {
        self.graded().map(|session| session.status() == Status::Pass).collect()
    }

    /// Whether each session passed the checks that count. `None` is an error.
    pub(crate) fn passes(&self, counts: impl Fn(&Checked) -> bool) -> Vec<Option<bool>> {
        let passed = |session: &SessionRecord| match (
            session.status(),
            Status::of(session.grade.checks.iter().filter(|check| counts(check))),
        ) {
            (Status::Error, _) | (_, Status::Error) => None,
            (_, status) => Some(status == Status::Pass),
        };
        self.sessions.iter().map(passed).collect()
    }

    pub(crate) fn errors(&self) -> usize {
        self.sessions.len() - self.graded().count()
    }

    /// Summed over the graded sessions. Unknown if that of any one is.
    pub(crate) fn tokens(&self) -> Option<Tokens> {
        self.graded().next()?;
        self.graded().map(|session| session.tokens).sum()
    }

    /// The mean over the graded sessions that have the figure.
    pub(crate) fn mean(&self, figure: impl Fn(&SessionRecord) -> Option<f64>) -> Option<f64> {
        let (sum, count) =
            self.graded().filter_map(figure).fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
        (count > 0.0).then(|| sum / count)
    }

    pub(crate) fn mean_tokens(&self) -> Option<f64> {
        self.mean(|session| session.tokens.map(|tokens| tokens.total() as f64))
    }
}

impl CellRecord {
    pub(crate) fn is_scripted(&self) -> bool {
        self.host == SCRIPTED
    }

    /// Why the design's table makes this test red, errors aside.
    pub(crate) fn shortfall(&self) -> Option<String> {
        let tally = self.arm.tally();
        let rate = tally.rate().filter(|_| self.gates)?;
        let sequential = !matches!(self.runs, Runs::Fixed(_));
        let needed = self.min_pass_rate.unwrap_or(if sequential { 0.0 } else { 1.0 });
        let passed = format!("passed {} of {}", tally.passed, tally.runs);
        let worse_than = self
            .reference
            .as_ref()
            .filter(|reference| sequential && Pair::new(reference, &self.arm).verdict(self.runs) == Verdict::Worse);
        if let Some(reference) = worse_than {
            let theirs = reference.tally();
            Some(format!("worse than {}: {passed}, against {} of {}", reference.name, theirs.passed, theirs.runs))
        } else if rate < needed {
            Some(if needed < 1.0 { format!("{passed}, below the min_pass_rate of {needed}") } else { passed })
        } else {
            (sequential && tally.passed == 0).then_some(passed)
        }
    }
}

impl Record {
    /// Anything but a pass is a red test.
    pub(crate) fn status(&self) -> Status {
        match &self.finding {
            Finding::Invalid(_) | Finding::Fault(_) => Status::Error,
            Finding::Cell(cell) | Finding::Wrong(cell)
                if cell.reference.iter().chain([&cell.arm]).any(|arm| arm.errors() > 0) =>
            {
                Status::Error
            }
            Finding::Cell(cell) if cell.shortfall().is_some() => Status::Fail,
            Finding::Wrong(cell) if cell.arm.tally().passed > 0 => Status::Fail,
            Finding::Contract(breaches) if !breaches.is_empty() => Status::Fail,
            Finding::Cell(_) | Finding::Wrong(_) | Finding::Contract(_) => Status::Pass,
        }
    }
}
