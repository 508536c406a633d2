//! Counts to rates, intervals and verdicts. Pure: no files, no clock.

mod distribution;
mod fixed;
mod model;
mod paired;
mod sequential;
mod tally;
#[cfg(test)]
mod targets;
#[cfg(test)]
mod tests;
mod verdict;

pub(crate) use fixed::{detectable_drop, exact, stratified};
pub(crate) use paired::{Paired, paired};
pub(crate) use sequential::{Next, Rule, expected_confirm_sessions};
pub(crate) use tally::Tally;
pub(crate) use verdict::Verdict;
