//! Throwaway projects, and the real binary run on them as a user would.
#![allow(dead_code, reason = "each test target uses its own part of this")]

mod cargo;
pub(crate) mod deck;
pub(crate) mod puppet;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

/// A git repository on `main` with no commit yet, beside a HOME and a TMPDIR of its own.
pub(crate) struct Project {
    top: PathBuf,
    _folder: tempfile::TempDir,
}

impl Project {
    pub(crate) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let project = Self { top: folder.path().canonicalize().unwrap(), _folder: folder };
        for folder in [project.root(), project.home(), project.tmp()] {
            fs::create_dir(folder).unwrap();
        }
        project.git("init -q -b main");
        project
    }

    /// A project whose host `agent` is this shell script, with a committed skill at `skills/demo`.
    pub(crate) fn with_agent(output: &str, script: &str) -> Self {
        let project = Self::new();
        project.write("skills/demo/SKILL.md", "---\nname: demo\ndescription: A demo.\n---\nBe brief.\n");
        project.write(
            ".config/skilltest.yaml",
            &format!("hosts:\n  agent: {{ kind: command, command: [./agent.sh], output: {output} }}\n"),
        );
        let count = project.outside("sessions");
        project.script("agent.sh", &format!("echo >> '{}'\n{script}", count.display())).commit();
        project
    }

    /// How often the host of [`Self::with_agent`] has been started.
    pub(crate) fn sessions(&self) -> usize {
        fs::read(self.outside("sessions")).map_or(0, |lines| lines.len())
    }

    pub(crate) fn root(&self) -> PathBuf {
        self.top.join("repo")
    }

    pub(crate) fn home(&self) -> PathBuf {
        self.top.join("home")
    }

    pub(crate) fn tmp(&self) -> PathBuf {
        self.top.join("tmp")
    }

    /// A path beside the repository.
    pub(crate) fn outside(&self, name: &str) -> PathBuf {
        self.top.join(name)
    }

    pub(crate) fn write(&self, path: impl AsRef<Path>, text: &str) -> &Self {
        let path = self.root().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        self
    }

    pub(crate) fn append(&self, path: &str, text: &str) -> &Self {
        self.write(path, &(self.read(path) + text))
    }

    pub(crate) fn script(&self, path: &str, body: &str) -> &Self {
        self.write(path, &format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.root().join(path), fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    pub(crate) fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.root().join(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    /// Copies a folder of skilltest's own repository to the same path here.
    pub(crate) fn copy_bundled(&self, folder: &str) -> &Self {
        let to = self.root().join(folder);
        fs::create_dir_all(&to).unwrap();
        self.exec(
            self.program("cp").arg("-R").arg(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).join(".")).arg(to),
        )
        .exits(0);
        self
    }

    /// Any program, started in the repository with a cleared environment.
    pub(crate) fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.root()).stdin(Stdio::null()).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.home()).env("TMPDIR", self.tmp());
        command
    }

    pub(crate) fn git(&self, args: &str) -> String {
        let identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
        self.exec(self.program("git").args(identity).args(shlex::split(args).unwrap()))
            .exits(0)
            .stdout
            .trim()
            .to_owned()
    }

    pub(crate) fn commit(&self) -> &Self {
        self.git("add -A");
        self.git("commit -q --allow-empty -m change");
        self
    }

    /// The binary with these arguments, split as a shell would.
    pub(crate) fn command(&self, args: &str) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_skilltest"));
        command.args(shlex::split(args).unwrap());
        command
    }

    pub(crate) fn skilltest(&self, args: &str) -> Ran {
        self.exec(&mut self.command(args))
    }

    pub(crate) fn exec(&self, command: &mut Command) -> Ran {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ran { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// The latest `report.json`.
    pub(crate) fn report(&self) -> Value {
        serde_json::from_str(&self.read(".skilltest/latest/report.json")).unwrap()
    }

    /// The entry of the latest report's `cells` for `scenario::host::arm`.
    pub(crate) fn cell(&self, name: &str) -> Value {
        self.entry("cells", name)
    }

    pub(crate) fn verdict(&self, name: &str) -> String {
        self.entry("comparisons", name)["verdict"].as_str().unwrap().to_owned()
    }

    pub(crate) fn entry(&self, list: &str, name: &str) -> Value {
        let report = self.report();
        let is_named =
            |entry: &&Value| ["scenario", "host", "arm"].map(|key| entry[key].as_str().unwrap()).join("::") == name;
        report[list]
            .as_array()
            .unwrap()
            .iter()
            .find(is_named)
            .unwrap_or_else(|| panic!("no {name} in {:#}", report[list]))
            .clone()
    }

    /// A cell's passed, failed and errored sessions.
    pub(crate) fn counts(&self, name: &str) -> [u64; 3] {
        let cell = self.cell(name);
        ["passed", "failed", "errors"].map(|key| cell[key].as_u64().unwrap())
    }

    /// The evidence folder of a cell's first session.
    pub(crate) fn evidence(&self, name: &str) -> PathBuf {
        self.root().join(self.cell(name)["sessions"][0]["evidence"].as_str().unwrap())
    }

    /// The stored session in that folder, with its `trace`, `changes` and `fault`.
    pub(crate) fn session(&self, name: &str) -> Value {
        serde_json::from_str::<Value>(&self.read(self.evidence(name).join("session.json"))).unwrap()["session"].take()
    }
}

pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ran {
    pub(crate) fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.text());
        self
    }

    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        assert!(self.text().contains(text), "no {text:?} in:\n{}", self.text());
        self
    }

    #[track_caller]
    pub(crate) fn omits(self, text: &str) -> Self {
        assert!(!self.text().contains(text), "{text:?} in:\n{}", self.text());
        self
    }
}
