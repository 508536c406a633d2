//! Reads what a host printed, in bounded memory however much it is.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use serde_json::Value;

use crate::trace::{Act, Cause, Fault};

pub(super) const MAX_LINE_BYTES: usize = 8 << 20;
pub(super) const MAX_ANSWER_BYTES: usize = 4 << 20;
const MAX_STEPS: usize = 50_000;
const MAX_STEP_BYTES: usize = 16 << 20;

/// Cuts bytes into trimmed, non-blank lines as they arrive.
#[derive(Default)]
pub(super) struct Splitter {
    /// Holds one byte more than the limit of a line that is over it.
    line: Vec<u8>,
    too_long: usize,
}

impl Splitter {
    pub(super) fn feed(&mut self, bytes: &[u8], each: &mut impl FnMut(&[u8])) {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', bytes) {
            self.extend(&bytes[start..end]);
            self.end_line(each);
            start = end + 1;
        }
        self.extend(&bytes[start..]);
    }

    fn extend(&mut self, bytes: &[u8]) {
        self.line.extend_from_slice(&bytes[..bytes.len().min(MAX_LINE_BYTES + 1 - self.line.len())]);
    }

    fn end_line(&mut self, each: &mut impl FnMut(&[u8])) {
        match self.line.trim_ascii() {
            _ if self.line.len() > MAX_LINE_BYTES => self.too_long += 1,
            [] => {}
            line => each(line),
        }
        self.line.clear();
    }
}

/// Visits each non-blank line, and counts those over the line limit instead.
pub(super) fn each_line(path: &Path, mut each: impl FnMut(&[u8])) -> Result<usize, Fault> {
    let mut reader = BufReader::with_capacity(1 << 16, File::open(path).map_err(Fault::io("read", path))?);
    let mut splitter = Splitter::default();
    while let bytes @ [_, ..] = reader.fill_buf().map_err(Fault::io("read", path))? {
        splitter.feed(bytes, &mut each);
        let count = bytes.len();
        reader.consume(count);
    }
    splitter.end_line(&mut each);
    Ok(splitter.too_long)
}

/// Non-blank lines that could not be read. Any of them may have been evidence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Skipped {
    pub(super) too_long: usize,
    pub(super) not_json: usize,
}

pub(super) fn json_object(line: &[u8]) -> Option<Value> {
    line.starts_with(b"{").then(|| serde_json::from_str(&String::from_utf8_lossy(line)).ok())?
}

/// Visits each line that is a JSON object.
pub(super) fn json_lines(path: &Path, mut each: impl FnMut(Value)) -> Result<Skipped, Fault> {
    let mut not_json = 0;
    let too_long = each_line(path, |line| json_object(line).map_or_else(|| not_json += 1, &mut each))?;
    Ok(Skipped { too_long, not_json })
}

/// The last `bytes` of a file, trimmed, to quote in a message. Empty where it cannot be read.
pub(super) fn tail(path: &Path, bytes: usize) -> String {
    let read = || -> io::Result<Vec<u8>> {
        let (mut file, mut end) = (File::open(path)?, Vec::new());
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(bytes as u64)))?;
        file.take(bytes as u64).read_to_end(&mut end)?;
        Ok(end)
    };
    String::from_utf8_lossy(&read().unwrap_or_default()).trim().to_owned()
}

/// Bounds a trace while it is collected: keep a step only if [`Self::admit`] says so, and end with [`Self::finish`].
#[derive(Debug, Default)]
pub(super) struct Budget {
    steps: usize,
    bytes: usize,
}

impl Budget {
    pub(super) fn admit(&mut self, act: &Act) -> bool {
        let optional = |text: &Option<String>| text.as_ref().map_or(0, String::len);
        self.steps += 1;
        self.bytes += match act {
            Act::Read { path } | Act::Search { path } | Act::Loaded { path } | Act::Write { path } => path.len(),
            Act::Command { command, cwd } => command.len() + optional(cwd),
            Act::Shim { argv } => argv.iter().map(String::len).sum(),
            Act::Delegate(delegate) => delegate.agent.len() + optional(&delegate.model) + optional(&delegate.prompt),
            Act::Skill { name } => name.len(),
            Act::Tool { name, input } => name.len() + input.len(),
            Act::Say { text } => text.len(),
        };
        !self.is_spent()
    }

    fn is_spent(&self) -> bool {
        self.steps > MAX_STEPS || self.bytes > MAX_STEP_BYTES
    }

    /// A fault if a step was turned away, or if the answer is over its limit.
    pub(super) fn finish(&self, answer: &str) -> Result<(), Fault> {
        let message = if self.is_spent() {
            format!("the session is over the limit of {MAX_STEPS} steps or {} MiB of them", MAX_STEP_BYTES >> 20)
        } else if answer.len() > MAX_ANSWER_BYTES {
            format!("the answer is over the limit of {} MiB", MAX_ANSWER_BYTES >> 20)
        } else {
            return Ok(());
        };
        Err(Fault::new(Cause::TooLarge, message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_the_same_wherever_the_stream_is_cut() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let bytes: Vec<u8> = (0..random.usize(..40)).map(|_| b"ab \r\n\xff"[random.usize(..6)]).collect();
            let (mut splitter, mut lines) = (Splitter::default(), Vec::new());
            let mut keep = |line: &[u8]| lines.push(line.to_vec());
            bytes.chunks(random.usize(1..9)).for_each(|chunk| splitter.feed(chunk, &mut keep));
            splitter.end_line(&mut keep);
            let whole = bytes.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
            assert_eq!(lines, whole.collect::<Vec<_>>());
        }
    }

    #[test]
    fn unreadable_lines_are_counted_and_the_rest_are_read() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let long = "x".repeat(MAX_LINE_BYTES);
        std::fs::write(&file, format!("{{\"n\":1}}\r\n\nlog\n{{\"n\":\"{long}\"}}\n{{\"n\":\n{{\"n\":2}}")).unwrap();
        let mut numbers = Vec::new();
        let skipped = json_lines(file.path(), |object| numbers.push(object["n"].clone()));
        assert_eq!((skipped, numbers), (Ok(Skipped { too_long: 1, not_json: 2 }), vec![1.into(), 2.into()]));
        assert_eq!(tail(file.path(), 8), "{\"n\":2}");
    }
}
