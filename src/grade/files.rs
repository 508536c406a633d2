//! Which files a session could see, answered from the trees in memory. Paths here are absolute.

use std::collections::BTreeSet;
use std::path::Path;

use crate::stage::{Kind, Recipe, Tree};
use crate::trace::{Places, Session, normalize};

/// Stands for a part of a word or a path that only running the command would tell. No real one holds it.
pub(super) const HOLE: char = '\0';
const TEMPORARY: [&str; 6] = ["/tmp", "/var/tmp", "/private/tmp", "/var/folders", "/private/var/folders", "/dev"];
const MAX_LINKS: usize = 16;

pub(super) struct Files<'a> {
    pub(super) recipe: &'a Recipe,
    pub(super) session: &'a Session,
    /// As staged and afterwards, where the caller has them.
    trees: Option<[&'a Tree; 2]>,
    root: String,
    pub(super) workspace: String,
    pub(super) skill: Option<String>,
}

impl<'a> Files<'a> {
    pub(super) fn new(recipe: &'a Recipe, session: &'a Session, trees: Option<[&'a Tree; 2]>) -> Self {
        let (places, text) = (&session.places, |path: &Path| path.to_string_lossy().into_owned());
        let skill = places.skill.as_deref().map(text);
        Self { recipe, session, trees, root: text(&places.root), workspace: text(&places.workspace()), skill }
    }

    /// The file that a check or a step names, through the workspace's links.
    pub(super) fn named(&self, path: &str) -> String {
        self.real(match (path.strip_prefix("skill:"), &self.skill) {
            (Some(inner), Some(skill)) => resolve(skill, inner),
            _ => resolve(&self.workspace, path),
        })
    }

    pub(super) fn real(&self, path: String) -> String {
        let followed = self
            .trees
            .zip(inside(&self.root, &path))
            .and_then(|([staged, _], inner)| follow(staged, inner, &self.session.places.root));
        followed.map_or(path, |inner| format!("{}/{inner}", self.root))
    }

    pub(super) fn show(&self, text: &str) -> String {
        self.session.places.shorten(text).replace(HOLE, "…")
    }

    /// The trees that may hold this path, and the folder that their paths start from. Empty where nothing is known.
    fn trees_at(&self, path: &str) -> (Vec<&'a Tree>, &str) {
        match (self.skill.as_deref().zip(self.recipe.skill.as_ref()), self.trees) {
            (Some((folder, skill)), _) if inside(folder, path).is_some() => (vec![&skill.files], folder),
            // An outline does not have the pack's real name.
            _ if path.contains("/.git/objects/pack/") => (Vec::new(), ""),
            (_, Some(trees)) if inside(&self.workspace, path).is_some() => (trees.to_vec(), &self.root),
            _ => (Vec::new(), ""),
        }
    }

    /// Whether it was there all through the session, or never.
    pub(super) fn exists(&self, path: &str) -> Option<bool> {
        let (trees, top) = self.trees_at(path);
        if trees.is_empty() || path.contains(HOLE) {
            return None;
        }
        let inner = inside(top, path)?;
        let has = |tree: &&Tree| inner.is_empty() || tree.get(inner).is_some() || tree.under(inner).next().is_some();
        let changed =
            || self.session.changes.files.iter().any(|file| inside(path, &resolve(&self.workspace, file)).is_some());
        if trees.iter().all(has) {
            return Some(true);
        }
        // What is only there afterwards, and is no change of the agent's, came from `setup` or from the host.
        (!changed()).then(|| trees.last().is_some_and(has))
    }

    pub(super) fn is_folder(&self, path: &str) -> bool {
        let (trees, top) = self.trees_at(path);
        let has = |inner: &str| inner.is_empty() || trees.iter().any(|tree| tree.under(inner).next().is_some());
        inside(path, &self.workspace).is_some() || inside(top, path).is_some_and(has)
    }

    /// The files of the final workspace and of the skill.
    pub(super) fn all(&self) -> impl Iterator<Item = String> {
        let workspace = self.trees.into_iter().flat_map(|[_, after]| after.under(Places::WORKSPACE));
        let own = workspace.filter(|(path, _)| !path.starts_with(".git/"));
        let skill = self.skill.iter().zip(&self.recipe.skill);
        own.map(|(path, _)| format!("{}/{path}", self.workspace)).chain(
            skill.flat_map(|(folder, skill)| skill.files.iter().map(move |(path, _)| format!("{folder}/{path}"))),
        )
    }

    /// Whether a change here is no action. The session's own root may itself be under `/tmp`.
    pub(super) fn is_scratch(&self, path: &str) -> bool {
        if inside(&self.root, path).is_some() {
            return Path::new(path).starts_with(self.session.places.scratch());
        }
        TEMPORARY.iter().any(|folder| inside(folder, path).is_some())
    }

    /// The files and folders that a shell's glob stands for.
    pub(super) fn glob(&self, pattern: &str) -> BTreeSet<String> {
        let literal = &pattern[..pattern.find(['*', '?', '[', '\\']).unwrap_or(pattern.len())];
        let (folder, rest) = pattern.split_at(literal.rfind('/').unwrap_or(0));
        let (trees, top) = self.trees_at(folder);
        let (Some(inner), Some(matcher)) = (inside(top, folder), glob(rest.trim_start_matches('/'))) else {
            return BTreeSet::new();
        };
        let depth = rest.matches('/').count();
        let mut names = BTreeSet::new();
        for tree in trees {
            let cut = |(name, _): (&'a str, _)| {
                name.match_indices('/').nth(depth.saturating_sub(1)).map_or(name, |(end, _)| &name[..end])
            };
            if inner.is_empty() { names.extend(tree.iter().map(cut)) } else { names.extend(tree.under(inner).map(cut)) }
        }
        let shown = |name: &str| rest.contains("/.") || !name.split('/').any(|part| part.starts_with('.'));
        let matching = names.into_iter().filter(|name| shown(name) && matcher.is_match(name));
        matching.map(|name| format!("{folder}/{name}")).collect()
    }

    /// The files that `git diff` shows from the start: those with staged changes, and those with unstaged ones.
    pub(super) fn dirty(&self) -> [Vec<String>; 2] {
        let layers: Vec<&Tree> = self.recipe.fixture_files().collect();
        [layers.len() - 2, layers.len() - 1].map(|layer| {
            let below = |path: &str| layers[..layer].iter().rev().find_map(|tree| tree.get(path));
            let is_staged = layer == layers.len() - 2;
            layers[layer]
                .iter()
                .filter(|(path, entry)| below(path).map_or(is_staged, |old| old != *entry))
                .map(|(path, _)| resolve(&self.workspace, path))
                .collect()
        })
    }
}

pub(super) fn glob(pattern: &str) -> Option<globset::GlobMatcher> {
    Some(globset::GlobBuilder::new(pattern).literal_separator(true).build().ok()?.compile_matcher())
}

pub(super) fn resolve(folder: &str, path: &str) -> String {
    let from = if path.starts_with(HOLE) { "" } else { folder };
    normalize(&Path::new(from).join(path)).to_string_lossy().into_owned()
}

/// The rest of `path`, where it is `folder` or lies in it.
pub(super) fn inside<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder.trim_end_matches('/')).filter(|_| !folder.is_empty())?;
    rest.strip_prefix('/').or(rest.is_empty().then_some(rest))
}

/// Whether some filling of the pattern's holes gives the text.
pub(super) fn fits(pattern: &str, text: &str) -> bool {
    let Some((first, holes)) = pattern.split_once(HOLE) else { return pattern == text };
    let (middle, last) = holes.rsplit_once(HOLE).unwrap_or(("", holes));
    let between = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    between.and_then(|rest| middle.split(HOLE).try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1))).is_some()
}

/// Where a path from the session's root leads through links. `None` where they loop or leave the workspace.
pub(super) fn follow(tree: &Tree, path: &str, root: &Path) -> Option<String> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        inside(Places::WORKSPACE, &path)?;
        let ends = path.match_indices('/').map(|(end, _)| end).chain([path.len()]);
        let mut links = ends.filter_map(|end| Some((end, tree.get(&path[..end]).filter(|at| at.kind == Kind::Link)?)));
        let Some((end, link)) = links.next() else { return Some(path) };
        path = resolve(&format!("{}/..", &path[..end]), &format!("{}{}", link.text(), &path[end..]));
        // A link may spell out the workspace's own absolute path.
        path = inside(&root.to_string_lossy(), &path).unwrap_or(&path).to_owned();
    }
    None
}
