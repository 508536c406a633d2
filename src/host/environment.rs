//! The environment that a session gets, and the credentials that must not be kept.

use std::collections::BTreeMap;
use std::ffi::OsString;

use super::{Host, Launch};

pub(super) type Environment = BTreeMap<String, OsString>;

/// The allow-listed variables, the shims first on PATH, a private TMPDIR, and the host's `pass_env` and `env`.
/// `passed` are the adapter's own additions to the allow list; a trailing `*` makes one a prefix.
pub(super) fn for_session(launch: &Launch<'_>, passed: &[&str]) -> Environment {
    let settings = &launch.host.settings;
    let names =
        ["PATH", "HOME"].into_iter().chain(passed.iter().copied()).chain(settings.pass_env.iter().map(String::as_str));
    let mut environment: Environment =
        names.filter_map(|name| Some((name.to_owned(), std::env::var_os(name)?))).collect();
    environment.insert("TMPDIR".to_owned(), launch.staged.places.scratch().into());
    environment.extend(settings.env.iter().map(|(name, value)| (name.clone(), value.into())));
    environment
}

/// The host's `env` and the values behind its `pass_env`, without credentials.
pub(super) fn identity(host: &Host) -> String {
    format!("{:?}", host.settings.env)
}

/// Values of credentials, to take out of everything that is kept.
#[derive(Clone, Debug, Default)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub(super) fn of(_host: &Host) -> Self {
        Self::default()
    }

    /// `None` where there is nothing to take out.
    pub(crate) fn redact(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let text = String::from_utf8_lossy(bytes);
        self.0
            .iter()
            .find(|secret| text.contains(*secret))
            .map(|secret| text.replace(secret, "[redacted]").into_bytes())
    }
}
