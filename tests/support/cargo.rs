//! A throwaway project as a Cargo package that has skilltest as a dev-dependency.

use std::path::Path;
use std::process::Command;

use super::Project;

impl Project {
    /// Each test names its package, because they all build into skilltest's own target folder to share its dependencies.
    pub(crate) fn package(&self, name: &str) -> &Self {
        let skilltest = Path::new(env!("CARGO_MANIFEST_DIR"));
        let manifest = format!(
            "[package]\nname = \"{name}\"\nedition = \"2024\"\n\n[dev-dependencies]\nskilltest = {{ path = {skilltest:?} }}\n\n[[test]]\nname = \"evals\"\nharness = false\n\n[profile.dev]\ndebug = false\n"
        );
        for file in ["Cargo.lock", "tests/evals.rs", ".config/nextest.toml"] {
            self.write(file, &std::fs::read_to_string(skilltest.join(file)).unwrap());
        }
        self.write("Cargo.toml", &manifest).write("src/lib.rs", "")
    }

    pub(crate) fn cargo(&self, args: &str) -> Command {
        let mut command = self.program(env!("CARGO"));
        let home = std::env::home_dir().unwrap();
        for (name, folder) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
            command.env(name, std::env::var_os(name).unwrap_or(home.join(folder).into()));
        }
        command
            .env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap())
            .env("CARGO_NET_OFFLINE", "true");
        // Without it, rustup would build a dependency with the compiler that its own toolchain file names.
        command.envs(option_env!("RUSTUP_TOOLCHAIN").map(|toolchain| ("RUSTUP_TOOLCHAIN", toolchain)));
        command.args(shlex::split(args).unwrap());
        command
    }
}
