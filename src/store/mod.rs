//! What is kept between runs, shared by any number of processes: entries by content, and each run's records and spend.

mod entries;
mod journal;
mod ledger;
mod prune;

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use entries::{Found, Key, Listed};
pub(crate) use journal::{RECORDS, RunId, read_lines};
pub(crate) use prune::Pruned;

use crate::host::interrupted;
use crate::trace::{Cause, Fault};

/// The version of everything under the store's folder, and of a run's records.
pub(crate) const FORMAT: u32 = 1;
pub(crate) const DEFAULT_FOLDER: &str = ".skilltest";

pub(crate) struct Store {
    folder: PathBuf,
    created: OnceLock<Result<(), Fault>>,
}

impl Store {
    /// Creates nothing until something is written.
    pub(crate) fn open(folder: PathBuf) -> Result<Self, Fault> {
        let format = fs::read_to_string(folder.join("format")).ok().and_then(|text| text.trim().parse().ok());
        refuse_newer(format.unwrap_or(FORMAT), &folder)?;
        Ok(Self { folder, created: OnceLock::new() })
    }

    /// A folder inside the store, made if need be.
    fn make(&self, inner: &Path) -> Result<PathBuf, Fault> {
        let create = || {
            make_ignored(&self.folder)?;
            let (file, format) = (self.folder.join("format"), format!("{FORMAT}\n"));
            if fs::read_to_string(&file).is_ok_and(|text| text == format) {
                Ok(())
            } else {
                replace(&file, format.as_bytes())
            }
        };
        self.created.get_or_init(create).clone()?;
        let folder = self.folder.join(inner);
        fs::create_dir_all(&folder).map_err(Fault::io("create", &folder))?;
        Ok(folder)
    }

    /// A small value by name. One that is missing or unreadable is `None`.
    pub(crate) fn note<T: DeserializeOwned>(&self, kind: &str, name: &str) -> Option<T> {
        serde_json::from_slice(&fs::read(self.folder.join(kind).join(file_name(name))).ok()?).ok()
    }

    pub(crate) fn put_note(&self, kind: &str, name: &str, value: &impl Serialize) -> Result<(), Fault> {
        replace(&self.make(Path::new(kind))?.join(file_name(name)), &to_json(value))
    }
}

pub(crate) fn refuse_newer(format: u32, path: &Path) -> Result<(), Fault> {
    if format <= FORMAT {
        return Ok(());
    }
    Err(Fault::setup(format!(
        "{} has format {format}, which is newer than this skilltest's format {FORMAT}",
        path.display()
    ))
    .help("upgrade skilltest"))
}

/// Makes a folder that git ignores. One that already holds something of the user's is left as it is.
pub(crate) fn make_ignored(folder: &Path) -> Result<(), Fault> {
    fs::create_dir_all(folder).map_err(Fault::io("create", folder))?;
    let ignore = folder.join(".gitignore");
    let is_ours =
        || folder.ends_with(DEFAULT_FOLDER) || fs::read_dir(folder).is_ok_and(|mut children| children.next().is_none());
    if !ignore.exists() && is_ours() { replace(&ignore, b"*\n") } else { Ok(()) }
}

/// Readers see the old bytes or the new ones, whenever the writer is killed.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> Result<(), Fault> {
    replace_with(path, |file| file.write_all(bytes))
}

pub(crate) fn replace_with(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Fault> {
    let replace = || {
        let readable = std::os::unix::fs::PermissionsExt::from_mode(0o666);
        let mut file = io::BufWriter::new(
            tempfile::Builder::new().permissions(readable).tempfile_in(path.parent().unwrap_or(path))?,
        );
        write(&mut file)?;
        file.into_inner()?.persist(path)?;
        Ok(())
    };
    replace().map_err(Fault::io("write", path))
}

pub(crate) fn to_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("stored types have only text keys")
}

/// Any name as a short file name.
fn file_name(name: &str) -> String {
    blake3::hash(name.as_bytes()).to_hex()[..32].to_owned()
}

pub(crate) fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}

/// Takes the lock if it is free. The system frees it when its holder ends, however that happens.
fn try_lock(file: &File, path: &Path) -> Result<bool, Fault> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(Fault::io("lock", path)(error)),
    }
}

/// Asks until there is an answer or the run is interrupted.
pub(crate) async fn wait_for<T>(mut attempt: impl FnMut() -> Result<Option<T>, Fault>) -> Result<T, Fault> {
    let mut pause = Duration::from_millis(1);
    loop {
        if interrupted() {
            return Err(Fault::new(Cause::Interrupted, "the run was stopped before this session"));
        }
        if let Some(answer) = attempt()? {
            return Ok(answer);
        }
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(Duration::from_millis(32));
    }
}
