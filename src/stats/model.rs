//! What a sequential rule does when the true pass rates are known, computed exactly.

use std::collections::BTreeMap;

use super::sequential::Next;
use super::tally::Tally;
use super::verdict::Verdict;

/// True pass rates of (reference, arm).
pub(super) type Rates = (f64, f64);

/// The modelled suite, as shares of its scenarios: most are steady, some flaky, a few changed.
pub(super) const SUITE: [(f64, Rates); 5] =
    [(0.60, (0.98, 0.98)), (0.15, (0.8, 0.8)), (0.05, (0.5, 0.5)), (0.10, (0.95, 0.45)), (0.10, (0.2, 0.9))];

/// One place where a rule stops.
pub(super) struct Ending {
    pub(super) reference: Tally,
    pub(super) arm: Tally,
    #[allow(dead_code, reason = "the tests and the benchmark read it, to work out the error rates")]
    pub(super) verdict: Verdict,
    /// How many orders of passes and failures lead here.
    paths: f64,
}

/// Every place where a rule stops.
pub(super) struct Endings(pub(super) Vec<Ending>);

impl Endings {
    /// Follows `rule` through every result, asking it once about each state that it can reach.
    pub(super) fn of(mut rule: impl FnMut(Tally, Tally) -> Next) -> Self {
        // A session only raises this key, so all paths into a state are counted before it is left.
        let key = |reference: Tally, arm: Tally| [reference.runs, arm.runs, reference.passed, arm.passed];
        let empty = Tally::default();
        let mut open = BTreeMap::from([(key(empty, empty), (empty, empty, 1.0))]);
        let mut endings = Vec::new();
        while let Some((_, (reference, arm, paths))) = open.pop_first() {
            let results = [true, false].map(Tally::from);
            let after = match rule(reference, arm) {
                Next::RunReference => results.map(|result| (reference + result, arm)),
                Next::RunArm => results.map(|result| (reference, arm + result)),
                Next::Stop(verdict) => {
                    endings.push(Ending { reference, arm, verdict, paths });
                    continue;
                }
            };
            for (reference, arm) in after {
                open.entry(key(reference, arm)).or_insert((reference, arm, 0.0)).2 += paths;
            }
        }
        Self(endings)
    }

    /// The expected `value` of the ending, at these rates.
    pub(super) fn mean(&self, (reference, arm): Rates, value: impl Fn(&Ending) -> f64) -> f64 {
        let chance = |it: &Ending| it.paths * likelihood(it.reference, reference) * likelihood(it.arm, arm);
        self.0.iter().map(|it| value(it) * chance(it)).sum()
    }

    /// Mean sessions of (reference, arm) for a scenario of the modelled suite.
    pub(super) fn suite_sessions(&self) -> (f64, f64) {
        let over_suite =
            |runs: fn(&Ending) -> f64| SUITE.iter().map(|&(share, rates)| share * self.mean(rates, runs)).sum();
        (over_suite(|it| it.reference.runs.into()), over_suite(|it| it.arm.runs.into()))
    }
}

/// The chance of one particular order of these passes and failures.
pub(super) fn likelihood(tally: Tally, rate: f64) -> f64 {
    rate.powi(tally.passed as i32) * (1.0 - rate).powi(tally.failed() as i32)
}
