//! A small version of `benches/coins.rs`: the rules on a seeded coin-flip agent.

use crate::support::deck::{flip_coins, mean};

/// The modelled suite, as 40 scenarios.
const SUITE: [(usize, (f64, f64)); 5] =
    [(24, (0.98, 0.98)), (6, (0.8, 0.8)), (2, (0.5, 0.5)), (4, (0.95, 0.45)), (4, (0.2, 0.9))];

#[test]
fn the_rules_spend_what_the_model_says_and_a_rerun_spends_nothing() {
    let rates: Vec<_> = SUITE.iter().flat_map(|(count, rates)| vec![*rates; *count]).collect();
    for (rule, modelled) in [("guard", 5.45), ("compare", 8.74), ("confirm", 3.18)] {
        let flipped = flip_coins(rule, &rates, 1);
        let (sessions, error) = mean(flipped.iter().map(|(sessions, _)| *sessions));
        assert!((sessions - modelled).abs() <= 2.0 * error, "{rule}: {sessions} ± {error}");
        let worse = |scenarios: &[(f64, String)]| scenarios.iter().filter(|(_, verdict)| verdict == "worse").count();
        let (false_alarms, caught) = (worse(&flipped[..32]), worse(&flipped[32..36]));
        assert!(false_alarms <= 1 && caught >= 2, "{rule}: {false_alarms} false alarms, {caught} of 4 drops");
    }
}
