//! Grades a session in which the agent does nothing, and says so honestly.

use std::sync::Arc;

use crate::grade::{self, Exam, Status};
use crate::stage::{Delta, Recipe, Tree};
use crate::suite::{Cell, Check, Expect, Origin, Problem, Scenario};
use crate::trace::{Cause, Completeness, Fault, Places, Session, Tokens, Trace};

const ANSWER: &str = "OK.";
const TRAILERS: &str = "FILES_READ: none\nACTIONS: none\nDELEGATES_DISPATCHED: none";
const NONCE: &str = "q7x2k9m4w8";

/// A warning if the idle agent passes on an arm that is meant to be able to fail.
pub(super) async fn review(arms: &[(Cell, Recipe)]) -> Result<Option<Problem>, Fault> {
    let any_gates = arms.iter().any(|(cell, _)| cell.gates());
    for (cell, recipe) in arms.iter().filter(|(cell, _)| cell.gates() || !any_gates) {
        // Doing nothing is the right answer to a query that must not trigger, and fails one that must.
        if !cell.scenario.tests_triggering() && passes(cell, recipe).await? {
            return Ok(Some(cell.scenario.origin.at("expect").problem(
                "an agent that does nothing would pass this scenario\n\
                 add a check that takes work to meet, such as `read`, `decision`, `says` or `changed`",
            )));
        }
    }
    Ok(None)
}

fn needs_workspace(expect: &Expect) -> bool {
    expect.check.walk().iter().any(|check| matches!(check, Check::File(_) | Check::Succeeds(_)))
}

async fn passes(cell: &Cell, recipe: &Recipe) -> Result<bool, Fault> {
    let session = session(recipe);
    // Only a run can tell what `setup` leaves in the workspace.
    if (recipe.setup.is_some() && cell.expects().any(needs_workspace))
        || grade::invalidity(recipe, &session, false, &[]).is_some()
    {
        return Ok(false);
    }
    let judged = Err(Fault::new(Cause::Undecided, "lint asks no judge"));
    let status = async |cell: &Cell, tree: &Tree| {
        let exam = Exam { cell, recipe, session: &session, staged: tree, after: tree, judged: Some(&judged) };
        Status::of(&exam.grade().await.checks)
    };
    // Most scenarios are cleared by one check, with no repository built and no command run.
    for expect in cell.expects().filter(|expect| !needs_workspace(expect)) {
        let needs_judge = || expect.check.walk().iter().any(|check| matches!(check, Check::Judge(_)));
        match status(&with_only(cell, expect), &Tree::default()).await {
            Status::Fail => return Ok(false),
            Status::Error if needs_judge() => return Ok(false),
            Status::Pass | Status::Error => {}
        }
    }
    let [repository, _] = Exam::trees(cell, recipe, NONCE, &Delta::default()).await?;
    Ok(status(cell, &repository).await == Status::Pass)
}

fn with_only(cell: &Cell, expect: &Expect) -> Cell {
    // Without its origin, a check that fails is not looked up in its file, which costs more than grading it.
    let expect = Expect { origin: Origin::default(), ..expect.clone() };
    let mut scenario = Scenario { expect: vec![expect], ..Scenario::clone(&cell.scenario) };
    scenario.arms[cell.arm].expect.clear();
    Cell { scenario: Arc::new(scenario), ..cell.clone() }
}

fn session(recipe: &Recipe) -> Session {
    let trace = Trace {
        answer: format!("{ANSWER}\n\n{TRAILERS}"),
        tokens: Some(Tokens::default()),
        cost_usd: Some(0.0),
        complete: Completeness::ALL,
        ..Trace::default()
    };
    let places = recipe.stage("/idle".into(), NONCE.to_owned(), Places::SKILLS).places;
    Session { trace, places, nonce: NONCE.to_owned(), ..Session::default() }
}
