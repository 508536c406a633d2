//! The sessions of one cell: a fixed number at once, or one at a time until its rule decides.

use std::sync::Arc;

use super::Errand;
use super::compare::Pair;
use super::record::{ArmRecord, CellRecord, SessionRecord};
use super::session::Prepared;
use crate::stats::Next;
use crate::suite::{Cell, Check, Runs};
use crate::trace::{Fault, clip};

const KEPT_DIFF_BYTES: usize = 32 << 10;
const KEPT_TASK_BYTES: usize = 4 << 10;

type Side = (ArmRecord, Result<Arc<Prepared>, Fault>);

impl Errand {
    pub(super) async fn cell(self: &Arc<Self>, cell: &Cell, runs: Runs) -> Box<CellRecord> {
        let mut own = self.runner.prepare(cell);
        let mut reference = cell.reference().map(|reference| self.runner.prepare(&reference));
        match (&own.1, runs, &mut reference) {
            (Err(fault), ..) => own.0.sessions.push(SessionRecord::faulted(fault.clone())),
            // No rule could reach a verdict, so nothing is spent on trying.
            (_, Runs::Guard | Runs::Compare, Some((record, Err(fault)))) => {
                record.sessions.push(SessionRecord::faulted(fault.clone()))
            }
            (Ok(prepared), Runs::Fixed(count), _) => own.0.sessions = self.at_once(prepared, count).await,
            (Ok(prepared), _, None) => own.0.sessions = self.at_once(prepared, 1).await,
            (Ok(_), _, Some(reference)) => self.until_decided(reference, &mut own, runs).await,
        }

        let (mut diff, mut differs_in) = (String::new(), Vec::new());
        if let (Some((_, Ok(theirs))), Ok(ours)) = (&reference, &own.1) {
            differs_in = ours.job.parts_unlike(&theirs.job.parts);
            if !differs_in.is_empty() && self.needs.is_none() {
                diff = clip(&theirs.job.recipe.tested_files().diff(&ours.job.recipe.tested_files()), KEPT_DIFF_BYTES);
            }
        }
        let scenario = &cell.scenario;
        Box::new(CellRecord {
            scenario: scenario.name.clone(),
            host: cell.host.clone(),
            path: scenario.origin.file().to_owned(),
            why: scenario.why.clone(),
            task: clip(&scenario.task, KEPT_TASK_BYTES),
            should_trigger: cell
                .expects()
                .find_map(|expect| if let Check::Triggers(should) = expect.check { Some(should) } else { None }),
            runs,
            min_pass_rate: scenario.min_pass_rate,
            gates: cell.gates(),
            position: cell.arm,
            arm: own.0,
            reference: reference.map(|(record, _)| record),
            diff,
            differs_in,
        })
    }

    async fn at_once(self: &Arc<Self>, prepared: &Arc<Prepared>, count: u32) -> Vec<SessionRecord> {
        let interrupted = || {
            SessionRecord::faulted(Fault::new(
                crate::trace::Cause::Interrupted,
                "the run was stopped before this session",
            ))
        };
        let mut sessions: Vec<SessionRecord> = (0..count).map(|_| interrupted()).collect();
        let work = |_, repeat| {
            let session = Arc::clone(self).session(Arc::clone(prepared), repeat, self.needs.is_none());
            async move { (repeat, session.await) }
        };
        self.runner.for_each(0..count, work, |(repeat, session)| sessions[repeat as usize] = session).await;
        sessions
    }

    async fn until_decided(self: &Arc<Self>, reference: &mut Side, own: &mut Side, runs: Runs) {
        loop {
            let (record, prepared) = match Pair::new(&reference.0, &own.0).next(runs) {
                Next::RunReference => &mut *reference,
                Next::RunArm => &mut *own,
                Next::Stop(_) => break,
            };
            record.sessions.push(match prepared {
                Ok(prepared) => {
                    Arc::clone(self).session(Arc::clone(prepared), record.sessions.len() as u32, true).await
                }
                Err(fault) => SessionRecord::faulted(fault.clone()),
            });
        }
        if let (Ok(theirs), Ok(ours)) = (&reference.1, &own.1)
            && self.lacks_something()
            && !Pair::new(&reference.0, &own.0).is_identical()
        {
            self.expect_more([(theirs, reference.0.sessions.len()), (ours, own.0.sessions.len())], runs).await;
        }
    }
}
