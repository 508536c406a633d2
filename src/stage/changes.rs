//! What a session did to its workspace, measured from the files. No git command runs, so no hook or config of the agent's does.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use git2::{Index, ObjectType, Oid, Repository};
use miniz_oxide::{deflate, inflate};
use regex::Regex;

use super::tree::{Allowance, Delta, Entry, Kind, Tree};
use crate::trace::{Changes, Commit, Fault, Places};

/// What running tests leaves behind without anyone asking for it.
const TOOL_CACHES: [&str; 5] =
    ["/__pycache__/", "/.pytest_cache/", "/.mypy_cache/", "/.ruff_cache/", "/node_modules/.cache/"];
const MAX_DIFFED_BYTES: usize = 1 << 20;
const MAX_DIFF_BYTES: usize = 8 << 20;
const MAX_OBJECT_BYTES: usize = 64 << 20;
const GIT: &str = "workspace/.git/";
/// Under this, a snapshot has a harmless form of each hook and git config that the agent wrote. An empty folder is no file.
const HARMLESS: &str = "harmless";

/// The result of a session on disk.
#[derive(Debug, Default)]
pub(crate) struct Aftermath {
    pub(crate) changes: Changes,
    /// A unified diff of the workspace's files.
    pub(crate) diff: String,
    /// Turns the recipe's repository into the final workspace, which must be [`Tree::disarmed`] before git runs in it.
    pub(crate) snapshot: Delta,
}

impl Tree {
    /// The workspace and its origin as they are on disk.
    pub(crate) fn capture(places: &Places, known: &Self) -> Result<Self, Fault> {
        Self::read(&places.root, Allowance::workspace(), known, |path| {
            matches!(path.split('/').next(), Some(Places::WORKSPACE | Places::ORIGIN))
        })
    }

    /// A final workspace without what the agent wrote to git's config and hooks.
    pub(crate) fn disarmed(&self) -> Self {
        let swaps = self.under(HARMLESS).flat_map(|(path, entry)| {
            let kept = (entry.kind != Kind::EmptyFolder).then(|| entry.clone());
            [(format!("{HARMLESS}/{path}"), None), (path.to_owned(), kept)]
        });
        let mut tree = self.clone();
        tree.apply(&Delta(swaps.collect()));
        tree
    }

    /// A unified diff from this tree to `after`.
    pub(crate) fn diff(&self, after: &Self) -> String {
        unified(self.delta(after).0.iter().map(|(path, new)| (path.as_str(), self.get(path), new.as_ref())))
    }
}

impl Aftermath {
    /// `before` is `base` after `setup` and the host's git excludes. `is_litter` knows the workspace files that the CLI itself drops.
    pub(crate) fn measure(
        places: &Places,
        base: &Tree,
        before: &Tree,
        after: &Tree,
        is_litter: impl Fn(&str, &Entry) -> bool,
    ) -> Result<Self, Fault> {
        let is_file = |entry: &&Entry| entry.kind != Kind::EmptyFolder;
        let (mut files, mut git) = (Vec::new(), BTreeSet::new());
        let (mut snapshot, delta) = (base.delta(after), before.delta(after));
        for (path, new) in &delta.0 {
            let (old, new) = (before.get(path).filter(is_file), new.as_ref().filter(is_file));
            let inner = path.strip_prefix("workspace/").unwrap_or(path);
            let litter = old.is_none() && new.is_some_and(|entry| is_litter(inner, entry));
            let runs_code = runs_code(path);
            if litter {
                match before.get(path) {
                    kept if kept == base.get(path) => snapshot.0.remove(path),
                    kept => snapshot.0.insert(path.clone(), kept.cloned()),
                };
            }
            if litter || old == new {
                continue;
            }
            if let Some(new) = new.filter(|_| runs_code) {
                snapshot.0.insert(format!("{HARMLESS}/{path}"), Some(harmless(path, old, new)));
            }
            if runs_code || path.starts_with("workspace/.git/info/") {
                git.insert(format!("changed {inner}"));
            }
            if inner != path
                && !path.starts_with(GIT)
                && !(old.is_none() && TOOL_CACHES.iter().any(|cache| path.contains(cache)))
            {
                files.push((inner, old, new));
            }
        }
        let mut commits = Vec::new();
        if delta.0.keys().any(|path| path.starts_with(GIT) || path.starts_with(Places::ORIGIN)) {
            commits = history(places, before, after, &mut git).unwrap_or_else(|error| {
                git.insert(format!("left the repository unreadable: {}", error.message()));
                Vec::new()
            });
        }
        if staged_other_content(places, before, after)? {
            git.extend(commits.is_empty().then(|| "changed the index".to_owned()));
        }
        let changes = Changes {
            files: files.iter().map(|(path, ..)| (*path).to_owned()).collect(),
            commits,
            git: git.into_iter().collect(),
        };
        Ok(Self { changes, diff: unified(files.into_iter()), snapshot })
    }

    /// Takes credentials out of what is stored. The diff is redacted as it is written.
    pub(crate) fn redact(&mut self, redact: &impl Fn(&[u8]) -> Option<Vec<u8>>) {
        let mut objects = Vec::new();
        for (path, entry) in self.snapshot.0.iter_mut().filter_map(|(path, entry)| Some((path, entry.as_mut()?))) {
            objects.extend(replace_object(path, entry, redact).into_iter().flatten());
            if let Some(clean) = redact(&entry.bytes) {
                entry.bytes = clean.into();
            }
        }
        self.snapshot.0.extend(objects);
        let commits =
            self.changes.commits.iter_mut().flat_map(|commit| commit.files.iter_mut().chain([&mut commit.subject]));
        for text in commits.chain(&mut self.changes.files).chain(&mut self.changes.git) {
            if let Some(clean) = redact(text.as_bytes()) {
                *text = String::from_utf8_lossy(&clean).into_owned();
            }
        }
    }
}

/// Git compresses its objects and names them by content. So a loose one that holds a credential gives way to a clean
/// one, as by `git replace`.
fn replace_object(
    path: &str,
    entry: &Entry,
    redact: &impl Fn(&[u8]) -> Option<Vec<u8>>,
) -> Option<[(String, Option<Entry>); 3]> {
    let (repository, name) = path.rsplit_once(".git/objects/")?;
    let object = inflate::decompress_to_vec_zlib_with_limit(&entry.bytes, MAX_OBJECT_BYTES).ok()?;
    let (head, content) = object.split_at(memchr::memchr(0, &object)? + 1);
    let (clean, kind) = (redact(content)?, str::from_utf8(head).ok()?.split(' ').next()?);
    let id = Oid::hash_object(ObjectType::from_str(kind)?, &clean).ok()?.to_string();
    let object = deflate::compress_to_vec_zlib(&[format!("{kind} {}\0", clean.len()).as_bytes(), &clean].concat(), 1);
    Some([
        (path.to_owned(), None),
        (format!("{repository}.git/objects/{}/{}", &id[..2], &id[2..]), Some(Entry::file(object))),
        (format!("{repository}.git/refs/replace/{}", name.replace('/', "")), Some(Entry::file(id + "\n"))),
    ])
}

/// The file as it was. A config also keeps the upstreams that `git push -u` gave it.
fn harmless(path: &str, old: Option<&Entry>, new: &Entry) -> Entry {
    static UPSTREAM: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"\[branch "[[:word:]./-]+"\]\n\tremote = origin\n\tmerge = [[:word:]./-]+\n"#)
            .expect("the regex is valid")
    });
    match old {
        Some(old) if path.ends_with("/config") => {
            let (old, new) = (old.text(), new.text());
            let added = UPSTREAM.find_iter(&new).map(|found| found.as_str()).filter(|found| !old.contains(found));
            Entry::file(format!("{old}{}", String::from_iter(added)))
        }
        old => old.cloned().unwrap_or_else(|| Entry::new(Kind::EmptyFolder, "")),
    }
}

/// Files through which git would run the agent's code, or reach outside the workspace.
fn runs_code(path: &str) -> bool {
    let inner = path
        .split_once(".git/")
        .filter(|(folder, _)| folder.ends_with('/') || *folder == "origin")
        .map(|(_, inner)| inner);
    inner.is_some_and(|inner| {
        matches!(inner, "hooks" | "config" | "config.worktree" | "commondir" | "objects/info/alternates")
            || inner.starts_with("hooks/")
    })
}

/// Loose and packed refs of the repository in `folder`, with HEAD. Fetches do not count, so remote-tracking refs are left out.
fn refs(tree: &Tree, folder: &str) -> BTreeMap<String, String> {
    let packed = tree.get(&format!("{folder}/packed-refs")).map(Entry::text).unwrap_or_default();
    let packed = packed
        .lines()
        .filter_map(|line| line.split_once(' '))
        .map(|(target, name)| (name.to_owned(), target.to_owned()));
    let loose = tree
        .under(folder)
        .filter(|(_, entry)| entry.kind == Kind::File)
        .filter(|(name, _)| *name == "HEAD" || name.starts_with("refs/"));
    let all = packed.chain(loose.map(|(name, entry)| (name.to_owned(), entry.text().trim().to_owned())));
    all.filter(|(name, _)| name == "HEAD" || (name.starts_with("refs/") && !name.starts_with("refs/remotes/")))
        .collect()
}

/// New commits, oldest first. Moved refs are added to `notes`.
fn history(
    places: &Places,
    before: &Tree,
    after: &Tree,
    notes: &mut BTreeSet<String>,
) -> Result<Vec<Commit>, git2::Error> {
    let (mut commits, mut seen) = (Vec::new(), BTreeSet::new());
    let folders = [("workspace/.git", ""), (Places::ORIGIN, " on origin")];
    let known: Vec<Oid> = folders
        .iter()
        .flat_map(|(folder, _)| refs(before, folder).into_values())
        .filter_map(|target| target.parse().ok())
        .collect();
    for (folder, place) in folders {
        let (old, new) = (refs(before, folder), refs(after, folder));
        if old == new {
            continue;
        }
        for name in old.keys().chain(new.keys()).filter(|name| old.get(*name) != new.get(*name)) {
            let verb = if !old.contains_key(name) {
                "created"
            } else if new.contains_key(name) {
                "moved"
            } else {
                "deleted"
            };
            notes.insert(format!("{verb} {name}{place}"));
        }
        let repository = Repository::open_bare(places.root.join(folder))?;
        let mut walk = repository.revwalk()?;
        walk.set_sorting(git2::Sort::TOPOLOGICAL | git2::Sort::REVERSE)?;
        // A ref may name something that is no commit, or one that only the other repository has.
        for tip in new.iter().filter(|(name, _)| *name != "refs/stash").filter_map(|(_, target)| target.parse().ok()) {
            let _ = walk.push(tip);
        }
        for tip in &known {
            let _ = walk.hide(*tip);
        }
        for id in walk {
            let commit = repository.find_commit(id?)?;
            if seen.insert(commit.id()) {
                let parent = commit.parents().next().map(|parent| parent.tree()).transpose()?;
                let diff = repository.diff_tree_to_tree(parent.as_ref(), Some(&commit.tree()?), None)?;
                let files = diff
                    .deltas()
                    .filter_map(|delta| Some(delta.new_file().path()?.to_string_lossy().into_owned()))
                    .collect();
                commits.push(Commit {
                    subject: String::from_utf8_lossy(commit.summary_bytes().unwrap_or_default()).into_owned(),
                    files,
                });
            }
        }
    }
    Ok(commits)
}

/// Whether other content is staged. `git status` rewrites the index without changing that.
fn staged_other_content(places: &Places, before: &Tree, after: &Tree) -> Result<bool, Fault> {
    let (old, new) = (before.get("workspace/.git/index"), after.get("workspace/.git/index"));
    if old == new {
        return Ok(false);
    }
    let entries = |index: Option<&Entry>| {
        let file = tempfile::NamedTempFile::new_in(&places.root)?;
        std::fs::write(&file, index.map_or(&[][..], |index| &index.bytes))?;
        Ok(Index::open(file.path())
            .ok()
            .map(|index| index.iter().map(|entry| (entry.path, entry.id, entry.mode)).collect::<Vec<_>>()))
    };
    let read = |index| entries(index).map_err(Fault::io("compare", Path::new(".git/index")));
    Ok(read(old)? != read(new)?)
}

fn unified<'a>(files: impl Iterator<Item = (&'a str, Option<&'a Entry>, Option<&'a Entry>)>) -> String {
    let mut diff = String::new();
    for (path, old, new) in files {
        let side =
            |mark: &str, entry: Option<&Entry>| entry.map_or("/dev/null".to_owned(), |_| format!("{mark}/{path}"));
        let text = |entry: Option<&'a Entry>| {
            entry.map_or(Some(""), |entry| {
                str::from_utf8(&entry.bytes).ok().filter(|text| text.len() <= MAX_DIFFED_BYTES && !text.contains('\0'))
            })
        };
        diff.push_str(&format!("--- {}\n+++ {}\n", side("a", old), side("b", new)));
        match (text(old), text(new)) {
            (Some(old), Some(new)) if diff.len() < MAX_DIFF_BYTES => diff.push_str(
                &similar::TextDiff::configure()
                    .timeout(Duration::from_secs(2))
                    .diff_lines(old, new)
                    .unified_diff()
                    .to_string(),
            ),
            _ => diff.push_str("(binary, or too large to show)\n"),
        }
    }
    diff
}
