//! Files held in memory: what is staged, what a session left, and the difference between the two.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, UNIX_EPOCH};

use crate::trace::{Cause, Fault};

/// The time of every staged file and of the first commit. The index records it, so git finds a fresh copy clean.
pub(super) const STAGED_AT: u32 = 1_767_225_600;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    File,
    Executable,
    /// Its bytes are its target.
    Link,
    EmptyFolder,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub(crate) kind: Kind,
    pub(crate) bytes: Arc<[u8]>,
}

impl Entry {
    pub(crate) fn new(kind: Kind, bytes: impl AsRef<[u8]>) -> Self {
        Self { kind, bytes: bytes.as_ref().into() }
    }

    pub(crate) fn file(bytes: impl AsRef<[u8]>) -> Self {
        Self::new(Kind::File, bytes)
    }

    pub(crate) fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.bytes)
    }
}

/// How much may still be read before a folder counts as too large.
pub(super) struct Allowance {
    files: u64,
    bytes: u64,
    limit: &'static str,
}

impl Allowance {
    pub(super) fn input() -> Self {
        Self { files: 50_000, bytes: 256 << 20, limit: "50,000 files or 256 MiB" }
    }

    pub(super) fn workspace() -> Self {
        Self { files: 200_000, bytes: 1 << 30, limit: "200,000 files or 1 GiB" }
    }

    pub(super) fn take(&mut self, bytes: u64, folder: &Path) -> Result<(), Fault> {
        let (Some(files), Some(bytes)) = (self.files.checked_sub(1), self.bytes.checked_sub(bytes)) else {
            return Err(Fault::new(
                Cause::TooLarge,
                format!("{} is over the limit of {}", folder.display(), self.limit),
            ));
        };
        (self.files, self.bytes) = (files, bytes);
        Ok(())
    }
}

/// Entries by relative path.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tree {
    entries: BTreeMap<String, Entry>,
    digest: OnceLock<blake3::Hash>,
}

impl Tree {
    pub(crate) fn get(&self, path: &str) -> Option<&Entry> {
        self.entries.get(path)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &Entry)> {
        self.entries.iter().map(|(path, entry)| (path.as_str(), entry))
    }

    /// The entries in a folder, by their paths inside it.
    pub(crate) fn under<'a>(&'a self, folder: &str) -> impl Iterator<Item = (&'a str, &'a Entry)> + use<'a> {
        let prefix = format!("{folder}/");
        self.entries.range(prefix.clone()..).map_while(move |(path, entry)| Some((path.strip_prefix(&prefix)?, entry)))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(crate) fn insert(&mut self, path: impl Into<String>, entry: Entry) {
        self.digest.take();
        self.entries.insert(path.into(), entry);
    }

    /// Lays `other` over a folder of this tree, or over its top with an empty `folder`.
    pub(crate) fn graft(&mut self, folder: &str, other: &Self) {
        for (path, entry) in other.iter() {
            self.insert(if folder.is_empty() { path.to_owned() } else { format!("{folder}/{path}") }, entry.clone());
        }
    }

    /// Of paths, kinds and bytes; not of times.
    pub(crate) fn digest(&self) -> blake3::Hash {
        *self.digest.get_or_init(|| {
            let mut hasher = blake3::Hasher::new();
            for (path, entry) in self.iter() {
                encode(&mut hasher, path, Some(entry)).expect("hashing cannot fail");
            }
            hasher.finalize()
        })
    }

    /// Reads what `keep` allows of a folder, following no link. Sockets and pipes are passed over.
    /// An entry that equals the one in `known` shares its memory.
    pub(super) fn read(
        folder: &Path,
        mut allowance: Allowance,
        known: &Self,
        keep: impl Fn(&str) -> bool,
    ) -> Result<Self, Fault> {
        // Sizes come first, so that a folder past the limit is refused before it is read.
        let mut found = Vec::new();
        let mut pending = vec![String::new()];
        while let Some(mut inner) = pending.pop() {
            let (path, mut is_empty) = (folder.join(&inner), true);
            for child in fs::read_dir(&path).map_err(Fault::io("read", &path))? {
                let child = child.map_err(Fault::io("read", &path))?;
                let name = format!("{inner}{}", child.file_name().to_string_lossy());
                is_empty = false;
                if !keep(&name) {
                    continue;
                }
                let metadata = child.metadata().map_err(Fault::io("read", &path))?;
                allowance.take(metadata.len(), folder)?;
                match metadata.file_type() {
                    kind if kind.is_dir() => pending.push(name + "/"),
                    kind if kind.is_symlink() => found.push((name, Kind::Link)),
                    kind if kind.is_file() => found.push((name, Kind::of_mode(metadata.permissions().mode()))),
                    _ => {}
                }
            }
            if is_empty && inner.pop().is_some() {
                found.push((inner, Kind::EmptyFolder));
            }
        }
        let mut buffer = Vec::with_capacity(64 << 10);
        let read = |(name, kind): (String, Kind)| {
            let path = folder.join(&name);
            buffer.clear();
            match kind {
                Kind::Link => fs::read_link(&path).map(|target| buffer.extend(target.as_os_str().as_encoded_bytes())),
                Kind::EmptyFolder => Ok(()),
                // `take` keeps `read_to_end` from asking for the size again.
                Kind::File | Kind::Executable => {
                    File::open(&path).and_then(|file| file.take(u64::MAX).read_to_end(&mut buffer)).map(drop)
                }
            }
            .map_err(Fault::io("read", &path))?;
            let same = known.get(&name).filter(|entry| entry.kind == kind && *entry.bytes == *buffer);
            Ok((name, same.cloned().unwrap_or_else(|| Entry::new(kind, &buffer))))
        };
        found.into_iter().map(read).collect()
    }

    /// Writes every entry as a new file, so nothing is ever written through a link.
    pub(crate) fn write(&self, root: &Path) -> Result<(), Fault> {
        let mut made = std::collections::HashSet::new();
        let links_last = self
            .iter()
            .filter(|(_, entry)| entry.kind != Kind::Link)
            .chain(self.iter().filter(|(_, entry)| entry.kind == Kind::Link));
        for (name, entry) in links_last {
            let path = root.join(name);
            let mut write = || {
                for (end, _) in name.match_indices('/').filter(|(end, _)| made.insert(&name[..*end])) {
                    make_folder(&root.join(&name[..end]))?;
                }
                let mode = match entry.kind {
                    Kind::Link => return symlink(&*entry.text(), &path),
                    Kind::EmptyFolder => return make_folder(&path),
                    Kind::Executable => 0o755,
                    Kind::File => 0o644,
                };
                let mut file = File::options().write(true).create_new(true).mode(mode).open(&path)?;
                file.write_all(&entry.bytes)?;
                file.set_modified(UNIX_EPOCH + Duration::from_secs(STAGED_AT.into()))
            };
            write().map_err(Fault::io("write", &path))?;
        }
        Ok(())
    }

    /// What turns this tree into `after`.
    pub(crate) fn delta(&self, after: &Self) -> Delta {
        let gone = self.iter().filter(|(path, _)| after.get(path).is_none()).map(|(path, _)| (path.to_owned(), None));
        let new = after
            .iter()
            .filter(|(path, entry)| self.get(path) != Some(entry))
            .map(|(path, entry)| (path.to_owned(), Some(entry.clone())));
        Delta(gone.chain(new).collect())
    }

    pub(crate) fn apply(&mut self, delta: &Delta) {
        self.digest.take();
        for (path, entry) in &delta.0 {
            match entry {
                Some(entry) => self.entries.insert(path.clone(), entry.clone()),
                None => self.entries.remove(path),
            };
        }
    }

    /// This tree with other bytes in the files where `change` gives some.
    pub(crate) fn map_bytes(&self, change: impl Fn(&[u8]) -> Option<Vec<u8>>) -> Self {
        self.iter()
            .map(|(path, entry)| {
                (
                    path.to_owned(),
                    change(&entry.bytes).map_or_else(|| entry.clone(), |bytes| Entry::new(entry.kind, bytes)),
                )
            })
            .collect()
    }
}

impl FromIterator<(String, Entry)> for Tree {
    fn from_iter<I: IntoIterator<Item = (String, Entry)>>(entries: I) -> Self {
        Self { entries: entries.into_iter().collect(), digest: OnceLock::new() }
    }
}

impl Kind {
    pub(crate) fn of_mode(mode: u32) -> Self {
        if mode & 0o100 == 0 { Self::File } else { Self::Executable }
    }
}

fn make_folder(path: &Path) -> io::Result<()> {
    match fs::create_dir(path) {
        Err(_) if path.symlink_metadata().is_ok_and(|found| found.is_dir()) => Ok(()),
        made => made,
    }
}

/// New entries by path, and `None` for each one that is gone.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Delta(pub(crate) BTreeMap<String, Option<Entry>>);

/// The stored form of a kind is its position here.
const KINDS: [Option<Kind>; 5] =
    [None, Some(Kind::File), Some(Kind::Executable), Some(Kind::Link), Some(Kind::EmptyFolder)];

/// A line `KIND PATH_LENGTH BYTES_LENGTH`, then the path, then the bytes.
fn encode(out: &mut impl Write, path: &str, entry: Option<&Entry>) -> io::Result<()> {
    let kind = KINDS.iter().position(|kind| *kind == entry.map(|entry| entry.kind)).unwrap_or_default();
    let bytes = entry.map_or(&[][..], |entry| &entry.bytes);
    out.write_all(format!("{kind} {} {}\n{path}", path.len(), bytes.len()).as_bytes())?;
    out.write_all(bytes)
}

impl Delta {
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (path, entry) in &self.0 {
            encode(&mut bytes, path, entry.as_ref()).expect("writing to memory cannot fail");
        }
        bytes
    }

    pub(crate) fn from_bytes(mut bytes: &[u8]) -> Option<Self> {
        let mut delta = Self::default();
        while !bytes.is_empty() {
            let (line, rest) = bytes.split_at(memchr::memchr(b'\n', bytes)? + 1);
            let mut numbers = str::from_utf8(line).ok()?.split_whitespace().map(|number| number.parse::<usize>().ok());
            let kind = KINDS.get(numbers.next()??)?;
            let (path, rest) = rest.split_at_checked(numbers.next()??)?;
            let (content, rest) = rest.split_at_checked(numbers.next()??)?;
            let path =
                str::from_utf8(path).ok().filter(|path| path.split('/').all(|part| !matches!(part, "" | "..")))?;
            delta.0.insert(path.to_owned(), kind.map(|kind| Entry::new(kind, content)));
            bytes = rest;
        }
        Some(delta)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_tree(random: &mut fastrand::Rng) -> Tree {
        let entry = |random: &mut fastrand::Rng| {
            let path = format!("{}{} é\n", ["", "a/", "a/b/"][random.usize(..3)], random.u8(..4));
            match KINDS[random.usize(1..KINDS.len())].unwrap() {
                Kind::EmptyFolder => (path, Entry::new(Kind::EmptyFolder, "")),
                Kind::Link => (path, Entry::new(Kind::Link, "../target")),
                kind => (path, Entry::new(kind, (0..random.usize(..5)).map(|_| random.u8(..)).collect::<Vec<_>>())),
            }
        };
        (0..random.usize(..8)).map(|_| entry(random)).collect()
    }

    #[test]
    fn a_stored_delta_restores_the_tree_on_disk() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..100 {
            let (mut tree, after) = (random_tree(&mut random), random_tree(&mut random));
            let stored = tree.delta(&after).to_bytes();
            assert!(stored.is_empty() || Delta::from_bytes(&stored[..stored.len() - 1]).is_none());
            tree.apply(&Delta::from_bytes(&stored).unwrap());
            let folder = tempfile::tempdir().unwrap();
            tree.write(folder.path()).unwrap();
            let read = Tree::read(folder.path(), Allowance::input(), &Tree::default(), |_| true).unwrap();
            assert_eq!(read.digest(), after.digest());
        }
    }
}
