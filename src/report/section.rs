//! A titled part of a report that is worked out once and worded by every renderer.

use serde::Serialize;

use super::text::{self, BOLD, one_line, plain, quoted};

/// Everything in it is plain text, which each renderer escapes.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Section {
    pub(crate) title: String,
    pub(crate) blocks: Vec<Block>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Block {
    /// A paragraph. Words between backticks may be shown as code.
    Text(String),
    Table {
        heading: Vec<String>,
        rows: Vec<Vec<String>>,
    },
    /// A unified diff.
    Diff(String),
}

impl Block {
    /// Nothing for no rows. One that is too long to read is cut, and says so.
    pub(super) fn table(heading: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Vec<Self> {
        const LONGEST: usize = 60;
        let mut all = rows.into_iter();
        let (rows, more): (Vec<_>, _) = (all.by_ref().take(LONGEST).collect(), all.count());
        let heading = heading.iter().map(|name| (*name).to_owned()).collect();
        let rest = (more > 0).then(|| Self::Text(format!("And {}.", text::count(more, "more row"))));
        (!rows.is_empty()).then_some(Self::Table { heading, rows }).into_iter().chain(rest).collect()
    }
}

/// For the terminal. No line under a title can pass for skilltest's own, or for a command to a CI runner.
pub(crate) fn sections(sections: &[Section]) -> String {
    let indented = |line: &str| format!("  {}{line}\n", if line.trim_start().starts_with("::") { "│ " } else { "" });
    let block = |block: &Block| match block {
        Block::Text(text) => match plain(text).split_once('\n') {
            Some((first, rest)) => indented(first) + &quoted(rest),
            None => indented(&plain(text)),
        },
        Block::Table { heading, rows } => {
            let heading = heading.iter().map(|name| format!("{BOLD}{}{BOLD:#}", one_line(name))).collect();
            let rows = rows.iter().map(|row| row.iter().map(|cell| one_line(cell)).collect());
            let lines = text::columns(&[heading].into_iter().chain(rows).collect::<Vec<_>>(), &[]);
            lines.iter().map(|line| indented(line)).collect()
        }
        Block::Diff(diff) => quoted(diff),
    };
    let section = |section: &Section| {
        format!(
            "{BOLD}{}{BOLD:#}\n{}\n",
            one_line(&section.title),
            section.blocks.iter().map(block).collect::<String>()
        )
    };
    sections.iter().map(section).collect()
}
