//! Tools for the author of a skill: init, lint, import, draft and improve.

mod lint;
mod save;

pub(crate) use lint::{Findings, lint};
pub(crate) use save::{save_new, to_yaml};
pub(crate) mod improve;
