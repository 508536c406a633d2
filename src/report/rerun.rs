//! The command that runs one test again, in the form that the user started this run with.

use crate::run::Options;
use crate::suite::{Runs, SCRIPTED};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Launcher {
    Binary,
    /// With the name of the test target.
    CargoTest(String),
    Nextest,
}

#[derive(Clone, Debug)]
pub(crate) struct Rerun {
    pub(crate) launcher: Launcher,
    pub(crate) options: Options,
    pub(crate) isolate: bool,
}

fn quote(word: &str) -> String {
    let is_bare = word.chars().all(|c| c.is_ascii_alphanumeric() || "/:,._-".contains(c));
    if is_bare { word.to_owned() } else { shlex::try_quote(word).map_or_else(|_| word.to_owned(), Into::into) }
}

impl Rerun {
    /// With `runs`, it is the command that draws sessions until that rule decides.
    pub(super) fn command(&self, test: &str, host: Option<&str>, runs: Option<Runs>) -> String {
        let mut hosts = self.options.hosts.clone();
        if let Some(host) = host.filter(|host| hosts.iter().all(|named| named != host)) {
            hosts.retain(|named| named != SCRIPTED);
            hosts.push(host.to_owned());
        }
        let settings = [
            ("hosts", Some(hosts.join(",")).filter(|hosts| !hosts.is_empty() && hosts != SCRIPTED)),
            ("base", self.options.base.clone()),
            ("runs", runs.or(self.options.runs).map(|runs| runs.to_string())),
            ("isolate", self.isolate.then(|| "true".to_owned())),
        ];
        let settings = settings.into_iter().filter_map(|(name, value)| Some((name, quote(&value?))));
        let variables: String =
            settings.clone().map(|(name, value)| format!("SKILLTEST_{}={value} ", name.to_uppercase())).collect();
        match &self.launcher {
            Launcher::Binary => {
                let flags: String = settings
                    .map(
                        |(name, value)| {
                            if name == "isolate" { " --isolate".to_owned() } else { format!(" --{name} {value}") }
                        },
                    )
                    .collect();
                format!("skilltest run {}{flags}", quote(test))
            }
            Launcher::CargoTest(target) => {
                format!("{variables}cargo test --test {} -- --exact {}", quote(target), quote(test))
            }
            Launcher::Nextest => {
                let exactly = |name: &str| {
                    format!("test(={})", name.replace('\\', r"\\").replace(')', r"\)").replace(',', r"\,"))
                };
                // The file's summary test is what prints the verdict and writes the reports.
                let scenario = test.split("::").next().unwrap_or(test);
                let file = scenario.rsplit_once('#').map_or(scenario, |(file, _)| file);
                let filter = format!("{} | {}", exactly(test), exactly(&format!("{file}::summary")));
                format!("{variables}cargo nextest run -E '{}'", filter.replace('\'', r"'\''"))
            }
        }
    }
}
