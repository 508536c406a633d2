//! Tool calls that Codex leaves out of both its stream and its rollouts, such as a command that the sandbox stopped.
//! Only its diagnostic trace has them: a log of events, whose payloads are in compressed shards beside it.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::Path;

use ruzstd::decoding::StreamingDecoder;
use serde::Serialize;
use serde_json::Value;

use crate::host::cli::text;
use crate::host::lines::{self, MAX_LINE_BYTES};
use crate::trace::clip;

pub(super) const ROOT_VARIABLE: &str = "CODEX_ROLLOUT_TRACE_ROOT";
const SCHEMA_VERSION: u64 = 3;
const MAX_KEPT_BYTES: usize = 32 << 20;
/// The other tools cannot touch the workspace, or are always in the rollouts.
const TOOLS: [&str; 4] = ["exec_command", "write_stdin", "apply_patch", "shell_command"];

#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct Call {
    pub(super) thread: String,
    pub(super) started_at_ms: u64,
    pub(super) tool: String,
    /// JSON arguments, or a patch.
    pub(super) input: String,
    /// Whether Codex turned the call down. Unknown for one that never ended.
    pub(super) rejected: Option<bool>,
    pub(super) exit_code: Option<i64>,
    pub(super) output: String,
}

/// The calls whose ids are not in `known`. `None` where the trace cannot vouch that these are all.
pub(super) fn unrecorded(root: &Path, known: &HashSet<String>) -> Option<Vec<Call>> {
    let folder = fs::read_dir(root).ok()?.next()?.ok()?.path();
    let (mut calls, mut positions, mut payloads) = (Vec::new(), HashMap::new(), HashMap::new());
    let mut is_whole = false;
    let skipped = lines::json_lines(&folder.join("trace.jsonl"), |line| {
        let event = &line["payload"];
        let (id, tool) = (text(&event["tool_call_id"]), text(&event["summary"]["label"]));
        let payload = |name: &str| text(&event[name]["raw_payload_id"]).to_owned();
        match text(&event["type"]) {
            "tool_call_started" if TOOLS.contains(&tool) && !known.contains(id) => {
                positions.insert(id.to_owned(), calls.len());
                payloads.insert(payload("invocation_payload"), calls.len());
                calls.push(Call {
                    thread: text(&line["thread_id"]).to_owned(),
                    started_at_ms: line["wall_time_unix_ms"].as_u64().unwrap_or_default(),
                    tool: tool.to_owned(),
                    ..Call::default()
                });
            }
            "tool_call_ended" if let Some(at) = positions.get(id) => {
                calls[*at].rejected = Some(event["status"] != "completed");
                payloads.insert(payload("result_payload"), *at);
            }
            "recording_completed" => is_whole = line["schema_version"] == SCHEMA_VERSION,
            _ => {}
        }
    });
    if !is_whole || skipped.ok()? != lines::Skipped::default() {
        return None;
    }
    let mut kept = 0;
    for shard in fs::read_dir(folder.join("payloads")).ok()?.filter(|_| !payloads.is_empty()) {
        let wanted = |id: &str| payloads.get(id).copied();
        let each = |at: usize, payload: Value| {
            if kept < MAX_KEPT_BYTES {
                kept += calls[at].fill(&payload);
            }
        };
        read_shard(&shard.ok()?.path(), wanted, each).ok()?;
    }
    calls.iter().all(|call| !call.input.is_empty()).then_some(calls)
}

impl Call {
    /// Takes in the call's invocation or its result, and gives the bytes kept.
    fn fill(&mut self, payload: &Value) -> usize {
        if let Some(invocation) = payload.get("payload") {
            self.input = [&invocation["arguments"], &invocation["input"]].map(text).concat();
            return self.input.len();
        }
        // A call from a script returns an object, and a direct one the text that the model sees.
        let direct = &payload["response_item"]["output"];
        let output = [&payload["value"]["output"], direct, &payload["error"]].map(text).concat();
        let printed = || text(direct).split_once("Process exited with code ")?.1.lines().next()?.parse().ok();
        self.exit_code = payload["value"]["exit_code"].as_i64().or_else(printed);
        self.output = clip(&output, 16 << 10);
        self.output.len()
    }
}

/// A record is the lengths of its id and of its JSON, as little-endian `u16` and `u64`, and then the two.
fn read_shard(
    path: &Path,
    wanted: impl Fn(&str) -> Option<usize>,
    mut each: impl FnMut(usize, Value),
) -> io::Result<()> {
    let mut shard = StreamingDecoder::new(BufReader::new(File::open(path)?)).map_err(io::Error::other)?;
    loop {
        let (mut id_length, mut length, mut id) = ([0; 2], [0; 8], String::new());
        match shard.read_exact(&mut id_length) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(()),
            read => read?,
        }
        shard.read_exact(&mut length)?;
        shard.by_ref().take(u16::from_le_bytes(id_length).into()).read_to_string(&mut id)?;
        let mut json = shard.by_ref().take(u64::from_le_bytes(length));
        match wanted(&id).filter(|_| json.limit() <= MAX_LINE_BYTES as u64) {
            Some(at) => each(at, serde_json::from_reader(BufReader::new(json))?),
            None => drop(io::copy(&mut json, &mut io::sink())?),
        }
    }
}
