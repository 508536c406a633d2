//! Sessions per verdict: computes the figures in `docs/statistics.md`, then derives the sequential
//! rules afresh and fails if the shipped tables differ. `-- --write` replaces them.
#![allow(dead_code, reason = "the library's private modules are included whole")]

#[path = "sequential/derive.rs"]
mod derive;
#[path = "../src/stats/distribution.rs"]
mod distribution;
#[path = "../src/stats/fixed.rs"]
mod fixed;
#[path = "../src/stats/model.rs"]
mod model;
#[path = "../src/stats/sequential.rs"]
mod sequential;
#[path = "../src/stats/tally.rs"]
mod tally;
#[path = "../src/stats/targets.rs"]
mod targets;
#[path = "../src/stats/verdict.rs"]
mod verdict;

use std::path::Path;
use std::process::ExitCode;
use std::{env, fs, io};

use fixed::{detectable_drop, exact};
use model::{Ending, Endings};
use sequential::{Next, Rule, confirm_endings};
use tally::Tally;
use verdict::{CHANGE, Verdict};

fn main() -> io::Result<ExitCode> {
    let flag = |name| env::args().any(|argument| argument == name);
    // Test runners start benchmarks too, unoptimised and without this flag.
    if !flag("--bench") {
        return Ok(ExitCode::SUCCESS);
    }
    if !flag("--write") {
        print_figures();
    }
    let mut code = ExitCode::SUCCESS;
    for (rule, file) in [(Rule::Guard, "guard.txt"), (Rule::Compare, "compare.txt")] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/stats/policies").join(file);
        let derived = derive::table(rule);
        if flag("--write") {
            fs::write(&path, derived)?;
            println!("wrote {file}; run again without --write for its figures");
        } else if fs::read_to_string(&path)? == derived {
            println!("{file} is the derived table");
        } else {
            eprintln!("{file} differs from the derived table; --write replaces it");
            code = ExitCode::FAILURE;
        }
    }
    Ok(code)
}

fn print_figures() {
    let smallest = (1..)
        .find(|&runs| detectable_drop(runs).is_some_and(|drop| drop <= CHANGE))
        .expect("enough sessions see any drop");
    let any_drop = |reference: Tally, arm: Tally| {
        if arm.passed < reference.passed { Verdict::Worse } else { Verdict::NotWorse }
    };
    let designs = [
        ("guard".to_owned(), Rule::Guard.endings()),
        ("compare".to_owned(), Rule::Compare.endings()),
        ("confirm".to_owned(), confirm_endings()),
        (format!("{smallest}, the smallest fixed"), fixed_size(smallest, |a, b| exact(a, b).verdict)),
        ("3, any drop counts".to_owned(), fixed_size(3, any_drop)),
    ];

    println!("Modelled figures, computed exactly.\n");
    println!("| runs | sessions | reference + arm | false worse | false better | power, drop | power, rise |");
    for (name, endings) in &designs {
        let (reference, arm) = endings.suite_sessions();
        let both = [Verdict::Worse, Verdict::Better];
        let rates = [both.map(|it| endings.false_alarms(it)), both.map(|it| endings.power(it))];
        let sessions = reference + arm;
        println!("| {name} | {sessions:.2} | {reference:.2} + {arm:.2} | {} |", percents(rates.as_flattened()));
    }

    println!("\nSessions, chance of worse and chance of red, at given true rates:");
    println!("| reference, arm | guard | compare | confirm |");
    let unchanged = [1.0, 0.98, 0.8, 0.5, 0.2].map(|rate| (rate, rate));
    let dropped = [(0.95, 0.75), (0.95, 0.45), (0.75, 0.25), (1.0, 0.0)];
    for rates in unchanged.into_iter().chain(dropped) {
        print!("| {}, {} |", rates.0, rates.1);
        for (_, endings) in &designs[..3] {
            let sessions = endings.mean(rates, |it| (it.reference + it.arm).runs.into());
            let red = |it: &Ending| f64::from(it.verdict == Verdict::Worse || it.arm.passed == 0);
            let (worse, red) = (endings.chance(Verdict::Worse, rates), endings.mean(rates, red));
            print!(" {sessions:.1}, {:.1}%, {:.1}% |", 100.0 * worse, 100.0 * red);
        }
        println!();
    }

    println!("\n| fixed runs an arm | drop seen with 80% power |");
    for runs in [2, 3, 5, 10, smallest, 20, 30, 50, 100, 1000] {
        let drop = detectable_drop(runs).map_or("none".to_owned(), |drop| format!("{drop:.2}"));
        println!("| {runs} | {drop} |");
    }
    println!();
}

fn fixed_size(runs: u32, test: impl Fn(Tally, Tally) -> Verdict) -> Endings {
    Endings::of(|reference, arm| {
        if reference.runs < runs {
            Next::RunReference
        } else if arm.runs < runs {
            Next::RunArm
        } else {
            Next::Stop(test(reference, arm))
        }
    })
}

fn percents(chances: &[f64]) -> String {
    let cells: Vec<_> = chances.iter().map(|it| format!("{:.2}%", 100.0 * it)).collect();
    cells.join(" | ")
}
