//! What all the processes of one run must agree on: the spend so far, hosts that are down, and who has a host's seats.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{RunId, Store, file_name, to_json, try_lock, wait_for};
use crate::trace::Fault;

pub(super) const LEDGER: &str = "ledger.json";

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Ledger {
    /// Billed sessions that were started. A killed one stays counted.
    pub(crate) sessions: u32,
    pub(crate) cost_usd: f64,
    /// Hosts whose login or quota has failed, or whose session could not be kept.
    pub(crate) down: BTreeMap<String, Fault>,
    pub(crate) cli_versions: BTreeMap<String, Option<String>>,
    /// Of the scenario files with a record, the one whose summary test runs last.
    pub(crate) last_summary: String,
}

fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

impl Store {
    /// Reads and changes the run's ledger as one step.
    pub(crate) fn ledger<T>(&self, run: &RunId, change: impl FnOnce(&mut Ledger) -> T) -> Result<T, Fault> {
        let path = self.make(&run.folder())?.join(LEDGER);
        let update = || {
            let (mut file, mut old) = (open(&path)?, Vec::new());
            file.lock()?;
            file.read_to_end(&mut old)?;
            let mut ledger = if old.is_empty() { Ledger::default() } else { serde_json::from_slice(&old)? };
            let result = change(&mut ledger);
            // One write that covers the old text, so that a kill leaves no mixture of the two.
            let mut new = to_json(&ledger);
            new.resize(new.len().max(old.len()), b' ');
            if new != old {
                file.write_all_at(&new, 0)?;
            }
            Ok(result)
        };
        update().map_err(Fault::io("update", &path))
    }

    /// One of a host's `seats`, held until the file is dropped.
    pub(crate) async fn seat(&self, run: &RunId, host: &str, seats: usize) -> Result<File, Fault> {
        let folder = self.make(&run.folder())?;
        wait_for(|| {
            for path in (0..seats).map(|seat| folder.join(format!("seat-{}-{seat}", file_name(host)))) {
                let file = open(&path).map_err(Fault::io("open", &path))?;
                if try_lock(&file, &path)? {
                    return Ok(Some(file));
                }
            }
            Ok(None)
        })
        .await
    }
}
