//! The `files` of an eval as workspace files, without the skill or the expected answers.

use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use serde_json::Value;
use walkdir::WalkDir;

use super::Case;
use super::fields::Fields;
use crate::author::skills::SkillFolder;
use crate::stage::{Entry, Kind, Tree};
use crate::trace::{clip, normalize};

const MAX_FILE_BYTES: u64 = 64 << 20;
const SKILL_PARTS: [&str; 4] = ["SKILL.md", "references", "scripts", "agents"];
const ANSWER_WORDS: [&str; 7] = ["expected", "answer", "answers", "rubric", "golden", "grading", "graders"];
/// A shorter text may be in an input by chance.
const MIN_ANSWER_WORDS: usize = 5;

struct Inputs<'a> {
    skill: &'a SkillFolder,
    source: &'a Path,
    /// Where a path may start, and what it may not leave: the skill, the eval file's folder and the project.
    bases: [PathBuf; 3],
    answers: Vec<String>,
}

pub(super) fn gather(case: &mut Case, listed: Vec<Value>, root: &Path, skill: &SkillFolder, source: &Path) {
    let prose = case.checks.iter().filter_map(|check| check.get("judge")).chain(case.keys.get("why"));
    let answers = prose.filter_map(Value::as_str).filter(|text| text.split_whitespace().count() >= MIN_ANSWER_WORDS);
    let bases = [&*root.join(&skill.path), source.parent().unwrap_or(source), root].map(normalize);
    let inputs = Inputs { skill, source, bases, answers: answers.map(|text| text.trim().to_owned()).collect() };
    for item in listed {
        let shown = item.as_str().map_or_else(|| clip(&item.to_string(), 80), str::to_owned);
        let mut fields = Fields::of(item.clone()).unwrap_or_default();
        let found =
            match (item.as_str().map(str::to_owned).or_else(|| fields.text(&["path"])), fields.text(&["content"])) {
                (Some(path), Some(text)) => vec![(path, Ok(Entry::file(text)))],
                (Some(path), None) => inputs.find(&path),
                (None, _) => vec![(shown, Err("it is not a path".to_owned()))],
            };
        case.lost.extend(fields.rest("files[]."));
        for (path, entry) in found {
            let place = place(&path);
            let entry = entry.and_then(|entry| {
                let why = obstacle(&case.inputs, &place, &entry).or_else(|| inputs.withheld(&place, &entry));
                why.map_or(Ok(entry), |why| Err(why.to_owned()))
            });
            match entry {
                Ok(entry) => case.inputs.insert(place, entry),
                Err(why) => case.lost.push(format!("`files` entry {path}: {why}")),
            }
        }
    }
}

/// The path as the prompt is likely to spell it, inside the workspace.
fn place(listed: &str) -> String {
    let path = normalize(Path::new(listed));
    let inside: PathBuf = path.components().filter(|part| matches!(part, Component::Normal(_))).collect();
    if path.is_absolute() { path.file_name().unwrap_or_default() } else { inside.as_os_str() }
        .to_string_lossy()
        .into_owned()
}

/// Why a file cannot join these. They may be written into the user's project, where git would obey a `.git/config`.
fn obstacle(inputs: &Tree, place: &str, entry: &Entry) -> Option<&'static str> {
    if place.is_empty() || place.split('/').any(|part| part.eq_ignore_ascii_case(".git")) {
        return Some("a workspace cannot have a file at that path");
    }
    let is_taken = inputs.get(place).is_some_and(|other| other != entry)
        || inputs.under(place).next().is_some()
        || place.match_indices('/').any(|(end, _)| inputs.get(&place[..end]).is_some());
    is_taken.then_some("another file is in its way")
}

impl Inputs<'_> {
    /// The file at a path, or those under it.
    fn find(&self, listed: &str) -> Vec<(String, Result<Entry, String>)> {
        let Some(top) = self.bases.iter().find_map(|base| base.join(listed).canonicalize().ok()) else {
            return vec![(listed.to_owned(), Err("there is no such file".to_owned()))];
        };
        if let Err(why) = self.confine(&top) {
            return vec![(listed.to_owned(), Err(why))];
        }
        let is_wanted = |entry: &walkdir::DirEntry| entry.file_name() != ".git" && entry.file_name() != ".skilltest";
        let read = |entry: Result<walkdir::DirEntry, walkdir::Error>| match entry {
            Ok(entry) if entry.file_type().is_dir() => None,
            Ok(entry) => {
                let path = Path::new(listed).join(entry.path().strip_prefix(&top).ok()?);
                Some((normalize(&path).display().to_string(), self.read(entry.path())))
            }
            Err(error) => Some((listed.to_owned(), Err(error.to_string()))),
        };
        WalkDir::new(&top).sort_by_file_name().into_iter().filter_entry(is_wanted).filter_map(read).collect()
    }

    fn confine(&self, real: &Path) -> Result<(), String> {
        let is_inside = self.bases.iter().any(|base| real.starts_with(base));
        if is_inside { Ok(()) } else { Err("it is outside the project and the skill".to_owned()) }
    }

    fn read(&self, path: &Path) -> Result<Entry, String> {
        let real = path.canonicalize().map_err(|error| error.to_string())?;
        self.confine(&real)?;
        let metadata = real.metadata().map_err(|error| error.to_string())?;
        // Not everything beside a SKILL.md is the skill: many keep sample inputs there, or are a repository's root.
        let is_skill = real.strip_prefix(&self.bases[0]).is_ok_and(|inner| {
            SKILL_PARTS.iter().any(|part| inner.starts_with(part))
                || (!inner.starts_with("evals") && self.skill.text.contains(&*inner.to_string_lossy()))
        });
        let why = if is_skill {
            SKILL_ITSELF
        } else if real == self.source || real.ends_with("evals.json") {
            ANSWERS
        } else if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
            "it is not a plain file of at most 64 MiB"
        } else {
            let kind = Kind::of_mode(metadata.permissions().mode());
            return std::fs::read(&real).map(|bytes| Entry::new(kind, bytes)).map_err(|error| error.to_string());
        };
        Err(why.to_owned())
    }

    /// Why the agent must not get this, wherever it came from.
    fn withheld(&self, place: &str, entry: &Entry) -> Option<&'static str> {
        let (text, name) = (entry.text().replace("\r\n", "\n"), place.to_lowercase());
        let is_answer_key = name.split(|c: char| !c.is_alphanumeric()).any(|word| ANSWER_WORDS.contains(&word));
        if text == self.skill.text.replace("\r\n", "\n") {
            Some(SKILL_ITSELF)
        } else {
            (is_answer_key || self.answers.iter().any(|answer| text.contains(answer))).then_some(ANSWERS)
        }
    }
}

const SKILL_ITSELF: &str = "it is part of the skill, which the arm without the skill must not see";
const ANSWERS: &str = "it seems to hold the expected answers";
