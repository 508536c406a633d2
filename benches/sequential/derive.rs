//! Finds a rule that meets the error limits with few sessions.
//!
//! Put a price on each kind of error at each pair of true rates, and backward induction gives the
//! rule with the least sessions plus priced errors. The prices then move until the limits hold.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::model::{Endings, Rates, SUITE, likelihood};
use crate::sequential::{LETTERS, Next, Rule};
use crate::tally::Tally;
use crate::targets::{changed, unchanged};
use crate::verdict::{CHANGE, FALSE_ALARMS, POWER, Verdict};

const MOST_RUNS: u32 = 20;
/// The number of tallies with at most `MOST_RUNS` sessions.
const TALLIES: usize = ((MOST_RUNS + 1) * (MOST_RUNS + 2) / 2) as usize;
/// An arm that never passed is red whatever the verdict, so only `worse` may end the sampling
/// sooner than this for it. An arm that passes half the time fails this many in a row 3% of the time.
const FAILURES_FOR_NEVER: u32 = 5;
/// What a session costs at each of the priced rates, so that no rule dawdles outside the suite.
const OFF_SUITE_WEIGHT: f64 = 0.002;
/// Rules change in jumps, so prices that aim at the limits circle them without meeting all at once.
/// They aim this far inside, as a share of each limit, and then ever closer.
const FIRST_MARGIN: f64 = 0.15;
const ROUNDS: u32 = 3000;

/// The verdicts whose errors are limited, and the verdict for no change.
pub(crate) fn verdicts(rule: Rule) -> (&'static [Verdict], Verdict) {
    match rule {
        Rule::Guard => (&[Verdict::Worse], Verdict::NotWorse),
        Rule::Compare => (&[Verdict::Worse, Verdict::Better], Verdict::Same),
    }
}

/// The text of the cheapest table found that meets the limits.
pub(crate) fn table(rule: Rule) -> String {
    let alarms = verdicts(rule).0;
    let mut limits = Vec::new();
    for &verdict in alarms {
        let limit = |due| move |rates| Limit { verdict, due, rates, price: 1.0 };
        limits.extend(unchanged(20).map(limit(false)));
        limits.extend(changed(verdict, 10).map(limit(true)));
    }
    let off_suite = limits.iter().map(|limit| (OFF_SUITE_WEIGHT, limit.rates));
    let session = weigh(SUITE.into_iter().chain(off_suite));
    let mut best = (f64::INFINITY, None);
    for round in 0..ROUNDS {
        let policy = Policy::cheapest(rule, &session, &limits);
        let endings = Endings::of(|reference, arm| policy.next(reference, arm));
        let mut within = true;
        let pace = 0.1 + 0.5 / (1.0 + f64::from(round) / 100.0);
        let margin = FIRST_MARGIN * (1.0 - f64::from(round) / f64::from(ROUNDS));
        for limit in &mut limits {
            let excess = limit.excess(&endings);
            within &= excess <= 0.0;
            limit.price = (limit.price * (1.0 + pace * (excess + margin).min(1.0))).max(1e-6);
        }
        let (reference, arm) = endings.suite_sessions();
        let holds = |&it: &Verdict| endings.false_alarms(it) <= FALSE_ALARMS && endings.power(it) >= POWER;
        if within && reference + arm < best.0 && alarms.iter().all(holds) {
            best = (reference + arm, Some(policy));
        }
    }
    best.1.expect("some rule meets the limits").render()
}

/// A bound on how often `verdict` is given wrongly at these rates, or missed where it is `due`.
struct Limit {
    verdict: Verdict,
    due: bool,
    rates: Rates,
    price: f64,
}

impl Limit {
    /// How far the errors are over the bound, as a share of it.
    fn excess(&self, endings: &Endings) -> f64 {
        let given = endings.chance(self.verdict, self.rates);
        if self.due { (1.0 - given) / (1.0 - POWER) - 1.0 } else { given / FALSE_ALARMS - 1.0 }
    }
}

/// Every tally, in the order of `position`.
fn tallies() -> impl DoubleEndedIterator<Item = Tally> {
    (0..=MOST_RUNS).flat_map(|runs| (0..=runs).map(move |passed| Tally { passed, runs }))
}

fn position(tally: Tally) -> usize {
    (tally.runs * (tally.runs + 1) / 2 + tally.passed) as usize
}

fn state(reference: Tally, arm: Tally) -> usize {
    position(reference) * TALLIES + position(arm)
}

/// For each state, the weighted sum of the chances of one path to it at each pair of rates.
fn weigh(points: impl Iterator<Item = (f64, Rates)>) -> Vec<f64> {
    let mut sums = vec![0.0; TALLIES * TALLIES];
    for (weight, (reference_rate, arm_rate)) in points {
        let arms: Vec<f64> = tallies().map(|arm| likelihood(arm, arm_rate)).collect();
        for (row, reference) in sums.chunks_mut(TALLIES).zip(tallies()) {
            let weight = weight * likelihood(reference, reference_rate);
            row.iter_mut().zip(&arms).for_each(|(sum, arm)| *sum += weight * arm);
        }
    }
    sums
}

/// No verdict may go against what the reader sees in the counts.
fn may_stop(verdict: Verdict, reference: Tally, arm: Tally) -> bool {
    match verdict {
        Verdict::Worse => arm.rate() < reference.rate(),
        Verdict::Better => arm.rate() > reference.rate(),
        _ if arm.passed == 0 => arm.runs >= FAILURES_FOR_NEVER,
        // One path that alone misses too many drops is ruled out here; prices would flip around it.
        _ => likelihood(reference, 1.0) * likelihood(arm, 1.0 - CHANGE) <= 1.0 - POWER,
    }
}

/// A step for every state.
struct Policy(Vec<Next>);

impl Policy {
    fn cheapest(rule: Rule, session: &[f64], limits: &[Limit]) -> Self {
        let (alarms, calm) = verdicts(rule);
        let stops: Vec<(Verdict, Vec<f64>)> = [calm]
            .iter()
            .chain(alarms)
            .map(|&verdict| {
                let broken = limits.iter().filter(|it| (it.verdict == verdict) != it.due);
                (verdict, weigh(broken.map(|it| (it.price, it.rates))))
            })
            .collect();
        let mut costs = vec![f64::INFINITY; TALLIES * TALLIES];
        let mut steps = vec![Next::RunReference; TALLIES * TALLIES];
        let [pass, fail] = [true, false].map(Tally::from);
        for reference in tallies().rev().filter(|it| it.runs > 0) {
            for arm in tallies().rev().filter(|it| it.runs > 0) {
                let here = state(reference, arm);
                let mut best = (f64::INFINITY, Next::RunReference);
                let mut offer = |cost: f64, next| {
                    // Ties go to the earlier offer, however the sums were rounded.
                    if cost < best.0 * (1.0 - 1e-9) {
                        best = (cost, next);
                    }
                };
                for (verdict, errors) in &stops {
                    if may_stop(*verdict, reference, arm) {
                        offer(errors[here], Next::Stop(*verdict));
                    }
                }
                if reference.runs < MOST_RUNS {
                    let after = |result| costs[state(reference + result, arm)];
                    offer(session[here] + after(pass) + after(fail), Next::RunReference);
                }
                if arm.runs < MOST_RUNS {
                    let after = |result| costs[state(reference, arm + result)];
                    offer(session[here] + after(pass) + after(fail), Next::RunArm);
                }
                (costs[here], steps[here]) = best;
            }
        }
        Self(steps)
    }

    /// Each arm's own test takes its first session, so those two are never a choice.
    fn next(&self, reference: Tally, arm: Tally) -> Next {
        match (reference.runs, arm.runs) {
            (0, _) => Next::RunReference,
            (_, 0) => Next::RunArm,
            _ => self.0[state(reference, arm)],
        }
    }

    /// The states that the rule can reach, in the format that `sequential.rs` reads.
    fn render(&self) -> String {
        let mut rows: BTreeMap<_, BTreeMap<u32, String>> = BTreeMap::new();
        Endings::of(|reference, arm| {
            let next = self.next(reference, arm);
            if arm.runs > 0 {
                let row = rows.entry((reference.runs, reference.passed)).or_default();
                let letters = row.entry(arm.runs).or_default();
                let (letter, _) = LETTERS.iter().find(|(_, it)| *it == next).expect("a letter");
                // States come in order of the arm's passes.
                letters.push_str(&".".repeat(arm.passed as usize - letters.len()));
                letters.push(char::from(*letter));
            }
            next
        });
        let mut text = "# Written by `cargo bench --bench sequential -- --write`.\n".to_owned();
        for ((runs, passed), row) in rows {
            let steps: Vec<_> = row.iter().map(|(runs, it)| format!("{runs}:{it}")).collect();
            writeln!(text, "{passed}/{runs} {}", steps.join(" ")).expect("writing to a string");
        }
        text
    }
}
