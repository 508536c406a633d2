//! The part of the user's Gemini CLI setup that a session gets: the login, the provider and the default model.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::host::environment::{self, Environment};
use crate::host::secrets::is_credential;
use crate::host::{Host, cli};
use crate::trace::Fault;

/// It stands in for HOME, not for `.gemini`.
pub(super) const HOME_VARIABLE: &str = "GEMINI_CLI_HOME";
/// A key that was typed into the CLI is kept in the system's keyring.
pub(super) const KEYRING_VARIABLES: [&str; 2] = ["DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"];
const HEADERS: &str = "GEMINI_CLI_CUSTOM_HEADERS";
#[rustfmt::skip]
const PROVIDER_VARIABLES: &[&str] = &[
    "GEMINI_API_KEY*", "GEMINI_MODEL", "GEMINI_FORCE_*", "GEMINI_CLI_USE_COMPUTE_ADC", HEADERS, "GOOGLE_*", "CLOUDSDK_*",
    "CODE_ASSIST_*",
];
const TOKENS: &str = "oauth_creds.json";
const LOGINS: [&str; 3] = [TOKENS, "google_accounts.json", "gemini-credentials.json"];

pub(super) struct Login<'a> {
    host: &'a Host,
    settings: Value,
}

fn user_file(host: &Host, path: &str) -> Option<PathBuf> {
    Some(cli::user_folder(host, HOME_VARIABLE, "")?.join(path))
}

impl<'a> Login<'a> {
    pub(super) fn of(host: &'a Host) -> Result<Self, Fault> {
        Ok(Self { host, settings: cli::user_file(user_file(host, ".gemini/settings.json"), cli::jsonc)? })
    }

    /// The user's settings that a session keeps.
    pub(super) fn settings(&self) -> Value {
        let mut kept = json!({});
        for (group, key) in [("security", "auth"), ("model", "name"), ("billing", "vertexAi")] {
            if let Some(value) = self.settings[group].get(key) {
                kept[group][key] = value.clone();
            }
        }
        kept
    }

    /// As in the CLI, the user's shell wins over the first of their `.env` files.
    pub(super) fn variables(&self) -> Environment {
        let mut files = [".gemini/.env", ".env"].into_iter().filter_map(|path| user_file(self.host, path));
        let in_file = cli::dotenv(files.find(|path| path.is_file())).into_iter().map(|(name, it)| (name, it.into()));
        let all = in_file.chain(environment::select(PROVIDER_VARIABLES)).chain(environment::of_host(self.host));
        all.filter(|(name, _)| environment::is_among(name, PROVIDER_VARIABLES)).collect()
    }

    pub(super) fn identity(&self) -> String {
        let mut variables = self.variables();
        variables.remove(HEADERS);
        json!([environment::provider_identity(variables), self.settings()]).to_string()
    }

    pub(super) fn credentials(&self) -> Vec<String> {
        let tokens = cli::user_file(user_file(self.host, &format!(".gemini/{TOKENS}")), cli::jsonc).unwrap_or_default();
        let mut found = cli::credentials_in(&tokens);
        for (name, value) in self.variables() {
            let value = value.to_string_lossy();
            if name == HEADERS {
                let pairs = value.split(',').filter_map(|header| header.split_once(':'));
                found.extend(cli::credentials_in(&pairs.map(|(name, value)| (name.trim(), value.trim())).collect()));
            } else if is_credential(&name, &value) {
                found.push(value.into_owned());
            }
        }
        found
    }

    /// Makes the login reachable from the session's `home`.
    pub(super) fn install(&self, home: &Path) -> Result<(), Fault> {
        for path in LOGINS.map(|name| format!(".gemini/{name}")) {
            user_file(self.host, &path).map_or(Ok(()), |theirs| cli::link(&theirs, &home.join(&path)))?;
        }
        let theirs = cli::user_path(self.host, "HOME").unwrap_or_default();
        cli::link(&theirs.join(cli::KEYCHAINS), &home.join(cli::KEYCHAINS))
    }
}
