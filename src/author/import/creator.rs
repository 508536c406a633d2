//! JSON files: skill-creator's evals and trigger sets in the shapes that people write them, and fold-trial tasks.

use std::path::Path;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::fields::{self, Fields};
use super::{Case, Importer, inputs, regex, with_and_without};
use crate::author::skills::SkillFolder;
use crate::trace::{Fault, clip};

const LISTS: [&str; 9] =
    ["evals", "cases", "test_cases", "output_evals", "scenarios", "tests", "tasks", "queries", "trigger_evals"];
const TRIGGER_GROUPS: [&str; 3] = ["trigger_evals", "trigger_tests", "triggers"];
const PROMPTS: [&str; 2] = ["prompt", "query"];
const CHECKS: [&str; 9] = [
    "expectations",
    "assertions",
    "expected_behavior",
    "expected_behaviors",
    "must_have",
    "expected_chat_output",
    "expected_repo_state",
    "checks",
    "scorers",
];

/// Each query, and whether it should trigger the skill. `None` where the file says both.
#[derive(Default)]
struct Queries {
    wanted: IndexMap<String, Option<bool>>,
    lost: Vec<String>,
}

impl Importer<'_> {
    pub(super) fn json_cases(&mut self, source: &Path) -> Result<Vec<Case>, Fault> {
        let unknown = |why: &str| {
            Fault::setup(format!("cannot import {}: {why}", self.runner.shown(source))).help(
                "import reads a skill-creator evals.json, a trigger set, a fold-trial tasks.json, \
                 or a folder of `claude plugin eval` cases",
            )
        };
        let text = std::fs::read_to_string(source).map_err(Fault::io("read", source))?;
        let value: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| unknown(&format!("it is not JSON ({error})")))?;
        let mut top = Fields::of(if value.is_array() { json!({"evals": value}) } else { value }).unwrap_or_default();

        let mut queries = Queries::default();
        queries.take_lists(&mut top);
        while let Some(mut group) = top.take(&TRIGGER_GROUPS, |group| Fields::of(group.clone())) {
            queries.take_lists(&mut group);
            queries.lost.extend(group.rest(""));
        }
        let items: Vec<Value> =
            std::iter::from_fn(|| top.take(&LISTS, |list| list.as_array().cloned())).flatten().collect();
        let any_has = |key: &str| items.iter().any(|item| item.get(key).is_some());
        let is_fold_trial = any_has("brief") && (any_has("rubric") || any_has("pass"));
        if !is_fold_trial && !PROMPTS.into_iter().any(any_has) && queries.wanted.is_empty() {
            return Err(unknown("it has no list of cases with a `prompt`, a `query` or a `brief`"));
        }

        let skill = self.skill_for(source, top.text(&["skill_name", "skill"]).as_deref());
        let stem = source.file_stem().unwrap_or_default().to_string_lossy();
        let mut cases = Vec::new();
        if is_fold_trial {
            // The trial is about delegation, so the project's only skill need not be part of it.
            let skill = skill.ok().filter(|skill| {
                self.chosen.is_some() || source.starts_with(self.runner.project.root.join(&skill.path))
            });
            let group = skill.as_ref().map_or("fold-trial", |skill| &skill.name);
            cases.extend(items.into_iter().enumerate().map(|(index, item)| {
                let (mut case, item) = start(group, index, item);
                fold_trial(&mut case, item, skill.as_ref());
                case
            }));
            let note =
                "tasks.json names no council. List its `agents`, and the solo arm's `guidance`, in a _defaults.yaml.";
            self.imported.notes.insert(note.to_owned());
        } else {
            let skill = skill?;
            // `expected` names a skill in a trigger set, and is the answer anywhere else.
            let names_skills =
                items.iter().filter_map(|item| item.get("expected")).any(|it| it.is_null() || *it == skill.name);
            for (index, item) in items.into_iter().enumerate() {
                let (mut case, mut item) = start(&skill.name, index, item);
                let names_this =
                    |name: &Value| (names_skills && (name.is_null() || name.is_string())).then(|| *name == skill.name);
                let triggers =
                    item.take(&["should_trigger"], Value::as_bool).or_else(|| item.take(&["expected"], names_this));
                let prompt = item.text(&PROMPTS);
                if let Some(triggers) = triggers {
                    queries.add(prompt.clone(), triggers);
                    if !CHECKS.iter().chain(&["expected_output", "must_not_have"]).any(|key| item.0.contains_key(*key))
                    {
                        queries.lost.extend(item.rest(""));
                        continue;
                    }
                    // A pointer would force on the agent a skill that it is meant to leave alone.
                    case.set("inject", (!triggers).then_some("native"));
                }
                case.set("task", prompt);
                self.eval(&mut case, item, &skill, source);
                cases.push(case);
            }
            cases.extend(queries.case(&skill, if cases.is_empty() && stem != "evals" { &stem } else { "triggers" }));
        }
        for field in top.rest("") {
            self.imported.lost.entry(field).or_default().insert(String::new());
        }
        Ok(cases)
    }

    fn eval(&self, case: &mut Case, mut item: Fields, skill: &SkillFolder, source: &Path) {
        case.set("skill", skill.path.as_str());
        case.set("access", "write");
        case.set("arms", with_and_without());
        for key in CHECKS.into_iter().chain(["must_not_have"]) {
            for written in item.list(key) {
                let check = check(written, key, &mut case.lost);
                case.checks
                    .extend(check.map(|check| if key == "must_not_have" { json!({"not": check}) } else { check }));
            }
        }
        // skill-creator grades the expectations alone, and shows the expected output to people.
        let expected = item.text(&["expected_output", "expected"]);
        if case.checks.is_empty() {
            case.checks.extend(expected.iter().map(|text| json!({"judge": text})));
            case.set("why", item.text(&["description"]));
        } else {
            case.set("why", expected.clone().or_else(|| item.text(&["description"])));
        }
        inputs::gather(case, item.list("files"), &self.runner.project.root, skill, source);
        case.lost.extend(item.rest(""));
    }
}

/// A case with its name, and the fields that are left.
fn start(group: &str, index: usize, item: Value) -> (Case, Fields) {
    let mut item = Fields::of(item).unwrap_or_default();
    let name = match (item.text(&["id"]), item.text(&["name", "eval_name", "title"])) {
        (Some(id), Some(name)) if id != name => format!("{id}-{name}"),
        (Some(id), _) if id.parse::<u64>().is_ok() => format!("eval-{id}"),
        (id, name) => id.or(name).unwrap_or_else(|| format!("eval-{}", index + 1)),
    };
    (Case { group: group.to_owned(), name, ..Case::default() }, item)
}

fn check(written: Value, key: &str, lost: &mut Vec<String>) -> Option<Value> {
    if let Some(text) = fields::text(&written) {
        return Some(json!({"judge": text}));
    }
    let shown = clip(&written.to_string(), 80);
    let mut item = Fields::of(written).unwrap_or_default();
    let kind = item.0.get("type").and_then(Value::as_str).unwrap_or_default().trim().to_lowercase();
    let machine = match kind.as_str() {
        "content" | "content_regex" | "regex" => {
            let flags = item.text(&["flags"]).unwrap_or_default();
            item.text(&["pattern", "value"]).map(|pattern| regex(&pattern, &flags).map(|ours| json!({"matches": ours})))
        }
        "content_contains" | "contains" => item.text(&["value"]).map(|text| Ok(json!({"says": text}))),
        "content_not_contains" | "not_contains" => item.text(&["value"]).map(|text| Ok(json!({"not": {"says": text}}))),
        _ => None,
    };
    if machine.is_some() || kind.contains("llm") || kind.contains("judge") {
        item.text(&["type"]);
    }
    let prose = || item.text(&["text", "description", "criterion", "assertion"]).map(|text| Ok(json!({"judge": text})));
    match machine.or_else(prose).unwrap_or(Err(format!("{shown} is no kind of check that import knows"))) {
        Ok(check) => {
            lost.extend(item.rest(&format!("{key}[].")));
            Some(check)
        }
        Err(why) => {
            lost.push(format!("one of `{key}`: {why}"));
            None
        }
    }
}

fn fold_trial(case: &mut Case, mut item: Fields, skill: Option<&SkillFolder>) {
    case.set("skill", skill.map(|skill| skill.path.as_str()));
    case.set("arms", json!({"solo": {"delegation": "forbidden"}, "council": {"delegation": "required"}}));
    case.set("task", item.text(&["brief"]));
    for key in ["rubric", "pass"] {
        for written in item.list(key) {
            case.checks.extend(check(written, key, &mut case.lost));
        }
    }
    case.lost.extend(item.rest(""));
}

impl Queries {
    fn add(&mut self, query: Option<String>, triggers: bool) {
        let Some(query) = query else { return self.lost.push("a query with no text".to_owned()) };
        let wanted = self.wanted.entry(query).or_insert(Some(triggers));
        *wanted = wanted.filter(|earlier| *earlier == triggers);
    }

    fn take_lists(&mut self, group: &mut Fields) {
        for (key, triggers) in [("should_trigger", true), ("should_not_trigger", false)] {
            for item in group.list(key) {
                let mut item =
                    Fields::of(if item.is_object() { item } else { json!({"query": item}) }).unwrap_or_default();
                self.add(item.text(&PROMPTS), triggers);
                self.lost.extend(item.rest(""));
            }
        }
    }

    fn case(self, skill: &SkillFolder, name: &str) -> Option<Case> {
        let mut case = Case { group: skill.name.clone(), name: name.to_owned(), lost: self.lost, ..Case::default() };
        let list =
            |wanted| self.wanted.iter().filter(|(_, it)| **it == wanted).map(|(query, _)| query).collect::<Vec<_>>();
        case.lost.extend(
            list(None).iter().map(|query| format!("the query `{query}`: it both should and should not trigger")),
        );
        case.set("skill", skill.path.as_str());
        case.set("inject", "native");
        case.set("arms", json!({"candidate": {}}));
        case.set("queries", json!({"should_trigger": list(Some(true)), "should_not_trigger": list(Some(false))}));
        (!self.wanted.is_empty() || !case.lost.is_empty()).then_some(case)
    }
}
