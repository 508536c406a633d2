//! A skill or an agent file: Markdown under optional YAML frontmatter.

use serde_json::{Map, Value};

use super::decode::decode;
use super::yaml::{Problem, Source};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Document<'a> {
    /// From the opening `---` up to the closing one, so that its line numbers are the file's.
    pub(crate) frontmatter: Option<&'a str>,
    pub(crate) body: &'a str,
}

impl<'a> Document<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        let text = text.trim_start_matches('\u{feff}');
        let mut end = 0;
        for line in text.split_inclusive('\n') {
            match (end, line.trim_end() == "---") {
                (0, false) => break,
                (1.., true) => return Self { frontmatter: Some(&text[..end]), body: &text[end + line.len()..] },
                _ => end += line.len(),
            }
        }
        Self { frontmatter: None, body: text }
    }

    /// The frontmatter as strict YAML. `file` names it in problems.
    pub(crate) fn strict(&self, file: &str) -> Result<Map<String, Value>, Problem> {
        let source = Source::new(file, self.frontmatter.unwrap_or_default());
        decode(&source).map(|(fields, _)| fields).map_err(|mut problems| problems.remove(0))
    }

    /// A field as text, also where the frontmatter is YAML that only a tolerant host accepts.
    pub(crate) fn field(&self, name: &str) -> Option<String> {
        let written = || {
            self.frontmatter?
                .lines()
                .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
                .map(|text| text.trim().trim_matches(['"', '\'']).to_owned())
        };
        match self.strict("").ok().and_then(|mut fields| fields.remove(name)) {
            Some(Value::String(text)) => Some(text),
            _ => written(),
        }
        .filter(|text| !text.is_empty())
    }
}
