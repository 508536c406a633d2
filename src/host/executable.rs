//! Finds a host's program, and asks a CLI for its version.

use std::env;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::process::Program;
use super::{Exit, Host, Scratch, Secrets, environment};
use crate::suite::Settings;
use crate::trace::{Cause, Fault, clip};

const VERSION_TIMEOUT: Duration = Duration::from_secs(30);

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}

impl Host {
    /// The program that sessions start. One that is missing is an error, before any spend.
    pub(crate) fn executable(&self) -> Result<PathBuf, Fault> {
        let written = self.settings.bin.as_ref().or(self.settings.command.first());
        let name = written.unwrap_or(&self.settings.kind);
        let in_project: PathBuf = self.root.join(name).components().collect();
        if written.is_some() && is_executable(&in_project) {
            return Ok(in_project);
        }
        let is_path = name.contains('/');
        let own = self.settings.env.get("PATH").map(Into::into);
        let folders = own.iter().chain(environment::inherited().get("PATH")).flat_map(env::split_paths);
        let mut candidates = folders.filter(|_| !is_path).map(|folder| self.root.join(folder).join(name));
        candidates.find(|path| is_executable(path)).ok_or_else(|| {
            let key = if self.is_cli() { "bin" } else { "command" };
            let setting = format!("`hosts.{}.{key}` in {}", self.name, Settings::FILE);
            let (problem, help) = if written.is_some() && in_project.is_file() {
                ("is not executable", format!("run `chmod +x {}`", in_project.display()))
            } else if is_path {
                ("was not found", format!("correct {setting}; a relative path starts at the project root"))
            } else {
                ("was not found on PATH", format!("install it, or give its path as {setting}"))
            };
            Fault::setup(format!("host `{}` cannot run: `{name}` {problem}", self.name)).help(help)
        })
    }

    /// The version of a built-in CLI. Other hosts have none.
    pub(crate) async fn version(&self) -> Result<Option<String>, Fault> {
        if !self.is_cli() {
            return Ok(None);
        }
        let (path, scratch) = (self.executable()?, Scratch::new().await?);
        let mut env = environment::with_throwaway_home(scratch.path())?;
        env.extend(environment::of_host(self));
        let args = vec!["--version".into()];
        let program = Program { path, args, env, cwd: scratch.path().to_owned(), stdin: String::new() };
        let (exit, [stdout, stderr]) = scratch.capture(&program, VERSION_TIMEOUT, &Secrets::of(self)).await?;
        // A launcher may print a notice around the version.
        let version = stdout.lines().find(|line| line.contains(|c: char| c.is_ascii_digit()));
        let problem = match (exit, version) {
            (Exit::Code(0), Some(version)) => return Ok(Some(clip(version.trim(), 200))),
            (Exit::Interrupted, _) => return Err(Fault::new(Cause::Interrupted, "before the session started")),
            (Exit::Code(0), None) => "printed no version".to_owned(),
            _ => exit.to_string(),
        };
        Err(Fault::setup(format!("`{} --version` {problem}\n{stderr}", program.path.display()).trim_end())
            .help("repair or reinstall the CLI"))
    }
}
