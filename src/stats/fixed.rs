//! Exact tests for a number of sessions that was fixed before any ran.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use super::distribution::Distribution;
use super::tally::Tally;
use super::verdict::{CHANGE, POWER, Verdict, significant};

/// Up to this many sessions in both arms, Boschloo's test is worth its cost: it saves about two
/// sessions an arm. Beyond, Fisher's p-value, which is never smaller, stands in for it.
const UNCONDITIONAL_UP_TO: usize = 60;

/// The outcome of an exact test. Both p-values are one-sided.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Exact {
    pub(crate) verdict: Verdict,
    pub(crate) p_worse: f64,
    pub(crate) p_better: f64,
}

/// Compares two arms on one scenario: `Worse`, `Better`, `Same` or `Unknown`.
///
/// Not valid for tallies at which a sequential rule stopped.
pub(crate) fn exact(reference: Tally, arm: Tally) -> Exact {
    let (p_worse, p_better) = (p_lower(reference, arm), p_lower(arm, reference));
    let verdict = match Verdict::from_p_values(p_worse, p_better) {
        Verdict::Unknown if rules_out_drop(reference, arm) && rules_out_drop(arm, reference) => Verdict::Same,
        verdict => verdict,
    };
    Exact { verdict, p_worse, p_better }
}

/// Compares (reference, arm) over a fixed set of scenarios: `Worse`, `Better` or `Unknown`.
///
/// This is the exact Cochran-Mantel-Haenszel test. It speaks of these scenarios only; `paired`
/// speaks of scenarios like them.
pub(crate) fn stratified(pairs: &[(Tally, Tally)]) -> Exact {
    let mut passes = Distribution::binomial(0, 0.0);
    let mut observed = 0;
    for &(reference, arm) in pairs {
        passes = passes.plus(&arm_passes_by_chance(reference, arm));
        observed += arm.passed as usize;
    }
    let (p_worse, p_better) = (passes.at_most(observed), passes.at_least(observed));
    Exact { verdict: Verdict::from_p_values(p_worse, p_better), p_worse, p_better }
}

/// The smallest drop in pass rate, rounded up to 0.01, that `exact` calls worse at least 80% of
/// the time, whatever rate it drops from.
pub(crate) fn detectable_drop(runs_per_arm: u32) -> Option<f64> {
    // A report asks once a cell, and nearly always about the same size.
    static KNOWN: Mutex<BTreeMap<u32, Option<f64>>> = Mutex::new(BTreeMap::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    *known.entry(runs_per_arm).or_insert_with(|| {
        let limits = worse_below(runs_per_arm);
        let drops: Vec<f64> = (1..=100).map(|percent| f64::from(percent) / 100.0).collect();
        let missed = drops
            .partition_point(|&drop| chances_below(&limits, runs_per_arm as usize, drop).any(|power| power < POWER));
        drops.get(missed).copied()
    })
}

/// For each number of reference passes, the number of passes below which the arm is worse.
fn worse_below(runs: u32) -> Vec<usize> {
    let tally = |passed| Tally { passed, runs };
    let mut limit = 0;
    (0..=runs)
        .map(|reference| {
            while significant(p_lower(tally(reference), tally(limit))) {
                limit += 1;
            }
            limit as usize
        })
        .collect()
}

/// The chance that the arm's passes fall below the limit for the reference's passes, at each of
/// 101 evenly spread pairs of rates that are `drop` apart.
fn chances_below(limits: &[usize], arm_runs: usize, drop: f64) -> impl Iterator<Item = f64> {
    (0..=100).map(move |step| {
        let rate = (1.0 - drop) * f64::from(step) / 100.0;
        let arm_below = Distribution::binomial(arm_runs, rate).below();
        Distribution::binomial(limits.len() - 1, (rate + drop).min(1.0))
            .mean_of(limits.iter().map(|&limit| arm_below[limit]))
    })
}

/// Whether an arm that had dropped by `CHANGE` would seldom do this well against the reference.
fn rules_out_drop(reference: Tally, arm: Tally) -> bool {
    let (Some(reference_rate), Some(arm_rate)) = (reference.rate(), arm.rate()) else {
        return false;
    };
    // Hoeffding's bound settles large samples without summing anything.
    let gap = (arm_rate - reference_rate + CHANGE).max(0.0);
    let scale = 1.0 / f64::from(reference.runs) + 1.0 / f64::from(arm.runs);
    if significant((-2.0 * gap * gap / scale).exp()) {
        return true;
    }
    // In whole numbers, so that an equal difference of rates compares as equal.
    let (reference_runs, arm_runs) = (i64::from(reference.runs), i64::from(arm.runs));
    let lead = i64::from(arm.passed) * reference_runs - i64::from(reference.passed) * arm_runs;
    let as_good: Vec<usize> = (0..=reference_runs)
        .map(|passed| (lead + passed * arm_runs + reference_runs - 1).div_euclid(reference_runs))
        .map(|passes| passes.clamp(0, arm_runs + 1) as usize)
        .collect();
    chances_below(&as_good, arm.runs as usize, CHANGE).all(|less| significant(1.0 - less))
}

/// The arm's passes if the passes of both arms were dealt out at random.
fn arm_passes_by_chance(reference: Tally, arm: Tally) -> Distribution {
    let passes = (reference + arm).passed as usize;
    Distribution::hypergeometric(arm.runs as usize, reference.runs as usize, passes)
}

/// The one-sided p-value for the arm's pass rate being the lower.
fn p_lower(reference: Tally, arm: Tally) -> f64 {
    let fisher = arm_passes_by_chance(reference, arm).at_most(arm.passed as usize);
    let sessions = (reference + arm).runs as usize;
    if sessions > UNCONDITIONAL_UP_TO {
        return fisher;
    }
    // Boschloo: the greatest chance, over a common pass rate, of a Fisher p-value this small.
    // Given each total of passes that chance is free of the rate, so these are the coefficients
    // of a Bernstein polynomial in it.
    let as_extreme: Vec<f64> = (0..=sessions)
        .map(|passes| {
            Distribution::hypergeometric(arm.runs as usize, reference.runs as usize, passes)
                .below()
                .into_iter()
                .rfind(|&tail| tail <= fisher * (1.0 + 1e-10))
                .unwrap_or(0.0)
        })
        .collect();
    peak(as_extreme, 0.0).min(fisher)
}

/// The maximum of a Bernstein polynomial on its interval, or `floor` if that is greater.
///
/// The polynomial meets its end coefficients and never exceeds its greatest, so halving the
/// interval finds the true maximum, which a grid could miss.
fn peak(mut right: Vec<f64>, floor: f64) -> f64 {
    let degree = right.len() - 1;
    let floor = floor.max(right[0]).max(right[degree]);
    if right.iter().all(|&coefficient| coefficient <= floor * (1.0 + 1e-9)) {
        return floor;
    }
    let mut left = vec![right[0]];
    for width in (1..=degree).rev() {
        for k in 0..width {
            right[k] = (right[k] + right[k + 1]) / 2.0;
        }
        left.push(right[0]);
    }
    peak(right, peak(left, floor))
}
