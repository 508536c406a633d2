//! The environment that a session gets: an allow list, so that nothing names the arm or the user's repository.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use super::secrets::{is_credential, url_passwords};
use super::{Host, Launch};
use crate::trace::{Fault, Places};

pub(super) type Environment = BTreeMap<String, OsString>;

#[rustfmt::skip]
const ALLOWED: &[&str] = &[
    "PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LANGUAGE", "LC_*", "TZ",
    "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy",
    "SSL_CERT_FILE", "SSL_CERT_DIR", "NIX_SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
    "JAVA_HOME", "GOROOT", "DEVELOPER_DIR", "SDKROOT",
];

/// The test runner's and the harness's own variables, which no prefix lets through.
const WITHHELD: [&str; 4] = ["NEXTEST", "CARGO", "SKILLTEST_", "GIT_"];

/// Version managers look under HOME unless told otherwise, and HOME may be a throwaway.
const TOOLCHAINS: [(&str, &str); 7] = [
    ("RUSTUP_HOME", ".rustup"),
    ("PYENV_ROOT", ".pyenv"),
    ("RBENV_ROOT", ".rbenv"),
    ("NVM_DIR", ".nvm"),
    ("VOLTA_HOME", ".volta"),
    ("ASDF_DATA_DIR", ".asdf"),
    ("MISE_DATA_DIR", ".local/share/mise"),
];

const GIT_CONFIG: &str = "gitconfig";
const GIT_SETTINGS: &str = "\
[user]
name = Developer
email = developer@example.com
[core]
excludesFile = /dev/null
attributesFile = /dev/null
[init]
defaultBranch = main
[maintenance]
auto = false
";

/// The harness's own environment.
pub(super) fn inherited() -> &'static Environment {
    static INHERITED: LazyLock<Environment> =
        LazyLock::new(|| env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value))).collect());
    &INHERITED
}

/// Whether a variable has one of these names. A trailing `*` makes one a prefix.
pub(super) fn is_among<S: AsRef<str>>(name: &str, names: &[S]) -> bool {
    names.iter().map(S::as_ref).any(|pattern| match pattern.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix) && !WITHHELD.iter().any(|own| name.starts_with(own)),
        None => name == pattern,
    })
}

/// The harness's variables with these names.
pub(super) fn select<S: AsRef<str>>(names: &[S]) -> impl Iterator<Item = (String, OsString)> {
    let selected = inherited().iter().filter(move |(name, _)| is_among(name, names));
    selected.map(|(name, value)| (name.clone(), value.clone()))
}

fn toolchain((name, folder): (&str, &str)) -> Option<(String, OsString)> {
    let default = || Some(Path::new(inherited().get("HOME")?).join(folder)).filter(|folder| folder.is_dir());
    Some((name.to_owned(), inherited().get(name).cloned().or_else(|| default().map(PathBuf::into_os_string))?))
}

/// Writes what stands in for the user's global git config. Git reads their ignore and attributes files unless told not to.
pub(super) fn write_git_config(root: &Path) -> Result<(), Fault> {
    let path = root.join(GIT_CONFIG);
    fs::write(&path, GIT_SETTINGS).map_err(Fault::io("write", &path))
}

/// What every program gets.
fn base(places: &Places) -> Environment {
    static SHARED: LazyLock<Environment> =
        LazyLock::new(|| select(ALLOWED).chain(TOOLCHAINS.into_iter().filter_map(toolchain)).collect());
    let own: [(&str, OsString); 5] = [
        ("TMPDIR", places.scratch().into()),
        ("GIT_CONFIG_GLOBAL", places.root.join(GIT_CONFIG).into()),
        ("GIT_CONFIG_NOSYSTEM", "1".into()),
        ("GIT_CEILING_DIRECTORIES", places.root.clone().into()),
        ("GIT_TERMINAL_PROMPT", "0".into()),
    ];
    SHARED.clone().into_iter().chain(own.map(|(name, value)| (name.to_owned(), value))).collect()
}

/// The host's `pass_env` and `env`.
pub(super) fn of_host(host: &Host) -> Environment {
    let set = host.settings.env.iter().map(|(name, value)| (name.clone(), value.into()));
    select(&host.settings.pass_env).chain(set).collect()
}

/// The allow-listed variables, the shims first on PATH, a private TMPDIR, and the host's `pass_env` and `env`.
/// `passed` are the adapter's own additions to the allow list; a trailing `*` makes one a prefix.
pub(super) fn for_session(launch: &Launch<'_>, passed: &[&str]) -> Environment {
    let places = &launch.staged.places;
    let mut environment = base(places);
    environment.extend(select(passed).chain(of_host(launch.host)));
    if !launch.recipe.shims.is_empty() {
        let mut path = places.root.join(Places::SHIMS).into_os_string();
        path.push(":");
        path.push(environment.remove("PATH").unwrap_or_else(|| "/usr/bin:/bin".into()));
        environment.insert("PATH".to_owned(), path);
    }
    environment
}

/// For a program that needs no login. It makes the HOME and the TMPDIR under `root`.
pub(super) fn with_throwaway_home(root: &Path) -> Result<Environment, Fault> {
    let (places, home) = (Places { root: root.to_owned(), skill: None }, root.join("shell-home"));
    for folder in [&places.scratch(), &home] {
        fs::create_dir_all(folder).map_err(Fault::io("create", folder))?;
    }
    let mut environment = base(&places);
    // Without its cache and its registry settings, cargo would fetch every crate for every check.
    environment.extend(toolchain(("CARGO_HOME", ".cargo")));
    environment.insert("HOME".to_owned(), home.into());
    Ok(environment)
}

/// The host's `env` and the values behind its `pass_env`, without credentials.
pub(super) fn identity(host: &Host) -> String {
    serde_json::json!(without_credentials(of_host(host))).to_string()
}

/// The provider's variables that shape a session. A path is this machine's, and the rest of a cloud login is renewed often.
pub(super) fn provider_identity(mut variables: Environment) -> BTreeMap<String, String> {
    const LOGINS: [&str; 3] = ["AWS_*", "AZURE_*", "CLOUDSDK_*"];
    const PLACES: [&str; 4] = ["AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE", "AWS_ENDPOINT_URL*"];
    variables
        .retain(|name, value| !Path::new(value).is_absolute() && (!is_among(name, &LOGINS) || is_among(name, &PLACES)));
    without_credentials(variables)
}

fn without_credentials(variables: Environment) -> BTreeMap<String, String> {
    let shaping = variables.into_iter().filter_map(|(name, value)| {
        let value = value.to_string_lossy();
        let public = url_passwords(&value).fold(value.to_string(), |text, it| text.replace(&format!("{it}@"), "@"));
        (!is_credential(&name, &value)).then_some((name, public))
    });
    shaping.collect()
}
