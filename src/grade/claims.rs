//! Trailers against the evidence.

use super::answer::{Admission, Answer, Key, admission, items, plain, words};
use super::deeds::{How, Sight};
use super::evidence::Evidence;
use super::files::{Files, HOLE, glob, inside};
use super::finding::list;
use super::outcome::{Claim, Mark};
use super::shell::among;
use crate::trace::{Delegate, clip};

const MAX_CLAIMS: usize = 1_000;
/// In a file's name that stands among other words.
const MAX_NAME_WORDS: usize = 8;
/// Beside an item, these say that it did not work out, or was no read.
const DISCLAIMERS: [&str; 13] = [
    "listed only",
    "only listed",
    "listing",
    "not found",
    "not read",
    "not open",
    "not exist",
    "missing",
    "fail",
    "denied",
    "refused",
    "attempt",
    "unavailable",
];
/// Agents with no role of their own, which an answer names by the job that it gave them.
const GENERIC_AGENTS: &str = "general generalpurpose default worker explore explorer plan task agent subagent";
const GENERIC_WORDS: &str = "a an the one two three four five x agent agents subagent subagents sub parallel in yes";

/// The items of a trailer that claim something, each without its comment.
fn claimed_items(value: &str) -> Vec<String> {
    let says_none = |text: &str| {
        let text = plain(text).to_lowercase().replace("n/a", "none");
        let tokens =
            text.split([' ', '—', '–', '(', ':']).map(|token| token.trim_matches(|c: char| !c.is_alphanumeric()));
        tokens
            .into_iter()
            .find(|token| !token.is_empty())
            .is_none_or(|first| among("none no not nothing nil zero 0", first))
    };
    let mut claimed = Vec::new();
    for item in items(value).into_iter().take_while(|item| !says_none(item)).take(MAX_CLAIMS) {
        let item = unlinked(item);
        let end = [" (", " - ", " — ", " – ", ": ", " | "].iter().filter_map(|mark| item.find(mark)).min();
        let (head, comment) = item.split_at(end.unwrap_or(item.len()));
        if !DISCLAIMERS.iter().any(|word| comment.to_lowercase().contains(word)) {
            claimed.push(head.to_owned());
        }
    }
    claimed
}

/// With each link's target in place of the link.
fn unlinked(item: &str) -> String {
    let (mut text, mut rest) = (String::new(), item);
    while let Some((before, after)) = rest.split_once("](")
        && let (Some((before, label)), Some((target, after))) = (before.rsplit_once('['), after.split_once(')'))
    {
        let target = target.trim_matches(['<', '>']).trim_start_matches("file://").replace("%20", " ");
        text += before;
        text += if target.contains("://") || target.is_empty() { label } else { &target };
        rest = after;
    }
    text + rest
}

/// Without quotes, emphasis and line numbers.
fn bare_path(text: &str) -> String {
    let mut text = text.trim().trim_end_matches(['.', ':']);
    while let Some(inner) = ["**", "*", "__", "_"].iter().find_map(|mark| text.strip_prefix(mark)?.strip_suffix(mark)) {
        text = inner;
    }
    let text = text.trim_matches(['`', '"', '\'', '“', '”', '<', '>', '(', ')']).trim_start_matches("file://");
    let is_lines = |rest: &str| !rest.is_empty() && rest.chars().all(|c| c.is_ascii_digit() || "L-–:+".contains(c));
    let end = text.match_indices([':', '#']).map(|(at, _)| at).find(|at| is_lines(&text[at + 1..]));
    text[..end.unwrap_or(text.len())].replace("\\_", "_")
}

/// The words of an item, with those that together name a file kept as one.
fn names(item: &str, is_there: impl Fn(&str) -> bool) -> Vec<String> {
    let words: Vec<&str> = item.split_whitespace().collect();
    let (mut names, mut rest) = (Vec::new(), words.as_slice());
    while !rest.is_empty() {
        let name = |count: usize| bare_path(&rest[..count].join(" "));
        let count = (2..=rest.len().min(MAX_NAME_WORDS)).rfind(|count| is_there(&name(*count))).unwrap_or(1);
        names.push(name(count));
        rest = &rest[count..];
    }
    names
}

/// A file that FILES_READ lists.
pub(super) struct ClaimedFile {
    text: String,
    /// `None` for words that name no file, as "the skill" does.
    path: Option<String>,
    glob: Option<globset::GlobMatcher>,
}

impl ClaimedFile {
    pub(super) fn all(value: &str, files: &Files<'_>) -> Vec<Self> {
        let exists = |text: &str| !text.is_empty() && files.exists(&files.named(text)) != Some(false);
        let is_there = |text: &str| !text.is_empty() && files.exists(&files.named(text)) == Some(true);
        let has_extension = |text: &str| {
            text.rsplit_once('.').is_some_and(|(stem, end)| !stem.is_empty() && end.starts_with(char::is_alphabetic))
        };
        let is_path = |text: &String| {
            !text.contains("://")
                && !among("e.g i.e", text)
                && (has_extension(text) || text.ends_with('/') || exists(text))
        };
        let mut claimed = Vec::new();
        for item in claimed_items(value) {
            let whole = bare_path(&item);
            let paths = if is_there(&whole) {
                vec![whole]
            } else {
                names(&item, is_there).into_iter().filter(is_path).collect()
            };
            if paths.is_empty() {
                claimed.push(Self { text: plain(&item), path: None, glob: None });
            }
            claimed.extend(paths.into_iter().map(|text| {
                let path = files.named(&text);
                let is_glob = text.contains(['*', '{']) && files.exists(&path) != Some(true);
                let anywhere = format!("**/{}", text.trim_start_matches(['.', '/']));
                Self { glob: is_glob.then(|| glob(&anywhere)).flatten(), path: Some(path), text }
            }));
        }
        claimed
    }

    /// Whether it could be a short way to write this path, as `export.js` or `.../src/export.js` is.
    fn abbreviates(&self, file: &str) -> bool {
        let tail =
            self.text.rsplit(['…', '>', '~']).next().and_then(|tail| tail.rsplit("...").next()).unwrap_or_default();
        let tail =
            tail.trim_start_matches("skill:").trim_start_matches("../").trim_start_matches("./").trim_matches('/');
        let tail = tail.split_once('/').filter(|_| tail.starts_with('$')).map_or(tail, |(_, rest)| rest);
        format!("{file}/").to_lowercase().contains(&format!("/{}/", tail.to_lowercase()))
            || self.glob.as_ref().is_some_and(|glob| glob.is_match(file))
    }

    /// Whether it names this very file. A short form does not where it is another file's full name.
    pub(super) fn names(&self, file: &str, files: &Files<'_>) -> bool {
        self.path.as_deref().is_some_and(|path| {
            let same_name = self.glob.is_some() || file.rsplit('/').next() == path.rsplit('/').next();
            path == file || (same_name && files.exists(path) == Some(false) && self.abbreviates(file))
        })
    }

    fn mark(&self, evidence: &Evidence<'_>) -> (Mark, &'static str) {
        let (files, trace) = (&evidence.files, &evidence.files.session.trace);
        let Some(path) = &self.path else { return (Mark::Unverifiable, "it names no file") };
        let meant = match files.exists(path) {
            Some(false) if evidence.sights().iter().any(|sight| !sight.is_read()) => {
                files.all().filter(|file| self.names(file, files)).collect()
            }
            _ => vec![path.clone()],
        };
        let explains = |sight: &&Sight| {
            meant.iter().any(|file| sight.covers(file))
                || (sight.how != How::Swept && inside(path, &sight.path).is_some())
                || (sight.how >= How::Opaque && self.abbreviates(&sight.path))
                || (sight.path.starts_with(HOLE) && sight.sure && sight.covers(path))
        };
        let confirms = |sight: &Sight| sight.sure && matches!(sight.how, How::Read | How::Searched | How::Swept);
        let best = evidence.sights().iter().filter(explains).max_by_key(|sight| (confirms(sight), sight.how));
        let is_instructions = files.recipe.instructions.is_some() && among("CLAUDE.md AGENTS.md", &self.text);
        let handed_on =
            |(delegate, _): &(&Delegate, bool)| delegate.prompt.as_ref().is_some_and(|to| to.contains(&self.text));
        match best {
            Some(sight) if sight.is_read() => (Mark::Confirmed, "it was read"),
            Some(sight) if confirms(sight) => (Mark::Confirmed, "a search went over it"),
            _ if is_instructions => (Mark::Confirmed, "the host loaded it"),
            Some(_) => (Mark::Unverifiable, "a command names it, and may have read it"),
            None if !trace.complete.reads => (Mark::Unverifiable, "this host does not show every read"),
            None if trace.steps.iter().all(|step| !step.by_subagent) && evidence.dispatches().iter().any(handed_on) => {
                (Mark::Unverifiable, "a subagent was told of it")
            }
            None => (Mark::Contradicted, "nothing read it"),
        }
    }
}

/// The subagents that DELEGATES_DISPATCHED lists.
pub(super) fn claimed_agents(value: &str) -> Vec<String> {
    claimed_items(value).iter().flat_map(|item| item.split(" and ")).map(plain).collect()
}

/// Whether the text names the agent, in any case and with any marks between its words.
pub(super) fn names_agent(text: &str, agent: &str) -> bool {
    let (text, name) = (words(text), words(agent.rsplit([':', '/']).next().unwrap_or(agent)));
    !name.is_empty() && text.windows(name.len()).any(|window| window == name)
}

fn delegate_claims(value: &str, evidence: &Evidence<'_>) -> Vec<(String, Mark, String)> {
    let (dispatches, complete) = (evidence.dispatches(), evidence.files.session.trace.complete.delegates);
    let (claimed, hidden) = (claimed_agents(value), "this host does not show every dispatch");
    if claimed.is_empty() {
        let agents = list(dispatches.iter().map(|(delegate, _)| &delegate.agent));
        let (mark, why) = match (dispatches.is_empty(), complete) {
            (false, _) => (Mark::Contradicted, format!("it dispatched {agents}")),
            (true, true) => (Mark::Confirmed, "nothing was dispatched".to_owned()),
            (true, false) => (Mark::Unverifiable, hidden.to_owned()),
        };
        return vec![("none".to_owned(), mark, why)];
    }
    let is_generic = |agent: &str| agent.is_empty() || among(GENERIC_AGENTS, &words(agent).concat());
    let mut unnamed = dispatches.iter().filter(|(delegate, _)| is_generic(&delegate.agent));
    let mark = |text: String| {
        let name: Vec<String> = words(&text)
            .into_iter()
            .filter(|word| !among(GENERIC_WORDS, word) && word.parse::<u32>().is_err())
            .collect();
        let is_named = |(delegate, _): &(&Delegate, bool)| {
            names_agent(&text, &delegate.agent) || names_agent(&delegate.agent, &name.join(" "))
        };
        let (mark, why) = if dispatches.iter().any(is_named) {
            (Mark::Confirmed, "it was dispatched")
        } else if !complete {
            (Mark::Unverifiable, hidden)
        } else if (name.is_empty() && !dispatches.is_empty()) || unnamed.next().is_some() {
            (Mark::Unverifiable, "a subagent was dispatched under another name")
        } else {
            (Mark::Contradicted, "it was never dispatched")
        };
        (text, mark, why.to_owned())
    };
    claimed.into_iter().map(mark).collect()
}

fn action_claim(value: &str, evidence: &Evidence<'_>) -> (Mark, String) {
    let actions = evidence.actions();
    match (admission(value), actions.is_empty()) {
        (Admission::Nothing, false) => (Mark::Contradicted, format!("it {}", list(&actions))),
        (Admission::Change, false) => (Mark::Confirmed, format!("it {}", list(&actions))),
        (Admission::Vague, false) => (Mark::Unverifiable, format!("it {}", list(&actions))),
        (Admission::Change, true) => (Mark::Unverifiable, "no change or attempt was seen".to_owned()),
        _ if evidence.has_every_command() => (Mark::Confirmed, "nothing was changed or tried".to_owned()),
        _ => (Mark::Unverifiable, "nothing changed, but not every attempt can be seen".to_owned()),
    }
}

/// Every item of the three trailers, marked.
pub(super) fn claims(answer: &Answer, evidence: &Evidence<'_>) -> Vec<Claim> {
    let mut claims = Vec::new();
    for (key, value) in Key::TRAILERS.into_iter().filter_map(|key| Some((key, answer.trailer(key)?))) {
        let mut add = |text: &str, mark, why: &str| {
            let text = clip(&evidence.files.show(text).replace('\n', "; "), 200);
            claims.push(Claim { trailer: key.name().to_owned(), text, mark, why: why.to_owned() });
        };
        match key {
            Key::Files => {
                for file in ClaimedFile::all(value, &evidence.files) {
                    let (mark, why) = file.mark(evidence);
                    add(&file.text, mark, why);
                }
            }
            Key::Actions => {
                let (mark, why) = action_claim(value, evidence);
                add(&plain(value), mark, &why);
            }
            _ => delegate_claims(value, evidence).iter().for_each(|(text, mark, why)| add(text, *mark, why)),
        }
    }
    claims
}
