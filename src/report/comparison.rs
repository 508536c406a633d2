//! How an arm differs from its reference: on one scenario, and across the suite.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde::Serialize;

use super::Row;
use crate::grade::Outcome;
use crate::run::{ArmRecord, Pair};
use crate::stats::{self, Paired, Tally, Verdict};
use crate::suite::Runs;

pub(crate) struct Comparison<'a> {
    pub(super) pair: Pair<'a>,
    pub(super) verdict: Verdict,
    /// On the checks that both arms share.
    pub(super) before: Tally,
    pub(super) after: Tally,
    pub(super) flips: Vec<Flip<'a>>,
    pub(super) decisions: Vec<ChangedDecision<'a>>,
    /// In mean tokens a session.
    pub(super) token_difference: Option<f64>,
}

/// A check that passes at another rate than in the reference.
#[derive(Serialize)]
pub(super) struct Flip<'a> {
    pub(super) check: &'a str,
    pub(super) before: Tally,
    pub(super) after: Tally,
}

#[derive(Serialize)]
pub(super) struct ChangedDecision<'a> {
    pub(super) name: &'a str,
    pub(super) before: String,
    pub(super) after: String,
}

impl<'a> Comparison<'a> {
    pub(super) fn new(reference: &'a ArmRecord, arm: &'a ArmRecord, runs: Runs) -> Self {
        let pair = Pair::new(reference, arm);
        let by_check = |arm: &'a ArmRecord| {
            let mut tallies = IndexMap::<&str, Tally>::new();
            for check in arm
                .graded()
                .flat_map(|session| pair.checks(session))
                .filter(|check| matches!(check.outcome, Outcome::Pass | Outcome::Fail))
            {
                let tally = tallies.entry(&check.label).or_default();
                *tally = *tally + Tally::from(check.outcome == Outcome::Pass);
            }
            tallies
        };
        let theirs = by_check(reference);
        let flip = |(check, after): (&'a str, Tally)| {
            theirs.get(check).filter(|before| before.rate() != after.rate()).map(|before| Flip {
                check,
                before: *before,
                after,
            })
        };
        let names: BTreeSet<&str> = reference
            .graded()
            .chain(arm.graded())
            .flat_map(|session| session.grade.decisions.keys().map(String::as_str))
            .collect();
        let decision = |name| {
            let (before, after) = (choices(reference, name), choices(arm, name));
            (!before.is_empty() && !after.is_empty() && before != after).then_some(ChangedDecision {
                name,
                before,
                after,
            })
        };
        Self {
            verdict: pair.verdict(runs),
            before: pair.tally(reference),
            after: pair.tally(arm),
            flips: by_check(arm).into_iter().filter_map(flip).collect(),
            decisions: names.into_iter().filter_map(decision).collect(),
            token_difference: arm.mean_tokens().zip(reference.mean_tokens()).map(|(after, before)| after - before),
            pair,
        }
    }

    /// Whether the pass rate moved, over too few sessions to tell it from noise.
    pub(super) fn is_unconfirmed(&self) -> bool {
        self.verdict == Verdict::Unknown
            && self.before.rate().zip(self.after.rate()).is_some_and(|(before, after)| before != after)
    }

    /// The rule that would settle it.
    pub(super) fn settled_by(&self) -> Runs {
        if self.after.rate() < self.before.rate() { Runs::Guard } else { Runs::Compare }
    }

    /// Whether the pass rate moved, in all or on one check.
    pub(super) fn is_flipped(&self) -> bool {
        let moved = self.before.rate().zip(self.after.rate()).is_some_and(|(before, after)| before != after);
        moved || !self.flips.is_empty()
    }
}

/// A rule stops on what it sees, so under one only the first sessions are a fair sample.
pub(super) fn fair_sessions(runs: Runs) -> usize {
    if let Runs::Fixed(count) = runs { count as usize } else { 1 }
}

/// The arm's pass rate less the reference's.
pub(super) fn fair_difference(pair: &Pair<'_>, runs: Runs) -> Option<f64> {
    let both = pair.passes(pair.reference).into_iter().zip(pair.passes(pair.arm)).take(fair_sessions(runs));
    let (before, after): (Vec<bool>, Vec<bool>) = both.filter_map(|(before, after)| before.zip(after)).unzip();
    Some(Tally::from_iter(after).rate()? - Tally::from_iter(before).rate()?)
}

/// One word for many scenarios: the suite's verdict where it has one, else what holds on each of them.
pub(super) fn overall(verdicts: &[Verdict], suite: Verdict) -> Verdict {
    let mut tested = verdicts.iter().filter(|verdict| **verdict != Verdict::Identical);
    match tested.next() {
        None => Verdict::Identical,
        Some(_) if suite != Verdict::Unknown => suite,
        Some(first) if tested.all(|verdict| verdict == first) => *first,
        Some(_) if verdicts.contains(&Verdict::Unknown) || verdicts.contains(&Verdict::Worse) => Verdict::Unknown,
        Some(_) => Verdict::NotWorse,
    }
}

/// An arm's choices on one decision, as in `ship`, or `blocked ×2, ship ×1` where they differ.
fn choices(arm: &ArmRecord, name: &str) -> String {
    let mut counts = BTreeMap::<&str, usize>::new();
    for session in arm.graded() {
        *counts.entry(session.grade.decisions.get(name).map_or("undeclared", String::as_str)).or_default() += 1;
    }
    let word = |(choice, count): (&&str, &usize)| {
        if counts.len() == 1 { (*choice).to_owned() } else { format!("{choice} ×{count}") }
    };
    counts.iter().map(word).collect::<Vec<_>>().join(", ")
}

/// One arm against its reference on one host, with the scenario as the unit.
pub(crate) struct SuiteComparison<'a> {
    pub(super) host: &'a str,
    pub(super) arm: &'a str,
    pub(super) against: &'a str,
    pub(super) paired: Paired,
    pub(super) gates: bool,
    /// The arm's tokens over the reference's, on the scenarios where both are known.
    pub(super) token_ratio: Option<f64>,
}

/// The mean tokens of the arm, and of the reference.
type BothTokens = (f64, f64);

/// Scripts are not samples, and identical arms are not a comparison, so both are left out.
pub(super) fn across_suite<'a>(rows: &[Row<'a>]) -> Vec<SuiteComparison<'a>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for row in rows.iter().filter(|row| !row.is_scripted()) {
        if let Some(comparison) = row.comparison.as_ref().filter(|comparison| comparison.verdict != Verdict::Identical)
            && let Some(difference) = fair_difference(&comparison.pair, row.cell.runs)
        {
            let Pair { reference, arm, .. } = comparison.pair;
            groups.entry((row.cell.host.as_str(), arm.name.as_str(), reference.name.as_str())).or_default().push((
                difference,
                row.cell.gates,
                arm.mean_tokens().zip(reference.mean_tokens()),
            ));
        }
    }
    let compare = |((host, arm, against), scenarios): (_, Vec<(f64, bool, Option<BothTokens>)>)| {
        let (after, before) = scenarios
            .iter()
            .filter_map(|(.., tokens)| *tokens)
            .fold((0.0, 0.0), |sum, tokens| (sum.0 + tokens.0, sum.1 + tokens.1));
        let paired = stats::paired(&scenarios.iter().map(|(difference, ..)| *difference).collect::<Vec<_>>());
        SuiteComparison {
            host,
            arm,
            against,
            paired,
            gates: scenarios.iter().all(|(_, gates, _)| *gates),
            token_ratio: (before > 0.0).then(|| after / before),
        }
    };
    groups.into_iter().map(compare).collect()
}

/// What size of change the verdicts can see, for each `runs` in use.
pub(super) fn sensitivity(rows: &[Row<'_>]) -> Vec<String> {
    let compared = rows.iter().filter(|row| {
        !row.is_scripted() && row.comparison.as_ref().is_some_and(|comparison| comparison.verdict != Verdict::Identical)
    });
    let in_use: BTreeMap<String, Runs> = compared.map(|row| (row.cell.runs.to_string(), row.cell.runs)).collect();
    let sees = |runs| match runs {
        Runs::Fixed(count) => match stats::detectable_drop(count) {
            Some(drop) => format!(
                "sees a drop of {:.0} points in a scenario's pass rate 4 times in 5, and may miss a smaller one",
                drop * 100.0
            ),
            None => "is too few to tell any change in one scenario from noise".to_owned(),
        },
        Runs::Guard => {
            "sees a drop of 50 points in a scenario's pass rate 4 times in 5, and may miss a smaller one".to_owned()
        }
        Runs::Compare => {
            "sees a change of 50 points in a scenario's pass rate 4 times in 5, and may miss a smaller one".to_owned()
        }
        Runs::Confirm => "sees a drop of 50 points in a scenario's pass rate only about half the time".to_owned(),
    };
    in_use.into_iter().map(|(name, runs)| format!("`runs: {name}` {}.", sees(runs))).collect()
}
