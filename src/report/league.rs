//! Arms that ran the same scenarios on one host, side by side: their totals, the winner, and each check across them.

use indexmap::IndexMap;
use serde::Serialize;

use super::comparison::{fair_difference, overall};
use super::text::{self, count};
use super::{Row, groups};
use crate::grade::{Outcome, Status};
use crate::run::{Pair, SessionRecord};
use crate::stats::{self, Tally, Verdict};
use crate::suite::Runs;

/// One scenario's rows, in the league's order of arms.
pub(super) type Heat<'r, 'a> = Vec<&'r Row<'a>>;

pub(super) struct League<'r, 'a> {
    pub(super) host: &'a str,
    pub(super) heats: Vec<Heat<'r, 'a>>,
    pub(super) standings: Vec<Standing<'a>>,
}

/// One arm, over the scenarios on which every arm has a graded session. Each figure is a session's mean, and each
/// scenario weighs the same however many sessions it had.
#[derive(Serialize)]
pub(super) struct Standing<'a> {
    pub(super) arm: &'a str,
    /// On the checks that all arms share.
    #[serde(flatten)]
    pub(super) tally: Tally,
    pub(super) pass_rate: Option<f64>,
    pub(super) interval: Option<(f64, f64)>,
    pub(super) score: Option<f64>,
    pub(super) tokens: Option<f64>,
    pub(super) cost_usd: Option<f64>,
    pub(super) seconds: Option<f64>,
    pub(super) errors: usize,
    pub(super) recorded: usize,
}

#[derive(Serialize)]
pub(super) struct Ranking<'a> {
    pub(super) host: &'a str,
    pub(super) scenarios: usize,
    /// Those on which every arm has a graded session.
    pub(super) counted: usize,
    pub(super) scripted: bool,
    pub(super) arms: Vec<Standing<'a>>,
    pub(super) winner: Option<&'a str>,
    /// Whether some other arm may be as good as the winner.
    pub(super) within_noise: bool,
    pub(super) sentence: String,
    pub(super) checks: Vec<CheckAcross<'a>>,
}

#[derive(Serialize)]
pub(super) struct CheckAcross<'a> {
    check: &'a str,
    /// For each arm.
    tallies: Vec<Tally>,
    /// Whether its pass rate differs between arms on some scenario. `None` where no two different arms ran it.
    discriminates: Option<bool>,
}

/// A league for each host and list of arms that `pick` takes from a scenario's rows.
pub(super) fn leagues<'r, 'a>(
    rows: &'r [Row<'a>],
    pick: impl Fn(&'r [Row<'a>]) -> Heat<'r, 'a>,
) -> Vec<League<'r, 'a>> {
    let mut found = IndexMap::<_, Vec<Heat<'r, 'a>>>::new();
    for heat in groups(rows).map(pick).filter(|heat| heat.len() > 1) {
        let arms: Vec<_> = heat.iter().map(|row| (&row.arm.name, &row.arm.model, &row.arm.effort)).collect();
        found.entry((heat[0].cell.host.as_str(), arms)).or_default().push(heat);
    }
    let league = |((host, arms), heats): ((_, Vec<_>), Vec<_>)| League {
        host,
        standings: (0..arms.len()).map(|at| standing(&heats, at)).collect(),
        heats,
    };
    found.into_iter().map(league).collect()
}

pub(super) fn mean(values: impl IntoIterator<Item = Option<f64>>) -> Option<f64> {
    let (sum, count) =
        values.into_iter().try_fold((0.0, 0.0), |(sum, count), value| Some((sum + value?, count + 1.0)))?;
    (count > 0.0).then(|| sum / count)
}

/// One arm's passes on the checks that every arm of the heat has.
pub(super) fn shared_tally(heat: &[&Row<'_>], at: usize) -> Tally {
    heat[2..].iter().fold(Pair::new(heat[0].arm, heat[1].arm), |pair, row| pair.beside(row.arm)).tally(heat[at].arm)
}

fn is_whole(heat: &&Heat<'_, '_>) -> bool {
    heat.iter().all(|row| row.arm.graded().next().is_some())
}

fn standing<'a>(heats: &[Heat<'_, 'a>], at: usize) -> Standing<'a> {
    let whole: Vec<_> = heats.iter().filter(is_whole).collect();
    let figure =
        |of: fn(&SessionRecord) -> Option<f64>| mean(whole.iter().map(|heat| mean(heat[at].arm.graded().map(of))));
    let score = |row: &Row<'_>| row.arm.mean(|session| session.grade.score());
    let scored = whole.iter().filter(|heat| heat.iter().all(|row| score(row).is_some()));
    let tallies: Vec<Tally> = whole.iter().map(|heat| shared_tally(heat, at)).filter(|tally| tally.runs > 0).collect();
    let tally = tallies.iter().fold(Tally::default(), |sum, tally| sum + *tally);
    let sessions = heats.iter().flat_map(|heat| &heat[at].arm.sessions);
    Standing {
        arm: &heats[0][at].arm.name,
        tally,
        pass_rate: mean(tallies.iter().map(|tally| tally.rate())),
        // With unequal counts the pooled rate, which the interval is about, is not the rate shown.
        interval: tally.wilson().filter(|_| tallies.iter().all(|tally| tally.runs == tallies[0].runs)),
        score: mean(scored.map(|heat| score(heat[at]))),
        tokens: figure(|session| session.tokens.map(|tokens| tokens.total() as f64)),
        cost_usd: figure(|session| session.cost_usd),
        seconds: figure(|session| Some(session.seconds)),
        errors: sessions.clone().filter(|session| session.status() == Status::Error).count(),
        recorded: sessions.filter(|session| session.recorded).count(),
    }
}

/// Any two arms of a scenario. Counts at which a rule stopped have that rule's verdict or none.
pub(super) fn verdict(before: &Row<'_>, after: &Row<'_>) -> Verdict {
    let given = |row: &Row<'_>, other: &Row<'_>| {
        let comparison = row.comparison.as_ref()?;
        (comparison.pair.reference.name == other.arm.name).then_some(comparison.verdict)
    };
    let pair = Pair::new(before.arm, after.arm);
    match (given(after, before), given(before, after), before.cell.runs, after.cell.runs) {
        (Some(verdict), ..) | (_, Some(verdict @ (Verdict::Same | Verdict::Identical)), ..) => verdict,
        (_, Some(Verdict::Worse), ..) => Verdict::Better,
        (_, Some(Verdict::Better), ..) => Verdict::Worse,
        (_, None, Runs::Fixed(_), runs @ Runs::Fixed(_)) => pair.verdict(runs),
        _ if pair.is_identical() => Verdict::Identical,
        _ => Verdict::Unknown,
    }
}

/// Rates that differ only by rounding are a tie.
pub(super) fn rounded(rate: f64) -> f64 {
    (rate * 1e9).round() / 1e9 + 0.0
}

impl<'a> League<'_, 'a> {
    pub(super) fn is_scripted(&self) -> bool {
        self.heats.iter().flatten().any(|row| row.is_scripted())
    }

    /// Why these results bear no conclusion, if they do not.
    pub(super) fn obstacle(&self) -> Option<String> {
        match self.standings.iter().map(|standing| standing.errors).sum() {
            _ if self.is_scripted() => Some("scripted results say nothing about a skill or a model".to_owned()),
            0 => None,
            errors => Some(format!("{} ended in an error", count(errors, "session"))),
        }
    }

    pub(super) fn verdicts(&self, before: usize, after: usize) -> Vec<Verdict> {
        self.heats.iter().map(|heat| verdict(heat[before], heat[after])).collect()
    }

    /// One arm against another over all the scenarios.
    pub(super) fn versus(&self, before: usize, after: usize) -> Verdict {
        let difference =
            |heat: &Heat<'_, '_>| fair_difference(&Pair::new(heat[before].arm, heat[after].arm), heat[after].cell.runs);
        let differences: Vec<f64> = self.heats.iter().filter_map(difference).collect();
        overall(&self.verdicts(before, after), stats::paired(&differences).verdict)
    }

    /// The highest pass rate wins, then the fewest tokens.
    fn winner(&self) -> Result<(usize, bool, String), String> {
        self.obstacle().map_or(Ok(()), Err)?;
        let arms = 0..self.standings.len();
        if arms.clone().skip(1).all(|at| self.versus(0, at) == Verdict::Identical) {
            return Err("the arms are the same bytes".to_owned());
        }
        let rate = |at: usize| rounded(self.standings[at].pass_rate.unwrap_or(0.0));
        let best = arms.clone().map(rate).fold(0.0, f64::max);
        if best == 0.0 {
            return Err("no arm passed".to_owned());
        }
        let mut leaders: Vec<_> =
            arms.clone().filter(|at| rate(*at) == best).map(|at| (self.standings[at].tokens, at)).collect();
        leaders.sort_by(|a, b| a.0.partial_cmp(&b.0).unwrap_or(std::cmp::Ordering::Equal));
        let (tokens, first) = leaders[0];
        let name = self.standings[first].arm;
        if let Some((next, _)) = leaders.get(1) {
            if tokens.is_none() || tokens == *next {
                return Err("the best arms tie on pass rate, and tokens do not part them".to_owned());
            }
            let sentence = format!("`{name}` ties on pass rate and uses the fewest tokens. That lead is within noise.");
            return Ok((first, true, sentence));
        }
        let beats = |other: &usize| {
            self.versus(*other, first) == Verdict::Better && !self.verdicts(*other, first).contains(&Verdict::Worse)
        };
        let close: Vec<_> = arms.filter(|at| *at != first && !beats(at)).map(|at| self.standings[at].arm).collect();
        let sentence = if close.is_empty() {
            format!("`{name}` wins: it passes more often than every other arm, beyond noise.")
        } else {
            format!("`{name}` has the highest pass rate, but its lead over {} is within noise.", text::names(&close))
        };
        Ok((first, !close.is_empty(), sentence))
    }

    pub(super) fn ranking(self) -> Ranking<'a> {
        let (winner, within_noise, sentence) = match self.winner() {
            Ok((at, within_noise, sentence)) => (Some(self.standings[at].arm), within_noise, sentence),
            Err(why) => (None, false, format!("No winner: {why}.")),
        };
        Ranking {
            host: self.host,
            scenarios: self.heats.len(),
            counted: self.heats.iter().filter(is_whole).count(),
            scripted: self.is_scripted(),
            checks: checks(&self.heats),
            arms: self.standings,
            winner,
            within_noise,
            sentence,
        }
    }
}

/// Each check, summed over the scenarios that have it.
pub(super) fn checks<'a>(heats: &[Heat<'_, 'a>]) -> Vec<CheckAcross<'a>> {
    let mut all = IndexMap::<&str, CheckAcross<'a>>::new();
    for heat in heats {
        let none = || vec![Tally::default(); heat.len()];
        let mut here = IndexMap::<&str, Vec<Tally>>::new();
        for (at, row) in heat.iter().enumerate() {
            for check in row.arm.graded().flat_map(|session| &session.grade.checks) {
                let tally = &mut here.entry(&check.label).or_insert_with(none)[at];
                if matches!(check.outcome, Outcome::Pass | Outcome::Fail) {
                    *tally = *tally + Tally::from(check.outcome == Outcome::Pass);
                }
            }
        }
        let is_trial = !heat[0].is_scripted() && heat.iter().any(|row| row.arm.content != heat[0].arm.content);
        for (check, tallies) in here {
            let across =
                all.entry(check).or_insert_with(|| CheckAcross { check, tallies: none(), discriminates: None });
            let rates: Vec<f64> = tallies.iter().filter_map(|tally| tally.rate()).collect();
            let differs = (is_trial && rates.len() > 1).then(|| rates.iter().any(|rate| *rate != rates[0]));
            across.discriminates = across.discriminates.max(differs);
            across.tallies.iter_mut().zip(tallies).for_each(|(sum, tally)| *sum = *sum + tally);
        }
    }
    all.into_values().collect()
}
