//! What a drafted scenario may hold. Running one must never run a command that the model wrote, or read the user's files.

use std::path::Path;

use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use super::Subject;
use crate::suite::{Amount, Check, Delegates, Document, Scenario};

/// In the order in which they are written.
const KEYS: [&str; 9] = ["why", "access", "remote", "files", "staged", "uncommitted", "shims", "task", "expect"];
const FILE_KEYS: [&str; 3] = ["files", "staged", "uncommitted"];
/// A host reads these, like most hidden files, as its own settings, which can name hooks and servers to start.
const HOST_FILES: [&str; 5] = ["claude.md", "claude.local.md", "agents.md", "gemini.md", "opencode.json"];
const HARMLESS_HIDDEN: [&str; 2] = [".gitignore", ".github"];
const FEWEST_QUERIES: usize = 8;
const FEWEST_OF_A_KIND: usize = 3;

/// The proposal's keys as they go into the file.
pub(super) fn keys(proposal: &Value) -> Result<Value, String> {
    let proposal = proposal.as_object().ok_or("it is not an object")?;
    if let Some(key) = proposal.keys().find(|key| *key != "name" && !KEYS.contains(&key.as_str())) {
        return Err(format!("a drafted scenario may not have `{key}`"));
    }
    let given = |key: &&str| {
        proposal.get(*key).filter(|value| !value.is_null()).map(|value| ((*key).to_owned(), value.clone()))
    };
    for (key, files) in FILE_KEYS.iter().filter_map(given) {
        let files = files.as_object().ok_or(format!("`{key}` must be paths with their text"))?;
        let configures = |part: &str| {
            HOST_FILES.iter().any(|name| part.starts_with(name))
                || (part.starts_with('.') && part != "." && !HARMLESS_HIDDEN.contains(&part))
        };
        if let Some(path) = files.keys().find(|path| path.to_lowercase().split('/').any(configures)) {
            return Err(format!("`{path}` is hidden, outside the workspace or a host's own configuration"));
        }
    }
    Ok(KEYS.iter().filter_map(given).collect::<Map<_, _>>().into())
}

pub(super) fn scenario(subject: &Subject, scenario: &Scenario) -> Result<(), String> {
    // Those that come from the user's `_defaults.yaml` are not the model's.
    let own = scenario.expect.iter().filter(|expect| expect.origin.file() == scenario.origin.file());
    let checks: Vec<&Check> = own.flat_map(|expect| expect.check.walk()).collect();
    let fixture = &scenario.fixture;
    let overlays = [&fixture.staged, &fixture.uncommitted].into_iter().filter_map(|overlay| match overlay {
        Some(crate::suite::Overlay::Inline(files)) => Some(files),
        _ => None,
    });
    let files: Vec<_> = overlays.chain([&fixture.files]).flatten().collect();
    let exists = |path: &&String| match path.strip_prefix("skill:") {
        Some(inner) => subject.skill_files.iter().any(|file| file == inner),
        None => files.iter().any(|(file, _)| Path::new(file) == Path::new(path)),
    };
    let mut needs_fixture = ["allowed-tools", "tools"].iter().any(|key| {
        let frontmatter = Document::new(&subject.target.text).frontmatter;
        frontmatter.is_some_and(|text| text.contains(&format!("\n{key}:")))
    });
    for check in &checks {
        match check {
            Check::Succeeds(_) => {
                return Err("a drafted scenario may not have `succeeds`, which runs a command".to_owned());
            }
            Check::Read(paths) => {
                if let Some(path) = paths.iter().find(|path| !exists(path)) {
                    return Err(format!("it expects a read of `{path}`, which is not one of its files"));
                }
            }
            Check::Ran(_) | Check::File(_) | Check::Changed(_) | Check::Committed(_) | Check::Actions(Amount::Some) => {
                needs_fixture = true;
            }
            _ => {}
        }
    }
    let is_negative = |check: &&Check| {
        matches!(check, Check::Not(_) | Check::Actions(Amount::None) | Check::Delegates(Delegates::None))
    };
    if !checks.iter().any(is_negative) {
        return Err("it has no negative check: `not`, `actions: none` or `delegates: none`".to_owned());
    }
    if needs_fixture && files.iter().all(|(_, text)| text.trim().is_empty()) {
        return Err("the job takes tools, so it needs `files` to work on".to_owned());
    }
    Ok(())
}

/// The keys of the file of queries, without repeats and without any that both lists have.
pub(super) fn queries(proposal: &Value) -> Result<Value, String> {
    let [yes, no] = ["should_trigger", "should_not_trigger"].map(|key| {
        let queries = proposal[key].as_array().into_iter().flatten().filter_map(Value::as_str).map(str::trim);
        // A CLI may take these for a command to itself, not for a request.
        queries.filter(|query| !query.is_empty() && !query.starts_with(['/', '!', '$'])).collect::<IndexSet<_>>()
    });
    let (yes, no) = (&yes - &no, &no - &yes);
    if yes.len() + no.len() < FEWEST_QUERIES || yes.len().min(no.len()) < FEWEST_OF_A_KIND {
        return Err(format!(
            "{} queries should trigger and {} should not; it takes {FEWEST_QUERIES}, with {FEWEST_OF_A_KIND} of each kind",
            yes.len(),
            no.len()
        ));
    }
    let why = "The description must catch the requests that this skill serves, and no near miss.";
    Ok(json!({ "why": why, "queries": { "should_trigger": yes, "should_not_trigger": no } }))
}
