//! Model tiers: which is the cheapest arm that is not worse than the reference?

use serde_json::json;

use super::{Experiment, marked};
use crate::report::league::{League, Standing, leagues, rounded};
use crate::report::text::{self, UNKNOWN};
use crate::report::{Block, Row, Section};
use crate::stats::Verdict;

#[derive(Clone, Copy, PartialEq)]
enum Showing {
    Reference,
    Worse,
    /// It passed less often, or never, over too few sessions for a verdict.
    Behind,
    Uncontradicted,
    Established,
}

pub(super) fn find(rows: &[Row<'_>]) -> Vec<Experiment> {
    let tiers = leagues(rows, |group| {
        let Some(reference) = group.iter().find(|row| row.is_reference()) else { return Vec::new() };
        let differs =
            |row: &&Row<'_>| (&row.arm.model, &row.arm.effort) != (&reference.arm.model, &reference.arm.effort);
        [reference].into_iter().chain(group.iter().filter(differs)).collect()
    });
    tiers.iter().map(experiment).collect()
}

fn showing(league: &League<'_, '_>, at: usize) -> Showing {
    if at == 0 {
        return Showing::Reference;
    }
    let verdicts = league.verdicts(0, at);
    let rate = |at: usize| rounded(league.standings[at].pass_rate.unwrap_or(0.0));
    if verdicts.contains(&Verdict::Worse) || league.versus(0, at) == Verdict::Worse {
        Showing::Worse
    } else if rate(at) > 0.0 && !verdicts.contains(&Verdict::Unknown) {
        Showing::Established
    } else if rate(at) > 0.0 && rate(at) >= rate(0) {
        Showing::Uncontradicted
    } else {
        Showing::Behind
    }
}

fn experiment(league: &League<'_, '_>) -> Experiment {
    let standings = &league.standings;
    let showings: Vec<Showing> = (0..standings.len()).map(|at| showing(league, at)).collect();
    let all = |price: fn(&Standing<'_>) -> Option<f64>| standings.iter().map(price).collect::<Option<Vec<f64>>>();
    let prices = all(|arm| arm.cost_usd).map(|costs| ("cost", costs));
    let prices = prices.or_else(|| all(|arm| arm.tokens).map(|tokens| ("tokens", tokens)));
    let choice = match (league.obstacle(), &prices) {
        (Some(obstacle), _) => Err(obstacle),
        (_, None) => Err("neither cost nor tokens are known for every arm".to_owned()),
        (_, Some((by, prices))) => (0..standings.len())
            .filter(|at| !matches!(showings[*at], Showing::Worse | Showing::Behind) && standings[*at].tally.passed > 0)
            .min_by(|a, b| prices[*a].total_cmp(&prices[*b]))
            .map(|at| (at, *by, prices))
            .ok_or_else(|| "no arm passed".to_owned()),
    };
    let sentence = match &choice {
        Err(why) => format!("No arm is named: {why}."),
        Ok((at, by, prices)) => {
            let (name, reference) = (standings[*at].arm, standings[0].arm);
            let lead = format!("By {by}, `{name}` is the cheapest arm that is not worse than `{reference}`.");
            let mut sentence = match showings[*at] {
                Showing::Established => format!(
                    "{lead} That is established: every scenario has a verdict, and none shows a drop of 50 points. A smaller one may be missed."
                ),
                Showing::Uncontradicted => format!(
                    "{lead} That is not established, only not contradicted: it passed as often, over too few sessions \
                     to tell. `--runs guard` would settle it."
                ),
                _ => format!("By {by}, the reference, `{reference}`, is itself the cheapest arm that holds up."),
            };
            let behind = (0..standings.len())
                .filter(|other| showings[*other] == Showing::Behind && prices[*other] < prices[*at]);
            let behind: Vec<&str> = behind.map(|other| standings[other].arm).collect();
            if !behind.is_empty() {
                sentence += &format!(" Cheaper but behind on passes, which may be noise: {}.", text::names(&behind));
            }
            if *by == "tokens" {
                sentence += " Cost is not known for every arm, and models differ in the price of a token.";
            }
            sentence
        }
    };
    let row = |(at, standing): (usize, &Standing<'_>)| {
        let arm = league.heats[0][at].arm;
        let against = match showings[at] {
            Showing::Reference => "the reference",
            _ if league.is_scripted() || standing.pass_rate.is_none() => UNKNOWN,
            Showing::Worse => "worse",
            Showing::Behind => "behind, unconfirmed",
            Showing::Uncontradicted => "not contradicted",
            Showing::Established => "not worse",
        };
        vec![
            marked(standing),
            arm.model.as_deref().unwrap_or(UNKNOWN).to_owned(),
            arm.effort.as_deref().unwrap_or(UNKNOWN).to_owned(),
            text::rate(standing.pass_rate, standing.tally),
            text::number(standing.tokens),
            standing.cost_usd.map_or(UNKNOWN.to_owned(), |cost| format!("${cost:.4}")),
            against.to_owned(),
        ]
    };
    let mut blocks = vec![Block::Text(sentence)];
    let heading = ["arm", "model", "effort", "pass rate", "tokens", "cost", "standing"];
    blocks.extend(Block::table(&heading, standings.iter().enumerate().map(row)));
    let parts = league.heats.iter().flat_map(|heat| &heat[1..]).flat_map(|row| &row.cell.differs_in);
    let others: indexmap::IndexSet<&str> =
        parts.map(String::as_str).filter(|part| !["model", "arm settings", "script"].contains(part)).collect();
    if !others.is_empty() {
        blocks.push(Block::Text(format!("These arms also differ in: {}.", Vec::from_iter(others).join(", "))));
    }
    let chosen = choice.as_ref().ok();
    Experiment {
        figures: json!({
            "kind": "tiers", "host": league.host, "arms": standings,
            "cheapest": chosen.map(|(at, ..)| standings[*at].arm), "by": chosen.map(|(_, by, _)| by),
            "established": chosen.filter(|(at, ..)| *at > 0).map(|(at, ..)| showings[*at] == Showing::Established),
        }),
        section: Section { title: format!("Model tiers, on {}", league.host), blocks },
    }
}
