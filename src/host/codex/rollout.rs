//! Reads rollouts, Codex's record of each thread. Only they have subagents' steps, models and tokens.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::calls::Call;
use super::stream::{ending, script, tokens};
use crate::host::cli::{Steps, items, optional_text, other_tool, patched_paths, text};
use crate::host::lines;
use crate::stage::{Entry, Skill};
use crate::suite::Document;
use crate::trace::{Act, Completeness, Delegate, Ending, Fault, Tokens, Trace, clip};

/// What the reader needs to know of how the session was staged.
#[derive(Default)]
pub(super) struct Staging<'a> {
    pub(super) workspace: PathBuf,
    pub(super) skills: Vec<&'a Skill>,
    /// The agents whose files choose a model.
    pub(super) pinned_agents: Vec<&'a str>,
}

#[derive(Default)]
struct Thread {
    id: String,
    is_subagent: bool,
    /// A forked thread's file starts with a copy of its parent's history.
    first_own_line: u64,
    model: Option<String>,
    /// Of its last turn.
    ending: Option<Ending>,
}

#[derive(Default)]
pub(super) struct Rollouts<'a> {
    staging: Staging<'a>,
    steps: Steps,
    /// When each step started, to put the threads' steps in one order.
    times: Vec<u64>,
    threads: Vec<Thread>,
    /// The position of each `spawn_agent` call's step, by the call's id.
    spawns: HashMap<String, usize>,
    /// The same positions, by the id of the thread that the call started.
    spawned: HashMap<String, usize>,
    /// By response, so that none counts twice.
    usage: HashMap<String, Option<Tokens>>,
    /// The ids of the tool calls that the rollouts record.
    pub(super) recorded: HashSet<String>,
    /// The lists of skills that the model was shown.
    listing: String,
    /// Whether a tool was called whose calls Codex may leave out.
    may_lack_calls: bool,
    has_gaps: bool,
    /// Why a subagent's last turn failed.
    pub(super) subagent_error: Option<String>,
    /// What the sandbox printed when it could not start a command.
    pub(super) sandbox_error: Option<String>,
}

impl<'a> Rollouts<'a> {
    pub(super) fn read(files: &[PathBuf], staging: Staging<'a>) -> Result<Self, Fault> {
        let mut rollouts = Self { staging, ..Self::default() };
        for file in files {
            let mut thread = Thread::default();
            rollouts.has_gaps |=
                lines::json_lines(file, |line| rollouts.take(&mut thread, &line))? != Default::default();
            rollouts.threads.push(thread);
        }
        Ok(rollouts)
    }

    fn take(&mut self, thread: &mut Thread, line: &Value) {
        let payload = &line["payload"];
        if line["ordinal"].as_u64().is_some_and(|ordinal| ordinal < thread.first_own_line) {
            return;
        }
        let written = humantime::parse_rfc3339(text(&line["timestamp"])).ok();
        let written =
            written.and_then(|time| u64::try_from(time.duration_since(std::time::UNIX_EPOCH).ok()?.as_millis()).ok());
        let at = At { ms: payload["started_at_ms"].as_u64().or(written).unwrap_or(0), by_subagent: thread.is_subagent };
        match (text(&line["type"]), text(&payload["type"])) {
            ("session_meta", _) if thread.id.is_empty() => {
                text(&payload["id"]).clone_into(&mut thread.id);
                thread.is_subagent = payload["parent_thread_id"].is_string();
                thread.first_own_line = payload["subagent_history_start_ordinal"].as_u64().unwrap_or(0);
            }
            ("turn_context", _) => thread.model = optional_text(&payload["model"]),
            ("token_usage_record", _) => {
                self.usage
                    .insert(format!("{} {}", payload["thread_id"], payload["response_id"]), tokens(&payload["usage"]));
            }
            ("event_msg", "task_started") => thread.ending = None,
            ("event_msg", "turn_aborted") => thread.ending = Some(Ending::Failed),
            ("event_msg", "task_complete") => {
                let error = optional_text(&payload["error"]["message"]);
                thread.ending = Some(if error.is_some() { Ending::Failed } else { Ending::Done });
                self.subagent_error = self.subagent_error.take().or(error.filter(|_| thread.is_subagent));
            }
            ("event_msg", "item_completed") => self.item(&payload["item"], at),
            ("response_item", "message") => self.message(payload, at),
            ("response_item", "function_call" | "custom_tool_call") => self.call(payload, at),
            _ => {}
        }
    }

    fn push(&mut self, act: Act, ending: Ending, at: At) -> Option<usize> {
        self.steps.push(act, ending, at.by_subagent).inspect(|_| self.times.push(at.ms))
    }

    fn message(&mut self, message: &Value, at: At) {
        let kinds = &message["internal_chat_message_metadata_passthrough"]["content_item_kinds"];
        let is_injected = items(kinds).any(|kind| kind == "skills.selected_skill_instructions");
        for part in items(&message["content"]).map(|part| text(&part["text"])) {
            if message["role"] == "developer" && part.starts_with("<skills_instructions>") && !at.by_subagent {
                self.listing.push_str(part);
            }
            let name = part.strip_prefix("<skill>\n<name>").and_then(|rest| rest.split_once("</name>"));
            if let Some((name, _)) = name.filter(|_| is_injected) {
                self.push(Act::Skill { name: name.to_owned() }, Ending::Done, at);
            }
        }
    }

    fn call(&mut self, call: &Value, at: At) {
        if call["name"] != "spawn_agent" {
            self.may_lack_calls |= !text(&call["name"]).ends_with("_agent");
            return;
        }
        let input: Value = serde_json::from_str(text(&call["arguments"])).unwrap_or_default();
        let role = optional_text(&input["agent_type"]).filter(|role| role != "default");
        let is_pinned = role.as_deref().is_some_and(|role| self.staging.pinned_agents.contains(&role));
        let delegate = Delegate {
            agent: role.or_else(|| optional_text(&input["task_name"])).unwrap_or_else(|| "default".to_owned()),
            model: None,
            // The API encrypts the message for current models, and a ciphertext has no spaces.
            prompt: optional_text(&input["message"]).filter(|message| message.trim().contains(char::is_whitespace)),
            inherited_model: Some(!is_pinned && text(&input["model"]).is_empty()),
        };
        // It counts as refused until a thread is seen to start.
        let position = self.push(Act::Delegate(delegate), Ending::Refused, at);
        self.spawns.extend(position.map(|position| (text(&call["call_id"]).to_owned(), position)));
    }

    fn item(&mut self, item: &Value, at: At) {
        let id = text(&item["id"]);
        self.recorded.insert(id.to_owned());
        match text(&item["type"]) {
            "AgentMessage" => {
                let text = items(&item["content"]).map(|part| text(&part["text"])).collect();
                self.push(Act::Say { text }, Ending::Done, at);
            }
            "CommandExecution" => {
                let argv: Vec<String> = items(&item["command"]).map(|word| text(word).to_owned()).collect();
                let cwd = percent_decode_str(text(&item["cwd"]).trim_start_matches("file://")).decode_utf8_lossy();
                self.command(script(&argv), &cwd, text(&item["aggregated_output"]), ending(item), at);
            }
            "FileChange" => {
                for (path, change) in item["changes"].as_object().into_iter().flatten() {
                    for path in [path.clone()].into_iter().chain(optional_text(&change["move_path"])) {
                        self.push(Act::Write { path }, ending(item), at);
                    }
                }
            }
            "ImageView" => {
                let path = text(&item["path"]).trim_start_matches("file://").to_owned();
                self.push(Act::Read { path }, Ending::Done, at);
            }
            "SubAgentActivity" | "CollabAgentToolCall" => {
                let started = items(&item["receiver_thread_ids"]).chain([&item["agent_thread_id"]]);
                let Some(thread) = started.filter_map(Value::as_str).next() else { return };
                // Models that spawn from inside a script leave no call, only this item.
                let in_script = item["tool"] == "spawn_agent" && !self.spawns.contains_key(id);
                let position = if in_script { self.scripted_spawn(item, at) } else { self.spawns.get(id).copied() };
                self.spawned.extend(position.map(|position| (thread.to_owned(), position)));
            }
            "McpToolCall" | "WebSearch" => drop(self.push(other_tool(text(&item["type"]), item), ending(item), at)),
            _ => {}
        }
    }

    fn scripted_spawn(&mut self, item: &Value, at: At) -> Option<usize> {
        let agent = optional_text(&item["receiver_agents"][0]["agent_role"]).unwrap_or_else(|| "default".to_owned());
        let inherited_model = self.staging.pinned_agents.contains(&agent.as_str()).then_some(false);
        let delegate = Delegate { agent, prompt: optional_text(&item["prompt"]), inherited_model, model: None };
        self.push(Act::Delegate(delegate), Ending::Unknown, at)
    }

    fn command(&mut self, command: String, cwd: &str, output: &str, ending: Ending, at: At) {
        let is_sandbox = output.starts_with("bwrap: ") || output.starts_with("sandbox-exec: sandbox_apply");
        if ending == Ending::Failed && is_sandbox && !command.contains("bwrap") {
            self.sandbox_error = Some(clip(output.trim(), 600));
        }
        let cwd = self.staging.workspace.join(cwd);
        let read = self.staging.skills.iter().filter(|skill| prints_skill(skill, &command, &cwd, output));
        let read: Vec<String> = read.map(|skill| skill.name.clone()).collect();
        let cwd = (cwd != self.staging.workspace).then(|| cwd.to_string_lossy().into_owned());
        self.push(Act::Command { command, cwd }, ending, at);
        for name in read {
            self.push(Act::Skill { name }, Ending::Done, at);
        }
    }

    /// Adds the calls that the rollouts lack, which must be all of them.
    pub(super) fn add_unrecorded(&mut self, calls: Vec<Call>) {
        self.may_lack_calls = false;
        for call in calls {
            let by_subagent = self.threads.iter().any(|thread| thread.id == call.thread && thread.is_subagent);
            let at = At { ms: call.started_at_ms, by_subagent };
            let input: Value = serde_json::from_str(&call.input).unwrap_or_default();
            let ending = match (call.rejected, call.exit_code) {
                (Some(true), _) => Ending::Refused,
                (_, Some(0)) => Ending::Done,
                (_, Some(_)) => Ending::Failed,
                (_, None) => Ending::Unknown,
            };
            match call.tool.as_str() {
                "apply_patch" => {
                    let is_refusal = call.output.contains("rejected");
                    for path in patched_paths(&call.input) {
                        self.push(Act::Write { path }, if is_refusal { Ending::Refused } else { Ending::Failed }, at);
                    }
                }
                // With no characters it only polls a running command.
                "write_stdin" if text(&input["chars"]).is_empty() => {}
                // What a running program makes of its input is unknown: it may be a shell.
                "write_stdin" => {
                    self.may_lack_calls |= text(&input["chars"]).contains(char::is_alphabetic);
                    self.push(other_tool(&call.tool, &call.input), ending, at);
                }
                _ => {
                    let command = [&input["cmd"], &input["command"]].map(text).concat();
                    self.command(command, text(&input["workdir"]), &call.output, ending, at);
                }
            }
        }
    }

    /// Whether the main thread got as far as a turn, by when the model has been shown its skills.
    pub(super) fn has_begun(&self) -> bool {
        self.threads.iter().any(|thread| !thread.is_subagent && thread.model.is_some())
    }

    pub(super) fn lists_skill(&self, name: &str) -> bool {
        self.listing.contains(&format!("\n- {name}:")) || self.listing.contains(&format!("/{name}/SKILL.md"))
    }

    /// Everything but the answer. Tokens are unknown unless every thread's last turn ran to its end.
    pub(super) fn into_trace(mut self) -> Result<Trace, Fault> {
        self.steps.budget.finish("")?;
        let thread_named = |id: &str| self.threads.iter().find(|thread| thread.id == id);
        for (id, position) in &self.spawned {
            let (step, thread) = (&mut self.steps.list[*position], thread_named(id));
            step.ending = thread.and_then(|thread| thread.ending).unwrap_or(Ending::Unknown);
            if let Act::Delegate(delegate) = &mut step.act {
                delegate.model = thread.and_then(|thread| thread.model.clone());
            }
        }
        let main = self.threads.iter().find(|thread| !thread.is_subagent);
        let has_every_thread = !self.has_gaps && self.spawned.keys().all(|id| thread_named(id).is_some());
        let is_whole = has_every_thread && main.is_some_and(|main| main.ending.is_some());
        let has_every_call = is_whole && !self.may_lack_calls;
        let explains = |thread: &Thread| !thread.is_subagent || self.spawned.contains_key(&thread.id);
        let all_ended = self.threads.iter().all(|thread| thread.ending == Some(Ending::Done));
        let is_counted = is_whole && all_ended && !self.usage.is_empty();

        let mut timed: Vec<_> = self.times.into_iter().zip(self.steps.list).collect();
        timed.sort_by_key(|(time, _)| *time);
        Ok(Trace {
            steps: timed.into_iter().map(|(_, step)| step).collect(),
            tokens: self.usage.into_values().sum::<Option<_>>().filter(|_| is_counted),
            model: main.and_then(|main| main.model.clone()),
            complete: Completeness {
                reads: has_every_call,
                commands: has_every_call,
                delegates: is_whole && self.threads.iter().all(explains),
                skills: has_every_call,
            },
            ..Trace::default()
        })
    }
}

#[derive(Clone, Copy)]
struct At {
    ms: u64,
    by_subagent: bool,
}

/// Codex has no tool for skills: one is loaded when a command prints its instructions. Naming the file is not enough.
pub(super) fn prints_skill(skill: &Skill, command: &str, cwd: &Path, output: &str) -> bool {
    if !command.contains("SKILL.md") {
        return false;
    }
    let text = skill.files.get("SKILL.md").map(Entry::text).unwrap_or_default();
    let opening = Document::new(&text).body.lines().map(str::trim).find(|line| !line.is_empty());
    let is_this_one = command.contains(&format!("/{}/SKILL.md", skill.name))
        || cwd.ends_with(&skill.name)
        || output
            .lines()
            .any(|line| line.trim_end_matches(['"', '\'', ' ']).ends_with(&format!("name: {}", skill.name)));
    is_this_one && output.contains(opening.unwrap_or("name:"))
}
