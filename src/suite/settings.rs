//! `.config/skilltest.yaml`. The doc comments here are also the editor's hints.

use std::num::NonZeroU32;
use std::path::Path;
use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::check::Span;
use super::decode::{decode, did_you_mean};
use super::validate::unusable_name;
use super::yaml::{Origin, Problem, Source};

/// The one host that costs nothing.
pub(crate) const SCRIPTED: &str = "scripted";
const COMMAND: &str = "command";
const DEFAULT_HOSTS: [&str; 2] = ["claude", "codex"];

/// Settings for skilltest. Every key is optional.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(title = "skilltest settings")]
pub(crate) struct Settings {
    /// The hosts that scenarios run on. Default: `claude` and `codex`.
    hosts: IndexMap<String, HostSettings>,
    /// Who answers `judge` checks, and drafts and rewrites.
    pub(crate) judge: Judge,
    /// New billed sessions in one run. Default: 40.
    pub(crate) max_sessions: Option<u32>,
    /// Spend in one run, on hosts that report a cost.
    pub(crate) max_cost_usd: Option<f64>,
    /// Where sessions are kept, relative to the project root. Default: `.skilltest`, shared by a repository's worktrees.
    pub(crate) store: Option<String>,
    /// How long a stored session is reused. Default: `7d`.
    reuse_for: Option<Span>,
    /// Built-in hosts that the file leaves out. They run only where someone names them.
    #[serde(skip)]
    unlisted: IndexMap<String, HostSettings>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Judge {
    /// Default: the first host of this file that the run names.
    pub(crate) host: Option<String>,
    /// Default: the host's.
    pub(crate) model: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct HostSettings {
    /// A built-in CLI, or `command`. Default: the host's name.
    pub(crate) kind: String,
    /// The CLI's executable. Default: the one on PATH.
    pub(crate) bin: Option<String>,
    /// Added to the CLI's own arguments.
    pub(crate) args: Vec<String>,
    pub(crate) model: Option<String>,
    /// Variables to set for the host.
    pub(crate) env: IndexMap<String, String>,
    /// Variables to pass on from your environment.
    pub(crate) pass_env: Vec<String>,
    /// Sessions at once on this host. Default: 3 for a built-in CLI, and no limit for a `command`.
    pub(crate) concurrency: Option<NonZeroU32>,
    /// Whether one tiny session first proves that the CLI's tools work. Default: true.
    pub(crate) canary: Option<bool>,
    /// For `kind: command`: the program and its arguments.
    pub(crate) command: Vec<String>,
    /// For `kind: command`: what it prints. Default: `text`.
    pub(crate) output: Output,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Output {
    /// The answer.
    #[default]
    Text,
    /// The whole trace, as a JSON object on each line.
    Events,
}

impl Settings {
    pub(crate) const FILE: &str = ".config/skilltest.yaml";

    pub(crate) fn schema() -> schemars::Schema {
        super::schema::of::<Self>()
    }

    pub(super) fn file_in(root: &Path) -> Option<&'static str> {
        [Self::FILE, ".config/skilltest.yml"].into_iter().find(|file| root.join(file).is_file())
    }

    /// `clis` are the kinds of built-in host.
    pub(super) fn load(root: &Path, clis: &[&str]) -> Result<Self, Vec<Problem>> {
        let source = Self::file_in(root)
            .map_or_else(|| Ok(Source::new(Self::FILE, "")), |file| Source::read(root, file))
            .map_err(|problem| vec![problem])?;
        let (mut settings, _) = decode::<Self>(&source)?;
        let plain =
            |name: &&str| ((*name).to_owned(), HostSettings { kind: (*name).to_owned(), ..HostSettings::default() });
        if settings.hosts.is_empty() {
            settings.hosts = DEFAULT_HOSTS.iter().map(plain).collect();
        }
        settings.unlisted =
            clis.iter().chain([&SCRIPTED]).filter(|name| !settings.hosts.contains_key(**name)).map(plain).collect();

        let origin = Origin::of(&source);
        let mut problems = Vec::new();
        for (name, host) in &mut settings.hosts {
            if host.kind.is_empty() {
                host.kind = if host.command.is_empty() { name.clone() } else { COMMAND.to_owned() };
            }
            problems.extend(host.flaw(name, clis).map(|message| origin.at("hosts").at(name.as_str()).problem(message)));
        }
        if let Some(host) =
            settings.judge.host.as_deref().filter(|host| *host == SCRIPTED || settings.host(host).is_none())
        {
            let others = settings.host_names().filter(|name| *name != SCRIPTED);
            problems.push(
                origin
                    .at("judge")
                    .at("host")
                    .problem(format!("`{host}` is not a host that can judge; {}", did_you_mean(host, others))),
            );
        }
        if problems.is_empty() { Ok(settings) } else { Err(problems) }
    }

    pub(crate) fn host(&self, name: &str) -> Option<&HostSettings> {
        self.hosts.get(name).or_else(|| self.unlisted.get(name))
    }

    /// Every host that can be named, those of the file first.
    pub(crate) fn host_names(&self) -> impl Iterator<Item = &str> {
        self.hosts.keys().chain(self.unlisted.keys()).map(String::as_str)
    }

    /// The hosts that a scenario runs on unless it says otherwise.
    pub(crate) fn listed(&self) -> impl Iterator<Item = &str> {
        self.hosts.keys().map(String::as_str)
    }

    pub(crate) fn reuse_for(&self) -> Duration {
        self.reuse_for.map_or(Duration::from_hours(7 * 24), |span| span.0)
    }
}

impl HostSettings {
    fn flaw(&self, name: &str, clis: &[&str]) -> Option<String> {
        let kinds = || clis.iter().copied().chain([COMMAND]);
        if (name == SCRIPTED) != (self.kind == SCRIPTED) {
            Some("`scripted` is the free host's name and its kind, and no other host's".to_owned())
        } else if name != SCRIPTED && kinds().all(|kind| kind != self.kind) {
            Some(format!("unknown kind of host `{}`; {}", self.kind, did_you_mean(&self.kind, kinds())))
        } else if (self.kind == COMMAND) == self.command.is_empty() {
            Some("`kind: command` and `command: [program, arguments...]` go together".to_owned())
        } else if name.contains(',') {
            Some("a host's name cannot hold a comma, which separates the names in `--hosts`".to_owned())
        } else {
            unusable_name(name)
        }
    }
}
