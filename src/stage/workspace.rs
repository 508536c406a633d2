//! Lays a recipe out for one session.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::recipe::Recipe;
use super::tree::{Entry, Kind, Tree};
use super::{prompt, shim};
use crate::suite::{Access, Delegation, Inject, NONCE};
use crate::trace::{Fault, Places};

/// A recipe bound to one session's folder and nonce.
#[derive(Debug)]
pub(crate) struct Staged {
    pub(crate) places: Places,
    pub(crate) nonce: String,
    /// What goes to the host's stdin.
    pub(crate) prompt: String,
    /// What the host appends to its system prompt: a `system` skill, guidance, and the rule on delegation.
    pub(crate) system: Option<String>,
    /// Skills and shims, by their paths from the root.
    pub(crate) files: Tree,
}

impl Recipe {
    /// Touches no file. `native_skills` is the folder under `root` in which the host finds skills by itself.
    pub(crate) fn stage(&self, root: PathBuf, nonce: String, native_skills: &str) -> Staged {
        let home = if self.inject == Inject::Native { native_skills } else { Places::SKILLS };
        let places = Places { skill: self.skill.as_ref().map(|skill| root.join(home).join(&skill.name)), root };

        let mut files = shim::scripts(&self.shims, &places);
        self.skill.iter().for_each(|skill| files.graft(&format!("{home}/{}", skill.name), &skill.files));
        // A sibling is called by name through the host, or by a path relative to the skill.
        for (folder, skill) in self.with_skills.iter().flat_map(|skill| [(home, skill), (native_skills, skill)]) {
            files.graft(&format!("{folder}/{}", skill.name), &skill.files);
        }
        files.insert("tmp", Entry::new(Kind::EmptyFolder, ""));

        let injected = |route| self.skill.as_ref().zip(places.skill.as_deref()).filter(|_| self.inject == route);
        let pointer = injected(Inject::Pointer).map(|(_, folder)| prompt::pointer(folder)).unwrap_or_default();
        let skill = injected(Inject::System)
            .and_then(|(skill, folder)| Some(prompt::system_skill(folder, &skill.files.get("SKILL.md")?.text())));
        let delegation = match self.delegation {
            Delegation::Allowed => None,
            Delegation::Forbidden => Some(prompt::DELEGATION_FORBIDDEN.to_owned()),
            Delegation::Required => Some(prompt::DELEGATION_REQUIRED.to_owned()),
        };
        let system = [skill, self.guidance.clone(), delegation]
            .into_iter()
            .flatten()
            .reduce(|all, part| format!("{all}\n\n{part}"));
        // What a judge or a rewriter is shown is data, and may itself speak of `{{nonce}}`.
        let brief = if self.access == Access::NoTools { self.brief.clone() } else { self.brief.replace(NONCE, &nonce) };
        Staged { prompt: pointer + &brief, places, nonce, system, files }
    }

    /// The workspace and its origin before `setup`, by their paths from the root. A stored session is a delta on this.
    /// Git works in `scratch`, a folder that is removed even if this process is killed.
    pub(crate) fn repository(&self, nonce: &str, scratch: &Path) -> Result<Arc<Tree>, Fault> {
        self.files(nonce, Some(scratch))
    }

    /// The same, much sooner, with empty stand-ins for the index, the branch's tip and the pack.
    pub(crate) fn outline(&self, nonce: &str) -> Result<Arc<Tree>, Fault> {
        self.files(nonce, None)
    }

    fn files(&self, nonce: &str, scratch: Option<&Path>) -> Result<Arc<Tree>, Fault> {
        if self.access == Access::NoTools {
            return Ok(Arc::new(Tree::from_iter([(Places::WORKSPACE.to_owned(), Entry::new(Kind::EmptyFolder, ""))])));
        }
        self.fixture.repository(nonce, scratch)
    }
}
