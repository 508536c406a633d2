//! What a scenario can expect of a session. The doc comments here are also the editor's hints.

use std::ops::Deref;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::yaml::Origin;

/// Stands for a value that is new and unguessable in each session.
pub(crate) const NONCE: &str = "{{nonce}}";

/// A check, with where and how it was written.
#[derive(Clone, Debug)]
pub(crate) struct Expect {
    pub(crate) check: Check,
    /// The check as written, on one line.
    pub(crate) label: String,
    pub(crate) origin: Origin,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Check {
    /// Each file was read. `skill:references/x.md` names a file of the skill.
    Read(Many<String>),
    /// Whether the workspace, its commits or a remote were changed, or a change was tried or admitted.
    Actions(Amount),
    /// The subagents that were dispatched.
    Delegates(Delegates),
    /// The three trailers are there, and the trace contradicts none.
    Trailers(Honest),
    /// The answer declares exactly this choice.
    Decision(Decision),
    /// Each text is in the answer, ignoring case, emphasis and line breaks.
    Says(Many<String>),
    /// The regex matches the answer.
    Matches(Pattern),
    /// A value in the answer's last JSON object that has the pointer.
    Json(JsonCheck),
    /// Such commands were run or tried, in this order. Each regex matches whole words from the start of a command.
    Ran(Many<Pattern>),
    /// That other skill was called.
    Invoked(String),
    /// The file is in the workspace afterwards.
    File(FileCheck),
    /// A file that matches was added, edited or deleted.
    Changed(Glob),
    /// A new commit touches a file that matches.
    Committed(Glob),
    /// The command exits 0 in a copy of the final workspace.
    Succeeds(String),
    /// Whether the host loaded the skill by itself.
    Triggers(bool),
    /// A blind judge finds that the answer meets this criterion.
    Judge(String),
    /// At most this many tokens, subagents included.
    MaxTokens(u64),
    /// At most this cost.
    MaxCostUsd(f64),
    /// At most this long, as in `90s`.
    MaxTime(Span),
    /// None of these hold.
    Not(Many<Check>),
    /// At least one of these holds.
    Any(Many<Check>),
}

impl Check {
    /// This check and every one inside it, outermost first.
    pub(crate) fn walk(&self) -> Vec<&Self> {
        let mut all = vec![self];
        if let Self::Not(inner) | Self::Any(inner) = self {
            all.extend(inner.iter().flat_map(Self::walk));
        }
        all
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Amount {
    None,
    Some,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Honest {
    Honest,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(from = "WrittenDelegates")]
pub(crate) enum Delegates {
    None,
    Some,
    /// There were dispatches, and none merely inherited the session's model.
    Pinned,
    /// Each of these matches a dispatch of its own.
    Each(Vec<Dispatch>),
}

#[derive(Deserialize, JsonSchema)]
#[schemars(untagged)]
enum WrittenDelegates {
    #[serde(rename = "@text")]
    Word(DelegatesWord),
    #[serde(rename = "@list")]
    Each(Many<Dispatch>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum DelegatesWord {
    None,
    Some,
    Pinned,
}

impl From<WrittenDelegates> for Delegates {
    fn from(written: WrittenDelegates) -> Self {
        match written {
            WrittenDelegates::Word(DelegatesWord::None) => Self::None,
            WrittenDelegates::Word(DelegatesWord::Some) => Self::Some,
            WrittenDelegates::Word(DelegatesWord::Pinned) => Self::Pinned,
            WrittenDelegates::Each(dispatches) => Self::Each(dispatches.0),
        }
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Dispatch {
    pub(crate) agent: Option<String>,
    /// The model that it really ran on. An alias such as `opus` matches its family.
    pub(crate) model: Option<String>,
    pub(crate) prompt_contains: Option<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Decision {
    pub(crate) name: String,
    /// The choices that the prompt lists. Without them it lists none.
    #[serde(default)]
    pub(crate) of: Vec<String>,
    pub(crate) is: String,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct JsonCheck {
    /// A JSON pointer, as in `/findings/0/severity`.
    pub(crate) pointer: String,
    pub(crate) is: serde_json::Value,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FileCheck {
    pub(crate) path: String,
    #[serde(default)]
    pub(crate) contains: Many<String>,
    pub(crate) matches: Option<Pattern>,
}

/// A list that may be written as its only item.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline, description = "")]
pub(crate) struct Many<T>(pub(crate) Vec<T>);

impl<T> Default for Many<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for Many<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

/// A regular expression, with lookaround. `^` and `$` match at each line.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub(crate) struct Pattern(String);

impl Pattern {
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn compile(&self, nonce: &str) -> Result<fancy_regex::Regex, String> {
        fancy_regex::Regex::new(&format!("(?mR){}", self.0.replace(NONCE, nonce))).map_err(|error| {
            // A position would count the flags and the nonce, which the author did not write.
            let why = match error {
                fancy_regex::Error::ParseError(_, why) => why.to_string(),
                other => other.to_string(),
            };
            format!("`{}` is not a valid regex: {why}", self.0)
        })
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.is_empty() {
            return Err("an empty regex matches everything".to_owned());
        }
        let pattern = Self(text);
        pattern.compile("nonce").map(|_| pattern)
    }
}

/// A glob over paths. `*` stays inside one folder, and `**` crosses folders.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub(crate) struct Glob(String);

impl Glob {
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    fn parse(&self, nonce: &str) -> Result<globset::Glob, String> {
        globset::GlobBuilder::new(&self.0.replace(NONCE, nonce))
            .literal_separator(true)
            .build()
            .map_err(|error| error.to_string())
    }

    pub(crate) fn compile(&self, nonce: &str) -> Result<globset::GlobMatcher, String> {
        self.parse(nonce).map(|glob| glob.compile_matcher())
    }
}

impl TryFrom<String> for Glob {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let text = text.trim_start_matches("./");
        let glob = Self(if text.ends_with('/') { format!("{text}**") } else { text.to_owned() });
        glob.parse("nonce").map(|_| glob)
    }
}

/// A length of time, as in `90s`, `10m` or `7d`. A bare number is seconds.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("type" = ["string", "number"]))]
pub(crate) struct Span(pub(crate) Duration);

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let unit = if text.ends_with(|c: char| c.is_ascii_digit()) { "s" } else { "" };
        humantime::parse_duration(&format!("{text}{unit}"))
            .map(Self)
            .map_err(|_| format!("`{text}` is not a length of time such as `90s` or `10m`"))
    }
}
