//! Test agent skills like code.
//!
//! skilltest finds the YAML scenarios under `evals/`, makes each scenario × host × arm a test, runs the real agent CLI
//! on a throwaway git workspace, and reports the pass rate, the tokens and the difference from a baseline.
//!
//! To run them under `cargo test` and nextest, add a test target with `harness = false`:
//!
//! ```no_run
//! // tests/evals.rs
//! fn main() -> std::process::ExitCode {
//!     skilltest::main()
//! }
//! ```
//!
//! `skilltest init` writes that file and a first scenario. The README and the `docs` folder are the manual.

mod author;
mod grade;
mod harness;
mod host;
mod report;
mod run;
mod stage;
mod stats;
mod store;
mod suite;
mod trace;

use std::process::ExitCode;

/// Runs the project's scenarios as tests, taking libtest's arguments and the `SKILLTEST_*` variables.
///
/// Call it first in `main`, before any thread is started: it runs the executable again to supervise sessions.
/// Nothing is spent unless `SKILLTEST_HOSTS` names a host.
#[must_use = "return it from `main`, or failing evals will pass"]
pub fn main() -> ExitCode {
    harness::test_target()
}

/// Runs the `skilltest` command line. As with [`main`], call it first.
#[must_use = "return it from `main`"]
pub fn cli() -> ExitCode {
    harness::command_line()
}
