//! `claude plugin eval` cases: folders with a `case.yaml`, a `prompt.md` or both.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use walkdir::WalkDir;

use super::fields::Fields;
use super::graders::{Grader, Plugin};
use super::{Case, Importer, with_and_without};
use crate::author::skills::SkillFolder;
use crate::suite::Document;
use crate::trace::Fault;

const CASE_FILES: [&str; 2] = ["case.yaml", "prompt.md"];
const WRITING_TOOLS: [&str; 4] = ["Write", "Edit", "NotebookEdit", "Bash"];
const END_OF_SCRIPT: &str = "END_OF_SCAFFOLD";

/// The folder to look for cases in, unless `source` is some other file.
pub(super) fn folder(source: &Path) -> Option<&Path> {
    if source.is_dir() {
        Some(source)
    } else {
        source.parent().filter(|_| CASE_FILES.iter().any(|file| source.ends_with(file)))
    }
}

impl Importer<'_> {
    pub(super) fn plugin_cases(&mut self, top: &Path) -> Result<Vec<Case>, Fault> {
        let mut walk = WalkDir::new(top).sort_by_file_name().into_iter();
        let mut cases = Vec::new();
        while let Some(entry) = walk.next() {
            let entry = entry.map_err(|error| Fault::setup(format!("cannot list the cases: {error}")))?;
            let folder = entry.path();
            let is_case = folder.join("case.yaml").is_file()
                || (folder.join("prompt.md").is_file() && folder.join("graders").is_dir());
            if !entry.file_type().is_dir() {
                continue;
            } else if is_case {
                let inner = folder.strip_prefix(top).ok().filter(|_| folder != top);
                cases.push(self.plugin_case(folder, inner.unwrap_or(entry.file_name().as_ref()))?);
                walk.skip_current_dir();
            } else if [".git", ".skilltest", "node_modules"].iter().any(|name| folder.ends_with(name)) {
                walk.skip_current_dir();
            }
        }
        if cases.is_empty() {
            return Err(Fault::setup(format!("{} has no `claude plugin eval` case", top.display())).help(
                "a case is a folder with a case.yaml, or a prompt.md and graders; for an evals.json, name the file",
            ));
        }
        Ok(cases)
    }

    fn plugin_case(&mut self, folder: &Path, inner: &Path) -> Result<Case, Fault> {
        let (mut fields, graders) = read_case(folder)?;
        let name = fields.text(&["name"]).unwrap_or_else(|| inner.display().to_string());
        let mut case = Case { name, ..Case::default() };
        let plugin = self.plugin(folder, &graders)?;
        case.group.clone_from(&plugin.skill.name);
        case.set("why", fields.text(&["description", "expected_outcome"]));
        case.set("skill", plugin.skill.path.as_str());
        case.set("with_skills", plugin.siblings.iter().map(|skill| skill.path.as_str()).collect::<Value>());
        case.set("agents", plugin.agents.iter().map(|file| self.runner.shown(file)).collect::<Value>());
        case.set("inject", "native");
        case.set("timeout", fields.number("timeout_seconds").map(|seconds| format!("{seconds}s")));
        case.set("runs", fields.number("runs"));
        case.set("task", fields.text(&["prompt"]));
        fields.text(&["schema_version"]);

        let tools = Value::from(fields.list("allowed_tools")).to_string();
        case.set("access", WRITING_TOOLS.iter().any(|tool| tools.contains(tool)).then_some("write"));
        case.lost.extend((tools != "[]").then(|| "`allowed_tools`: it only decides `access`".to_owned()));
        if let Some(script) = fields.text(&["scaffold_script"]) {
            match setup(&folder.join(script)) {
                Ok(command) => {
                    case.set("setup", command);
                    let note = "Scaffold scripts became `setup`, which runs unconfined. Read them before a run.";
                    self.imported.notes.insert(note.to_owned());
                }
                Err(why) => case.lost.push(format!("`scaffold_script`: {why}")),
            }
        }

        let mut own = Vec::new();
        for grader in graders {
            let (checks, with_skill_only) = grader.checks(&plugin, &mut case.lost);
            if with_skill_only { &mut own } else { &mut case.checks }.extend(checks);
        }
        let mut arms = with_and_without();
        if case.checks.is_empty() {
            (arms, case.checks) = (json!({"candidate": {}}), own);
        } else if !own.is_empty() {
            arms["candidate"]["expect"] = own.into();
        }
        if let Some(model) = fields.text(&["model"]) {
            let arms = arms.as_object_mut().into_iter().flat_map(|arms| arms.values_mut());
            arms.for_each(|arm| arm["model"] = json!({"claude": model}));
        }
        case.set("arms", arms);
        case.lost.extend(fields.rest(""));
        Ok(case)
    }

    /// The skill that a case tests, and what its plugin installs beside it.
    fn plugin(&self, case: &Path, graders: &[Grader]) -> Result<Plugin, Fault> {
        let root = case.ancestors().find(|folder| folder.join(".claude-plugin/plugin.json").is_file());
        let inside = |name: &str| root.map(|root| children(&root.join(name))).unwrap_or_default();
        let mut siblings: Vec<SkillFolder> =
            inside("skills").iter().filter_map(|folder| SkillFolder::at(self.runner, folder)).collect();
        let mut candidates: Vec<&SkillFolder> = if root.is_some() { &siblings } else { &self.skills }.iter().collect();
        if candidates.len() > 1 {
            candidates.retain(|skill| graders.iter().any(|grader| grader.names(skill)));
        }
        let skill = match candidates[..] {
            [one] if self.chosen.is_none() => one.clone(),
            _ => self.skill_for(case, None)?,
        };
        siblings.retain(|sibling| sibling.name != skill.name);
        Ok(Plugin {
            folder: self.runner.project.root.join(&skill.path),
            skill,
            siblings,
            agents: markdown(inside("agents")),
        })
    }
}

fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(folder).min_depth(1).max_depth(1).sort_by_file_name();
    entries.into_iter().flatten().map(walkdir::DirEntry::into_path).collect()
}

fn markdown(mut files: Vec<PathBuf>) -> Vec<PathBuf> {
    files.retain(|file| file.extension().is_some_and(|extension| extension == "md"));
    files
}

fn read(path: &Path) -> Result<String, Fault> {
    Ok(fs::read_to_string(path).map_err(Fault::io("read", path))?.replace("\r\n", "\n"))
}

/// The frontmatter and the body.
fn read_markdown(path: &Path) -> Result<(Fields, String), Fault> {
    let text = read(path)?;
    let document = Document::new(&text);
    let fields = document.strict(&path.display().to_string()).map_err(|problem| Fault::setup(problem.to_string()))?;
    Ok((Fields(fields), document.body.trim().to_owned()))
}

/// The keys of both files at one level, and the graders of both places.
fn read_case(folder: &Path) -> Result<(Fields, Vec<Grader>), Fault> {
    let [yaml, prompt] = CASE_FILES.map(|file| folder.join(file));
    let mut fields = Fields::default();
    if yaml.is_file() {
        let text = read(&yaml)?;
        let whole = Document { frontmatter: Some(&text), body: "" }.strict(&yaml.display().to_string());
        fields.0 = whole.map_err(|problem| Fault::setup(problem.to_string()))?;
        while let Some(section) = fields.take(&["context", "execution"], |section| section.as_object().cloned()) {
            fields.0.extend(section);
        }
    }
    if prompt.is_file() {
        let (frontmatter, body) = read_markdown(&prompt)?;
        fields.0.extend(frontmatter.0);
        fields.0.extend((!body.is_empty()).then(|| ("prompt".to_owned(), body.into())));
    }
    let inline = |(index, grader): (usize, Value)| {
        Grader::new(Fields::of(grader).unwrap_or_default(), (index + 1).to_string(), String::new())
    };
    let mut graders: Vec<Grader> = fields.list("graders").into_iter().enumerate().map(inline).collect();
    for file in markdown(children(&folder.join("graders"))) {
        let (fields, body) = read_markdown(&file)?;
        graders.push(Grader::new(fields, file.file_stem().unwrap_or_default().to_string_lossy().into_owned(), body));
    }
    Ok((fields, graders))
}

/// A scaffold script as a `setup` command, which cannot see the case's folder.
fn setup(script: &Path) -> Result<String, String> {
    let text = read(script).map_err(|fault| fault.message)?;
    if ["$0", "${0", "BASH_SOURCE", END_OF_SCRIPT].iter().any(|sign| text.contains(sign)) {
        return Err("it uses files beside it; make its result a `fixture` folder".to_owned());
    }
    if text.lines().next().is_some_and(|line| line.starts_with("#!") && !line.contains("sh")) {
        return Err("it is not a shell script".to_owned());
    }
    Ok(format!("bash <<'{END_OF_SCRIPT}'\n{}\n{END_OF_SCRIPT}\n", text.trim_end()))
}
