//! The `skilltest` command.

fn main() {}
