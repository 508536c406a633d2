//! Reads `gemini --output-format stream-json`, which shows the main agent's calls and everyone's tokens.

use std::mem;
use std::path::Path;

use serde_json::Value;

use super::chats::Chats;
use crate::host::cli::{optional_text, other_tool, text};
use crate::host::lines::{self, Budget, Skipped};
use crate::host::threads::Thread;
use crate::host::{Exit, failure};
use crate::trace::{Act, Cause, Delegate, Ending, Fault, Tokens, Trace, clip};

#[derive(Debug, Default)]
pub(super) struct Stream {
    /// The model that was asked for, which may be an alias such as `auto`.
    pub(super) model: String,
    main: Thread,
    budget: Budget,
    /// What the agent has said since its last call.
    said: String,
    result: Value,
    skipped: Skipped,
}

impl Stream {
    pub(super) fn read(path: &Path) -> Result<Self, Fault> {
        let mut stream = Self::default();
        stream.skipped = lines::json_lines(path, |event| stream.event(event))?;
        stream.budget.finish(&stream.said)?;
        Ok(stream)
    }

    fn event(&mut self, event: Value) {
        let id = text(&event["tool_id"]);
        match text(&event["type"]) {
            "init" => text(&event["model"]).clone_into(&mut self.model),
            "message" if event["role"] == "assistant" && self.said.len() <= lines::MAX_ANSWER_BYTES => {
                self.said.push_str(text(&event["content"]));
            }
            "tool_use" => {
                self.end_speech();
                self.main.push(
                    &mut self.budget,
                    id,
                    act(text(&event["tool_name"]), &event["parameters"]),
                    Ending::Unknown,
                );
            }
            "tool_result" => {
                let Some(call) = self.main.call(id) else { return };
                let error = || format!("{} {}", text(&event["error"]["type"]), text(&event["error"]["message"]));
                let outcome = if event["status"] == "success" { Ok(text(&event["output"])) } else { Err(error()) };
                call.step.ending = ending(&call.step.act, outcome);
            }
            "result" => self.result = event,
            _ => {}
        }
    }

    fn end_speech(&mut self) {
        let text = mem::take(&mut self.said);
        if !text.trim().is_empty() {
            self.main.push(&mut self.budget, "", Act::Say { text }, Ending::Done);
        }
    }

    pub(super) fn has_result(&self) -> bool {
        !self.result.is_null()
    }

    pub(super) fn fault(&self, exit: Exit) -> Option<Fault> {
        let error = &self.result["error"];
        (self.has_result() && self.result["status"] != "success")
            .then(|| named_by_exit(failure(&format!("{}: {}", text(&error["type"]), text(&error["message"]))), exit))
    }

    pub(super) fn into_trace(mut self, mut chats: Chats) -> Trace {
        let succeeded = self.result["status"] == "success";
        let answer = if succeeded { self.said.clone() } else { String::new() };
        self.end_speech();
        // The stream calls a subagent a success however it ended.
        for call in self.main.calls.iter_mut().filter(|call| matches!(call.step.act, Act::Delegate(_))) {
            if let Some(recorded) = chats.main.call(&call.id).filter(|_| call.step.ending != Ending::Refused) {
                (call.step.ending, call.started) = (recorded.step.ending, recorded.started.take());
            }
        }
        let is_whole = self.has_result() && self.skipped == Skipped::default() && !chats.is_damaged;
        let (steps, complete) = self.main.weave(chats.subagents, is_whole);
        Trace {
            steps,
            answer,
            tokens: tokens(&self.result["stats"]),
            cost_usd: None,
            model: chats.main.model,
            complete,
        }
    }
}

pub(super) fn loads_skill(event: &Value, name: &str) -> bool {
    let is_load = event["status"] == "success" && text(&event["tool_id"]).starts_with("activate_skill");
    is_load && text(&event["output"]).starts_with(&format!("Skill **{name}** activated"))
}

pub(super) fn act(tool: &str, input: &Value) -> Act {
    let field = |name: &str| text(&input[name]).to_owned();
    let folder = optional_text(&input["dir_path"]);
    match tool {
        "read_file" => Act::Read { path: field("file_path") },
        "grep_search" | "read_many_files" => Act::Search { path: folder.unwrap_or_else(|| ".".to_owned()) },
        "write_file" | "replace" => Act::Write { path: field("file_path") },
        "run_shell_command" => Act::Command { command: field("command"), cwd: folder },
        "activate_skill" => Act::Skill { name: field("name") },
        "invoke_agent" => Act::Delegate(Delegate {
            agent: field("agent_name"),
            prompt: optional_text(&input["prompt"]),
            ..Delegate::default()
        }),
        _ => other_tool(tool, input),
    }
}

/// `outcome` is a call's output or its error.
pub(super) fn ending(act: &Act, outcome: Result<&str, String>) -> Ending {
    #[rustfmt::skip]
    const REFUSALS: [&str; 6] = [
        "tool_not_registered", "policy_violation", "invalid_tool_params", "Unauthorized tool call", "denied by policy",
        "Path not in workspace",
    ];
    match (act, outcome) {
        (_, Err(error)) if REFUSALS.iter().any(|sign| error.contains(sign)) => Ending::Refused,
        (_, Err(_)) => Ending::Failed,
        (Act::Delegate(_), Ok(output)) => match output.lines().nth(1) {
            Some("Termination Reason: GOAL") => Ending::Done,
            _ if output.is_empty() => Ending::Unknown,
            _ => Ending::Failed,
        },
        // A command's exit code is not shown.
        (Act::Command { .. }, Ok(_)) => Ending::Unknown,
        (_, Ok(_)) => Ending::Done,
    }
}

/// Cache reads are inside the input, and thinking is only in the total.
fn tokens(stats: &Value) -> Option<Tokens> {
    let (total, input) = (stats["total_tokens"].as_u64()?, stats["input_tokens"].as_u64()?);
    let cached = stats["cached"].as_u64().unwrap_or(0);
    (total > 0).then(|| Tokens { input: input.saturating_sub(cached), cached, output: total.saturating_sub(input) })
}

pub(super) fn failure(message: &str) -> Fault {
    let has = |signs: &[&str]| signs.iter().any(|sign| message.contains(sign));
    let cause = match () {
        () if has(&["TerminalQuotaError", "daily quota", "PerDay"]) => Cause::Quota,
        // The API speaks of a quota for a limit per minute too.
        () if has(&["RetryableQuotaError", "Please retry in"]) => Cause::RateLimit,
        () if has(&["API key not valid", "API key expired"]) => Cause::Login,
        () => failure::classify(message).unwrap_or(Cause::Crash),
    };
    Fault::new(cause, clip(message, 2000))
}

/// The CLI exits with an HTTP status, cut to a byte, and with 41 when it has no login.
pub(super) fn named_by_exit(fault: Fault, exit: Exit) -> Fault {
    let cause = match exit {
        Exit::Code(41) => Some(Cause::Login),
        Exit::Code(code) => failure::of_status(i64::from(code) + 256),
        _ => None,
    };
    match cause {
        Some(cause) if fault.cause == Cause::Crash => Fault::new(cause, fault.message),
        _ => fault,
    }
}
