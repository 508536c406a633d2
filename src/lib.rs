//! Test agent skills like code.

mod grade;
mod host;
mod stage;
mod stats;
mod suite;
mod trace;
