//! Frontmatter that hosts treat differently. What each does was measured on the pinned CLIs; see `docs/lint.md`.

use serde_json::{Map, Value};

use crate::suite::{Document, Location, Problem};

const MAX_NAME_CHARS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Skill,
    Agent,
}

/// What the hosts do with a flawed skill, and with a flawed agent. `None` where there is nothing to warn of.
type Effect = (Option<&'static str>, Option<&'static str>);

const UNREADABLE: Effect =
    (Some("codex skips this skill, and claude lists it without its description"), Some("claude skips this agent"));
const ONLY_CLAUDE_READS: Effect = (
    Some("codex skips this skill, and claude loads it"),
    Some("claude loads this agent, and a stricter host may skip it"),
);
const TOLERATED: Effect = (
    Some("claude and codex load this skill, and a stricter host or an older version may skip it"),
    ONLY_CLAUDE_READS.1,
);

pub(super) fn review(path: &str, text: &str, role: Role) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut warn = |line: usize, flaw: &str, effect: Effect, help: &str| {
        let location = Location::new(path, text.trim_start_matches('\u{feff}'), line, 1);
        let effect = if role == Role::Skill { effect.0 } else { effect.1 };
        problems.extend(effect.map(|effect| Problem { message: format!("{flaw}: {effect}\n{help}"), location }));
    };
    if text.starts_with('\u{feff}') {
        warn(1, "the file starts with a byte order mark (BOM)", ONLY_CLAUDE_READS, "save it as UTF-8 without a BOM");
    }
    let document = Document::new(text);
    let Some(frontmatter) = document.frontmatter else {
        let help = "start the file with `---`, a `name`, a `description` and another `---`";
        warn(1, "the file has no frontmatter", UNREADABLE, help);
        return problems;
    };
    if frontmatter.contains('\r') {
        warn(1, "the frontmatter has CRLF line endings", TOLERATED, "save the file with LF line endings");
    }
    let fields = match document.strict(path) {
        Ok(fields) => fields,
        Err(problem) => {
            let (repaired, error) = (repair(frontmatter), problem.message);
            let effect = match repaired {
                Some(_) => TOLERATED,
                None if error.contains("duplicate key") || error.contains("has a tab") => ONLY_CLAUDE_READS,
                None => UNREADABLE,
            };
            let flaw = if error.starts_with("mapping values") { "has an unquoted colon" } else { "is not valid YAML" };
            warn(problem.location.line, &format!("the frontmatter {flaw}"), effect, &error);
            let Some(fields) = repaired else { return problems };
            fields
        }
    };
    let line_of = |key: &str| frontmatter.lines().position(|line| line.starts_with(key)).map_or(1, |index| index + 1);
    let is_missing = |key: &str| match fields.get(key) {
        Some(Value::String(text)) => text.trim().is_empty(),
        other => other.is_none_or(|value| !value.is_number() && !value.is_boolean()),
    };
    if is_missing("description") {
        let help = "add a `description`, as text, that says when to use it";
        warn(line_of("description:"), "the frontmatter has no `description`", UNREADABLE, help);
    }
    if is_missing("name") {
        warn(line_of("name:"), "the frontmatter has no `name`", (TOLERATED.0, UNREADABLE.1), "add a `name`");
    }
    if fields.get("name").and_then(Value::as_str).is_some_and(|name| name.chars().count() > MAX_NAME_CHARS) {
        warn(line_of("name:"), "the `name` is over 64 characters", (ONLY_CLAUDE_READS.0, None), "shorten it");
    }
    problems
}

/// The fields, if quoting one-line values makes YAML of them. Both CLIs put up with that much.
fn repair(frontmatter: &str) -> Option<Map<String, Value>> {
    let quote = |line: &str| match line.split_once(": ") {
        Some((key, value))
            if !key.starts_with(char::is_whitespace)
                && !value.starts_with(['"', '\''])
                && (value.contains(": ") || value.starts_with(['[', '{', '`', '@'])) =>
        {
            format!("{key}: {}\n", Value::from(value))
        }
        _ => format!("{line}\n"),
    };
    let repaired: String = frontmatter.lines().map(quote).collect();
    Document { frontmatter: Some(&repaired), body: "" }.strict("").ok()
}
