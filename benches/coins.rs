//! A seeded coin-flip agent through the real binary, against the exact figures of `docs/statistics.md`.
//! It fails where the two are more than four standard errors apart. Words after `--` choose among the rules.
#![allow(dead_code, reason = "the library's private modules are included whole")]

mod measure;
#[path = "../src/stats/model.rs"]
mod model;
#[path = "../src/stats/sequential.rs"]
mod sequential;
#[path = "../src/stats/tally.rs"]
mod tally;
#[path = "../src/stats/verdict.rs"]
mod verdict;

use measure::support::deck::{flip_coins, mean};
use model::{Rates, SUITE};
use sequential::{Rule, confirm_endings};
use verdict::Verdict;

/// In the modelled suite.
const SCENARIOS: f64 = 1000.0;
/// For each chance of a verdict.
const TRIALS: usize = 500;
const CHANCES: [(Rates, Verdict, &str); 4] = [
    ((0.8, 0.8), Verdict::Worse, "worse"),
    ((0.95, 0.45), Verdict::Worse, "worse"),
    ((0.8, 0.8), Verdict::Better, "better"),
    ((0.45, 0.95), Verdict::Better, "better"),
];

fn row(rule: &str, what: &str, (measured, error): (f64, f64), exact: f64) {
    println!("| `{rule}` | {what} | {measured:.3} ± {error:.3} | {exact:.3} |");
    assert!((measured - exact).abs() <= 4.0 * error);
}

fn main() {
    if !measure::is_benchmarking() {
        return;
    }
    println!("| Rule | | Simulated, ± one standard error | Exact |\n|---|---|---|---|");
    let suite: Vec<Rates> =
        SUITE.iter().flat_map(|(share, rates)| vec![*rates; (share * SCENARIOS).round() as usize]).collect();
    let rules =
        [("guard", Rule::Guard.endings()), ("compare", Rule::Compare.endings()), ("confirm", confirm_endings())];
    for (seed, (rule, endings)) in (0..).step_by(10).zip(rules).filter(|(_, (rule, _))| measure::is_chosen(rule)) {
        let (reference, arm) = endings.suite_sessions();
        let flipped = flip_coins(rule, &suite, seed);
        row(rule, "sessions per scenario", mean(flipped.iter().map(|(sessions, _)| *sessions)), reference + arm);
        for (seed, (rates, verdict, word)) in (seed + 1..).zip(CHANCES) {
            let exact = endings.mean(rates, |ending| f64::from(ending.verdict == verdict));
            if exact > 0.0 {
                let flipped = flip_coins(rule, &[rates; TRIALS], seed);
                let share = mean(flipped.iter().map(|(_, found)| f64::from(found == word)));
                row(rule, &format!("`{word}` at {rates:?}"), share, exact);
            }
        }
    }
    println!("Each rerun started no session, and gave the same verdicts.");
}
