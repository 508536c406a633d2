//! The error rates of a sequential rule, for the tests and the benchmark.

use super::model::{Endings, Rates};
use super::verdict::{CHANGE, Verdict};

/// Equal rates from 0 to 1, in `steps` steps.
pub(super) fn unchanged(steps: u32) -> impl Iterator<Item = Rates> {
    apart(0.0, steps)
}

/// The changes of 0.5 that `verdict` should report, in `steps` steps.
pub(super) fn changed(verdict: Verdict, steps: u32) -> impl Iterator<Item = Rates> {
    apart(CHANGE, steps).map(move |(high, low)| match verdict {
        Verdict::Better => (low, high),
        _ => (high, low),
    })
}

fn apart(gap: f64, steps: u32) -> impl Iterator<Item = Rates> {
    (0..=steps).map(move |step| {
        let low = (1.0 - gap) * f64::from(step) / f64::from(steps);
        (low + gap, low)
    })
}

impl Endings {
    pub(super) fn chance(&self, verdict: Verdict, rates: Rates) -> f64 {
        self.mean(rates, |ending| f64::from(ending.verdict == verdict))
    }

    /// The greatest chance of `verdict` between equal arms, over rates 0.001 apart.
    pub(super) fn false_alarms(&self, verdict: Verdict) -> f64 {
        unchanged(1000).map(|rates| self.chance(verdict, rates)).fold(0.0, f64::max)
    }

    /// The least chance of `verdict` after a change of 0.5 that way, over rates 0.001 apart.
    pub(super) fn power(&self, verdict: Verdict) -> f64 {
        changed(verdict, 500).map(|rates| self.chance(verdict, rates)).fold(1.0, f64::min)
    }
}
