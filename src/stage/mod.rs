//! From a cell to the files and the prompt of a throwaway session, and from its workspace back to what changed.

mod changes;
mod fixture;
mod instructions;
mod memo;
mod prompt;
mod recipe;
mod shim;
mod sources;
mod tree;
mod workspace;

pub(crate) use changes::Aftermath;
pub(crate) use instructions::Instructions;
pub(crate) use recipe::{Agent, Recipe, Skill};
pub(crate) use shim::{logged_calls, quote};
pub(crate) use sources::{Revision, Sources};
pub(crate) use tree::{Delta, Entry, Kind, Tree};
pub(crate) use workspace::Staged;
