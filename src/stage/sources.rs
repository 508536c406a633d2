//! The user's files, from the working tree or from a commit. Nothing here writes to their repository.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use git2::{DiffOptions, ErrorCode, FileMode, Oid, Repository};

use super::memo::Memo;
use super::tree::{Allowance, Delta, Entry, Kind, Tree};
use crate::suite::{Arm, Project};
use crate::trace::{Fault, normalize};

/// Never part of a skill or a fixture.
const NEVER_STAGED: [&str; 3] = [".git", ".skilltest", ".DS_Store"];
/// What a skill keeps its expected answers in.
const EVAL_FILES: [&str; 2] = ["evals", "evals.json"];
const MAX_LINKS: usize = 16;
const REMEMBERED_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Revision {
    WorkingTree,
    Commit(Oid),
}

enum Item {
    File(Entry),
    Folder(Vec<String>),
}

pub(crate) struct Sources {
    root: PathBuf,
    chosen_base: Option<String>,
    base: OnceLock<Result<Oid, Fault>>,
    repository: OnceLock<Option<Mutex<Repository>>>,
    folders: Memo,
}

/// A report that `--out` put in a skill or a fixture has the expected answers, and would change the key in every run.
fn without_reports(mut tree: Tree) -> Tree {
    const REPORT: [&str; 5] = ["records.jsonl", "report.json", "report.md", "report.html", "junit.xml"];
    let records = tree.iter().filter(|(_, entry)| entry.bytes.starts_with(br#"{"format":"#));
    let folders = records.filter_map(|(path, _)| path.strip_suffix(REPORT[0]));
    let files = folders.flat_map(|folder| REPORT.map(|name| (format!("{folder}{name}"), None)));
    tree.apply(&Delta(files.collect()));
    tree
}

impl Sources {
    /// `base` is what the user said that `ref: base` means.
    pub(crate) fn new(project: &Project, base: Option<String>) -> Self {
        Self {
            root: project.root.clone(),
            chosen_base: base,
            base: OnceLock::new(),
            repository: OnceLock::new(),
            folders: Memo::new(REMEMBERED_BYTES),
        }
    }

    fn repository(&self) -> Result<MutexGuard<'_, Repository>, Fault> {
        let found = self
            .repository
            .get_or_init(|| Repository::discover(&self.root).ok().filter(|found| !found.is_bare()).map(Mutex::new));
        let missing = || {
            Fault::setup(format!(
                "{} is not in a git repository that can be opened, so it has no refs",
                self.root.display()
            ))
            .help("run `git init` and commit, or name arms without a `ref`, as in `arms: { candidate: {} }`")
        };
        Ok(found.as_ref().ok_or_else(missing)?.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// The top of this checkout, or the project root outside git.
    pub(crate) fn checkout(&self) -> PathBuf {
        self.repository()
            .ok()
            .and_then(|repository| repository.workdir().map(normalize))
            .unwrap_or_else(|| self.root.clone())
    }

    /// The top of the checkout that this repository's worktrees were made from.
    pub(crate) fn main_checkout(&self) -> PathBuf {
        let common = self
            .repository()
            .ok()
            .filter(|repository| repository.is_worktree())
            .map(|repository| normalize(repository.commondir()));
        match common {
            Some(common) if common.ends_with(".git") => normalize(&common.join("..")),
            Some(bare) => bare,
            None => self.checkout(),
        }
    }

    pub(crate) fn revision(&self, name: Option<&str>) -> Result<Revision, Fault> {
        match name {
            None | Some(Arm::WORKING_TREE) => Ok(Revision::WorkingTree),
            Some(Arm::BASE) => self.base().map(Revision::Commit),
            Some(name) => self.commit(name).map(Revision::Commit),
        }
    }

    fn commit(&self, name: &str) -> Result<Oid, Fault> {
        let repository = self.repository()?;
        let commit =
            repository.revparse_single(name).and_then(|object| object.peel_to_commit()).map(|commit| commit.id());
        commit.map_err(|_| {
            let fetch = if repository.is_shallow() {
                "this is a shallow clone: run `git fetch --unshallow --tags`, or check out with `fetch-depth: 0`"
                    .to_owned()
            } else {
                format!("check its spelling, or get it with `git fetch origin {}`", name.trim_start_matches("origin/"))
            };
            Fault::setup(format!("unknown git ref `{name}`")).help(fetch)
        })
    }

    /// The merge base with the default branch, which is HEAD when on that branch.
    pub(crate) fn base(&self) -> Result<Oid, Fault> {
        self.base
            .get_or_init(|| self.chosen_base.as_deref().map_or_else(|| self.merge_base(), |name| self.commit(name)))
            .clone()
    }

    fn merge_base(&self) -> Result<Oid, Fault> {
        let repository = self.repository()?;
        let head = repository.head().map_err(|_| {
            Fault::setup("cannot find the base: the repository has no commit yet")
                .help("commit once, or name arms without a `ref`")
        })?;
        let commit = head.peel_to_commit()?.id();
        let tips = |branch: &str| {
            ["heads", "remotes/origin"]
                .into_iter()
                .filter_map(|place| repository.refname_to_id(&format!("refs/{place}/{branch}")).ok())
                .collect::<Vec<_>>()
        };
        let declared = repository.find_reference("refs/remotes/origin/HEAD").ok().and_then(|head| {
            Some(
                String::from_utf8_lossy(head.symbolic_target_bytes()?)
                    .trim_start_matches("refs/remotes/origin/")
                    .to_owned(),
            )
        });
        let default =
            declared.as_deref().into_iter().chain(["main", "master", "trunk"]).find(|branch| !tips(branch).is_empty());
        let is_only_branch = head.is_branch() && repository.branches(None)?.count() == 1;
        if is_only_branch
            || default.is_some_and(|branch| head.name_bytes() == format!("refs/heads/{branch}").as_bytes())
        {
            return Ok(commit);
        }
        // The local branch and the remote one may each be behind the other; the nearer fork point is the base.
        let forks =
            default.map(tips).unwrap_or_default().into_iter().filter_map(|tip| repository.merge_base(commit, tip).ok());
        forks.reduce(|a, b| if repository.graph_descendant_of(b, a).unwrap_or(false) { b } else { a }).ok_or_else(|| {
            Fault::setup("cannot find the base: HEAD has no merge base with a default branch")
                .help("fetch the history (`git fetch --unshallow origin main:main`, or `fetch-depth: 0` in CI), or name the base with `--base REF` or SKILLTEST_BASE")
        })
    }

    /// Absolute paths of the tracked files that differ from the base, and of untracked ones.
    pub(crate) fn changed(&self) -> Result<BTreeSet<PathBuf>, Fault> {
        let (base, top) = (self.base()?, self.checkout());
        let repository = self.repository()?;
        let mut options = DiffOptions::new();
        options.include_untracked(true).recurse_untracked_dirs(true);
        let diff = repository
            .diff_tree_to_workdir_with_index(Some(&repository.find_commit(base)?.tree()?), Some(&mut options))?;
        Ok(diff
            .deltas()
            .flat_map(|delta| [delta.old_file().path(), delta.new_file().path()])
            .flatten()
            .map(|path| top.join(path))
            .collect())
    }

    /// Paths of all files in a folder of the project, relative to its root, less what git ignores.
    pub(crate) fn paths(&self, revision: Revision, folder: &str) -> Result<Vec<String>, Fault> {
        let (mut paths, start) = (Vec::new(), self.root.join(folder));
        if let Revision::Commit(commit) = revision {
            let top = self.checkout();
            self.repository()?.find_commit(commit)?.tree()?.walk(git2::TreeWalkMode::PreOrder, |folder, entry| {
                let path = top.join(folder).join(&*String::from_utf8_lossy(entry.name_bytes()));
                if !path.starts_with(&start) && !start.starts_with(&path) {
                    return git2::TreeWalkResult::Skip;
                }
                paths.extend((entry.kind() == Some(git2::ObjectType::Blob)).then_some(path));
                git2::TreeWalkResult::Ok
            })?;
        } else if start.is_dir() {
            let wanted = |entry: &walkdir::DirEntry| {
                NEVER_STAGED.iter().all(|name| entry.file_name() != *name) && !self.ignores(entry.path())
            };
            for entry in walkdir::WalkDir::new(&start).min_depth(1).sort_by_file_name().into_iter().filter_entry(wanted)
            {
                let path = entry
                    .map_err(|error| Fault::setup(format!("cannot list the project's files: {error}")))?
                    .into_path();
                paths.extend(path.is_file().then_some(path));
            }
        }
        Ok(paths
            .iter()
            .filter_map(|path| Some(path.strip_prefix(&self.root).ok()?.to_string_lossy().into_owned()))
            .collect())
    }

    /// Git does not ignore what it tracks, whatever the patterns say.
    fn ignores(&self, path: &Path) -> bool {
        let top = self.checkout();
        let (Ok(repository), Ok(inner)) = (self.repository(), path.strip_prefix(&top)) else { return false };
        let tracked = || {
            repository
                .index()
                .is_ok_and(|index| index.get_path(inner, 0).is_some() || index.find_prefix(inner.join("")).is_ok())
        };
        !inner.as_os_str().is_empty() && repository.is_path_ignored(inner).unwrap_or(false) && !tracked()
    }

    /// A file by its path from the project root, through any links.
    pub(crate) fn file(&self, revision: Revision, path: &str) -> Result<Option<Entry>, Fault> {
        match self.item(revision, &normalize(&self.root.join(path)), &mut Allowance::input())? {
            Some((_, Item::File(entry))) => Ok(Some(entry)),
            _ => Ok(None),
        }
    }

    /// A skill's files without its evals, with links replaced by what they point at. `None` where it has no SKILL.md.
    pub(crate) fn skill(&self, revision: Revision, folder: &str) -> Result<Option<Arc<Tree>>, Fault> {
        let read = || {
            let (mut tree, mut allowance, checkout) = (Tree::default(), Allowance::input(), self.checkout());
            let Some((top, Item::Folder(names))) =
                self.item(revision, &normalize(&self.root.join(folder)), &mut allowance)?
            else {
                return Ok(tree);
            };
            // A skill in an ignored folder is still the skill that the scenario names.
            let obey_ignores = revision == Revision::WorkingTree && !self.ignores(&top.join("SKILL.md"));
            let mut pending: Vec<_> = names
                .into_iter()
                .filter(|name| !EVAL_FILES.contains(&name.as_str()))
                .map(|name| (top.join(&name), name))
                .collect();
            while let Some((path, name)) = pending.pop() {
                if NEVER_STAGED.iter().any(|never| path.ends_with(never)) || (obey_ignores && self.ignores(&path)) {
                    continue;
                }
                let Some((real, item)) = self.item(revision, &path, &mut allowance)? else { continue };
                let loops = real != path && path.starts_with(&real);
                if loops
                    || !(real.starts_with(&top)
                        || (real.starts_with(&checkout) && !real.starts_with(self.root.join(Project::EVALS))))
                {
                    return Err(Fault::setup(format!(
                        "{folder}/{name} is a symlink to {}, which cannot be staged with the skill",
                        real.display()
                    )));
                }
                match item {
                    Item::File(_) if self.is_scenario(&real) => {}
                    Item::File(entry) => tree.insert(name, entry),
                    Item::Folder(names) => {
                        pending.extend(names.into_iter().map(|child| (real.join(&child), format!("{name}/{child}"))))
                    }
                }
            }
            Ok(without_reports(tree))
        };
        let files = self.folders.get(format!("skill {revision:?} {folder}"), read)?;
        Ok(files.get("SKILL.md").is_some().then_some(files))
    }

    /// A fixture folder as it is on disk, without scenario files. A link may not leave it.
    pub(crate) fn fixture(&self, folder: &str) -> Result<Arc<Tree>, Fault> {
        let read = || {
            let top = self.root.join(folder);
            let top = top.canonicalize().map_err(Fault::io("read", &top))?;
            let keep = |name: &str| {
                let path = top.join(name);
                let is_eval = EVAL_FILES.iter().any(|eval| path.ends_with(eval))
                    && (path == self.root.join(Project::EVALS) || path.with_file_name("SKILL.md").exists());
                !is_eval && !self.is_scenario(&path) && NEVER_STAGED.iter().all(|never| !path.ends_with(never))
            };
            let tree = Tree::read(&top, Allowance::input(), &Tree::default(), keep)?;
            for (name, link) in tree.iter().filter(|(_, entry)| entry.kind == Kind::Link) {
                let target = normalize(&Path::new(name).with_file_name(&*link.text()));
                if target.is_absolute()
                    || target.starts_with("..")
                    || top.join(name).canonicalize().is_ok_and(|real| !real.starts_with(&top))
                {
                    return Err(Fault::setup(format!(
                        "{folder}/{name} is a symlink to {}, outside the fixture",
                        link.text()
                    ))
                    .help("replace it with a copy, or with a relative link inside the fixture"));
                }
            }
            Ok(without_reports(tree))
        };
        self.folders.get(format!("fixture {folder}"), read)
    }

    /// Whether a file at this absolute path would be a scenario, or the defaults of some.
    fn is_scenario(&self, path: &Path) -> bool {
        let is_hidden = |part: &std::ffi::OsStr| part != "_defaults" && part.to_string_lossy().starts_with(['_', '.']);
        path.extension().is_some_and(|extension| extension == "yaml" || extension == "yml")
            && path
                .strip_prefix(self.root.join(Project::EVALS))
                .is_ok_and(|inner| !inner.with_extension("").iter().any(is_hidden))
    }

    /// What is at an absolute path, and where it really is once links are followed.
    fn item(
        &self,
        revision: Revision,
        path: &Path,
        allowance: &mut Allowance,
    ) -> Result<Option<(PathBuf, Item)>, Fault> {
        if let Revision::Commit(commit) = revision {
            return self.committed(commit, path, allowance);
        }
        let real = match path.canonicalize() {
            Err(error) if matches!(error.kind(), std::io::ErrorKind::NotFound | std::io::ErrorKind::NotADirectory) => {
                return Ok(None);
            }
            real => real.map_err(Fault::io("read", path))?,
        };
        let metadata = real.metadata().map_err(Fault::io("read", path))?;
        allowance.take(metadata.len(), path)?;
        let item = if metadata.is_dir() {
            fs::read_dir(&real)
                .and_then(|children| {
                    children.map(|child| Ok(child?.file_name().to_string_lossy().into_owned())).collect()
                })
                .map(Item::Folder)
        } else if metadata.is_file() {
            fs::read(&real).map(|bytes| Item::File(Entry::new(Kind::of_mode(metadata.permissions().mode()), bytes)))
        } else {
            return Ok(None);
        };
        Ok(Some((real, item.map_err(Fault::io("read", path))?)))
    }

    fn committed(&self, commit: Oid, path: &Path, allowance: &mut Allowance) -> Result<Option<(PathBuf, Item)>, Fault> {
        let top = self.checkout();
        let repository = self.repository()?;
        let root = repository.find_commit(commit)?.tree()?;
        let outside = |what: &str| {
            Fault::setup(format!("{} is {what}, so it cannot be read at a ref", path.display()))
                .help("give the arm another `skill` folder instead of a `ref`")
        };
        let mut real = path.to_owned();
        'follow: for _ in 0..MAX_LINKS {
            let inner = real.strip_prefix(&top).map_err(|_| outside("outside the repository"))?.to_owned();
            let (mut found, mut mode) = (root.id(), i32::from(FileMode::Tree));
            for step in inner.ancestors().collect::<Vec<_>>().into_iter().rev().skip(1) {
                let entry = match root.get_path(step) {
                    Err(error) if error.code() == ErrorCode::NotFound => return Ok(None),
                    entry => entry?,
                };
                (found, mode) = (entry.id(), entry.filemode());
                if mode == i32::from(FileMode::Commit) {
                    return Err(outside("in a submodule"));
                }
                if mode == i32::from(FileMode::Link) {
                    let target = String::from_utf8_lossy(repository.find_blob(found)?.content()).into_owned();
                    real = normalize(
                        &top.join(step).with_file_name(target).join(inner.strip_prefix(step).unwrap_or(&inner)),
                    );
                    continue 'follow;
                }
            }
            let item = if mode == i32::from(FileMode::Tree) {
                allowance.take(0, path)?;
                Item::Folder(
                    repository
                        .find_tree(found)?
                        .iter()
                        .map(|entry| String::from_utf8_lossy(entry.name_bytes()).into_owned())
                        .collect(),
                )
            } else {
                let blob = repository.find_blob(found)?;
                allowance.take(blob.size() as u64, path)?;
                Item::File(Entry::new(Kind::of_mode(mode.cast_unsigned()), blob.content()))
            };
            return Ok(Some((real, item)));
        }
        Err(outside("a loop of symlinks"))
    }
}
