//! The way in from `cargo test` and nextest.

use std::collections::BTreeMap;
use std::env;
use std::io::IsTerminal;
use std::sync::{Arc, Mutex, PoisonError};

use libtest_mimic::{Arguments, Trial};

use super::args::RunArgs;
use super::{Context, Stop, runtime, say, summary, warn};
use crate::grade::Status;
use crate::report::{self, Launcher};
use crate::run::Records;
use crate::store::RunId;
use crate::suite::Test;
use crate::trace::Fault;

/// Nextest runs several tests at once, each in a process of its own, so each keeps to a few sessions.
const JOBS_UNDER_NEXTEST: usize = 3;

pub(super) fn main() -> Result<Status, Stop> {
    let (mut libtest, args) = (Arguments::from_args(), RunArgs::from_variables()?);
    let mut options = args.spend.options();
    options.part_of = env::var("NEXTEST_RUN_ID").ok().map(|id| RunId::named(&id));
    let under_nextest = options.part_of.is_some();
    let threads = env::var("NEXTEST_TEST_THREADS").ok().and_then(|threads| threads.parse().ok());
    options.jobs = threads.map_or(libtest.test_threads.unwrap_or(options.jobs), |threads: usize| {
        threads.min(JOBS_UNDER_NEXTEST).min(options.jobs)
    });
    let launcher = if under_nextest { Launcher::Nextest } else { Launcher::CargoTest(target_name()) };
    let context = Arc::new(Context::open(
        env::var_os("CARGO_MANIFEST_DIR").unwrap_or(".".into()).into(),
        options,
        launcher,
        args.isolate,
    )?);

    let exact = libtest.filter.clone().filter(|_| libtest.exact && !libtest.list);
    let mut tests = exact.as_deref().map(|name| context.tests_beside(name)).unwrap_or_default();
    if let Some(file) = exact.as_deref().and_then(|name| name.strip_suffix(summary::SUFFIX)).filter(|_| under_nextest) {
        return Ok(summary::run(&context, file, &tests)?);
    }
    if tests.is_empty() {
        tests = context.all_tests()?;
    }
    // Under nextest the listing has already made this choice.
    if args.changed && !(under_nextest && exact.is_some()) {
        warn(&context.keep_changed(&mut tests)?);
    }
    let hosts = &context.runner.options.hosts;
    let listed = |name: &str, runs: bool| Trial::test(name, || Ok(())).with_ignored_flag(!runs);
    if libtest.list {
        let mut files = BTreeMap::<&str, bool>::new();
        for test in tests.iter().filter(|_| under_nextest) {
            *files.entry(&test.file).or_default() |= test.runs_on(hosts);
        }
        let summaries = files.into_iter().map(|(file, runs)| listed(&format!("{file}{}", summary::SUFFIX), runs));
        let _ = libtest_mimic::run(
            &libtest,
            tests.iter().map(|test| listed(&test.name, test.runs_on(hosts))).chain(summaries).collect(),
        );
        return Ok(Status::Pass);
    }

    let will_run = |test: &&Test| {
        let trial = listed(&test.name, test.runs_on(hosts));
        !libtest.is_filtered_out(&trial) && !libtest.is_ignored(&trial)
    };
    let selected: Vec<Test> = tests.iter().filter(will_run).cloned().collect();
    if under_nextest && selected.len() != 1 {
        // Running nothing would count as a pass.
        return Err(Fault::setup(format!(
            "`{}` is no longer a test that can run; its file or the settings changed since nextest listed it",
            exact.unwrap_or_default()
        ))
        .into());
    }
    let runtime = Arc::new(runtime()?);
    if !under_nextest {
        runtime.block_on(context.approve(&selected, true))?;
    }
    let records = Arc::new(Mutex::new(Records::default()));
    let trial = |test: Test| {
        let (context, runtime, records) = (Arc::clone(&context), Arc::clone(&runtime), Arc::clone(&records));
        let runs = test.runs_on(hosts);
        Trial::test(test.name.clone(), move || {
            let record = runtime.block_on(Arc::clone(&context.runner).run(test));
            let failure = report::failure(&record, &context.rerun);
            records.lock().unwrap_or_else(PoisonError::into_inner).add(record);
            let styled = std::io::stdout().is_terminal()
                && anstream::AutoStream::choice(&std::io::stdout()) != anstream::ColorChoice::Never;
            failure.map_or(Ok(()), |text| {
                Err(if styled { text } else { anstream::adapter::strip_str(&text).to_string() }.into())
            })
        })
        .with_ignored_flag(!runs)
    };
    // Tests wait on agents, not on cores.
    libtest.test_threads = Some(if under_nextest { 1 } else { context.runner.options.jobs });
    let conclusion = libtest_mimic::run(&libtest, tests.into_iter().map(trial).collect());

    let records = records.lock().unwrap_or_else(PoisonError::into_inner);
    let status = match records.iter().next() {
        Some(only) if under_nextest => only.status(),
        Some(_) => context.conclude(&records)?,
        None if conclusion.num_ignored > 0 => {
            say(
                "Every selected eval is ignored. Real sessions cost money, and need SKILLTEST_HOSTS, as in `SKILLTEST_HOSTS=claude`.\n",
            );
            Status::Pass
        }
        None => Status::Pass,
    };
    // A test that panicked has no record.
    Ok(if status == Status::Pass && conclusion.has_failed() { Status::Error } else { status })
}

/// Cargo names a test's executable `<target>-<hash>`.
fn target_name() -> String {
    let executable =
        env::current_exe().ok().and_then(|path| Some(path.file_name()?.to_str()?.rsplit_once('-')?.0.to_owned()));
    executable.unwrap_or_else(|| "evals".to_owned())
}
