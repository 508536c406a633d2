//! Which scenarios the changes since the base can affect.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::Runner;
use crate::stage::{Instructions, Revision};
use crate::suite::{Overlay, Project, Scenario, Settings, Test, TestKind};
use crate::trace::{Fault, normalize};

/// So many files have these names that a mention of the name alone says nothing.
const COMMON_NAMES: [&str; 2] = ["SKILL.md", "README.md"];

pub(crate) struct Changed<'a> {
    runner: &'a Runner,
    pub(crate) base: String,
    base_revision: Revision,
    /// Absolute.
    paths: BTreeSet<PathBuf>,
    /// Each of those paths from each of its folders on.
    endings: HashSet<PathBuf>,
    /// Tests ask about the same few paths again and again.
    touched: RefCell<HashMap<PathBuf, bool>>,
    skills: HashMap<String, bool>,
}

impl Runner {
    pub(crate) fn changed(&self) -> Result<Changed<'_>, Fault> {
        let (base, paths) = (self.sources.base()?, self.sources.changed()?);
        let endings = paths.iter().flat_map(|path| (1..path.iter().count()).map(|at| path.iter().skip(at).collect()));
        Ok(Changed {
            runner: self,
            base: base.to_string(),
            base_revision: Revision::Commit(base),
            endings: endings.collect(),
            touched: RefCell::default(),
            paths,
            skills: HashMap::new(),
        })
    }
}

impl Changed<'_> {
    pub(crate) fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    /// The changed files under the project root, relative to it.
    pub(crate) fn files(&self) -> impl Iterator<Item = &Path> {
        self.paths.iter().filter_map(|path| path.strip_prefix(&self.runner.project.root).ok())
    }

    /// Whether this file changed, or anything in this folder.
    pub(crate) fn touches(&self, path: impl AsRef<Path>) -> bool {
        *self.touched.borrow_mut().entry(path.as_ref().to_owned()).or_insert_with(|| {
            let path = normalize(&self.runner.project.root.join(path));
            let real = path.canonicalize().ok();
            real.into_iter()
                .chain([path])
                .any(|path| self.paths.range(path.clone()..).next().is_some_and(|changed| changed.starts_with(&path)))
        })
    }

    pub(crate) fn affects(&mut self, test: &Test) -> bool {
        let stem = Path::new(Project::EVALS).join(&test.file);
        let defaults = stem.ancestors().skip(1).map(|folder| folder.join("_defaults"));
        let mut written = defaults
            .chain([stem.clone(), Path::new(Settings::FILE).with_extension("")])
            .flat_map(|stem| ["yaml", "yml"].map(|extension| stem.with_added_extension(extension)));
        if self.is_empty() || written.any(|file| self.touches(file)) {
            return !self.is_empty();
        }
        match &test.kind {
            // What a broken file is about cannot be known, and a change, such as a rename, may be what broke it.
            TestKind::Invalid(_) => true,
            TestKind::Contract(contract) => contract
                .lock
                .files
                .iter()
                .filter_map(|glob| glob.compile("").ok())
                .any(|glob| self.files().any(|file| glob.is_match(file))),
            TestKind::Cell(cell) | TestKind::Wrong(cell) => {
                let host = self.runner.project.settings.host(&cell.host);
                let mut named = host
                    .iter()
                    .flat_map(|host| host.command.iter().chain(&host.bin))
                    .filter(|word| self.runner.project.root.join(word).is_file());
                named.any(|file| self.touches(file)) || self.affects_scenario(&cell.scenario)
            }
        }
    }

    fn affects_scenario(&mut self, scenario: &Scenario) -> bool {
        let fixture = &scenario.fixture;
        let overlays = [&fixture.staged, &fixture.uncommitted]
            .into_iter()
            .filter_map(|overlay| if let Some(Overlay::Folder(folder)) = overlay { Some(folder) } else { None });
        let mut inputs: Vec<String> = overlays
            .chain(&fixture.folder)
            .chain(&scenario.agents)
            .chain(&scenario.agent)
            .chain(scenario.arms.iter().flat_map(|arm| &arm.guidance))
            .cloned()
            .collect();
        if let Some(file) = &scenario.instructions {
            // Every path that it asks for counts, so that a deleted include does too. Staging reports its faults.
            let _ = Instructions::gather(file, |path| {
                inputs.push(path.to_owned());
                self.runner.sources.file(Revision::WorkingTree, path)
            });
        }
        let mut affected = inputs.iter().any(|path| self.touches(path));
        for folder in skills_of(scenario) {
            if !self.skills.contains_key(folder) {
                self.skills.insert(folder.to_owned(), self.affects_skill(folder));
            }
            affected |= self.skills[folder];
        }
        affected
    }

    fn affects_skill(&self, folder: &str) -> bool {
        let sources = &self.runner.sources;
        let Ok(Some(files)) = sources.skill(Revision::WorkingTree, folder) else { return self.touches(folder) };
        // Comparing the content sees through the skill's symlinks.
        if self.touches(folder)
            || sources
                .skill(self.base_revision, folder)
                .is_ok_and(|old| old.is_some_and(|old| old.digest() != files.digest()))
        {
            return true;
        }
        files.iter().any(|(name, entry)| {
            let beside = self.runner.project.root.join(folder).join(name);
            let text = entry.text();
            let words = text
                .split(|c: char| !c.is_alphanumeric() && !"./_-".contains(c))
                .map(|word| word.trim_end_matches('.').trim_start_matches("./").trim_start_matches('/'));
            words
                .filter(|word| word.contains(['.', '/']) && !COMMON_NAMES.contains(word) && files.get(word).is_none())
                .any(|word| {
                    self.paths.contains(&normalize(&beside.with_file_name(word)))
                        || self.endings.contains(Path::new(word))
                })
        })
    }

    /// The folders of skills with a changed file.
    pub(crate) fn skills(&self) -> BTreeSet<String> {
        let root = &self.runner.project.root;
        let folder = |file: &Path| {
            file.ancestors()
                .skip(1)
                .find(|folder| root.join(folder).join("SKILL.md").is_file())
                .map(|folder| normalize(folder).to_string_lossy().into_owned())
        };
        self.files().filter_map(folder).map(|folder| if folder.is_empty() { ".".to_owned() } else { folder }).collect()
    }

    /// Changed skills that none of these tests runs.
    pub(crate) fn untested_skills(&self, tests: &[Test]) -> Vec<String> {
        let real = |folder: &str| self.runner.project.root.join(folder).canonicalize().ok();
        let named: BTreeSet<&str> =
            tests.iter().filter_map(Test::cell).flat_map(|cell| skills_of(&cell.scenario)).collect();
        let tested: BTreeSet<PathBuf> = named.into_iter().filter_map(real).collect();
        self.skills()
            .into_iter()
            .filter(|folder| real(folder).is_some_and(|folder| !tested.contains(&folder)))
            .collect()
    }
}

fn skills_of(scenario: &Scenario) -> impl Iterator<Item = &str> {
    scenario.arms.iter().filter_map(|arm| arm.skill(scenario)).chain(scenario.with_skills.iter().map(String::as_str))
}
