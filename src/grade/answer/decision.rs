//! The choices that an answer declares.

use super::{Answer, Key, items, plain, words};
use crate::grade::shell::among;

const DOUBTS: &str = "maybe perhaps probably possibly likely unsure tentative tentatively leaning either tbd undecided";
const CONDITIONS: &str = "or if unless assuming provided otherwise else alternatively";
const COMMENT_MARKS: [&str; 10] = ["(", ",", ";", " - ", " -- ", "—", " – ", ". ", ": ", " because "];

#[derive(Debug, PartialEq)]
pub(in crate::grade) enum Declared {
    Choice(String),
    /// What was written: a hedge, the template, two choices, or none of the listed ones.
    Unclear(String),
    Missing,
}

/// Case does not tell choices apart, nor does `-` against `_` or a space.
pub(in crate::grade) fn same_choice(a: &str, b: &str) -> bool {
    let folded = |text: &str| plain(text).to_lowercase().replace(['_', '‑', ' '], "-");
    folded(a) == folded(b)
}

fn unwrapped(text: &str) -> &str {
    text.trim().trim_end_matches(['.', '!']).trim_matches(['"', '\'', '“', '”', '<', '>', '[', ']', ' '])
}

/// Each name with its value. What follows a pair and is no pair itself belongs to its value.
fn pairs(value: &str, names: &[&str]) -> Vec<(String, String)> {
    let mut pairs: Vec<(String, String)> = Vec::new();
    let mut value = plain(value);
    for name in names {
        value = value.replace(&format!(" {name}="), &format!(",{name}="));
    }
    for item in items(&value) {
        let split = ["=>", "=", "->", "→", ":", "|"].iter().filter_map(|mark| item.split_once(mark));
        let is_name = |name: &str| names.iter().any(|known| same_choice(known, unwrapped(name)));
        let pair = split.min_by_key(|(name, _)| name.len()).filter(|(name, _)| is_name(name) || item.contains('='));
        match (pair, pairs.last_mut(), names) {
            (Some((name, value)), ..) => {
                // In a table, the cells after the choice comment on it.
                let is_row = item[name.len()..].starts_with('|');
                let value = if is_row { value.replacen('|', " - ", 1) } else { value.to_owned() };
                pairs.push((
                    unwrapped(name).to_owned(),
                    value.trim_end_matches([' ', '|']).trim_end_matches(" and").trim().to_owned(),
                ));
            }
            (None, Some((_, value)), _) => *value += &format!(", {item}"),
            (None, None, [only]) => pairs.push(((*only).to_owned(), item.to_owned())),
            (None, None, _) => {}
        }
    }
    pairs
}

/// The one choice in a value, which a comment may follow.
fn choice(value: &str, choices: &[&str], is_open: bool) -> Option<String> {
    let listed =
        |text: &str| choices.iter().find(|choice| same_choice(choice, text) || same_choice(choice, unwrapped(text)));
    if let Some(choice) = listed(value) {
        return Some((*choice).to_owned());
    }
    let end = COMMENT_MARKS.iter().filter_map(|mark| value.find(mark)).min().unwrap_or(value.len());
    let (head, comment) = (unwrapped(&value[..end]), words(&value[end..]));
    let offers_another =
        choices.iter().filter(|other| !same_choice(other, head)).map(|other| words(other)).any(|other| {
            (0..comment.len()).filter(|at| !other.is_empty() && comment[*at..].starts_with(&other)).any(|at| {
                let (before, after) = (at.checked_sub(1).map(|at| &comment[at]), comment.get(at + other.len()));
                let is_offer = |word: &String| among(CONDITIONS, word) || among(DOUBTS, word);
                before.map_or_else(|| after.is_none_or(is_offer), is_offer)
            })
        });
    let wavers = comment.first().is_some_and(|word| among(CONDITIONS, word) || among(DOUBTS, word))
        || comment.starts_with(&["not".into(), "sure".into()])
        || (comment.len() <= 3 && (value.contains('?') || comment.iter().any(|word| among(DOUBTS, word))));
    if offers_another || wavers {
        return None;
    }
    let is_hedge = head.contains(['|', '/', '?'])
        || words(head).iter().any(|word| among(CONDITIONS, word) || among(DOUBTS, word))
        || words(head).is_empty()
        || same_choice(head, "your choice");
    listed(head).map(|choice| (*choice).to_owned()).or_else(|| (is_open && !is_hedge).then(|| head.to_owned()))
}

impl Answer {
    /// `names` are all the decisions that were asked for. With `is_open`, a choice need not be one of `choices`.
    pub(in crate::grade) fn decision(&self, name: &str, names: &[&str], choices: &[&str], is_open: bool) -> Declared {
        let all = self.values(Key::Decisions).flat_map(|value| pairs(value, names));
        let mut values: Vec<String> =
            all.filter(|(found, _)| same_choice(found, name)).map(|(_, value)| value).collect();
        // The template may be echoed before it is filled in.
        let is_blank = |value: &String| value.starts_with('<') && choice(value, choices, is_open).is_none();
        if !values.iter().all(is_blank) {
            values.retain(|value| !is_blank(value));
        }
        let chosen: Option<Vec<String>> = values.iter().map(|value| choice(value, choices, is_open)).collect();
        match chosen.as_deref() {
            Some([]) => Declared::Missing,
            Some([first, rest @ ..]) if rest.iter().all(|other| same_choice(first, other)) => {
                Declared::Choice(first.clone())
            }
            _ => Declared::Unclear(values.join(" and ")),
        }
    }
}
