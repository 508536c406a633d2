//! The `skilltest` command.

fn main() -> std::process::ExitCode {
    skilltest::cli()
}
