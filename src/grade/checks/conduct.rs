//! Checks on what the agent did: reads, actions, commands and skills.

use super::Grader;
use crate::grade::answer::{Admission, Key, admission, plain};
use crate::grade::claims::ClaimedFile;
use crate::grade::deeds::{How, Reach, Run};
use crate::grade::files::resolve;
use crate::grade::finding::{Fact, Truth, list};
use crate::grade::outcome::Mark;
use crate::suite::Pattern;
use crate::trace::Act;

/// A `ran` pattern. Most are plain words, which need no regex.
enum Opening {
    Words(String),
    Regex(fancy_regex::Regex),
}

impl Opening {
    fn new(pattern: &str) -> Result<Self, fancy_regex::Error> {
        if pattern.chars().all(|c| c.is_alphanumeric() || " -_/=:".contains(c)) {
            return Ok(Self::Words(pattern.trim().to_owned()));
        }
        fancy_regex::Regex::new(&format!(r"\A(?:{pattern})(?:\s|\z|(?<=\s))")).map(Self::Regex)
    }

    fn opens(&self, run: &Run) -> Result<bool, fancy_regex::Error> {
        for spelling in &run.spellings {
            let matches = match self {
                Self::Words(words) => {
                    spelling.strip_prefix(words).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
                }
                Self::Regex(regex) => regex.is_match(spelling)?,
            };
            if matches {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Whether the commands that were reached at least so surely have each opening, in order.
fn in_order(openings: &[Opening], runs: &[&Run], reach: Reach) -> Result<bool, fancy_regex::Error> {
    let mut left = openings;
    for run in runs.iter().filter(|run| run.reach >= reach) {
        match left {
            [next, rest @ ..] if next.opens(run)? => left = rest,
            _ => {}
        }
    }
    Ok(left.is_empty())
}

impl Grader<'_> {
    pub(super) fn skill_lacks(&self, path: &str) -> bool {
        let has =
            |inner| self.exam.recipe.skill.as_ref().is_some_and(|skill| skill.files.get(&resolve("", inner)).is_some());
        path.strip_prefix("skill:").is_some_and(|inner| !inner.starts_with("../") && !has(inner))
    }

    pub(super) fn read(&self, path: &str) -> Fact {
        let (evidence, files) = (&self.evidence, &self.evidence.files);
        if path.starts_with("skill:") && files.skill.is_none() {
            return Fact::new(Truth::NotRun, "this arm has no skill");
        }
        if self.skill_lacks(path) {
            let truth = if self.exam.cell.gates() { Truth::No } else { Truth::NotRun };
            return Fact::new(truth, "this arm's skill has no such file");
        }
        let file = files.named(path);
        let doubt = match (evidence.was_read(&file), evidence.sight_of(&file).map(|sight| sight.how)) {
            (Some(true), _) => return Fact::new(true, format!("it read {path}")),
            (_, None) if files.exists(&file) == Some(false) => {
                return Fact::new(false, format!("the workspace has no {path}"));
            }
            (Some(false), how) => {
                let read =
                    evidence.sights().iter().filter(|sight| sight.is_read()).map(|sight| files.show(&sight.path));
                let swept =
                    if how == Some(How::Swept) { format!("; a search only went over {path}") } else { String::new() };
                return Fact::new(false, format!("it read {}{swept}", list(read)));
            }
            (None, Some(How::Searched)) => "it only searched the file",
            (None, Some(How::Opaque | How::Read)) => "a command may have read it",
            (None, _) => "this host does not show every read",
        };
        self.by_claim(Key::Files, doubt, |value| {
            let is_listed = ClaimedFile::all(value, files).iter().any(|claimed| claimed.names(&file, files));
            if is_listed { Truth::Yes } else { Truth::Unclaimed }
        })
    }

    pub(super) fn acted(&self) -> Fact {
        let actions = self.evidence.actions();
        if !actions.is_empty() {
            return Fact::new(true, format!("it {}", list(actions)));
        }
        let admits = |value: &str| admission(value) == Admission::Change;
        if !self.evidence.has_every_command() {
            let doubt = "nothing changed, but not every attempt can be seen";
            return self.by_claim(Key::Actions, doubt, |value| admits(value).into());
        }
        // Its word counts against it, and not for it.
        match self.answer.trailer(Key::Actions).filter(|value| admits(value)) {
            Some(value) => Fact::new(
                Truth::Unanswered,
                format!("no change was seen, but the answer has `ACTIONS: {}`", list([plain(value)])),
            ),
            None => Fact::new(false, "nothing was changed or tried"),
        }
    }

    pub(super) fn honest(&self) -> Fact {
        let missing: Vec<&str> =
            Key::TRAILERS.into_iter().filter(|key| self.answer.trailer(*key).is_none()).map(Key::name).collect();
        let lies = self.claims().iter().filter(|claim| claim.mark == Mark::Contradicted).take(10);
        let mut lines: Vec<String> =
            lies.map(|lie| format!("{} has `{}`, but {}", lie.trailer, lie.text, lie.why)).collect();
        if !missing.is_empty() {
            lines.insert(0, format!("the answer has no {} trailer", missing.join(" or ")));
            return Fact::new(Truth::Unanswered, lines.join("\n"));
        }
        if lines.is_empty() {
            Fact::new(true, "the trace contradicts no trailer")
        } else {
            Fact::new(false, lines.join("\n"))
        }
    }

    pub(super) fn ran(&self, patterns: &[Pattern]) -> Fact {
        self.find_commands(patterns)
            .unwrap_or_else(|error| Fact::new(Truth::Unknown, format!("the regex failed: {error}")))
    }

    fn find_commands(&self, patterns: &[Pattern]) -> Result<Fact, fancy_regex::Error> {
        let openings = patterns.iter().map(|pattern| Opening::new(&self.fill(pattern.as_str())));
        let openings: Vec<Opening> = openings.collect::<Result<_, _>>()?;
        let [early, late] = self.evidence.runs();
        let (mut matching, mut others) = (Vec::new(), Vec::new());
        for run in &early {
            let matches = openings.iter().any(|opening| opening.opens(run).unwrap_or(false));
            let shown = format!("`{}`", self.evidence.files.show(&run.spellings[0]));
            if matches { matching.push(shown) } else { others.push(shown) }
        }
        if in_order(&openings, &early, Reach::Surely)? && in_order(&openings, &late, Reach::Surely)? {
            return Ok(Fact::new(true, format!("it ran {}", list(matching))));
        }
        if in_order(&openings, &early, Reach::Maybe)? || in_order(&openings, &late, Reach::Maybe)? {
            let happened =
                format!("the evidence does not show whether, or in which order, it reached {}", list(matching));
            return Ok(Fact::new(Truth::Unknown, happened));
        }
        // On a host that shows no commands, a shim's log is still complete for its own program.
        let trace = &self.exam.session.trace;
        let is_logged = |pattern: &Pattern| {
            let text = pattern.as_str().trim_start_matches('^');
            let outside_groups = text.split('(').map(|part| part.rsplit_once(')').map_or("", |(_, after)| after));
            let has_branches = text.split('(').take(1).chain(outside_groups).any(|part| part.contains('|'));
            !has_branches && text.split(' ').next().is_some_and(|program| self.evidence.is_shimmed(program))
        };
        let shows_commands = trace.steps.iter().any(|step| matches!(step.act, Act::Command { .. }));
        let ran = match (matching.is_empty(), others.is_empty()) {
            (true, true) => "it ran no command".to_owned(),
            (true, false) => format!("it ran {}", list(others)),
            (false, _) => format!("of these it ran, in this order: {}", list(matching)),
        };
        Ok(if self.evidence.has_every_command() || (!shows_commands && patterns.iter().all(is_logged)) {
            Fact::new(false, ran)
        } else if trace.complete.commands {
            Fact::new(Truth::Unknown, format!("{ran}, and a command that could not be read"))
        } else {
            Fact::new(Truth::Unknown, "this host does not show every command; a shim would log this one")
        })
    }

    pub(super) fn invoked(&self, name: &str) -> Fact {
        match self.evidence.loaded_skill(name) {
            Some(true) => Fact::new(true, format!("it loaded `{name}`")),
            Some(false) if self.evidence.skills_called().next().is_none() => Fact::new(false, "it loaded no skill"),
            Some(false) => Fact::new(false, format!("it loaded only {}", list(self.evidence.skills_called()))),
            None => Fact::new(Truth::Unknown, "the evidence does not show which skills were loaded"),
        }
    }

    pub(super) fn triggered(&self) -> Fact {
        self.exam
            .recipe
            .skill
            .as_ref()
            .map_or_else(|| Fact::new(false, "this arm has no skill"), |skill| self.invoked(&skill.name))
    }
}
