//! The comparison across a suite, in which the scenario, not the repeat, is the unit.

use std::f64::consts::FRAC_PI_2;

use super::distribution::Distribution;
use super::verdict::Verdict;

/// Differences closer than this are equal but for rounding.
const ROUNDING: f64 = 1e-9;
/// Fewer scenarios than this all fall on one side more than 5% of the time, so a 95% interval
/// from them would rest on nothing but an assumed bell curve.
const FEWEST_FOR_INTERVAL: usize = 6;

/// An arm against its reference over many scenarios.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Paired {
    pub(crate) scenarios: usize,
    pub(crate) wins: usize,
    pub(crate) losses: usize,
    /// The mean difference; 0 with no scenarios.
    pub(crate) mean: f64,
    /// Student's 95% interval of the mean. `None` with too few scenarios, or no spread among them.
    pub(crate) interval: Option<(f64, f64)>,
    /// One-sided, by the exact sign test, as is `p_better`.
    pub(crate) p_worse: f64,
    pub(crate) p_better: f64,
    /// `Worse`, `Better` or `Unknown`.
    pub(crate) verdict: Verdict,
}

/// Compares by one difference (arm minus reference) a scenario, on any scale.
///
/// Equal arms must be as likely to win as to lose, so take each difference over equally many
/// sessions an arm, a number that does not depend on their results. Under a sequential rule that
/// is the first session of each.
pub(crate) fn paired(differences: &[f64]) -> Paired {
    let scenarios = differences.len();
    let wins = differences.iter().filter(|&&it| it > ROUNDING).count();
    let losses = differences.iter().filter(|&&it| it < -ROUNDING).count();
    // Not `sum`, which starts from a negative zero that would be printed with its sign.
    let mean = differences.iter().fold(0.0, |sum, it| sum + it) / scenarios.max(1) as f64;
    let by_chance = Distribution::binomial(wins + losses, 0.5);
    let (p_worse, p_better) = (by_chance.at_most(wins), by_chance.at_most(losses));
    let verdict = match Verdict::from_p_values(p_worse, p_better) {
        // Many small wins do not make up for a few losses that outweigh them, nor the reverse.
        Verdict::Better if mean <= 0.0 => Verdict::Unknown,
        Verdict::Worse if mean >= 0.0 => Verdict::Unknown,
        verdict => verdict,
    };
    let interval = interval(differences, mean);
    Paired { scenarios, wins, losses, mean, interval, p_worse, p_better, verdict }
}

fn interval(differences: &[f64], mean: f64) -> Option<(f64, f64)> {
    let count = differences.len();
    if count < FEWEST_FOR_INTERVAL {
        return None;
    }
    let squares: f64 = differences.iter().map(|it| (it - mean).powi(2)).sum();
    let deviation = (squares / (count - 1) as f64).sqrt();
    let margin = student_95(count - 1) * deviation / (count as f64).sqrt();
    (deviation > ROUNDING).then_some((mean - margin, mean + margin))
}

/// The `t` that Student's distribution stays within 95% of the time, for `freedom` of 2 or more.
fn student_95(freedom: usize) -> f64 {
    // With t = sqrt(freedom) tan(angle), that chance is a finite series in the angle's cosine.
    let within = |angle: f64| {
        let (sin, cos) = angle.sin_cos();
        let odd = freedom % 2 == 1;
        let (mut sum, mut term) = (0.0, if odd { cos } else { 1.0 });
        for power in (freedom % 2..freedom).step_by(2) {
            sum += term;
            term *= cos * cos * (power + 1) as f64 / (power + 2) as f64;
        }
        if odd { (angle + sin * sum) / FRAC_PI_2 } else { sin * sum }
    };
    let (mut low, mut high) = (0.0, FRAC_PI_2);
    while high - low > 1e-13 {
        let middle = f64::midpoint(low, high);
        if within(middle) < 0.95 {
            low = middle;
        } else {
            high = middle;
        }
    }
    (freedom as f64).sqrt() * low.tan()
}
