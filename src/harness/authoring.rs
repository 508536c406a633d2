//! The commands that write and review scenarios: `init`, `import` and `lint`.

use std::path::Path;

use super::select::Selection;
use super::{Context, runtime, say};
use crate::author::{self, Findings};
use crate::grade::Status;
use crate::report::{self, count, plain};
use crate::suite::Loader;
use crate::trace::{Cause, Fault};

/// How many cases are named for one thing that import left behind.
const NAMED_CASES: usize = 5;

fn say_each(verb: &str, files: &[String]) {
    files.iter().for_each(|file| say(&format!("{verb:>8} {}\n", plain(file))));
}

fn say_next(steps: &[(&str, &str)]) {
    let width = steps.iter().map(|(command, _)| command.len()).max().unwrap_or_default();
    say("\nNext:\n");
    steps.iter().for_each(|(command, what)| say(&format!("  {command:width$}  # {what}\n")));
}

impl Context {
    /// Paths are shown from the project root, which may be above the folder that the user is in.
    fn say_root(&self) {
        let root = &self.runner.project.root;
        if !Path::new(".").canonicalize().is_ok_and(|here| here == *root) {
            say(&format!("In {}:\n", plain(&root.display().to_string())));
        }
    }

    pub(super) fn init(&self) -> Result<Status, Fault> {
        let setup = author::init(&self.runner)?;
        self.say_root();
        say_each("Created", &setup.created);
        say_each("Added to", &setup.extended);
        if setup.created.is_empty() && setup.extended.is_empty() {
            say("Nothing to add.\n");
        }
        setup.notes.iter().for_each(|note| say(&format!("\n{}\n", plain(note))));
        let mut steps = vec![("skilltest run", "free: the scripted host plays each scenario's script")];
        steps.extend(setup.under_cargo.then_some(("cargo test --test evals", "the same, as is `cargo nextest run`")));
        steps.push(("skilltest lint", "free: after you edit a scenario"));
        steps.push(("skilltest run --hosts claude", "real sessions, which cost money; or codex"));
        say_next(&steps);
        Ok(Status::Pass)
    }

    pub(super) fn import(&self, source: &Path, skill: Option<&Path>) -> Result<Status, Fault> {
        let imported = runtime()?.block_on(author::import(&self.runner, source, skill))?;
        self.say_root();
        say_each("Created", &imported.created);
        say_each("Kept", &imported.kept.iter().map(|file| format!("{file}, which already exists")).collect::<Vec<_>>());
        if !imported.lost.is_empty() {
            say("\nNot carried:\n");
        }
        for (what, cases) in &imported.lost {
            let mut names: Vec<String> = cases.iter().filter(|name| !name.is_empty()).cloned().collect();
            if names.len() > NAMED_CASES {
                let more = names.split_off(NAMED_CASES - 1);
                names.push(format!("{} more", more.len()));
            }
            let cases = if names.is_empty() { String::new() } else { format!(" (in {})", names.join(", ")) };
            say(&format!("  {}\n", plain(&format!("{what}{cases}")).replace('\n', " ")));
        }
        if imported.created.is_empty() && imported.kept.is_empty() {
            return Err(Fault::setup("nothing could be imported"));
        }
        imported.notes.iter().for_each(|note| say(&format!("\n{note}\n")));
        say_next(&[
            ("skilltest lint", "free: finds scenarios that prove little"),
            ("skilltest plan --hosts claude", "free: says what a run would spend; these have no script"),
        ]);
        Ok(Status::Pass)
    }

    pub(super) fn lint(&self, filters: Vec<String>) -> Result<Status, Fault> {
        let mut files = Loader::new(&self.runner.project).all()?;
        if !filters.is_empty() {
            let mut tests = files.iter().flat_map(|file| self.tests_of(file.clone())).collect();
            Selection::of(filters).filter(&mut tests);
            let chosen: std::collections::HashSet<String> = tests.into_iter().map(|test| test.file).collect();
            files.retain(|file| chosen.contains(&file.stem));
        }
        if files.is_empty() {
            return Err(Fault::setup("no scenario matches the filters").help("`skilltest list` shows the names"));
        }
        let Findings { errors, warnings } = runtime()?.block_on(author::lint(&self.runner, &files));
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
