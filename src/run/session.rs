//! One session of a cell: obtained, judged and graded.

use std::sync::Arc;

use super::obtain::{Job, Obtained, Role};
use super::record::{ArmRecord, SessionRecord};
use super::{Errand, Runner};
use crate::grade::{self, Exam};
use crate::stage::Recipe;
use crate::suite::{Cell, Check, NONCE};
use crate::trace::{Fault, Session, clip};

const KEPT_ANSWER_BYTES: usize = 16 << 10;
const KEPT_STEPS: usize = 200;
const KEPT_STEP_BYTES: usize = 300;

/// A cell with its files read.
pub(super) struct Prepared {
    pub(super) cell: Cell,
    pub(super) job: Job,
}

impl Prepared {
    pub(super) fn needs_judge(&self) -> bool {
        !self.job.host.host.is_scripted()
            && self.cell.expects().flat_map(|expect| expect.check.walk()).any(|check| matches!(check, Check::Judge(_)))
    }
}

impl Runner {
    /// Equal for cells that share their sessions.
    pub(crate) fn content(&self, cell: &Cell) -> Result<String, Fault> {
        Ok(self.prepare(cell).1?.job.key(0).hex())
    }

    /// The arm as a record with no sessions yet, and what is needed to run it.
    pub(super) fn prepare(&self, cell: &Cell) -> (ArmRecord, Result<Arc<Prepared>, Fault>) {
        let arm = cell.arm();
        let mut record = ArmRecord {
            name: arm.name.clone(),
            effort: arm.effort.clone(),
            delegation: arm.delegation,
            ..ArmRecord::default()
        };
        let job = self.host(&cell.host).and_then(|host| Job::new(host, Recipe::new(cell, &self.sources)?, Role::Agent));
        if let Ok(job) = &job {
            record.content = Some(job.key(0).hex());
            record.skill = job.recipe.skill.as_ref().map(|skill| skill.name.clone());
            record.model = job.host.host.model(&job.recipe).map(str::to_owned);
            (record.commit, record.notes) = (job.recipe.commit.clone(), job.recipe.notes.clone());
        }
        (record, job.map(|job| Arc::new(Prepared { cell: cell.clone(), job })))
    }
}

impl Errand {
    /// Without `grading` it only finds out what the session needs, for a plan.
    pub(super) async fn session(self: Arc<Self>, prepared: Arc<Prepared>, repeat: u32, grading: bool) -> SessionRecord {
        if let Some(recorded) = self.runner.recorded(&prepared, repeat) {
            return recorded;
        }
        self.graded(&prepared, repeat, grading).await.unwrap_or_else(SessionRecord::faulted)
    }

    async fn graded(&self, prepared: &Prepared, repeat: u32, grading: bool) -> Result<SessionRecord, Fault> {
        let (runner, Prepared { cell, job }) = (&self.runner, prepared);
        if prepared.needs_judge() {
            // A session that nobody could judge is not worth paying for.
            runner.version(&*runner.judge()?).await?;
        }
        let vet = |session: &Session| grade::invalidity(&job.recipe, session, job.host.host.is_cli(), &runner.private);
        let obtained = self.obtain(job, repeat, &vet).await;
        self.account(prepared, repeat, obtained.as_ref().ok());
        let Obtained { session, snapshot, diff, entry, reused } = obtained?;
        let mut record = summarize(&session);
        (record.reused, record.evidence) = (reused, Some(runner.shown(&entry.folder)));
        if record.fault.is_some() {
            return Ok(record);
        }

        let mut judged = None;
        if prepared.needs_judge() {
            let criteria = grade::criteria(cell, &session.nonce);
            let prompt =
                grade::judge_prompt(&cell.scenario.task.replace(NONCE, &session.nonce), &criteria, &session, &diff);
            let reply = self.ask(prompt, 0, |reply| grade::judge_verdicts(reply, criteria.len())).await;
            if let Ok((_, Obtained { session, entry, .. })) = &reply {
                (record.judge_tokens, record.judge_evidence) =
                    (session.trace.tokens, Some(runner.shown(&entry.folder)));
            }
            judged = Some(reply.map(|(verdicts, _)| verdicts));
        }
        if grading {
            let [staged, after] = Exam::trees(cell, &job.recipe, &session.nonce, &snapshot).await?;
            record.grade = Exam {
                cell,
                recipe: &job.recipe,
                session: &session,
                staged: &staged,
                after: &after,
                judged: judged.as_ref(),
            }
            .grade()
            .await;
        }
        Ok(record)
    }
}

fn summarize(session: &Session) -> SessionRecord {
    let (trace, places) = (&session.trace, &session.places);
    let mut steps: Vec<String> = trace
        .steps
        .iter()
        .take(KEPT_STEPS)
        .map(|step| clip(&places.shorten(&step.to_string()), KEPT_STEP_BYTES))
        .collect();
    steps.extend((trace.steps.len() > KEPT_STEPS).then(|| format!("… and {} more", trace.steps.len() - KEPT_STEPS)));
    SessionRecord {
        fault: session.fault.clone(),
        tokens: trace.tokens,
        cost_usd: trace.cost_usd,
        seconds: session.seconds,
        model: trace.model.clone(),
        cli_version: session.cli_version.clone(),
        answer: places.shorten(&clip(&trace.answer, KEPT_ANSWER_BYTES)),
        steps,
        ..SessionRecord::default()
    }
}
