//! The binary on the real agent CLIs, with a scripted model on loopback. Every test runs on every CLI.
//!
//! Only the pinned copies in `tests/clis` run, with a cleared environment, a throwaway HOME and a dummy key.
//! Without them the tests are ignored. To add a CLI, write a module with a [`Cli`] and add it to [`CLIS`].

mod authoring;
mod claude;
mod codex;
mod confinement;
mod faults;
mod gemini;
mod isolation;
mod model;
mod opencode;
mod rig;
mod staging;
mod suites;
#[path = "../support/mod.rs"]
mod support;
mod traces;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};
use rig::{Cli, Rig};

const CLIS: [&Cli; 4] = [&claude::CLI, &codex::CLI, &gemini::CLI, &opencode::CLI];

type Test = (&'static str, fn(&Rig));

/// Pairs each test function with its name.
macro_rules! tests {
    ($($test:ident),* $(,)?) => { &[$((stringify!($test), $test)),*] };
}
use tests;

fn trial(cli: &'static Cli, name: &str, test: impl FnOnce(&Rig) + Send + 'static) -> Trial {
    let run = move || {
        test(&Rig::new(cli));
        Ok(())
    };
    Trial::test(format!("{}::{name}", cli.name), run).with_ignored_flag(!cli.executable().exists())
}

fn main() -> ExitCode {
    let shared =
        [traces::TESTS, staging::TESTS, confinement::TESTS, isolation::TESTS, faults::TESTS, authoring::TESTS].concat();
    let mut trials = Vec::new();
    for cli in CLIS {
        trials.extend(shared.iter().chain(cli.own_tests).map(|(name, test)| trial(cli, name, *test)));
        let scenarios = suites::scenarios(cli).into_iter();
        trials.extend(scenarios.map(|it| trial(cli, &it.test_name(), move |rig| it.play(rig))));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
