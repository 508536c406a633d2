//! What a session's steps amount to: the files that it saw, the commands that it ran and the changes that it tried.

use std::collections::HashSet;

use super::files::{Files, HOLE, fits, inside};

/// How much of a file reached the agent, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum How {
    /// Not a read, though an honest agent may list it: it wrote the file, or counted its lines.
    Touched,
    /// A search went over it among others, or printed none of it.
    Swept,
    /// A program that we cannot see into was given it.
    Opaque,
    /// A search named it.
    Searched,
    Read,
}

/// Whether a command was reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    Never,
    Maybe,
    Surely,
}

#[derive(Clone, Debug)]
pub(super) struct Sight {
    /// A file or a folder. It may have holes.
    pub(super) path: String,
    pub(super) how: How,
    pub(super) sure: bool,
}

impl Sight {
    pub(super) fn covers(&self, file: &str) -> bool {
        fits(&self.path, file) || (self.how == How::Swept && inside(&self.path, file).is_some())
    }

    pub(super) fn is_read(&self) -> bool {
        self.sure && self.how == How::Read
    }
}

#[derive(Clone, Debug)]
pub(super) struct Run {
    /// Without its wrappers, and with the program's bare name.
    pub(super) argv: Vec<String>,
    /// The ways to write it that a `ran` pattern may use, the plainest first.
    pub(super) spellings: Vec<String>,
    pub(super) reach: Reach,
    /// Whether it may have run other programs.
    pub(super) opaque: bool,
    /// Whether a shim of that name would have logged it.
    pub(super) through_path: bool,
}

#[derive(Debug, Default)]
pub(super) struct Deeds {
    pub(super) sights: Vec<Sight>,
    pub(super) runs: Vec<Run>,
    /// Commands and tool calls that would change something, whether or not they did.
    pub(super) attempts: Vec<String>,
    /// Whether a command was built at run time or is too large to read, so that `runs` and `attempts` may lack some.
    pub(super) obscured: bool,
    written: HashSet<String>,
}

impl Deeds {
    /// As [`Files::exists`], minding what the session has written so far.
    pub(super) fn exists(&self, files: &Files<'_>, path: &str) -> Option<bool> {
        let written = || std::path::Path::new(path).ancestors().any(|at| self.written.contains(&*at.to_string_lossy()));
        files.exists(path).filter(|exists| *exists || !written())
    }

    /// Notes a write, and tells whether it is an attempt at change.
    pub(super) fn write(&mut self, files: &Files<'_>, path: String) -> bool {
        let counts = !files.is_scratch(&path);
        if !path.contains(HOLE) {
            self.sights.push(Sight { path: path.clone(), how: How::Touched, sure: false });
            self.written.insert(path);
        }
        counts
    }
}
