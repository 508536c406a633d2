//! The graders of `claude plugin eval` as checks. One that would mean something else here is left out.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::fields::Fields;
use super::regex;
use crate::author::skills::SkillFolder;

/// What is installed for a case.
pub(super) struct Plugin {
    pub(super) skill: SkillFolder,
    /// The skill's, as an absolute path.
    pub(super) folder: PathBuf,
    pub(super) siblings: Vec<SkillFolder>,
    pub(super) agents: Vec<PathBuf>,
}

pub(super) struct Grader {
    name: String,
    fields: Fields,
    /// A rubric, a regex or a comment.
    body: Option<String>,
}

impl Grader {
    pub(super) fn new(mut fields: Fields, unnamed: String, body: String) -> Self {
        Self {
            name: fields.text(&["name"]).unwrap_or(unnamed),
            fields,
            body: Some(body).filter(|body| !body.is_empty()),
        }
    }

    /// Whether it is about calls of this skill in particular.
    pub(super) fn names(&self, skill: &SkillFolder) -> bool {
        let field = |key| self.fields.0.get(key).and_then(Value::as_str);
        field("tool") == Some("Skill") && field("input_match").is_some_and(|pattern| spells(pattern, &skill.name))
    }

    /// Its checks, and whether they are only for the arm with the skill.
    pub(super) fn checks(mut self, plugin: &Plugin, lost: &mut Vec<String>) -> (Vec<Value>, bool) {
        let is_trigger = self.fields.0.get("tool").is_some_and(|tool| tool == "Skill");
        let with_skill_only = self.fields.text(&["arm"]).is_some_and(|arm| arm == "with-only") || is_trigger;
        self.fields.take(&["weight"], |weight| (weight.as_f64() == Some(1.0)).then_some(()));
        let checks = match self.fields.text(&["type"]).as_deref() {
            Some("regex") => self.regex(),
            Some("llm") => self.llm().map(|check| vec![check]),
            Some("file_exists") => self.file_exists().map(|check| vec![check]),
            Some("tool_used") => self.tool_used(plugin).map(|check| vec![check]),
            Some(other) => Err(format!("there is no check like `{other}`")),
            None => Err("it has no `type`".to_owned()),
        };
        match &checks {
            Ok(_) => lost.extend(self.fields.rest("").map(|field| format!("{field} of the grader `{}`", self.name))),
            Err(why) => lost.push(format!("the grader `{}`: {why}", self.name)),
        }
        (checks.unwrap_or_default(), with_skill_only)
    }

    /// The file that it looks at, or `None` for the answer.
    fn target(&mut self, key: &str) -> Result<Option<String>, String> {
        let Some(target) = self.fields.0.shift_remove(key) else { return Ok(None) };
        match target.get("path").and_then(Value::as_str) {
            None if target != "last_message" && target["source"] != "last_message" => {
                Err(format!("its `{key}` is {target}, and checks look at the answer or one file"))
            }
            path => Ok(path.map(str::to_owned)),
        }
    }

    fn regex(&mut self) -> Result<Vec<Value>, String> {
        let pattern = self.fields.text(&["pattern"]).or(self.body.take()).ok_or("it has no `pattern`")?;
        let pattern = regex(&pattern, &self.fields.text(&["flags"]).unwrap_or_default())?;
        let file = self.target("target")?;
        let found = match &file {
            Some(path) => json!({"file": {"path": path, "matches": pattern}}),
            None => json!({"matches": pattern}),
        };
        match self.fields.text(&["match"]).as_deref() {
            None | Some("contains") => Ok(vec![found]),
            // A file that is not there would lack the pattern too.
            Some("not_contains") => {
                Ok(file.map(|path| json!({"file": {"path": path}})).into_iter().chain([holds(false, found)]).collect())
            }
            Some(other) => Err(format!("there is no check like `match: {other}`")),
        }
    }

    fn llm(&mut self) -> Result<Value, String> {
        let criteria = self.fields.text(&["criteria"]).or(self.body.take()).ok_or("it has no `criteria`")?;
        let about = self.target("focus")?.map(|path| format!("About the file {path}: ")).unwrap_or_default();
        Ok(json!({"judge": about + &criteria}))
    }

    fn file_exists(&mut self) -> Result<Value, String> {
        let path = self.fields.text(&["path"]).ok_or("it has no `path`")?;
        let check = if path.contains(['*', '?']) { json!({"changed": path}) } else { json!({"file": {"path": path}}) };
        Ok(holds(self.fields.take(&["exists"], Value::as_bool).unwrap_or(true), check))
    }

    fn tool_used(&mut self, plugin: &Plugin) -> Result<Value, String> {
        // Other counts stay among the fields, and are named as lost.
        let mut bound = |key, most| self.fields.take(&[key], |count| count.as_u64().filter(|count| *count <= most));
        let is_used = match (bound("min", 1), bound("max", 0)) {
            (_, Some(_)) => false,
            (Some(0), None) => return Err("checks do not count calls".to_owned()),
            (_, None) => true,
        };
        let (tool, input) = (self.fields.text(&["tool"]).unwrap_or_default(), self.fields.text(&["input_match"]));
        let no_check = || match &input {
            Some(_) => format!("no check matches the input of `{tool}` in that way"),
            None => format!("no check is about the tool `{tool}`"),
        };
        let check = match (tool.as_str(), input.as_deref()) {
            ("Skill", input) if input.is_none_or(|input| spells(input, &plugin.skill.name)) => {
                return Ok(json!({"triggers": is_used}));
            }
            ("Skill", Some(input)) => {
                let named = plugin.siblings.iter().filter(|skill| spells(input, &skill.name));
                one_of(named.map(|skill| json!({"invoked": skill.name})))
            }
            ("Agent" | "Task", None) => return Ok(json!({"delegates": if is_used { "some" } else { "none" }})),
            ("Agent" | "Task", Some(input)) => {
                let names = plugin.agents.iter().filter_map(|file| file.file_stem()?.to_str());
                one_of(names.filter(|name| spells(input, name)).map(|name| json!({"delegates": [{"agent": name}]})))
            }
            ("Write" | "Edit", None) if is_used => Some(json!({"changed": "**"})),
            ("Bash", None) => Some(json!({"ran": ".+"})),
            // The pattern is for the call's JSON, so only one that knows nothing of JSON fits a single command.
            ("Bash", Some(input)) if !input.contains(['"', '^', '$', '&', ';']) && !input.contains(r"\\") => {
                Some(json!({"ran": regex(&format!(".*(?:{input}).*"), "")?}))
            }
            ("Read", Some(input)) => {
                let path = input.replace(r"\.", ".").replace(r"\/", "/");
                let is_plain = path.contains('.') && path.chars().all(|c| c.is_alphanumeric() || "._-/".contains(c));
                let place = if plugin.folder.join(&path).is_file() && plugin.skill.text.contains(&path) {
                    "skill:"
                } else {
                    ""
                };
                (is_plain && !path.starts_with('/') && !path.ends_with("SKILL.md"))
                    .then(|| json!({"read": format!("{place}{path}")}))
            }
            _ => None,
        };
        check.map(|check| holds(is_used, check)).ok_or_else(no_check)
    }
}

fn holds(is_wanted: bool, check: Value) -> Value {
    if is_wanted { check } else { json!({"not": check}) }
}

fn one_of(checks: impl Iterator<Item = Value>) -> Option<Value> {
    let mut checks: Vec<Value> = checks.collect();
    if checks.len() > 1 { Some(json!({"any": checks})) } else { checks.pop() }
}

/// Whether a regex has this name in it as a word.
fn spells(pattern: &str, name: &str) -> bool {
    let pattern = pattern.replace(r"\b", " ").replace(r"\-", "-").replace("\"skill\"", " ");
    pattern.split(|c: char| !c.is_alphanumeric() && !matches!(c, '-' | '_')).any(|word| word == name)
}
