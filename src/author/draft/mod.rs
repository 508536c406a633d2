//! Has a model propose scenarios and trigger queries, and keeps those that are safe to run and pass lint.

mod protocol;
mod vet;

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::improve::Target;
use super::save::scenario_stem;
use super::{lint, to_yaml};
use crate::run::Runner;
use crate::stage::Revision;
use crate::suite::{Document, Loader, Project, slug};
use crate::trace::Fault;

const MARK: &str =
    "# Model-drafted by `skilltest draft`. Read it before you rely on it: it may expect the wrong thing.\n";
const FEWEST_SCENARIOS: usize = 2;
const QUERIES: &str = "triggers";
/// The first draft, and one to repair it.
const CALLS: u32 = 2;

/// The file that scenarios are wanted for.
pub(crate) struct Subject {
    target: Target,
    /// `skill`, `agent` or `instructions`: the key that names it in a scenario.
    kind: &'static str,
    /// The keys that every drafted file starts with.
    head: Map<String, Value>,
    /// Under `evals/`.
    pub(crate) folder: String,
    /// The paths in a skill's folder.
    skill_files: Vec<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Draft {
    /// YAML, by its path from the project root.
    pub(crate) files: IndexMap<String, String>,
    /// Each proposal that was turned down, and why.
    pub(crate) rejected: Vec<String>,
    /// What is missing from a full draft.
    pub(crate) lacks: Vec<String>,
    tasks: Vec<String>,
}

impl Subject {
    /// Fails, before anything is spent, where no scenario for the file could pass lint.
    pub(crate) async fn open(runner: &Arc<Runner>, path: &Path) -> Result<Self, Fault> {
        let target = Target::open(runner, path)?;
        let (file, root) = (Path::new(&target.path), &runner.project.root);
        if file.is_absolute() {
            return Err(Fault::setup(format!("{} is outside the project at {}", target.path, root.display())));
        }
        let folder = file.parent().and_then(Path::to_str).filter(|folder| !folder.is_empty()).unwrap_or(".");
        let (kind, value, name) = if file.ends_with("SKILL.md") {
            ("skill", folder, root.join(file).parent().and_then(Path::file_name).map(ToOwned::to_owned))
        } else {
            let is_agent = Document::new(&target.text).field("name").is_some();
            (if is_agent { "agent" } else { "instructions" }, &*target.path, file.file_stem().map(ToOwned::to_owned))
        };
        let mut head = Map::from_iter([(kind.to_owned(), value.into())]);
        if runner.sources.base().is_err() {
            head.insert("arms".to_owned(), json!({ "candidate": {} }));
        }
        let skill = if kind == "skill" { runner.sources.skill(Revision::WorkingTree, folder)? } else { None };
        let skill_files = skill.iter().flat_map(|files| files.iter()).map(|(path, _)| path.to_owned()).collect();
        let name = Some(slug(&name.unwrap_or_default().to_string_lossy())).filter(|name| !name.is_empty());
        let subject = Self { kind, head, folder: name.unwrap_or_else(|| kind.to_owned()), skill_files, target };

        let plain = json!({ "task": "A task.", "expect": [{ "says": "sound" }] });
        match subject.render(runner, "draft", &plain, |_| Ok(())).await {
            Ok(_) => Ok(subject),
            Err(why) => Err(Fault::setup(format!("no scenario for {} could pass lint: {why}", subject.target.path))),
        }
    }

    /// The file's path and text, or why it is not usable. Lint may run commands, so `vet` comes first.
    async fn render(
        &self,
        runner: &Arc<Runner>,
        name: &str,
        keys: &Value,
        vet: impl Fn(&crate::suite::Scenario) -> Result<(), String>,
    ) -> Result<(String, String), String> {
        let mut all = self.head.clone();
        all.extend(keys.as_object().cloned().unwrap_or_default());
        let (stem, text) = (format!("{}/{name}", self.folder), format!("{MARK}{}", to_yaml(&all.into())));
        let file = Loader::new(&runner.project).unsaved(&stem, &text);
        file.scenarios.iter().try_for_each(vet)?;
        let findings = lint(runner, &[file]).await;
        // A warning about the subject's own frontmatter is no flaw of the draft's.
        let warnings = findings
            .warnings
            .into_iter()
            .filter(|warning| warning.location.file.starts_with(&format!("{}/", Project::EVALS)));
        match findings.errors.into_iter().chain(warnings).next() {
            Some(problem) => Err(problem.message.replace('\n', "; ")),
            None => Ok((format!("{}/{stem}.yaml", Project::EVALS), text)),
        }
    }

    /// Unless `paying`, it uses only stored answers, and gives the number of calls that may be needed where one is missing.
    pub(crate) async fn draft(&self, runner: &Arc<Runner>, paying: bool) -> Result<Result<Draft, u32>, Fault> {
        let mut draft = Draft::default();
        for call in 0..CALLS {
            let prompt = protocol::prompt(self, &draft);
            let reply = if paying {
                runner.ask(prompt, 0, protocol::reply).await?
            } else {
                let Some(reply) = runner.answered(prompt, 0, protocol::reply).await? else {
                    return Ok(Err(CALLS - call));
                };
                reply
            };
            self.keep_usable(runner, &reply, &mut draft).await;
            if draft.lacks.is_empty() {
                break;
            }
        }
        if draft.tasks.is_empty() {
            return Err(Fault::setup(format!("the model drafted no usable scenario\n{}", draft.rejected.join("\n")))
                .help("ask again with `--reuse never`, or choose a stronger model for `judge` in the settings"));
        }
        Ok(Ok(draft))
    }

    async fn keep_usable(&self, runner: &Arc<Runner>, reply: &Value, draft: &mut Draft) {
        for (proposal, number) in reply["scenarios"].as_array().into_iter().flatten().zip(1..) {
            let named = proposal["name"].as_str().and_then(scenario_stem).filter(|name| name != QUERIES);
            let name = named.unwrap_or_else(|| format!("scenario-{number}"));
            let rendered = match vet::keys(proposal) {
                Ok(keys) => self.render(runner, &name, &keys, |scenario| vet::scenario(self, scenario)).await,
                Err(why) => Err(why),
            };
            let task = format!("{}{}", proposal["task"], proposal["files"]);
            match rendered {
                Ok((path, _)) if draft.files.contains_key(&path) || draft.tasks.contains(&task) => {}
                Ok((path, text)) => {
                    draft.files.insert(path, text);
                    draft.tasks.push(task);
                }
                Err(why) => draft.reject(&name, &why),
            }
        }
        let lacks_queries = |draft: &Draft| self.kind == "skill" && draft.files.len() == draft.tasks.len();
        if lacks_queries(draft) {
            let rendered = match vet::queries(&reply["queries"]) {
                Ok(keys) => self.render(runner, QUERIES, &keys, |_| Ok(())).await,
                Err(why) => Err(why),
            };
            match rendered {
                Ok((path, text)) => drop(draft.files.insert(path, text)),
                Err(why) => draft.reject(QUERIES, &why),
            }
        }
        let lacks = [
            (draft.tasks.len() < FEWEST_SCENARIOS, "two usable scenarios"),
            (lacks_queries(draft), "the trigger queries"),
        ];
        draft.lacks = lacks.into_iter().filter(|(lacks, _)| *lacks).map(|(_, what)| what.to_owned()).collect();
    }
}

impl Draft {
    fn reject(&mut self, name: &str, why: &str) {
        let line = format!("{name}: {why}");
        if !self.rejected.contains(&line) {
            self.rejected.push(line);
        }
    }
}
