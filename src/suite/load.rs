//! Finds scenario files, and lays each over the defaults of its folders.

use std::collections::{BTreeMap, HashMap};
use std::panic::resume_unwind;
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use walkdir::WalkDir;

use super::check::{Check, Expect};
use super::contract::Contract;
use super::decode::decode;
use super::file::{Queries, Script, Written};
use super::project::Project;
use super::scenario::{Arm, Fixture, Inject, Overlay, Runs, Scenario};
use super::validate;
use super::yaml::{Key, Location, Node, Origin, Problem, Source};
use crate::trace::{Fault, clip, normalize};

const EXTENSIONS: [&str; 2] = ["yaml", "yml"];
/// The fewest that are worth a thread.
const FILES_PER_THREAD: usize = 32;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

/// What one file under `evals/` holds. A file with problems holds nothing else.
#[derive(Clone, Debug, Default)]
pub(crate) struct ScenarioFile {
    /// The path under `evals/`, without its extension.
    pub(crate) stem: String,
    pub(crate) scenarios: Vec<Scenario>,
    pub(crate) contracts: Vec<Contract>,
    pub(crate) problems: Vec<Problem>,
}

/// One decoded file.
pub(super) struct Layer {
    pub(super) written: Written,
    pub(super) origin: Origin,
    node: Node,
}

impl Layer {
    fn new(source: &Arc<Source>) -> Result<Arc<Self>, Vec<Problem>> {
        let (written, node) = decode(source)?;
        Ok(Arc::new(Self { written, node, origin: Origin::of(source) }))
    }

    fn expects(&self, checks: &[Check], list: &Origin) -> Vec<Expect> {
        let expect = |(index, check): (usize, &Check)| {
            let origin = list.at(index);
            let node = origin.path.iter().fold(&self.node, |node, key| node.child(key).unwrap_or(node));
            let label = node.to_string();
            let label = label.strip_prefix('{').and_then(|label| label.strip_suffix('}')).unwrap_or(&label);
            Expect { check: check.clone(), label: clip(label, 400), origin }
        };
        checks.iter().enumerate().map(expect).collect()
    }
}

/// A file and the defaults above it, farthest first.
pub(super) struct Layers(pub(super) Vec<Arc<Layer>>);

impl Layers {
    pub(super) fn own(&self) -> &Layer {
        self.0.last().expect("a scenario has its own file")
    }

    pub(super) fn nearest<T: Clone>(&self, field: impl Fn(&Written) -> &Option<T>) -> Option<T> {
        self.0.iter().rev().find_map(|layer| field(&layer.written).clone())
    }

    /// Where the nearest value at this path was written.
    pub(super) fn origin(&self, path: &[&str]) -> Origin {
        let has = |layer: &&Arc<Layer>| {
            path.iter().try_fold(&layer.node, |node, name| node.child(&Key::from(*name))).is_some()
        };
        let layer = self.0.iter().rev().find(has).map_or(self.own(), |layer| layer);
        path.iter().fold(layer.origin.clone(), |origin, name| origin.at(*name))
    }
}

/// Reads each `_defaults.yaml` once, however many scenarios lie under it.
pub(crate) struct Loader<'a> {
    project: &'a Project,
    defaults: HashMap<String, Result<Option<Arc<Layer>>, Vec<Problem>>>,
}

impl<'a> Loader<'a> {
    pub(crate) fn new(project: &'a Project) -> Self {
        Self { project, defaults: HashMap::new() }
    }

    /// The JSON Schema of a scenario file, for editors.
    pub(crate) fn schema() -> schemars::Schema {
        super::schema::of::<Written>()
    }

    /// Every scenario file, in order of name. Finding none is an error.
    pub(crate) fn all(&self) -> Result<Vec<ScenarioFile>, Fault> {
        let folder = self.project.root.join(Project::EVALS);
        let mut found = BTreeMap::<String, Vec<String>>::new();
        let visible = |entry: &walkdir::DirEntry| !entry.file_name().to_string_lossy().starts_with(['_', '.']);
        for entry in WalkDir::new(&folder)
            .follow_links(true)
            .min_depth(1)
            .into_iter()
            .filter_entry(visible)
            .filter(|_| folder.is_dir())
        {
            let entry = entry.map_err(|error| Fault::setup(format!("cannot list the scenarios: {error}")))?;
            let path = entry.path().strip_prefix(&folder).unwrap_or(entry.path());
            let is_yaml = path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension == *known));
            if is_yaml && entry.file_type().is_file() && entry.file_name() != "case.yaml" {
                let file = format!("{}/{}", Project::EVALS, path.display());
                found.entry(path.with_extension("").to_string_lossy().into_owned()).or_default().push(file);
            }
        }
        if found.is_empty() {
            return Err(Fault::setup(format!("no scenario found: there is no .yaml file under {}", folder.display()))
                .help("`skilltest init` writes a first one"));
        }
        let (found, project) = (Vec::from_iter(found), self.project);
        let read = |share: &[(String, Vec<String>)]| {
            let mut loader = Self::new(project);
            Vec::from_iter(share.iter().map(|(stem, files)| loader.read(stem, files.clone())))
        };
        let share = found.len().div_ceil(thread::available_parallelism().map_or(1, usize::from)).max(FILES_PER_THREAD);
        let (own, rest) = found.split_at(share.min(found.len()));
        Ok(thread::scope(|scope| {
            let others = Vec::from_iter(rest.chunks(share).map(|share| scope.spawn(move || read(share))));
            let joined = others.into_iter().flat_map(|other| other.join().unwrap_or_else(|panic| resume_unwind(panic)));
            read(own).into_iter().chain(joined).collect()
        }))
    }

    /// The file behind a test's name, without looking at any other scenario.
    pub(crate) fn named(&mut self, test: &str) -> Option<ScenarioFile> {
        let scenario = test.split("::").next().unwrap_or(test);
        let stems = [Some(scenario), scenario.rsplit_once('#').map(|(stem, _)| stem)];
        stems.into_iter().flatten().find_map(|stem| {
            let files = self.existing(&format!("{}/{stem}", Project::EVALS));
            (!files.is_empty()).then(|| self.read(stem, files))
        })
    }

    /// What a file with this text would hold if it were saved as `evals/<stem>.yaml`.
    pub(crate) fn unsaved(&mut self, stem: &str, text: &str) -> ScenarioFile {
        self.assemble(stem, Ok(Source::new(&format!("{}/{stem}.yaml", Project::EVALS), text)))
    }

    fn existing(&self, stem: &str) -> Vec<String> {
        EXTENSIONS
            .iter()
            .map(|extension| format!("{stem}.{extension}"))
            .filter(|file| self.project.root.join(file).is_file())
            .collect()
    }

    fn source(&self, mut files: Vec<String>) -> Result<Arc<Source>, Problem> {
        files.sort();
        if let [first, second] = files.as_slice() {
            let message = format!("{first} has the same name; rename one of the two");
            return Err(Problem { message, location: Location::new(second, "", 1, 1) });
        }
        Source::read(&self.project.root, &files[0])
    }

    fn read(&mut self, stem: &str, files: Vec<String>) -> ScenarioFile {
        let source = self.source(files);
        self.assemble(stem, source)
    }

    fn layers(&mut self, stem: &str, source: Result<Arc<Source>, Problem>) -> Result<Layers, Vec<Problem>> {
        let mut layers = Vec::new();
        for end in [0].into_iter().chain(stem.match_indices('/').map(|(at, _)| at + 1)) {
            let name = format!("{}/{}_defaults", Project::EVALS, &stem[..end]);
            if !self.defaults.contains_key(&name) {
                let files = self.existing(&name);
                let layer =
                    (!files.is_empty()).then(|| Layer::new(&self.source(files).map_err(|problem| vec![problem])?));
                self.defaults.insert(name.clone(), layer.transpose());
            }
            layers.extend(self.defaults[&name].clone()?);
        }
        layers.push(Layer::new(&source.map_err(|problem| vec![problem])?)?);
        Ok(Layers(layers))
    }

    fn assemble(&mut self, stem: &str, source: Result<Arc<Source>, Problem>) -> ScenarioFile {
        // A test's name cannot start with a dash or hold a line break, so such a file is reported under one that can.
        let name = stem.trim_start_matches('-').replace(char::is_control, " ").replace("::", " ");
        let mut file = ScenarioFile { stem: name, ..ScenarioFile::default() };
        let layers = match self.layers(stem, source) {
            Ok(layers) => layers,
            Err(problems) => return ScenarioFile { problems, ..file },
        };
        let own = layers.own();
        if let Some(locks) = &own.written.contract {
            let origin = own.origin.at("contract");
            file.contracts = locks
                .iter()
                .map(|(name, lock)| Contract {
                    name: name.clone(),
                    lock: lock.clone(),
                    origin: origin.at(name.as_str()),
                })
                .collect();
            file.problems = validate::contracts(own, &file.contracts);
        } else {
            let scenario = merge(stem, &layers);
            file.problems = validate::scenario(self.project, &layers, &scenario);
            file.scenarios = match &own.written.queries {
                Some(queries) => expand(&scenario, queries),
                None => vec![scenario],
            };
        }
        if file.stem != stem {
            file.problems.push(
                own.origin
                    .problem("a scenario's path cannot start with `-`, or hold `::` or a line break; rename the file"),
            );
        }
        if !file.problems.is_empty() {
            (file.scenarios, file.contracts) = (Vec::new(), Vec::new());
        }
        file
    }
}

fn tidy(path: &str) -> String {
    let tidy = normalize(Path::new(path.trim())).to_string_lossy().into_owned();
    if tidy.is_empty() { ".".to_owned() } else { tidy }
}

fn skill_folder(path: &str) -> String {
    tidy(path.strip_suffix("SKILL.md").unwrap_or(path))
}

fn merge(stem: &str, layers: &Layers) -> Scenario {
    let overlay = |overlay| match overlay {
        Overlay::Folder(folder) => Overlay::Folder(tidy(&folder)),
        inline @ Overlay::Inline(_) => inline,
    };
    let has_queries = layers.own().written.queries.is_some();
    Scenario {
        name: stem.to_owned(),
        origin: layers.own().origin.clone(),
        why: layers.nearest(|file| &file.why),
        skill: layers.nearest(|file| &file.skill).as_deref().map(skill_folder),
        with_skills: layers
            .nearest(|file| &file.with_skills)
            .unwrap_or_default()
            .iter()
            .map(|path| skill_folder(path))
            .collect(),
        agents: layers.nearest(|file| &file.agents).unwrap_or_default().iter().map(|path| tidy(path)).collect(),
        agent: layers.nearest(|file| &file.agent).as_deref().map(tidy),
        instructions: layers.nearest(|file| &file.instructions).as_deref().map(tidy),
        inject: if has_queries {
            layers.own().written.inject.unwrap_or(Inject::Native)
        } else {
            layers.nearest(|file| &file.inject).unwrap_or_default()
        },
        fixture: Fixture {
            folder: layers.nearest(|file| &file.fixture).as_deref().map(tidy),
            files: layers
                .nearest(|file| &file.files)
                .into_iter()
                .flatten()
                .map(|(path, text)| (path, text.unwrap_or_default()))
                .collect(),
            staged: layers.nearest(|file| &file.staged).map(overlay),
            uncommitted: layers.nearest(|file| &file.uncommitted).map(overlay),
            remote: layers.nearest(|file| &file.remote).unwrap_or(false),
            setup: layers.nearest(|file| &file.setup),
            shims: layers.nearest(|file| &file.shims).unwrap_or_default().0,
        },
        access: layers.nearest(|file| &file.access).unwrap_or_default(),
        timeout: layers.nearest(|file| &file.timeout).map_or(DEFAULT_TIMEOUT, |span| span.0),
        hosts: layers.nearest(|file| &file.hosts).map(|hosts| hosts.0),
        runs: layers.nearest(|file| &file.runs).unwrap_or(Runs::Fixed(1)),
        min_pass_rate: layers.nearest(|file| &file.min_pass_rate),
        task: layers.nearest(|file| &file.task).unwrap_or_default(),
        arms: merge_arms(layers),
        // A query is stopped as soon as it triggers, so checks on how a session ends cannot apply to it.
        expect: layers
            .0
            .iter()
            .filter(|_| !has_queries)
            .flat_map(|layer| layer.expects(&layer.written.expect, &layer.origin.at("expect")))
            .collect(),
        wrong: layers.nearest(|file| &file.wrong).filter(|_| !has_queries).unwrap_or_default(),
    }
}

fn merge_arms(layers: &Layers) -> Vec<Arm> {
    let mut arms = indexmap::IndexMap::<&str, Arm>::new();
    for layer in &layers.0 {
        for (name, written) in &layer.written.arms {
            let arm = arms.entry(name).or_insert_with(|| Arm { name: name.clone(), ..Arm::default() });
            let Some(near) = written.clone() else { continue };
            arm.git_ref = near.git_ref.or(arm.git_ref.take());
            arm.skill = near.skill.as_deref().map(skill_folder).or(arm.skill.take());
            arm.instructions_ref = near.instructions_ref.or(arm.instructions_ref.take());
            arm.model = near.model.or(arm.model.take());
            arm.effort = near.effort.or(arm.effort.take());
            arm.delegation = near.delegation.unwrap_or(arm.delegation);
            arm.guidance = near.guidance.as_deref().map(tidy).or(arm.guidance.take());
            arm.gate = near.gate.or(arm.gate);
            arm.expect.extend(layer.expects(&near.expect, &layer.origin.at("arms").at(name.as_str()).at("expect")));
        }
    }
    let mut arms: Vec<Arm> = arms.into_values().collect();
    if arms.is_empty() {
        arms.push(Arm { name: "baseline".to_owned(), git_ref: Some(Arm::BASE.to_owned()), ..Arm::default() });
        arms.push(Arm { name: "candidate".to_owned(), ..Arm::default() });
    }
    let script = layers.nearest(|file| &file.script);
    for arm in &mut arms {
        arm.script = match &script {
            Some(Script::Shared(steps)) => Some(steps.clone()),
            Some(Script::PerArm(scripts)) => scripts.get(&arm.name).cloned(),
            None => None,
        };
    }
    arms
}

/// The first words of a text, fit for the name of a test or a file.
pub(crate) fn slug(text: &str) -> String {
    text.to_lowercase()
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .take(6)
        .collect::<Vec<_>>()
        .join("-")
        .chars()
        .take(60)
        .collect::<String>()
}

/// One scenario per query, named by its first words so that reordering the file renames nothing.
fn expand(scenario: &Scenario, queries: &Queries) -> Vec<Scenario> {
    let lists =
        [("should_trigger", &queries.should_trigger, true), ("should_not_trigger", &queries.should_not_trigger, false)];
    let mut uses = HashMap::<String, usize>::new();
    for query in lists.iter().flat_map(|(_, queries, _)| queries.iter()) {
        *uses.entry(slug(query)).or_default() += 1;
    }
    let mut scenarios = Vec::new();
    for (key, queries, triggers) in lists {
        for (index, query) in queries.iter().enumerate() {
            let mut name = format!("{}#{}", scenario.name, slug(query));
            if uses[&slug(query)] > 1 {
                name = format!("{name}-{}", &blake3::hash(query.as_bytes()).to_hex()[..6]);
            }
            let origin = scenario.origin.at("queries").at(key).at(index);
            let expect =
                vec![Expect { check: Check::Triggers(triggers), label: format!("triggers: {triggers}"), origin }];
            let arms =
                scenario.arms.iter().map(|arm| Arm { script: None, expect: Vec::new(), ..arm.clone() }).collect();
            scenarios.push(Scenario { name, task: query.clone(), expect, arms, ..scenario.clone() });
        }
    }
    scenarios
}
