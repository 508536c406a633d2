//! Checks on the workspace that the session left.

use std::collections::HashMap;

use super::Grader;
use super::wording::nearest;
use crate::grade::Exam;
use crate::grade::files::{follow, resolve};
use crate::grade::finding::{Fact, Truth, list};
use crate::host::{Exit, Scratch};
use crate::stage::Kind;
use crate::suite::{Check, FileCheck, Glob, NONCE};
use crate::trace::{Fault, Places};

/// Whether a `succeeds` command did, and what it printed.
pub(in crate::grade) type Trial = (Truth, String);

/// Each command gets a copy of its own, so that none sees what another did.
pub(in crate::grade) async fn try_commands<'a>(exam: &Exam<'a>) -> HashMap<&'a str, Trial> {
    let (mut trials, checks) = (HashMap::new(), Vec::from_iter(exam.checks()));
    for check in checks {
        if let Check::Succeeds(command) = check
            && !trials.contains_key(command.as_str())
        {
            let trial = try_command(exam, command).await;
            trials.insert(command.as_str(), trial.unwrap_or_else(|fault| (Truth::Unknown, fault.to_string())));
        }
    }
    trials
}

async fn try_command(exam: &Exam<'_>, command: &str) -> Result<Trial, Fault> {
    let scratch = Scratch::new().await?;
    exam.after.disarmed().write(scratch.path())?;
    let (exit, output) = scratch.shell(&command.replace(NONCE, &exam.session.nonce), exam.recipe.timeout).await?;
    let truth = match exit {
        Exit::Code(code) => (code == 0).into(),
        Exit::Signal(_) => Truth::No,
        _ => Truth::Unknown,
    };
    let places = Places { root: scratch.path().to_owned(), skill: None };
    Ok((truth, places.shorten(format!("it {exit}\n{output}").trim_end())))
}

impl Grader<'_> {
    pub(super) fn file_expected(&self, check: &FileCheck, wants: bool) -> String {
        let contains = check.contains.iter().map(|text| format!("contains \"{text}\""));
        let matches = check.matches.iter().map(|pattern| format!("matches `{}`", pattern.as_str()));
        let (path, rules) = (&check.path, contains.chain(matches).collect::<Vec<_>>().join(" and "));
        self.fill(&match (wants, rules.is_empty()) {
            (true, true) => format!("{path} exists"),
            (true, false) => format!("{path} {rules}"),
            (false, true) => format!("there is no {path}"),
            (false, false) => format!("there is no {path} that {rules}"),
        })
    }

    pub(super) fn file(&self, check: &FileCheck) -> Fact {
        let (path, after) = (self.fill(&check.path), self.exam.after);
        let Some(real) = follow(after, &resolve(Places::WORKSPACE, &path), &self.exam.session.places.root) else {
            return Fact::new(Truth::Unanswered, format!("{path} is a link that leaves the workspace"));
        };
        let Some(entry) = after.get(&real).filter(|entry| entry.kind != Kind::EmptyFolder) else {
            if after.get(&real).is_some() || after.under(&real).next().is_some() {
                return Fact::new(check.contains.is_empty() && check.matches.is_none(), format!("{path} is a folder"));
            }
            return Fact::new(
                false,
                format!("there is no {path}; it changed {}", list(&self.exam.session.changes.files)),
            );
        };
        let text = entry.text().replace("\r\n", "\n");
        let mut wanted = check.contains.iter().map(|wanted| self.fill(wanted).replace("\r\n", "\n"));
        match (wanted.find(|wanted| !text.contains(wanted)), &check.matches) {
            (Some(missing), _) => Fact::new(false, nearest(&missing, &text, &text, &path)),
            (None, Some(pattern)) => self.matches(pattern, &text, &path),
            (None, None) => Fact::new(true, format!("{path} is there")),
        }
    }

    pub(super) fn changed(&self, glob: &Glob) -> Fact {
        self.touched(glob, "changed", self.exam.session.changes.files.iter().collect())
    }

    pub(super) fn committed(&self, glob: &Glob) -> Fact {
        self.touched(
            glob,
            "committed",
            self.exam.session.changes.commits.iter().flat_map(|commit| &commit.files).collect(),
        )
    }

    fn touched(&self, glob: &Glob, verb: &str, files: Vec<&String>) -> Fact {
        if files.is_empty() {
            return Fact::new(false, format!("it {verb} nothing"));
        }
        match glob.compile(&self.exam.session.nonce) {
            Ok(matcher) => {
                let (matching, others): (Vec<&String>, Vec<_>) =
                    files.into_iter().partition(|file| matcher.is_match(file));
                let found = !matching.is_empty();
                Fact::new(found, format!("it {verb} {}", list(if found { matching } else { others })))
            }
            Err(error) => Fact::new(Truth::Unknown, error),
        }
    }
}
