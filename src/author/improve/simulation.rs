//! The search against a simulated agent, whose true pass rates are known. `docs/improve.md` has its figures.

use std::convert::Infallible;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use super::search::{Arena, Design, Gain, Sample, Score, Search, Step, WORKING};

const VARIANTS: usize = 3;

/// An arm's pass rates on the training and the held-out cases, and its mean tokens.
type Truth = (f64, f64, f64);

struct Simulated {
    random: fastrand::Rng,
    training: usize,
    working: Truth,
    /// The first variant of each round. The others are as the working copy.
    planted: Truth,
    arms: usize,
    sessions: usize,
}

impl Simulated {
    fn draw(&mut self, arm: usize, steps: &[Step]) -> Score {
        let (trained, held_out, tokens) = if arm % VARIANTS == 1 { self.planted } else { self.working };
        self.sessions += steps.len();
        let sample = |&step: &Step| Sample {
            step,
            passed: self.random.f64() < if step.case < self.training { trained } else { held_out },
            // Cases differ in size, and sessions by up to a fifth either way.
            tokens: Some((tokens * (1 + step.case % 3) as f64 * (0.8 + 0.4 * self.random.f64())) as u64),
        };
        Score(steps.iter().map(sample).collect())
    }
}

impl Arena for Simulated {
    type Halt = Infallible;

    async fn train(&mut self, arms: &[usize], steps: &[Step]) -> Result<Vec<Option<Score>>, Infallible> {
        Ok(arms.iter().map(|&arm| Some(self.draw(arm, steps))).collect())
    }

    async fn confirm(&mut self, pick: usize, steps: &[Step]) -> Result<[Score; 2], Infallible> {
        Ok([WORKING, pick].map(|arm| self.draw(arm, steps)))
    }

    async fn rewrite(&mut self, _: u32, _: usize) -> Result<Vec<usize>, Infallible> {
        self.arms += VARIANTS;
        Ok((self.arms - VARIANTS..self.arms).collect())
    }
}

#[derive(Debug, Default)]
struct Shares {
    on_passes: f64,
    on_tokens: f64,
    sessions: f64,
    /// With every arm that was written run to the full size of both stages.
    fixed_sessions: f64,
}

fn simulate(runs: u64, (training, held_out): (usize, usize), rounds: u32, working: Truth, planted: Truth) -> Shares {
    let design =
        Design { rounds, ..Design::new((0..training).collect(), (training..training + held_out).collect(), None) };
    let (mut shares, share) = (Shares::default(), 1.0 / runs as f64);
    for seed in 0..runs {
        let mut arena =
            Simulated { random: fastrand::Rng::with_seed(seed), training, working, planted, arms: 1, sessions: 0 };
        let polled = pin!(Search::run(&design, &mut arena)).poll(&mut Context::from_waker(Waker::noop()));
        let Poll::Ready(Ok(search)) = polled else { unreachable!("the simulation never waits") };
        match search.confirmation.and_then(|result| result.gain) {
            Some(Gain::PassRate { .. }) => shares.on_passes += share,
            Some(Gain::Tokens { .. }) => shares.on_tokens += share,
            None => {}
        }
        shares.sessions += arena.sessions as f64 * share;
        shares.fixed_sessions +=
            (arena.arms * (design.training.steps().len() + design.confirming.steps().len())) as f64 * share;
    }
    shares
}

/// The greatest share of false gains over splits, rounds and pass rates.
fn worst_false_gains(runs: u64, rates: &[f64]) -> f64 {
    let mut worst = 0.0_f64;
    for split in [(1, 0), (2, 0), (2, 1), (4, 2), (8, 4), (20, 10)] {
        for (rounds, &rate) in [1, 5].into_iter().flat_map(|rounds| rates.iter().map(move |rate| (rounds, rate))) {
            let shares = simulate(runs, split, rounds, (rate, rate, 1e3), (rate, rate, 1e3));
            worst = worst.max(shares.on_passes + shares.on_tokens);
        }
    }
    worst
}

#[test]
fn equal_variants_seldom_win() {
    let worst = worst_false_gains(400, &[0.5, 1.0]);
    assert!(worst > 0.0 && worst <= 0.05, "{worst}");
}

#[test]
fn real_gains_are_found_for_fewer_sessions() {
    let better = simulate(400, (4, 2), 1, (0.2, 0.2, 1e3), (0.95, 0.95, 1e3));
    assert!(better.on_passes > 0.7 && better.sessions < 0.7 * better.fixed_sessions, "{better:?}");
    let shorter = simulate(400, (4, 2), 1, (1.0, 1.0, 1e3), (1.0, 1.0, 600.0));
    assert!(shorter.on_tokens > 0.95 && shorter.on_passes == 0.0, "{shorter:?}");
}

#[test]
fn a_cheap_variant_that_fails_more_or_always_does_not_win() {
    for (working, planted) in [((1.0, 1.0, 1e3), (1.0, 0.3, 100.0)), ((1.0, 0.0, 1e3), (1.0, 0.0, 100.0))] {
        let shares = simulate(400, (4, 2), 1, working, planted);
        assert_eq!(shares.on_passes + shares.on_tokens, 0.0, "{shares:?}");
    }
}

#[test]
#[ignore = "prints the figures of docs/improve.md"]
fn figures() {
    const RUNS: u64 = 10_000;
    let worlds = [
        ("all equal at 0.5", (0.5, 0.5, 1e3), (0.5, 0.5, 1e3)),
        ("all equal at 0.9", (0.9, 0.9, 1e3), (0.9, 0.9, 1e3)),
        ("0.5, one is 1.0 in training only", (0.5, 0.5, 1e3), (1.0, 0.5, 1e3)),
        ("0.2, one is 0.95", (0.2, 0.2, 1e3), (0.95, 0.95, 1e3)),
        ("0.45, one is 0.95", (0.45, 0.45, 1e3), (0.95, 0.95, 1e3)),
        ("0.95, one saves 30%", (0.95, 0.95, 1e3), (0.95, 0.95, 700.0)),
        ("0.95, one saves 30% at 0.75", (0.95, 0.95, 1e3), (0.75, 0.75, 700.0)),
    ];
    for (name, working, planted) in worlds {
        let Shares { on_passes, on_tokens, sessions, fixed_sessions } = simulate(RUNS, (4, 2), 1, working, planted);
        let (on_passes, on_tokens, share) = (on_passes * 100.0, on_tokens * 100.0, sessions / fixed_sessions * 100.0);
        println!("| {name} | {on_passes:.1}% | {on_tokens:.1}% | {sessions:.1} of {fixed_sessions:.0} ({share:.0}%) |");
    }
    let worst = worst_false_gains(RUNS, &[0.1, 0.3, 0.5, 0.7, 0.9, 1.0]);
    println!("Most false gains: {:.1}%", worst * 100.0);
    assert!(worst <= 0.05);
}
