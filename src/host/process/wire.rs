//! What the harness and a watchdog say to each other over their socket.

use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// Room for stdin, stdout and stderr.
const FD_SPACE: usize = rustix::cmsg_space!(ScmRights(3));

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// Makes a private folder in this one. Answered by `Opened` or `Failed`.
    Open(OsString),
    /// Comes with the program's stdin, stdout and stderr. Answered by `Failed`, or by `Ended` once its whole tree is gone.
    Run { path: OsString, args: Vec<OsString>, env: Vec<(String, OsString)>, cwd: OsString },
    /// Ends the program, if one is running. It has no answer of its own.
    Stop,
    /// Removes the folder. Answered by `Closed`.
    Close,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    Opened(OsString),
    /// With the raw wait status, or none where the program had to be stopped.
    Ended(Option<i32>),
    Closed,
    /// With the error number.
    Failed(i32),
}

/// A length, which carries the descriptors, and then JSON.
pub(super) fn send(mut socket: &UnixStream, message: &impl Serialize, fds: &[BorrowedFd<'_>]) -> io::Result<()> {
    let body = serde_json::to_vec(message)?;
    let frame = [&body.len().to_ne_bytes()[..], &body].concat();
    let mut space = [MaybeUninit::uninit(); FD_SPACE];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !fds.is_empty() {
        control.push(SendAncillaryMessage::ScmRights(fds));
    }
    let sent =
        retry_on_intr(|| rustix::net::sendmsg(socket, &[IoSlice::new(&frame)], &mut control, SendFlags::empty()))?;
    socket.write_all(&frame[sent..])
}

/// Blocks until a whole message is there.
pub(super) fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<(T, Vec<OwnedFd>)> {
    let (mut length, mut space) = ([0; size_of::<usize>()], [MaybeUninit::uninit(); FD_SPACE]);
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let received = retry_on_intr(|| {
        rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut length)], &mut control, RecvFlags::empty())
    })?;
    let mut fds = Vec::new();
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(rights) = message {
            fds.extend(rights);
        }
    }
    fds.iter().try_for_each(|fd| fcntl_setfd(fd, FdFlags::CLOEXEC))?;
    socket.read_exact(&mut length[received.bytes..])?;
    let mut body = vec![0; usize::from_ne_bytes(length)];
    socket.read_exact(&mut body)?;
    Ok((serde_json::from_slice(&body)?, fds))
}

/// Waits for a message without blocking the thread. Cancelling it loses nothing.
pub(super) async fn next<T: DeserializeOwned>(socket: &UnixStream) -> io::Result<(T, Vec<OwnedFd>)> {
    // SAFETY: the borrow keeps the descriptor open.
    let watched = unsafe { AsyncFd::register_with_interest(socket.as_fd(), Interest::READABLE) }?;
    drop(watched.readable().await?);
    receive(socket)
}
