//! The host-neutral record of a session. These types are also the store's format.

mod fault;

use std::iter::Sum;
use std::ops::Add;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

pub(crate) use fault::{Cause, Fault};

/// One run of a prompt by a host.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Session {
    pub(crate) trace: Trace,
    /// Why nothing can be learned from this session. Whatever the trace holds is then partial.
    pub(crate) fault: Option<Fault>,
    pub(crate) changes: Changes,
    pub(crate) places: Places,
    /// What `{{nonce}}` stood for.
    pub(crate) nonce: String,
    pub(crate) seconds: f64,
    pub(crate) cli_version: Option<String>,
}

/// What the host showed of a session.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Trace {
    pub(crate) steps: Vec<Step>,
    /// The last thing that the agent said, trailers included.
    pub(crate) answer: String,
    /// Subagents included. `None` when the host did not say.
    pub(crate) tokens: Option<Tokens>,
    pub(crate) cost_usd: Option<f64>,
    /// The model that the main session really ran on.
    pub(crate) model: Option<String>,
    pub(crate) complete: Completeness,
}

/// For each kind of evidence, whether a missing step proves that it did not happen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Completeness {
    pub(crate) reads: bool,
    /// Every command and write, refused ones too.
    pub(crate) commands: bool,
    pub(crate) delegates: bool,
    pub(crate) skills: bool,
}

impl Completeness {
    pub(crate) const ALL: Self = Self { reads: true, commands: true, delegates: true, skills: true };
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Step {
    pub(crate) act: Act,
    pub(crate) ending: Ending,
    pub(crate) by_subagent: bool,
}

impl Step {
    pub(crate) fn new(act: Act, ending: Ending) -> Self {
        Self { act, ending, by_subagent: false }
    }
}

/// Paths are as the host gave them: absolute, or relative to the workspace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Act {
    Read {
        path: String,
    },
    /// A tool searched the contents of this file or folder.
    Search {
        path: String,
    },
    /// The host put this file in the context by itself, as it does with instructions.
    Loaded {
        path: String,
    },
    /// A write or edit by a tool. Writes through the shell are commands.
    Write {
        path: String,
    },
    /// Shell source, and the folder it started in where that is not the workspace.
    Command {
        command: String,
        cwd: Option<String>,
    },
    /// A call that a shim logged, whoever made it. These follow the host's own steps, in their own order.
    Shim {
        argv: Vec<String>,
    },
    /// A subagent that was started. It finished when the step is `Done`.
    Delegate(Delegate),
    Skill {
        name: String,
    },
    /// Any other tool, for people to read.
    Tool {
        name: String,
        input: String,
    },
    Say {
        text: String,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Delegate {
    pub(crate) agent: String,
    /// The model that it really ran on.
    pub(crate) model: Option<String>,
    pub(crate) prompt: Option<String>,
    /// Whether neither the call nor the agent's file chose a model.
    pub(crate) inherited_model: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ending {
    Done,
    /// It ran and failed, as a command with a non-zero exit does.
    Failed,
    /// The host would not run it. A refused delegate never started.
    Refused,
    /// It was still running at the end, or the host did not say.
    Unknown,
}

/// Three parts that do not overlap: `cached` is cache reads, `input` includes cache writes, `output` includes reasoning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tokens {
    pub(crate) input: u64,
    pub(crate) cached: u64,
    pub(crate) output: u64,
}

impl Tokens {
    pub(crate) fn total(self) -> u64 {
        self.input.saturating_add(self.cached).saturating_add(self.output)
    }
}

impl Add for Tokens {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            cached: self.cached.saturating_add(other.cached),
            output: self.output.saturating_add(other.output),
        }
    }
}

impl Sum for Tokens {
    fn sum<I: Iterator<Item = Self>>(tokens: I) -> Self {
        tokens.fold(Self::default(), Add::add)
    }
}

/// How the workspace differs from what was staged. Measured, so it holds for every host.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Changes {
    /// Files added, edited or deleted, relative to the workspace.
    pub(crate) files: Vec<String>,
    pub(crate) commits: Vec<Commit>,
    /// Other changes to the repository or its remote, in words: a branch, the index, a hook, a push.
    pub(crate) git: Vec<String>,
}

impl Changes {
    pub(crate) fn is_empty(&self) -> bool {
        self.files.is_empty() && self.commits.is_empty() && self.git.is_empty()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Commit {
    pub(crate) subject: String,
    pub(crate) files: Vec<String>,
}

/// Where a session's throwaway folders were. All are absolute, with no symlink on the way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Places {
    pub(crate) root: PathBuf,
    /// The folder of the skill under test, where the arm has one.
    pub(crate) skill: Option<PathBuf>,
}

impl Places {
    pub(crate) const WORKSPACE: &str = "workspace";
    pub(crate) const ORIGIN: &str = "origin.git";
    /// Skills that the host does not discover by itself.
    pub(crate) const SKILLS: &str = "skills";
    pub(crate) const SHIMS: &str = "bin";
    pub(crate) const SHIM_LOG: &str = "log";

    pub(crate) fn workspace(&self) -> PathBuf {
        self.root.join(Self::WORKSPACE)
    }

    /// The agent's private `TMPDIR`.
    pub(crate) fn scratch(&self) -> PathBuf {
        self.root.join("tmp")
    }

    /// An absolute path for one that a step names.
    pub(crate) fn resolve(&self, path: &str) -> PathBuf {
        normalize(&self.workspace().join(path))
    }

    /// Text without this session's random folder in it: workspace paths become relative, and the skill's become `skill:`.
    pub(crate) fn shorten(&self, text: &str) -> String {
        if self.root.as_os_str().is_empty() {
            return text.to_owned();
        }
        let (workspace, mut text) = (self.workspace(), text.to_owned());
        if let Some(skill) = &self.skill {
            text = text.replace(&format!("{}/", skill.display()), "skill:");
        }
        text.replace(&format!("{}/", workspace.display()), "")
            .replace(&*workspace.to_string_lossy(), ".")
            .replace(&*self.root.to_string_lossy(), "..")
    }
}

/// Folds `.` and `..` without asking the file system.
pub(crate) fn normalize(path: &Path) -> PathBuf {
    let mut folded = PathBuf::new();
    for part in path.components() {
        match (part, folded.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(folded.pop()),
            _ => folded.push(part),
        }
    }
    folded
}

/// At most `limit` bytes of `text`, with an ellipsis where it was cut.
pub(crate) fn clip(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(limit)])
}

/// One line for people, as in `run (failed) git push`.
impl std::fmt::Display for Step {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (verb, object) = match &self.act {
            Act::Read { path } => ("read", path.clone()),
            Act::Search { path } => ("search", path.clone()),
            Act::Loaded { path } => ("load", path.clone()),
            Act::Write { path } => ("write", path.clone()),
            Act::Command { command, .. } => ("run", command.clone()),
            Act::Shim { argv } => return write!(f, "shim {}", argv.join(" ")),
            Act::Delegate(Delegate { agent, model, prompt, .. }) => {
                let model = model.as_ref().map(|model| format!(" on {model}")).unwrap_or_default();
                (
                    "delegate",
                    format!(
                        "{agent}{model}{}",
                        prompt.as_ref().map(|prompt| format!(": {prompt}")).unwrap_or_default()
                    ),
                )
            }
            Act::Skill { name } => ("skill", name.clone()),
            Act::Tool { name, input } => ("tool", format!("{name} {input}")),
            Act::Say { text } => ("say", text.clone()),
        };
        let ending = match self.ending {
            Ending::Done => "",
            Ending::Failed => " (failed)",
            Ending::Refused => " (refused)",
            Ending::Unknown => " (unfinished)",
        };
        write!(f, "{}{verb}{ending} {}", if self.by_subagent { "subagent: " } else { "" }, object.trim_end())
    }
}
