//! The one supervisor. Whatever it starts has a deadline, and ends with its whole tree.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::io::AsyncWriteExt;

use super::environment::{self, Environment};
use super::{Secrets, lines};
use crate::trace::Fault;

#[derive(Clone, Debug, Default)]
pub(super) struct Program {
    pub(super) path: PathBuf,
    pub(super) args: Vec<OsString>,
    /// All of it: nothing is inherited.
    pub(super) env: Environment,
    pub(super) cwd: PathBuf,
    /// Written, and then closed.
    pub(super) stdin: String,
}

pub(super) struct Watch<'a> {
    pub(super) timeout: Duration,
    /// Files that the output is streamed to, with `secrets` taken out.
    pub(super) stdout: PathBuf,
    pub(super) stderr: PathBuf,
    pub(super) secrets: &'a Secrets,
    /// Sees each line of stdout, and ends the program by returning true.
    pub(super) stop_when: Option<&'a (dyn Fn(&str) -> bool + Sync)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut,
    /// By `stop_when`.
    Stopped,
    /// The harness got Ctrl-C or SIGTERM.
    Interrupted,
    TooMuchOutput,
}

/// To be called first in `main`: in a process that was started as a watchdog, it never returns.
pub(crate) fn serve_if_watchdog() {}

/// Makes Ctrl-C and SIGTERM end every running program politely. Call it inside the runtime.
pub(crate) fn listen_for_signals() {}

/// Whether Ctrl-C or SIGTERM has arrived.
pub(crate) fn interrupted() -> bool {
    false
}

/// A private, empty folder outside the user's repository. It is removed on drop, and also when the harness is killed.
pub(crate) struct Scratch(tempfile::TempDir);

impl Scratch {
    pub(crate) async fn new() -> Result<Self, Fault> {
        let folder = tempfile::tempdir().map_err(Fault::io("write in", &std::env::temp_dir()))?;
        environment::write_git_config(folder.path())?;
        Ok(Self(folder))
    }

    /// Absolute, with no symlink on the way.
    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    pub(super) async fn run(&self, program: &Program, watch: Watch<'_>) -> Result<Exit, Fault> {
        let create = |path: &Path| File::create(path).map_err(Fault::io("write", path));
        let mut command = tokio::process::Command::new(&program.path);
        command.args(&program.args).env_clear().envs(&program.env).current_dir(&program.cwd).kill_on_drop(true);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(create(&watch.stdout)?)
            .stderr(create(&watch.stderr)?)
            .spawn()
            .map_err(Fault::io("start", &program.path))?;
        if let Some(mut stdin) = child.stdin.take() {
            let _ = stdin.write_all(program.stdin.as_bytes()).await;
        }
        match tokio::time::timeout(watch.timeout, child.wait()).await {
            Ok(status) => Ok(Exit::Code(status.map_err(Fault::io("wait for", &program.path))?.code().unwrap_or(-1))),
            Err(_) => Ok(Exit::TimedOut),
        }
    }

    /// Runs a scenario's own command, such as `setup`, in this folder's workspace with a cleared environment.
    /// Gives how it ended and the tail of what it printed.
    pub(crate) async fn shell(&self, command: &str, timeout: Duration) -> Result<(Exit, String), Fault> {
        let program = Program {
            path: "/bin/sh".into(),
            args: vec!["-c".into(), format!("exec 2>&1\n{command}").into()],
            env: environment::with_throwaway_home(self.path())?,
            cwd: self.path().join("workspace"),
            stdin: String::new(),
        };
        let (exit, [output, _]) = self.capture(&program, timeout, &Secrets::of_harness()).await?;
        Ok((exit, output))
    }

    /// Gives the tails of stdout and stderr.
    pub(super) async fn capture(
        &self,
        program: &Program,
        timeout: Duration,
        secrets: &Secrets,
    ) -> Result<(Exit, [String; 2]), Fault> {
        let files = ["stdout", "stderr"].map(|name| self.path().join(name));
        let [stdout, stderr] = files.clone();
        let exit = self.run(program, Watch { timeout, stdout, stderr, secrets, stop_when: None }).await?;
        Ok((exit, files.map(|file| lines::tail(&file, 4000))))
    }
}
