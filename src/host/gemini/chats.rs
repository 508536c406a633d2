//! Reads the chats that the CLI saves, one for each agent. Only they show a subagent's steps, model and ending.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde_json::Value;

use super::stream::{act, ending, failure};
use crate::host::cli::{items, optional_text, text};
use crate::host::lines::{self, Budget, Skipped};
use crate::host::threads::Thread;
use crate::trace::{Act, Cause, Ending, Fault};

#[derive(Debug, Default)]
pub(super) struct Chats {
    pub(super) main: Thread,
    pub(super) subagents: BTreeMap<String, Thread>,
    pub(super) is_damaged: bool,
    main_models: BTreeSet<String>,
    /// The first failure of a subagent that is the provider's and not the skill's.
    outage: Option<Fault>,
    budget: Budget,
}

impl Chats {
    pub(super) fn read(files: &[PathBuf]) -> Result<Self, Fault> {
        let mut chats = Self::default();
        for file in files {
            let (mut thread, mut subagent, mut models) = (Thread::default(), None, BTreeSet::new());
            let skipped = lines::json_lines(file, |record| {
                if record["kind"] == "subagent" {
                    subagent = optional_text(&record["sessionId"]);
                }
                if let Some(model) = optional_text(&record["model"]) {
                    models.insert(model.clone());
                    thread.model = Some(model);
                }
                chats.message(&mut thread, &record);
            })?;
            if let Some(id) = subagent {
                chats.is_damaged |= skipped != Skipped::default();
                chats.subagents.insert(id, thread);
            } else {
                // A chat that was compressed goes on in another file.
                chats.main.calls.extend(thread.calls);
                chats.main.model = thread.model.or(chats.main.model);
                chats.main_models.extend(models);
            }
        }
        chats.budget.finish("")?;
        Ok(chats)
    }

    /// A message is written again each time that one of its calls moves on.
    fn message(&mut self, thread: &mut Thread, message: &Value) {
        for call in items(&message["toolCalls"]).filter(|call| call["name"] != "complete_task") {
            let id = text(&call["id"]);
            if thread.call(id).is_none() {
                thread.push(&mut self.budget, id, act(text(&call["name"]), &call["args"]), Ending::Unknown);
            }
            if let Some((known, agent)) = thread.call(id).zip(optional_text(&call["agentId"])) {
                known.started = Some(agent);
            }
        }
        let results = items(&message["toolCalls"]).flat_map(|call| items(&call["result"]));
        for reply in results.chain(items(&message["content"])).map(|part| &part["functionResponse"]) {
            let Some(call) = thread.call(text(&reply["id"])) else { continue };
            let (output, error) = (text(&reply["response"]["output"]), optional_text(&reply["response"]["error"]));
            call.step.ending = ending(&call.step.act, error.map_or(Ok(output), Err));
            if let Act::Delegate(delegate) = &call.step.act
                && let Some(error) = output.strip_prefix(&format!("Subagent '{}' failed.", delegate.agent))
                && self.outage.is_none()
            {
                self.outage = Some(failure(error.trim())).filter(|fault| fault.cause != Cause::Crash);
            }
        }
    }

    /// `asked` is the session's model. An alias leaves the choice to the CLI.
    pub(super) fn fault(&self, asked: &str) -> Option<Fault> {
        let other = self.main_models.iter().find(|model| asked.starts_with("gemini-") && !model.starts_with(asked));
        let fallback = other.map(|other| Fault::new(Cause::ModelFallback, format!("{other} answered for {asked}")));
        self.outage.clone().or(fallback)
    }
}
