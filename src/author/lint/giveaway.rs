//! Expected answers that the agent could copy from its task or its fixture.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::Value;

use crate::stage::{Recipe, Tree};
use crate::suite::{Check, NONCE, Problem, Scenario};
use crate::trace::clip;

const MAX_SEARCHED_BYTES: usize = 256 << 10;
/// A fixture is full of the names and figures that a right answer cites, so only a phrase this long counts as a copy.
const PHRASE_WORDS: usize = 3;
/// Words that mark a file or a line as the answer key.
const LABELS: [&str; 6] = ["answer", "answers", "expected", "solution", "rubric", "correct"];
const LINKS: [&str; 5] = ["is", "be", "should", "must", "here"];

/// Keeps the text of each fixture, which many scenarios share.
#[derive(Default)]
pub(super) struct Giveaways(Mutex<HashMap<blake3::Hash, Arc<Vec<Text>>>>);

struct Text {
    /// `None` for the task.
    path: Option<String>,
    written: String,
    flat: String,
}

enum Answer<'a> {
    Phrase(String),
    Choice { name: &'a str, is: &'a str, of: &'a [String] },
}

impl Giveaways {
    pub(super) fn find(&self, scenario: &Scenario, recipe: Option<&Recipe>) -> Vec<Problem> {
        let task = Text::new(None, &scenario.task);
        let mut problems = Vec::new();
        for expect in scenario.expect.iter().chain(scenario.arms.iter().flat_map(|arm| &arm.expect)) {
            for answer in answers(&expect.check) {
                let shown = answer.shown();
                // A nonce is planted in order to be found.
                if shown.contains(NONCE) {
                    continue;
                }
                let place = if answer.is_in(&task) {
                    Some("the task".to_owned())
                } else {
                    recipe.and_then(|recipe| self.in_fixture(recipe, &answer))
                };
                problems.extend(place.map(|place| {
                    expect.origin.problem(format!(
                        "{place} gives away the expected answer `{}`\n\
                         an agent that only repeats it meets this check; reword one of the two",
                        clip(&shown.replace(char::is_whitespace, " "), 80)
                    ))
                }));
            }
        }
        problems
    }

    fn in_fixture(&self, recipe: &Recipe, answer: &Answer<'_>) -> Option<String> {
        // Instructions are staged with the fixture, and are the thing under test.
        let is_tested = |path: &str| recipe.instructions.as_ref().is_some_and(|own| own.files.get(path).is_some());
        recipe.fixture_files().filter(|tree| !tree.is_empty()).find_map(|tree| {
            self.texts(tree)
                .iter()
                .filter(|text| answer.is_in(text))
                .find_map(|text| text.path.as_ref().filter(|path| !is_tested(path)))
                .map(|path| format!("the fixture's {path}"))
        })
    }

    fn texts(&self, tree: &Tree) -> Arc<Vec<Text>> {
        let read = || {
            let small = tree.iter().filter(|(_, entry)| entry.bytes.len() <= MAX_SEARCHED_BYTES);
            let text =
                small.filter_map(|(path, entry)| Some(Text::new(Some(path), str::from_utf8(&entry.bytes).ok()?)));
            Arc::new(text.collect())
        };
        Arc::clone(self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(tree.digest()).or_insert_with(read))
    }
}

impl Text {
    fn new(path: Option<&str>, text: &str) -> Self {
        Self { path: path.map(str::to_owned), written: text.to_owned(), flat: flatten(text) }
    }
}

/// What a check wants to find in the answer. What it forbids is no secret.
fn answers(check: &Check) -> Vec<Answer<'_>> {
    match check {
        Check::Says(texts) => texts.iter().cloned().map(Answer::Phrase).collect(),
        Check::Judge(criterion) if words(criterion).len() >= PHRASE_WORDS => vec![Answer::Phrase(criterion.clone())],
        Check::Matches(pattern) => spelled_out(pattern.as_str()).map(|text| Answer::Phrase(text.to_owned())).collect(),
        Check::Decision(decision) => vec![Answer::Choice { name: &decision.name, is: &decision.is, of: &decision.of }],
        Check::Json(json) => match (&json.is, json.pointer.rsplit('/').next()) {
            (Value::String(is), Some(name)) => vec![Answer::Choice { name, is, of: &[] }],
            _ => Vec::new(),
        },
        Check::Any(checks) => checks.iter().flat_map(answers).collect(),
        _ => Vec::new(),
    }
}

/// The alternatives of a regex that are plain text. One with groups, or one such as `\d+`, has no single answer to copy.
fn spelled_out(pattern: &str) -> impl Iterator<Item = &str> {
    let pattern = pattern.trim_start_matches("(?i)");
    pattern.split('|').filter(|text| !pattern.contains(['(', '[']) && fancy_regex::escape(text) == *text)
}

impl Answer<'_> {
    fn shown(&self) -> String {
        match self {
            Self::Phrase(phrase) => phrase.clone(),
            Self::Choice { name, is, .. } => format!("{name}={is}"),
        }
    }

    fn is_in(&self, text: &Text) -> bool {
        match self {
            Self::Phrase(phrase) => {
                let phrase = flatten(phrase);
                let is_key = |path| {
                    is_labelled(path)
                        || text.written.lines().any(|line| is_labelled(line) && has(&flatten(line), &phrase))
                };
                has(&text.flat, &phrase)
                    && (phrase.split(' ').count() >= PHRASE_WORDS || text.path.as_deref().is_none_or(is_key))
            }
            Self::Choice { name, is, of } => {
                let others = of.iter().filter(|other| !other.eq_ignore_ascii_case(is)).map(|other| flatten(other));
                let signs: Vec<String> = others.chain(["or", "whether", "if"].map(str::to_owned)).collect();
                // "outcome: blocked or ship" lists the choices, and "outcome: blocked" makes one.
                let offers = |sentence: &str| {
                    let sentence = flatten(sentence);
                    sentence.contains('|') || signs.iter().any(|sign| has(&sentence, sign))
                };
                has(&text.flat, &flatten(is))
                    && sentences(&text.written)
                        .any(|sentence| sentence.lines().any(|line| states(line, name, is)) && !offers(sentence))
            }
        }
    }
}

/// Whether the value follows its name or a label, as in `outcome=ship` or "the answer is ship".
fn states(line: &str, name: &str, value: &str) -> bool {
    let [line, name, value] = [line, name, value].map(|text| {
        let mut words = words(text);
        words.retain(|word| !LINKS.contains(&word.as_str()));
        words.join(" ")
    });
    let follows = |lead: &str| !lead.is_empty() && has(&line, &format!("{lead} {value}"));
    !value.is_empty() && LABELS.into_iter().chain([name.as_str()]).any(follows)
}

fn sentences(text: &str) -> impl Iterator<Item = &str> {
    text.split("\n\n").flat_map(|part| part.split(". ")).flat_map(|part| part.split(".\n"))
}

fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

fn is_labelled(text: &str) -> bool {
    words(text).iter().any(|word| LABELS.contains(&word.as_str()))
}

/// Without case, emphasis or line breaks.
fn flatten(text: &str) -> String {
    text.to_lowercase().replace(['*', '`'], "").split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Whether `part` is there, and not merely inside a longer word.
fn has(text: &str, part: &str) -> bool {
    let stands_alone = |(at, _): (usize, &str)| {
        !text[..at].ends_with(char::is_alphanumeric) && !text[at + part.len()..].starts_with(char::is_alphanumeric)
    };
    part.contains(char::is_alphanumeric) && text.contains(part) && text.match_indices(part).any(stands_alone)
}
