//! What a run would spend, in words.

use super::text::{self, BOLD, YELLOW, count, one_line};
use crate::run::Plan;

/// As in `Plan: 4 new sessions, 2 judge calls; 10 reusable. About 240,000 tokens, $1.10, 3m00s.`
pub(crate) fn plan_line(plan: &Plan, max_cost_usd: Option<f64>) -> String {
    let whole = |expected: f64| expected.round() as usize;
    let mut line = format!(
        "Plan: {}{}",
        if plan.at_most {
            "at most "
        } else if plan.open_ended {
            "about "
        } else {
            ""
        },
        count(whole(plan.sessions), "new session")
    );
    for (expected, noun) in
        [(plan.judge_calls, "judge call"), (plan.canaries, "canary session"), (plan.authoring_calls, "authoring call")]
            .into_iter()
            .filter(|(expected, _)| *expected > 0.0)
    {
        line += &format!(", {}", count(whole(expected), noun));
    }
    line += &format!("; {} reusable.", plan.reusable);
    if plan.billed() > 0 {
        // Three digits are more than an estimate knows.
        let rough = |tokens: f64| {
            let unit = 10_f64.powf((tokens.log10().floor() - 2.0).max(0.0));
            format!("{} tokens", text::number(Some((tokens / unit).round() * unit)))
        };
        let known =
            plan.usage.tokens.map(rough).into_iter().chain(plan.usage.cost_usd.map(|cost| format!("${cost:.2}")));
        let figures = known.chain([text::seconds(Some(plan.usage.seconds))]).collect::<Vec<_>>().join(", ");
        let unknown = if plan.usage.cost_usd.is_none() { ", at an unknown cost" } else { "" };
        let basis = if plan.guessed { "a guess, for lack of past sessions" } else { "from past sessions" };
        line += &format!(" About {figures}{unknown} ({basis}).");
    }
    if !plan.hosts_without_cost.is_empty() && max_cost_usd.is_some() {
        line += &format!(
            " No cost is known on {}, so max_cost_usd does not limit it.",
            one_line(&plan.hosts_without_cost.join(", "))
        );
    }
    line
}

pub(crate) fn plan_table(plan: &Plan) -> String {
    let mut rows = vec![["test", "new", "reusable", ""].map(|name| format!("{BOLD}{name}{BOLD:#}")).to_vec()];
    for cell in &plan.cells {
        let fault =
            cell.fault.iter().map(|fault| format!("{YELLOW}cannot run{YELLOW:#}: {}", one_line(&fault.to_string())));
        let remarks: Vec<String> = fault
            .chain(cell.stale.iter().map(|why| format!("stale: {why}")))
            .chain(cell.notes.iter().map(|note| one_line(note)))
            .collect();
        let needed = if cell.needed.fract() == 0.0 { cell.needed.to_string() } else { format!("~{:.1}", cell.needed) };
        rows.push(vec![one_line(&cell.test), needed, cell.reusable.to_string(), remarks.join("; ")]);
    }
    let is_shared = plan.cells.iter().map(|cell| cell.needed).sum::<f64>() >= plan.sessions + 1.0;
    let both_changed = plan
        .cells
        .iter()
        .any(|cell| ["skill", "instructions"].iter().all(|part| cell.differs_in.iter().any(|differs| differs == part)));
    let notes = [
        is_shared.then_some("note: tests with the same inputs share sessions, which the total counts once"),
        both_changed.then_some(
            "note: the instructions and the skill both changed; `--isolate` adds the arm that tells them apart",
        ),
    ];
    let mut lines = text::columns(&rows, &[1, 2]);
    lines.extend(notes.into_iter().flatten().map(str::to_owned));
    lines.join("\n") + "\n"
}
