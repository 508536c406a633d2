//! Ctrl-C and SIGTERM, in the harness.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;

/// `timeout` and other wrappers deliver one signal twice: to the process, and to its group.
const ECHO: Duration = Duration::from_millis(50);

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static ARRIVED: Notify = Notify::const_new();

/// Makes Ctrl-C and SIGTERM end every running program politely, and a further Ctrl-C end the harness at once.
/// Call it inside the runtime.
pub(crate) fn listen_for_signals() {
    // Where a handler cannot be set the signal ends the harness, and the watchdogs clean up.
    let (Ok(mut interrupt), Ok(mut terminate)) = (signal(SignalKind::interrupt()), signal(SignalKind::terminate()))
    else {
        return;
    };
    let is_second = Arc::new(AtomicBool::new(false));
    let _ = flag::register_conditional_shutdown(SIGINT, 128 + SIGINT, Arc::clone(&is_second));
    // Set in the handler itself, so that no session starts while the runtime is too busy to notice.
    let _ = [SIGINT, SIGTERM].map(|signal| flag::register(signal, Arc::clone(&INTERRUPTED)));
    tokio::spawn(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        INTERRUPTED.store(true, Ordering::SeqCst);
        ARRIVED.notify_waiters();
        tokio::time::sleep(ECHO).await;
        is_second.store(true, Ordering::SeqCst);
    });
}

/// Whether Ctrl-C or SIGTERM has arrived.
pub(crate) fn interrupted() -> bool {
    INTERRUPTED.load(Ordering::SeqCst)
}

/// Waits for Ctrl-C or SIGTERM.
pub(super) async fn interruption() {
    let arrived = ARRIVED.notified();
    if !interrupted() {
        arrived.await;
    }
}
