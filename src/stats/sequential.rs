//! Rules that sample until the answer is known.
//!
//! Each rule is a table in `policies/`, which `benches/sequential.rs` derives. A line holds one
//! tally of the reference, then `RUNS:STEPS` for each number of sessions of the arm. `STEPS` has a
//! letter of [`LETTERS`] for 0, 1, 2... passes of the arm, or a dot where the rule never gets to.

use std::sync::LazyLock;

use super::model::Endings;
use super::tally::Tally;
use super::verdict::Verdict;

/// How the tables spell each step.
pub(super) const LETTERS: [(u8, Next); 6] = [
    (b'r', Next::RunReference),
    (b'a', Next::RunArm),
    (b'W', Next::Stop(Verdict::Worse)),
    (b'B', Next::Stop(Verdict::Better)),
    (b'N', Next::Stop(Verdict::NotWorse)),
    (b'S', Next::Stop(Verdict::Same)),
];

static GUARD: LazyLock<Table> = LazyLock::new(|| Table::parse(include_str!("policies/guard.txt")));
static COMPARE: LazyLock<Table> = LazyLock::new(|| Table::parse(include_str!("policies/compare.txt")));

/// A sequential rule. It takes at least one session of each arm, and at most 20.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rule {
    /// Stops with `Worse` or `NotWorse`.
    Guard,
    /// Stops with `Worse`, `Better` or `Same`.
    Compare,
}

/// What a rule wants done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Next {
    RunReference,
    RunArm,
    Stop(Verdict),
}

impl Rule {
    /// The step after these sessions. Start from two empty tallies and add one session at a time,
    /// as asked, even where more are stored: the error rates hold for that path only. Tallies that
    /// the rule cannot have led to stop with `Unknown`.
    pub(crate) fn next(self, reference: Tally, arm: Tally) -> Next {
        let table = match self {
            Self::Guard => &GUARD,
            Self::Compare => &COMPARE,
        };
        match (reference.runs, arm.runs) {
            (0, _) => Next::RunReference,
            (_, 0) => Next::RunArm,
            _ => table.step(reference, arm).unwrap_or(Next::Stop(Verdict::Unknown)),
        }
    }

    /// Mean sessions of (reference, arm) for a scenario of the modelled suite.
    pub(crate) fn expected_sessions(self) -> (f64, f64) {
        static SESSIONS: [LazyLock<(f64, f64)>; 2] = [
            LazyLock::new(|| Rule::Guard.endings().suite_sessions()),
            LazyLock::new(|| Rule::Compare.endings().suite_sessions()),
        ];
        *SESSIONS[self as usize]
    }

    pub(super) fn endings(self) -> Endings {
        Endings::of(|reference, arm| self.next(reference, arm))
    }
}

/// As [`Rule::expected_sessions`], for `runs: confirm`. It counts the first session of the
/// reference, which that arm's own test takes.
pub(crate) fn expected_confirm_sessions() -> (f64, f64) {
    static SESSIONS: LazyLock<(f64, f64)> = LazyLock::new(|| confirm_endings().suite_sessions());
    *SESSIONS
}

/// `runs: confirm` stops with no verdict if the arm's first session passes, and else is `Guard`.
pub(super) fn confirm_endings() -> Endings {
    Endings::of(|reference, arm| {
        if reference.runs == 1 && arm == Tally::from(true) {
            Next::Stop(Verdict::Unknown)
        } else {
            Rule::Guard.next(reference, arm)
        }
    })
}

/// For each tally of the reference, the letters for each number of sessions of the arm.
struct Table(Vec<(Tally, Vec<(u32, &'static str)>)>);

impl Table {
    fn parse(text: &'static str) -> Self {
        let row = |line: &'static str| {
            let mut words = line.split(' ');
            let (passed, runs) = words.next()?.split_once('/')?;
            let reference = Tally { passed: passed.parse().ok()?, runs: runs.parse().ok()? };
            let steps = words.map(|word| {
                let (runs, letters) = word.split_once(':')?;
                Some((runs.parse().ok()?, letters))
            });
            Some((reference, steps.collect::<Option<_>>()?))
        };
        let rows = text.lines().filter(|line| !line.starts_with('#')).map(row);
        Self(rows.collect::<Option<_>>().expect("the built-in table is well formed"))
    }

    fn step(&self, reference: Tally, arm: Tally) -> Option<Next> {
        let (_, steps) = self.0.iter().find(|(tally, _)| *tally == reference)?;
        let (_, letters) = steps.iter().find(|(runs, _)| *runs == arm.runs)?;
        let letter = letters.as_bytes().get(arm.passed as usize)?;
        LETTERS.iter().find(|(it, _)| it == letter).map(|&(_, next)| next)
    }
}
