//! Instructions against skill: where both changed, which change did it?

use serde_json::json;

use super::Experiment;
use crate::report::league::{Heat, League, leagues, shared_tally, verdict};
use crate::report::text::{self, count};
use crate::report::{Block, Row, Section, groups};
use crate::stats::Verdict::{self, Better, NotWorse, Same, Worse};
use crate::suite::Arm;

/// From one arm of a heat to another: the instructions alone, the skill on top of them, and both.
const STEPS: [(usize, usize); 3] = [(0, 1), (1, 2), (0, 2)];

fn changes_both(row: &Row<'_>) -> bool {
    let differs = |part: &str| row.cell.differs_in.iter().any(|differs| differs == part);
    !row.is_reference() && differs("skill") && differs("instructions")
}

/// The reference, the isolating arm, and the arm whose instructions that one has.
fn isolated<'r, 'a>(group: &'r [Row<'a>]) -> Option<Heat<'r, 'a>> {
    Some(vec![
        group.iter().find(|row| row.is_reference())?,
        group.iter().find(|row| row.arm.name == Arm::ISOLATING)?,
        group.iter().rfind(|row| row.arm.name != Arm::ISOLATING).filter(|row| changes_both(row))?,
    ])
}

pub(super) fn find(rows: &[Row<'_>]) -> Vec<Experiment> {
    let mut found: Vec<_> = leagues(rows, |group| isolated(group).unwrap_or_default()).iter().map(experiment).collect();
    let mixed = groups(rows).filter(|group| group.iter().any(changes_both) && isolated(group).is_none());
    let mixed: indexmap::IndexSet<&str> = mixed.map(|group| &*group[0].cell.scenario).collect();
    if !mixed.is_empty() {
        let mixed = Vec::from_iter(mixed);
        let sentence = format!(
            "The instructions and the skill both changed in {}, so a difference may come from either. `--isolate` adds \
             the arm `{}` (new instructions, old skill), which tells them apart.",
            text::names(&mixed),
            Arm::ISOLATING
        );
        found.push(Experiment {
            figures: json!({"kind": "instructions", "isolated": false, "scenarios": mixed}),
            section: Section { title: "Instructions or skill".to_owned(), blocks: vec![Block::Text(sentence)] },
        });
    }
    found
}

/// From the verdicts on the three [`STEPS`].
fn cause(verdicts: [Verdict; 3]) -> (Option<&'static str>, String) {
    match verdicts {
        [first @ (Worse | Better), second @ (Worse | Better), _] => {
            (Some("both"), format!("both: the instructions made it {first}, and the skill {second}"))
        }
        [first @ (Worse | Better), ..] => (Some("instructions"), format!("the instructions made it {first}")),
        [_, second @ (Worse | Better), _] => (Some("skill"), format!("the skill made it {second}")),
        [Same | NotWorse, _, both @ Worse] | [Same, _, both @ Better] => (
            Some("skill"),
            format!("the skill made it {both}, alone or with the instructions, which alone show no sign of it"),
        ),
        [.., Same] => (None, "no large change to explain".to_owned()),
        [.., NotWorse] => (None, "no large drop to explain".to_owned()),
        _ => (None, "cannot tell yet".to_owned()),
    }
}

fn experiment(league: &League<'_, '_>) -> Experiment {
    let of_heat = |heat: &Heat<'_, '_>| {
        if heat.iter().any(|row| row.is_scripted() || row.arm.errors() > 0) {
            return (None, "cannot tell yet".to_owned());
        }
        cause(STEPS.map(|(before, after)| verdict(heat[before], heat[after])))
    };
    let causes: Vec<_> = league.heats.iter().map(of_heat).collect();
    let (blamed, sentence) = match league.obstacle() {
        Some(obstacle) => (None, format!("Which change did it: cannot tell yet, since {obstacle}.")),
        None => {
            let verdicts = STEPS.map(|(before, after)| league.versus(before, after));
            let (blamed, words) = cause(verdicts);
            let more = blamed.is_none() && verdicts[2] != Same;
            let more = if more { " More sessions, as with `--runs 13`, compare all three arms." } else { "" };
            (blamed, format!("Which change did it, over {}: {words}.{more}", count(league.heats.len(), "scenario")))
        }
    };
    let row = |(heat, (_, words)): (&Heat<'_, '_>, &(_, String))| {
        let tallies = (0..3).map(|at| text::tally(shared_tally(heat, at)));
        [heat[0].cell.scenario.clone()].into_iter().chain(tallies).chain([words.clone()]).collect()
    };
    let arm = |at: usize| league.standings[at].arm;
    let mut blocks = vec![Block::Text(sentence)];
    let heading = ["scenario", arm(0), arm(1), arm(2), "which change"];
    blocks.extend(Block::table(&heading, league.heats.iter().zip(&causes).map(row)));
    let scenarios = league.heats.iter().map(|heat| &heat[0].cell.scenario);
    Experiment {
        figures: json!({
            "kind": "instructions", "isolated": true, "host": league.host, "cause": blamed,
            "scenarios": scenarios.collect::<Vec<_>>(), "causes": causes.iter().map(|(cause, _)| cause).collect::<Vec<_>>(),
        }),
        section: Section { title: format!("Instructions or skill, on {}", league.host), blocks },
    }
}
