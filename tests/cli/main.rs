//! The binary, end to end, on throwaway projects with the scripted host and `command` hosts.

mod changed;
mod draft;
mod experiments;
mod import;
mod improve;
mod init;
mod lint;
mod messages;
mod project;
mod reports;
mod scenarios;
mod spend;
mod staging;
mod store;
#[path = "../support/mod.rs"]
mod support;

mod cases;
mod checks;
mod coins;
mod command_host;
mod contracts;
mod evidence;
mod judge;
mod processes;
mod scripted_host;
mod verdicts;
