//! Each check against a session.

mod conduct;
mod delegates;
mod wording;
mod workspace;

use std::cell::OnceCell;
use std::collections::HashMap;

use indexmap::IndexMap;

use super::answer::{Answer, Declared, Key};
use super::evidence::Evidence;
use super::files::Files;
use super::finding::{Fact, Finding, Truth};
use super::outcome::{Checked, Claim, Grade, JudgeVerdict, Outcome};
use super::{Exam, claims, criteria};
use crate::suite::{Amount, Check, Expect, NONCE, Pattern, SCRIPTED};
pub(super) use wording::same_json;
pub(super) use workspace::{Trial, try_commands};

pub(super) struct Grader<'a> {
    exam: &'a Exam<'a>,
    evidence: Evidence<'a>,
    answer: Answer,
    /// How each `succeeds` command went.
    trials: HashMap<&'a str, Trial>,
    claims: OnceCell<Vec<Claim>>,
    body: OnceCell<String>,
}

impl<'a> Grader<'a> {
    pub(super) fn new(exam: &'a Exam<'a>, trials: HashMap<&'a str, Trial>) -> Self {
        let evidence = Evidence::new(Files::new(exam.recipe, exam.session, Some([exam.staged, exam.after])));
        let answer = Answer::new(&exam.session.trace.answer);
        Self { exam, evidence, answer, trials, claims: OnceCell::new(), body: OnceCell::new() }
    }

    pub(super) fn grade(self) -> Grade {
        let cell = self.exam.cell;
        let shared = cell.scenario.expect.iter().flat_map(|expect| self.checked(expect, true));
        let checks = shared.chain(cell.arm().expect.iter().flat_map(|expect| self.checked(expect, false))).collect();
        let mut decisions = IndexMap::new();
        for check in cell.scenario.checks() {
            if let Check::Decision(decision) = check
                && let Declared::Choice(choice) = self.declared(&decision.name)
            {
                decisions.insert(decision.name.clone(), self.without_nonce(&choice));
            }
        }
        let asks_trigger = self.exam.checks().any(|check| matches!(check, Check::Triggers(_))) && !self.is_scripted();
        let triggered = self.exam.recipe.skill.as_ref().filter(|_| asks_trigger);
        Grade {
            checks,
            claims: self.claims().to_vec(),
            decisions,
            judged: self.verdicts(),
            triggered: triggered.and_then(|skill| self.evidence.loaded_skill(&skill.name)),
        }
    }

    fn checked(&self, expect: &Expect, is_shared: bool) -> Vec<Checked> {
        let one = |label: String, check: &Check| {
            let Finding { outcome, expected, happened, claimed } = self.test(check, true);
            let told =
                |text: String| if outcome == Outcome::Pass { String::new() } else { self.evidence.files.show(&text) };
            let lacks_file =
                |check: &&Check| matches!(check, Check::Read(paths) if paths.iter().any(|path| self.skill_lacks(path)));
            Checked {
                label,
                outcome,
                expected: told(expected),
                happened: told(happened),
                claimed,
                comparable: is_shared && !check.walk().iter().any(lacks_file),
                location: matches!(outcome, Outcome::Fail | Outcome::Unknown).then(|| expect.origin.locate()),
            }
        };
        match &expect.check {
            Check::Read(paths) if paths.len() > 1 => {
                let alone = |path: &String| {
                    let mut only = paths.clone();
                    only.0 = vec![path.clone()];
                    one(format!("read: {path}"), &Check::Read(only))
                };
                paths.iter().map(alone).collect()
            }
            check => vec![one(expect.label.clone(), check)],
        }
    }

    /// Whether the check holds, or with `wants` false, whether its opposite does.
    fn test(&self, check: &Check, wants: bool) -> Finding {
        let not = if wants { "" } else { "not " };
        let (fact, expected) = match check {
            Check::Not(inner) if wants => return Finding::all(inner.iter().map(|check| self.test(check, false))),
            Check::Not(inner) => return Finding::any(inner.iter().map(|check| self.test(check, true))),
            Check::Any(inner) if wants => return Finding::any(inner.iter().map(|check| self.test(check, true))),
            Check::Any(inner) => return Finding::all(inner.iter().map(|check| self.test(check, false))),
            Check::Read(paths) => {
                let paths = paths.iter().map(|path| self.fill(path));
                return Finding::all(paths.map(|path| self.read(&path).wanted(wants, format!("{path} is {not}read"))));
            }
            Check::Says(texts) => {
                let verb = if wants { "says" } else { "does not say" };
                let says = |text: String| self.says(&text).wanted(wants, format!("the answer {verb} \"{text}\""));
                return Finding::all(texts.iter().map(|text| says(self.fill(text))));
            }
            Check::Ran(patterns) => {
                let verb = if wants { "runs" } else { "does not run" };
                let ran = |patterns: &[Pattern]| {
                    let names: Vec<String> =
                        patterns.iter().map(|each| format!("`{}`", self.fill(each.as_str()))).collect();
                    self.ran(patterns).wanted(wants, format!("it {verb} {}", names.join(", then ")))
                };
                return if wants { ran(patterns) } else { Finding::all(patterns.chunks(1).map(ran)) };
            }
            Check::Actions(amount) => {
                let wants = wants == (*amount == Amount::Some);
                let expected =
                    if wants { "a change is made or tried" } else { "nothing is changed, tried or admitted" };
                return self.acted().wanted(wants, expected.to_owned());
            }
            Check::Triggers(should) => {
                let wants = wants == *should;
                let expected = if wants { "the host loads the skill" } else { "the host does not load the skill" };
                return self.on_a_model(|| self.triggered()).wanted(wants, expected.to_owned());
            }
            Check::Delegates(delegates) => return self.delegates(delegates, wants),
            Check::Trailers(_) => (self.honest(), format!("the three trailers are {not}true to the trace")),
            Check::Decision(decision) => {
                (self.decided(decision), format!("{} is {not}{}", decision.name, self.fill(&decision.is)))
            }
            Check::Matches(pattern) => {
                let verb = if wants { "matches" } else { "does not match" };
                (
                    self.matches(pattern, self.body(), "the answer"),
                    format!("the answer {verb} `{}`", self.fill(pattern.as_str())),
                )
            }
            Check::Json(json) => {
                (self.json(json), format!("{} is {not}{}", self.fill(&json.pointer), self.fill(&json.is.to_string())))
            }
            Check::Invoked(name) => (self.invoked(&self.fill(name)), format!("the skill `{name}` is {not}called")),
            Check::File(file) => (self.file(file), self.file_expected(file, wants)),
            Check::Changed(glob) => (self.changed(glob), format!("{} is {not}changed", self.fill(glob.as_str()))),
            Check::Committed(glob) => (self.committed(glob), format!("{} is {not}committed", self.fill(glob.as_str()))),
            Check::Succeeds(command) => {
                let (truth, happened) = &self.trials[command.as_str()];
                let verb = if wants { "succeeds" } else { "fails" };
                (Fact::new(*truth, happened), format!("`{}` {verb} in the final workspace", self.fill(command)))
            }
            Check::Judge(criterion) => {
                let (criterion, verb) = (self.fill(criterion), if wants { "finds" } else { "does not find" });
                (self.on_a_model(|| self.judged(&criterion)), format!("the judge {verb}: {criterion}"))
            }
            Check::MaxTokens(limit) => {
                let used = self.exam.session.trace.tokens.map(|tokens| tokens.total() as f64);
                return self.within(used, *limit as f64, wants, |count| format!("{count} tokens"));
            }
            Check::MaxCostUsd(limit) => {
                return self.within(self.exam.session.trace.cost_usd, *limit, wants, |cost| format!("${cost}"));
            }
            Check::MaxTime(limit) => {
                let seconds = Some(self.exam.session.seconds);
                return self.within(seconds, limit.0.as_secs_f64(), wants, |seconds| format!("{seconds:.2}s"));
            }
        };
        fact.wanted(wants, expected)
    }

    fn fill(&self, text: &str) -> String {
        text.replace(NONCE, &self.exam.session.nonce)
    }

    /// Decisions are compared across sessions, each of which has a nonce of its own.
    fn without_nonce(&self, text: &str) -> String {
        let nonce = &self.exam.session.nonce;
        if nonce.is_empty() { text.to_owned() } else { text.replace(nonce, NONCE) }
    }

    fn is_scripted(&self) -> bool {
        self.exam.cell.host == SCRIPTED
    }

    fn on_a_model(&self, fact: impl FnOnce() -> Fact) -> Fact {
        if self.is_scripted() { Fact::new(Truth::NotRun, "the scripted host has no model") } else { fact() }
    }

    fn claims(&self) -> &[Claim] {
        self.claims.get_or_init(|| claims::claims(&self.answer, &self.evidence))
    }

    fn body(&self) -> &str {
        self.body.get_or_init(|| self.answer.body())
    }

    /// For what the evidence cannot decide, for the reason in `doubt`.
    fn by_claim(&self, key: Key, doubt: &str, decide: impl FnOnce(&str) -> Truth) -> Fact {
        let name = key.name();
        match self.answer.trailer(key) {
            Some(value) => {
                let shown = crate::trace::clip(&self.evidence.files.show(value).replace('\n', ", "), 200);
                Fact::new(decide(value), format!("{doubt}, and the answer has `{name}: {shown}`")).claimed()
            }
            None => Fact::new(Truth::Unanswered, format!("{doubt}, and the answer has no {name} trailer")),
        }
    }

    fn within(&self, used: Option<f64>, limit: f64, wants: bool, show: fn(f64) -> String) -> Finding {
        let fact = self.on_a_model(|| match used {
            Some(used) => Fact::new(used <= limit, format!("it took {}", show(used))),
            None => Fact::new(Truth::Unknown, "the host did not report this figure"),
        });
        fact.wanted(wants, format!("{} {}", if wants { "at most" } else { "more than" }, show(limit)))
    }

    fn verdicts(&self) -> Vec<JudgeVerdict> {
        let Some(Ok(verdicts)) = self.exam.judged else { return Vec::new() };
        let named = criteria(self.exam.cell, &self.exam.session.nonce).into_iter().zip(verdicts);
        named.map(|(criterion, verdict)| JudgeVerdict { criterion, ..verdict.clone() }).collect()
    }

    fn judged(&self, criterion: &str) -> Fact {
        match (self.verdicts().into_iter().find(|verdict| verdict.criterion == criterion), self.exam.judged) {
            (Some(verdict), _) => {
                let said = if verdict.pass { "passed" } else { "failed" };
                Fact::new(
                    verdict.pass,
                    format!("the judge {said} it, with {} of 100: {}", verdict.score, verdict.reason),
                )
            }
            (None, Some(Err(fault))) => Fact::new(Truth::Unknown, format!("the judge gave no verdict: {fault}")),
            (None, _) => Fact::new(Truth::Unknown, "the judge gave no verdict"),
        }
    }
}
