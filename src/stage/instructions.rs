//! A CLAUDE.md or AGENTS.md, with the files that it `@`-includes.

use std::collections::VecDeque;
use std::path::Path;

use pulldown_cmark::{Event, Parser, Tag, TagEnd, TextMergeStream};

use super::tree::{Entry, Tree};
use crate::trace::{Fault, normalize};

/// Claude Code follows includes this deep.
const MAX_HOPS: usize = 5;

#[derive(Clone, Debug)]
pub(crate) struct Instructions {
    /// `CLAUDE.md` or `AGENTS.md`. A file with any other name is staged as `CLAUDE.md`.
    pub(crate) name: &'static str,
    /// The file and its includes, by their paths in the workspace. They are in its first commit.
    pub(crate) files: Tree,
}

impl Instructions {
    /// `read` takes a path from the project root.
    pub(crate) fn gather(
        path: &str,
        mut read: impl FnMut(&str) -> Result<Option<Entry>, Fault>,
    ) -> Result<Option<Self>, Fault> {
        let Some(entry) = read(path)? else { return Ok(None) };
        let name = if Path::new(path).ends_with("AGENTS.md") { "AGENTS.md" } else { "CLAUDE.md" };
        let mut files = Tree::default();
        let mut pending = VecDeque::from([(name.to_owned(), entry, 0)]);
        while let Some((staged_as, entry, hops)) = pending.pop_front() {
            for include in includes(&entry.text()).iter().filter(|_| hops < MAX_HOPS) {
                let inner = normalize(&Path::new(&staged_as).with_file_name(include));
                let Some(included) = read(&normalize(&Path::new(path).with_file_name(&inner)).to_string_lossy())?
                else {
                    continue;
                };
                if inner.starts_with("..") {
                    return Err(Fault::setup(format!(
                        "{path} includes `@{include}`, which is above its folder and so cannot be staged in the workspace"
                    )));
                }
                let inner = inner.to_string_lossy().into_owned();
                if inner != staged_as
                    && files.get(&inner).is_none()
                    && pending.iter().all(|(queued, ..)| *queued != inner)
                {
                    pending.push_back((inner, included, hops + 1));
                }
            }
            files.insert(staged_as, entry);
        }
        Ok(Some(Self { name, files }))
    }

    /// The file followed by its includes, for a host that does not follow `@`.
    pub(crate) fn expanded(&self) -> String {
        let mut text = self.files.get(self.name).map(|entry| entry.text().into_owned()).unwrap_or_default();
        for (path, entry) in self.files.iter().filter(|(path, _)| *path != self.name) {
            text.push_str(&format!("\n\nContents of {path}:\n\n{}", entry.text()));
        }
        text
    }
}

/// Paths after `@`, outside code. Those in the user's home folder never reach a session.
fn includes(markdown: &str) -> Vec<String> {
    let (mut paths, mut in_code) = (Vec::new(), false);
    for event in TextMergeStream::new(Parser::new(markdown.trim_start_matches('\u{feff}'))) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(TagEnd::CodeBlock) => in_code = false,
            Event::Text(text) if !in_code => {
                let words = text
                    .split_whitespace()
                    .filter_map(|word| word.strip_prefix('@'))
                    .filter(|path| !path.starts_with(['~', '/']));
                paths.extend(
                    words
                        .map(|path| {
                            path.split('#')
                                .next()
                                .unwrap_or(path)
                                .trim_end_matches(['.', ',', ';', ':', ')'])
                                .to_owned()
                        })
                        .filter(|path| !path.is_empty()),
                );
            }
            _ => {}
        }
    }
    paths
}
