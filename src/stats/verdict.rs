//! What a comparison concludes, and the error rates that every verdict keeps to.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The most often that equal arms may be called worse, and again better.
pub(super) const FALSE_ALARMS: f64 = 0.05;
/// The least often that a change of a stated size must be seen.
pub(super) const POWER: f64 = 0.8;
/// The change in pass rate that `same` and `not-worse` speak of.
pub(super) const CHANGE: f64 = 0.5;

/// How an arm compares with its reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Verdict {
    Worse,
    Better,
    /// No drop of 0.5 in the pass rate.
    NotWorse,
    /// No change of 0.5 in the pass rate, either way.
    Same,
    /// Too few sessions to tell.
    Unknown,
    /// Both arms are the same bytes, so there is nothing to test.
    Identical,
}

impl Verdict {
    /// `Worse`, `Better` or `Unknown`, from two one-sided p-values.
    pub(super) fn from_p_values(p_worse: f64, p_better: f64) -> Self {
        if significant(p_worse) {
            Self::Worse
        } else if significant(p_better) {
            Self::Better
        } else {
            Self::Unknown
        }
    }
}

/// Small counts give p-values of exactly 1/20, which rounding must not push over the line.
pub(super) fn significant(p_value: f64) -> bool {
    p_value <= FALSE_ALARMS + 1e-12
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Worse => "worse",
            Self::Better => "better",
            Self::NotWorse => "not-worse",
            Self::Same => "same",
            Self::Unknown => "unknown",
            Self::Identical => "identical",
        })
    }
}
