//! From a recipe to a session. Each kind of host is one [`Adapter`]; every process goes through one supervisor.

mod agents;
mod claude;
mod cli;
mod codex;
mod command;
mod environment;
mod events;
mod executable;
mod failure;
mod gemini;
mod lines;
mod opencode;
mod play;
mod process;
mod scripted;
mod secrets;
mod threads;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub(crate) use play::{Played, Venue, evidence};
pub(crate) use process::{Exit, Scratch, interrupted, listen_for_signals, serve_if_watchdog};
pub(crate) use secrets::Secrets;

use crate::stage::{Entry, Recipe, Skill, Staged};
use crate::suite::{HostSettings, Project, SCRIPTED};
use crate::trace::{Fault, Places, Trace};
use environment::Environment;
use process::Program;

/// The built-in CLIs, by `kind`. A new one is a module and a line here.
const CLIS: &[(&str, &dyn Adapter)] = &[
    ("claude", &claude::Claude),
    ("codex", &codex::Codex),
    ("gemini", &gemini::Gemini),
    ("opencode", &opencode::OpenCode),
];

const CLI_CONCURRENCY: usize = 3;

/// What is particular to one kind of host.
trait Adapter: Sync {
    /// The folder under the session's root in which the host finds skills by itself. It is outside the workspace.
    fn native_skills(&self) -> &'static str {
        Places::SKILLS
    }

    /// Whether its sessions can run commands. A CLI that cannot confine a shell gets none.
    fn has_shell(&self) -> bool {
        true
    }

    /// What shapes this host's sessions besides its settings, such as the user's provider settings or a command's files.
    /// It holds no credential and no path, and needs no installed CLI.
    fn identity(&self, host: &Host) -> Result<String, Fault>;

    /// Credentials to redact that no variable holds, such as the tokens in a login file.
    fn credentials(&self, _host: &Host) -> Vec<String> {
        Vec::new()
    }

    /// Refuses, before any spend, a recipe that this host cannot confine or stage.
    fn accept(&self, _host: &Host, _recipe: &Recipe) -> Result<(), Fault> {
        Ok(())
    }

    /// How to start the session. It may write under the session's root, but not in the workspace.
    fn invocation(&self, launch: &Launch<'_>) -> Result<Invocation, Fault>;

    /// Whether this event on stdout shows that the host loaded the skill under test.
    fn shows_trigger(&self, _host: &Host, _skill: &Skill, _event: &serde_json::Value) -> bool {
        false
    }

    /// Reads the session from the evidence folder, while the session's root still exists. It names the faults that only the
    /// stream can show, such as a failed login, and a crash. Timeouts, interrupts and empty answers are named for it.
    fn read(&self, launch: &Launch<'_>, exit: Exit) -> Result<(Trace, Option<Fault>), Fault>;

    /// Whether the CLI, and not the agent, dropped this new file in the workspace.
    fn is_litter(&self, _path: &str, _entry: &Entry) -> bool {
        false
    }

    /// Whether the CLI, and not the agent, made this call to a shim.
    fn is_own_call(&self, _argv: &[String]) -> bool {
        false
    }
}

/// One session about to start. The workspace, the skills and the shims are on disk, and `setup` has run.
struct Launch<'a> {
    host: &'a Host,
    recipe: &'a Recipe,
    staged: &'a Staged,
    /// Holds [`evidence::STREAM`] and [`evidence::STDERR`]. Whatever else an adapter keeps here goes through `secrets` first.
    evidence: &'a Path,
    /// Folders that the agent must not read: the user's repository and the store.
    private: &'a [PathBuf],
    secrets: &'a Secrets,
}

impl Launch<'_> {
    /// The host's executable, started in the workspace with the prompt on stdin.
    fn program(&self, args: impl Iterator<Item = impl Into<OsString>>, env: Environment) -> Result<Program, Fault> {
        Ok(Program {
            path: self.host.executable()?,
            args: args.map(Into::into).collect(),
            env,
            cwd: self.staged.places.workspace(),
            stdin: self.staged.prompt.clone(),
        })
    }

    fn model(&self) -> Option<&str> {
        self.host.model(self.recipe)
    }
}

#[derive(Default)]
struct Invocation {
    program: Program,
    /// Lines for `.git/info/exclude`.
    git_excludes: &'static [&'static str],
}

pub(crate) struct Host {
    pub(crate) name: String,
    settings: HostSettings,
    /// The project root, from which a relative `bin` or `command` is found.
    root: PathBuf,
    adapter: &'static dyn Adapter,
}

impl Host {
    pub(crate) fn cli_kinds() -> Vec<&'static str> {
        CLIS.iter().map(|(kind, _)| *kind).collect()
    }

    pub(crate) fn new(project: &Project, name: &str) -> Option<Self> {
        let settings = project.settings.host(name)?.clone();
        let adapter: &dyn Adapter = match CLIS.iter().find(|(kind, _)| *kind == settings.kind) {
            Some((_, cli)) => *cli,
            None if settings.kind == SCRIPTED => &scripted::Scripted,
            None => &command::Command,
        };
        Some(Self { name: name.to_owned(), settings, root: project.root.clone(), adapter })
    }

    pub(crate) fn is_scripted(&self) -> bool {
        self.settings.kind == SCRIPTED
    }

    /// Whether it is one of the built-in CLIs.
    pub(crate) fn is_cli(&self) -> bool {
        CLIS.iter().any(|(kind, _)| *kind == self.settings.kind)
    }

    pub(crate) fn wants_canary(&self) -> bool {
        self.is_cli() && self.settings.canary.unwrap_or(true)
    }

    pub(crate) fn concurrency(&self) -> Option<usize> {
        self.settings.concurrency.map(|limit| limit.get() as usize).or(self.is_cli().then_some(CLI_CONCURRENCY))
    }

    pub(crate) fn model<'a>(&'a self, recipe: &'a Recipe) -> Option<&'a str> {
        recipe.model.as_deref().or(self.settings.model.as_deref())
    }

    pub(crate) fn has_shell(&self) -> bool {
        self.adapter.has_shell()
    }

    pub(crate) fn accept(&self, recipe: &Recipe) -> Result<(), Fault> {
        if let Some(key) = recipe.needs_shell.filter(|_| !self.has_shell()) {
            let message = format!("`{key}` needs a shell, and `{}` has none because it cannot confine one", self.name);
            return Err(Fault::setup(message).help("leave this host out of the scenario's `hosts`"));
        }
        self.adapter.accept(self, recipe)
    }

    /// All that this host adds to a session's key, except the model and the CLI's version.
    pub(crate) fn identity(&self) -> Result<String, Fault> {
        // `bin` as written, so that two wrappers of one CLI stay apart, also where neither is installed.
        let program = self.settings.bin.as_ref().map(|bin| format!("{} {bin}", self.settings.kind));
        Ok(serde_json::json!([
            program.as_ref().unwrap_or(&self.settings.kind),
            self.settings.args,
            environment::identity(self),
            self.adapter.identity(self)?
        ])
        .to_string())
    }
}
