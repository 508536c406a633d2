//! Names a host's failure from what it printed.

use std::sync::LazyLock;

use regex::RegexSet;

use super::{Exit, Launch, evidence, lines};
use crate::trace::{Cause, Fault};

const QUOTED_BYTES: usize = 2000;

/// The first match wins: a used-up quota also arrives as a 429. A bare number could be a line in a stack trace.
const SIGNS: [(Cause, &str); 4] = [
    (
        Cause::Quota,
        r"insufficient.quota|(?:^|[^k\s])\s*\bquota (?:exceeded|exhausted)|exceeded your (?:current )?quota|usage.limit|hit your (?:\w+ )?limit|credit balance is too low|out of credits|payment required",
    ),
    (
        Cause::RateLimit,
        r"\brate.?limit(?:ed|s|_error|_exceeded)?\b|too many requests|(?:status|http|error|code)\W{1,3}429\b",
    ),
    (Cause::Overload, r"\boverloaded|service unavailable|\bat capacity|(?:status|http|error|code)\W{1,3}(?:503|529)\b"),
    (
        Cause::Login,
        r"not (?:logged|signed) in|not authenticated|(?:please|run) \S*(?: \S+)?\s?\b(?:log ?in|sign in)\b|login (?:required|failed|expired)|(?:invalid|incorrect|missing|expired) (?:x-)?api.?key|authentication.(?:error|failed|required)|\bunauthorized\b|token (?:has |is )?(?:expired|revoked)|(?:status|http|error|code)\W{1,3}401\b",
    ),
];

/// Login, quota, rate limit or overload, where an error's text plainly says so.
pub(super) fn classify(text: &str) -> Option<Cause> {
    static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
        RegexSet::new(SIGNS.map(|(_, pattern)| format!("(?i){pattern}"))).expect("the patterns are valid")
    });
    PATTERNS.matches(text).iter().next().map(|index| SIGNS[index].0)
}

/// The fault of a host that exited badly. It quotes the end of stderr, or else `said`, the host's last words on stdout.
pub(super) fn of_exit(launch: &Launch<'_>, exit: Exit, said: &str) -> Option<Fault> {
    if !matches!(exit, Exit::Signal(_) | Exit::Code(..0 | 1..)) {
        return None;
    }
    let stderr = lines::tail(&launch.evidence.join(evidence::STDERR), QUOTED_BYTES);
    // An error is short. A long text is an answer, which may well be about rate limits.
    let said = Some(said.trim()).filter(|said| said.len() <= 300).unwrap_or_default();
    let cause = classify(&stderr).or_else(|| classify(said)).unwrap_or(Cause::Crash);
    let quoted = if stderr.is_empty() { said } else { &stderr };
    Some(Fault::new(cause, format!("the host {exit}\n{quoted}").trim_end()))
}
