//! The part of the user's Claude Code setup that a session gets: the login, the provider and the default model.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use crate::host::environment::{self, Environment};
use crate::host::secrets::is_credential;
use crate::host::{Host, cli};
use crate::trace::Fault;

#[rustfmt::skip]
const PROVIDER_VARIABLES: &[&str] = &[
    "ANTHROPIC_*", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_API_KEY_HELPER_TTL_MS", "CLAUDE_CODE_CLIENT_*",
    "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY", "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_ANTHROPIC_*", "CLAUDE_CODE_USE_GATEWAY_AUTH", "CLAUDE_CODE_SKIP_BEDROCK_AUTH",
    "CLAUDE_CODE_SKIP_VERTEX_AUTH", "CLAUDE_CODE_SKIP_FOUNDRY_AUTH", "CLAUDE_CODE_SKIP_MANTLE_AUTH",
    "CLAUDE_CODE_SKIP_ANTHROPIC_*", "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS", "API_TIMEOUT_MS",
    "AWS_*", "AZURE_*", "CLOUD_ML_REGION", "CLOUDSDK_*", "VERTEX_REGION_*", "GOOGLE_APPLICATION_CREDENTIALS",
    "GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT",
];
/// What the user's settings may also set, to reach the provider.
const NETWORK_VARIABLES: &[&str] = &["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "NODE_EXTRA_CA_CERTS"];
/// Lines of `Name: value`, which often carry a gateway's key.
const HEADERS: &str = "ANTHROPIC_CUSTOM_HEADERS";
/// Settings that are commands, which the CLI runs to get credentials.
const HELPERS: [&str; 4] = ["apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh"];
const CHOICES: [&str; 4] = ["model", "modelOverrides", "forceLoginMethod", "forceLoginOrgUUID"];
const ACCOUNT: [&str; 2] = ["primaryApiKey", "oauthAccount"];
const CONFIG_DIR: &str = "CLAUDE_CONFIG_DIR";
const STORAGE_DIR: &str = "CLAUDE_SECURESTORAGE_CONFIG_DIR";
const TOKENS: &str = ".credentials.json";
const STATE: &str = ".claude.json";

pub(super) struct Login<'a> {
    host: &'a Host,
    settings: Value,
}

fn json_file(path: Option<PathBuf>) -> Result<Value, Fault> {
    cli::user_file(path, |text| serde_json::from_str(text))
}

fn pick<'a>(from: &'a Value, keys: &'a [&str]) -> impl Iterator<Item = (String, Value)> + 'a {
    keys.iter().filter_map(|key| Some(((*key).to_owned(), from.get(key)?.clone())))
}

fn is_secret(name: &str, value: &OsString) -> bool {
    name == HEADERS || is_credential(name, &value.to_string_lossy())
}

impl<'a> Login<'a> {
    pub(super) fn of(host: &'a Host) -> Result<Self, Fault> {
        let folder = cli::user_folder(host, CONFIG_DIR, ".claude");
        Ok(Self { host, settings: json_file(folder.map(|folder| folder.join("settings.json")))? })
    }

    fn folder(&self) -> Option<PathBuf> {
        cli::user_folder(self.host, CONFIG_DIR, ".claude")
    }

    fn token_folder(&self) -> Option<PathBuf> {
        cli::user_path(self.host, STORAGE_DIR).or_else(|| self.folder())
    }

    fn state_file(&self) -> Option<PathBuf> {
        cli::user_folder(self.host, CONFIG_DIR, "").map(|folder| folder.join(STATE))
    }

    /// Another Claude Code may be rewriting the file, and most logins do not need it.
    fn account(&self) -> Value {
        pick(&json_file(self.state_file()).unwrap_or_default(), &ACCOUNT).collect::<Map<_, _>>().into()
    }

    /// The provider's variables. As in the CLI the user's settings win over their shell, and the host's `env` over both.
    pub(super) fn variables(&self) -> Environment {
        let is_provider = |name: &str| environment::is_among(name, PROVIDER_VARIABLES);
        let set = self.settings["env"].as_object().into_iter().flatten();
        let set = set
            .filter(|(name, _)| is_provider(name) || environment::is_among(name, NETWORK_VARIABLES))
            .map(|(name, value)| (name.clone(), value.as_str().map_or_else(|| value.to_string(), Into::into).into()));
        let mut variables: Environment = environment::select(PROVIDER_VARIABLES).chain(set).collect();
        for (name, value) in environment::of_host(self.host) {
            if is_provider(&name) || variables.contains_key(&name) {
                variables.insert(name, value);
            }
        }
        variables
    }

    pub(super) fn secret_variables(&self) -> Vec<String> {
        self.variables().into_iter().filter(|(name, value)| is_secret(name, value)).map(|(name, _)| name).collect()
    }

    pub(super) fn identity(&self) -> String {
        let mut variables = self.variables();
        variables.retain(|name, _| name != HEADERS && !environment::is_among(name, NETWORK_VARIABLES));
        let choices: Map<_, _> = pick(&self.settings, &CHOICES).collect();
        json!([environment::provider_identity(variables), choices]).to_string()
    }

    pub(super) fn credentials(&self) -> Vec<String> {
        let tokens = json_file(self.token_folder().map(|folder| folder.join(TOKENS))).unwrap_or_default();
        let mut found: Vec<String> =
            [&tokens, &self.account(), &self.settings["env"]].into_iter().flat_map(cli::credentials_in).collect();
        if let Some(headers) = self.variables().get(HEADERS) {
            let headers = headers.to_string_lossy();
            let pairs = headers.lines().filter_map(|line| line.split_once(':'));
            found.extend(cli::credentials_in(&pairs.map(|(name, value)| (name, value.trim())).collect()));
        }
        found
    }

    /// The user's settings that a session keeps. Their helpers run with their own HOME.
    pub(super) fn settings(&self) -> Map<String, Value> {
        let home = cli::user_path(self.host, "HOME").unwrap_or_default();
        let home = shlex::try_quote(&home.to_string_lossy()).unwrap_or_default().into_owned();
        let helpers = pick(&self.settings, &HELPERS).filter(|(_, command)| !cli::text(command).is_empty());
        let helpers =
            helpers.map(|(key, command)| (key, json!(format!("export HOME={home}; {}", cli::text(&command)))));
        pick(&self.settings, &CHOICES).chain(helpers).collect()
    }

    /// Makes the login reachable from the session's `home`, and gives the paths that hold credentials.
    pub(super) fn install(&self, home: &Path, environment: &mut Environment) -> Result<Vec<PathBuf>, Fault> {
        environment.remove(CONFIG_DIR);
        cli::write(&home.join(STATE), &self.account().to_string())?;
        let mut hidden = vec![home.join(STATE)];
        hidden.extend(self.state_file());
        hidden.extend(self.folder().map(|folder| folder.join("settings.json")));
        let Some(folder) = self.token_folder() else { return Ok(hidden) };
        hidden.push(folder.join(TOKENS));

        let theirs = cli::user_path(self.host, "HOME").unwrap_or_default();
        let is_default = [CONFIG_DIR, STORAGE_DIR].iter().all(|name| cli::user_path(self.host, name).is_none());
        for shared in [cli::KEYCHAINS, ".config/anthropic"] {
            cli::link(&theirs.join(shared), &home.join(shared))?;
        }
        hidden.push(theirs.join(".config/anthropic"));
        if cfg!(target_os = "macos") && is_default {
            // A Keychain item is named after its folder as soon as one is given, so the default must stay unnamed.
            cli::link(&folder.join(TOKENS), &home.join(".claude").join(TOKENS))?;
        } else if folder.is_dir() {
            // The CLI then refreshes the user's tokens in place, under the same lock as their own sessions.
            environment.insert(STORAGE_DIR.to_owned(), folder.into());
        }
        Ok(hidden)
    }
}
