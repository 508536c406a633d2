//! A session and its checks to a grade. Failures are data; reports word them.

mod answer;
mod checks;
mod claims;
mod contract;
mod deeds;
mod evidence;
mod files;
mod finding;
mod judge;
mod outcome;
mod shell;
mod validity;

pub(crate) use answer::last_json;
pub(crate) use contract::breaches;
pub(crate) use judge::{criteria, judge_prompt, judge_verdicts};
pub(crate) use outcome::{Checked, Claim, Grade, JudgeVerdict, Mark, Outcome, Status};
pub(crate) use validity::invalidity;

use std::sync::Arc;

use crate::host::Scratch;
use crate::stage::{Delta, Kind, Recipe, Tree};
use crate::suite::{Cell, Check};
use crate::trace::{Fault, Session};

/// A finished session, with all that its checks may look at.
pub(crate) struct Exam<'a> {
    pub(crate) cell: &'a Cell,
    pub(crate) recipe: &'a Recipe,
    pub(crate) session: &'a Session,
    /// The recipe's repository, by paths from the session's root, as in `workspace/PLAN.md`.
    pub(crate) staged: &'a Tree,
    /// The same after the session. Written under a scratch folder, it is the final workspace.
    pub(crate) after: &'a Tree,
    /// The judge's verdicts on [`criteria`], in that order, or why there are none. `None` on the scripted host.
    pub(crate) judged: Option<&'a Result<Vec<JudgeVerdict>, Fault>>,
}

impl<'a> Exam<'a> {
    /// Its `staged` and `after`. Git's own files are made only for a check that could see what is in them.
    pub(crate) async fn trees(
        cell: &Cell,
        recipe: &Recipe,
        nonce: &str,
        snapshot: &Delta,
    ) -> Result<[Arc<Tree>; 2], Fault> {
        let with_after = |staged: Arc<Tree>| {
            let mut after = Arc::clone(&staged);
            if !snapshot.0.is_empty() {
                Arc::make_mut(&mut after).apply(snapshot);
            }
            [staged, after]
        };
        let outlines = with_after(recipe.outline(nonce)?);
        let has_link = || outlines[1].iter().any(|(_, entry)| entry.kind == Kind::Link);
        let sees_git = |check: &Check| match check {
            Check::Succeeds(_) => true,
            Check::File(file) => file.path.contains(".git") || has_link(),
            _ => false,
        };
        if !cell.expects().flat_map(|expect| expect.check.walk()).any(sees_git) {
            return Ok(outlines);
        }
        Ok(with_after(recipe.repository(nonce, Scratch::new().await?.path())?))
    }

    /// Async only because `succeeds` runs a command.
    pub(crate) async fn grade(&self) -> Grade {
        let trials = checks::try_commands(self).await;
        checks::Grader::new(self, trials).grade()
    }

    /// The cell's checks, nested ones too.
    fn checks(&self) -> impl Iterator<Item = &'a Check> + use<'a> {
        self.cell.expects().flat_map(|expect| expect.check.walk())
    }
}
