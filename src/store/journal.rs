//! A run's records: one JSON line for each finished test, appended by whichever process ran it.

use std::fs::{self, File};
use std::io::{self, BufRead, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Store, file_name, now_ms, refuse_newer};
use crate::trace::Fault;

pub(crate) const RECORDS: &str = "records.jsonl";
pub(super) const RUNS: &str = "runs";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RunId(String);

impl RunId {
    /// Sorts by time.
    pub(crate) fn new() -> Self {
        let time = humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string().replace([':', '-'], "");
        Self(format!("{time}-{:08x}", getrandom::u32().unwrap_or_else(|_| now_ms() as u32 ^ std::process::id())))
    }

    /// An id that someone else chose, as nextest does.
    pub(crate) fn named(name: &str) -> Self {
        Self(name.replace(|c: char| !c.is_ascii_alphanumeric(), "-"))
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    /// Stands for the run in the names of its entries.
    pub(super) fn tag(&self) -> String {
        file_name(&self.0)[..12].to_owned()
    }

    pub(super) fn folder(&self) -> PathBuf {
        Path::new(RUNS).join(&self.0)
    }
}

impl Store {
    /// The records of a whole run, or those of one scenario file in it.
    pub(crate) fn records(&self, run: &RunId, file: Option<&str>) -> PathBuf {
        self.folder.join(run.folder()).join(file.map_or(RECORDS.to_owned(), file_name))
    }

    pub(crate) fn append(&self, run: &RunId, file: Option<&str>, line: &[u8]) -> Result<(), Fault> {
        self.make(&run.folder())?;
        Self::append_to(&self.records(run, file), line, |_| Ok(()))
    }

    /// `first` runs under the file's lock.
    pub(crate) fn append_to(
        path: &Path,
        line: &[u8],
        first: impl FnOnce(&File) -> io::Result<()>,
    ) -> Result<(), Fault> {
        let append = || {
            let mut file = File::options().read(true).append(true).create(true).open(path)?;
            file.lock()?;
            first(&file)?;
            // A writer that was killed may have left half a line, which must not swallow this one.
            let mut last = [b'\n'];
            if let Some(end) = file.metadata()?.len().checked_sub(1) {
                file.read_exact_at(&mut last, end)?;
            }
            file.write_all(&[if last == [b'\n'] { b"".as_slice() } else { b"\n" }, line, b"\n"].concat())
        };
        append().map_err(Fault::io("write", path))
    }
}

#[derive(Deserialize)]
struct Versioned {
    format: u32,
}

/// The values in a file of JSON lines, and how many lines were damaged.
pub(crate) fn read_lines<T: DeserializeOwned>(path: &Path) -> Result<(Vec<T>, usize), Fault> {
    let (mut values, mut damaged) = (Vec::new(), 0);
    for line in io::BufReader::new(fs::File::open(path).map_err(Fault::io("read", path))?).split(b'\n') {
        let line = line.map_err(Fault::io("read", path))?;
        if !line.starts_with(format!("{{\"format\":{},", super::FORMAT).as_bytes())
            && let Ok(Versioned { format }) = serde_json::from_slice(&line)
        {
            refuse_newer(format, path)?;
        }
        match serde_json::from_slice(&line) {
            Ok(value) => values.push(value),
            Err(_) => damaged += 1,
        }
    }
    Ok((values, damaged))
}
