//! A scenario with its defaults applied.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::check::{Check, Expect};
use super::yaml::Origin;

/// Paths are relative to the project root.
#[derive(Clone, Debug)]
pub(crate) struct Scenario {
    /// The file's path under `evals/` without its extension, and `#query` for each of a file's `queries`.
    pub(crate) name: String,
    pub(crate) origin: Origin,
    pub(crate) why: Option<String>,
    pub(crate) skill: Option<String>,
    pub(crate) with_skills: Vec<String>,
    pub(crate) agents: Vec<String>,
    pub(crate) agent: Option<String>,
    pub(crate) instructions: Option<String>,
    pub(crate) inject: Inject,
    pub(crate) fixture: Fixture,
    pub(crate) access: Access,
    pub(crate) timeout: Duration,
    pub(crate) hosts: Option<Vec<String>>,
    pub(crate) runs: Runs,
    pub(crate) min_pass_rate: Option<f64>,
    pub(crate) task: String,
    /// Never empty.
    pub(crate) arms: Vec<Arm>,
    pub(crate) expect: Vec<Expect>,
    pub(crate) wrong: IndexMap<String, Vec<ScriptStep>>,
}

impl Scenario {
    /// The position of the arm that the others are compared with.
    pub(crate) fn reference(&self) -> usize {
        self.arms.iter().position(|arm| arm.name == "baseline").unwrap_or(0)
    }

    /// Every check of every arm, nested ones too.
    pub(crate) fn checks(&self) -> impl Iterator<Item = &Check> {
        self.expect.iter().chain(self.arms.iter().flat_map(|arm| &arm.expect)).flat_map(|expect| expect.check.walk())
    }

    pub(crate) fn tests_triggering(&self) -> bool {
        self.checks().any(|check| matches!(check, Check::Triggers(_)))
    }

    /// Adds the arm that tells a change of instructions from a change of skill: new instructions, old skill.
    pub(crate) fn isolate_instructions(&mut self) {
        let reference = &self.arms[self.reference()];
        let candidate = self.arms.iter().rfind(|arm| arm.name != reference.name);
        let (Some(candidate), Some(_), Some(_)) = (candidate, &self.instructions, &self.skill) else { return };
        let new_instructions =
            candidate.instructions_ref.as_deref().or(candidate.git_ref.as_deref()).unwrap_or(Arm::WORKING_TREE);
        let arm = Arm {
            name: Arm::ISOLATING.to_owned(),
            instructions_ref: Some(new_instructions.to_owned()),
            gate: Some(false),
            ..reference.clone()
        };
        if self.arms.iter().all(|other| other.name != arm.name) {
            self.arms.push(arm);
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Arm {
    pub(crate) name: String,
    /// `None` is the working tree.
    pub(crate) git_ref: Option<String>,
    /// Another folder, or `none`.
    pub(crate) skill: Option<String>,
    pub(crate) instructions_ref: Option<String>,
    pub(crate) model: Option<Model>,
    pub(crate) effort: Option<String>,
    pub(crate) delegation: Delegation,
    pub(crate) guidance: Option<String>,
    /// Gates this arm, and is left out of comparisons.
    pub(crate) expect: Vec<Expect>,
    pub(crate) gate: Option<bool>,
    pub(crate) script: Option<Vec<ScriptStep>>,
    pub(crate) rewrite: Option<Rewrite>,
}

impl Arm {
    pub(crate) const BASE: &str = "base";
    pub(crate) const WORKING_TREE: &str = "working-tree";
    pub(crate) const ISOLATING: &str = "instructions-only";

    /// The folder of this arm's skill.
    pub(crate) fn skill<'a>(&'a self, scenario: &'a Scenario) -> Option<&'a str> {
        self.skill.as_deref().or(scenario.skill.as_deref()).filter(|folder| *folder != "none")
    }

    pub(crate) fn model(&self, host: &str) -> Option<&str> {
        match self.model.as_ref()? {
            Model::Everywhere(model) => Some(model),
            Model::PerHost(models) => models.get(host).map(String::as_str),
        }
    }
}

/// Other text for one file of an arm, held in memory so that the user's file stays as it is.
#[derive(Clone, Debug)]
pub(crate) struct Rewrite {
    pub(crate) path: String,
    pub(crate) text: Arc<str>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(untagged)]
pub(crate) enum Model {
    #[serde(rename = "@text")]
    Everywhere(String),
    #[serde(rename = "@map")]
    PerHost(IndexMap<String, String>),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Fixture {
    pub(crate) folder: Option<String>,
    pub(crate) files: IndexMap<String, String>,
    pub(crate) staged: Option<Overlay>,
    pub(crate) uncommitted: Option<Overlay>,
    pub(crate) remote: bool,
    pub(crate) setup: Option<String>,
    pub(crate) shims: Vec<Shim>,
}

/// Files laid over the first commit: a folder, or paths with their text.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(untagged)]
pub(crate) enum Overlay {
    #[serde(rename = "@text")]
    Folder(String),
    #[serde(rename = "@map")]
    Inline(IndexMap<String, String>),
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Shim {
    /// The first words of the commands to answer, as in `gh pr`.
    #[serde(rename = "match")]
    pub(crate) words: String,
    #[serde(default)]
    pub(crate) exit: u8,
    #[serde(default)]
    pub(crate) stdout: String,
    #[serde(default)]
    pub(crate) stderr: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Inject {
    /// The prompt points at the skill.
    #[default]
    Pointer,
    /// The skill is appended to the system prompt.
    System,
    /// The skill is installed, for the host to find.
    Native,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Access {
    #[default]
    ReadOnly,
    Write,
    /// For a judge or a rewriter: an empty folder, and no tools where the CLI allows that.
    #[serde(skip_deserializing)]
    NoTools,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Delegation {
    #[default]
    Allowed,
    Forbidden,
    Required,
}

/// Sessions per cell: a number, `confirm`, `guard` or `compare`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(extend("type" = ["string", "integer"]))]
pub(crate) enum Runs {
    Fixed(u32),
    Confirm,
    Guard,
    Compare,
}

impl FromStr for Runs {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match (text, text.parse()) {
            ("confirm", _) => Ok(Self::Confirm),
            ("guard", _) => Ok(Self::Guard),
            ("compare", _) => Ok(Self::Compare),
            (_, Ok(count @ 1..=1000)) => Ok(Self::Fixed(count)),
            _ => Err(format!(
                "expected a number of runs from 1 to 1000, `confirm`, `guard` or `compare`, found `{text}`"
            )),
        }
    }
}

impl TryFrom<String> for Runs {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Runs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(count) => write!(f, "{count}"),
            Self::Confirm => f.write_str("confirm"),
            Self::Guard => f.write_str("guard"),
            Self::Compare => f.write_str("compare"),
        }
    }
}

impl From<Runs> for String {
    fn from(runs: Runs) -> Self {
        runs.to_string()
    }
}

/// What the scripted host does. Reads, commands and writes really happen in the workspace.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub(crate) enum ScriptStep {
    /// A file of the workspace, or `skill:PATH`.
    Read(String),
    /// A shell command.
    Run(String),
    Write {
        path: String,
        text: String,
    },
    Delegate {
        agent: String,
        model: Option<String>,
        prompt: Option<String>,
    },
    /// Calls another skill.
    Skill(String),
    /// The last of these is the answer.
    Say(String),
}
