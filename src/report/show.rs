//! One session as readable steps.

use super::text::{self, BOLD, DIM, GREEN, RED, YELLOW, one_line, quoted};
use crate::grade::{Grade, Mark, Outcome};
use crate::trace::{Act, Session};

/// `grade` is from the run that the session was looked up in.
pub(crate) fn show(session: &Session, prompt: &str, diff: &str, grade: Option<&Grade>) -> String {
    let (trace, places, changes) = (&session.trace, &session.places, &session.changes);
    let facts = [
        trace.model.clone(),
        session.cli_version.clone(),
        trace.tokens.map(|tokens| format!("{} tokens", text::number(Some(tokens.total() as f64)))),
        trace.cost_usd.map(|cost| format!("${cost:.2}")),
        Some(text::seconds(Some(session.seconds))),
    ];
    let mut out = one_line(&facts.into_iter().flatten().collect::<Vec<_>>().join(", ")) + "\n";
    let mut section = |title: &str, body: String| {
        if !body.is_empty() {
            out += &format!("\n{BOLD}{title}{BOLD:#}\n{body}");
        }
    };
    section("Prompt", quoted(&places.shorten(prompt)));
    let steps = trace.steps.iter().filter(|step| !matches!(&step.act, Act::Say { text } if *text == trace.answer));
    let step = |(at, step): (usize, &crate::trace::Step)| {
        let text = places.shorten(&step.to_string());
        let (first, rest) = text.split_once('\n').unwrap_or((&text, ""));
        format!("{DIM}{:>3}{DIM:#} {}\n{}", at + 1, one_line(first), quoted(rest))
    };
    section("Steps", steps.enumerate().map(step).collect());
    section("Answer", quoted(&places.shorten(&trace.answer)));
    let commits =
        changes.commits.iter().map(|commit| format!("commit \"{}\": {}", commit.subject, commit.files.join(", ")));
    section(
        "Changes",
        commits
            .chain(changes.git.iter().cloned())
            .map(|change| format!("  {}\n", one_line(&change)))
            .collect::<String>()
            + &quoted(diff),
    );
    if let Some(Grade { checks, claims, judged, .. }) = grade {
        let check = |check: &crate::grade::Checked| {
            let (word, style) = match check.outcome {
                Outcome::Pass => ("pass", GREEN),
                Outcome::Fail => ("fail", RED),
                Outcome::Unknown => ("unknown", YELLOW),
                Outcome::NotRun => ("not run", DIM),
            };
            format!(
                "  {style}{word:<7}{style:#} {}{}\n{}",
                one_line(&check.label),
                if check.claimed { " (claimed)" } else { "" },
                quoted(&check.happened)
            )
        };
        section("Checks", checks.iter().map(check).collect());
        let claim = |claim: &crate::grade::Claim| {
            let (word, style) = match claim.mark {
                Mark::Confirmed => ("confirmed", GREEN),
                Mark::Contradicted => ("contradicted", RED),
                Mark::Unverifiable => ("unverifiable", YELLOW),
            };
            format!(
                "  {style}{word:<12}{style:#} {}: {}  {DIM}{}{DIM:#}\n",
                claim.trailer,
                one_line(&claim.text),
                one_line(&claim.why)
            )
        };
        section("Claims", claims.iter().map(claim).collect());
        let verdict = |verdict: &crate::grade::JudgeVerdict| {
            format!(
                "  {} {:>3.0}  {}\n{}",
                if verdict.pass { "pass" } else { "fail" },
                verdict.score,
                one_line(&verdict.criterion),
                quoted(&verdict.reason)
            )
        };
        section("Judge", judged.iter().map(verdict).collect());
    }
    out + &session.fault.as_ref().map(|fault| format!("\n{}", super::fault(fault))).unwrap_or_default()
}
