//! Static locks on the text of skills and agents.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::check::{Glob, Many, Pattern};
use super::yaml::Origin;

/// One named lock of a `contract` file.
#[derive(Clone, Debug)]
pub(crate) struct Contract {
    pub(crate) name: String,
    pub(crate) lock: Lock,
    pub(crate) origin: Origin,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Lock {
    /// The files to hold to it, relative to the project root. Each glob must match a file.
    pub(crate) files: Many<Glob>,
    /// Values that the frontmatter must have, read as strict YAML.
    #[serde(default)]
    pub(crate) frontmatter: IndexMap<String, serde_json::Value>,
    /// Text that must be there.
    #[serde(default)]
    pub(crate) has: Many<String>,
    /// Text that must not be there.
    #[serde(default)]
    pub(crate) lacks: Many<String>,
    /// A heading: `has` and `lacks` look only under it.
    pub(crate) section: Option<String>,
    /// A regex: `has` and `lacks` must hold on every line that matches it.
    pub(crate) lines: Option<Pattern>,
    /// Text that must still be in every file that had it at the base.
    #[serde(default)]
    pub(crate) keeps: Many<String>,
}
