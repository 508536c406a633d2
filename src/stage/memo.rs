//! Remembers the last few results, so that cells which share a fixture share the work while memory stays flat.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crate::trace::Fault;

const CAPACITY: usize = 24;

type Slot<T> = Arc<OnceLock<Result<T, Fault>>>;

pub(super) struct Memo<T>(Mutex<VecDeque<(String, Slot<T>)>>);

impl<T: Clone> Memo<T> {
    pub(super) const fn new() -> Self {
        Self(Mutex::new(VecDeque::new()))
    }

    pub(super) fn get(&self, key: String, make: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
        let mut recent = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = recent.iter().position(|(known, _)| *known == key).and_then(|at| recent.remove(at));
        let slot = known.map(|(_, slot)| slot).unwrap_or_default();
        recent.push_front((key, Arc::clone(&slot)));
        recent.truncate(CAPACITY);
        drop(recent);
        slot.get_or_init(make).clone()
    }
}
