//! The harness's watchdogs. They are reused, so that a session costs no process but its own.

use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};
use std::{env, io};

use super::watchdog::MARKER;
use crate::host::environment;

/// What this executable may need in order to start. A session can read its parent's environment, so no more is passed.
const LOADER_VARIABLES: [&str; 3] = ["LD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH", "LLVM_PROFILE_FILE"];

pub(super) struct Watchdog {
    pub(super) socket: UnixStream,
    /// It is not waited for until the harness exits, so this id stays its own even if it is killed.
    pub(super) id: u32,
}

struct Pool {
    all: Vec<(Arc<Watchdog>, Child)>,
    idle: Vec<Arc<Watchdog>>,
}

fn pool() -> MutexGuard<'static, Pool> {
    static POOL: Mutex<Pool> = Mutex::new(Pool { all: Vec::new(), idle: Vec::new() });
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn take_idle() -> Option<Arc<Watchdog>> {
    pool().idle.pop()
}

pub(super) fn put_back(watchdog: Arc<Watchdog>) {
    pool().idle.push(watchdog);
}

pub(super) fn start() -> io::Result<Arc<Watchdog>> {
    static AT_EXIT: Once = Once::new();
    // SAFETY: the handler neither unwinds nor exits.
    AT_EXIT.call_once(|| _ = unsafe { libc::atexit(dismiss_all) });

    // This link leads to the running executable even after a rebuild has replaced its file.
    let executable = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { env::current_exe()? };
    let loader = LOADER_VARIABLES.iter().filter_map(|name| environment::inherited().get_key_value(*name));
    let (socket, theirs) = UnixStream::pair()?;
    let child = Command::new(executable)
        .arg0("skilltest")
        .arg(MARKER)
        .env_clear()
        .envs(loader)
        .current_dir("/")
        .stdin(OwnedFd::from(theirs))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    let watchdog = Arc::new(Watchdog { socket, id: child.id() });
    pool().all.push((Arc::clone(&watchdog), child));
    Ok(watchdog)
}

/// So that nothing outlives a harness that exits by itself, not even briefly.
extern "C" fn dismiss_all() {
    let mut pool = pool();
    for (watchdog, _) in &pool.all {
        let _ = watchdog.socket.shutdown(Shutdown::Write);
    }
    for (_, child) in &mut pool.all {
        let _ = child.wait();
    }
}
