//! Remembers the latest trees, so that cells which share a fixture share the work while memory stays flat.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::tree::Tree;
use crate::trace::Fault;

const ALWAYS_KEPT: usize = 24;
const MOST_KEPT: usize = 512;

type Slot = Arc<OnceLock<Result<Arc<Tree>, Fault>>>;

pub(super) struct Memo {
    recent: Mutex<VecDeque<(String, Slot)>>,
    spare_bytes: usize,
}

impl Memo {
    /// Trees before the last few are kept as long as they fit in `spare_bytes`.
    pub(super) const fn new(spare_bytes: usize) -> Self {
        Self { recent: Mutex::new(VecDeque::new()), spare_bytes }
    }

    pub(super) fn get(&self, key: String, make: impl FnOnce() -> Result<Tree, Fault>) -> Result<Arc<Tree>, Fault> {
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        let known = recent.iter().position(|(known, _)| *known == key).and_then(|at| recent.remove(at));
        let slot = known.map(|(_, slot)| slot).unwrap_or_default();
        recent.push_front((key, Arc::clone(&slot)));
        if slot.get().is_none() {
            let bytes = |slot: &Slot| Some(slot.get()?.as_ref().ok()?.iter().map(|(_, entry)| entry.bytes.len()).sum());
            let older = recent.iter().take(MOST_KEPT).skip(ALWAYS_KEPT);
            let fitting = older.scan(self.spare_bytes, |left, (_, slot)| {
                left.checked_sub(bytes(slot).unwrap_or(1)).map(|rest| *left = rest)
            });
            let kept = ALWAYS_KEPT + fitting.count();
            recent.truncate(kept);
        }
        drop(recent);
        slot.get_or_init(|| make().map(Arc::new)).clone()
    }
}
