//! Frees space without disturbing a run that is under way.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::entries::{Listed, SESSIONS, Slot, list};
use super::journal::{RECORDS, RUNS};
use super::ledger::LEDGER;
use super::{RunId, Store};
use crate::trace::Fault;

#[derive(Debug, Default)]
pub(crate) struct Pruned {
    pub(crate) entries: usize,
    pub(crate) runs: usize,
    pub(crate) bytes: u64,
    pub(crate) kept: usize,
}

/// A run that has written within this time may still be going, and its ledger is its spend cap.
const MAY_BE_RUNNING: Duration = Duration::from_hours(6);

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|child| child.path())
}

/// Gives the bytes freed.
fn remove(folder: &Path) -> Result<u64, Fault> {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    let bytes = files.filter_map(|entry| entry.metadata().ok()).map(|metadata| metadata.len()).sum();
    fs::remove_dir_all(folder).map_err(Fault::io("remove", folder))?;
    Ok(bytes)
}

impl Store {
    /// Removes the entries that `keep` turns down, and the records of runs older than `age` except `latest`.
    pub(crate) fn prune(
        &self,
        age: Duration,
        latest: Option<&RunId>,
        keep: impl Fn(&Listed) -> Result<bool, Fault>,
    ) -> Result<Pruned, Fault> {
        let mut pruned = Pruned::default();
        for key in children(&self.folder.join(SESSIONS)).flat_map(|shard| children(&shard)) {
            let Some(_slot) = Slot::take(key.clone())? else { continue };
            for entry in list(&key) {
                if keep(&entry)? {
                    pruned.kept += 1;
                } else {
                    pruned.bytes += remove(&entry.folder)?;
                    pruned.entries += 1;
                }
            }
            // It stays when it is not empty.
            let _ = fs::remove_dir(&key);
        }
        let is_old = |path: PathBuf| {
            path.metadata()
                .and_then(|metadata| metadata.modified())
                .is_ok_and(|time| time.elapsed().is_ok_and(|idle| idle > age.max(MAY_BE_RUNNING)))
        };
        for run in
            children(&self.folder.join(RUNS)).filter(|run| latest.is_none_or(|latest| !run.ends_with(latest.as_str())))
        {
            // The store may have been pointed at a folder where the user has `runs` of their own.
            let is_ours = [RECORDS, LEDGER].iter().any(|file| run.join(file).exists());
            if is_ours && children(&run).all(is_old) {
                pruned.bytes += remove(&run)?;
                pruned.runs += 1;
            }
        }
        Ok(pruned)
    }
}
