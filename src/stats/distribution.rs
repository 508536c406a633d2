//! Distributions of a count, held as whole tables so that they can be summed and convolved.

/// The chance of each count, from 0 up.
pub(super) struct Distribution(Vec<f64>);

impl Distribution {
    /// Passes among `runs` sessions that each pass with chance `rate`.
    pub(super) fn binomial(runs: usize, rate: f64) -> Self {
        let mode = (((runs + 1) as f64 * rate) as usize).min(runs);
        let odds = rate / (1.0 - rate);
        Self::around(mode, runs, |k| odds * (runs - k) as f64 / (k + 1) as f64)
    }

    /// How many of `passes` fall to an arm of `runs` sessions, when they are dealt at random
    /// between it and `others` more.
    pub(super) fn hypergeometric(runs: usize, others: usize, passes: usize) -> Self {
        let mode = (runs + 1) * (passes + 1) / (runs + others + 2);
        Self::around(mode, runs.min(passes), |k| {
            ((runs - k) * (passes - k)) as f64 / ((k + 1) * (others + k + 1 - passes)) as f64
        })
    }

    /// Builds outwards from the mode, so that nothing overflows; `step(k)` is P(k + 1) / P(k).
    fn around(mode: usize, max: usize, step: impl Fn(usize) -> f64) -> Self {
        let mut chances = vec![0.0; max + 1];
        chances[mode] = 1.0;
        for k in mode..max {
            chances[k + 1] = chances[k] * step(k);
        }
        for k in (0..mode).rev() {
            // Just below the least possible count, the step is infinite.
            chances[k] = chances[k + 1] / step(k);
            if chances[k] == 0.0 {
                break;
            }
        }
        let total: f64 = chances.iter().sum();
        chances.iter_mut().for_each(|chance| *chance /= total);
        Self(chances)
    }

    /// The distribution of the sum of two independent counts.
    pub(super) fn plus(&self, other: &Self) -> Self {
        let mut sum = vec![0.0; self.0.len() + other.0.len() - 1];
        for (shift, weight) in other.0.iter().enumerate() {
            for (slot, chance) in sum[shift..].iter_mut().zip(&self.0) {
                *slot += weight * chance;
            }
        }
        Self(sum)
    }

    pub(super) fn at_most(&self, count: usize) -> f64 {
        self.0.iter().take(count + 1).sum::<f64>().min(1.0)
    }

    pub(super) fn at_least(&self, count: usize) -> f64 {
        self.0.iter().skip(count).sum::<f64>().min(1.0)
    }

    /// Entry `k` is the chance of a count below `k`, for every `k` up to one past the greatest.
    pub(super) fn below(&self) -> Vec<f64> {
        let mut sums = vec![0.0];
        for (k, chance) in self.0.iter().enumerate() {
            sums.push(sums[k] + chance);
        }
        sums
    }

    /// The mean of `values`, which has an entry for each count.
    pub(super) fn mean_of(&self, values: impl Iterator<Item = f64>) -> f64 {
        self.0.iter().zip(values).map(|(chance, value)| chance * value).sum()
    }
}
