//! The two ways in, libtest-mimic and the command line, over the same run.

mod args;
mod authoring;
mod cli;
mod commands;
mod draft;
mod improve;
mod libtest;
mod select;
mod summary;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use tokio::runtime::Runtime;

use crate::grade::Status;
use crate::host::{self, Host};
use crate::report::{self, Launcher, Report, Rerun};
use crate::run::{Options, Records, Runner};
use crate::suite::{Problem, Project, SCRIPTED};
use crate::trace::Fault;

pub(crate) fn command_line() -> ExitCode {
    enter(cli::main)
}

pub(crate) fn test_target() -> ExitCode {
    enter(libtest::main)
}

/// Why a command could not do its work at all.
enum Stop {
    Fault(Fault),
    Problems(Vec<Problem>),
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

/// What both ways in do first and last.
fn enter(work: fn() -> Result<Status, Stop>) -> ExitCode {
    host::serve_if_watchdog();
    args::forget_empty_variables();
    let status = work().unwrap_or_else(|stop| {
        warn(&match stop {
            Stop::Fault(fault) => report::fault(&fault),
            Stop::Problems(problems) => report::problems(&problems, false),
        });
        Status::Error
    });
    ExitCode::from(match status {
        Status::Pass => 0,
        Status::Fail => 1,
        Status::Error => 2,
    })
}

/// A closed pipe is no reason to abandon sessions that are being paid for, so a failed write is ignored.
fn say(text: &str) {
    let _ = anstream::stdout().write_all(text.as_bytes());
}

fn warn(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

/// An opened project, ready to run.
struct Context {
    runner: Arc<Runner>,
    rerun: Rerun,
}

impl Context {
    fn open(start: PathBuf, options: Options, launcher: Launcher, isolate: bool) -> Result<Self, Stop> {
        let start = start.canonicalize().map_err(Fault::io("open", &start))?;
        let project =
            Project::open(Project::root_above(&start).to_owned(), &Host::cli_kinds()).map_err(Stop::Problems)?;
        let runner = Runner::new(project, options)?;
        Ok(Self { rerun: Rerun { launcher, options: runner.options.clone(), isolate }, runner })
    }

    /// Writes the reports of the run that just ended, and prints its table.
    fn conclude(&self, records: &Records) -> Result<Status, Fault> {
        let (runner, mut report) = (&self.runner, Report::new(records, &self.rerun));
        let unnamed: Vec<&str> = runner
            .project
            .settings
            .listed()
            .filter(|host| *host != SCRIPTED && runner.options.hosts.iter().all(|named| named != host))
            .collect();
        if !unnamed.is_empty() && records.iter().any(|record| matches!(record.finding, crate::run::Finding::Cell(_))) {
            let how = if self.rerun.launcher == Launcher::Binary { "--hosts " } else { "SKILLTEST_HOSTS=" };
            report.notes.push(format!(
                "Not run: {}. Real sessions cost money, and need `{how}{}`.",
                unnamed.join(", "),
                unnamed.join(",")
            ));
        }
        let without_cost: u32 = records.iter().map(|record| record.spent.without_cost).sum();
        if without_cost > 0 && runner.max_cost_usd().is_some() {
            report.notes.push(format!(
                "max_cost_usd could not count {without_cost} of the new sessions, whose cost is unknown."
            ));
        }
        report.notes.extend(host::interrupted().then(|| {
            "The run was interrupted, so tests are missing here. A rerun pays only for what had not finished."
                .to_owned()
        }));
        report.interrupted = host::interrupted();
        self.publish(&report)
    }

    fn publish(&self, report: &Report<'_>) -> Result<Status, Fault> {
        say(&format!("\n{}", report.table()));
        let out = self.runner.out()?;
        report.write(&out)?;
        say(&format!("Report: {}\n", report::plain(&self.runner.shown(&out.join("report.html")))));
        Ok(report.status())
    }
}

fn runtime() -> Result<Runtime, Fault> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .build()
        .map_err(|error| Fault::setup(format!("cannot start the runtime: {error}")))?;
    runtime.block_on(async { host::listen_for_signals() });
    Ok(runtime)
}
