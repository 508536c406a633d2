//! The scenarios under `evals/`, as tests.

fn main() -> std::process::ExitCode {
    skilltest::main()
}
