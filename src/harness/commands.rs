//! What each command of the binary does.

use std::collections::HashSet;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::cli::{self, Choice, Format, RecordArgs, ReportArgs};
use super::{Context, Stop, runtime, say, warn};
use crate::grade::Status;
use crate::host::{evidence, interrupted};
use crate::report::{self, Report, plain};
use crate::run::{Finding, Options, Plan, Recorded, Records, Reuse, Runner};
use crate::suite::{Runs, Test, TestKind, did_you_mean};
use crate::trace::{Cause, Fault};

impl Context {
    /// The selected tests on every host. `None` where it is right that there are none.
    fn choose(&self, choice: &Choice) -> Result<Option<Vec<Test>>, Fault> {
        // A rerun names one test, and then no other file needs to be read.
        let named = match choice.selection.filters.as_slice() {
            [name] if !choice.run.changed => {
                Some(self.tests_beside(name)).filter(|tests| tests.iter().any(|test| test.name == *name))
            }
            _ => None,
        };
        let mut tests = named.map_or_else(|| self.all_tests(), Ok)?;
        let mut matching = tests.clone();
        choice.selection.filter(&mut matching);
        if matching.is_empty() {
            return Err(Fault::setup("no test matches the filters")
                .help("a filter is part of a test's name, or a scenario's path; `skilltest list` shows the names"));
        }
        if choice.run.changed {
            say(&self.keep_changed(&mut tests)?);
            let affected: HashSet<String> = tests.into_iter().map(|test| test.name).collect();
            matching.retain(|test| affected.contains(&test.name));
        }
        let mut tests = matching;
        let any = !tests.is_empty();
        choice.selection.shard(&mut tests);
        if any && tests.is_empty() {
            say("This partition has no tests.\n");
        }
        Ok(Some(tests).filter(|tests| !tests.is_empty()))
    }

    fn on_named_hosts(&self, mut tests: Vec<Test>) -> Result<Vec<Test>, Fault> {
        let hosts = &self.runner.options.hosts;
        let offered: indexmap::IndexSet<String> =
            tests.iter().filter_map(Test::cell).map(|cell| cell.host.clone()).collect();
        tests.retain(|test| test.runs_on(hosts));
        if tests.is_empty() {
            let help = format!(
                "they run on {}; name a host with `--hosts`, or give the scenario a `script` for the free one",
                Vec::from_iter(offered).join(", ")
            );
            return Err(
                Fault::setup(format!("nothing ran: no selected test runs on {}", hosts.join(" or "))).help(help)
            );
        }
        Ok(tests)
    }

    /// Shows the plan, refuses one that is over a cap, and on a terminal asks unless `yes`.
    pub(super) async fn approve(&self, tests: &[Test], yes: bool) -> Result<(), Fault> {
        let plan = self.runner.plan(tests).await;
        if plan.cells.is_empty() { Ok(()) } else { self.approve_plan(&plan, yes).await }
    }

    pub(super) async fn approve_plan(&self, plan: &Plan, yes: bool) -> Result<(), Fault> {
        say(&(report::plan_line(plan, self.runner.max_cost_usd()) + "\n"));
        self.runner.afford(plan)?;
        if yes || plan.billed() == 0 || !io::stdin().is_terminal() {
            return Ok(());
        }
        warn("Go on? [y/N] ");
        // On a thread of its own, so that Ctrl-C ends the wait.
        let reply = std::thread::spawn(|| io::stdin().lines().next());
        crate::store::wait_for(|| Ok(reply.is_finished().then_some(()))).await?;
        match reply.join() {
            Ok(Some(Ok(reply))) if matches!(reply.trim().to_lowercase().as_str(), "y" | "yes") => Ok(()),
            _ => Err(Fault { help: None, ..Fault::new(Cause::Interrupted, "nothing was started") }),
        }
    }

    pub(super) fn run(&self, choice: &Choice, yes: bool) -> Result<Status, Fault> {
        let Some(tests) = self.choose(choice)? else { return self.runner.clear_out().map(|()| Status::Pass) };
        let (tests, runtime) = (self.on_named_hosts(tests)?, runtime()?);
        runtime.block_on(self.approve(&tests, yes))?;
        // A folder that cannot be written should stop the run before it spends.
        self.runner.out()?;

        let runner = Arc::clone(&self.runner);
        let spent = move |_: &indicatif::ProgressState, out: &mut dyn std::fmt::Write| {
            let _ = out.write_str(&report::spend(runner.spent()));
        };
        let style = ProgressStyle::with_template("{spinner} [{elapsed:>3}] {pos}/{len} tests, {spent}")
            .expect("the template is valid")
            .with_key("spent", spent);
        let progress = ProgressBar::new(tests.len() as u64).with_style(style);
        if !progress.is_hidden() {
            progress.enable_steady_tick(Duration::from_millis(120));
        }
        let mut records = Records::default();
        runtime.block_on(self.runner.for_each(tests, Runner::run, |record| {
            progress.suspend(|| say(&(report::status_line(&record) + "\n")));
            progress.inc(1);
            records.add(record);
        }));
        progress.finish_and_clear();
        if !interrupted() {
            say(&report::failures(records.iter(), &self.rerun));
        }
        self.conclude(&records)
    }

    pub(super) fn list(&self, choice: &Choice) -> Result<Status, Fault> {
        let tests = self.choose(choice)?.unwrap_or_default();
        let line = |test: &Test| {
            format!(
                "{}{}\n",
                plain(&test.name),
                if test.runs_on(&self.runner.options.hosts) { "" } else { " (ignored)" }
            )
        };
        say(&tests.iter().map(line).collect::<String>());
        Ok(report_invalid(&tests))
    }

    pub(super) fn plan(&self, choice: &Choice) -> Result<Status, Fault> {
        let Some(tests) = self.choose(choice)? else { return Ok(Status::Pass) };
        let tests = self.on_named_hosts(tests)?;
        let plan = runtime()?.block_on(self.runner.plan(&tests));
        say(&if plan.cells.is_empty() {
            "The scripted host is free. To plan real sessions, name hosts with `--hosts`.\n".to_owned()
        } else {
            report::plan_table(&plan) + "\n"
        });
        say(&(report::plan_line(&plan, self.runner.max_cost_usd()) + "\n"));
        if let Err(refusal) = self.runner.afford(&plan) {
            say(&format!("`run` would refuse: {}.\n", refusal.message));
        }
        let status = report_invalid(&tests);
        Ok(if plan.cells.iter().any(|cell| cell.fault.is_some()) { Status::Error } else { status })
    }

    pub(super) fn show(&self, wanted: &str, number: Option<u32>) -> Result<Status, Fault> {
        let print = |folder: &Path, grade| {
            let (session, diff) = self.runner.stored(folder)?;
            let prompt = std::fs::read_to_string(self.runner.project.root.join(folder).join(evidence::PROMPT))
                .unwrap_or_default();
            say(&format!(
                "{}\nEvidence: {}\n",
                report::show(&session, &prompt, &diff, grade),
                plain(&self.runner.shown(folder))
            ));
            Ok(Status::Pass)
        };
        if let Some(folder) =
            Path::new(wanted).canonicalize().ok().filter(|folder| folder.join(evidence::PROMPT).exists())
        {
            return print(&folder, None);
        }
        let records = self.runner.records(&[])?;
        let cells = || {
            records.iter().filter_map(|record| {
                if let Finding::Cell(cell) | Finding::Wrong(cell) = &record.finding {
                    Some((record.test.as_str(), cell))
                } else {
                    None
                }
            })
        };
        let found: Vec<_> = cells()
            .find(|(name, _)| *name == wanted)
            .map_or_else(|| cells().filter(|(name, _)| name.contains(wanted)).collect(), |cell| vec![cell]);
        let (name, cell) = match found.as_slice() {
            [one] => *one,
            [] => {
                return Err(Fault::setup(format!(
                    "the latest run has no test `{wanted}`; {}",
                    did_you_mean(wanted, cells().map(|(name, _)| name).take(50))
                )));
            }
            several => {
                return Err(Fault::setup(format!(
                    "`{wanted}` matches several tests; name one\n{}",
                    several.iter().map(|(name, _)| *name).collect::<Vec<_>>().join("\n")
                )));
            }
        };
        let sessions = &cell.arm.sessions;
        let at = number.map_or_else(
            || sessions.iter().position(|session| session.status() != Status::Pass).unwrap_or(0),
            |number| number as usize - 1,
        );
        let session = sessions
            .get(at)
            .ok_or_else(|| Fault::setup(format!("{name} has no session {}; it has {}", at + 1, sessions.len())))?;
        let Some(folder) = &session.evidence else {
            return Err(session
                .fault
                .clone()
                .unwrap_or_else(|| Fault::setup("this result was recorded elsewhere, so it has no steps")));
        };
        say(&format!("{}, session {} of {}\n", plain(name), at + 1, sessions.len()));
        print(Path::new(folder), Some(&session.grade))
    }

    pub(super) fn report(&self, args: &ReportArgs) -> Result<Status, Fault> {
        let records = self.runner.records(&args.runs)?;
        let mut report = Report::new(&records, &self.rerun);
        // Read before anything is written, since it may be in the same folder.
        if !args.against.is_empty() {
            report.compare_with(&self.runner.records(&args.against)?);
        }
        let out = self.runner.out()?;
        records.write(&out)?;
        let status = self.publish(&report)?;
        if let Some(Format::SkillCreator) = args.format {
            for folder in report.export(&out)? {
                say(&format!("Exported: {}\n", plain(&self.runner.shown(&folder))));
            }
        }
        Ok(status)
    }

    pub(super) fn prune(&self, older_than: Option<Duration>) -> Result<Status, Fault> {
        let pruned = self.runner.prune(older_than)?;
        say(&format!(
            "Removed {} sessions and the records of {} runs, {}. Kept {} sessions.\n",
            pruned.entries,
            pruned.runs,
            indicatif::HumanBytes(pruned.bytes),
            pruned.kept
        ));
        Ok(Status::Pass)
    }
}

fn report_invalid(tests: &[Test]) -> Status {
    let problems: indexmap::IndexSet<String> = tests
        .iter()
        .filter_map(|test| {
            if let TestKind::Invalid(problems) = &test.kind { Some(report::problems(problems, false)) } else { None }
        })
        .collect();
    problems.iter().for_each(|problems| warn(&format!("\n{problems}")));
    if problems.is_empty() { Status::Pass } else { Status::Error }
}

/// Stores the result for later runs, and adds it to the latest run's report. It starts nothing.
pub(super) fn record(args: &RecordArgs) -> Result<Status, Stop> {
    let mut options = Options {
        out: args.out.clone(),
        reuse: Reuse::Only,
        runs: Some(Runs::Fixed(1)),
        base: args.base.clone(),
        ..Options::default()
    };
    options.hosts.extend(args.cell.rsplit("::").nth(1).map(str::to_owned));
    options.part_of = cli::open(Options::default())?.runner.latest();
    let mut context = cli::open(options)?;
    context.rerun.options = Options::default();
    let tests = context.tests_beside(&args.cell);
    let Some((test, TestKind::Cell(cell))) =
        tests.iter().find(|test| test.name == args.cell).map(|test| (test, &test.kind))
    else {
        report_invalid(&tests);
        return Err(Fault::setup(format!("there is no cell `{}`", args.cell))
            .help("give its whole name, as `skilltest list` shows it")
            .into());
    };
    let runner = Arc::clone(&context.runner);
    let result = Recorded { passed: args.passed, score: args.score, tokens: args.tokens, seconds: args.seconds };
    let latest = runner.records(&[]).unwrap_or_default();
    runtime()?.block_on(runner.record(test, cell, args.session - 1, result, &latest))?;
    let outcome = if args.passed { "a pass" } else { "a failure (no `--passed`)" };
    say(&format!("Recorded {outcome} as session {} of {}.\n", args.session, plain(&test.name)));
    context.report(&ReportArgs::default())?;
    Ok(Status::Pass)
}
