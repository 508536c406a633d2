//! The binary, end to end, on throwaway projects with the scripted host and `command` hosts.

#[path = "../support/mod.rs"]
mod support;
