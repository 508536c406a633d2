//! An arm against its reference on one scenario. The run asks it what to draw next, and reports ask it for the verdict.

use std::collections::BTreeSet;

use super::record::{ArmRecord, SessionRecord};
use crate::grade::{Checked, Status};
use crate::stats::{self, Next, Rule, Tally, Verdict};
use crate::suite::Runs;

pub(crate) struct Pair<'a> {
    pub(crate) reference: &'a ArmRecord,
    pub(crate) arm: &'a ArmRecord,
    /// Checks on a file that one of the two skills lacks.
    left_out: BTreeSet<&'a str>,
}

impl<'a> Pair<'a> {
    pub(crate) fn new(reference: &'a ArmRecord, arm: &'a ArmRecord) -> Self {
        Self { reference, arm, left_out: BTreeSet::new() }.beside(reference).beside(arm)
    }

    /// Also leaves out the checks on which this arm cannot be compared.
    pub(crate) fn beside(mut self, arm: &'a ArmRecord) -> Self {
        let checks = arm.sessions.iter().flat_map(|session| &session.grade.checks);
        let shared: BTreeSet<&str> =
            checks.clone().filter(|check| check.comparable).map(|check| check.label.as_str()).collect();
        self.left_out.extend(checks.map(|check| check.label.as_str()).filter(|label| !shared.contains(label)));
        self
    }

    fn counts(&self, check: &Checked) -> bool {
        check.comparable && !self.left_out.contains(check.label.as_str())
    }

    pub(crate) fn is_identical(&self) -> bool {
        self.arm.content.is_some() && self.arm.content == self.reference.content
    }

    /// The checks of a session on which the two arms are compared.
    pub(crate) fn checks<'s>(&self, session: &'s SessionRecord) -> impl Iterator<Item = &'s Checked> {
        session.grade.checks.iter().filter(|check| self.counts(check))
    }

    /// Whether each session passed those checks. `None` is an error.
    pub(crate) fn passes(&self, arm: &ArmRecord) -> Vec<Option<bool>> {
        arm.passes(|check| self.counts(check))
    }

    pub(crate) fn tally(&self, arm: &ArmRecord) -> Tally {
        self.passes(arm).into_iter().flatten().collect()
    }

    /// Replays the rule over the sessions so far, in their order, since its error rates hold on that path only.
    pub(super) fn next(&self, runs: Runs) -> Next {
        let first = self.arm.sessions.first().map(SessionRecord::status);
        let rule = match (runs, first) {
            (Runs::Fixed(_), _) | (_, Some(_)) if self.is_identical() => return Next::Stop(Verdict::Identical),
            (Runs::Fixed(_), _) => {
                return Next::Stop(stats::exact(self.tally(self.reference), self.tally(self.arm)).verdict);
            }
            (_, None) => return Next::RunArm,
            (Runs::Confirm, Some(Status::Pass)) => return Next::Stop(Verdict::Unknown),
            (Runs::Confirm | Runs::Guard, _) => Rule::Guard,
            (Runs::Compare, _) => Rule::Compare,
        };
        let passes = [self.passes(self.reference), self.passes(self.arm)];
        if passes.iter().flatten().any(Option::is_none) {
            return Next::Stop(Verdict::Unknown);
        }
        let mut tallies = [Tally::default(); 2];
        loop {
            let next = rule.next(tallies[0], tallies[1]);
            let side = match next {
                Next::RunReference => 0,
                Next::RunArm => 1,
                Next::Stop(_) => return next,
            };
            let Some(Some(passed)) = passes[side].get(tallies[side].runs as usize) else { return next };
            tallies[side] = tallies[side] + Tally::from(*passed);
        }
    }

    pub(crate) fn verdict(&self, runs: Runs) -> Verdict {
        match self.next(runs) {
            Next::Stop(verdict) => verdict,
            Next::RunReference | Next::RunArm => Verdict::Unknown,
        }
    }
}
