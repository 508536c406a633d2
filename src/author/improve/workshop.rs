//! Gives the search its sessions and variants, through the run's own pipeline.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::protocol::{self, Attempt, Remark};
use super::search::{Arena, Design, Sample, Score, Stage, Step, WORKING};
use super::target::{Case, Target};
use super::{Halt, Outlook, Request};
use crate::grade::{self, Outcome, Status};
use crate::run::{ArmRecord, Finding, Record, Runner, SessionRecord};
use crate::suite::{Contract, Test};
use crate::trace::{Cause, Fault};

/// The working copy, or a variant of it.
#[derive(Debug)]
pub(super) struct Version {
    pub(super) name: String,
    pub(super) round: u32,
    pub(super) text: Arc<str>,
    /// Why it was given no session.
    pub(super) refused: Option<String>,
    /// The error that put it out of the race.
    pub(super) fault: Option<Fault>,
}

pub(super) struct Workshop<'a> {
    pub(super) runner: &'a Arc<Runner>,
    pub(super) request: &'a Request,
    pub(super) target: &'a Target,
    pub(super) contracts: &'a [Arc<Contract>],
    pub(super) cases: Vec<Case>,
    pub(super) design: Design,
    /// Starts the name of each arm.
    pub(super) prefix: String,
    /// Takes a line about each step. Without it the spend is not approved, and only what is stored is used.
    pub(super) progress: Option<&'a dyn Fn(&str)>,
    pub(super) versions: Vec<Version>,
    /// `None` until the review is in.
    pub(super) remarks: Option<Vec<Remark>>,
    pub(super) baseline: Option<Score>,
    pub(super) records: BTreeMap<String, Record>,
    pub(super) notes: Vec<String>,
}

/// Whether the text under test can have caused this. Any other error would hit the next variant too.
fn is_own_making(fault: &Fault) -> bool {
    use Cause::{Crash, EmptyAnswer, InvalidSession, Timeout, TooLarge, UnfinishedSubagent};
    matches!(fault.cause, Crash | EmptyAnswer | InvalidSession | Timeout | TooLarge | UnfinishedSubagent)
}

impl Workshop<'_> {
    fn tell(&self, line: &str) {
        self.progress.inspect(|progress| progress(&format!("{}: {line}", self.target.path)));
    }

    /// `None` is the baseline.
    fn test(&self, arm: Option<usize>, case: usize, runs: u32) -> Test {
        let version = arm.map(|arm| &self.versions[arm]);
        let name = version.map_or("baseline", |version| &version.name);
        self.cases[case].test(&format!("{}{name}", self.prefix), version.map(|version| &version.text), runs)
    }

    /// The training cases on which the base is not the working copy. There are none where there is no base.
    fn baseline_steps(&self) -> Vec<Step> {
        let content = |arm, case| self.runner.content(self.test(arm, case, 1).cell()?).ok();
        let differs =
            |step: &Step| content(None, step.case).is_some_and(|base| Some(base) != content(Some(WORKING), step.case));
        self.design.training.sweep(0).into_iter().filter(differs).collect()
    }

    /// The most that is still to be paid for, while these variants are racing.
    fn outlook(&self, racing: &[usize]) -> Outlook {
        let (Design { training, confirming, rounds, .. }, mut tests) = (&self.design, Vec::new());
        let unwritten = (*rounds as usize).saturating_mul(self.request.strategies.len()) + 1 - self.versions.len();
        let mut stand_in = |name: String, stage: &Stage| {
            let text = Arc::from(format!("{}\n{name}", self.target.text));
            tests.extend(
                stage.cases.iter().map(|&case| self.cases[case].test(&name, Some(&text), stage.repeats.len() as u32)),
            );
        };
        (0..unwritten).for_each(|number| stand_in(format!("variant-{number}"), training));
        stand_in("pick".to_owned(), confirming);
        tests.extend(self.whole(WORKING, confirming));
        tests.extend(racing.iter().chain(&[WORKING]).flat_map(|&arm| self.whole(arm, training)));
        tests.extend(self.baseline_steps().iter().map(|step| self.test(None, step.case, 1)));
        Outlook { tests, questions: unwritten as u32 + u32::from(self.remarks.is_none()) }
    }

    fn whole(&self, arm: usize, stage: &Stage) -> Vec<Test> {
        stage.cases.iter().map(|&case| self.test(Some(arm), case, stage.repeats.end)).collect()
    }

    /// The variants of the latest round that may run.
    fn racing(&self) -> Vec<usize> {
        let round = self.versions.last().map_or(0, |version| version.round);
        let races = |version: &Version| version.round == round && version.refused.is_none();
        (1..self.versions.len()).filter(|&arm| races(&self.versions[arm])).collect()
    }

    async fn ask<T>(&self, prompt: String, parse: impl Fn(&str) -> Result<T, String> + Sync) -> Result<T, Halt> {
        if self.progress.is_some() {
            return Ok(self.runner.ask(prompt, 0, parse).await?);
        }
        self.runner.answered(prompt, 0, parse).await?.ok_or_else(|| Halt::Unpaid(self.outlook(&self.racing())))
    }

    pub(super) async fn review(&mut self) -> Result<(), Halt> {
        if self.remarks.is_none() {
            self.tell("reviewing");
            let text = &self.target.text;
            self.remarks = Some(self.ask(protocol::review_prompt(text), |reply| protocol::remarks(reply, text)).await?);
        }
        Ok(())
    }

    fn arm_record(&self, arm: Option<usize>, case: usize) -> Option<&ArmRecord> {
        match &self.records.get(&self.test(arm, case, 1).name)?.finding {
            Finding::Cell(cell) => Some(&cell.arm),
            _ => None,
        }
    }

    /// Runs the steps of these arms. It is false where that would cost something that is not approved.
    async fn draw(&mut self, arms: &[Option<usize>], steps: &[Step]) -> bool {
        let runs: BTreeMap<usize, u32> = steps.iter().map(|step| (step.case, step.repeat + 1)).collect();
        let this = &*self;
        let tests: Vec<Test> =
            arms.iter().flat_map(|&arm| runs.iter().map(move |(&case, &runs)| this.test(arm, case, runs))).collect();
        if self.progress.is_none() && self.runner.plan(&tests).await.billed() > 0 {
            return false;
        }
        self.runner
            .for_each(tests, Runner::examine, |record| drop(self.records.insert(record.test.clone(), record)))
            .await;
        true
    }

    /// The outer error stops the search. The inner one may be the arm's own doing.
    fn score(&self, arm: Option<usize>, steps: &[Step]) -> Result<Result<Score, Fault>, Fault> {
        let (mut samples, mut own) = (Vec::new(), None);
        for &step in steps {
            let session = self.arm_record(arm, step.case).and_then(|record| {
                record
                    .sessions
                    .get(step.repeat as usize)
                    .or(record.sessions.first().filter(|first| first.fault.is_some()))
            });
            let session = session.ok_or_else(|| Fault::new(Cause::Interrupted, "the run was stopped"))?;
            if session.status() != Status::Error {
                let tokens = session.tokens.map(|tokens| tokens.total());
                samples.push(Sample { step, passed: session.status() == Status::Pass, tokens });
                continue;
            }
            let fault = session.fault.clone().unwrap_or_else(|| undecided(session));
            let kept = session.evidence.as_ref().map(|folder| format!("\nkept in {folder}")).unwrap_or_default();
            let fault =
                Fault { message: format!("{}: {}{kept}", self.test(arm, step.case, 1).name, fault.message), ..fault };
            if !is_own_making(&fault) {
                return Err(fault);
            }
            own.get_or_insert(fault);
        }
        Ok(own.map_or(Ok(Score(samples)), Err))
    }

    async fn run_baseline(&mut self) -> Result<(), Halt> {
        let steps = self.baseline_steps();
        if steps.is_empty() {
            return Ok(());
        }
        if !self.draw(&[None], &steps).await {
            return Err(Halt::Unpaid(self.outlook(&[])));
        }
        match self.score(None, &steps)? {
            Ok(score) => self.baseline = Some(score),
            Err(fault) => self.notes.push(format!("The baseline could not be measured: {fault}")),
        }
        Ok(())
    }

    fn attempts(&self, arm: usize) -> Vec<Attempt<'_>> {
        let attempt = |&case: &usize| {
            let record = self.arm_record(Some(arm), case)?;
            let failed = record.sessions.iter().find(|session| session.status() == Status::Fail);
            let failed_with = failed.map(|session| match session.grade.triggered {
                Some(true) => "The agent loaded the skill.",
                Some(false) => "The agent did not load the skill.",
                None => &session.answer,
            });
            Some(Attempt { task: &self.cases[case].cell.scenario.task, tally: record.tally(), failed_with })
        };
        self.design.training.cases.iter().filter_map(attempt).collect()
    }

    /// Why this text may not run. A lock that the working copy already breaks in the same way is not held against it.
    fn objection(&self, text: &Arc<str>) -> Result<Option<String>, Fault> {
        let twin = |version: &&Version| version.refused.is_none() && version.text.trim_end() == text.trim_end();
        if let Some(twin) = self.versions.iter().find(twin) {
            return Ok(Some(format!("it is the same as {}", twin.name)));
        }
        let paths: BTreeSet<String> = self.cases.iter().map(|case| case.rewrite(text).path).collect();
        for contract in self.contracts {
            let known = grade::breaches(contract, &self.runner.sources, None)?;
            for path in paths.iter().chain([&self.target.path]) {
                let rewrite = crate::suite::Rewrite { path: path.clone(), text: Arc::clone(text) };
                let mut breaches = grade::breaches(contract, &self.runner.sources, Some(&rewrite))?;
                for old in &known {
                    let same = breaches
                        .iter()
                        .position(|new| (&new.message, &new.location.file) == (&old.message, &old.location.file));
                    same.map(|at| breaches.remove(at));
                }
                if let Some(breach) = breaches.first() {
                    return Ok(Some(format!("it breaks the contract {}: {}", contract.name, breach.message)));
                }
            }
        }
        Ok(None)
    }
}

fn undecided(session: &SessionRecord) -> Fault {
    let unknown = session.grade.checks.iter().find(|check| check.outcome == Outcome::Unknown);
    Fault::new(Cause::Undecided, unknown.map_or("no check ran", |check| &check.happened))
}

impl Arena for Workshop<'_> {
    type Halt = Halt;

    async fn train(&mut self, arms: &[usize], steps: &[Step]) -> Result<Vec<Option<Score>>, Halt> {
        let names: Vec<&str> = arms.iter().map(|&arm| self.versions[arm].name.as_str()).collect();
        self.tell(&format!("running {}", names.join(", ")));
        if !self.draw(&arms.iter().copied().map(Some).collect::<Vec<_>>(), steps).await {
            return Err(Halt::Unpaid(self.outlook(arms)));
        }
        let mut scores = Vec::new();
        for &arm in arms {
            scores.push(match self.score(Some(arm), steps)? {
                Ok(score) => Some(score),
                Err(fault) if arm == WORKING => return Err(fault.into()),
                Err(fault) => {
                    self.versions[arm].fault = Some(fault);
                    None
                }
            });
        }
        if arms == [WORKING] {
            self.run_baseline().await?;
        }
        Ok(scores)
    }

    async fn confirm(&mut self, pick: usize, steps: &[Step]) -> Result<[Score; 2], Halt> {
        let repeat = steps.first().map_or(0, |step| step.repeat.saturating_sub(self.design.confirming.repeats.start));
        let repeats = self.design.confirming.repeats.len();
        self.tell(&format!("confirming {}, {} of {repeats}", self.versions[pick].name, repeat + 1));
        if !self.draw(&[Some(WORKING), Some(pick)], steps).await {
            let tests = [WORKING, pick].into_iter().flat_map(|arm| self.whole(arm, &self.design.confirming)).collect();
            return Err(Halt::Unpaid(Outlook { tests, questions: 0 }));
        }
        Ok([self.score(Some(WORKING), steps)??, self.score(Some(pick), steps)??])
    }

    async fn rewrite(&mut self, round: u32, from: usize) -> Result<Vec<usize>, Halt> {
        let Request { strategies, description, .. } = self.request;
        let source = Arc::clone(&self.versions[from].text);
        for strategy in strategies {
            let name = if round == 1 { strategy.name().to_owned() } else { format!("{}-{round}", strategy.name()) };
            self.tell(&format!("writing {name}"));
            // The review's line numbers are those of the working copy.
            let remarks = self.remarks.as_deref().filter(|_| from == WORKING).unwrap_or_default();
            let prompt = protocol::rewrite_prompt(&source, strategy, *description, remarks, self.attempts(from));
            let reply = self.ask(prompt, protocol::rewritten).await?;
            let (text, refused) = match protocol::variant(&self.target.text, &reply, *description).map(Arc::from) {
                Ok(text) => {
                    let objection = self.objection(&text)?;
                    (text, objection)
                }
                Err(why) => (reply.into(), Some(why)),
            };
            self.versions.push(Version { name, round, text, refused, fault: None });
        }
        Ok(self.racing())
    }
}
