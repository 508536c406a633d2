//! A model that follows a script, served on loopback in whichever wire format a CLI speaks.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

/// A scenario's script steps, and a few more. A step is one reply, and `say` ends the thread.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub(crate) enum Step {
    Read(String),
    Run(String),
    Write {
        path: String,
        text: String,
    },
    Delegate {
        agent: String,
        /// `other` stands for the CLI's second model.
        model: Option<String>,
        prompt: String,
        #[serde(default)]
        steps: Vec<Step>,
    },
    Skill(String),
    Say(String),
    /// A call in the wire format's own terms.
    Call(Value),
    /// Says what the tools have returned.
    Repeat,
    /// Answers with this HTTP status, every time.
    Status(u16),
    /// Never answers.
    Hang,
}

/// The three parts of a trace's tokens.
#[derive(Clone, Copy)]
pub(crate) struct Usage {
    pub(crate) input: u64,
    pub(crate) cached: u64,
    pub(crate) output: u64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Request {
    pub(crate) body: Value,
    pub(crate) model: String,
    pub(crate) effort: Option<String>,
    /// What a subagent was asked. The main thread has none.
    pub(crate) task: Option<String>,
    /// What each of this thread's steps has returned.
    pub(crate) outputs: Vec<String>,
    pub(crate) has_shell: bool,
    pub(crate) can_delegate: bool,
    pub(crate) headers: HeaderMap,
}

pub(crate) trait Wire: Sync {
    /// `None` for anything but a request to the model.
    fn request(&self, path: &str, headers: &HeaderMap, body: Value) -> Option<Request>;

    /// The server-sent events that take a step, which is no fault and no `repeat`. `id` is new for each reply.
    fn reply(&self, request: &Request, step: &Step, usage: Usage, id: usize) -> Vec<Value>;

    fn failure(&self, status: StatusCode) -> Response {
        let error = json!({ "type": "error", "error": { "type": "scripted", "message": "scripted failure" } });
        (status, axum::Json(error)).into_response()
    }
}

#[derive(Default)]
pub(crate) struct Ledger {
    /// The first script whose text is in a request answers it.
    pub(crate) scripts: Vec<(String, Value)>,
    pub(crate) requests: Vec<Request>,
    pub(crate) served: Vec<Usage>,
    /// Where every other request was going.
    pub(crate) strays: Vec<String>,
}

type Shared = (&'static dyn Wire, Arc<Mutex<Ledger>>);

pub(crate) struct Model {
    pub(crate) url: String,
    pub(crate) ledger: Arc<Mutex<Ledger>>,
    _runtime: tokio::runtime::Runtime,
}

impl Model {
    pub(crate) fn start(wire: &'static dyn Wire) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let (url, ledger) = (format!("http://{}", listener.local_addr().unwrap()), Arc::default());
        let app = axum::Router::new().fallback(serve).layer(DefaultBodyLimit::disable());
        runtime.spawn(axum::serve(listener, app.with_state((wire, Arc::clone(&ledger)))).into_future());
        Self { url, ledger, _runtime: runtime }
    }
}

async fn serve(State((wire, ledger)): State<Shared>, uri: Uri, headers: HeaderMap, body: Bytes) -> Response {
    if headers.contains_key(header::UPGRADE) {
        // This sends a client that prefers WebSockets straight back to events.
        return StatusCode::UPGRADE_REQUIRED.into_response();
    }
    let body = serde_json::from_slice(&body).ok();
    let Some(request) = body.and_then(|body| wire.request(uri.path(), &headers, body)) else {
        ledger.lock().unwrap().strays.push(uri.to_string());
        return StatusCode::NOT_FOUND.into_response();
    };
    let step = {
        let mut ledger = ledger.lock().unwrap();
        ledger.requests.push(request.clone());
        next_step(&ledger.scripts, &request)
    };
    let step = match step {
        Step::Hang => return std::future::pending().await,
        Step::Status(status) => return wire.failure(StatusCode::from_u16(status).unwrap()),
        Step::Repeat => Step::Say(request.outputs.join("\n")),
        step => step,
    };
    let mut ledger = ledger.lock().unwrap();
    let id = ledger.served.len() + 1;
    // No two replies cost the same, so one that is lost or counted twice shows in the sum.
    let usage = Usage { input: 1000 + id as u64, cached: 300 + 2 * id as u64, output: 50 + 3 * id as u64 };
    ledger.served.push(usage);
    let frame = |event: &Value| match event["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    };
    let events: String = wire.reply(&request, &step, usage, id).iter().map(frame).collect();
    ([(header::CONTENT_TYPE, "text/event-stream")], events).into_response()
}

fn next_step(scripts: &[(String, Value)], request: &Request) -> Step {
    let seen = request.body.to_string();
    let Some((_, script)) = scripts.iter().find(|(text, _)| seen.contains(text)) else { return Step::Status(400) };
    // As a real model would, it learns the skill's folder and the nonce from what it is shown.
    let found =
        |pattern: &str| Regex::new(pattern).unwrap().captures(&seen).map_or("", |it| it.get(1).unwrap().as_str());
    let script = script.to_string().replace("{{nonce}}", found(r"\b(n[0-9a-f]{16})\b"));
    let script = script.replace("\"skill:", &format!("\"{}/", found(r"Read the skill at (\S+)/SKILL\.md")));
    let script: Vec<Step> = serde_json::from_str(&script).unwrap();
    let thread = request.task.as_ref().map_or(Some(&script[..]), |task| subagent_script(&script, task));
    thread.and_then(|steps| steps.get(request.outputs.len())).cloned().unwrap_or_else(|| Step::Say("Done.".into()))
}

fn subagent_script<'a>(script: &'a [Step], task: &str) -> Option<&'a [Step]> {
    script.iter().find_map(|step| match step {
        Step::Delegate { prompt, steps, .. } if task.contains(prompt.trim()) => Some(&steps[..]),
        Step::Delegate { steps, .. } => subagent_script(steps, task),
        _ => None,
    })
}

pub(crate) fn items(value: &Value) -> impl DoubleEndedIterator<Item = &Value> + Clone {
    value.as_array().into_iter().flatten()
}

/// A string, or the strings in a list of content blocks.
pub(crate) fn text(content: &Value) -> String {
    let blocks = items(content).flat_map(|block| [&block["text"], &block["encrypted_content"]]);
    blocks.chain([content]).filter_map(Value::as_str).collect()
}
