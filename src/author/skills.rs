//! The skills that a project has.

use std::path::Path;

use crate::run::Runner;
use crate::stage::Revision;
use crate::suite::{Document, Project};
use crate::trace::Fault;

/// Folders of other people's files, which git does not ignore for us where there is no git.
const VENDORED: [&str; 3] = ["node_modules", "target", ".venv"];

#[derive(Clone, Debug)]
pub(super) struct SkillFolder {
    /// As a scenario names it.
    pub(super) path: String,
    pub(super) name: String,
    pub(super) text: String,
}

impl SkillFolder {
    /// `folder` is absolute. `None` where it has no SKILL.md.
    pub(super) fn at(runner: &Runner, folder: &Path) -> Option<Self> {
        let text = String::from_utf8_lossy(&std::fs::read(folder.join("SKILL.md")).ok()?).into_owned();
        let name = Document::new(&text).field("name").or_else(|| Some(folder.file_name()?.to_str()?.to_owned()))?;
        let path = Some(runner.shown(folder)).filter(|path| !path.is_empty()).unwrap_or_else(|| ".".to_owned());
        Some(Self { path, name, text })
    }

    /// Those nearest the root first.
    pub(super) fn all(runner: &Runner) -> Result<Vec<Self>, Fault> {
        let is_own = |folder: &&Path| {
            !folder.starts_with(Project::EVALS) && folder.iter().all(|part| VENDORED.iter().all(|name| part != *name))
        };
        let paths = runner.sources.paths(Revision::WorkingTree, "")?;
        let files = paths.iter().map(Path::new).filter(|path| path.ends_with("SKILL.md"));
        let mut folders: Vec<&Path> = files.filter_map(Path::parent).filter(is_own).collect();
        folders.sort_by_key(|folder| folder.iter().count());
        Ok(folders.into_iter().filter_map(|folder| Self::at(runner, &runner.project.root.join(folder))).collect())
    }
}
