//! The command line's grammar.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use super::args::{RunArgs, amount};
use super::select::Selection;
use super::{Context, Stop, say};
use crate::grade::Status;
use crate::report::Launcher;
use crate::run::Options;
use crate::suite::{Loader, Settings};

/// Test agent skills like code.
///
/// Exit codes: 0, all passed; 1, a test failed; 2, an error, a broken file, or nothing ran.
#[derive(Parser)]
#[command(name = "skilltest", version, about, long_about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Write a first scenario, and set up cargo test and nextest in a Cargo project. Overwrites nothing
    Init,
    /// Turn another tool's evals into scenarios. Overwrites nothing
    Import {
        /// A skill-creator evals.json, a trigger set, a fold-trial tasks.json, or a folder of `claude plugin eval` cases
        file: PathBuf,
        /// The folder of the skill that they test [default: inferred]
        #[arg(long, value_name = "DIR")]
        skill: Option<PathBuf>,
    },
    /// Run scenarios and write the reports
    Run {
        #[command(flatten)]
        choice: Choice,
        /// Do not ask before spending
        #[arg(long, short)]
        yes: bool,
    },
    /// List the tests that `run` would select, and those on hosts that were not named
    List(Choice),
    /// Say what `run` would spend, and why stored sessions are stale
    Plan(Choice),
    /// Find broken scenarios, and those that prove little. Free
    Lint {
        /// Only the files of tests whose names contain one of these
        #[arg(value_name = "FILTER")]
        filters: Vec<String>,
    },
    /// Show one session as readable steps
    Show {
        /// A test of the latest run, or an evidence folder
        test: String,
        /// Which of the test's sessions [default: the first that did not pass]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
        session: Option<u32>,
    },
    /// Write the reports of a finished run again, or merge several
    Report(ReportArgs),
    /// Enter a result that was obtained elsewhere
    Record(RecordArgs),
    /// Have a model propose scenarios for a skill, an agent or an instruction file
    Draft(super::draft::DraftArgs),
    /// Review and rewrite a skill, and recommend a rewrite only if it measures better
    Improve(super::improve::ImproveArgs),
    /// Remove expired sessions, old errors and old runs from the store
    Prune {
        /// Remove sessions older than this, as in `2d`; `0s` removes all [default: the `reuse_for` setting]
        #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
        older_than: Option<std::time::Duration>,
    },
    /// Print a JSON Schema for editors
    Schema {
        /// The kind of file that it describes
        #[arg(value_enum, default_value = "scenario")]
        of: Schema,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum Schema {
    Scenario,
    Settings,
}

#[derive(Args)]
pub(super) struct Choice {
    #[command(flatten)]
    pub(super) selection: Selection,
    #[command(flatten)]
    pub(super) run: RunArgs,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Format {
    /// The benchmark layout of skill-creator
    SkillCreator,
}

#[derive(Args, Default)]
pub(super) struct ReportArgs {
    /// Report folders or ids of runs [default: the latest run]
    #[arg(value_name = "DIR")]
    pub(super) runs: Vec<PathBuf>,
    /// Compare each cell with an earlier run: a report folder or a run's id. Repeat it for shards
    #[arg(long, value_name = "RUN")]
    pub(super) against: Vec<PathBuf>,
    /// Also export the run, under the report folder
    #[arg(long, value_enum)]
    pub(super) format: Option<Format>,
    /// Where reports go [default: .skilltest/latest]
    #[arg(long, env = "SKILLTEST_OUT", value_name = "DIR")]
    pub(super) out: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct RecordArgs {
    /// As in `review/plan::claude::council`
    pub(super) cell: String,
    /// From 0 to 100
    #[arg(long, value_name = "S", value_parser = |text: &str| amount(text).ok().filter(|score| *score <= 100.0).ok_or("expected a score from 0 to 100"))]
    pub(super) score: f64,
    /// Without this it counts as a failure
    #[arg(long)]
    pub(super) passed: bool,
    /// In all, subagents included [default: unknown]
    #[arg(long, value_name = "N")]
    pub(super) tokens: Option<u64>,
    /// How long it took
    #[arg(long, value_name = "S", value_parser = amount)]
    pub(super) seconds: f64,
    /// Which of the cell's sessions it stands for
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1000))]
    pub(super) session: u32,
    /// What `ref: base` means [default: the merge base with the default branch]
    #[arg(long, env = "SKILLTEST_BASE", value_name = "REF")]
    pub(super) base: Option<String>,
    /// Where reports go [default: .skilltest/latest]
    #[arg(long, env = "SKILLTEST_OUT", value_name = "DIR")]
    pub(super) out: Option<PathBuf>,
}

pub(super) fn open(options: Options) -> Result<Context, Stop> {
    Context::open(".".into(), options, Launcher::Binary, false)
}

impl Choice {
    fn open(&self) -> Result<Context, Stop> {
        Context::open(".".into(), self.run.spend.options(), Launcher::Binary, self.run.isolate)
    }
}

pub(super) fn main() -> Result<Status, Stop> {
    Ok(match Cli::parse().command {
        Command::Run { choice, yes } => choice.open()?.run(&choice, yes)?,
        Command::List(choice) => choice.open()?.list(&choice)?,
        Command::Plan(choice) => choice.open()?.plan(&choice)?,
        Command::Init => open(Options::default())?.init()?,
        Command::Import { file, skill } => open(Options::default())?.import(&file, skill.as_deref())?,
        Command::Lint { filters } => open(Options::default())?.lint(filters)?,
        Command::Show { test, session } => open(Options::default())?.show(&test, session)?,
        Command::Report(args) => open(Options { out: args.out.clone(), ..Options::default() })?.report(&args)?,
        Command::Record(args) => super::commands::record(&args)?,
        Command::Draft(args) => super::draft::draft(&args)?,
        Command::Improve(args) => super::improve::improve(&args)?,
        Command::Prune { older_than } => open(Options::default())?.prune(older_than)?,
        Command::Schema { of } => {
            let schema = match of {
                Schema::Scenario => Loader::schema(),
                Schema::Settings => Settings::schema(),
            };
            say(&format!("{:#}\n", schema.as_value()));
            Status::Pass
        }
    })
}
