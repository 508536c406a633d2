//! Checks on what the answer says.

use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::Grader;
use crate::grade::answer::{Declared, fold, last_json, same_choice};
use crate::grade::finding::{Fact, Truth};
use crate::suite::{Check, Decision, JsonCheck, Pattern};
use crate::trace::clip;

const MAX_COMPARED_WORDS: usize = 5_000;

/// Numbers are compared by value, so 1 is 1.0.
pub(in crate::grade) fn same_json(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(x), Value::Number(y)) if x.is_f64() || y.is_f64() => x.as_f64() == y.as_f64(),
        (Value::Array(x), Value::Array(y)) => x.len() == y.len() && x.iter().zip(y).all(|(x, y)| same_json(x, y)),
        (Value::Object(x), Value::Object(y)) => {
            x.len() == y.len() && x.iter().all(|(key, x)| y.get(key).is_some_and(|y| same_json(x, y)))
        }
        _ => a == b,
    }
}

fn excerpt(text: &str) -> String {
    clip(&text.split_whitespace().take(80).collect::<Vec<_>>().join(" "), 160)
}

/// The part of `text` that comes near to `wanted`, as a diff of words, or else how it starts as `written`.
pub(super) fn nearest(wanted: &str, text: &str, written: &str, subject: &str) -> String {
    let words: Vec<&str> = text.split_whitespace().take(MAX_COMPARED_WORDS).collect();
    let own: Vec<&str> = wanted.split_whitespace().take(60).collect();
    let shared = |window: &[&str]| window.iter().filter(|word| own.contains(word)).count();
    let windows = || words.windows(own.len().clamp(1, words.len().max(1)));
    let most = windows().map(shared).max().unwrap_or(0);
    let (wanted, near) = (own.join(" "), windows().filter(|window| shared(window) == most).take(200));
    let scored =
        near.map(|window| clip(&window.join(" "), 600)).map(|near| (strsim::sorensen_dice(&wanted, &near), near));
    let Some((_, near)) = scored.filter(|(score, _)| *score >= 0.6).max_by(|a, b| a.0.total_cmp(&b.0)) else {
        return if words.is_empty() {
            format!("{subject} is empty")
        } else {
            format!("{subject} is \"{}\"", excerpt(written))
        };
    };
    let near = near.trim_end_matches(|c: char| c.is_ascii_punctuation() && !wanted.ends_with(c));
    let diff = TextDiff::from_words(wanted.as_str(), near);
    let marked = diff.iter_all_changes().map(|change| match change.tag() {
        ChangeTag::Equal => change.value().to_owned(),
        ChangeTag::Delete => format!("[-{}-]", change.value()),
        ChangeTag::Insert => format!("{{+{}+}}", change.value()),
    });
    format!("the nearest in {subject} is: {}", marked.collect::<String>().replace("-][-", "").replace("+}{+", ""))
}

impl Grader<'_> {
    pub(super) fn says(&self, text: &str) -> Fact {
        // Text that is all marks, such as `**`, is looked for as it is.
        let (wanted, body) = match fold(text) {
            folded if folded.is_empty() => (text.trim().to_owned(), self.body().to_owned()),
            folded => (folded, fold(self.body())),
        };
        match body.find(&wanted) {
            Some(at) => {
                let around = body.floor_char_boundary(at.saturating_sub(40));
                let from = body[around..at].find(' ').filter(|_| around > 0).map_or(around, |space| around + space);
                Fact::new(true, format!("the answer has \"{}\"", excerpt(&body[from..])))
            }
            None => Fact::new(false, nearest(&wanted, &body, self.body(), "the answer")),
        }
    }

    pub(super) fn matches(&self, pattern: &Pattern, text: &str, subject: &str) -> Fact {
        let found = pattern.compile(&self.exam.session.nonce).and_then(|regex| {
            Ok(regex.find(text).map_err(|error| format!("the regex failed: {error}"))?.map(|found| found.as_str()))
        });
        match found {
            Ok(Some(found)) => Fact::new(true, format!("{subject} has \"{}\"", excerpt(found))),
            Ok(None) => Fact::new(false, format!("{subject} is \"{}\"", excerpt(text))),
            Err(error) => Fact::new(Truth::Unknown, error),
        }
    }

    pub(super) fn json(&self, check: &JsonCheck) -> Fact {
        let pointer = self.fill(&check.pointer);
        let wanted = serde_json::from_str(&self.fill(&check.is.to_string())).unwrap_or_else(|_| check.is.clone());
        match last_json(self.body(), &pointer).as_ref().and_then(|object| object.pointer(&pointer)) {
            Some(found) => {
                Fact::new(same_json(found, &wanted), format!("{pointer} is {}", excerpt(&found.to_string())))
            }
            // `not` over `/findings/0` holds for an empty list, and not for an answer without JSON.
            None if last_json(self.body(), "").is_some() => {
                Fact::new(false, format!("no JSON object in the answer has {pointer}"))
            }
            None => Fact::new(Truth::Unanswered, "the answer has no JSON object"),
        }
    }

    /// The choices are those that the prompt listed, which come from every check on that name.
    pub(super) fn declared(&self, name: &str) -> Declared {
        let (mut names, mut choices, mut is_open) = (Vec::new(), Vec::new(), false);
        for check in self.exam.cell.scenario.checks() {
            let Check::Decision(decision) = check else { continue };
            if !names.contains(&decision.name.as_str()) {
                names.push(decision.name.as_str());
            }
            if decision.name == name {
                choices.extend(decision.of.iter().chain([&decision.is]).map(|choice| self.fill(choice)));
                is_open |= decision.of.is_empty();
            }
        }
        self.answer.decision(name, &names, &choices.iter().map(String::as_str).collect::<Vec<_>>(), is_open)
    }

    pub(super) fn decided(&self, Decision { name, is, .. }: &Decision) -> Fact {
        match self.declared(name) {
            Declared::Choice(choice) => {
                Fact::new(same_choice(&choice, &self.fill(is)), format!("it decided {name}={}", excerpt(&choice)))
            }
            Declared::Unclear(written) => Fact::new(
                Truth::Unanswered,
                format!("`{name}={}` is not exactly one of the choices", excerpt(&written)),
            ),
            Declared::Missing => Fact::new(Truth::Unanswered, format!("the answer has no `DECISIONS: {name}=...`")),
        }
    }
}
