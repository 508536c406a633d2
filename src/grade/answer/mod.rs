//! An answer as models write it: its trailers, and the text without them.

mod actions;
mod decision;
#[cfg(test)]
mod tests;
mod text;

pub(super) use actions::{Admission, admission};
pub(super) use decision::{Declared, same_choice};
pub(crate) use text::last_json;
pub(super) use text::{fold, items, json_objects, plain, words};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Key {
    Files,
    Actions,
    Delegates,
    Decisions,
}

impl Key {
    pub(super) const TRAILERS: [Self; 3] = [Self::Files, Self::Actions, Self::Delegates];
    const ALL: [Self; 4] = [Self::Files, Self::Actions, Self::Delegates, Self::Decisions];

    pub(super) fn name(self) -> &'static str {
        ["FILES_READ", "ACTIONS", "DELEGATES_DISPATCHED", "DECISIONS"][self as usize]
    }
}

#[derive(Clone, Debug)]
struct Trailer {
    key: Key,
    /// Still in Markdown, with a line for each line that it took.
    value: String,
    lines: std::ops::Range<usize>,
    /// Written as asked, and not as a word that prose also uses, such as "Actions".
    exact: bool,
    quoted: bool,
    /// It stands alone and has no trailer's kind of value, so it may be a heading of the answer itself.
    may_be_prose: bool,
}

pub(super) struct Answer {
    lines: Vec<String>,
    trailers: Vec<Trailer>,
}

const MARKUP: [char; 5] = ['*', '`', '_', ' ', '\t'];

/// A line without its bullet or number, where it has one.
fn bulleted(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let numbered = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let marks: &[char] = if numbered.len() < line.len() { &['.', ')'] } else { &['-', '*', '+', '•'] };
    numbered.strip_prefix(marks)?.strip_prefix([' ', '\t']).map(str::trim_start)
}

/// Blank lines, fences, rules and the line under a table's head.
fn is_filler(line: &str) -> bool {
    let line = line.trim_start_matches(['>', ' ']);
    let is_fence = line.strip_prefix("```").is_some_and(|language| language.trim().chars().all(char::is_alphanumeric));
    is_fence || line.chars().all(|c| "|:-=*_~` \t".contains(c)) && !matches!(line.trim(), "-" | "--")
}

/// The key that a line starts with, whether it is exact, and the rest of the line.
fn keyed(line: &str) -> Option<(Key, bool, &str)> {
    let line = line.trim_start_matches(['>', '#', '|', ' ', '\t']);
    let line = bulleted(line).unwrap_or(line);
    let start = line.trim_start_matches(MARKUP);
    let opening = line[..line.len() - start.len()].trim();
    let end = start.find(|c: char| !c.is_ascii_alphabetic() && !"_\\ -".contains(c)).unwrap_or(start.len());
    let written = start[..end].split(" - ").next()?.trim_end_matches([' ', '_', '-']);
    let name = written.replace('\\', "").replace([' ', '-'], "_");
    let is_named = |key: &Key| {
        name.eq_ignore_ascii_case(key.name()) || (*key == Key::Decisions && name.eq_ignore_ascii_case("DECISION"))
    };
    let key = Key::ALL.into_iter().find(is_named)?;
    let after = &start[written.len()..];
    let mut rest = after.trim_start_matches(MARKUP);
    let is_open = !opening.is_empty() && after[..after.len() - rest.len()].trim().is_empty();
    if !rest.is_empty() {
        rest = rest.strip_prefix([':', '：', '|', '=', '-', '–', '—'])?;
    }
    // `**KEY:** value` closes after the colon, and `**KEY: value**` at the end.
    if is_open {
        let closing: String = opening.chars().rev().collect();
        rest = rest.strip_prefix(&closing).or_else(|| rest.trim_end().strip_suffix(&closing)).unwrap_or(rest);
    }
    Some((key, name == key.name() || written.contains('_'), rest.trim_matches(['|', ' ', '\t', '\\'])))
}

/// Where trailers share a line, or head the columns of a table, each gets a line of its own.
fn unfold(text: &str) -> Vec<String> {
    let cells = |line: &str| line.trim().trim_matches('|').split('|').map(str::to_owned).collect::<Vec<_>>();
    let (written, mut lines, mut at) = (text.lines().collect::<Vec<_>>(), Vec::new(), 0);
    while let Some(mut line) = written.get(at).copied() {
        at += 1;
        if keyed(line).is_some() {
            let heads = cells(line);
            let is_head =
                heads.len() > 1 && heads.iter().all(|head| keyed(head).is_some_and(|(.., rest)| rest.is_empty()));
            if let Some(row) = written.get(at + 1).filter(|_| is_head) {
                lines.extend(heads.iter().zip(cells(row)).map(|(head, value)| format!("{}: {value}", plain(head))));
                at += 2;
                continue;
            }
            for key in Key::ALL {
                let before = line.find(key.name()).map(|start| line[..start].trim_end_matches(['*', '`']));
                if let Some(before) = before.filter(|before| keyed(before).is_some())
                    && line[before.len()..].contains(':')
                    && keyed(&line[before.len()..]).is_some()
                {
                    lines.push(before.trim_end().trim_end_matches("<br>").trim_end_matches([';', ',', '/']).to_owned());
                    line = &line[before.len()..];
                }
            }
        }
        lines.push(line.to_owned());
    }
    lines
}

impl Trailer {
    fn at(lines: &[String], start: usize) -> Option<Self> {
        let (key, exact, value) = keyed(&lines[start])?;
        let quoted = lines[start].trim_start().starts_with('>');
        let mut trailer =
            Self { key, value: value.to_owned(), lines: start..start + 1, exact, quoted, may_be_prose: false };
        let (is_below, mut in_list) = (value.is_empty(), false);
        for (at, line) in lines.iter().enumerate().skip(start + 1).take_while(|(_, line)| keyed(line).is_none()) {
            if is_filler(line) {
                continue;
            }
            let line = line.trim_start_matches('>');
            let item = bulleted(line).or_else(|| line.trim().strip_prefix('|').filter(|_| is_below));
            let adjoins = lines[trailer.lines.end..at].iter().all(|between| between.contains('|'));
            let is_wrapped = trailer.value.ends_with(',') || line.starts_with("  ") || (is_below && !in_list);
            let is_pair =
                key == Key::Decisions && line.split_whitespace().next().is_some_and(|word| word.contains('='));
            let continues = trailer.value.is_empty()
                || (adjoins && (item.is_some() || is_wrapped || is_pair))
                || (in_list && bulleted(line).is_some());
            if !continues {
                break;
            }
            in_list |= item.is_some();
            trailer.lines.end = at + 1;
            let is_table_head =
                line.contains('|') && lines.get(at + 1).is_some_and(|next| next.contains("--") && is_filler(next));
            if !is_table_head {
                trailer.value =
                    format!("{}\n{}", trailer.value, item.unwrap_or(line).trim_matches(['|', ' '])).trim().into();
            }
        }
        Some(trailer)
    }

    /// The prompt's own line, with its blank still in it.
    fn is_template(&self) -> bool {
        let value = plain(&self.value).to_lowercase();
        ["<paths of", "<what you", "<names of", "<...>"].iter().any(|blank| value.starts_with(blank))
    }
}

impl Answer {
    pub(super) fn new(text: &str) -> Self {
        let lines = unfold(text.trim_start_matches('\u{feff}'));
        let found: Vec<Trailer> = (0..lines.len()).filter_map(|start| Trailer::at(&lines, start)).collect();
        let adjoin = |a: &Trailer, b: &Trailer| lines[a.lines.end..b.lines.start].iter().all(|line| is_filler(line));
        let has_exact = Key::ALL.map(|key| found.iter().any(|trailer| trailer.key == key && trailer.exact));
        let last = Key::ALL.map(|key| found.iter().rfind(|trailer| trailer.key == key).map(|it| it.lines.start));
        let mut trailers = Vec::new();
        // "Actions:" may head a part of the answer. It is a trailer among trailers, or with a trailer's kind of value.
        for block in found.chunk_by(adjoin) {
            let among_trailers = block.iter().any(|trailer| matches!(trailer.key, Key::Files | Key::Delegates));
            for trailer in block {
                let fits = match trailer.key {
                    Key::Decisions => trailer.value.contains('='),
                    _ => words(&trailer.value) == ["none"],
                };
                let may_be_prose = !among_trailers && !fits;
                let is_last = last[trailer.key as usize] == Some(trailer.lines.start);
                if trailer.exact || (!may_be_prose && !has_exact[trailer.key as usize] && (is_last || fits)) {
                    trailers.push(Trailer { may_be_prose, ..trailer.clone() });
                }
            }
        }
        Self { lines, trailers }
    }

    /// The agent's own lines for a key. Those that are quoted or may be prose count only where there are no others.
    fn values(&self, key: Key) -> impl Iterator<Item = &str> {
        let all = move || self.trailers.iter().filter(move |trailer| trailer.key == key && !trailer.is_template());
        let doubt = |trailer: &Trailer| (trailer.quoted, trailer.may_be_prose);
        let least = all().map(doubt).min();
        all().filter(move |trailer| Some(doubt(trailer)) == least).map(|trailer| trailer.value.as_str())
    }

    /// The last value given. An echo of the template is none.
    pub(super) fn trailer(&self, key: Key) -> Option<&str> {
        self.values(key).last()
    }

    /// The text without these trailers, with `\n` for line ends.
    pub(super) fn without(&self, keys: &[Key]) -> String {
        let mut kept = vec![true; self.lines.len()];
        for trailer in self.trailers.iter().filter(|trailer| keys.contains(&trailer.key) && !trailer.may_be_prose) {
            kept[trailer.lines.clone()].fill(false);
        }
        // A fence or a rule that only set the trailers apart goes with them.
        let last_text = (0..kept.len()).rfind(|at| kept[*at] && !is_filler(&self.lines[*at])).map_or(0, |at| at + 1);
        if kept[last_text..].contains(&false) {
            let is_fence = |line: &&String| line.trim_start().starts_with("```");
            let in_fence = self.lines[..last_text].iter().filter(is_fence).count() % 2 == 1;
            let closing = self.lines[last_text..].iter().position(|line| is_fence(&line)).filter(|_| in_fence);
            (last_text..kept.len()).for_each(|at| kept[at] = closing == Some(at - last_text));
        }
        let lines: Vec<&str> = self.lines.iter().zip(kept).filter_map(|(line, kept)| kept.then_some(&**line)).collect();
        lines.join("\n").trim_end().to_owned()
    }

    pub(super) fn body(&self) -> String {
        self.without(&Key::ALL)
    }
}
