//! The watchdog: this executable run again, in a session of its own, so that it outlives whatever kills the harness.
//! It owns one scratch folder at a time and is the parent of its programs. When its socket closes, it ends and removes them.

use std::fs::{self, Permissions};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, io, process};

use rustix::process::{Pid, Signal, WaitOptions};
use tokio::signal::unix::{self, SignalKind};
use tokio::time::{Instant, sleep, timeout_at};

use super::family::Family;
use super::wire::{self, Reply, Request};

pub(super) const MARKER: &str = "--serve-as-watchdog";

/// For the program to print its usage.
const AFTER_INT: Duration = Duration::from_secs(2);
/// For a `tee` or the like to pass on the last output of a program that has exited.
const AFTER_EXIT: Duration = Duration::from_millis(250);
const AFTER_TERM: Duration = Duration::from_secs(1);
const KILL_ROUNDS: usize = 100;
const TICK: Duration = Duration::from_millis(50);

/// On Linux every orphan below the watchdog becomes its child. macOS has no such thing, so there it has to keep looking.
const ADOPTS_ORPHANS: bool = cfg!(target_os = "linux");
const LOOK_EVERY: Duration = Duration::from_millis(500);

/// To be called first in `main`: in a process that was started as a watchdog, it never returns.
pub(crate) fn serve_if_watchdog() {
    if env::args_os().nth(1).is_some_and(|first| first == MARKER) {
        let runtime = detach().and_then(|()| tokio::runtime::Builder::new_current_thread().enable_all().build());
        process::exit(runtime.and_then(|runtime| runtime.block_on(serve())).is_err().into());
    }
}

fn detach() -> io::Result<()> {
    rustix::process::setsid()?;
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    // Whatever the harness inherited, such as a caller's pipe or lock, must reach no session.
    let open = fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open: Vec<i32> = open.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for fd in open.into_iter().filter(|fd| *fd > 2) {
        // SAFETY: `main` has only just begun, so nothing in this process owns a descriptor.
        unsafe { libc::close(fd) };
    }
    Ok(())
}

async fn serve() -> io::Result<()> {
    // Caught rather than ignored, which programs would inherit. Only the harness decides when a session ends.
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        drop(unix::signal(kind)?);
    }
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (mut child_ended, mut folder) = (unix::signal(SignalKind::child())?, None);
    while let Ok((request, fds)) = wire::receive(&socket) {
        let reply = match request {
            Request::Open(parent) => {
                make_folder(parent.as_ref()).map(|made| Reply::Opened(folder.insert(made).as_os_str().into()))
            }
            Request::Run { path, args, env, cwd } => {
                let mut command = Command::new(path);
                command.args(args).env_clear().envs(env).current_dir(cwd);
                match Running::start(command, fds, &mut child_ended) {
                    Ok(running) => Ok(Reply::Ended(running.supervise(&socket).await)),
                    Err(error) => Err(error),
                }
            }
            Request::Stop => continue,
            Request::Close => {
                folder.take().as_deref().map(remove_folder);
                Ok(Reply::Closed)
            }
        };
        let reply = reply.unwrap_or_else(|error| Reply::Failed(error.raw_os_error().unwrap_or(libc::EINVAL)));
        if wire::send(&socket, &reply, &[]).is_err() {
            break;
        }
    }
    folder.as_deref().map(remove_folder);
    Ok(())
}

fn make_folder(parent: &Path) -> io::Result<PathBuf> {
    let path = parent.canonicalize()?.join(format!("st{:010x}", getrandom::u64().map_err(io::Error::other)? >> 24));
    fs::DirBuilder::new().mode(0o700).create(&path)?;
    Ok(path)
}

/// As much as can be removed, read-only folders included.
pub(super) fn remove_folder(root: &Path) {
    if fs::remove_dir_all(root).is_ok() {
        return;
    }
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        if folder.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            let _ = fs::set_permissions(&folder, Permissions::from_mode(0o700));
            folders.extend(fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.path()));
        }
    }
    let _ = fs::remove_dir_all(root);
}

struct Running<'a> {
    /// Also the id of its process group, which is safe to signal until it has a `status`.
    program: Pid,
    status: Option<i32>,
    family: Family,
    child_ended: &'a mut unix::Signal,
}

impl<'a> Running<'a> {
    fn start(mut command: Command, fds: Vec<OwnedFd>, child_ended: &'a mut unix::Signal) -> io::Result<Self> {
        let [stdin, stdout, stderr] = fds.try_into().map_err(|_| io::Error::from_raw_os_error(libc::EMFILE))?;
        let program = Pid::from_child(&command.stdin(stdin).stdout(stdout).stderr(stderr).process_group(0).spawn()?);
        Ok(Self { program, status: None, family: Family::of(process::id()), child_ended })
    }

    /// Returns once the whole tree is gone, with the wait status of a program that ended by itself.
    async fn supervise(mut self, socket: &UnixStream) -> Option<i32> {
        let is_awaited = loop {
            tokio::select! {
                _ = self.child_ended.recv() => drop(self.reap()),
                request = wire::next::<Request>(socket) => break request.is_ok(),
                () = sleep(LOOK_EVERY), if !ADOPTS_ORPHANS => drop(self.family.look()),
            }
            if self.status.is_some() {
                break true;
            }
        };
        let has_ended = self.has_ended();
        let status = self.status;
        if !has_ended && is_awaited {
            if !ADOPTS_ORPHANS {
                self.family.look();
            }
            let _ = rustix::process::kill_process_group(self.program, Signal::INT);
            self.wait(AFTER_INT, Self::has_ended).await;
        }
        let mut is_gone = self.wait(if is_awaited { AFTER_EXIT } else { Duration::ZERO }, Self::is_gone).await;
        // A process may fork between a look and its signal, so one round of KILL is not enough.
        let mut rounds = [(Signal::TERM, AFTER_TERM)].into_iter().chain([(Signal::KILL, TICK); KILL_ROUNDS]);
        while !is_gone && let Some((signal, grace)) = rounds.next() {
            if self.status.is_none() && signal == Signal::KILL {
                let _ = rustix::process::kill_process_group(self.program, signal);
            }
            self.family.signal(signal);
            is_gone = self.wait(grace, Self::is_gone).await;
        }
        status
    }

    /// Whether `holds` came true in time.
    async fn wait(&mut self, limit: Duration, holds: fn(&mut Self) -> bool) -> bool {
        let deadline = Instant::now() + limit;
        while !holds(self) {
            if Instant::now() >= deadline {
                return false;
            }
            let _ = timeout_at(deadline.min(Instant::now() + TICK), self.child_ended.recv()).await;
        }
        true
    }

    /// Collects the children that have ended, and tells whether any is left.
    fn reap(&mut self) -> bool {
        loop {
            match rustix::process::wait(WaitOptions::NOHANG) {
                Ok(Some((id, status))) if id == self.program && self.status.is_none() => {
                    self.status = Some(status.as_raw())
                }
                Ok(Some(_)) => {}
                waited => return waited.is_ok(),
            }
        }
    }

    fn has_ended(&mut self) -> bool {
        self.reap();
        self.status.is_some()
    }

    fn is_gone(&mut self) -> bool {
        !self.reap() && (ADOPTS_ORPHANS || !self.family.look())
    }
}
