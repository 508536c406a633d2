//! The commands that write and review scenarios: `init`, `import` and `lint`.

use super::select::Selection;
use super::{Context, runtime, say};
use crate::author::{self, Findings};
use crate::grade::Status;
use crate::report::{self, count};
use crate::suite::{Loader, ScenarioFile};
use crate::trace::{Cause, Fault};

impl Context {
    pub(super) fn lint(&self, filters: Vec<String>) -> Result<Status, Fault> {
        let mut files = Loader::new(&self.runner.project).all()?;
        if !filters.is_empty() {
            let mut tests = self.all_tests()?;
            Selection::of(filters).filter(&mut tests);
            let chosen: std::collections::HashSet<String> = tests.into_iter().map(|test| test.file).collect();
            files.retain(|file| chosen.contains(&file.stem));
        }
        if files.is_empty() {
            return Err(Fault::setup("no scenario matches the filters").help("`skilltest list` shows the names"));
        }
        self.review(&files)
    }

    fn review(&self, files: &[ScenarioFile]) -> Result<Status, Fault> {
        let Findings { errors, warnings } = runtime()?.block_on(author::lint(&self.runner, files));
        if crate::host::interrupted() {
            return Err(Fault { help: None, ..Fault::new(Cause::Interrupted, "not every scenario was checked") });
        }
        for (problems, are_warnings) in [(&warnings, true), (&errors, false)] {
            if !problems.is_empty() {
                say(&(report::problems(problems, are_warnings) + "\n"));
            }
        }
        let found = match (errors.len(), warnings.len()) {
            (0, 0) => "no problems".to_owned(),
            (0, warnings) => count(warnings, "warning"),
            (errors, 0) => count(errors, "error"),
            (errors, warnings) => format!("{}, {}", count(errors, "error"), count(warnings, "warning")),
        };
        say(&format!("Checked {}: {found}.\n", count(files.len(), "scenario file")));
        Ok(if errors.is_empty() { Status::Pass } else { Status::Error })
    }
}
