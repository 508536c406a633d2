//! `skilltest improve`.

use std::fs;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use super::args::SpendArgs;
use super::{Context, Stop, cli, runtime, say, warn};
use crate::author::improve::{Improvement, Job, Outlook, Request, Strategy, Target};
use crate::grade::Status;
use crate::host::interrupted;
use crate::report::{self, Block, Report, Tone, plain};
use crate::run::{Options, Records};
use crate::store;
use crate::suite::{Runs, Test, TestKind};
use crate::trace::{Cause, Fault};

/// In the report folder.
const PROPOSALS: &str = "proposals";
const REPLACED: &str = "replaced";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum StrategyName {
    Compress,
    Restructure,
}

#[derive(Args)]
#[command(mut_arg("hosts", |hosts| hosts.help("The hosts to ask and to measure on, which costs money. Required")))]
#[command(mut_arg("runs", |runs| {
    runs.value_name("N").help("Repeats of each held-out scenario [default: enough for 8 sessions an arm]")
}))]
pub(super) struct ImproveArgs {
    /// A skill's folder, or an agent or instruction file [default: those that changed since the base]
    path: Option<PathBuf>,
    /// Write one variant in each of these ways [default: both, or none with `--feedback`]
    #[arg(long, value_enum, value_delimiter = ',', value_name = "A,B")]
    strategy: Vec<StrategyName>,
    /// Write a variant that does what this says
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    feedback: Option<String>,
    /// Tune only the frontmatter's description, against the trigger queries
    #[arg(long)]
    description: bool,
    /// Start again from the best variant, until a round brings no gain or this many are done
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=20))]
    rounds: u32,
    /// Replace the file with a confirmed winner
    #[arg(long)]
    apply: bool,
    /// Do not ask before spending
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    spend: SpendArgs,
}

impl ImproveArgs {
    fn request(&self, runs: Option<Runs>) -> Result<Request, Fault> {
        let by_default = self.strategy.is_empty() && self.feedback.is_none();
        let named = [(StrategyName::Compress, Strategy::Compress), (StrategyName::Restructure, Strategy::Restructure)]
            .into_iter()
            .filter_map(|(name, strategy)| (by_default || self.strategy.contains(&name)).then_some(strategy));
        let runs = match runs {
            None => None,
            Some(Runs::Fixed(count)) => Some(count),
            Some(rule) => {
                return Err(Fault::setup(format!("`improve` has its own stopping rule, so `runs` cannot be `{rule}`"))
                    .help("give `--runs` the number of repeats of each held-out scenario, or leave it out"));
            }
        };
        let strategies = named.chain(self.feedback.clone().map(Strategy::Feedback)).collect();
        Ok(Request { strategies, description: self.description, rounds: self.rounds, runs })
    }
}

pub(super) fn improve(args: &ImproveArgs) -> Result<Status, Stop> {
    let options = args.spend.options();
    let request = args.request(options.runs)?;
    let context = cli::open(Options { runs: None, ..options })?;
    let (runner, runtime) = (&context.runner, runtime()?);
    let jobs = context.jobs(args.path.as_deref(), &request)?;
    if jobs.is_empty() {
        return Ok(Status::Pass);
    }
    for job in jobs.iter().filter(|_| args.apply) {
        job.target.is_as_proposed(runner)?;
    }

    let improvements = runtime.block_on(async {
        let (mut stored, mut outlook) = (Vec::new(), Outlook::default());
        for job in &jobs {
            let result = job.run(runner, &request, None).await.map_err(|more| {
                outlook.tests.extend(more.tests);
                outlook.questions += more.questions;
            });
            stored.push(result.ok());
        }
        let plan = runner.plan_at_most(&outlook.tests, outlook.questions).await?;
        context.approve_plan(&plan, args.yes).await?;
        // A folder that cannot be written should stop the run before it spends.
        runner.out()?;
        let (mut improvements, progress) = (Vec::new(), |line: &str| say(&format!("{}\n", plain(line))));
        for (job, stored) in jobs.iter().zip(stored) {
            improvements.push(match stored {
                Some(improvement) => improvement,
                None => job.run(runner, &request, Some(&progress)).await.expect("an approved search pays as it goes"),
            });
        }
        Ok::<_, Fault>(improvements)
    })?;
    Ok(context.propose(&jobs, improvements, args.apply)?)
}

/// Writes one text of the target into `folder`, under the target's own file name.
fn save_version(folder: &Path, target: &Target, text: &str) -> Result<PathBuf, Fault> {
    let file = folder.join(Path::new(&target.path).file_name().unwrap_or_default());
    fs::create_dir_all(folder).map_err(Fault::io("create", folder))?;
    store::replace(&file, text.as_bytes()).map(|()| file)
}

impl Context {
    fn jobs(&self, path: Option<&Path>, request: &Request) -> Result<Vec<Job>, Stop> {
        let (runner, tests) = (&self.runner, self.all_tests()?);
        // A broken file may hold a contract or a held-out scenario, so a result without it could be wrong.
        let broken =
            |test: &Test| if let TestKind::Invalid(problems) = &test.kind { problems.clone() } else { Vec::new() };
        let problems: Vec<_> = tests.iter().flat_map(broken).collect();
        if !problems.is_empty() {
            return Err(Stop::Problems(problems));
        }
        let targets = match path {
            Some(path) => vec![Target::open(runner, path)?],
            None => Target::changed(runner, &tests)?,
        };
        if targets.is_empty() {
            say("No skill, agent or instruction file has changed since the base.\n");
            return Ok(Vec::new());
        }
        runner.model_host()?;

        let (mut jobs, mut untested) = (Vec::new(), Vec::new());
        for target in targets {
            let path = target.path.clone();
            match Job::new(runner, target, &tests, request)? {
                Some(job) => jobs.push(job),
                None => untested.push(path),
            }
        }
        let kind = if request.description { "trigger query" } else { "scenario" };
        let lack = format!("no {kind} runs {} on {}", untested.join(" or "), runner.options.hosts.join(" or "));
        if jobs.is_empty() {
            return Err(Fault::setup(lack).help("`skilltest draft PATH` proposes some").into());
        }
        if !untested.is_empty() {
            say(&format!("Left out: {}.\n", plain(&lack)));
        }
        if jobs.len() > 1 {
            jobs.iter_mut().zip(1..).for_each(|(job, number)| job.prefix = format!("{number}-"));
        }
        Ok(jobs)
    }

    /// Writes the proposals and the reports, and with `apply` the winners.
    fn propose(&self, jobs: &[Job], improvements: Vec<Improvement>, apply: bool) -> Result<Status, Fault> {
        let (runner, out) = (&self.runner, self.runner.out()?);
        let (mut records, mut sections, mut results, mut faults) =
            (Records::default(), Vec::new(), Vec::new(), Vec::new());
        // The rewriter's calls belong to no test, so the first record carries the whole spend.
        let (mut spent, mut wins) = (runner.spent(), Vec::new());
        for (Job { target, .. }, mut improvement) in jobs.iter().zip(improvements) {
            for mut record in improvement.records {
                (record.spent, record.from_search) = (std::mem::take(&mut spent), true);
                runner.journal(&record)?;
                records.add(record);
            }
            let (mut outcome, mut replaced) = (None, None);
            for (at, (name, text)) in improvement.proposals.iter().enumerate() {
                let file = save_version(&out.join(PROPOSALS).join(name), target, text)?;
                if improvement.winner != Some(at) {
                    continue;
                }
                wins.push(format!("`{name}` beat the working copy of {}", target.path));
                improvement.json["proposal"] = runner.shown(&file).into();
                let written = match apply {
                    true if interrupted() => Some(Err(Fault::new(Cause::Interrupted, "nothing was applied"))),
                    true => {
                        // The working copy may be in no commit. Named by content, no later copy takes its place.
                        let folder = out.join(REPLACED).join(&blake3::hash(target.text.as_bytes()).to_hex()[..12]);
                        let copy = save_version(&folder, target, &target.text);
                        Some(copy.and_then(|copy| target.apply(runner, text).map(|()| runner.shown(&copy))))
                    }
                    false => None,
                };
                replaced = written.clone().and_then(Result::ok);
                outcome = Some(match &written {
                    Some(Ok(copy)) => format!("Applied to {}. The text that it replaced is in {copy}.", target.path),
                    Some(Err(_)) => format!("Not applied. It is in {}.", runner.shown(&file)),
                    None => {
                        format!("It is in {}. The same command with `--apply` replaces the file.", runner.shown(&file))
                    }
                });
                faults.extend(written.and_then(Result::err));
            }
            if improvement.fault.is_none() && replaced.is_none() {
                target.remember(runner, improvement.winner.is_some())?;
            }
            if let Some(last) = improvement.sections.last_mut() {
                last.blocks.extend(outcome.map(Block::Text));
            }
            improvement.json["applied"] = replaced.is_some().into();
            improvement.json["replaced"] = replaced.into();
            sections.extend(improvement.sections);
            results.push(improvement.json);
            faults.extend(improvement.fault);
        }
        let json = serde_json::json!({ "format": store::FORMAT, "files": results, "spent": runner.spent() });
        store::replace(&out.join("improve.json"), format!("{json:#}\n").as_bytes())?;

        let (tone, headline) = match (faults.is_empty(), wins.is_empty()) {
            (false, _) => (Tone::Error, "Stopped by an error".to_owned()),
            (true, true) => (Tone::Neutral, "Nothing beat the working copy".to_owned()),
            (true, false) => (Tone::Good, wins.join("; ")),
        };
        let mut report = Report::of_search(&records, &self.rerun, tone, headline);
        report.preface = sections;
        report.write(&out)?;
        // The table of every cell would bury the recommendation, so it is left to the report.
        say(&format!("\n{}Spent: {}.\n", report::sections(&report.preface), report::spend(runner.spent())));
        say(&format!("Report: {}\n", plain(&runner.shown(&out.join("report.html")))));
        faults.iter().for_each(|fault| warn(&report::fault(fault)));
        Ok(if faults.is_empty() { Status::Pass } else { Status::Error })
    }
}
