//! The part of the user's OpenCode setup that a session gets: the logins, the providers and the default model.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::{CACHE, DATA};
use crate::host::environment::{self, Environment};
use crate::host::{Host, cli};
use crate::trace::Fault;

/// These say where the user's own setup is.
pub(super) const LOCATIONS: [&str; 6] =
    ["XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME", "OPENCODE_CONFIG*", "OPENCODE_DB"];
#[rustfmt::skip]
const PROVIDER_VARIABLES: [&str; 10] = [
    "ANTHROPIC_*", "OPENAI_*", "GOOGLE_*", "VERTEX_*", "AWS_*", "AZURE_*", "CLOUDFLARE_*", "GITHUB_TOKEN", "GITLAB_TOKEN",
    "HF_TOKEN",
];
const KEPT: [&str; 4] = ["model", "provider", "enabled_providers", "disabled_providers"];
const TOKENS: &str = "auth.json";

/// How the settings refer to a variable or a file.
static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{(env|file):([^}]+)\}").expect("the pattern is valid"));

pub(super) struct Login<'a> {
    host: &'a Host,
    /// The kept keys of the user's settings.
    pub(super) config: Value,
}

fn user_file(host: &Host, variable: &str, default: &str, name: &str) -> Option<PathBuf> {
    Some(cli::user_folder(host, variable, default)?.join("opencode").join(name))
}

fn tokens_file(host: &Host) -> Option<PathBuf> {
    user_file(host, "XDG_DATA_HOME", ".local/share", TOKENS)
}

impl<'a> Login<'a> {
    pub(super) fn of(host: &'a Host) -> Result<Self, Fault> {
        let names = ["config.json", "opencode.json", "opencode.jsonc"];
        let global = names.map(|name| user_file(host, "XDG_CONFIG_HOME", ".config", name));
        let moved = names[1..].iter().map(|name| Some(cli::user_path(host, "OPENCODE_CONFIG_DIR")?.join(name)));
        let mut all = json!({});
        for path in global.into_iter().chain([cli::user_path(host, "OPENCODE_CONFIG")]).chain(moved).flatten() {
            let parse = |text: &str| cli::jsonc(&with_absolute_files(host, text, path.parent().unwrap_or(&path)));
            cli::merge(&mut all, cli::user_file(Some(path.clone()), parse)?);
        }
        const INLINE: &str = "OPENCODE_CONFIG_CONTENT";
        if let Some((_, text)) =
            environment::select(&[INLINE]).chain(environment::of_host(host)).filter(|it| it.0 == INLINE).last()
        {
            let inline = cli::jsonc(&with_absolute_files(host, &text.to_string_lossy(), &host.root));
            cli::merge(&mut all, inline.map_err(|error| Fault::setup(format!("cannot read {INLINE}: {error}")))?);
        }
        Ok(Self { host, config: KEPT.iter().filter_map(|key| Some((*key, all.get(key)?.clone()))).collect() })
    }

    fn providers(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.config["provider"].as_object().into_iter().flatten()
    }

    pub(super) fn declares_variant(&self, model: &str, name: &str) -> bool {
        let (provider, model) = model.split_once('/').unwrap_or_default();
        let variant = &self.config["provider"][provider]["models"][model]["variants"][name];
        variant.as_object().is_some_and(|options| !options.is_empty() && variant["disabled"] != true)
    }

    /// The providers' keys and headers as written, which may refer to variables and files.
    fn keys(&self) -> String {
        self.providers().map(|(_, it)| format!("{}{}", it["options"]["apiKey"], it["options"]["headers"])).collect()
    }

    /// The variables in which the user's providers look for their keys.
    fn key_variables(&self) -> Vec<String> {
        let listed = self.providers().flat_map(|(_, it)| cli::items(&it["env"])).filter_map(cli::optional_text);
        listed.chain(references("env", &self.keys())).collect()
    }

    pub(super) fn variables(&self) -> Environment {
        let own = [self.key_variables(), references("env", &self.config.to_string())].concat();
        let is_provider = |name: &str| {
            environment::is_among(name, &PROVIDER_VARIABLES)
                || name.ends_with("_API_KEY")
                || own.iter().any(|it| it == name)
        };
        environment::select(&["*"])
            .chain(environment::of_host(self.host))
            .filter(|(name, _)| is_provider(name))
            .collect()
    }

    pub(super) fn identity(&self) -> String {
        let (mut variables, keys) = (self.variables(), self.key_variables());
        variables.retain(|name, _| !keys.contains(name));
        variables.insert("model".to_owned(), cli::text(&self.config["model"]).into());
        for (name, provider) in self.providers() {
            variables.insert(format!("{name}.url"), cli::text(&provider["options"]["baseURL"]).into());
            // A model's options and variants shape its answers.
            let models = provider["models"].as_object().into_iter().flatten();
            let models: Value = models.map(|(id, it)| json!([id, it["id"], it["options"], it["variants"]])).collect();
            variables.insert(format!("{name}.models"), models.to_string().into());
        }
        json!(environment::provider_identity(variables)).to_string()
    }

    pub(super) fn credentials(&self) -> Vec<String> {
        let logins = cli::user_file(tokens_file(self.host), cli::jsonc).unwrap_or_default();
        let logins = logins.as_object().into_iter().flat_map(|all| all.values());
        let stored = logins.flat_map(|login| ["key", "token", "access", "refresh"].map(|name| &login[name]));
        let (keys, variables) = (self.key_variables(), self.variables());
        let set = keys.iter().filter_map(|name| Some(variables.get(name)?.to_string_lossy().into_owned()));
        let in_files =
            references("file", &self.keys()).into_iter().filter_map(|path| std::fs::read_to_string(path).ok());
        stored
            .filter_map(cli::optional_text)
            .chain(set)
            .chain(in_files)
            .chain(cli::credentials_in(&self.config))
            .collect()
    }

    /// Makes the logins, the list of models and the CLI's own copy of ripgrep reachable from the session's `home`.
    pub(super) fn install(&self, home: &Path) -> Result<(), Fault> {
        let cached = |name| (user_file(self.host, "XDG_CACHE_HOME", ".cache", name), home.join(CACHE).join(name));
        let links = [(tokens_file(self.host), home.join(DATA).join(TOKENS)), cached("models.json"), cached("bin/rg")];
        links.into_iter().try_for_each(|(theirs, path)| theirs.map_or(Ok(()), |theirs| cli::link(&theirs, &path)))
    }
}

fn references(kind: &str, settings: &str) -> Vec<String> {
    REFERENCE.captures_iter(settings).filter(|found| &found[1] == kind).map(|found| found[2].to_owned()).collect()
}

/// A `{file:PATH}` starts at the folder of the settings or at `~`, and a session has neither.
fn with_absolute_files(host: &Host, settings: &str, folder: &Path) -> String {
    let absolute = |found: &Captures<'_>| {
        let in_home = found[2].strip_prefix("~/").and_then(|path| Some(cli::user_path(host, "HOME")?.join(path)));
        match &found[1] {
            "file" => format!("{{file:{}}}", in_home.unwrap_or_else(|| folder.join(&found[2])).display()),
            _ => found[0].to_owned(),
        }
    };
    REFERENCE.replace_all(settings, absolute).into_owned()
}
