//! Static locks. Each rule is also tried on a copy that breaks it, so that a lock which cannot fail does not pass.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};
use serde_json::Value;

use super::answer::plain;
use super::checks::same_json;
use crate::stage::{Revision, Sources};
use crate::suite::{Arm, Contract, Document, Glob, Location, Problem, Rewrite};
use crate::trace::Fault;

/// Texts by their paths from the project root, with `\n` for line ends and no BOM.
type Texts = BTreeMap<String, String>;

#[derive(Clone, Copy)]
enum Rule<'a> {
    Pin(&'a str, &'a Value),
    Has(&'a str),
    Lacks(&'a str),
    Keeps(&'a str),
}

struct Inspection<'a> {
    contract: &'a Contract,
    lines: Option<fancy_regex::Regex>,
}

fn clean(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

/// The files that each glob matches. Only the folder before its first wildcard is listed.
fn matching(glob: &Glob, sources: &Sources, revision: Revision) -> Result<Texts, Fault> {
    let (pattern, matcher) = (glob.as_str(), glob.compile("nonce").map_err(Fault::setup)?);
    let paths = match pattern.find(['*', '?', '[', '{', '\\']) {
        Some(wildcard) => sources.paths(revision, &pattern[..pattern[..wildcard].rfind('/').unwrap_or(0)])?,
        None => vec![pattern.to_owned()],
    };
    let mut texts = Texts::new();
    for path in paths.into_iter().filter(|path| matcher.is_match(path)) {
        if let Some(entry) = sources.file(revision, &path)? {
            texts.insert(path, clean(&entry.text()));
        }
    }
    Ok(texts)
}

fn problem(path: &str, text: &str, offset: usize, message: String) -> Problem {
    let before = &text[..offset];
    let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
    Problem { message, location: Location::new(path, text, before.matches('\n').count() + 1, column) }
}

/// What lies under each heading with this text, up to the next heading that is as high. It starts at the heading's end.
fn sections(text: &str, title: &str) -> Vec<Range<usize>> {
    let body = Document::new(text).body;
    let start = text.len() - body.len();
    let title_of =
        |heading: &str| plain(heading.lines().next().unwrap_or_default().trim().trim_matches('#')).to_lowercase();
    let headings: Vec<_> = Parser::new(body)
        .into_offset_iter()
        .filter_map(|(event, range)| match event {
            Event::Start(Tag::Heading { level, .. }) => Some((level, range)),
            _ => None,
        })
        .collect();
    let named = headings.iter().enumerate().filter(|(_, (_, range))| title_of(&body[range.clone()]) == title_of(title));
    named
        .map(|(index, (level, range))| {
            let next = headings[index + 1..].iter().find(|(other, _)| other <= level);
            start + range.start + body[range.clone()].trim_end().len()
                ..start + next.map_or(body.len(), |(_, next)| next.start)
        })
        .collect()
}

impl Inspection<'_> {
    /// Where `has` and `lacks` look.
    fn scopes(&self, text: &str) -> Result<Vec<Range<usize>>, Fault> {
        let whole = || std::iter::once(0..text.len()).collect();
        let parts = self.contract.lock.section.as_ref().map_or_else(whole, |title| sections(text, title));
        let Some(regex) = &self.lines else { return Ok(parts) };
        let mut lines = Vec::new();
        for part in parts {
            let mut start = part.start;
            for line in text[part].split('\n') {
                let matches = regex.is_match(line).map_err(|error| Fault::setup(format!("`lines` failed: {error}")))?;
                lines.extend(matches.then_some(start..start + line.len()));
                start += line.len() + 1;
            }
        }
        Ok(lines)
    }

    fn broken(&self, rule: Rule<'_>, path: &str, text: &str, scopes: &[Range<usize>]) -> Vec<Problem> {
        let at = |offset, message| problem(path, text, offset, message);
        let place = match (&self.lines, &self.contract.lock.section) {
            (Some(_), _) => "this line".to_owned(),
            (None, Some(title)) => format!("the section `{title}`"),
            (None, None) => "this file".to_owned(),
        };
        match rule {
            Rule::Pin(key, wanted) => {
                let document = Document::new(text);
                let fields = document.frontmatter.map_or_else(|| Ok(serde_json::Map::new()), |_| document.strict(path));
                let message = match fields.map(|mut fields| fields.remove(key)) {
                    Ok(Some(found)) if same_json(&found, wanted) => return Vec::new(),
                    Ok(Some(found)) => format!("`{key}` must be {wanted}, and is {found}"),
                    Ok(None) => {
                        return vec![at(0, format!("`{key}` must be {wanted}, and the frontmatter does not set it"))];
                    }
                    Err(problem) => {
                        let message = format!("the frontmatter is not strict YAML: {}", problem.message);
                        return vec![Problem { message, ..problem }];
                    }
                };
                vec![at(text.find(&format!("\n{key}:")).map_or(0, |offset| offset + 1), message)]
            }
            Rule::Has(wanted) => {
                let without = scopes.iter().filter(|scope| !text[(*scope).clone()].contains(wanted));
                without.map(|scope| at(scope.start, format!("{place} must have `{wanted}`"))).collect()
            }
            Rule::Lacks(banned) => scopes
                .iter()
                .flat_map(|scope| text[scope.clone()].match_indices(banned).map(|(offset, _)| scope.start + offset))
                .map(|offset| at(offset, format!("{place} must not have `{banned}`")))
                .collect(),
            Rule::Keeps(marker) if text.contains(marker) => Vec::new(),
            Rule::Keeps(marker) => vec![at(0, format!("`{marker}` was in this file at the base, and is gone"))],
        }
    }

    /// Whether the rule turns red on a copy of a file that keeps it, with a violation planted where it looks.
    fn can_fail(&self, rule: Rule<'_>, path: &str, text: &str, scopes: &[Range<usize>]) -> Result<bool, Fault> {
        let scope = scopes.first().cloned().unwrap_or(0..0);
        let (before, inside, after) = (&text[..scope.start], &text[scope.clone()], &text[scope.end..]);
        let planted = match rule {
            Rule::Pin(key, wanted) => vec![format!("---\n{}: [{wanted}]\n---\n", Value::from(key))],
            Rule::Keeps(marker) => vec![text.replace(marker, "\0")],
            // Also with only a part of the text gone, since `lines` may need the rest to match.
            Rule::Has(wanted) => {
                let [head, tail] = [wanted.ceil_char_boundary(1), wanted.floor_char_boundary(wanted.len() - 1)];
                let spoilt = ["", &wanted[head..], &wanted[..tail]];
                spoilt.iter().map(|spoilt| format!("{before}{}{after}", inside.replace(wanted, spoilt))).collect()
            }
            Rule::Lacks(banned) if self.lines.is_none() => vec![format!("{before}{inside}\n{banned}\n\n{after}")],
            // At the end, at the start, or between any two words of the line.
            Rule::Lacks(banned) => [inside.len(), 0]
                .into_iter()
                .chain(inside.match_indices(' ').map(|(offset, _)| offset))
                .map(|offset| format!("{before}{} {banned} {}{after}", &inside[..offset], &inside[offset..]))
                .collect(),
        };
        for copy in planted {
            if !self.broken(rule, path, &copy, &self.scopes(&copy)?).is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Every way in which the files break the lock, or in which the lock could not fail. `rewrite` stands in for one file.
pub(crate) fn breaches(
    contract: &Contract,
    sources: &Sources,
    rewrite: Option<&Rewrite>,
) -> Result<Vec<Problem>, Fault> {
    let Contract { lock, origin, .. } = contract;
    let (mut problems, mut texts, mut base) = (Vec::new(), Texts::new(), Texts::new());
    for glob in lock.files.iter() {
        let found = matching(glob, sources, Revision::WorkingTree)?;
        if found.is_empty() {
            problems.push(origin.at("files").problem(format!("`{}` matches no file", glob.as_str())));
        }
        texts.extend(found);
        if !lock.keeps.is_empty() {
            base.extend(matching(glob, sources, sources.revision(Some(Arm::BASE))?)?);
        }
    }
    if let Some((text, rewrite)) = rewrite.and_then(|rewrite| texts.get_mut(&rewrite.path).zip(Some(rewrite))) {
        *text = clean(&rewrite.text);
    }
    let lines = lock.lines.as_ref().map(|pattern| pattern.compile("nonce")).transpose().map_err(Fault::setup)?;
    let inspection = Inspection { contract, lines };
    let mut files = Vec::new();
    for (path, text) in &texts {
        if let Some(title) = lock.section.as_ref().filter(|title| sections(text, title).is_empty()) {
            problems.push(problem(path, text, 0, format!("this file has no heading `{title}`")));
        }
        files.push((path, text, inspection.scopes(text)?));
    }
    if let Some(pattern) = &lock.lines
        && problems.is_empty()
        && files.iter().all(|(.., scopes)| scopes.is_empty())
    {
        problems.push(origin.at("lines").problem(format!("`{}` matches no line", pattern.as_str())));
    }

    let rules = (lock.frontmatter.iter().map(|(key, value)| ("frontmatter", Rule::Pin(key, value))))
        .chain(lock.has.iter().map(|text| ("has", Rule::Has(text))))
        .chain(lock.lacks.iter().map(|text| ("lacks", Rule::Lacks(text))))
        .chain(lock.keeps.iter().map(|text| ("keeps", Rule::Keeps(text))));
    let is_sound = problems.is_empty();
    for (key, rule) in rules {
        let (before, mut flips) = (problems.len(), false);
        let mut bound: BTreeSet<&String> = texts.keys().collect();
        if let Rule::Keeps(marker) = rule {
            bound = base.iter().filter(|(_, old)| old.contains(marker)).map(|(path, _)| path).collect();
            if bound.is_empty() {
                problems
                    .push(origin.at(key).problem(format!("no file had `{marker}` at the base, so this cannot fail")));
            }
            for path in bound.iter().filter(|path| !texts.contains_key(**path)) {
                let message = format!("`{marker}` was in this file at the base, and the file is gone");
                problems.push(problem(path, &base[*path], base[*path].find(marker).unwrap_or(0), message));
            }
        }
        for (path, text, scopes) in files.iter().filter(|(path, ..)| bound.contains(path)) {
            problems.extend(inspection.broken(rule, path, text, scopes));
            flips = flips || inspection.can_fail(rule, path, text, scopes)?;
        }
        if is_sound && problems.len() == before && !flips {
            let message = format!("this `{key}` cannot fail: a violation that was planted in memory went unnoticed");
            problems.push(origin.at(key).problem(message));
        }
    }
    problems.dedup();
    Ok(problems)
}
