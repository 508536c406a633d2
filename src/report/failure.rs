//! A red test, worded like a compiler's error: what was expected, what happened, where, and what to run next.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use indexmap::IndexMap;

use super::Rerun;
use super::text::{BOLD, count, one_line, plain};
use crate::grade::{Checked, Outcome, Status};
use crate::run::{ArmRecord, CellRecord, Finding, Record, SessionRecord};
use crate::suite::{Location, Problem, Runs};
use crate::trace::Fault;

fn diagnostic(level: Level<'_>, title: &str, location: Option<&Location>, notes: &[(&str, &str)]) -> String {
    let mut group = Group::with_title(level.primary_title(one_line(title)));
    if let Some(Location { file, line, column, text }) = location {
        let text = plain(text.trim_end());
        let start = text.char_indices().nth(column.saturating_sub(1)).map_or(0, |(at, _)| at);
        let span = AnnotationKind::Primary.span(start..text.len());
        group = group.element(Snippet::source(text).path(one_line(file)).line_start(*line).annotation(span));
    }
    for (name, note) in notes.iter().filter(|(_, note)| !note.is_empty()) {
        group = group.element(Level::NOTE.with_name(*name).message(plain(note.trim_end())));
    }
    Renderer::styled().render(&[group]) + "\n"
}

pub(crate) fn fault(fault: &Fault) -> String {
    let message = fault.to_string();
    let (title, detail) = message.split_once('\n').unwrap_or((&message, ""));
    diagnostic(
        Level::ERROR,
        title,
        None,
        &[("note", detail.trim_start_matches('\n')), ("help", fault.help.as_deref().unwrap_or_default())],
    )
}

pub(crate) fn problems(problems: &[Problem], warning: bool) -> String {
    let level = if warning { Level::WARNING } else { Level::ERROR };
    let render = |problem: &Problem| {
        let (title, detail) = problem.message.split_once('\n').unwrap_or((&problem.message, ""));
        diagnostic(level.clone(), title, Some(&problem.location), &[("help", detail)])
    };
    problems.iter().map(render).collect::<Vec<_>>().join("\n")
}

/// Every red test under its name. What stopped many tests of a host before any session, such as a login, is said once.
pub(crate) fn failures<'a>(records: impl Iterator<Item = &'a Record>, rerun: &Rerun) -> String {
    let mut alike = IndexMap::<Result<(&str, String), &str>, Vec<&Record>>::new();
    for record in records {
        alike.entry(obstacle(record).ok_or(record.test.as_str())).or_default().push(record);
    }
    let render = |records: &Vec<&Record>| {
        let (first, rest) = records.split_first()?;
        let more = if rest.is_empty() {
            String::new()
        } else {
            format!(", and {} with the same error", count(rest.len(), "more test"))
        };
        Some(format!("\n──── {}{more}\n{}", plain(&first.test), failure(first, rerun)?))
    };
    alike.values().filter_map(render).collect()
}

/// The host, and the one fault that kept all of a cell's sessions from starting.
fn obstacle(record: &Record) -> Option<(&str, String)> {
    let Finding::Cell(cell) = &record.finding else { return None };
    let mut faults = cell
        .reference
        .iter()
        .chain([&cell.arm])
        .flat_map(|arm| &arm.sessions)
        .map(|session| session.fault.as_ref().filter(|_| session.evidence.is_none()).map(Fault::to_string));
    let first = faults.next()??;
    faults.all(|fault| fault.as_ref() == Some(&first)).then_some((&cell.host, first))
}

/// `None` for a green test.
pub(crate) fn failure(record: &Record, rerun: &Rerun) -> Option<String> {
    let (mut blocks, mut footer) = (Vec::new(), Vec::new());
    let mut host = None;
    match &record.finding {
        _ if record.status() == Status::Pass => return None,
        Finding::Invalid(found) | Finding::Contract(found) => blocks.push(problems(found, false)),
        Finding::Fault(found) => blocks.push(fault(found)),
        Finding::Wrong(cell) if record.status() == Status::Fail => {
            let skipped = cell
                .arm
                .sessions
                .iter()
                .flat_map(|session| &session.grade.checks)
                .any(|check| check.outcome == Outcome::NotRun);
            let note = if skipped {
                "judge, trigger and limit checks do not run on the scripted host, so another check has to reject it"
            } else {
                ""
            };
            blocks.push(diagnostic(
                Level::ERROR,
                "the checks accept this wrong script",
                None,
                &[("help", "add a check that tells it from a right answer"), ("note", note)],
            ));
            footer.extend(cell.arm.sessions.iter().filter_map(|session| Some(("evidence", session.evidence.clone()?))));
            footer.insert(0, ("scenario", cell.path.clone()));
        }
        Finding::Cell(cell) | Finding::Wrong(cell) => {
            host = Some(cell.host.as_str());
            footer.extend(cell.shortfall().map(|shortfall| ("result", shortfall)));
            footer.push(("scenario", cell.path.clone()));
            footer.extend(cell.why.clone().map(|why| ("why", why)));
            for arm in cell.reference.iter().chain([&cell.arm]) {
                for (block, session) in explain(cell, arm) {
                    blocks.push(block);
                    footer.extend(
                        session
                            .evidence
                            .clone()
                            .map(|evidence| ("evidence", evidence))
                            .filter(|line| !footer.contains(line)),
                    );
                }
            }
            footer.extend(cell.arm.notes.iter().map(|note| ("note", note.clone())));
            if record.status() == Status::Fail && cell.arm.sessions.iter().any(|session| session.reused) {
                footer.push((
                    "note",
                    "an earlier run's session was reused, since nothing that shapes it has changed".to_owned(),
                ));
            }
            if record.status() == Status::Fail
                && cell.runs == Runs::Fixed(1)
                && !cell.is_scripted()
                && cell.reference.is_some()
                && !cell.differs_in.is_empty()
            {
                footer.push((
                    "confirm",
                    format!("one session may be noise: {}", rerun.command(&record.test, host, Some(Runs::Confirm))),
                ));
            }
        }
    }
    footer.extend(record.notes.iter().map(|note| ("note", note.clone())));
    footer.push(("rerun", rerun.command(&record.test, host, None)));
    blocks.push(
        footer.iter().map(|(name, text)| format!("{BOLD}{name:>9}{BOLD:#}: {}\n", one_line(text.trim()))).collect(),
    );
    Some(blocks.join("\n"))
}

/// Each distinct thing that went wrong in an arm, with the first session that shows it. Only errors of the reference count.
fn explain<'a>(cell: &CellRecord, arm: &'a ArmRecord) -> Vec<(String, &'a SessionRecord)> {
    let is_own = arm.name == cell.arm.name;
    let mut faults = IndexMap::<String, Vec<(&Fault, &SessionRecord)>>::new();
    let mut checks = IndexMap::<(&str, bool), Vec<(&Checked, &SessionRecord)>>::new();
    let mut blocks = Vec::new();
    for session in &arm.sessions {
        let wanted = match (session.status(), &session.fault) {
            (_, Some(fault)) => {
                faults.entry(fault.to_string()).or_default().push((fault, session));
                continue;
            }
            (Status::Error, None) if session.grade.checks.iter().all(|check| check.outcome == Outcome::NotRun) => {
                Outcome::NotRun
            }
            (Status::Error, None) => Outcome::Unknown,
            (Status::Fail, None) if is_own && cell.shortfall().is_some() => Outcome::Fail,
            _ => continue,
        };
        for check in session.grade.checks.iter().filter(|check| check.outcome == wanted) {
            checks.entry((&check.label, wanted == Outcome::Fail)).or_default().push((check, session));
        }
    }
    let extent = |seen: usize| {
        let share = (arm.sessions.len() > 1).then(|| format!("in {seen} of {}", count(arm.sessions.len(), "session")));
        share
            .into_iter()
            .chain((!is_own).then(|| format!("in the reference arm `{}`", arm.name)))
            .collect::<Vec<_>>()
            .join(", ")
    };
    for seen in faults.values() {
        let (found, session) = seen[0];
        let message = format!("{}\n{}", found.message.trim_end(), extent(seen.len()));
        blocks.push((fault(&Fault { message, ..found.clone() }), session));
    }
    for seen in checks.values() {
        let (check, session) = seen[0];
        let title = match check.outcome {
            Outcome::Unknown => "cannot decide",
            Outcome::NotRun => "no check ran, not even",
            Outcome::Pass | Outcome::Fail => "failed",
        };
        let claimed =
            if check.claimed { "claimed: the evidence could not tell, so the agent's trailer decided" } else { "" };
        let notes = [
            ("expected", &*check.expected),
            ("happened", &check.happened),
            ("note", claimed),
            ("note", &extent(seen.len())),
        ];
        blocks.push((
            diagnostic(Level::ERROR, &format!("{title} `{}`", check.label), check.location.as_ref(), &notes),
            session,
        ));
    }
    blocks
}
