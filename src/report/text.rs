//! Words and figures that every renderer spells the same way.

use anstyle::{AnsiColor, Style};

use crate::grade::Status;
use crate::run::{Finding, Record, Spend};
use crate::stats::{Tally, Verdict};

pub(super) const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();
pub(super) const GREEN: Style = AnsiColor::Green.on_default();
pub(super) const RED: Style = AnsiColor::Red.on_default();
pub(super) const YELLOW: Style = AnsiColor::Yellow.on_default();
/// Stands for a figure that is not known, which is never shown as 0.
pub(super) const UNKNOWN: &str = "–";

/// Text from a user or an agent, with nothing left in it that a terminal or a CI runner would obey.
pub(crate) fn plain(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    // GitHub's runner takes `##[` for the start of a command anywhere in a line, so indenting does not stop it.
    for c in text.replace("\r\n", "\n").replace("##[", r"##\[").chars() {
        match c {
            '\n' | '\t' => shown.push(c),
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => {
                shown.extend(c.escape_unicode())
            }
            _ if c.is_control() => shown.extend(c.escape_default()),
            _ => shown.push(c),
        }
    }
    shown
}

pub(super) fn one_line(text: &str) -> String {
    plain(text).replace(['\n', '\t'], " ")
}

/// Every line is indented, so that none can pass for skilltest's own, or for a command to a CI runner.
pub(super) fn quoted(text: &str) -> String {
    plain(text.trim_end()).lines().map(|line| format!("  │ {line}\n")).collect()
}

pub(crate) fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub(super) fn tally(tally: Tally) -> String {
    format!("{}/{}", tally.passed, tally.runs)
}

pub(super) fn percent(share: Option<f64>) -> String {
    share.map_or(UNKNOWN.to_owned(), |share| format!("{:.0}%", share * 100.0))
}

/// As in `75% (3/4)`.
pub(super) fn rate(rate: Option<f64>, counts: Tally) -> String {
    rate.map_or(UNKNOWN.to_owned(), |_| format!("{} ({})", percent(rate), tally(counts)))
}

pub(super) fn decimal(number: Option<f64>, digits: usize) -> String {
    number.map_or(UNKNOWN.to_owned(), |number| format!("{number:.digits$}"))
}

pub(super) fn verdict(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Worse => "worse",
        Verdict::Better => "better",
        Verdict::NotWorse => "not worse",
        Verdict::Same => "same",
        Verdict::Unknown => "cannot tell",
        Verdict::Identical => "identical",
    }
}

/// The first few as code, and how many more there are.
pub(super) fn names(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 4;
    let shown: Vec<String> = names.iter().take(SHOWN).map(|name| format!("`{}`", name.as_ref())).collect();
    let more = names.len() - shown.len();
    shown.join(", ") + &if more == 0 { String::new() } else { format!(" and {more} more") }
}

/// The parts of a sentence, and whether each is between backticks. Where those do not pair up, it is all words.
pub(super) fn spans(text: &str) -> impl Iterator<Item = (&str, bool)> {
    let pairs_up = text.matches('`').count().is_multiple_of(2) && !text.contains("``");
    text.splitn(if pairs_up { usize::MAX } else { 1 }, '`').zip([false, true].into_iter().cycle())
}

/// As in `12,400`.
pub(super) fn number(number: Option<f64>) -> String {
    let Some(number) = number else { return UNKNOWN.to_owned() };
    let mut digits = format!("{:.0}", number.abs());
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    if number.round() < 0.0 { format!("-{digits}") } else { digits }
}

pub(super) fn signed(difference: f64) -> String {
    format!("{}{}", if difference.round() < 0.0 { "" } else { "+" }, number(Some(difference)))
}

pub(super) fn seconds(seconds: Option<f64>) -> String {
    match seconds {
        None => UNKNOWN.to_owned(),
        Some(seconds @ ..59.95) => format!("{seconds:.1}s"),
        Some(seconds) => format!("{}m{:02}s", seconds.round() as u64 / 60, seconds.round() as u64 % 60),
    }
}

/// As in `14 new sessions, 210,000 tokens, $1.20`.
pub(crate) fn spend(spent: Spend) -> String {
    let mut parts = vec![count(spent.sessions as usize, "new session")];
    let figures = [
        ("tokens", spent.without_tokens, format!("{} tokens", number(Some(spent.tokens as f64)))),
        ("cost", spent.without_cost, format!("${:.2}", spent.cost_usd)),
    ];
    for (name, unknown, figure) in figures.into_iter().filter(|_| spent.sessions > 0) {
        parts.push(match unknown {
            0 => figure,
            _ if unknown == spent.sessions => format!("{name} unknown"),
            _ => format!("{figure} ({name} unknown for {unknown})"),
        });
    }
    parts.join(", ")
}

pub(super) fn status(status: Status) -> (&'static str, Style) {
    match status {
        Status::Pass => ("PASS", GREEN),
        Status::Fail => ("FAIL", RED),
        Status::Error => ("ERROR", YELLOW),
    }
}

pub(crate) fn status_line(record: &Record) -> String {
    let (word, style) = status(record.status());
    // A reference arm is green whatever it scores, which would read as a mistake without the score.
    let measured = match &record.finding {
        Finding::Cell(cell) if !cell.gates && cell.arm.tally().failed() > 0 => {
            format!(" {DIM}(only measured: {} passed){DIM:#}", tally(cell.arm.tally()))
        }
        _ => String::new(),
    };
    format!("{style}{word:>5}{style:#} [{:>7}] {}{measured}", seconds(Some(record.seconds)), one_line(&record.test))
}

/// Styles take no room.
pub(super) fn width(text: &str) -> usize {
    anstream::adapter::strip_str(text).map(|text| text.chars().count()).sum()
}

/// Pads each column to its widest cell. Those that are `right` are aligned so.
pub(super) fn columns(rows: &[Vec<String>], right: &[usize]) -> Vec<String> {
    let count = rows.iter().map(Vec::len).max().unwrap_or(0);
    let widths: Vec<usize> = (0..count)
        .map(|at| rows.iter().filter_map(|row| row.get(at)).map(|cell| width(cell)).max().unwrap_or(0))
        .collect();
    let pad = |(at, cell): (usize, &String)| {
        let gap = " ".repeat(widths[at] - width(cell));
        if right.contains(&at) { format!("{gap}{cell}") } else { format!("{cell}{gap}") }
    };
    rows.iter()
        .map(|row| row.iter().enumerate().map(pad).collect::<Vec<_>>().join("  ").trim_end().to_owned())
        .collect()
}
