//! Solo or council: are subagents worth their cost?

use serde_json::json;

use super::{Experiment, marked};
use crate::grade::Outcome;
use crate::report::comparison::{fair_difference, fair_sessions};
use crate::report::league::{Heat, League, Standing, leagues, mean, rounded, shared_tally};
use crate::report::text::{self, count};
use crate::report::{Block, Row, Section};
use crate::run::Pair;
use crate::stats::{self, Paired, Verdict};
use crate::suite::{Delegation, Runs};

/// A council that adds fewer points of the judge's score than this has to earn its place with passes.
const WORTHWHILE_POINTS: f64 = 5.0;
const SOLO: usize = 0;
const COUNCIL: usize = 1;

pub(super) fn find(rows: &[Row<'_>]) -> Vec<Experiment> {
    let councils: indexmap::IndexSet<&str> =
        rows.iter().filter(|row| row.arm.delegation == Delegation::Required).map(|row| &*row.arm.name).collect();
    let against_solo = |council: &str| {
        leagues(rows, |group| {
            let solo = group.iter().find(|row| row.arm.delegation == Delegation::Forbidden);
            let council =
                group.iter().find(|row| row.arm.name == council && row.arm.delegation == Delegation::Required);
            solo.into_iter().chain(council).collect()
        })
    };
    councils.into_iter().flat_map(against_solo).map(|league| experiment(&league)).collect()
}

fn score_gain(heat: &Heat<'_, '_>) -> Option<f64> {
    let score = |row: &Row<'_>| {
        mean(row.arm.sessions.iter().take(fair_sessions(row.cell.runs)).map(|session| session.grade.score()))
    };
    Some(score(heat[COUNCIL])? - score(heat[SOLO])?)
}

fn pass_gain(heat: &Heat<'_, '_>) -> f64 {
    fair_difference(&Pair::new(heat[SOLO].arm, heat[COUNCIL].arm), heat[COUNCIL].cell.runs).unwrap_or(0.0)
}

fn per_thousand_tokens(standing: &Standing<'_>) -> Option<f64> {
    Some(standing.score? / standing.tokens.filter(|tokens| *tokens > 0.0)? * 1000.0)
}

fn experiment(league: &League<'_, '_>) -> Experiment {
    let gain = stats::paired(&league.heats.iter().filter_map(score_gain).collect::<Vec<_>>());
    let net_passes = rounded(league.heats.iter().map(pass_gain).sum());
    let (advice, sentence) = advise(league, &gain, net_passes);
    let arm = |standing: &Standing<'_>| {
        vec![
            marked(standing),
            text::decimal(standing.score, 1),
            text::rate(standing.pass_rate, standing.tally),
            text::number(standing.tokens),
            text::seconds(standing.seconds),
            text::decimal(per_thousand_tokens(standing), 2),
        ]
    };
    let mut blocks = vec![Block::Text(sentence)];
    let heading = ["arm", "mean score", "pass rate", "tokens", "time", "score per 1,000 tokens"];
    blocks.extend(Block::table(&heading, league.standings.iter().map(arm)));

    let is_flipped = |heat: &&Heat<'_, '_>| {
        shared_tally(heat, SOLO).rate().zip(shared_tally(heat, COUNCIL).rate()).is_some_and(|(a, b)| a != b)
    };
    let flipped: Vec<_> = league.heats.iter().filter(is_flipped).collect();
    let sides = flipped.iter().flat_map(|heat| [side(heat, SOLO), side(heat, COUNCIL)]);
    blocks.extend(Block::table(&["flipped task", "arm", "passed", "score", "why"], sides));
    if league.heats.iter().any(|heat| !matches!(heat[COUNCIL].cell.runs, Runs::Fixed(_))) {
        let note = "A rule chose how many sessions to run, so the advice counts only the first of each arm.";
        blocks.push(Block::Text(note.to_owned()));
    }
    let arms = league.standings.iter().map(|standing| {
        let mut arm = json!(standing);
        arm["score_per_1000_tokens"] = json!(per_thousand_tokens(standing));
        arm
    });
    Experiment {
        figures: json!({
            "kind": "council", "host": league.host, "advice": advice, "arms": arms.collect::<Vec<_>>(),
            "score_gain": (gain.scenarios > 0).then_some(gain.mean), "interval": gain.interval, "net_passes": net_passes,
            "flipped": flipped.iter().map(|heat| &heat[SOLO].cell.scenario).collect::<Vec<_>>(),
        }),
        section: Section { title: format!("Solo or council, on {}", league.host), blocks },
    }
}

/// One arm on a flipped task, with the reasons from a session that went its way.
fn side(heat: &Heat<'_, '_>, at: usize) -> Vec<String> {
    let (row, tally) = (heat[at], shared_tally(heat, at));
    let won = tally.rate() > shared_tally(heat, 1 - at).rate();
    let grade = row.telling(won).map(|at| &row.arm.sessions[at].grade);
    let failed = grade.iter().flat_map(|grade| &grade.checks).filter(|check| check.outcome == Outcome::Fail);
    let reasons = grade.iter().flat_map(|grade| &grade.judged).map(|verdict| format!("Judge: {}", verdict.reason));
    let why: Vec<String> = reasons.chain(failed.map(|check| format!("Failed: {}", check.label))).collect();
    vec![
        row.cell.scenario.clone(),
        row.arm.name.clone(),
        text::tally(tally),
        text::decimal(row.arm.mean(|session| session.grade.score()), 0),
        crate::trace::clip(&why.join("\n"), 800),
    ]
}

fn advise(league: &League<'_, '_>, gain: &Paired, net_passes: f64) -> (Option<&'static str>, String) {
    if let Some(obstacle) = league.obstacle() {
        return (None, format!("No advice: {obstacle}."));
    }
    let (solo, council) = (&league.standings[SOLO], &league.standings[COUNCIL]);
    let points = (gain.scenarios > 0).then(|| rounded(gain.mean));
    let wins = league.heats.iter().filter(|heat| match rounded(pass_gain(heat)) {
        0.0 => score_gain(heat).is_some_and(|points| rounded(points) >= WORTHWHILE_POINTS),
        passes => passes > 0.0,
    });
    let wins: Vec<&str> = wins.map(|heat| &*heat[SOLO].cell.scenario).collect();
    let (advice, lead) = match points {
        Some(..WORTHWHILE_POINTS) if net_passes <= 0.0 => (Some("fold"), format!("Fold to `{}`.", solo.arm)),
        None if net_passes <= 0.0 => (None, "No advice without scores: add a `judge` check.".to_owned()),
        _ if net_passes < 0.0 => (None, "No advice: the council scores higher but passes less often.".to_owned()),
        _ => (Some("keep"), format!("Keep `{}` where it wins: {}.", council.arm, text::names(&wins))),
    };
    let interval = match gain.interval {
        Some((low, high)) => format!("95%: {low:+.1} to {high:+.1}"),
        None => "no interval: that takes six scored tasks whose gains differ".to_owned(),
    };
    // Cut, not rounded, so that a gain just under the line is not shown as on it.
    let points = points.map(|points| format!("{:+.1} points ({interval}) and ", (points * 10.0).trunc() / 10.0 + 0.0));
    let tokens = council.tokens.zip(solo.tokens.filter(|tokens| *tokens > 0.0));
    let tokens = tokens.map(|(council, solo)| format!(", for {:.1}× the tokens", council / solo));
    let is_firm = match advice {
        Some("fold") => gain.interval.is_some_and(|(_, high)| high < WORTHWHILE_POINTS),
        Some(_) => gain.verdict == Verdict::Better || league.versus(SOLO, COUNCIL) == Verdict::Better,
        None => true,
    };
    let sentence = format!(
        "{lead} Over {} the council adds {}{:+} net passes{}.{}",
        count(league.heats.len(), "task"),
        points.unwrap_or_default(),
        (net_passes * 100.0).round() / 100.0,
        tokens.unwrap_or_default(),
        if is_firm { "" } else { " This is within noise, and more tasks may overturn it." },
    );
    (advice, sentence)
}
