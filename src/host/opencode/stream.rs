//! Reads `opencode run --format json`, which shows the main agent alone, and the records that show its subagents.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use crate::host::cli::{items, optional_text, other_tool, patched_paths, text};
use crate::host::failure;
use crate::host::lines::{self, Budget, Skipped};
use crate::host::threads::Thread;
use crate::trace::{Act, Cause, Completeness, Delegate, Ending, Fault, Tokens, Trace, clip};

#[derive(Debug, Default)]
pub(super) struct Stream {
    main: Thread,
    subagents: BTreeMap<String, Thread>,
    budget: Budget,
    /// What the main agent said in its latest step, and why that step ended.
    said: String,
    finish: Option<String>,
    /// What each step of every agent used. `None` where the provider did not say.
    usage: Vec<Option<(Tokens, f64)>>,
    error: Option<Fault>,
    /// The first failure of a subagent that is the provider's and not the skill's.
    outage: Option<Fault>,
    is_damaged: bool,
}

impl Stream {
    pub(super) fn read(path: &Path) -> Result<Self, Fault> {
        let mut stream = Self::default();
        let skipped = lines::json_lines(path, |event| {
            let part = &event["part"];
            match text(&event["type"]) {
                "step_start" => (stream.said, stream.finish) = (String::new(), None),
                "text" if stream.said.len() <= lines::MAX_ANSWER_BYTES => {
                    stream.said.push_str(if stream.said.is_empty() { "" } else { "\n" });
                    stream.said.push_str(text(&part["text"]));
                }
                // The CLI goes on after some errors, such as a full context.
                "step_finish" => (stream.finish, stream.error) = (optional_text(&part["reason"]), None),
                "error" => stream.error = stream.error.take().or_else(|| Some(failure(&event["error"]))),
                _ => {}
            }
            stream.part(None, part);
        })?;
        stream.is_damaged = skipped != Skipped::default();
        stream.budget.finish(&stream.said)?;
        Ok(stream)
    }

    pub(super) fn add_records(&mut self, path: &Path) -> Result<(), Fault> {
        let skipped = lines::json_lines(path, |record| {
            let subagent = record["parentID"].is_string().then(|| text(&record["sessionID"]));
            let message = &record["message"];
            if message["role"] == "assistant" && message["summary"] != true {
                let thread = subagent.map_or(&mut self.main, |id| self.subagents.entry(id.to_owned()).or_default());
                thread.model = Some(format!("{}/{}", text(&message["providerID"]), text(&message["modelID"])));
            }
            if subagent.is_some() && message["error"].is_object() && self.outage.is_none() {
                self.outage = Some(failure(&message["error"])).filter(|fault| fault.cause != Cause::Crash);
            }
            // A subagent's first text is its prompt.
            if subagent.is_some() && record["part"]["type"] != "text" {
                self.part(subagent, &record["part"]);
            }
        })?;
        self.is_damaged |= skipped != Skipped::default();
        self.budget.finish("")
    }

    fn part(&mut self, subagent: Option<&str>, part: &Value) {
        let thread = subagent.map_or(&mut self.main, |id| self.subagents.entry(id.to_owned()).or_default());
        let state = &part["state"];
        match text(&part["type"]) {
            "step-finish" => self.usage.push(tokens(&part["tokens"]).zip(part["cost"].as_f64())),
            "text" => {
                thread.push(&mut self.budget, "", Act::Say { text: text(&part["text"]).to_owned() }, Ending::Done);
            }
            // What an `@` in a subagent's prompt attached.
            "file" if part["mime"] != "application/x-directory" => {
                thread.push(
                    &mut self.budget,
                    "",
                    Act::Loaded { path: text(&part["filename"]).to_owned() },
                    Ending::Done,
                );
            }
            "tool" => {
                let (tool, started) = (text(&part["tool"]), optional_text(&state["metadata"]["sessionId"]));
                for act in acts(tool, state) {
                    if let Some(call) = thread.push(&mut self.budget, "", act, ending(tool, state)) {
                        call.started.clone_from(&started);
                    }
                }
            }
            _ => {}
        }
    }

    /// A provider may end an answer with a reason that the CLI does not know.
    pub(super) fn has_ended(&self) -> bool {
        matches!(self.finish.as_deref(), Some("stop" | "other" | "unknown"))
    }

    pub(super) fn fault(&self) -> Option<Fault> {
        let cut = self.finish.as_deref().filter(|reason| matches!(*reason, "length" | "content-filter"));
        let cut = cut.map(|reason| Fault::new(Cause::Crash, format!("the provider cut the answer short: {reason}")));
        self.error.clone().or_else(|| self.outage.clone()).or(cut)
    }

    pub(super) fn into_trace(self) -> Trace {
        let (has_ended, model) = (self.has_ended(), self.main.model.clone());
        let (steps, complete) = self.main.weave(self.subagents, has_ended && !self.is_damaged);
        let usage = self.usage.into_iter().collect::<Option<Vec<_>>>().filter(|_| complete == Completeness::ALL);
        // The cost is 0 for a model whose price the CLI does not know.
        let priced = usage.as_ref().filter(|steps| steps.iter().all(|(_, cost)| *cost > 0.0));
        Trace {
            steps,
            answer: if has_ended { self.said } else { String::new() },
            cost_usd: priced.map(|steps| steps.iter().map(|(_, cost)| cost).sum()),
            tokens: usage.map(|steps| steps.into_iter().map(|(tokens, _)| tokens).sum()),
            model,
            complete,
        }
    }
}

fn acts(tool: &str, state: &Value) -> Vec<Act> {
    let (input, metadata) = (&state["input"], &state["metadata"]);
    let field = |name: &str| text(&input[name]).to_owned();
    let act = match tool {
        "read" if metadata["display"]["type"] != "directory" => Act::Read { path: field("filePath") },
        "grep" => Act::Search { path: optional_text(&input["path"]).unwrap_or_else(|| ".".to_owned()) },
        "write" | "edit" => Act::Write { path: field("filePath") },
        "apply_patch" => return patched_paths(&field("patchText")).map(|path| Act::Write { path }).collect(),
        "bash" => Act::Command { command: field("command"), cwd: optional_text(&input["workdir"]) },
        "skill" => Act::Skill { name: field("name") },
        "task" => Act::Delegate(Delegate {
            agent: field("subagent_type"),
            prompt: optional_text(&input["prompt"]),
            ..Delegate::default()
        }),
        _ => other_tool(tool, input),
    };
    // A read brings with it the instructions in the folders above the file.
    let loaded = items(&metadata["loaded"]).filter_map(optional_text).map(|path| Act::Loaded { path });
    [act].into_iter().chain(loaded).collect()
}

fn ending(tool: &str, state: &Value) -> Ending {
    const REFUSALS: [&str; 3] =
        ["The user has specified a rule", "The user rejected permission", "Model tried to call unavailable tool"];
    match text(&state["status"]) {
        "completed" if tool == "invalid" => Ending::Refused,
        "completed" if state["metadata"]["exit"].as_i64().unwrap_or(0) == 0 => Ending::Done,
        "error" if tool == "task" && state["metadata"]["sessionId"].is_null() => Ending::Refused,
        "error" if REFUSALS.iter().any(|sign| text(&state["error"]).starts_with(sign)) => Ending::Refused,
        "completed" | "error" => Ending::Failed,
        _ => Ending::Unknown,
    }
}

/// The CLI's five parts do not overlap. All are 0 where the provider reports none.
fn tokens(usage: &Value) -> Option<Tokens> {
    let count = |value: &Value| value.as_u64().unwrap_or(0);
    let tokens = Tokens {
        input: count(&usage["input"]).saturating_add(count(&usage["cache"]["write"])),
        cached: count(&usage["cache"]["read"]),
        output: count(&usage["output"]).saturating_add(count(&usage["reasoning"])),
    };
    (tokens.total() > 0).then_some(tokens)
}

fn failure(error: &Value) -> Fault {
    let (name, data) = (text(&error["name"]), &error["data"]);
    let message = format!("{name}: {}", text(&data["message"]));
    let by_wording = failure::classify(&format!("{message} {}", text(&data["responseBody"])));
    let by_status = || data["statusCode"].as_i64().and_then(failure::of_status);
    let cause = if name == "ProviderAuthError" { Some(Cause::Login) } else { by_wording.or_else(by_status) };
    Fault::new(cause.unwrap_or(Cause::Crash), clip(&message, 2000))
}
