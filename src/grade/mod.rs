//! A session and its checks to a grade. Failures are data; reports word them.

mod outcome;

use std::path::PathBuf;

pub(crate) use outcome::{Checked, Claim, Grade, JudgeVerdict, Mark, Outcome, Status};

use crate::stage::{Recipe, Tree};
use crate::suite::{Cell, Contract, Problem};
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

impl Exam<'_> {
    /// Async only because `succeeds` runs a command.
    pub(crate) async fn grade(&self) -> Grade {
        Grade::default()
    }
}

/// Why a session that ran to its end tested nothing: it read a `private` folder, never opened a `pointer` skill on a
/// built-in CLI, or broke its arm's rule on delegation. It depends on no check, so it is stored with the session.
pub(crate) fn invalidity(_recipe: &Recipe, _session: &Session, _on_cli: bool, _private: &[PathBuf]) -> Option<Fault> {
    None
}

/// The cell's distinct `judge` criteria, nested ones too, with the nonce filled in.
pub(crate) fn criteria(_cell: &Cell, _nonce: &str) -> Vec<String> {
    Vec::new()
}

/// What the judge is asked. It names no arm, host, model, skill or folder, so equal work gives equal bytes.
pub(crate) fn judge_prompt(_task: &str, _criteria: &[String], _session: &Session, _diff: &str) -> String {
    String::new()
}

/// One verdict for each of `count` criteria, or what is wrong with the reply.
pub(crate) fn judge_verdicts(_reply: &str, _count: usize) -> Result<Vec<JudgeVerdict>, String> {
    Err(String::new())
}

/// The last JSON object in a model's text that has this pointer, through fences and prose.
pub(crate) fn last_json(_text: &str, _pointer: &str) -> Option<serde_json::Value> {
    None
}

/// Every way in which the files break the lock, or in which the lock could not fail. `rewrite` stands in for one file.
pub(crate) fn breaches(
    _contract: &Contract,
    _sources: &crate::stage::Sources,
    _rewrite: Option<&crate::suite::Rewrite>,
) -> Result<Vec<Problem>, Fault> {
    Ok(Vec::new())
}
