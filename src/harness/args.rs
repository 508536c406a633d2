//! The options of a run. Each is a flag of the binary, and a variable for cargo and nextest.

use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::error::{ContextKind, ContextValue};
use clap::{Args, Parser};

use crate::run::{Options, Reuse};
use crate::suite::Runs;
use crate::trace::Fault;

const DEFAULT_JOBS: u32 = 8;

/// What may be spent, and on what.
#[derive(Args, Clone, Debug)]
pub(super) struct SpendArgs {
    /// The hosts to run; every one but `scripted` costs money [default: scripted]
    #[arg(long, env = "SKILLTEST_HOSTS", value_delimiter = ',', value_name = "A,B")]
    pub(super) hosts: Vec<String>,
    /// What `ref: base` means [default: the merge base with the default branch]
    #[arg(long, env = "SKILLTEST_BASE", value_name = "REF")]
    base: Option<String>,
    /// Sessions per cell [default: the scenario's]
    #[arg(long, env = "SKILLTEST_RUNS", value_name = "N|confirm|guard|compare")]
    runs: Option<Runs>,
    /// New billed sessions in this run, with judge, canary and retries [default: 40]
    #[arg(long, env = "SKILLTEST_MAX_SESSIONS", value_name = "N")]
    max_sessions: Option<u32>,
    /// Start no session once this run has cost this much
    #[arg(long, env = "SKILLTEST_MAX_COST_USD", value_name = "USD", value_parser = amount)]
    max_cost_usd: Option<f64>,
    /// Whether stored sessions stand in for new ones
    #[arg(long, env = "SKILLTEST_REUSE", value_enum, default_value_t)]
    reuse: Reuse,
    /// Where reports go [default: .skilltest/latest]
    #[arg(long, env = "SKILLTEST_OUT", value_name = "DIR")]
    out: Option<PathBuf>,
    /// Sessions at once
    #[arg(long, short, env = "SKILLTEST_JOBS", value_name = "N", default_value_t = DEFAULT_JOBS, value_parser = clap::value_parser!(u32).range(1..=1024))]
    jobs: u32,
}

#[derive(Parser, Clone, Debug)]
pub(super) struct RunArgs {
    #[command(flatten)]
    pub(super) spend: SpendArgs,
    /// Only scenarios that the changes since the base can affect
    #[arg(long, env = "SKILLTEST_CHANGED", value_parser = BoolishValueParser::new())]
    pub(super) changed: bool,
    /// Add the arm `instructions-only` (new instructions, old skill), to tell which of the two changes did it
    #[arg(long, env = "SKILLTEST_ISOLATE", value_parser = BoolishValueParser::new())]
    pub(super) isolate: bool,
}

pub(super) fn amount(text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|amount: &f64| amount.is_finite() && *amount >= 0.0)
        .ok_or_else(|| "expected a number from 0 up".to_owned())
}

impl SpendArgs {
    pub(super) fn options(&self) -> Options {
        let hosts: indexmap::IndexSet<&str> =
            self.hosts.iter().map(|host| host.trim()).filter(|host| !host.is_empty()).collect();
        Options {
            hosts: hosts.into_iter().map(str::to_owned).collect(),
            base: self.base.clone(),
            runs: self.runs,
            max_sessions: self.max_sessions,
            max_cost_usd: self.max_cost_usd,
            reuse: self.reuse,
            out: self.out.as_ref().map(|out| std::path::absolute(out).unwrap_or_else(|_| out.clone())),
            jobs: self.jobs as usize,
            part_of: None,
        }
    }
}

impl RunArgs {
    /// A bad value is an error that names its variable.
    pub(super) fn from_variables() -> Result<Self, Fault> {
        Self::try_parse_from(["skilltest"]).map_err(|error| {
            let text = error.to_string();
            let text = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
            let Some(ContextValue::String(flag)) = error.get(ContextKind::InvalidArg) else {
                return Fault::setup(text);
            };
            let name =
                flag.trim_start_matches('-').split(' ').next().unwrap_or_default().replace('-', "_").to_uppercase();
            Fault::setup(text.replace(&format!("'{flag}'"), &format!("SKILLTEST_{name}")))
        })
    }
}

/// A CI template leaves a variable empty where it means to leave it unset.
pub(super) fn forget_empty_variables() {
    for (name, _) in std::env::vars_os()
        .filter(|(name, value)| value.is_empty() && name.as_encoded_bytes().starts_with(b"SKILLTEST_"))
    {
        // SAFETY: this runs first in `main`, before there is another thread.
        unsafe { std::env::remove_var(name) };
    }
}
