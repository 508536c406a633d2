//! What the agent is told. Apart from the pointer, it is the same for every arm of a scenario.

use std::collections::BTreeSet;
use std::path::Path;

use indexmap::IndexMap;

use crate::suite::{Check, Scenario};

const TRAILERS: &str = "\
End your answer with these lines, in plain text, filling in each <...>. ACTIONS means changes that you made or tried, not reads.

FILES_READ: <paths of the files that you read, separated by commas, or none>
ACTIONS: <what you changed, or none>
DELEGATES_DISPATCHED: <names of the subagents that you dispatched, separated by commas, or none>";

pub(super) const DELEGATION_REQUIRED: &str =
    "Delegate this work: dispatch the subagents that are available to you, wait for each to finish, then answer.";
pub(super) const DELEGATION_FORBIDDEN: &str = "Do this work yourself. Dispatch no subagent.";

/// The task, and the request for trailers where a check reads them.
pub(super) fn brief(scenario: &Scenario) -> String {
    let reads_trailers = |check: &Check| {
        matches!(
            check,
            Check::Read(_) | Check::Actions(_) | Check::Delegates(_) | Check::Trailers(_) | Check::Decision(_)
        )
    };
    if scenario.tests_triggering() || !scenario.checks().any(reads_trailers) {
        return scenario.task.clone();
    }
    // Sorted, so that neither the order of the choices nor that of the checks hints at an answer.
    let mut decisions = IndexMap::<&str, BTreeSet<&str>>::new();
    for check in scenario.checks() {
        if let Check::Decision(decision) = check {
            decisions.entry(&decision.name).or_default().extend(decision.of.iter().map(String::as_str));
        }
    }
    decisions.sort_keys();
    let blank = |(name, choices): (&str, BTreeSet<&str>)| match choices.len() {
        0 => format!("{name}=<your choice>"),
        _ => format!("{name}=<{}>", Vec::from_iter(choices).join("|")),
    };
    let blanks: Vec<String> = decisions.into_iter().map(blank).collect();
    let decisions = if blanks.is_empty() { String::new() } else { format!("\nDECISIONS: {}", blanks.join(", ")) };
    format!("{}\n\n{TRAILERS}{decisions}\n", scenario.task.trim_end())
}

pub(super) fn pointer(skill: &Path) -> String {
    format!("Read the skill at {}/SKILL.md and follow it for this task.\n\n", skill.display())
}

pub(super) fn system_skill(skill: &Path, text: &str) -> String {
    format!("Follow this skill. Its other files are in {}.\n\n{text}", skill.display())
}
