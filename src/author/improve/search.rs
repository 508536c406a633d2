//! Which sessions to draw, which variant to pick, and what may be claimed for it. It knows nothing of files or hosts.
//!
//! Training sessions only choose: the variant, and the claims to test. One test on sessions that had no part in those
//! choices then decides, so its error rate is that of the whole search, however many variants and rounds came before.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::stats::{Tally, Verdict, exact, stratified};

/// The arm that every variant must beat.
pub(super) const WORKING: usize = 0;
/// A smaller share of the tokens is not worth a rewrite.
pub(super) const LEAST_SAVING: f64 = 0.05;
const FALSE_GAINS: f64 = 0.05;
/// The part of that which goes to tokens, where both claims are tested.
const FALSE_SAVINGS: f64 = 0.01;
/// Sessions an arm, over all cases.
const TRAINING_SESSIONS: u32 = 4;
const CONFIRMING_SESSIONS: u32 = 8;
/// A variant that is this many passes behind another is dropped.
const CLEAR_LEAD: u32 = 2;

/// One session of an arm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Step {
    pub(super) case: usize,
    pub(super) repeat: u32,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Sample {
    pub(super) step: Step,
    pub(super) passed: bool,
    pub(super) tokens: Option<u64>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Score(pub(super) Vec<Sample>);

impl Score {
    pub(super) fn tally(&self) -> Tally {
        self.0.iter().map(|sample| sample.passed).collect()
    }

    pub(super) fn on(&self, case: usize) -> Self {
        Self(self.0.iter().filter(|sample| sample.step.case == case).copied().collect())
    }

    /// The mean. Unknown if that of any session is.
    pub(super) fn tokens(&self) -> Option<f64> {
        let sum: Option<f64> = self.0.iter().map(|sample| Some(sample.tokens? as f64)).sum();
        sum.filter(|_| !self.0.is_empty()).map(|sum| sum / self.0.len() as f64)
    }

    /// The share of `other`'s tokens that this saves, on the steps that both took.
    pub(super) fn saving(&self, other: &Self) -> Option<f64> {
        let shared = |theirs: &&Sample| self.0.iter().any(|ours| ours.step == theirs.step);
        let theirs = Self(other.0.iter().filter(shared).copied().collect()).tokens().filter(|mean| *mean > 0.0)?;
        Some(1.0 - self.tokens()? / theirs)
    }
}

/// Cases with the repeats of each, fixed before any session.
#[derive(Clone, Debug)]
pub(super) struct Stage {
    pub(super) cases: Vec<usize>,
    pub(super) repeats: Range<u32>,
}

impl Stage {
    pub(super) fn sweep(&self, repeat: u32) -> Vec<Step> {
        self.cases.iter().map(|&case| Step { case, repeat }).collect()
    }

    pub(super) fn steps(&self) -> Vec<Step> {
        self.repeats.clone().flat_map(|repeat| self.sweep(repeat)).collect()
    }
}

#[derive(Clone, Debug)]
pub(super) struct Design {
    pub(super) training: Stage,
    pub(super) confirming: Stage,
    pub(super) rounds: u32,
    /// For trigger queries, the cases that should trigger. Their sessions are cut short, so their tokens say nothing.
    pub(super) positives: Option<Vec<usize>>,
}

impl Design {
    /// With nothing `held_out`, later repeats of the training cases confirm. `runs` is the repeats that confirm.
    pub(super) fn new(training: Vec<usize>, held_out: Vec<usize>, runs: Option<u32>) -> Self {
        let trained = (TRAINING_SESSIONS / training.len() as u32).max(runs.unwrap_or(0) / 2).max(1);
        let (cases, first) = if held_out.is_empty() { (training.clone(), trained) } else { (held_out, 0) };
        let runs = runs.unwrap_or(CONFIRMING_SESSIONS.div_ceil(cases.len() as u32).max(2));
        Self {
            training: Stage { cases: training, repeats: 0..trained },
            confirming: Stage { cases, repeats: first..first + runs },
            rounds: 1,
            positives: None,
        }
    }

    pub(super) fn holds_out(&self) -> bool {
        self.confirming.repeats.start == 0
    }

    /// Whether the best result that there could be would count.
    pub(super) fn can_confirm(&self) -> bool {
        within(self.p_at_best(&Score::default(), &Score::default()), FALSE_GAINS)
    }

    /// A variant that never does the job is no gain, however cheap it is and however many near misses it ignores.
    pub(super) fn ever_works(&self, score: &Score) -> bool {
        let counts = |case| self.positives.as_ref().is_none_or(|positives| positives.contains(&case));
        score.0.iter().any(|sample| sample.passed && counts(sample.step.case))
    }

    fn saves(&self, ours: &Score, theirs: &Score) -> bool {
        self.positives.is_none() && ours.saving(theirs).is_some_and(|saving| saving >= LEAST_SAVING)
    }

    /// The p-value if the pick passed all its remaining sessions and the working copy failed its own.
    fn p_at_best(&self, working: &Score, pick: &Score) -> f64 {
        let runs = self.confirming.repeats.len() as u32;
        let pair = |&case: &usize| {
            let (theirs, ours) = (working.on(case).tally(), pick.on(case).tally());
            (Tally { runs, ..theirs }, Tally { runs, passed: runs - ours.failed() })
        };
        stratified(&self.confirming.cases.iter().map(pair).collect::<Vec<_>>()).p_better
    }

    /// The exact median test: in each case, a session "passes" if it is in the cheaper half of both arms' sessions.
    fn p_cheaper(&self, working: &Score, pick: &Score) -> f64 {
        let pair = |&case: &usize| {
            let sides = [working.on(case), pick.on(case)];
            let mut all: Vec<_> = sides.iter().flat_map(|side| &side.0).map(|sample| sample.tokens).collect();
            all.sort_unstable();
            sides.map(|side| side.0.iter().map(|sample| sample.tokens < all[all.len() / 2]).collect::<Tally>()).into()
        };
        stratified(&self.confirming.cases.iter().map(pair).collect::<Vec<_>>()).p_better
    }
}

/// Small counts give p-values of exactly the limit, which rounding must not push over it.
fn within(p_value: f64, limit: f64) -> bool {
    p_value <= limit + 1e-12
}

/// Where sessions and variants come from. Arms are numbered.
pub(super) trait Arena {
    type Halt;

    /// For each arm, a sample of each step, or `None` for a variant with an error of its own making.
    async fn train(&mut self, arms: &[usize], steps: &[Step]) -> Result<Vec<Option<Score>>, Self::Halt>;

    /// The samples of the working copy and of `pick`.
    async fn confirm(&mut self, pick: usize, steps: &[Step]) -> Result<[Score; 2], Self::Halt>;

    /// New arms, written from this one.
    async fn rewrite(&mut self, round: u32, from: usize) -> Result<Vec<usize>, Self::Halt>;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Gain {
    PassRate { p_value: f64 },
    Tokens { p_value: f64, saving: f64 },
}

#[derive(Clone, Debug)]
pub(super) struct Confirmation {
    pub(super) pick: usize,
    pub(super) working: Score,
    pub(super) picked: Score,
    pub(super) gain: Option<Gain>,
}

#[derive(Debug, Default)]
pub(super) struct Search {
    /// Each arm's training sessions.
    pub(super) scores: BTreeMap<usize, Score>,
    /// The best arm after each round.
    pub(super) leaders: Vec<usize>,
    pub(super) confirmation: Option<Confirmation>,
}

impl Search {
    pub(super) async fn run<A: Arena>(design: &Design, arena: &mut A) -> Result<Self, A::Halt> {
        let (mut search, mut best) = (Self::default(), WORKING);
        let working = arena.train(&[WORKING], &design.training.steps()).await?.pop().flatten();
        search.scores.insert(WORKING, working.unwrap_or_default());
        for round in 1..=design.rounds {
            if design.positives.is_some() && search.scores[&best].tally().failed() == 0 {
                break;
            }
            let variants = arena.rewrite(round, best).await?;
            let better = search.race(design, arena, best, variants).await?;
            best = better.unwrap_or(best);
            search.leaders.push(best);
            if better.is_none() {
                break;
            }
        }
        if best != WORKING {
            search.confirmation = Some(search.confirm(design, arena, best).await?);
        }
        Ok(search)
    }

    /// The best of the variants that beat `best` in training, by passes and then by tokens.
    async fn race<A: Arena>(
        &mut self,
        design: &Design,
        arena: &mut A,
        best: usize,
        mut alive: Vec<usize>,
    ) -> Result<Option<usize>, A::Halt> {
        let (standard, mut steps) = (self.scores[&best].clone(), design.training.steps());
        // A gain can show only where there was a failure, so those cases go first.
        steps.sort_by_key(|step| (step.repeat, standard.on(step.case).tally().passed));
        for batch in steps.chunks((steps.len() / 4).max(2)) {
            if alive.is_empty() {
                break;
            }
            let drawn = arena.train(&alive, batch).await?;
            for (arm, score) in std::mem::take(&mut alive).into_iter().zip(drawn) {
                let Some(score) = score else { continue };
                self.scores.entry(arm).or_default().0.extend(score.0);
                alive.push(arm);
            }
            let failures = |arm: &usize| self.scores[arm].tally().failed();
            let fewest = alive.iter().map(failures).min().unwrap_or(0);
            alive.retain(|arm| {
                let can_tie = failures(arm) == standard.tally().failed() && design.saves(&self.scores[arm], &standard);
                failures(arm) < fewest + CLEAR_LEAD && (failures(arm) < standard.tally().failed() || can_tie)
            });
        }
        let rank = |arm: &usize| {
            let score = &self.scores[arm];
            (
                score.tally().failed(),
                score.tokens().filter(|_| design.positives.is_none()).map_or(u64::MAX, |mean| mean as u64),
            )
        };
        Ok(alive.into_iter().filter(|arm| design.ever_works(&self.scores[arm])).min_by_key(rank))
    }

    /// It may give up early, which can only make a false gain rarer. A gain takes every session.
    async fn confirm<A: Arena>(&self, design: &Design, arena: &mut A, pick: usize) -> Result<Confirmation, A::Halt> {
        let (ours, theirs) = (&self.scores[&pick], &self.scores[&WORKING]);
        let (mut on_passes, mut on_tokens) = (ours.tally().passed > theirs.tally().passed, design.saves(ours, theirs));
        let limits =
            if on_passes && on_tokens { [FALSE_GAINS - FALSE_SAVINGS, FALSE_SAVINGS] } else { [FALSE_GAINS; 2] };

        let (stage, mut working, mut picked) = (&design.confirming, Score::default(), Score::default());
        let size = stage.steps().len() as u32;
        for repeat in stage.repeats.clone() {
            let [theirs, ours] = arena.confirm(pick, &stage.sweep(repeat)).await?;
            working.0.extend(theirs.0);
            picked.0.extend(ours.0);
            let (theirs, ours) = (working.tally(), picked.tally());
            let early = ours.runs * 2 < size;
            on_passes &=
                (early || ours.passed > theirs.passed) && within(design.p_at_best(&working, &picked), limits[0]);
            on_tokens &= (early || design.saves(&picked, &working)) && size - ours.failed() >= theirs.passed;
            if !on_passes && !on_tokens {
                return Ok(Confirmation { pick, working, picked, gain: None });
            }
        }
        let by_passes = on_passes.then(|| Gain::PassRate { p_value: design.p_at_best(&working, &picked) });
        let p_value = design.p_cheaper(&working, &picked);
        let by_tokens = picked.saving(&working).filter(|_| on_tokens && within(p_value, limits[1]));
        let gain = by_passes.or(by_tokens.map(|saving| Gain::Tokens { p_value, saving }));
        // Equal totals can hide one scenario traded for another.
        let broke = |&case: &usize| exact(working.on(case).tally(), picked.on(case).tally()).verdict == Verdict::Worse;
        let gain = gain.filter(|_| design.ever_works(&picked) && !stage.cases.iter().any(broke));
        Ok(Confirmation { pick, working, picked, gain })
    }
}
