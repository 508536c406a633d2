//! One list of steps from a CLI that records each subagent apart from the session that started it.

use std::collections::BTreeMap;

use super::lines::Budget;
use crate::trace::{Act, Completeness, Ending, Step};

/// What one agent did.
#[derive(Debug, Default)]
pub(super) struct Thread {
    pub(super) calls: Vec<Call>,
    pub(super) model: Option<String>,
}

#[derive(Debug)]
pub(super) struct Call {
    pub(super) id: String,
    pub(super) step: Step,
    /// The id of the thread that it started.
    pub(super) started: Option<String>,
}

impl Thread {
    pub(super) fn push(&mut self, budget: &mut Budget, id: &str, act: Act, ending: Ending) -> Option<&mut Call> {
        budget.admit(&act).then_some(())?;
        self.calls.push(Call { id: id.to_owned(), step: Step::new(act, ending), started: None });
        self.calls.last_mut()
    }

    pub(super) fn call(&mut self, id: &str) -> Option<&mut Call> {
        self.calls.iter_mut().rfind(|call| call.id == id)
    }

    /// Puts each subagent's steps after the call that started it. `is_whole` is whether no record was cut short.
    pub(super) fn weave(self, mut subagents: BTreeMap<String, Self>, is_whole: bool) -> (Vec<Step>, Completeness) {
        let (mut steps, mut is_whole) = (Vec::new(), is_whole);
        let mut pending: Vec<(Call, bool)> = self.calls.into_iter().rev().map(|call| (call, false)).collect();
        while let Some((Call { mut step, started, .. }, by_subagent)) = pending.pop() {
            if let Act::Delegate(delegate) = &mut step.act {
                match started.and_then(|id| subagents.get_mut(&id)) {
                    // A subagent that is resumed has one thread, whose steps follow its first dispatch.
                    Some(thread) => {
                        delegate.model.clone_from(&thread.model);
                        pending.extend(thread.calls.drain(..).rev().map(|call| (call, true)));
                    }
                    None => is_whole &= step.ending == Ending::Refused,
                }
            }
            steps.push(Step { by_subagent, ..step });
        }
        for call in subagents.into_values().flat_map(|thread| thread.calls) {
            is_whole = false;
            steps.push(Step { by_subagent: true, ..call.step });
        }
        (steps, if is_whole { Completeness::ALL } else { Completeness::default() })
    }
}
