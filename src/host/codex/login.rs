//! The part of the user's Codex setup that a session gets: the login, the provider and the default model.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::host::environment::{self, Environment};
use crate::host::secrets::is_credential;
use crate::host::{Host, cli};
use crate::trace::Fault;

pub(super) const HOME_VARIABLE: &str = "CODEX_HOME";
const PROVIDER_VARIABLES: &[&str] =
    &["CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "CODEX_CA_CERTIFICATE", "OPENAI_*", "AWS_*"];
const KEPT: [&str; 7] = [
    "model",
    "model_provider",
    "model_providers",
    "openai_base_url",
    "chatgpt_base_url",
    "forced_login_method",
    "forced_chatgpt_workspace_id",
];
const TOKENS: &str = "auth.json";
/// Codex reads variables from this file, and providers' keys are often there.
const VARIABLES: &str = ".env";

pub(super) struct Login<'a> {
    host: &'a Host,
    /// The kept keys of the user's `config.toml`.
    pub(super) config: Value,
}

fn user_file(host: &Host, name: &str) -> Option<PathBuf> {
    cli::user_folder(host, HOME_VARIABLE, ".codex").map(|folder| folder.join(name))
}

impl<'a> Login<'a> {
    pub(super) fn of(host: &'a Host) -> Result<Self, Fault> {
        let all: Value = cli::user_file(user_file(host, "config.toml"), |text| toml::from_str(text))?;
        let config = KEPT.iter().filter_map(|key| Some((*key, all.get(key)?.clone()))).collect();
        Ok(Self { host, config })
    }

    fn providers(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.config["model_providers"].as_object().into_iter().flatten()
    }

    /// The variables in which the user's providers look for their keys and headers.
    fn key_variables(&self) -> Vec<&str> {
        let names = self.providers().flat_map(|(_, provider)| {
            let headers = provider["env_http_headers"].as_object().into_iter().flat_map(|all| all.values());
            headers.chain([&provider["env_key"]])
        });
        names.filter_map(Value::as_str).collect()
    }

    pub(super) fn variables(&self) -> Environment {
        let names = [PROVIDER_VARIABLES, &self.key_variables()].concat();
        let own = environment::of_host(self.host).into_iter().filter(|(name, _)| environment::is_among(name, &names));
        environment::select(&names).chain(own).collect()
    }

    /// The provider's variables and those in the user's `.env` that hold credentials.
    fn secrets(&self) -> Vec<(String, String)> {
        let in_file = cli::dotenv(user_file(self.host, VARIABLES));
        let set = self.variables().into_iter().map(|(name, value)| (name, value.to_string_lossy().into_owned()));
        let keys = self.key_variables();
        set.chain(in_file).filter(|(name, value)| keys.contains(&name.as_str()) || is_credential(name, value)).collect()
    }

    pub(super) fn secret_variables(&self) -> Vec<String> {
        self.secrets().into_iter().map(|(name, _)| name).collect()
    }

    pub(super) fn identity(&self) -> String {
        let (mut variables, keys) = (self.variables(), self.key_variables());
        variables.retain(|name, _| !keys.contains(&name.as_str()));
        let top = KEPT.iter().map(|key| ((*key).to_owned(), &self.config[key]));
        let providers = self.providers().map(|(name, provider)| (format!("{name}.url"), &provider["base_url"]));
        variables.extend(top.chain(providers).filter_map(|(key, value)| Some((key, value.as_str()?.into()))));
        json!(environment::provider_identity(variables)).to_string()
    }

    pub(super) fn credentials(&self) -> Vec<String> {
        let tokens: Value =
            cli::user_file(user_file(self.host, TOKENS), |text| serde_json::from_str(text)).unwrap_or_default();
        let in_files = [&tokens, &self.config].into_iter().flat_map(cli::credentials_in);
        in_files.chain(self.secrets().into_iter().map(|(_, value)| value)).collect()
    }

    /// Makes the login reachable from the session's `CODEX_HOME`, and gives the user's files that hold credentials.
    pub(super) fn install(&self, codex_home: &Path) -> Result<Vec<PathBuf>, Fault> {
        for name in [TOKENS, VARIABLES] {
            user_file(self.host, name).map_or(Ok(()), |theirs| cli::link(&theirs, &codex_home.join(name)))?;
        }
        Ok([TOKENS, VARIABLES, "config.toml"].into_iter().filter_map(|name| user_file(self.host, name)).collect())
    }
}
