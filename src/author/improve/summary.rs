//! A finished search, in words for the report and as JSON.

use serde_json::json;

use super::Improvement;
use super::search::{Confirmation, Gain, Score, Search, Stage, WORKING};
use super::target::FEWEST_TO_SPLIT;
use super::workshop::{Version, Workshop};
use crate::report::{Block, Section};
use crate::trace::Fault;

const NOTHING: &str = "Nothing beat the working copy.";

fn passed(score: &Score) -> String {
    format!("{}/{}", score.tally().passed, score.tally().runs)
}

fn figures(score: Option<&Score>) -> [String; 2] {
    [score.map(passed), score.and_then(Score::tokens).map(|mean| format!("{mean:.0}"))]
        .map(|figure| figure.unwrap_or_else(|| "–".to_owned()))
}

fn table<const N: usize>(heading: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Block {
    Block::Table { heading: heading.map(str::to_owned).into(), rows: rows.map(Vec::from).collect() }
}

fn p(value: f64) -> String {
    if value < 0.001 { "p < 0.001".to_owned() } else { format!("p = {value:.3}") }
}

impl Workshop<'_> {
    /// `stopped` is the error that ended the search early.
    pub(super) fn conclude(self, search: &Search, stopped: Option<Fault>) -> Improvement {
        let confirmed = search.confirmation.as_ref().and_then(|result| Some((result.pick, result.gain?)));
        // A variant with an error was not measured, so it cannot be said to have lost.
        let unmeasured =
            || self.versions.iter().find_map(|version| version.fault.clone()).filter(|_| confirmed.is_none());
        let fault = stopped.or_else(unmeasured);
        let recommendation = match &fault {
            Some(fault) => format!("There is no winner, because of an error. {fault}"),
            None => self.recommendation(search),
        };

        let arms: Vec<usize> = (1..self.versions.len()).filter(|&arm| self.versions[arm].refused.is_none()).collect();
        let section = |title: &str, blocks| Section { title: format!("{}: {title}", self.target.path), blocks };
        let mut sections = Vec::new();
        if let Some(remarks) = self.remarks.as_ref().filter(|_| !self.request.description) {
            let rows =
                remarks.iter().map(|remark| [remark.line.to_string(), remark.problem.clone(), remark.fix.clone()]);
            let block = if remarks.is_empty() {
                Block::Text("No findings.".to_owned())
            } else {
                table(["line", "problem", "fix"], rows)
            };
            sections.push(section("review, by a model", vec![block]));
        }
        sections
            .extend(arms.iter().map(|&arm| section(&self.versions[arm].name, vec![self.diff(&self.versions[arm])])));
        if !search.scores.is_empty() {
            sections.push(section("rounds", self.rounds(search)));
        }
        sections
            .extend(search.confirmation.iter().map(|result| section("confirmation", vec![self.confirmation(result)])));
        let texts = [recommendation.clone()].into_iter().chain(self.caveats(search));
        sections.push(section("recommendation", texts.map(Block::Text).collect()));

        let name = |arm: usize| format!("{}{}", self.prefix, self.versions[arm].name);
        let json = json!({
            "file": self.target.path,
            "winner": confirmed.map(|(pick, _)| name(pick)),
            "gain": confirmed.map(|(_, gain)| if matches!(gain, Gain::PassRate { .. }) { "pass-rate" } else { "tokens" }),
            "pick": search.confirmation.as_ref().map(|result| name(result.pick)),
            "recommendation": recommendation,
            "error": fault,
            "rounds": search.leaders.len(),
            "training": self.names(&self.design.training),
            "held_out": if self.design.holds_out() { self.names(&self.design.confirming) } else { Vec::new() },
            "findings": self.remarks,
        });
        Improvement {
            sections,
            json,
            proposals: arms.iter().map(|&arm| (name(arm), self.versions[arm].text.clone())).collect(),
            winner: confirmed.and_then(|(pick, _)| arms.iter().position(|&arm| arm == pick)),
            fault,
            records: self.records.into_values().collect(),
        }
    }

    fn names(&self, stage: &Stage) -> Vec<&str> {
        let mut names: Vec<&str> =
            stage.cases.iter().map(|&case| self.cases[case].cell.scenario.name.as_str()).collect();
        names.dedup();
        names
    }

    fn diff(&self, version: &Version) -> Block {
        let diff = similar::TextDiff::from_lines(&*self.target.text, &*version.text);
        Block::Diff(diff.unified_diff().header(&self.target.path, &version.name).to_string())
    }

    fn rounds(&self, search: &Search) -> Vec<Block> {
        let row = |round: String, name: &str, score: Option<&Score>, result: String| {
            let [passed, tokens] = figures(score);
            [round, name.to_owned(), passed, tokens, result]
        };
        let baseline = self
            .baseline
            .iter()
            .map(|score| row(String::new(), "baseline", Some(score), "the base, for reference".to_owned()));
        let versions = self.versions.iter().enumerate().map(|(arm, version)| {
            let score = search.scores.get(&arm);
            let result = match (&version.refused, &version.fault) {
                _ if arm == WORKING => return row(String::new(), &version.name, score, "the working copy".to_owned()),
                (Some(why), _) => format!("dropped before any session: {why}"),
                (_, Some(fault)) => format!("dropped after an error: {}", fault.cause.name()),
                _ if search.leaders.contains(&arm) => "best so far".to_owned(),
                _ if score.is_some_and(|score| score.0.len() < self.design.training.steps().len()) => {
                    "dropped early".to_owned()
                }
                _ => "not the best".to_owned(),
            };
            row(version.round.to_string(), &version.name, score, result)
        });
        let mut blocks = vec![
            Block::Text(format!(
                "On {}. These sessions choose a variant, and prove nothing.",
                self.names(&self.design.training).join(", ")
            )),
            table(["round", "arm", "passed", "tokens a session", ""], baseline.chain(versions)),
        ];
        let rounds = search.leaders.len();
        let plateau = search.leaders.last().is_some_and(|&best| self.versions[best].round as usize != rounds);
        blocks.extend(
            (plateau && self.design.rounds > 1)
                .then(|| Block::Text(format!("Stopped on a plateau: round {rounds} brought no gain."))),
        );
        blocks
    }

    fn confirmation(&self, Confirmation { pick, working, picked, .. }: &Confirmation) -> Block {
        let row = |&case: &usize| {
            let cell = &self.cases[case].cell;
            let [[theirs, their_tokens], [ours, our_tokens]] =
                [working, picked].map(|score| figures(Some(&score.on(case))));
            [cell.scenario.name.clone(), cell.host.clone(), theirs, their_tokens, ours, our_tokens]
        };
        let heading = ["scenario", "host", "working copy", "tokens", &self.versions[*pick].name, "tokens"];
        table(heading, self.design.confirming.cases.iter().map(row))
    }

    fn recommendation(&self, search: &Search) -> String {
        let Some(Confirmation { pick, working, picked, gain }) = &search.confirmation else {
            let why = if search.leaders.is_empty() {
                "It passed every training query, so nothing was rewritten."
            } else if search.scores.len() == 1 {
                "No variant was fit to run."
            } else if self.request.description && !search.scores.values().any(|score| self.design.ever_works(score)) {
                "No positive query ever triggered the skill, with any description: check that the host can load it."
            } else {
                "No variant did better in training."
            };
            return format!("{NOTHING} {why}");
        };
        let name = &self.versions[*pick].name;
        let place = if self.design.holds_out() { "on held-out scenarios" } else { "in fresh sessions" };
        let counts = format!("passed {} {place}, against the working copy's {}", passed(picked), passed(working));
        match *gain {
            Some(Gain::PassRate { p_value }) => format!("`{name}` wins on pass rate: it {counts} ({}).", p(p_value)),
            Some(Gain::Tokens { p_value, saving }) => format!(
                "`{name}` wins on tokens: it uses {:.0}% fewer ({}). It {counts}, which shows no drop but does not rule one out.",
                saving * 100.0,
                p(p_value)
            ),
            None => format!("{NOTHING} `{name}` led in training, but that was not confirmed: it {counts}."),
        }
    }

    fn caveats(&self, search: &Search) -> Vec<String> {
        let mut caveats = self.notes.clone();
        if !self.design.holds_out() {
            let needed = if self.request.description {
                "two queries of each kind".to_owned()
            } else {
                format!("{FEWEST_TO_SPLIT}")
            };
            caveats.push(format!(
                "There are too few scenarios to hold any out: that takes {needed}. A pick is confirmed in fresh sessions \
                 of those that the rewriter saw, which cannot show that it carries over to others."
            ));
        }
        if !self.request.description && search.scores.get(&WORKING).is_some_and(|score| score.tokens().is_none()) {
            caveats.push("The host reports no tokens, so no variant can win on them.".to_owned());
        }
        caveats
    }
}
