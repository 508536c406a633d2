//! What grading found. These types are also part of a run's records.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::suite::Location;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Pass,
    Fail,
    /// Nothing was learned.
    Error,
}

impl Status {
    /// One definite failure fails. Otherwise one unknown, or no check that ran, is an error.
    pub(crate) fn of<'a>(checks: impl IntoIterator<Item = &'a Checked>) -> Self {
        let outcomes: Vec<Outcome> = checks.into_iter().map(|check| check.outcome).collect();
        if outcomes.contains(&Outcome::Fail) {
            Self::Fail
        } else if outcomes.contains(&Outcome::Unknown) || !outcomes.contains(&Outcome::Pass) {
            Self::Error
        } else {
            Self::Pass
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Outcome {
    Pass,
    Fail,
    /// The evidence cannot decide it.
    Unknown,
    /// It does not apply here, as a judge does not on the scripted host.
    NotRun,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Grade {
    pub(crate) checks: Vec<Checked>,
    pub(crate) claims: Vec<Claim>,
    /// The choices that the answer declares, by the names that the scenario asks for.
    pub(crate) decisions: IndexMap<String, String>,
    pub(crate) judged: Vec<JudgeVerdict>,
    /// Whether the host loaded the skill by itself, where a check asks and the evidence tells.
    pub(crate) triggered: Option<bool>,
}

impl Grade {
    /// The mean of the judge's scores.
    pub(crate) fn score(&self) -> Option<f64> {
        (!self.judged.is_empty())
            .then(|| self.judged.iter().map(|verdict| verdict.score).sum::<f64>() / self.judged.len() as f64)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Checked {
    /// The check as written. It is the same in every session and arm, so it has no nonce in it.
    pub(crate) label: String,
    pub(crate) outcome: Outcome,
    /// What would have passed, as in "PLAN.md is read". Empty on a pass.
    pub(crate) expected: String,
    /// What the evidence shows instead, or why the check did not run. Empty on a pass; may have several lines.
    pub(crate) happened: String,
    /// Whether a trailer decided it, because the evidence could not.
    pub(crate) claimed: bool,
    /// False for an arm's own check, and for one on a file that this arm's skill lacks.
    pub(crate) comparable: bool,
    /// Where it was written. Only where it failed or is unknown.
    pub(crate) location: Option<Location>,
}

/// One item of a trailer, against the trace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Claim {
    /// As in `FILES_READ`.
    pub(crate) trailer: String,
    pub(crate) text: String,
    pub(crate) mark: Mark,
    pub(crate) why: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Mark {
    Confirmed,
    Contradicted,
    Unverifiable,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct JudgeVerdict {
    /// The criterion's text. [`super::judge_verdicts`] leaves it empty, and grading fills it in.
    pub(crate) criterion: String,
    pub(crate) pass: bool,
    /// From 0 to 100.
    pub(crate) score: f64,
    pub(crate) reason: String,
}
