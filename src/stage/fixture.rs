//! A fixture as a git repository in memory. It is built once, and each session gets a copy.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use git2::{Config, Index, IndexEntry, IndexTime, Odb, Repository, Signature, Time};
use tempfile::TempDir;

use super::memo::Memo;
use super::tree::{Allowance, Entry, Kind, STAGED_AT, Tree};
use crate::suite::NONCE;
use crate::trace::{Fault, Places};

const BRANCH: &str = "refs/heads/main";
const AUTHOR: (&str, &str) = ("Developer", "developer@example.com");
/// A copy has other inodes than the index recorded, so git is told to go by size and time alone.
const CORE: &str =
    "[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\tcheckStat = minimal\n\ttrustctime = false\n";
const ORIGIN: &str = "[remote \"origin\"]\n\turl = ../origin.git\n\tfetch = +refs/heads/*:refs/remotes/origin/*\n[branch \"main\"]\n\tremote = origin\n\tmerge = refs/heads/main\n";

static BUILT: Memo = Memo::new(0);

/// Each list of layers is laid bottom first.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layers {
    pub(crate) committed: Vec<Arc<Tree>>,
    pub(crate) staged: Arc<Tree>,
    pub(crate) uncommitted: Arc<Tree>,
    pub(crate) remote: bool,
    /// Whether `{{nonce}}` is in an inline file.
    pub(crate) has_nonce: bool,
}

impl Layers {
    pub(super) fn digest(&self) -> String {
        let digests: Vec<String> = self
            .committed
            .iter()
            .chain([&self.staged, &self.uncommitted])
            .map(|tree| tree.digest().to_string())
            .collect();
        format!("{} {} {}", digests.join(" "), self.remote, self.has_nonce)
    }

    /// The workspace and its origin, by their paths from the session's root. Without `scratch`, only their outline.
    pub(super) fn repository(&self, nonce: &str, scratch: Option<&Path>) -> Result<Arc<Tree>, Fault> {
        let nonce = Some(nonce).filter(|_| self.has_nonce);
        BUILT.get(format!("{} {nonce:?} {}", self.digest(), scratch.is_some()), || self.build(nonce, scratch))
    }

    fn build(&self, nonce: Option<&str>, scratch: Option<&Path>) -> Result<Tree, Fault> {
        let planted = |tree: &Tree| {
            tree.map_bytes(|bytes| {
                let nonce = nonce?;
                Some(str::from_utf8(bytes).ok()?.replace(NONCE, nonce).into_bytes())
            })
        };
        let mut files = Tree::default();
        self.committed.iter().for_each(|layer| files.graft("", &planted(layer)));
        let (staged, uncommitted) = (planted(&self.staged), planted(&self.uncommitted));
        let History { tip, index, pack } = match scratch {
            Some(scratch) => History::new(&files, &staged, &uncommitted, scratch)?,
            None => History { pack: Tree::from_iter([("pack".into(), Entry::file(""))]), ..History::default() },
        };

        let tip = Entry::file(tip);
        let mut git = Tree::default();
        git.graft("objects/pack", &pack);
        git.insert("HEAD", Entry::file(format!("ref: {BRANCH}\n")));
        git.insert(BRANCH, tip.clone());
        let mut all = Tree::default();
        let mut config = format!(
            "{CORE}\tbare = false\n\tlogallrefupdates = true\n[user]\n\tname = {}\n\temail = {}\n[commit]\n\tgpgsign = false\n",
            AUTHOR.0, AUTHOR.1
        );
        if self.remote {
            git.insert("config", Entry::file(format!("{CORE}\tbare = true\n")));
            all.graft(Places::ORIGIN, &git);
            git.insert("refs/remotes/origin/main", tip);
            git.insert("refs/remotes/origin/HEAD", Entry::file("ref: refs/remotes/origin/main\n"));
            config.push_str(ORIGIN);
        }
        git.insert("config", Entry::file(config));
        git.insert("index", Entry::file(index));
        all.graft(&format!("{}/.git", Places::WORKSPACE), &git);
        for layer in [&files, &staged, &uncommitted] {
            all.graft(Places::WORKSPACE, layer);
        }
        Ok(all)
    }
}

/// The parts of a repository that take git to make.
#[derive(Default)]
struct History {
    tip: String,
    index: Vec<u8>,
    pack: Tree,
}

impl History {
    fn new(files: &Tree, staged: &Tree, uncommitted: &Tree, parent: &Path) -> Result<Self, Fault> {
        // libgit2 reads settings only from disk, and writes an index and a pack only there.
        // Its search for deltas would take longer than all the rest.
        let scratch = on_disk(parent, &Tree::from_iter([("config".into(), Entry::file("[pack]\n\twindow = 0\n"))]))?;
        let repository = Repository::from_odb(Odb::new()?)?;
        repository.set_config(&Config::open(&scratch.path().join("config"))?)?;
        let objects = repository.odb()?;
        let _in_memory = objects.add_new_mempack_backend(1000)?;
        let (index_file, ignores) = (scratch.path().join("index"), ignore_rules(parent, files)?);
        let (mut index, mut pack) = (Index::open(&index_file)?, repository.packbuilder()?);

        let mut add = |index: &mut Index, tree: &Tree| -> Result<(), Fault> {
            for (path, entry) in tree.iter() {
                let mode = match entry.kind {
                    Kind::File => 0o100_644,
                    Kind::Executable => 0o100_755,
                    Kind::Link => 0o120_000,
                    Kind::EmptyFolder => continue,
                };
                if ignores.as_ref().map_or(Ok(false), |(_, rules)| rules.is_path_ignored(path))? {
                    continue;
                }
                let id = objects.write(git2::ObjectType::Blob, &entry.bytes)?;
                pack.insert_object(id, None)?;
                // An edit of the same size would pass for clean if the index had its file's time.
                let time = IndexTime::new(if uncommitted.get(path).is_some() { 0 } else { STAGED_AT.cast_signed() }, 0);
                let file_size = u32::try_from(entry.bytes.len()).unwrap_or_default();
                index.add(&IndexEntry {
                    ctime: time,
                    mtime: time,
                    dev: 0,
                    ino: 0,
                    mode,
                    uid: 0,
                    gid: 0,
                    file_size,
                    id,
                    flags: 0,
                    flags_extended: 0,
                    path: path.into(),
                })?;
            }
            Ok(())
        };
        add(&mut index, files)?;
        let tree = repository.find_tree(index.write_tree_to(&repository)?)?;
        add(&mut index, staged)?;
        let author = Signature::new(AUTHOR.0, AUTHOR.1, &Time::new(STAGED_AT.into(), 0))?;
        let commit = repository.commit(None, &author, &author, "Initial commit\n", &tree, &[])?;
        pack.insert_commit(commit)?;
        pack.write(scratch.path(), 0)?;
        index.write()?;
        Ok(Self {
            tip: format!("{commit}\n"),
            index: fs::read(&index_file).map_err(Fault::io("read", &index_file))?,
            pack: Tree::read(scratch.path(), Allowance::workspace(), &Tree::default(), |name| {
                name.starts_with("pack-")
            })?,
        })
    }
}

fn on_disk(parent: &Path, files: &Tree) -> Result<TempDir, Fault> {
    let scratch = tempfile::tempdir_in(parent).map_err(Fault::io("write in", parent))?;
    files.write(scratch.path()).map(|()| scratch)
}

/// An empty repository with the `.gitignore` files among these, if there are any.
fn ignore_rules(parent: &Path, files: &Tree) -> Result<Option<(TempDir, Repository)>, Fault> {
    let mut skeleton: Tree = files
        .iter()
        .filter(|(path, entry)| entry.kind == Kind::File && path.rsplit('/').next() == Some(".gitignore"))
        .map(|(path, entry)| (path.to_owned(), entry.clone()))
        .collect();
    if skeleton.is_empty() {
        return Ok(None);
    }
    skeleton.insert(".git/HEAD", Entry::file(format!("ref: {BRANCH}\n")));
    skeleton.insert(".git/config", Entry::file("[core]\n\texcludesFile = /dev/null\n"));
    for folder in [".git/objects", ".git/refs"] {
        skeleton.insert(folder, Entry::new(Kind::EmptyFolder, ""));
    }
    let scratch = on_disk(parent, &skeleton)?;
    let repository = Repository::open(scratch.path())?;
    Ok(Some((scratch, repository)))
}
