//! Reads `--output-format stream-json`.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use serde_json::Value;

use crate::host::cli::{Steps, items, optional_text, other_tool, text};
use crate::host::{failure, lines};
use crate::trace::{Act, Cause, Completeness, Delegate, Ending, Fault, Tokens, Trace, clip};

const SANDBOX_DOWN: &str = "Sandbox is required but failed";

#[derive(Debug, Default)]
pub(super) struct Stream {
    pub(super) init: Option<Value>,
    /// The last one: background subagents bring several, and each has the totals so far.
    result: Option<Value>,
    steps: Steps,
    /// The position of each tool call's step, by the call's id.
    calls: HashMap<String, usize>,
    /// The position of each started subagent's step, by the id of the call that started it.
    subagents: HashMap<String, usize>,
    in_background: HashSet<String>,
    model: Option<String>,
    /// The CLI's own name for the last API failure.
    api_error: String,
    /// What went wrong in a session that may still end as a success.
    mishap: Option<Fault>,
    has_gaps: bool,
}

impl Stream {
    pub(super) fn read(path: &Path) -> Result<Self, Fault> {
        let mut stream = Self::default();
        let skipped = lines::json_lines(path, |event| stream.take(event))?;
        stream.has_gaps = skipped != lines::Skipped::default();
        stream.steps.budget.finish(stream.answer())?;
        Ok(stream)
    }

    fn take(&mut self, event: Value) {
        match (text(&event["type"]), text(&event["subtype"])) {
            ("assistant", _) => self.assistant(&event),
            ("user", _) => blocks(&event, "tool_result").for_each(|block| self.tool_result(&event, block)),
            ("result", _) => {
                items(&event["permission_denials"]).for_each(|denial| self.refuse(&denial["tool_use_id"]));
                self.result = Some(event);
            }
            ("system", "init") => self.init = self.init.take().or(Some(event)),
            ("system", "permission_denied") => self.refuse(&event["tool_use_id"]),
            ("system", "task_started") if event["subagent_type"].is_string() => self.subagent_started(&event),
            ("system", "task_notification") => {
                let id = text(&event["tool_use_id"]);
                if let Some(at) = self.subagents.get(id).or_else(|| self.calls.get(id)) {
                    self.steps.list[*at].ending = ending(event["status"] != "completed");
                }
                // A subagent that met a rate limit says nothing of the skill, and is worth a retry.
                if event["status"] == "failed" && self.subagents.contains_key(id) {
                    let said = clip(text(&event["summary"]), 2000);
                    self.mishap = self.mishap.take().or(failure::classify(&said).map(|cause| Fault::new(cause, said)));
                }
            }
            ("system", "model_fallback" | "model_refusal_fallback") => {
                let (from, to) = (text(&event["original_model"]), text(&event["fallback_model"]));
                self.mishap.get_or_insert(Fault::new(Cause::ModelFallback, format!("{from} was replaced by {to}")));
            }
            _ => {}
        }
    }

    fn assistant(&mut self, event: &Value) {
        let (model, parent) = (optional_text(&event["message"]["model"]), event["parent_tool_use_id"].as_str());
        if model.as_deref() == Some("<synthetic>") {
            text(&event["error"]).clone_into(&mut self.api_error);
            return;
        }
        match parent {
            Some(parent) => self.ran_on(parent, model),
            None => self.model = model,
        }
        for block in items(&event["message"]["content"]) {
            let id = text(&block["id"]);
            match text(&block["type"]) {
                "text" if !text(&block["text"]).trim().is_empty() => {
                    self.steps.push(Act::Say { text: text(&block["text"]).to_owned() }, Ending::Done, parent.is_some());
                }
                "tool_use" if !self.calls.contains_key(id) => {
                    let at =
                        self.steps.push(act(text(&block["name"]), &block["input"]), Ending::Unknown, parent.is_some());
                    self.calls.extend(at.map(|at| (id.to_owned(), at)));
                }
                _ => {}
            }
        }
    }

    fn ran_on(&mut self, call: &str, model: Option<String>) {
        if let Some(Act::Delegate(delegate)) = self.subagents.get(call).map(|at| &mut self.steps.list[*at].act) {
            delegate.model = delegate.model.take().or(model);
        }
    }

    fn subagent_started(&mut self, event: &Value) {
        let (id, agent) = (text(&event["tool_use_id"]), text(&event["subagent_type"]).to_owned());
        let call = self.calls.get(id).copied();
        let at = match call.map(|at| &mut self.steps.list[at].act) {
            Some(Act::Delegate(delegate)) => {
                delegate.agent = agent;
                call
            }
            // A skill with `context: fork` starts a subagent too, and may choose its model.
            _ => {
                let prompt = optional_text(&event["prompt"]);
                let by_subagent = event["spawn_depth"].as_u64().is_some_and(|depth| depth > 1);
                self.steps.push(
                    Act::Delegate(Delegate { agent, prompt, ..Delegate::default() }),
                    Ending::Unknown,
                    by_subagent,
                )
            }
        };
        self.subagents.extend(at.map(|at| (id.to_owned(), at)));
        if event["is_backgrounded"] == true {
            self.in_background.insert(id.to_owned());
        }
    }

    fn refuse(&mut self, call: &Value) {
        if let Some(at) = self.calls.get(text(call)) {
            self.steps.list[*at].ending = Ending::Refused;
        }
    }

    fn tool_result(&mut self, event: &Value, block: &Value) {
        let (id, details) = (text(&block["tool_use_id"]), &event["tool_use_result"]);
        let (failed, output) = (block["is_error"] == true, text(&block["content"]));
        if failed && output.trim_start_matches("[Error]\n").starts_with(SANDBOX_DOWN) {
            self.mishap.get_or_insert(no_sandbox(output));
        }
        self.ran_on(id, optional_text(&details["resolvedModel"]));
        let Some(step) = self.calls.get(id).map(|at| &mut self.steps.list[*at]) else { return };
        let is_refused = |meta: &Value| {
            meta["id"] == id
                && (meta["call_ended"] == "target_unavailable" || meta["permission_decision"]["decision"] == "reject")
        };
        let is_delegate = matches!(step.act, Act::Delegate(_));
        let never_started = is_delegate && !self.subagents.contains_key(id);
        let still_runs = is_delegate && (self.in_background.contains(id) || details["status"] == "async_launched");
        if failed && (never_started || items(&event["tool_result_meta"]).any(is_refused)) {
            step.ending = Ending::Refused;
        } else if step.ending == Ending::Unknown && (failed || !still_runs) {
            // A command's exit status of 1 is no error to the CLI where the last program is `grep`, `diff` or `test`.
            step.ending = ending(failed || details["returnCodeInterpretation"].is_string());
        }
    }

    pub(super) fn lists_skill(&self, name: &str) -> bool {
        self.init.iter().flat_map(|init| items(&init["skills"])).any(|listed| listed == name)
    }

    pub(super) fn has_result(&self) -> bool {
        self.result.is_some()
    }

    /// The text of a failed result is the CLI's, not the model's.
    fn answer(&self) -> &str {
        self.result.as_ref().filter(|result| result["is_error"] != true).map_or("", |result| text(&result["result"]))
    }

    pub(super) fn fault(&self) -> Option<Fault> {
        let failed = self.result.as_ref().filter(|result| result["is_error"] == true);
        self.mishap.clone().or_else(|| failed.map(|result| self.failure(result)))
    }

    fn failure(&self, result: &Value) -> Fault {
        let said: Vec<&str> = [&result["result"]].into_iter().chain(items(&result["errors"])).map(text).collect();
        let said = clip(said.join("\n").trim(), 2000);
        let said = if said.is_empty() { format!("the session ended with {}", result["subtype"]) } else { said };
        let by_text = failure::classify(&said);
        let cause = match (self.api_error.as_str(), result["api_error_status"].as_u64()) {
            _ if self.init.is_none() && said.to_lowercase().contains("sandbox") => return no_sandbox(&said),
            _ if by_text == Some(Cause::Quota) => Cause::Quota,
            ("billing_error", _) => Cause::Quota,
            ("authentication_failed", _) | (_, Some(401)) => Cause::Login,
            ("rate_limit", _) | (_, Some(429)) => Cause::RateLimit,
            (_, Some(500..)) => Cause::Overload,
            ("model_not_found", _) => return Fault::setup(said).help("set `model` to one that your account can use"),
            _ => by_text.unwrap_or(Cause::Crash),
        };
        Fault::new(cause, said)
    }

    /// `names_a_model` knows whether an agent's file chooses its model.
    pub(super) fn into_trace(mut self, names_a_model: impl Fn(&str) -> Option<bool>) -> Trace {
        let answer = self.answer().to_owned();
        for step in &mut self.steps.list {
            if let Act::Delegate(delegate) = &mut step.act
                && delegate.inherited_model != Some(false)
            {
                let differs = delegate.model.is_some() && delegate.model != self.model;
                let by_file = names_a_model(&delegate.agent).map(|chosen| !chosen);
                // Only a dispatch by the Agent tool has no other way to choose.
                delegate.inherited_model = delegate.inherited_model.and(by_file).or(differs.then_some(false));
            }
        }
        let result = self.result.unwrap_or_default();
        // `usage` leaves out subagents, and the usage of each message has a placeholder for its output.
        let by_model: Vec<&Value> = result["modelUsage"].as_object().into_iter().flat_map(|all| all.values()).collect();
        let is_priced = !by_model.is_empty() && by_model.iter().all(|usage| usage["costBasis"] != "unknown");
        let is_whole = result.is_object()
            && !self.has_gaps
            && result["subagent_stats"]["spawned"].as_u64().unwrap_or(0) <= self.subagents.len() as u64;
        Trace {
            steps: self.steps.list,
            answer,
            tokens: by_model.iter().map(|usage| tokens(usage)).sum::<Option<_>>().filter(|_| !by_model.is_empty()),
            cost_usd: result["total_cost_usd"].as_f64().filter(|_| is_priced),
            model: self.model,
            complete: if is_whole { Completeness::ALL } else { Completeness::default() },
        }
    }
}

fn blocks<'a>(event: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    items(&event["message"]["content"]).filter(move |block| block["type"] == kind)
}

fn ending(failed: bool) -> Ending {
    if failed { Ending::Failed } else { Ending::Done }
}

fn act(tool: &str, input: &Value) -> Act {
    let field = |name: &str| text(&input[name]).to_owned();
    match tool {
        "Read" => Act::Read { path: field("file_path") },
        "Grep" => Act::Search { path: optional_text(&input["path"]).unwrap_or_else(|| ".".to_owned()) },
        "Write" | "Edit" => Act::Write { path: field("file_path") },
        "NotebookEdit" => Act::Write { path: field("notebook_path") },
        "Bash" => Act::Command { command: field("command"), cwd: None },
        "Skill" => Act::Skill { name: text(&input["skill"]).trim().trim_start_matches('/').to_owned() },
        "Agent" | "Task" => Act::Delegate(Delegate {
            agent: optional_text(&input["subagent_type"]).unwrap_or_else(|| "general-purpose".to_owned()),
            model: None,
            prompt: optional_text(&input["prompt"]),
            inherited_model: Some(matches!(text(&input["model"]), "" | "inherit")),
        }),
        _ => other_tool(tool, input),
    }
}

fn tokens(usage: &Value) -> Option<Tokens> {
    let cache = |field: &str| usage[field].as_u64().unwrap_or(0);
    Some(Tokens {
        input: usage["inputTokens"].as_u64()?.saturating_add(cache("cacheCreationInputTokens")),
        cached: cache("cacheReadInputTokens"),
        output: usage["outputTokens"].as_u64()?,
    })
}

/// Whether this event is the Skill tool's report that it has loaded the skill.
pub(super) fn loads_skill(event: &Value, name: &str) -> bool {
    let details = &event["tool_use_result"];
    let launched = format!("Launching skill: {name}");
    (details["commandName"] == name && details["success"] == true)
        // A subagent's results have no details.
        || (details.is_null() && blocks(event, "tool_result").any(|block| block["content"] == *launched))
}

pub(super) fn no_sandbox(said: &str) -> Fault {
    Fault::setup(format!("Claude Code's sandbox is not available: {}", clip(said, 600))).help(
        "on Linux, install bubblewrap and socat, allow user namespaces, and keep the path in TMPDIR short enough for a socket",
    )
}
