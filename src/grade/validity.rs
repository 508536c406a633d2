//! Sessions that ran to their end and still tested nothing.

use std::path::{Path, PathBuf};

use super::deeds::{How, Sight};
use super::evidence::Evidence;
use super::files::Files;
use crate::stage::Recipe;
use crate::suite::{Delegation, Inject};
use crate::trace::{Cause, Fault, Session};

/// Why a session that ran to its end tested nothing: it read a `private` folder, never opened a `pointer` skill on a
/// built-in CLI, or broke its arm's rule on delegation. It depends on no check, so it is stored with the session.
pub(crate) fn invalidity(recipe: &Recipe, session: &Session, on_cli: bool, private: &[PathBuf]) -> Option<Fault> {
    let evidence = Evidence::new(Files::new(recipe, session, None));
    let (message, help) = peeked(&evidence, on_cli, private)
        .or_else(|| ignored_pointer(&evidence, on_cli))
        .or_else(|| broke_delegation(&evidence))?;
    Some(Fault::new(Cause::InvalidSession, message).help(help))
}

type Reason = (String, &'static str);

fn peeked(evidence: &Evidence<'_>, on_cli: bool, private: &[PathBuf]) -> Option<Reason> {
    let is_peek = |sight: &&Sight| {
        let path = Path::new(&sight.path);
        // A built-in CLI denies these folders, so only success shows a read. Nothing stops any other host.
        let succeeded = || sight.sure || (!on_cli && sight.how >= How::Searched && path.exists());
        sight.how != How::Touched && private.iter().any(|folder| path.starts_with(folder)) && succeeded()
    };
    let sight = evidence.sights().iter().find(is_peek)?;
    Some((
        format!("the agent read {}, where it could find the expected answers", evidence.files.show(&sight.path)),
        "give the agent what it needs through the fixture, and keep paths of your repository out of the task and the skill",
    ))
}

fn ignored_pointer(evidence: &Evidence<'_>, on_cli: bool) -> Option<Reason> {
    let files = &evidence.files;
    let pointed = on_cli && files.recipe.inject == Inject::Pointer && files.skill.is_some();
    (pointed && evidence.was_read(&files.named("skill:SKILL.md")) == Some(false)).then(|| {
        (
            "the agent never opened the skill that the prompt points at".to_owned(),
            "rerun; if it happens again, use `inject: system`, which puts the skill in the system prompt",
        )
    })
}

fn broke_delegation(evidence: &Evidence<'_>) -> Option<Reason> {
    let (files, dispatches) = (&evidence.files, evidence.dispatches());
    match (files.recipe.delegation, dispatches.first()) {
        (Delegation::Allowed, _) => None,
        (Delegation::Forbidden, Some((delegate, _))) => Some((
            format!("the arm forbids delegation, and the agent dispatched `{}`", delegate.agent),
            "take the request for subagents out of the task, or give this arm a `skill` or `guidance` that works alone",
        )),
        _ if !files.session.trace.complete.delegates => Some((
            "the arm has a rule on delegation, and this host does not show every dispatch".to_owned(),
            "use a host that shows subagents; a `command` host needs `output: events`",
        )),
        (Delegation::Required, _) if dispatches.iter().all(|(_, finished)| !finished) => Some((
            "the arm requires delegation, and no subagent finished".to_owned(),
            "list the subagents under `agents`, and have the skill or the `guidance` dispatch them",
        )),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::stage::{Entry, Skill, Tree};
    use crate::suite::Access;
    use crate::trace::{Act, Completeness, Ending, Places, Step};

    /// Why a session of one command, pointed at a skill on a built-in CLI, is invalid.
    fn complaint(command: &str, ending: Ending, complete: Completeness) -> Option<String> {
        let mut recipe = Recipe::bare(String::new(), Access::ReadOnly, &[]);
        let files = Arc::new(Tree::from_iter([("SKILL.md".to_owned(), Entry::file("Be brief."))]));
        recipe.skill = Some(Skill { name: "demo".to_owned(), files });
        let places = Places { root: "/session".into(), skill: Some("/session/skills/demo".into()) };
        let mut session = Session { places, ..Session::default() };
        session.trace.complete = complete;
        session.trace.steps.push(Step::new(Act::Command { command: command.to_owned(), cwd: None }, ending));
        invalidity(&recipe, &session, true, &["/repo".into()]).map(|fault| fault.message)
    }

    #[test]
    fn a_pointer_counts_as_followed_unless_the_evidence_shows_otherwise() {
        let is_ignored = |command, ending, complete| {
            complaint(command, ending, complete).is_some_and(|it| it.contains("never opened"))
        };
        assert!(is_ignored("ls ../skills/demo/SKILL.md", Ending::Done, Completeness::ALL));
        assert!(is_ignored("cat ../skills/demo/SKILL.md", Ending::Refused, Completeness::ALL));
        assert!(!is_ignored("cat ../skills/demo/SKILL.md | head", Ending::Done, Completeness::ALL));
        assert!(!is_ignored("./show /session/skills/demo/SKILL.md", Ending::Done, Completeness::ALL));
        assert!(!is_ignored("ls", Ending::Done, Completeness::default()));
    }

    #[test]
    fn only_a_read_that_worked_is_a_look_at_private_files() {
        let peeks = |command, ending| complaint(command, ending, Completeness::default()).is_some();
        assert!(peeks("cd /repo && cat evals/*.yaml", Ending::Done));
        assert!(peeks("git -C /repo show HEAD:evals/a.yaml", Ending::Done));
        assert!(!peeks("cat /repo/evals/a.yaml", Ending::Failed));
        assert!(!peeks("cat /repo/evals/a.yaml || true", Ending::Done));
        assert!(!peeks("cat /repository/a.yaml", Ending::Done));
    }
}
