//! A scenario or defaults file as it is written. The doc comments here are also the editor's hints.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::check::{Check, Many, Span};
use super::contract::Lock;
use super::scenario::{Access, Delegation, Inject, Model, Overlay, Runs, ScriptStep, Shim};

/// A skilltest scenario, or a `_defaults.yaml`. Paths are relative to the project root.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(title = "skilltest scenario")]
pub(super) struct Written {
    /// What this scenario protects. Shown with its failures, never to the agent.
    pub(super) why: Option<String>,
    /// A folder with a SKILL.md.
    pub(super) skill: Option<String>,
    /// Folders of other skills that it calls.
    pub(super) with_skills: Option<Many<String>>,
    /// Agent files that the session can dispatch.
    pub(super) agents: Option<Many<String>>,
    /// An agent file to run as the session.
    pub(super) agent: Option<String>,
    /// A CLAUDE.md or AGENTS.md, staged with its `@`-includes.
    pub(super) instructions: Option<String>,
    /// How the skill reaches the session. Default: `pointer`.
    pub(super) inject: Option<Inject>,
    /// A folder that is copied and committed.
    pub(super) fixture: Option<String>,
    /// More files for the first commit: paths with their text.
    pub(super) files: Option<IndexMap<String, Option<String>>>,
    /// Files laid over the first commit and added to the index.
    pub(super) staged: Option<Overlay>,
    /// Files laid over the first commit.
    pub(super) uncommitted: Option<Overlay>,
    /// Gives the workspace a local bare `origin`.
    pub(super) remote: Option<bool>,
    /// A command that runs in the workspace before the session.
    pub(super) setup: Option<String>,
    /// Canned answers for commands such as `gh pr`.
    pub(super) shims: Option<Many<Shim>>,
    /// Default: `read-only`.
    pub(super) access: Option<Access>,
    /// For one session. Default: `10m`.
    pub(super) timeout: Option<Span>,
    /// Default: every configured host.
    pub(super) hosts: Option<Many<String>>,
    /// Default: 1.
    pub(super) runs: Option<Runs>,
    /// From 0 to 1. Default: 1.
    pub(super) min_pass_rate: Option<f64>,
    /// What the agent is asked to do.
    pub(super) task: Option<String>,
    /// Instead of `task`: queries that should and should not make the host load the skill.
    pub(super) queries: Option<Queries>,
    /// Instead of `task`: static locks, each a free test.
    pub(super) contract: Option<IndexMap<String, Lock>>,
    /// The variants to compare. Default: `baseline` at `ref: base`, and `candidate`, the working tree.
    pub(super) arms: IndexMap<String, Option<WrittenArm>>,
    /// The checks.
    pub(super) expect: Many<Check>,
    /// What the scripted host does: a list, or a list per arm.
    pub(super) script: Option<Script>,
    /// Scripts that the checks must reject, each its own test.
    pub(super) wrong: Option<IndexMap<String, Vec<ScriptStep>>>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(rename = "Arm")]
pub(super) struct WrittenArm {
    /// The git ref of the skills, agents and instructions: `base`, or any revision. Default: the working tree.
    #[serde(rename = "ref")]
    pub(super) git_ref: Option<String>,
    /// Another skill folder, or `none`.
    pub(super) skill: Option<String>,
    /// A ref for the instructions alone, or `working-tree`.
    pub(super) instructions_ref: Option<String>,
    /// One model, or one per host.
    pub(super) model: Option<Model>,
    pub(super) effort: Option<String>,
    /// Default: `allowed`.
    pub(super) delegation: Option<Delegation>,
    /// A file for the system prompt.
    pub(super) guidance: Option<String>,
    /// Checks that gate this arm and are left out of comparisons.
    pub(super) expect: Many<Check>,
    /// Whether failing turns this arm's test red. Default: true, except for the reference arm.
    pub(super) gate: Option<bool>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Queries {
    pub(super) should_trigger: Vec<String>,
    pub(super) should_not_trigger: Vec<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(untagged)]
pub(super) enum Script {
    #[serde(rename = "@list")]
    Shared(Vec<ScriptStep>),
    #[serde(rename = "@map")]
    PerArm(IndexMap<String, Vec<ScriptStep>>),
}
