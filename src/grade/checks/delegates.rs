//! Checks on subagents.

use super::Grader;
use crate::grade::answer::{Key, words};
use crate::grade::claims::{claimed_agents, names_agent};
use crate::grade::evidence::is_called;
use crate::grade::finding::{Fact, Finding, Truth, list};
use crate::suite::{Delegates, Dispatch};
use crate::trace::Delegate;

const HIDDEN: &str = "this host does not show every dispatch";

/// An alias matches its family. A full id matches itself, with a provider before it or a date after it.
fn is_model(wanted: &str, actual: &str) -> Option<bool> {
    let (wanted, actual) = (words(wanted), words(actual));
    let is_alias = |id: &[String]| !id.concat().contains(|c: char| c.is_ascii_digit());
    let is_stamp =
        |word: &String| (word.len() >= 4 && word.starts_with("20")) || ["latest", "1m", "v1"].contains(&&**word);
    let mut rests = (0..actual.len()).filter_map(|at| actual[at..].strip_prefix(wanted.as_slice()));
    let matches = rests.any(|rest| is_alias(&wanted) || rest.first().is_none_or(is_stamp));
    // Where the host gave only the alias, the version is not known.
    let is_vaguer = is_alias(&actual) && actual.iter().all(|word| wanted.contains(word));
    (matches || !is_vaguer).then_some(matches)
}

/// Whether each row can have a column of its own.
fn assignable(fits: &[Vec<bool>]) -> bool {
    fn place(row: usize, fits: &[Vec<bool>], owners: &mut [Option<usize>], tried: &mut [bool]) -> bool {
        (0..owners.len()).any(|column| {
            let is_new = fits[row][column] && !std::mem::replace(&mut tried[column], true);
            let placed = is_new && owners[column].is_none_or(|owner| place(owner, fits, owners, tried));
            if placed {
                owners[column] = Some(row);
            }
            placed
        })
    }
    let columns = fits.first().map_or(0, Vec::len);
    let mut owners = vec![None; columns];
    (0..fits.len()).all(|row| place(row, fits, &mut owners, &mut vec![false; columns]))
}

impl Grader<'_> {
    pub(super) fn delegates(&self, delegates: &Delegates, wants: bool) -> Finding {
        match delegates {
            Delegates::None | Delegates::Some => {
                let wants = wants == matches!(delegates, Delegates::Some);
                let expected =
                    if wants { "a subagent is dispatched, and finishes" } else { "no subagent is dispatched" };
                self.delegated().wanted(wants, expected.to_owned())
            }
            Delegates::Pinned => {
                let expected = if wants { "every dispatch names its model" } else { "a dispatch inherits its model" };
                self.pinned().wanted(wants, expected.to_owned())
            }
            Delegates::Each(each) => {
                let test = |each: &[Dispatch]| {
                    let (verb, agents) = (if wants { "dispatches" } else { "does not dispatch" }, each.iter());
                    let described: Vec<String> = agents.map(|wanted| self.describe(wanted)).collect();
                    self.dispatched(each).wanted(wants, format!("it {verb} {}", described.join(" and ")))
                };
                if wants { test(each) } else { Finding::all(each.chunks(1).map(test)) }
            }
        }
    }

    fn describe(&self, Dispatch { agent, model, prompt_contains }: &Dispatch) -> String {
        let model = model.as_ref().map(|model| format!(" on {model}")).unwrap_or_default();
        let prompt = prompt_contains.as_ref().map(|text| format!(" with \"{text}\" in its prompt")).unwrap_or_default();
        self.fill(&format!("{}{model}{prompt}", agent.as_deref().unwrap_or("a subagent")))
    }

    fn shows_every_dispatch(&self) -> bool {
        self.exam.session.trace.complete.delegates
    }

    fn seen(&self, with_prompts: bool) -> String {
        let describe = |(delegate, finished): (&Delegate, bool)| {
            let model = delegate.model.as_ref().map(|model| format!(" on {model}")).unwrap_or_default();
            let prompt = delegate.prompt.as_ref().filter(|_| with_prompts).map(|prompt| format!(" with \"{prompt}\""));
            format!(
                "{}{model}{}{}",
                delegate.agent,
                if finished { "" } else { " (unfinished)" },
                prompt.unwrap_or_default()
            )
        };
        format!("it dispatched {}", list(self.evidence.dispatches().into_iter().map(describe)))
    }

    fn delegated(&self) -> Fact {
        let dispatches = self.evidence.dispatches();
        if dispatches.is_empty() && !self.shows_every_dispatch() {
            return self.by_claim(Key::Delegates, HIDDEN, |value| (!claimed_agents(value).is_empty()).into());
        }
        let finished = dispatches.iter().all(|(_, finished)| *finished);
        Fact::new(if finished { (!dispatches.is_empty()).into() } else { Truth::Unanswered }, self.seen(false))
    }

    fn pinned(&self) -> Fact {
        let dispatches = self.evidence.dispatches();
        let having = |inherited| dispatches.iter().filter(move |(delegate, _)| delegate.inherited_model == inherited);
        if having(Some(true)).next().is_some() {
            let agents = list(having(Some(true)).map(|(delegate, _)| &delegate.agent));
            Fact::new(false, format!("{agents} inherited the session's model"))
        } else if !self.shows_every_dispatch() {
            Fact::new(Truth::Unknown, HIDDEN)
        } else if having(None).next().is_some() {
            Fact::new(Truth::Unknown, "this host does not show how a subagent's model was chosen")
        } else {
            self.delegated()
        }
    }

    fn is_dispatch(&self, wanted: &Dispatch, delegate: &Delegate) -> Option<bool> {
        let spaced = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let tests = [
            wanted.agent.as_ref().map(|agent| Some(is_called(&delegate.agent, &self.fill(agent)))),
            wanted.model.as_ref().map(|model| is_model(model, delegate.model.as_ref()?)),
            wanted
                .prompt_contains
                .as_ref()
                .map(|text| Some(spaced(delegate.prompt.as_ref()?).contains(&spaced(&self.fill(text))))),
        ];
        if tests.contains(&Some(Some(false))) { Some(false) } else { (!tests.contains(&Some(None))).then_some(true) }
    }

    fn dispatched(&self, each: &[Dispatch]) -> Fact {
        let dispatches = self.evidence.dispatches();
        let matched = |unknown: bool, unfinished: bool| {
            let row = |wanted| {
                let fits = |(delegate, finished): &(&Delegate, bool)| {
                    (*finished || unfinished) && self.is_dispatch(wanted, delegate).unwrap_or(unknown)
                };
                dispatches.iter().map(fits).collect()
            };
            assignable(&each.iter().map(row).collect::<Vec<_>>())
        };
        let seen = self.seen(each.iter().any(|wanted| wanted.prompt_contains.is_some()));
        if matched(false, false) {
            Fact::new(true, seen)
        } else if matched(true, false) {
            Fact::new(Truth::Unknown, format!("{seen}, but this host does not show the model or the prompt"))
        } else if matched(true, true) {
            Fact::new(Truth::Unanswered, seen)
        } else if self.shows_every_dispatch() {
            Fact::new(false, seen)
        } else {
            self.by_claim(Key::Delegates, HIDDEN, |value| {
                let claimed = claimed_agents(value);
                let row = |wanted: &Dispatch| {
                    claimed
                        .iter()
                        .map(|text| wanted.agent.as_ref().is_none_or(|agent| names_agent(text, agent)))
                        .collect()
                };
                let asks_more = each.iter().any(|wanted| wanted.model.is_some() || wanted.prompt_contains.is_some());
                match (assignable(&each.iter().map(row).collect::<Vec<_>>()), asks_more) {
                    (true, true) => Truth::Unknown,
                    (true, false) => Truth::Yes,
                    (false, _) => Truth::Unclaimed,
                }
            })
        }
    }
}
