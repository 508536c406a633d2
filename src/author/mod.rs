//! Tools for the author of a skill: init, lint, import, draft and improve.

pub(crate) mod draft;
mod import;
pub(crate) mod improve;
mod init;
mod lint;
mod save;
mod skills;

pub(crate) use import::import;
pub(crate) use init::init;
pub(crate) use lint::{Findings, lint};
pub(crate) use save::{save_new, to_yaml};
