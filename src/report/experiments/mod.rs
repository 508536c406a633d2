//! The questions that a choice of arms or checks asks, each answered in a section of its own.

mod council;
mod isolation;
mod tiers;
mod triggers;

use serde::Serialize;
use serde_json::Value;

use super::league::Standing;
use super::{Row, Section};

#[derive(Serialize)]
pub(super) struct Experiment {
    /// For programs: an object with a `kind`.
    #[serde(flatten)]
    figures: Value,
    #[serde(flatten)]
    pub(super) section: Section,
}

pub(super) fn find(rows: &[Row<'_>]) -> Vec<Experiment> {
    [council::find, tiers::find, isolation::find, triggers::find].iter().flat_map(|find| find(rows)).collect()
}

/// An arm's name, with what must be known of its figures.
fn marked(standing: &Standing<'_>) -> String {
    let recorded = (standing.recorded > 0).then(|| format!("{} recorded", standing.recorded));
    let errors = (standing.errors > 0).then(|| super::text::count(standing.errors, "error"));
    let marks: Vec<String> = recorded.into_iter().chain(errors).collect();
    if marks.is_empty() { standing.arm.to_owned() } else { format!("{} ({})", standing.arm, marks.join(", ")) }
}
