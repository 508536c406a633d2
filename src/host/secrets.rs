//! Credentials: which values are ones, and how they are taken out of what is kept.

use std::path::Path;

use memchr::memmem;

use super::Host;

const MARK: &[u8] = b"[redacted]";
const MIN_BYTES: usize = 8;

/// Whether this variable holds a credential, as opposed to a setting with a similar name.
pub(super) fn is_credential(name: &str, value: &str) -> bool {
    const SURE: [&str; 8] =
        ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "APIKEY", "CREDENTIALS", "AUTHORIZATION"];
    const KEYS: [&str; 4] = ["API_KEY", "ACCESS_KEY", "SECRET_KEY", "PRIVATE_KEY"];
    const LIKELY: [&str; 8] = ["KEY", "KEYS", "AUTH", "PASS", "PAT", "COOKIE", "BEARER", "CREDENTIAL"];
    const SETTINGS: [&str; 14] = [
        "FILE", "PATH", "DIR", "URL", "URI", "ENDPOINT", "SOCK", "MODE", "TYPE", "METHOD", "NAME", "ENV", "HELPER",
        "MODEL",
    ];
    let name = name.to_ascii_uppercase();
    let words = || name.split(['_', '-']);
    let sure =
        words().any(|word| SURE.iter().any(|end| word.ends_with(end))) || KEYS.iter().any(|key| name.contains(key));
    let could_be_random = value.len() >= 16 || value.contains(|c: char| c.is_ascii_digit());
    let likely = could_be_random && words().any(|word| LIKELY.contains(&word));
    (sure || likely) && !words().next_back().is_some_and(|last| SETTINGS.contains(&last)) && !is_setting(value)
}

fn is_setting(value: &str) -> bool {
    // A base64 key can start with a slash, but not with a folder that exists.
    let is_absolute_path = value.starts_with('/')
        && (!value.contains(char::is_uppercase)
            || value.split('/').nth(1).is_some_and(|top| Path::new("/").join(top).exists()));
    is_absolute_path
        || ["~/", "./", "../"].iter().any(|start| value.starts_with(start))
        || ["", "true", "false", "yes", "no", "on", "off"].iter().any(|word| value.eq_ignore_ascii_case(word))
        || value.parse::<u32>().is_ok()
}

/// The passwords in `scheme://user:password@host`, or the token in `scheme://token@host`.
pub(super) fn url_passwords(value: &str) -> impl Iterator<Item = &str> {
    value.split("://").skip(1).filter_map(|rest| {
        let (login, _) = rest.split(['/', ' ', ',']).next()?.rsplit_once('@')?;
        login.split_once(':').map(|(_, password)| password).or((login.len() >= 20).then_some(login))
    })
}

/// Redaction changes the answer that is graded, so a value that an answer could hold by chance is left alone.
fn is_distinctive(value: &str) -> bool {
    let is_word = value.len() < 16 && value.bytes().skip(1).all(|byte| byte.is_ascii_lowercase());
    value.len() >= MIN_BYTES && !is_word
}

/// The value, and the ways in which JSON writers spell it, also inside a JSON string that holds JSON.
fn spellings(value: &str) -> [String; 6] {
    let escape = |text: &str| {
        let quoted = serde_json::Value::from(text).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    };
    let once = escape(value);
    let numbered = |is_escaped: fn(char) -> bool| -> String {
        let units = |c: char| c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect();
        once.chars().map(|c| if is_escaped(c) { units(c) } else { c.to_string() }).collect()
    };
    let (ascii, html) = (numbered(|c| !c.is_ascii()), numbered(|c| matches!(c, '<' | '>' | '&')));
    [value.to_owned(), escape(&once), once.replace('/', "\\/"), ascii, html, once]
}

/// Values of credentials, to take out of everything that is kept.
#[derive(Clone, Debug, Default)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub(super) fn of(host: &Host) -> Self {
        let own = host.settings.env.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        Self::among(inherited().chain(own), host.adapter.credentials(host))
    }

    pub(super) fn of_harness() -> Self {
        Self::among(inherited(), Vec::new())
    }

    fn among<'a>(variables: impl Iterator<Item = (&'a str, &'a str)>, known: Vec<String>) -> Self {
        let found =
            variables.flat_map(|(name, value)| url_passwords(value).chain(is_credential(name, value).then_some(value)));
        let values = found.map(str::to_owned).chain(known);
        let mut all: Vec<String> =
            values.filter(|value| is_distinctive(value.trim())).flat_map(|value| spellings(value.trim())).collect();
        all.sort_unstable();
        all.dedup();
        Self(all)
    }

    /// `None` where there is nothing to take out.
    pub(crate) fn redact(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let found = self.0.iter().any(|secret| memmem::find(bytes, secret.as_bytes()).is_some());
        found.then(|| self.redactor().pass(bytes, true))
    }

    pub(super) fn redactor(&self) -> Redactor<'_> {
        Redactor { secrets: &self.0, held: Vec::new(), hidden: 0 }
    }
}

fn inherited<'a>() -> impl Iterator<Item = (&'a str, &'a str)> {
    super::environment::inherited().iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str()?)))
}

/// Redacts a stream, wherever its reads happen to end.
pub(super) struct Redactor<'a> {
    secrets: &'a [String],
    /// The end of what has arrived, which may be the start of a secret.
    held: Vec<u8>,
    /// How much of `held` belongs to a secret that is already marked.
    hidden: usize,
}

impl Redactor<'_> {
    /// What can be written now.
    pub(super) fn pass(&mut self, bytes: &[u8], is_last: bool) -> Vec<u8> {
        self.held.extend_from_slice(bytes);
        let undecided = if is_last { 0 } else { self.secrets.iter().map(|secret| secret.len() - 1).max().unwrap_or(0) };
        let decided = self.held.len().saturating_sub(undecided);
        let mut found: Vec<(usize, usize)> = self
            .secrets
            .iter()
            .flat_map(|secret| memmem::find_iter(&self.held, secret).map(|start| (start, start + secret.len())))
            .filter(|(start, _)| *start < decided)
            .collect();
        found.sort_unstable();
        let (mut clean, mut done) = (Vec::with_capacity(decided), self.hidden);
        for (start, end) in found {
            if start >= done {
                clean.extend_from_slice(&self.held[done..start]);
                clean.extend_from_slice(MARK);
            }
            done = done.max(end);
        }
        clean.extend_from_slice(&self.held[done.min(decided)..decided]);
        self.hidden = done.saturating_sub(decided);
        self.held.drain(..decided);
        clean
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redacted(name: &str, value: &str, text: &str) -> String {
        let clean = Secrets::among([(name, value)].into_iter(), Vec::new()).redact(text.as_bytes());
        clean.map_or_else(|| text.to_owned(), |bytes| String::from_utf8(bytes).unwrap())
    }

    #[test]
    fn credentials_are_told_from_settings() {
        let secret = [
            ("ANTHROPIC_API_KEY", "sk-dummy-0001"),
            ("GH_TOKEN", "abcdefghijklmnopqrst"),
            ("PGPASSWORD", "hunter2!x"),
            ("npm_config__authToken", "npm_dummy01"),
            ("AWS_SECRET_ACCESS_KEY", "/Dummy9K7MDENG/bPxRfiCY"),
            ("MOCK_KEY", "dummy-0001"),
        ];
        for (name, value) in secret {
            assert_eq!(redacted(name, value, &format!("<{value}>")), "<[redacted]>", "{name}");
        }
        let ordinary = [
            ("USE_AUTH_TOKEN", "true"),
            ("API_KEY", "x1"),
            ("DB_PASSWORD", "postgres"),
            ("MAX_TOKENS", "100000000"),
            ("GOOGLE_APPLICATION_CREDENTIALS", "/usr/Keys/key1.json"),
            ("SSH_AUTH_SOCK", "agent.12345"),
            ("TOKEN_URL", "https://example.com/token"),
            ("SORT_KEY", "created_at"),
            ("GIT_AUTHOR_EMAIL", "someone1@example.com"),
            ("REMOTE", "ssh://git@example.com/repository"),
        ];
        for (name, value) in ordinary {
            assert_eq!(redacted(name, value, value), value, "{name}");
        }
        let url = "http://me:p4ss@word@proxy.test:8080/a@b";
        assert_eq!(redacted("HTTPS_PROXY", url, url), "http://me:[redacted]@proxy.test:8080/a@b");
    }

    #[test]
    fn json_spellings_are_redacted() {
        let spelled = r#"a"b/é&12 a\"b/é&12 a\\\"b/é&12 a\"b\/é&12 a\"b/\u00e9&12 a\"b/é\u002612"#;
        assert_eq!(redacted("TOKEN", "a\"b/é&12", spelled), ["[redacted]"; 6].join(" "));
    }

    #[test]
    fn a_stream_is_redacted_the_same_wherever_it_is_cut() {
        let mut random = fastrand::Rng::with_seed(7);
        let secrets = Secrets(["abc-123", "abc-123-long", "123-xyz"].map(str::to_owned).to_vec());
        let parts: [&[u8]; 8] = [b"abc-123", b"-long", b"-xyz", b"abc", b"-123", b"\xff", b"\n", b"123"];
        for _ in 0..2000 {
            let bytes: Vec<u8> = (0..random.usize(..12)).flat_map(|_| parts[random.usize(..8)]).copied().collect();
            let mut redactor = secrets.redactor();
            let mut clean: Vec<u8> =
                bytes.chunks(random.usize(1..20)).flat_map(|it| redactor.pass(it, false)).collect();
            clean.extend(redactor.pass(&[], true));
            assert_eq!(secrets.redact(&clean), None);
            assert_eq!(clean, secrets.redact(&bytes).unwrap_or(bytes));
        }
    }
}
