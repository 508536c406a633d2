//! What a reader sees first: better, worse or cannot tell, and at what cost. It never says more than the verdicts do.

use std::collections::BTreeMap;

use serde::Serialize;

use super::comparison::overall;
use super::league::mean;
use super::text::{self, count};
use super::{Comparison, Report, Row};
use crate::grade::Status;
use crate::run::SessionRecord;
use crate::stats::Verdict;

#[derive(Serialize)]
pub(super) struct Answer {
    pub(super) headline: String,
    pub(super) tone: Tone,
    /// Errors, failures and `worse` verdicts, which the headline has no room for.
    pub(super) alerts: Vec<(Tone, String)>,
    /// A sentence for each host and pair of arms.
    pub(super) details: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Tone {
    Good,
    Neutral,
    Bad,
    Error,
}

/// One arm against its reference on one host, over all their scenarios.
struct Pairing<'r, 'a> {
    host: &'a str,
    arm: &'a str,
    against: &'a str,
    comparisons: Vec<&'r Comparison<'a>>,
    verdict: Verdict,
}

impl Pairing<'_, '_> {
    fn count(&self, verdict: Verdict) -> usize {
        self.comparisons.iter().filter(|comparison| comparison.verdict == verdict).count()
    }

    fn is_worse(&self) -> bool {
        self.verdict == Verdict::Worse || self.count(Verdict::Worse) > 0
    }

    fn claim(&self) -> String {
        let Self { arm, against, .. } = self;
        let (worse, all) = (self.count(Verdict::Worse), self.comparisons.len());
        match self.verdict {
            Verdict::Worse => format!("`{arm}` is worse than `{against}`"),
            _ if worse > 0 => format!("`{arm}` is worse than `{against}` in {worse} of {all} scenarios"),
            Verdict::Better => format!("`{arm}` is better than `{against}`"),
            Verdict::NotWorse => format!("No sign of a large drop from `{against}` to `{arm}`"),
            Verdict::Same => format!("No sign of a large change from `{against}` to `{arm}`"),
            Verdict::Identical => format!("`{arm}` and `{against}` are identical"),
            Verdict::Unknown => format!("Cannot tell `{arm}` from `{against}` yet"),
        }
    }

    /// As in `tokens +8%`, over the scenarios where both arms have the figure.
    fn change(&self, name: &str, figure: fn(&SessionRecord) -> Option<f64>) -> Option<String> {
        let both =
            self.comparisons.iter().filter_map(|it| it.pair.reference.mean(figure).zip(it.pair.arm.mean(figure)));
        let (before, after) = both.fold((0.0, 0.0), |sum, both| (sum.0 + both.0, sum.1 + both.1));
        (before > 0.0).then(|| format!("{name} {}%", text::signed((after / before - 1.0) * 100.0)))
    }

    fn detail(&self) -> String {
        let Self { host, arm, against, .. } = self;
        let scenarios = self.comparisons.len();
        let lead = format!(
            "`{arm}` against `{against}` on {host}, {}: {}",
            count(scenarios, "scenario"),
            text::verdict(self.verdict)
        );
        if self.verdict == Verdict::Identical {
            return format!("{lead}. Nothing that shapes a session differs between them.");
        }
        let singly = [Verdict::Worse, Verdict::Better].into_iter().filter(|it| scenarios > 1 && self.count(*it) > 0);
        let singly: String =
            singly.map(|verdict| format!(", and {verdict} in {} taken alone", self.count(verdict))).collect();
        let rates: Vec<_> = self.comparisons.iter().filter_map(|it| it.before.rate().zip(it.after.rate())).collect();
        if rates.is_empty() {
            return format!("{lead}. No scenario has results from both.");
        }
        let figures = [
            Some(format!(
                "Pass rate {} → {}",
                text::percent(mean(rates.iter().map(|rates| Some(rates.0)))),
                text::percent(mean(rates.iter().map(|rates| Some(rates.1))))
            )),
            self.change("tokens", |session| session.tokens.map(|tokens| tokens.total() as f64))
                .or_else(|| Some("tokens unknown".to_owned())),
            self.change("cost", |session| session.cost_usd),
        ];
        let graded = if rates.len() < scenarios {
            format!(", over the {} that both arms finished", rates.len())
        } else {
            String::new()
        };
        let overall = if singly.is_empty() { "" } else { " overall" };
        format!("{lead}{overall}{singly}.\n{}{graded}.", figures.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}

impl<'a> Report<'a> {
    fn pairings(&self) -> Vec<Pairing<'_, 'a>> {
        let mut found = BTreeMap::<_, Vec<_>>::new();
        for row in self.rows.iter().filter(|row| !row.is_scripted()) {
            let Some(comparison) = &row.comparison else { continue };
            found
                .entry((&*row.cell.host, &*row.arm.name, &*comparison.pair.reference.name))
                .or_default()
                .push(comparison);
        }
        let mut pairings = Vec::new();
        for ((host, arm, against), comparisons) in found {
            let suite = self.suites.iter().find(|suite| (suite.host, suite.arm, suite.against) == (host, arm, against));
            let verdicts: Vec<Verdict> = comparisons.iter().map(|comparison| comparison.verdict).collect();
            let verdict = overall(&verdicts, suite.map_or(Verdict::Unknown, |suite| suite.paired.verdict));
            pairings.push(Pairing { host, arm, against, comparisons, verdict });
        }
        pairings.sort_by_key(|pairing| !pairing.is_worse());
        pairings
    }

    fn alerts(&self) -> Vec<(Tone, String)> {
        let mut alerts: Vec<_> = self.gap().map(|gap| (Tone::Error, gap.to_owned())).into_iter().collect();
        for (status, tone, what) in
            [(Status::Error, Tone::Error, "ended in an error"), (Status::Fail, Tone::Bad, "failed")]
        {
            let tests: Vec<_> = self.records.iter().filter(|it| it.status() == status).map(|it| &it.test).collect();
            if !tests.is_empty() {
                alerts.push((tone, format!("{} {what}: {}.", count(tests.len(), "test"), text::names(&tests))));
            }
        }
        let regressions = self.regressions();
        alerts.extend(regressions.iter().take(3).map(|regression| (Tone::Bad, format!("{regression}."))));
        if regressions.len() > 3 {
            alerts.push((Tone::Bad, format!("And {}.", count(regressions.len() - 3, "more `worse` verdict"))));
        }
        alerts
    }

    pub(super) fn answer(&self) -> Answer {
        // A search chose its arms by these results, so only its own conclusion may say how they compare.
        let pairings = if self.conclusion.is_some() { Vec::new() } else { self.pairings() };
        let (tests, failed, errors) =
            (self.records.iter().count(), self.tests(Status::Fail), self.tests(Status::Error));
        let compared: Vec<_> = pairings.iter().filter(|pairing| pairing.verdict != Verdict::Identical).collect();
        let worse: Vec<_> = compared.iter().filter(|pairing| pairing.is_worse()).collect();
        let better: Vec<_> = compared.iter().filter(|pairing| pairing.verdict == Verdict::Better).collect();
        let hosts = pairings.iter().any(|pairing| pairing.host != pairings[0].host);
        // One claim if it covers them all, else a count.
        let claim = |some: &[&&Pairing<'_, '_>], word: &str| match some {
            [first, ..] if compared.iter().all(|other| other.claim() == first.claim()) => first.claim(),
            [one] => one.claim() + &if hosts { format!(" on {}", one.host) } else { String::new() },
            _ if some.len() == compared.len() => format!("{word} in all {} comparisons", some.len()),
            _ => format!("{word} in {} of {} comparisons", some.len(), compared.len()),
        };
        let tally = match (failed, tests) {
            (0, 1) => "The test passed".to_owned(),
            (0, _) => format!("All {tests} tests passed"),
            _ => format!("{failed} of {} failed", count(tests, "test")),
        };
        let if_green = |tone| if self.status() == Status::Pass { tone } else { Tone::Bad };
        let (tone, headline) = if let Some(conclusion) = &self.conclusion {
            conclusion.clone()
        } else if !worse.is_empty() {
            (Tone::Bad, claim(&worse, "Worse"))
        } else if self.history.as_ref().is_some_and(|history| history.worse().next().is_some()) {
            (Tone::Bad, "Worse than the earlier run".to_owned())
        } else if errors > 0 {
            (Tone::Error, format!("Cannot tell: {errors} of {} ended in an error", count(tests, "test")))
        } else if self.gap().is_some() {
            (Tone::Error, "Cannot tell: results are missing".to_owned())
        } else if !self.rows.is_empty() && self.rows.iter().all(Row::is_scripted) {
            let is_worse = failed == 0 && self.status() == Status::Fail;
            (
                if_green(Tone::Neutral),
                format!("{} on the scripted host", if is_worse { "A script is worse" } else { &tally }),
            )
        } else if !better.is_empty() {
            (if_green(Tone::Good), claim(&better, "Better"))
        } else if compared.is_empty() {
            (if_green(Tone::Good), tally)
        } else {
            let unknown: Vec<_> = compared.iter().filter(|pairing| pairing.verdict == Verdict::Unknown).collect();
            let all: Vec<_> = compared.iter().collect();
            let headline = if unknown.is_empty() {
                claim(&all, "No sign of a large drop")
            } else {
                claim(&unknown, "Cannot tell yet")
            };
            (if_green(Tone::Neutral), headline)
        };
        Answer { headline, tone, alerts: self.alerts(), details: pairings.iter().map(Pairing::detail).collect() }
    }
}
