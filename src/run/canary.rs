//! One tiny session that proves a CLI's tools work here, so that a broken sandbox is not scored as a bad skill.

use std::pin::Pin;
use std::sync::Arc;

use super::Errand;
use super::obtain::{Job, Role};
use crate::stage::Recipe;
use crate::suite::{Access, NONCE};
use crate::trace::{Cause, Fault, Session, clip};

const FILE: &str = "canary.txt";
const COPY: &str = "copy.txt";

impl Errand {
    /// Boxed, because a canary is itself obtained like any session.
    pub(super) fn canary<'a>(&'a self, job: &'a Job) -> Pin<Box<dyn Future<Output = Result<(), Fault>> + Send + 'a>> {
        Box::pin(async move {
            if job.role != Role::Agent || !job.host.host.wants_canary() {
                return Ok(());
            }
            let (writes, has_shell) = (job.recipe.access == Access::Write, job.host.host.has_shell());
            let task = match (writes, has_shell) {
                (false, _) => String::new(),
                (true, true) => format!("Then run `cp {FILE} {COPY} && git add {COPY} && git commit -m canary`. "),
                (true, false) => format!("Then write its content to a new file, {COPY}. "),
            };
            let brief = format!(
                "This is a check of your tools. Read the file {FILE}. {task}Reply with the file's content and nothing else."
            );
            let canary = Job::new(
                Arc::clone(&job.host),
                Recipe::bare(brief, job.recipe.access, &[(FILE, &format!("{NONCE}\n"))]),
                Role::Canary,
            )?;
            let vet = |session: &Session| {
                let committed =
                    session.changes.commits.iter().any(|commit| commit.files.iter().any(|file| file == COPY));
                let unable = if !session.trace.answer.contains(&session.nonce) {
                    "read a file"
                } else if writes && has_shell && !committed {
                    "run a command and commit"
                } else if writes && !has_shell && !session.changes.files.iter().any(|file| file == COPY) {
                    "write a file"
                } else {
                    return None;
                };
                Some(Fault::new(
                    Cause::Canary,
                    format!(
                        "`{}` could not {unable}; it said: {}",
                        job.host.host.name,
                        clip(session.trace.answer.trim(), 300)
                    ),
                ))
            };
            let obtained = self.obtain(&canary, 0, &vet).await?;
            let evidence = self.runner.shown(&obtained.entry.folder);
            obtained.session.fault.map_or(Ok(()), |fault| {
                Err(Fault { message: format!("{}\nin the canary session, kept in {evidence}", fault.message), ..fault })
            })
        })
    }
}
