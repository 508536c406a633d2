//! `report.md`, for a pull request or a job summary. Each part has a budget, so the whole fits in a comment.

use std::io::{self, Write};

use super::answer::Answer;
use super::text::{self, one_line, plain};
use super::{Block, Report, Row, Section, groups};
use crate::trace::clip;

/// In bytes. With the headline they stay under GitHub's 65,536 characters.
const PREFACE: usize = 12_000;
const ANSWER: usize = 6_000;
const SECTIONS: usize = 12_000;
const CELLS: usize = 16_000;
const FAILURES: usize = 10_000;
const NOTES: usize = 4_000;
/// Of any one text, so that it cannot crowd out the rest.
const LONGEST: usize = 1_500;

/// One line that renders as itself: no markup, no link, and nobody mentioned.
fn escape(text: &str) -> String {
    let text = one_line(&clip(text.trim(), LONGEST));
    let mut out = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
        let starts_list =
            || at > 0 && before.bytes().all(|byte| byte.is_ascii_digit()) && matches!(after.get(..1), None | Some(" "));
        let is_special = match c {
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '#' => true,
            '-' | '+' | '=' => at == 0,
            ':' => after.starts_with("//"),
            '.' | ')' => starts_list() || before.ends_with("www"),
            _ => false,
        };
        match c {
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '&' => out.push_str("&amp;"),
            _ if is_special => out.extend(['\\', c]),
            _ => out.push(c),
        }
        // GitHub finds mentions and references in the rendered text, where a backslash is gone.
        if c == '@' || (c == '#' && after.starts_with(|next: char| next.is_ascii_digit())) {
            out.push_str("&#8288;");
        }
    }
    out
}

/// With the words between backticks as code.
fn prose(text: &str) -> String {
    let text = clip(text.trim(), LONGEST);
    let span = |(part, is_code): (&str, bool)| {
        let space = |there: bool| if there { " " } else { "" };
        match is_code && !part.contains(['<', '|', '\\']) {
            true => format!("`{}`", one_line(part)),
            false => {
                [space(part.starts_with(' ')), &escape(part), space(part.len() > 1 && part.ends_with(' '))].concat()
            }
        }
    };
    text::spans(&text).map(span).collect()
}

fn paragraph(text: &str) -> String {
    format!("\n{}\n", prose(text))
}

fn fenced(language: &str, text: &str) -> String {
    let text = plain(&clip(text.trim_end(), 2 * LONGEST));
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("\n{fence}{language}\n{text}\n{fence}\n")
}

fn table_row(cells: &[impl AsRef<str>]) -> String {
    cells.iter().map(|cell| format!("| {} ", escape(cell.as_ref()))).collect::<String>() + "|\n"
}

fn table_head(heading: &[impl AsRef<str>]) -> String {
    format!("\n{}{}|\n", table_row(heading), "|---".repeat(heading.len()))
}

/// As many whole pieces as fit, so that no table row or code block is left open.
fn within(budget: usize, pieces: impl IntoIterator<Item = String>) -> String {
    let mut out = String::new();
    for piece in pieces {
        if out.len() + piece.len() > budget {
            return out + "\n_Cut short to fit a comment. `report.html` has the rest._\n";
        }
        out += &piece;
    }
    out
}

fn sections(budget: usize, sections: &[&Section]) -> String {
    let block = |block: &Block| match block {
        Block::Text(text) => vec![paragraph(text)],
        Block::Table { heading, rows } => {
            [table_head(heading)].into_iter().chain(rows.iter().map(|row| table_row(row))).collect()
        }
        Block::Diff(diff) => vec![fenced("diff", diff)],
    };
    let section = |section: &&Section| {
        let pieces =
            [format!("\n### {}\n", escape(&section.title))].into_iter().chain(section.blocks.iter().flat_map(block));
        within((budget / sections.len()).max(3_000) - 100, pieces)
    };
    within(budget, sections.iter().map(section))
}

impl Report<'_> {
    pub(super) fn markdown(&self, answer: &Answer, out: &mut dyn Write) -> io::Result<()> {
        let alerts = answer.alerts.iter().map(|(_, alert)| format!("\n> {}\n", prose(alert)));
        let winners = self.rankings.iter().filter(|ranking| ranking.winner.is_some());
        let winners = winners.map(|ranking| paragraph(&format!("On {}: {}", ranking.host, ranking.sentence)));
        let details = answer.details.iter().map(|detail| paragraph(detail));
        let lead = [format!("\n## {}\n", prose(&clip(&answer.headline, 400))), paragraph(&self.totals())];

        let mut scenarios: Vec<_> = groups(&self.rows).collect();
        scenarios.sort_by_cached_key(|group| group.iter().map(Row::urgency).min());
        let rows: Vec<&Row<'_>> = scenarios.into_iter().flatten().collect();
        let heading = ["scenario", "host", "arm", "passed", "rate", "tokens", "time", "", "changes"];
        let unstyled = |text: &String| anstream::adapter::strip_str(text).to_string();
        let row = |row: &&Row<'_>| {
            let cells = super::table::cells(row).into_iter().chain([self.changes(row).join("; ")]);
            table_row(&cells.map(|cell| unstyled(&cell)).collect::<Vec<_>>())
        };
        let head = (!rows.is_empty()).then(|| format!("\n### Cells\n{}", table_head(&heading)));
        let failures = self.records.iter().filter_map(|record| {
            let (word, failure) = (text::status(record.status()).0, self.explain(record)?);
            Some(format!("\n#### {word} {}\n{}", escape(&record.test), fenced("text", &failure)))
        });
        let suites = self.suites.iter().filter(|suite| suite.paired.scenarios > 1).map(|suite| suite.sentence());
        let parts = [
            within(ANSWER, lead.into_iter().chain(alerts).chain(details).chain(winners)),
            sections(PREFACE, &self.preface.iter().collect::<Vec<_>>()),
            within(NOTES / 2, self.notes.iter().map(|note| paragraph(note))),
            sections(SECTIONS, &self.findings.iter().collect::<Vec<_>>()),
            within(CELLS, head.into_iter().chain(rows.iter().map(row))),
            within(NOTES / 2, suites.chain(self.provenance()).map(|line| paragraph(&line))),
            within(FAILURES, failures),
        ];
        out.write_all(parts.concat().trim_start().as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

    use super::*;

    #[test]
    fn any_text_renders_as_text() {
        let pieces = [
            "`", "``", "```\n", "<b>", "|", "\\", "\n", " ", "    ", "1", ".", "-", "#", "*", "[a](b)", "&lt;", "~",
            "a", "=", "!",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let text: String = (0..random.usize(1..9)).map(|_| random.choice(pieces).unwrap()).collect();
            let page = [paragraph(&text), table_head(&[&text]), fenced("", &text), paragraph("end")].concat();
            let (mut cell, mut last) = (None, String::new());
            for event in Parser::new_ext(&page, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH) {
                match event {
                    Event::Text(words) => last += &words,
                    Event::End(TagEnd::TableCell) => assert_eq!(cell.replace(last.clone()), None, "{page}"),
                    Event::Start(
                        Tag::Paragraph | Tag::Table(_) | Tag::TableHead | Tag::TableCell | Tag::CodeBlock(_),
                    ) => {
                        last.clear();
                    }
                    Event::Code(_) | Event::End(_) => {}
                    markup => panic!("{markup:?} in {page}"),
                }
            }
            assert_eq!(cell.unwrap().replace('\u{2060}', ""), one_line(text.trim()), "{page}");
            assert_eq!(last, "end", "{page}");
        }
    }
}
