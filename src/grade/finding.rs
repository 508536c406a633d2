//! What a check found, and how `not` and `any` combine it.

use indexmap::IndexSet;

use super::outcome::Outcome;
use crate::trace::clip;

const MAX_LISTED: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Truth {
    Yes,
    No,
    Unknown,
    NotRun,
    /// The agent did not say what it was asked to, which fails the check and its opposite.
    Unanswered,
    /// Only a trailer could show it, and leaves it out. That fails the check, and does not prove its opposite.
    Unclaimed,
}

impl From<bool> for Truth {
    fn from(holds: bool) -> Self {
        if holds { Self::Yes } else { Self::No }
    }
}

impl From<Option<bool>> for Truth {
    fn from(holds: Option<bool>) -> Self {
        holds.map_or(Self::Unknown, Self::from)
    }
}

/// Whether something is so, and what shows it.
pub(super) struct Fact {
    truth: Truth,
    happened: String,
    claimed: bool,
}

impl Fact {
    pub(super) fn new(truth: impl Into<Truth>, happened: impl Into<String>) -> Self {
        Self { truth: truth.into(), happened: happened.into(), claimed: false }
    }

    pub(super) fn claimed(self) -> Self {
        Self { claimed: true, ..self }
    }

    /// As a check that `wants` it to be so, or not to be.
    pub(super) fn wanted(self, wants: bool, expected: String) -> Finding {
        let outcome = match (self.truth, wants) {
            (Truth::Yes, true) | (Truth::No, false) => Outcome::Pass,
            (Truth::Unknown, _) | (Truth::Unclaimed, false) => Outcome::Unknown,
            (Truth::NotRun, _) => Outcome::NotRun,
            _ => Outcome::Fail,
        };
        Finding { outcome, expected, happened: self.happened, claimed: self.claimed && outcome != Outcome::Unknown }
    }
}

pub(super) struct Finding {
    pub(super) outcome: Outcome,
    pub(super) expected: String,
    pub(super) happened: String,
    pub(super) claimed: bool,
}

impl Finding {
    /// All must pass. What did not run may not have, so it keeps the whole from passing.
    pub(super) fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::combine(parts, [Outcome::Fail, Outcome::Unknown, Outcome::NotRun, Outcome::Pass], ", and ")
    }

    /// One must pass. What did not run may have, so it keeps the whole from failing.
    pub(super) fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::combine(parts, [Outcome::Pass, Outcome::Unknown, Outcome::NotRun, Outcome::Fail], ", or ")
    }

    /// The first outcome in `order` that a part has is that of the whole, and those parts explain it.
    fn combine(parts: impl IntoIterator<Item = Self>, order: [Outcome; 4], joint: &str) -> Self {
        let mut parts: Vec<Self> = parts.into_iter().collect();
        let outcome = order.into_iter().find(|outcome| parts.iter().any(|part| part.outcome == *outcome));
        let outcome = outcome.unwrap_or(Outcome::NotRun);
        parts.retain(|part| part.outcome == outcome);
        let join = |text: fn(&Self) -> &str, joint| {
            Vec::from_iter(parts.iter().map(text).collect::<IndexSet<_>>()).join(joint)
        };
        let mut claimed = parts.iter().map(|part| part.claimed);
        Self {
            outcome,
            expected: join(|part| &part.expected, joint),
            happened: join(|part| &part.happened, "\n"),
            claimed: if outcome == order[0] { claimed.all(|is| is) } else { claimed.any(|is| is) },
        }
    }
}

/// The first few distinct items, on one line. `nothing` where there are none.
pub(super) fn list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let items: IndexSet<String> = items.into_iter().map(|item| clip(&item.as_ref().replace('\n', " "), 100)).collect();
    let shown = items.iter().take(MAX_LISTED).map(String::as_str).collect::<Vec<_>>().join(", ");
    match items.len() {
        0 => "nothing".to_owned(),
        1..=MAX_LISTED => shown,
        count => format!("{shown} and {} more", count - MAX_LISTED),
    }
}
