//! The folder that holds `evals/`, with its settings.

use std::path::{Path, PathBuf};

use super::settings::Settings;
use super::yaml::Problem;

#[derive(Debug)]
pub(crate) struct Project {
    /// Absolute, with no symlink on the way.
    pub(crate) root: PathBuf,
    pub(crate) settings: Settings,
}

impl Project {
    pub(crate) const EVALS: &str = "evals";

    /// `clis` are the kinds of built-in host.
    pub(crate) fn open(root: PathBuf, clis: &[&str]) -> Result<Self, Vec<Problem>> {
        Ok(Self { settings: Settings::load(&root, clis)?, root })
    }

    /// The nearest folder with settings or scenarios, else the top of the repository, else `start`.
    pub(crate) fn root_above(start: &Path) -> &Path {
        // A skill often has an `evals` folder of another tool's.
        let has_evals = |folder: &Path| folder.join(Self::EVALS).is_dir() && !folder.join("SKILL.md").exists();
        let is_root =
            |folder: &&Path| Settings::file_in(folder).is_some() || has_evals(folder) || folder.join(".git").exists();
        start.ancestors().find(is_root).unwrap_or(start)
    }
}
