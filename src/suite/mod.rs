//! Scenario files and settings, and the tests that they make.

mod check;
mod contract;
mod decode;
mod file;
mod frontmatter;
mod load;
mod project;
mod scenario;
mod schema;
mod settings;
mod test;
mod validate;
mod yaml;

pub(crate) use check::{
    Amount, Check, Decision, Delegates, Dispatch, Expect, FileCheck, Glob, JsonCheck, NONCE, Pattern,
};
pub(crate) use contract::Contract;
pub(crate) use decode::did_you_mean;
pub(crate) use frontmatter::Document;
pub(crate) use load::{Loader, ScenarioFile, slug};
pub(crate) use project::Project;
pub(crate) use scenario::{
    Access, Arm, Delegation, Fixture, Inject, Overlay, Rewrite, Runs, Scenario, ScriptStep, Shim,
};
pub(crate) use settings::{HostSettings, Output, SCRIPTED, Settings};
pub(crate) use test::{Cell, Test, TestKind};
pub(crate) use yaml::{Location, Origin, Problem};
