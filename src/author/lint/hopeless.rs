//! Checks that no session can meet, which would otherwise be found out by paying for one.

use crate::stage::Recipe;
use crate::suite::{Access, Cell, Check, NONCE, Problem};

pub(super) fn find(cell: &Cell, recipe: &Recipe) -> Vec<Problem> {
    if recipe.access != Access::ReadOnly {
        return Vec::new();
    }
    let message = |check: &Check| match check {
        Check::Changed(_) | Check::Committed(_) => {
            Some("this check needs a change, and the session is read-only\nadd `access: write`".to_owned())
        }
        // Only a run can tell what `setup` leaves in the workspace.
        Check::Read(paths) if recipe.setup.is_none() => paths.iter().find(|path| is_absent(path, recipe)).map(|path| {
            format!(
                "the workspace has no file `{path}` to read\n\
                 add it with `files` or `fixture`; a file of the skill is written as `skill:PATH`"
            )
        }),
        _ => None,
    };
    cell.expects().filter_map(|expect| Some(expect.origin.problem(message(&expect.check)?))).collect()
}

fn is_absent(path: &str, recipe: &Recipe) -> bool {
    let path = path.trim_start_matches("./");
    let is_plain = !path.starts_with("skill:") && !path.starts_with(['/', '.']) && !path.contains(NONCE);
    // A folder on the way may be a link.
    let is_staged = |name: &str| path.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    is_plain && !recipe.fixture_files().any(|tree| tree.iter().any(|(name, _)| is_staged(name)))
}
