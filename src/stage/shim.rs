//! Small scripts, first on the session's PATH, that answer some commands, log every call and pass the rest through.

use std::fs::File;
use std::io::Read;

use indexmap::IndexMap;

use super::tree::{Entry, Kind, Tree};
use crate::suite::Shim;
use crate::trace::Places;

const MAX_LOG_BYTES: u64 = 16 << 20;

fn log(places: &Places) -> std::path::PathBuf {
    places.root.join(Places::SHIM_LOG).join("calls")
}

/// One shell word.
pub(crate) fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

pub(super) fn scripts(shims: &[Shim], places: &Places) -> Tree {
    let mut answers = IndexMap::<&str, String>::new();
    for shim in shims {
        let mut words = shim.words.split_whitespace();
        let program = words.next().unwrap_or_default();
        let rest = quote(&words.map(|word| format!("{word} ")).collect::<String>());
        let (stdout, stderr, exit) = (quote(&shim.stdout), quote(&shim.stderr), shim.exit);
        let answer = format!(
            "for call in \"$* \" \"$bare \"; do case $call in {rest}*) printf %s {stdout}; printf %s {stderr} >&2; exit {exit};; esac; done\n"
        );
        answers.entry(program).or_default().push_str(&answer);
    }
    let (log, folder) =
        (quote(&log(places).to_string_lossy()), quote(&places.root.join(Places::SHIMS).to_string_lossy()));
    let script = |(program, answers): (&str, String)| {
        let name = quote(program);
        let text = format!(
            r#"#!/bin/sh
printf '%s\000' "$#" {name} "$@" >>{log}
# `git -C dir push` is still `git push`.
skip_options() {{
  while [ $# -gt 1 ]; do case $1 in -C|-c|-R|--repo) shift 2;; -*) shift;; *) break;; esac; done
  bare=$*
}}
skip_options "$@"
{answers}IFS=:
set -f
for folder in $PATH; do
  [ "$folder" != {folder} ] && [ -f "$folder"/{name} ] && [ -x "$folder"/{name} ] && exec "$folder"/{name} "$@"
done
printf '%s: command not found\n' {name} >&2
exit 127
"#
        );
        (format!("{}/{program}", Places::SHIMS), Entry::new(Kind::Executable, text))
    };
    let log_folder = (!shims.is_empty()).then(|| (Places::SHIM_LOG.to_owned(), Entry::new(Kind::EmptyFolder, "")));
    answers.into_iter().map(script).chain(log_folder).collect()
}

/// The arguments of each logged call, the program first.
pub(crate) fn logged_calls(places: &Places, redact: &impl Fn(&[u8]) -> Option<Vec<u8>>) -> Vec<Vec<String>> {
    let (path, mut bytes) = (log(places), Vec::new());
    // The agent can write here, so it may have left a link or a pipe. No log means no call.
    if path.symlink_metadata().is_ok_and(|found| found.is_file()) {
        let _ = File::open(&path).and_then(|file| file.take(MAX_LOG_BYTES).read_to_end(&mut bytes));
    }
    let bytes = redact(&bytes).unwrap_or(bytes);
    let text = String::from_utf8_lossy(&bytes);
    let (mut fields, mut calls) = (text.split('\0'), Vec::new());
    while let Some(count) = fields.next().and_then(|count| count.parse::<u32>().ok()) {
        calls.push(fields.by_ref().take(count as usize + 1).map(str::to_owned).collect());
    }
    calls
}
