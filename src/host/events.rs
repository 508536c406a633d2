//! The event lines of a `command` host, which the scripted host prints too.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::lines::{self, Budget};
use super::{Exit, Launch, evidence, failure};
use crate::suite::Document;
use crate::trace::{Act, Cause, Completeness, Delegate, Ending, Fault, Step, Tokens, Trace, clip};

const TYPES: [&str; 10] =
    ["read", "search", "write", "command", "delegate", "skill", "say", "usage", "answer", "error"];

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Event {
    Read { path: String },
    Search { path: String },
    Write { path: String },
    Command { command: String, cwd: Option<String>, exit: Option<i32> },
    Delegate { agent: String, model: Option<String>, prompt: Option<String>, inherited: Option<bool> },
    Skill { name: String },
    Say { text: String },
    Usage { input: Option<u64>, cached: Option<u64>, output: Option<u64>, cost_usd: Option<f64> },
    Answer { text: String },
    Error { cause: Option<Named>, message: Option<String> },
}

/// What any step may add.
#[derive(Deserialize)]
struct Outcome {
    status: Option<Ending>,
    subagent: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Named {
    Login,
    Quota,
    RateLimit,
    Overload,
    ModelFallback,
    Setup,
    Crash,
}

impl From<Named> for Cause {
    fn from(named: Named) -> Self {
        match named {
            Named::Login => Self::Login,
            Named::Quota => Self::Quota,
            Named::RateLimit => Self::RateLimit,
            Named::Overload => Self::Overload,
            Named::ModelFallback => Self::ModelFallback,
            Named::Setup => Self::Setup,
            Named::Crash => Self::Crash,
        }
    }
}

/// The model that an agent's file chooses.
pub(super) fn pinned_model(launch: &Launch<'_>, agent: &str) -> Option<String> {
    let file = launch.recipe.agents.iter().find(|file| file.name == agent)?;
    Document::new(&file.text).field("model").filter(|model| model != "inherit")
}

pub(super) fn shows_trigger(skill: &crate::stage::Skill, event: &serde_json::Value) -> bool {
    let happened = event["status"].is_null() || event["status"] == "done";
    event["type"] == "skill" && event["name"] == *skill.name && happened
}

pub(super) fn read(launch: &Launch<'_>, exit: Exit) -> Result<(Trace, Option<Fault>), Fault> {
    let trace = Trace { complete: Completeness::ALL, ..Trace::default() };
    let mut reader = Reader { launch, trace, budget: Budget::default(), named: None, malformed: None, log: Vec::new() };
    let too_long = lines::each_line(&launch.evidence.join(evidence::STREAM), |line| reader.line(line))?;
    let Reader { mut trace, budget, named, malformed, log, .. } = reader;
    budget.finish(&trace.answer)?;
    let too_long = (too_long > 0).then(|| {
        let limit = lines::MAX_LINE_BYTES >> 20;
        Fault::new(Cause::TooLarge, format!("a line of the host's output is over the limit of {limit} MiB"))
    });
    if malformed.is_some() || too_long.is_some() {
        trace.complete = Completeness::default();
    }
    let crash = || failure::of_exit(launch, exit, &String::from_utf8_lossy(&log));
    Ok((trace, named.or_else(crash).or(too_long).or(malformed)))
}

struct Reader<'a> {
    launch: &'a Launch<'a>,
    trace: Trace,
    budget: Budget,
    /// The last `error` event.
    named: Option<Fault>,
    /// The first event that could not be read.
    malformed: Option<Fault>,
    /// The last line that was not an event.
    log: Vec<u8>,
}

impl Reader<'_> {
    fn line(&mut self, line: &[u8]) {
        static EVENT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(&format!(r#"["']type["']\s*:\s*["']({})["']"#, TYPES.join("|"))).expect("the pattern is valid")
        });
        let read = match lines::json_object(line) {
            Some(object) => self.object(&object),
            None if !line.contains(&b'{') || !EVENT.is_match(line) => {
                line.clone_into(&mut self.log);
                Ok(())
            }
            None if line.starts_with(b"{") => Err("it is not one JSON object".to_owned()),
            // Either a log line that quotes an event, or an event that a log line ran into.
            None => {
                self.trace.complete = Completeness::default();
                Ok(())
            }
        };
        if let Err(why) = read {
            self.malformed.get_or_insert_with(|| {
                let (why, line) = (clip(&why, 300), clip(&String::from_utf8_lossy(line), 300));
                Fault::new(Cause::InvalidSession, format!("the host printed a bad event: {why}\n{line}"))
                    .help("print each event as one line of JSON, as docs/command-hosts.md describes")
            });
        }
    }

    fn object(&mut self, object: &Value) -> Result<(), String> {
        let kind = object["type"].as_str().unwrap_or_default();
        if !TYPES.contains(&kind) {
            let is_near = |known: &&&str| kind.len() < 12 && strsim::osa_distance(known, &kind.to_lowercase()) <= 1;
            // `ready` is a log line, but a slip that has an event's fields would lose evidence.
            let has_fields = ["path", "command", "agent", "name", "input"].iter().any(|key| object.get(key).is_some());
            let meant = TYPES.iter().find(is_near).filter(|_| has_fields);
            return meant.map_or(Ok(()), |meant| Err(format!("unknown type `{kind}`; did you mean `{meant}`?")));
        }
        let mut ending = Ending::Done;
        let act = match Event::deserialize(object).map_err(|error| error.to_string())? {
            Event::Read { path } => Act::Read { path },
            Event::Search { path } => Act::Search { path },
            Event::Write { path } => Act::Write { path },
            Event::Command { command, cwd, exit } => {
                ending = if exit.unwrap_or(0) == 0 { Ending::Done } else { Ending::Failed };
                Act::Command { command, cwd }
            }
            Event::Delegate { agent, model, prompt, inherited } => {
                let model = model.or_else(|| pinned_model(self.launch, &agent));
                Act::Delegate(Delegate { inherited_model: inherited.or(Some(model.is_none())), agent, model, prompt })
            }
            Event::Skill { name } => Act::Skill { name },
            Event::Say { text } => Act::Say { text },
            Event::Usage { input, cached, output, cost_usd } => return self.usage([input, cached, output], cost_usd),
            Event::Answer { text } => {
                self.trace.answer = text;
                return Ok(());
            }
            Event::Error { cause, message } => {
                let message = clip(message.as_deref().unwrap_or("the host reported an error"), 2000);
                let cause = cause.map(Cause::from).or_else(|| failure::classify(&message)).unwrap_or(Cause::Crash);
                self.named = Some(Fault::new(cause, message));
                return Ok(());
            }
        };
        let Outcome { status, subagent } = Outcome::deserialize(object).map_err(|error| error.to_string())?;
        if self.budget.admit(&act) {
            self.trace.steps.push(Step { act, ending: status.unwrap_or(ending), by_subagent: subagent == Some(true) });
        }
        Ok(())
    }

    fn usage(&mut self, parts: [Option<u64>; 3], cost_usd: Option<f64>) -> Result<(), String> {
        if parts.iter().any(Option::is_some) {
            let [input, cached, output] = parts.map(Option::unwrap_or_default);
            self.trace.tokens = Some(self.trace.tokens.unwrap_or_default() + Tokens { input, cached, output });
        } else if cost_usd.is_none() {
            return Err("it has none of `input`, `cached`, `output` and `cost_usd`".to_owned());
        }
        match cost_usd {
            Some(cost) if !(0.0..1e9).contains(&cost) => return Err("`cost_usd` is out of range".to_owned()),
            Some(cost) => *self.trace.cost_usd.get_or_insert(0.0) += cost,
            None => {}
        }
        Ok(())
    }
}
