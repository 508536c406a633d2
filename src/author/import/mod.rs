//! Other tools' evals as scenarios. Each reader makes [`Case`]s, and names what it leaves behind.

mod creator;
mod fields;
mod graders;
mod inputs;
mod plugin;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value, json};

use super::init::schema_comment;
use super::lint::lint;
use super::save::{save_new, scenario_stem, to_yaml};
use super::skills::SkillFolder;
use crate::run::Runner;
use crate::stage::{Kind, Tree};
use crate::suite::{Loader, Pattern, Project, slug};
use crate::trace::Fault;

/// Larger inputs go to a folder, so that the scenario stays readable.
const MAX_INLINE_BYTES: usize = 16 << 10;
const KEY_ORDER: [&str; 13] = [
    "why",
    "skill",
    "with_skills",
    "agents",
    "inject",
    "access",
    "timeout",
    "runs",
    "arms",
    "setup",
    "files",
    "task",
    "queries",
];

/// What `import` did. Paths are relative to the project root.
#[derive(Debug, Default)]
pub(crate) struct Imported {
    pub(crate) created: Vec<String>,
    /// Files that were there already, and are as they were.
    pub(crate) kept: Vec<String>,
    /// Each thing that was not carried, with the cases that had it. The file as a whole is the case with no name.
    pub(crate) lost: IndexMap<String, IndexSet<String>>,
    pub(crate) notes: IndexSet<String>,
}

/// A scenario in the making.
#[derive(Default)]
struct Case {
    /// The folder under `evals/`.
    group: String,
    name: String,
    keys: Map<String, Value>,
    checks: Vec<Value>,
    inputs: Tree,
    lost: Vec<String>,
}

impl Case {
    fn set(&mut self, key: &str, value: impl Into<Value>) {
        let value = value.into();
        if !fields::is_empty(&value) {
            self.keys.insert(key.to_owned(), value);
        }
    }
}

struct Importer<'a> {
    runner: &'a Runner,
    /// What `--skill` named.
    chosen: Option<SkillFolder>,
    skills: Vec<SkillFolder>,
    imported: Imported,
}

/// `source` and `skill` are as the user typed them.
pub(crate) async fn import(runner: &Arc<Runner>, source: &Path, skill: Option<&Path>) -> Result<Imported, Fault> {
    let real = |path: &Path| path.canonicalize().map_err(Fault::io("read", path));
    let choose = |path: &Path| {
        let folder = real(path)?;
        SkillFolder::at(runner, if folder.is_file() { folder.parent().unwrap_or(&folder) } else { &folder }).ok_or_else(
            || Fault::setup(format!("`--skill` names a folder with a SKILL.md; {} has none", path.display())),
        )
    };
    let (source, chosen) = (real(source)?, skill.map(choose).transpose()?);
    let mut importer = Importer { runner, chosen, skills: SkillFolder::all(runner)?, imported: Imported::default() };
    let cases = match plugin::folder(&source) {
        Some(folder) => importer.plugin_cases(folder)?,
        None => importer.json_cases(&source)?,
    };
    let (mut imported, mut stems) = (importer.imported, HashSet::new());
    for mut case in cases {
        let name = scenario_stem(&case.name);
        let stem = format!("{}/{}", slug(&case.group), name.as_deref().unwrap_or("eval"));
        let stem = stem.trim_start_matches('/');
        let numbered = (1..).map(|count| if count == 1 { stem.to_owned() } else { format!("{stem}-{count}") });
        let stem = numbered.into_iter().find(|stem| stems.insert(stem.clone())).unwrap_or_default();
        save(runner, &stem, &mut case, &mut imported).await?;
        for what in case.lost {
            imported.lost.entry(what).or_default().insert(case.name.clone());
        }
    }
    Ok(imported)
}

/// Writes nothing that lint would reject.
async fn save(runner: &Arc<Runner>, stem: &str, case: &mut Case, imported: &mut Imported) -> Result<(), Fault> {
    let (root, mut loader) = (&runner.project.root, Loader::new(&runner.project));
    let file = format!("{}/{stem}.yaml", Project::EVALS);
    if loader.named(stem).is_some() {
        imported.kept.push(file);
        return Ok(());
    }
    let inline = inline(&case.inputs);
    case.set("files", inline.clone());
    let mut scenario: Map<String, Value> =
        KEY_ORDER.iter().filter_map(|key| Some(((*key).to_owned(), case.keys.remove(*key)?))).collect();
    match (case.checks.is_empty(), scenario.contains_key("queries")) {
        (false, _) => drop(scenario.insert("expect".to_owned(), case.checks.clone().into())),
        (true, true) => {}
        (true, false) => {
            case.lost.push("the whole case: it has no check that could be carried".to_owned());
            return Ok(());
        }
    }
    let text = |scenario: &Map<String, Value>| schema_comment(root, stem) + &to_yaml(&scenario.clone().into());
    if let Some(problem) = lint(runner, &[loader.unsaved(stem, &text(&scenario))]).await.errors.first() {
        case.lost.push(format!("the whole case: {}", problem.message.replace('\n', "; ")));
        return Ok(());
    }
    if inline.is_none() {
        // The loader passes over names that start with `_`, so a YAML input is not taken for a scenario.
        let folder = format!("{}/_fixtures/{stem}", Project::EVALS);
        let path = root.join(&folder);
        if path.symlink_metadata().is_ok() {
            case.lost.push(format!("the whole case: {folder} is in the way of its input files"));
            return Ok(());
        }
        std::fs::create_dir_all(&path).map_err(Fault::io("create", &path))?;
        case.inputs.write(&path)?;
        let at = scenario.keys().position(|key| key == "task").unwrap_or_default();
        scenario.shift_insert(at, "fixture".to_owned(), folder.as_str().into());
        imported.created.push(folder + "/");
    }
    if save_new(&root.join(&file), text(&scenario))? { &mut imported.created } else { &mut imported.kept }.push(file);
    Ok(())
}

/// `None` where the files need a folder.
fn inline(inputs: &Tree) -> Option<Map<String, Value>> {
    if inputs.iter().map(|(_, entry)| entry.bytes.len()).sum::<usize>() > MAX_INLINE_BYTES {
        return None;
    }
    let as_text = |(path, entry): (&str, &crate::stage::Entry)| {
        let text = str::from_utf8(&entry.bytes).ok().filter(|_| entry.kind == Kind::File)?;
        Some((path.to_owned(), text.into()))
    };
    inputs.iter().map(as_text).collect()
}

impl Importer<'_> {
    /// The skill that `--skill` names, that `source` lies in, or that has this name, else the project's only one.
    fn skill_for(&self, source: &Path, name: Option<&str>) -> Result<SkillFolder, Fault> {
        let only = |skills: Vec<&SkillFolder>| if let [one] = skills[..] { Some(one.clone()) } else { None };
        let is_named = |skill: &&SkillFolder| {
            name.is_none_or(|name| skill.name == name || skill.path.ends_with(&format!("/{name}")))
        };
        self.chosen
            .clone()
            .or_else(|| source.ancestors().find_map(|folder| SkillFolder::at(self.runner, folder)))
            .or_else(|| only(self.skills.iter().filter(is_named).collect()))
            .ok_or_else(|| {
                Fault::setup(format!("cannot tell which skill {} tests", self.runner.shown(source)))
                    .help("name its folder with `--skill DIR`")
            })
    }
}

/// The comparison that both skill-creator and `claude plugin eval` make.
fn with_and_without() -> Value {
    json!({"baseline": {"skill": "none"}, "candidate": {}})
}

/// A JavaScript or Python regex as one of ours, in which `^` and `$` match at every line.
fn regex(pattern: &str, flags: &str) -> Result<String, String> {
    let on: String = flags.chars().filter(|flag| matches!(flag, 'i' | 's')).collect();
    let is_anchored = pattern.replace("[^", "").replace("\\$", "").contains(['^', '$']);
    let off = if is_anchored && !flags.contains('m') { "-m" } else { "" };
    let prefix = if on.is_empty() && off.is_empty() { String::new() } else { format!("(?{on}{off})") };
    let ours = format!("{prefix}{}", pattern.replace("[^]", r"[\s\S]"));
    Pattern::try_from(if pattern.is_empty() { String::new() } else { ours }).map(|ours| ours.as_str().to_owned())
}
