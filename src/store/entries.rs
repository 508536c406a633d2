//! Entries by content: `sessions/<2 of the key>/<the rest>/<time>-<run>/`. A key has several entries when it was run again.
//! An entry exists once its `session.json` does, which is written last and holds a checksum of what grading reads.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{FORMAT, RunId, Store, now_ms, refuse_newer, replace, to_json, try_lock, wait_for};
use crate::host::evidence;
use crate::trace::Fault;

pub(super) const SESSIONS: &str = "sessions";
const HEAD: &str = "session.json";
const SNAPSHOT: &str = "workspace.delta";
const CHECKSUM_PREFIX: &str = "{\"checksum\":\"";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key(blake3::Hash);

impl Key {
    pub(crate) fn of(content: &impl Serialize) -> Self {
        Self(blake3::hash(&to_json(content)))
    }

    pub(crate) fn hex(self) -> String {
        self.0.to_hex()[..32].to_owned()
    }

    fn folder(self) -> PathBuf {
        let hex = self.hex();
        Path::new(SESSIONS).join(&hex[..2]).join(&hex[2..])
    }
}

#[derive(Serialize, Deserialize)]
struct Head<T> {
    format: u32,
    session: T,
}

/// An entry's folder, not yet read.
#[derive(Clone, Debug)]
pub(crate) struct Listed {
    pub(crate) folder: PathBuf,
    pub(crate) stored_ms: u64,
    run: String,
}

pub(crate) enum Found<T> {
    Whole {
        session: T,
        snapshot: Vec<u8>,
        diff: String,
    },
    /// Its process was killed, or is still at work.
    Unfinished,
    Damaged,
}

impl Listed {
    /// `None` where the folder is not named as an entry is.
    pub(crate) fn at(folder: PathBuf) -> Option<Self> {
        let (time, run) = folder.file_name()?.to_str()?.split_once('-')?;
        Some(Self { stored_ms: time.parse().ok()?, run: run.to_owned(), folder })
    }

    pub(crate) fn is_from(&self, run: &RunId) -> bool {
        self.run == run.tag()
    }

    pub(crate) fn read<T: DeserializeOwned>(&self) -> Result<Found<T>, Fault> {
        let read = |name: &str| match fs::read(self.folder.join(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            bytes => bytes.map(Some).map_err(Fault::io("read", &self.folder)),
        };
        let Some(head) = read(HEAD)? else { return Ok(Found::Unfinished) };
        let (snapshot, diff) = (read(SNAPSHOT)?.unwrap_or_default(), read(evidence::DIFF)?.unwrap_or_default());
        let body = head.get(CHECKSUM_PREFIX.len() + 66..).unwrap_or_default();
        if let Ok(Head { format: FORMAT, session }) = serde_json::from_slice(&head)
            && head.starts_with(seal(body, &snapshot, &diff).as_bytes())
        {
            return Ok(Found::Whole { session, snapshot, diff: String::from_utf8_lossy(&diff).into_owned() });
        }
        if let Ok(Head::<serde::de::IgnoredAny> { format, .. }) = serde_json::from_slice(&head) {
            refuse_newer(format, &self.folder)?;
        }
        Ok(Found::Damaged)
    }

    /// Makes the entry exist. Gives the workspace diff that the host left in it.
    pub(crate) fn commit(&self, session: &impl Serialize, snapshot: &[u8]) -> Result<String, Fault> {
        if !snapshot.is_empty() {
            fs::write(self.folder.join(SNAPSHOT), snapshot).map_err(Fault::io("write", &self.folder))?;
        }
        let diff = fs::read(self.folder.join(evidence::DIFF)).unwrap_or_default();
        let head = to_json(&Head { format: FORMAT, session });
        replace(&self.folder.join(HEAD), &[seal(&head[1..], snapshot, &diff).as_bytes(), &head[1..]].concat())?;
        Ok(String::from_utf8_lossy(&diff).into_owned())
    }

    /// What cannot be removed now is left for `prune`.
    pub(crate) fn discard(&self) {
        let _ = fs::remove_file(self.folder.join(HEAD));
        let _ = fs::remove_dir_all(&self.folder);
    }
}

/// The start of a head, up to where `body` follows.
fn seal(body: &[u8], snapshot: &[u8], diff: &[u8]) -> String {
    let mut hasher = blake3::Hasher::new();
    for part in [body, snapshot, diff] {
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
    }
    format!("{CHECKSUM_PREFIX}{}\",", hasher.finalize())
}

/// The entries in a key's folder, newest first.
pub(super) fn list(folder: &Path) -> Vec<Listed> {
    let mut entries: Vec<Listed> =
        fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|child| Listed::at(child.path())).collect();
    entries.sort_by_key(|entry| std::cmp::Reverse(entry.stored_ms));
    entries
}

/// The sole right to add to one key, across processes.
pub(crate) struct Slot {
    folder: PathBuf,
    _lock: File,
}

impl Slot {
    /// `None` while another holds it, and when `prune` has just removed the folder.
    pub(super) fn take(folder: PathBuf) -> Result<Option<Self>, Fault> {
        let lock = match File::open(&folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            lock => lock.map_err(Fault::io("open", &folder))?,
        };
        let inode = |metadata: io::Result<fs::Metadata>| metadata.ok().map(|metadata| metadata.ino());
        let held = try_lock(&lock, &folder)? && inode(lock.metadata()) == inode(folder.metadata());
        Ok(held.then_some(Self { folder, _lock: lock }))
    }

    /// An empty folder for a new entry.
    pub(crate) fn begin(&self, run: &RunId) -> Result<Listed, Fault> {
        let mut stored_ms = now_ms();
        loop {
            let folder = self.folder.join(format!("{stored_ms}-{}", run.tag()));
            match fs::create_dir(&folder) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => stored_ms += 1,
                made => {
                    return made.map_err(Fault::io("create", &self.folder)).map(|()| Listed {
                        folder,
                        stored_ms,
                        run: run.tag(),
                    });
                }
            }
        }
    }
}

impl Store {
    /// Newest first.
    pub(crate) fn entries(&self, key: Key) -> Vec<Listed> {
        list(&self.folder.join(key.folder()))
    }

    /// Waits for whoever is running this key now, so that two who want one session pay for it once.
    pub(crate) async fn lock(&self, key: Key) -> Result<Slot, Fault> {
        wait_for(|| Slot::take(self.make(&key.folder())?)).await
    }
}
