//! Why nothing was learned. A fault is never a pass and never a failure of the skill.

use std::fmt;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Fault {
    pub(crate) cause: Cause,
    pub(crate) message: String,
    /// What to do about it.
    pub(crate) help: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Cause {
    Login,
    Quota,
    RateLimit,
    Overload,
    Crash,
    Timeout,
    Interrupted,
    EmptyAnswer,
    ModelFallback,
    UnfinishedSubagent,
    /// The session ran, but did not test what it was meant to.
    InvalidSession,
    /// A judge or another asked model did not answer in the form it was given.
    MalformedAnswer,
    Canary,
    /// A stated size limit.
    TooLarge,
    SpendCap,
    /// The scenario, the settings or the machine, before any session.
    Setup,
    /// The evidence cannot decide a check.
    Undecided,
}

impl Cause {
    /// The name that reports use, and the usual remedy.
    fn describe(self) -> (&'static str, Option<&'static str>) {
        match self {
            Self::Login => ("login failed", Some("log in with the CLI itself, or set its API key, then rerun")),
            Self::Quota => {
                ("quota used up", Some("wait for the quota to reset or raise it; finished sessions are kept"))
            }
            Self::RateLimit => {
                ("rate limit", Some("lower the host's `concurrency`, or rerun later; finished sessions are kept"))
            }
            Self::Overload => ("provider overloaded", Some("rerun later; finished sessions are kept")),
            Self::Crash => ("crash", Some("read stderr.txt and stream.jsonl in the evidence folder")),
            Self::Timeout => ("timeout", Some("raise the scenario's `timeout`, or narrow its task")),
            Self::Interrupted => ("interrupted", Some("rerun; finished sessions are kept")),
            Self::EmptyAnswer => {
                ("empty answer", Some("read stream.jsonl in the evidence folder for how the session ended"))
            }
            Self::ModelFallback => ("model fallback", Some("set `model` to a full id that your account can use")),
            Self::UnfinishedSubagent => {
                ("unfinished subagent", Some("have the skill wait for every subagent before it answers"))
            }
            Self::InvalidSession => ("invalid session", None),
            Self::MalformedAnswer => ("malformed answer", Some("rerun, or choose a stronger model")),
            Self::Canary => {
                ("canary failed", Some("fix the CLI's sandbox or tools, or set `canary: false` on the host"))
            }
            Self::TooLarge => ("too large", None),
            Self::SpendCap => ("spend cap", None),
            Self::Setup => ("setup", None),
            Self::Undecided => ("undecided", None),
        }
    }

    pub(crate) fn name(self) -> &'static str {
        self.describe().0
    }
}

impl Fault {
    pub(crate) fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, message: message.into(), help: cause.describe().1.map(str::to_owned) }
    }

    pub(crate) fn setup(message: impl Into<String>) -> Self {
        Self::new(Cause::Setup, message)
    }

    pub(crate) fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// For `map_err`: `Fault::io("read", &path)`.
    pub(crate) fn io<'a>(verb: &'a str, path: &'a Path) -> impl Fn(io::Error) -> Self + 'a {
        move |error| {
            let fault = Self::setup(format!("cannot {verb} {}: {error}", path.display()));
            match error.kind() {
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                    fault.help("the disk is full: free some space, as `skilltest prune` does")
                }
                _ => fault,
            }
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.cause {
            Cause::Setup => write!(f, "{}", self.message),
            cause => write!(f, "{}: {}", cause.name(), self.message),
        }
    }
}

impl From<git2::Error> for Fault {
    fn from(error: git2::Error) -> Self {
        Self::setup(format!("git: {}", error.message()))
    }
}
