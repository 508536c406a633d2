//! The binary, end to end, on throwaway projects with the scripted host and `command` hosts.

#[path = "../support/mod.rs"]
mod support;

mod command_host;
mod processes;
mod scripted_host;
