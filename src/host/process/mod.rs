//! The one supervisor. Whatever it starts has a deadline, and ends with its whole tree.
//!
//! The harness keeps the deadline and carries the output. A [`watchdog`] starts and ends the processes and owns the folder,
//! because only another process can clean up after SIGKILL.

mod family;
mod output;
mod pool;
mod signals;
#[cfg(test)]
mod tests;
mod watchdog;
mod wire;

use std::ffi::OsString;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;
use std::{env, io};

use rustix::process::Signal;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe::Sender;
use tokio::sync::Mutex;

pub(crate) use signals::{interrupted, listen_for_signals};
pub(crate) use watchdog::serve_if_watchdog;

use super::environment::{self, Environment};
use super::{Secrets, lines};
use crate::trace::{Cause, Fault, Places};
use family::Family;
use output::Output;
use pool::Watchdog;
use wire::{Reply, Request};

/// For each of stdout and stderr.
pub(super) const MAX_OUTPUT_BYTES: usize = 256 << 20;
const TAIL_BYTES: usize = 4000;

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

type StopWhen<'a> = &'a (dyn Fn(&str) -> bool + Sync);

pub(super) struct Watch<'a> {
    pub(super) timeout: Duration,
    /// Files that the output is streamed to, with `secrets` taken out.
    pub(super) stdout: PathBuf,
    pub(super) stderr: PathBuf,
    pub(super) secrets: &'a Secrets,
    /// Sees each line of stdout, and ends the program by returning true.
    pub(super) stop_when: Option<StopWhen<'a>>,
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

/// A private folder outside the user's repository, which holds only a git config.
/// It is removed on drop, and also when the harness is killed.
pub(crate) struct Scratch {
    path: PathBuf,
    watchdog: Arc<Watchdog>,
    /// A watchdog runs one program at a time.
    turn: Mutex<()>,
}

impl Scratch {
    pub(crate) async fn new() -> Result<Self, Fault> {
        // One that was idle may have been killed since.
        while let Some(idle) = pool::take_idle() {
            if let Ok(opened) = Self::open(idle).await {
                return opened;
            }
        }
        Self::open(pool::start().map_err(lost)?).await.map_err(lost)?
    }

    /// The outer error is the watchdog's.
    async fn open(watchdog: Arc<Watchdog>) -> io::Result<Result<Self, Fault>> {
        let (mut scratch, parent) = (Self { path: PathBuf::new(), watchdog, turn: Mutex::new(()) }, env::temp_dir());
        scratch.tell(&Request::Open(std::path::absolute(&parent)?.into()))?;
        Ok(match wire::next(&scratch.watchdog.socket).await?.0 {
            Reply::Opened(path) => {
                scratch.path = path.into();
                environment::write_git_config(&scratch.path).map(|()| scratch)
            }
            reply => Err(Fault::io("write in the temporary folder", &parent)(reply.into())),
        })
    }

    /// Absolute, with no symlink on the way.
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    fn tell(&self, request: &Request) -> io::Result<()> {
        wire::send(&self.watchdog.socket, request, &[])
    }

    /// When it returns or is dropped, no process of the program is left.
    pub(super) async fn run(&self, program: &Program, watch: Watch<'_>) -> Result<Exit, Fault> {
        let _turn = self.turn.lock().await;
        let open = |path, stop_when| Output::new(path, watch.secrets, stop_when).map_err(Fault::io("write", path));
        let ((mut stdout, out), (mut stderr, err)) =
            (open(&watch.stdout, watch.stop_when)?, open(&watch.stderr, None)?);
        if interrupted() {
            return Ok(Exit::Interrupted);
        }
        let cannot_start = Fault::io("start", &program.path);
        let (input, stdin) = io::pipe().map_err(&cannot_start)?;
        let mut stdin = Sender::from_owned_fd(stdin.into()).map_err(&cannot_start)?;
        let request = Request::Run {
            path: program.path.clone().into(),
            args: program.args.clone(),
            env: program.env.clone().into_iter().collect(),
            cwd: program.cwd.clone().into(),
        };
        wire::send(&self.watchdog.socket, &request, &[input.as_fd(), out.as_fd(), err.as_fd()]).map_err(lost)?;
        drop((input, out, err));
        let mut unfinished = Unfinished(Some(self));

        // A program may well end without reading its input.
        let mut feed = pin!(async move { drop(stdin.write_all(program.stdin.as_bytes()).await) });
        let mut reply = pin!(wire::next::<Reply>(&self.watchdog.socket));
        let (mut deadline, mut interruption) = (pin!(tokio::time::sleep(watch.timeout)), pin!(signals::interruption()));
        let (mut is_fed, mut is_stopping, mut cut_short) = (false, false, None);
        let reply = loop {
            tokio::select! {
                reply = &mut reply => break reply,
                () = &mut feed, if !is_fed => is_fed = true,
                () = stdout.advance(), if stdout.is_open => {}
                () = stderr.advance(), if stderr.is_open => {}
                () = &mut deadline, if !is_stopping => cut_short = Some(Exit::TimedOut),
                () = &mut interruption, if !is_stopping => cut_short = Some(Exit::Interrupted),
            }
            if !is_stopping && (cut_short.is_some() || stdout.verdict.is_some() || stderr.verdict.is_some()) {
                is_stopping = true;
                // If the watchdog is gone, the reply says so.
                let _ = self.tell(&Request::Stop);
            }
        };
        let verdicts = [stderr.finish(), stdout.finish()];
        let reply = reply.map_err(lost)?.0;
        unfinished.0 = None;

        let Reply::Ended(status) = reply else { return Err(start_failure(program, reply.into())) };
        let [stderr, stdout] = verdicts.map(Option::transpose);
        let by_itself = status
            .map(ExitStatus::from_raw)
            .and_then(|status| status.code().map(Exit::Code).or(status.signal().map(Exit::Signal)));
        // A program that ended just before its deadline has finished, however long its leftovers took to end.
        let cut_short = cut_short.filter(|_| by_itself.is_none());
        Ok(cut_short.or(stderr?).or(stdout?).or(by_itself).unwrap_or(Exit::Stopped))
    }

    /// Runs a scenario's own command, such as `setup`, in this folder's workspace with a cleared environment.
    /// Gives how it ended and the tail of what it printed.
    pub(crate) async fn shell(&self, command: &str, timeout: Duration) -> Result<(Exit, String), Fault> {
        let program = Program {
            path: "/bin/sh".into(),
            args: vec!["-c".into(), format!("exec 2>&1; {command}").into()],
            env: environment::with_throwaway_home(&self.path)?,
            cwd: self.path.join(Places::WORKSPACE),
            stdin: String::new(),
        };
        // A syntax error comes before the redirection.
        let (exit, tails) = self.capture(&program, timeout, &Secrets::of_harness()).await?;
        Ok((exit, tails.concat()))
    }

    /// Gives the tails of stdout and stderr.
    pub(super) async fn capture(
        &self,
        program: &Program,
        timeout: Duration,
        secrets: &Secrets,
    ) -> Result<(Exit, [String; 2]), Fault> {
        let files = ["stdout", "stderr"].map(|name| self.path.join(name));
        let [stdout, stderr] = files.clone();
        let exit = self.run(program, Watch { timeout, stdout, stderr, secrets, stop_when: None }).await?;
        Ok((exit, files.map(|file| lines::tail(&file, TAIL_BYTES))))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let close = || {
            self.tell(&Request::Close)?;
            // The answer to a cancelled `open` may come first.
            while !matches!(wire::receive(&self.watchdog.socket)?.0, Reply::Closed) {}
            io::Result::Ok(())
        };
        if close().is_ok() {
            return pool::put_back(Arc::clone(&self.watchdog));
        }
        // Someone killed the watchdog, so its work falls to the harness.
        Family::of(self.watchdog.id).signal(Signal::KILL);
        watchdog::remove_folder(&self.path);
    }
}

/// Ends the program of a run that is dropped half way.
struct Unfinished<'a>(Option<&'a Scratch>);

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        if let Some(scratch) = self.0 {
            let _ = scratch.tell(&Request::Stop).and_then(|()| wire::receive::<Reply>(&scratch.watchdog.socket));
        }
    }
}

impl From<Reply> for io::Error {
    fn from(reply: Reply) -> Self {
        Self::from_raw_os_error(if let Reply::Failed(number) = reply { number } else { libc::EPROTO })
    }
}

fn lost(error: io::Error) -> Fault {
    if interrupted() {
        return Fault::new(Cause::Interrupted, "the run was stopped");
    }
    Fault::setup(format!("the watchdog process that supervises a session failed or was killed: {error}"))
}

fn start_failure(program: &Program, error: io::Error) -> Fault {
    let is_script_flaw = matches!(error.raw_os_error(), Some(libc::ENOEXEC | libc::ENOENT)) && program.cwd.is_dir();
    let fault = Fault::io("start", &program.path)(error);
    if is_script_flaw {
        fault.help("a script needs a first line such as `#!/bin/sh` that names an installed program")
    } else {
        fault
    }
}
