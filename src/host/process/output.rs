//! Carries one of a program's output streams to its file.

use std::fs::File;
use std::io::{self, PipeWriter, Write};
use std::path::Path;

use rustix::buffer::spare_capacity;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;

use super::{Exit, MAX_OUTPUT_BYTES, StopWhen};
use crate::host::Secrets;
use crate::host::lines::Splitter;
use crate::host::secrets::Redactor;
use crate::trace::Fault;

const CHUNK_BYTES: usize = 1 << 16;

pub(super) struct Output<'a> {
    pipe: Receiver,
    chunk: Vec<u8>,
    total: usize,
    path: &'a Path,
    file: File,
    redactor: Redactor<'a>,
    stop_when: Option<(StopWhen<'a>, Splitter)>,
    pub(super) is_open: bool,
    /// Why the program should end. A failed write outranks the limit, which outranks `stop_when`.
    pub(super) verdict: Option<Result<Exit, Fault>>,
}

impl<'a> Output<'a> {
    /// With the end of the pipe that the program writes to.
    pub(super) fn new(
        path: &'a Path,
        secrets: &'a Secrets,
        stop_when: Option<StopWhen<'a>>,
    ) -> io::Result<(Self, PipeWriter)> {
        let (reader, writer) = io::pipe()?;
        let output = Self {
            pipe: Receiver::from_owned_fd(reader.into())?,
            chunk: Vec::with_capacity(CHUNK_BYTES),
            total: 0,
            path,
            file: File::create(path)?,
            redactor: secrets.redactor(),
            stop_when: stop_when.map(|stop_when| (stop_when, Splitter::default())),
            is_open: true,
            verdict: None,
        };
        Ok((output, writer))
    }

    /// Moves one chunk. Cancelling it loses nothing.
    pub(super) async fn advance(&mut self) {
        self.is_open = matches!(self.pipe.read_buf(&mut self.chunk).await, Ok(1..));
        self.keep(false);
    }

    /// Takes what is still in the pipe. It does not wait for the pipe to close, which an escaped process could prevent.
    pub(super) fn finish(mut self) -> Option<Result<Exit, Fault>> {
        while self.is_open && self.is_kept() {
            self.is_open = matches!(rustix::io::read(&self.pipe, spare_capacity(&mut self.chunk)), Ok(1..));
            self.keep(false);
        }
        self.keep(true);
        self.verdict
    }

    fn is_kept(&self) -> bool {
        matches!(self.verdict, None | Some(Ok(Exit::Stopped)))
    }

    fn keep(&mut self, is_last: bool) {
        self.total = self.total.saturating_add(self.chunk.len());
        if self.verdict.is_none()
            && let Some((stop_when, splitter)) = &mut self.stop_when
        {
            splitter.feed(&self.chunk, &mut |line| {
                if stop_when(&String::from_utf8_lossy(line)) {
                    self.verdict = Some(Ok(Exit::Stopped));
                }
            });
        }
        if self.is_kept() {
            if self.total > MAX_OUTPUT_BYTES {
                self.verdict = Some(Ok(Exit::TooMuchOutput));
            } else if let Err(error) = self.file.write_all(&self.redactor.pass(&self.chunk, is_last)) {
                self.verdict = Some(Err(Fault::io("write", self.path)(error)));
            }
        }
        self.chunk.clear();
    }
}
