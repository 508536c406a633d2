//! Reads `codex exec --json`, which says how the session ended and little of what it did.

use std::path::Path;

use serde_json::Value;

use crate::host::cli::{Steps, items, text};
use crate::host::{failure, lines};
use crate::trace::{Act, Cause, Ending, Fault, Tokens, Trace, clip};

#[derive(Debug, Default)]
pub(super) struct Stream {
    /// All that is known of a session with no rollouts.
    steps: Steps,
    last_said: String,
    /// Of the main thread alone.
    tokens: Option<Tokens>,
    pub(super) completed: bool,
    delegated: bool,
    pub(super) fault: Option<Fault>,
}

impl Stream {
    pub(super) fn read(path: &Path) -> Result<Self, Fault> {
        let mut stream = Self::default();
        lines::json_lines(path, |event| match text(&event["type"]) {
            "item.completed" => stream.item(&event["item"]),
            "turn.completed" => (stream.completed, stream.tokens) = (true, tokens(&event["usage"])),
            "turn.failed" => stream.fault = Some(failure(text(&event["error"]["message"]))),
            // An `error` event alone is a notice, such as that of a reconnection.
            _ => {}
        })?;
        stream.steps.budget.finish(&stream.last_said)?;
        Ok(stream)
    }

    fn item(&mut self, item: &Value) {
        match text(&item["type"]) {
            "agent_message" => {
                text(&item["text"]).clone_into(&mut self.last_said);
                self.steps.push(Act::Say { text: self.last_said.clone() }, Ending::Done, false);
            }
            "command_execution" => {
                let line = text(&item["command"]);
                let command = shlex::split(line).map_or_else(|| line.to_owned(), |argv| script(&argv));
                self.steps.push(Act::Command { command, cwd: None }, ending(item), false);
            }
            "file_change" => {
                for change in items(&item["changes"]) {
                    self.steps.push(Act::Write { path: text(&change["path"]).to_owned() }, ending(item), false);
                }
            }
            "collab_tool_call" => self.delegated = true,
            "error" if text(&item["message"]).starts_with("model rerouted") => {
                self.fault = Some(Fault::new(Cause::ModelFallback, text(&item["message"])));
            }
            _ => {}
        }
    }

    /// What the stream alone shows. It proves no absence.
    pub(super) fn into_trace(self) -> Trace {
        Trace {
            steps: self.steps.list,
            answer: if self.completed { self.last_said } else { String::new() },
            tokens: self.tokens.filter(|_| !self.delegated),
            ..Trace::default()
        }
    }
}

pub(super) fn failure(message: &str) -> Fault {
    let by_wording = match message {
        _ if message.contains("Missing environment variable") || message.contains("sign in again") => Cause::Login,
        _ if message.contains("high demand") => Cause::Overload,
        _ => Cause::Crash,
    };
    let fault = Fault::new(failure::classify(message).unwrap_or(by_wording), clip(message, 2000));
    if fault.cause != Cause::Login {
        return fault;
    }
    fault.help("run `codex login`, or set CODEX_API_KEY; a login must be in auth.json, not in the system's keyring")
}

/// The shell source in `bash -c SOURCE`.
pub(super) fn script(argv: &[String]) -> String {
    match argv {
        [_, flag, source] if flag == "-c" || flag == "-lc" => source.clone(),
        _ => shlex::try_join(argv.iter().map(String::as_str)).unwrap_or_default(),
    }
}

pub(super) fn ending(item: &Value) -> Ending {
    match text(&item["status"]) {
        "completed" if item["exit_code"].as_i64().unwrap_or(0) == 0 => Ending::Done,
        "completed" | "failed" => Ending::Failed,
        "declined" => Ending::Refused,
        _ => Ending::Unknown,
    }
}

/// Codex counts cache reads inside the input, and reasoning inside the output.
pub(super) fn tokens(usage: &Value) -> Option<Tokens> {
    let cached = usage["cached_input_tokens"].as_u64().unwrap_or(0);
    let input = usage["input_tokens"].as_u64()?.saturating_sub(cached);
    Some(Tokens { input, cached, output: usage["output_tokens"].as_u64()? })
}
