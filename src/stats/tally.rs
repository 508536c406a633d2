//! Passes out of graded sessions.

use std::ops::Add;

use serde::{Deserialize, Serialize};

/// The 97.5th percentile of the standard normal distribution.
const Z: f64 = 1.959_963_984_540_054;

/// Passes out of graded sessions. Errors are in neither count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub(crate) passed: u32,
    pub(crate) runs: u32,
}

impl Tally {
    pub(crate) fn failed(self) -> u32 {
        self.runs - self.passed
    }

    /// The pass rate, if anything ran.
    pub(crate) fn rate(self) -> Option<f64> {
        (self.runs > 0).then(|| f64::from(self.passed) / f64::from(self.runs))
    }

    /// The 95% Wilson score interval of the pass rate, if anything ran.
    pub(crate) fn wilson(self) -> Option<(f64, f64)> {
        let rate = self.rate()?;
        let prior = Z * Z / f64::from(self.runs);
        // This form of the lower root is exactly 0 at a rate of 0, where the usual one rounds.
        let lower = |rate: f64| {
            let spread = (prior * (rate * (1.0 - rate) + prior / 4.0)).sqrt();
            rate * rate / (rate + prior / 2.0 + spread)
        };
        Some((lower(rate), 1.0 - lower(1.0 - rate)))
    }
}

impl Add for Tally {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { passed: self.passed + other.passed, runs: self.runs + other.runs }
    }
}

/// One session, which passed or failed.
impl From<bool> for Tally {
    fn from(passed: bool) -> Self {
        Self { passed: passed.into(), runs: 1 }
    }
}

impl FromIterator<bool> for Tally {
    fn from_iter<I: IntoIterator<Item = bool>>(sessions: I) -> Self {
        sessions.into_iter().map(Self::from).fold(Self::default(), Add::add)
    }
}
