//! Names a host's failure from what it printed.

use std::sync::LazyLock;

use regex::bytes::RegexSet;

use super::{Exit, Launch, evidence, lines};
use crate::trace::{Cause, Fault};

const QUOTED_BYTES: usize = 2000;

/// The first match wins: a used-up quota also arrives as a 429. A bare number could be a line in a stack trace.
#[rustfmt::skip]
const SIGNS: [(Cause, &[&str]); 5] = [
    (Cause::Crash, &["disk quota"]),
    (Cause::Quota, &[
        "insufficient.quota", "quota (exceeded|exhausted)", "exceeded your (current )?quota", "usage.limit",
        r"hit your (\w+ )?limit", "credit balance is too low", "out of credits", "payment required",
    ]),
    (Cause::RateLimit, &[
        r"\brate limit(ed|s)?\b", "rate.limit(ed|_error|_exceeded)", "too many requests", r"STATUS429\b",
    ]),
    (Cause::Overload, &[r"\boverloaded", "service unavailable", r"\bat capacity", r"STATUS(503|529)\b"]),
    (Cause::Login, &[
        "not (logged in|signed in|authenticated)", r"please (run .{0,20})?(log ?in|sign in)\b",
        "login (required|failed|expired)", "(invalid|incorrect|missing|expired).(x-)?api.?key",
        "authentication.(error|failed|required)", r"\bunauthorized\b", "token (has |is )?(expired|revoked)",
        r"STATUS401\b",
    ]),
];

/// Login, quota, rate limit or overload, where an error's text plainly says so.
pub(super) fn classify(text: &str) -> Option<Cause> {
    static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
        let pattern =
            |signs: &[&str]| format!("(?i-u){}", signs.join("|").replace("STATUS", r"(status|http|error|code)\W{1,3}"));
        RegexSet::new(SIGNS.map(|(_, signs)| pattern(signs))).expect("the patterns are valid")
    });
    PATTERNS.matches(text.as_bytes()).iter().next().map(|index| SIGNS[index].0).filter(|cause| *cause != Cause::Crash)
}

/// The same for an HTTP status.
pub(super) fn of_status(status: i64) -> Option<Cause> {
    match status {
        401 => Some(Cause::Login),
        402 => Some(Cause::Quota),
        429 => Some(Cause::RateLimit),
        500..=504 | 529 => Some(Cause::Overload),
        _ => None,
    }
}

/// The fault of a host that exited badly. It quotes the end of stderr, or else `said`, the host's last words on stdout.
pub(super) fn of_exit(launch: &Launch<'_>, exit: Exit, said: &str) -> Option<Fault> {
    if exit == Exit::Code(0) || !matches!(exit, Exit::Signal(_) | Exit::Code(_)) {
        return None;
    }
    let stderr = lines::tail(&launch.evidence.join(evidence::STDERR), QUOTED_BYTES);
    // An error is short. A long text is an answer, which may well be about rate limits.
    let said = Some(said.trim()).filter(|said| said.len() <= 300).unwrap_or_default();
    let cause = classify(&stderr).or_else(|| classify(said)).unwrap_or(Cause::Crash);
    let quoted = if stderr.is_empty() { said } else { &stderr };
    Some(Fault::new(cause, format!("the host {exit}\n{quoted}").trim_end()))
}

/// The fault of a CLI whose stream stops short and does not say why.
pub(super) fn unended(launch: &Launch<'_>, exit: Exit) -> Fault {
    of_exit(launch, exit, "").unwrap_or_else(|| Fault::new(Cause::Crash, "the host's stream ended before its turn did"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_words_name_a_cause() {
        let cases = [
            ("Not logged in · Please run /login", Some(Cause::Login)),
            ("unexpected status 401 Unauthorized", Some(Cause::Login)),
            ("Invalid API key", Some(Cause::Login)),
            ("429: You’ve hit your usage limit", Some(Cause::Quota)),
            ("Quota exceeded", Some(Cause::Quota)),
            ("error: quota exceeded", Some(Cause::Quota)),
            ("exceeded retry limit, last status: 429", Some(Cause::RateLimit)),
            (r#"{"type":"rate_limit_error"}"#, Some(Cause::RateLimit)),
            ("API Error: 529", Some(Cause::Overload)),
            ("write error: Disk quota exceeded", None),
            ("File \"rate_limit.py\", line 429, in main", None),
            ("at src/rate-limit/index.js:401", None),
            ("could not run the log in full", None),
            ("Segmentation fault", None),
        ];
        for (text, cause) in cases {
            assert_eq!(classify(text), cause, "{text}");
        }
    }
}
