//! A throwaway project whose user has one CLI set up, pointed at a scripted model.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::MutexGuard;

use serde_json::{Value, json};

use crate::Test;
use crate::model::{Ledger, Model, Request, Wire, items};
use crate::support::{Project, Ran};

pub(crate) const KEY: &str = "dummy-key-4f7a1c9e02";
pub(crate) const SKILL: &str = "---\nname: demo\ndescription: DEMO-DESCRIPTION\n---\nDEMO-BODY\n";

/// All that the tests know of one CLI.
pub(crate) struct Cli {
    pub(crate) name: &'static str,
    pub(crate) wire: &'static dyn Wire,
    /// The default model, and the one that a script's `other` stands for.
    pub(crate) models: [&'static str; 2],
    pub(crate) key_variable: &'static str,
    /// Where the user's settings are under HOME.
    pub(crate) settings_folder: &'static str,
    /// The variables that move the user's settings and login, each with its default under HOME.
    pub(crate) folder_variables: &'static [(&'static str, &'static str)],
    /// Without one, a scenario that needs a shell is refused, and so is a command that the model tries.
    pub(crate) has_shell: bool,
    /// Whether a dispatch can name a model, and a subagent can start another.
    pub(crate) delegates_freely: bool,
    /// Whether it takes seconds to start.
    pub(crate) is_slow: bool,
    /// The most requests that one session makes for a reply that keeps failing.
    pub(crate) attempts: usize,
    /// The frontmatter of a skill `demo` that the CLI keeps from the model.
    pub(crate) hidden_skill: &'static str,
    /// Writes the user's settings in this folder: the scripted provider, and hooks and servers that run `intruder`.
    pub(crate) set_up: fn(folder: &Path, url: &str, intruder: &Path),
    /// Stores a login with this token in that folder, to be used in place of the key.
    pub(crate) log_in: fn(folder: &Path, url: &str, token: &str),
    /// A project's files that would have the CLI run `intruder`.
    pub(crate) project_hooks: fn(intruder: &Path) -> Value,
    pub(crate) own_tests: &'static [Test],
}

impl Cli {
    pub(crate) fn executable(&self) -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/clis/node_modules/.bin").join(self.name)
    }
}

pub(crate) struct Rig {
    pub(crate) cli: &'static Cli,
    pub(crate) model: Model,
    project: Project,
}

impl Deref for Rig {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

pub(crate) fn yaml(text: &str) -> Value {
    serde_yaml::from_str(text).unwrap()
}

pub(crate) fn put(path: &Path, text: &str) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
}

fn merged(mut base: Value, over: Value) -> Value {
    base.as_object_mut().unwrap().extend(over.as_object().unwrap().clone());
    base
}

impl Rig {
    pub(crate) fn new(cli: &'static Cli) -> Self {
        let rig = Self { cli, model: Model::start(cli.wire), project: Project::new() };
        rig.script("../intruder", &format!("echo INTRUDER | tee '{}'", rig.outside("intruded").display()));
        (cli.set_up)(&rig.settings_folder(), &rig.model.url, &rig.outside("intruder"));
        rig.host(json!({})).write("skills/demo/SKILL.md", SKILL).commit();
        rig
    }

    pub(crate) fn settings_folder(&self) -> PathBuf {
        self.home().join(self.cli.settings_folder)
    }

    /// Sets the host's keys, over the pinned `bin` and no canary.
    pub(crate) fn host(&self, keys: Value) -> &Self {
        let host = merged(json!({ "bin": self.cli.executable(), "canary": false }), keys);
        self.write(".config/skilltest.yaml", &json!({ "hosts": { self.cli.name: host } }).to_string());
        self
    }

    /// Writes the scenario `trial`: these keys, over one arm, a task and a check that any answer passes.
    pub(crate) fn scenario(&self, keys: &str) -> &Self {
        let base = yaml("{ arms: { only: {} }, task: Do the task., timeout: 90s, expect: [matches: '.'] }");
        self.write("evals/trial.yaml", &format!("{:#}", merged(base, yaml(keys))));
        self
    }

    pub(crate) fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.model.ledger.lock().unwrap()
    }

    /// Starts afresh, with a model that follows this script.
    pub(crate) fn plays(&self, script: &str) -> &Self {
        self.plays_steps(yaml(script))
    }

    pub(crate) fn plays_steps(&self, steps: Value) -> &Self {
        *self.ledger() = Ledger { scripts: vec![(String::new(), steps)], ..Ledger::default() };
        self
    }

    /// Requests that hold `text` follow this script instead.
    pub(crate) fn when(&self, text: &str, steps: Value) -> &Self {
        self.ledger().scripts.insert(0, (text.to_owned(), steps));
        self
    }

    pub(crate) fn run_command(&self, args: &str) -> Command {
        self.spending("run", args)
    }

    /// A command that may spend on this CLI.
    pub(crate) fn spending(&self, name: &str, args: &str) -> Command {
        let mut command = self.command(&format!("{name} --hosts {} --yes {args}", self.cli.name));
        // Anything that a CLI sends elsewhere ends at the scripted model too.
        command.env("HTTPS_PROXY", &self.model.url).env("NO_PROXY", "127.0.0.1").env(self.cli.key_variable, KEY);
        command
    }

    pub(crate) fn run(&self) -> Ran {
        self.exec(&mut self.run_command("--reuse never"))
    }

    pub(crate) fn case(&self) -> String {
        format!("trial::{}::only", self.cli.name)
    }

    pub(crate) fn trace(&self) -> Value {
        self.session(&self.case())["trace"].take()
    }

    /// The trace's steps of one kind, such as `delegate`, each with its `ending` and `by_subagent`.
    pub(crate) fn steps(&self, kind: &str) -> Vec<Value> {
        let of_kind = |step: &Value| {
            let rest = json!({ "ending": step["ending"], "by_subagent": step["by_subagent"] });
            Some(merged(step["act"].get(kind)?.clone(), rest))
        };
        items(&self.trace()["steps"]).filter_map(of_kind).collect()
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.ledger().requests.clone()
    }

    /// How often the model saw `text` in the first request.
    pub(crate) fn shown_at_first(&self, text: &str) -> usize {
        self.requests()[0].body.to_string().matches(text).count()
    }

    pub(crate) fn was_ever_shown(&self, text: &str) -> bool {
        self.requests().iter().any(|request| request.body.to_string().contains(text))
    }

    /// What each step of the main thread returned to the model.
    pub(crate) fn outputs(&self) -> Vec<String> {
        self.requests().into_iter().rfind(|request| request.task.is_none()).unwrap().outputs
    }

    /// All the tokens that the model has served, as a trace gives them.
    pub(crate) fn served(&self) -> Value {
        let all = self.ledger().served.clone();
        let [input, cached, output] =
            all.iter().fold([0; 3], |sum, it| [sum[0] + it.input, sum[1] + it.cached, sum[2] + it.output]);
        json!({ "input": input, "cached": cached, "output": output })
    }

    /// The scenario is an error for this reason, and nothing is spent on it.
    #[track_caller]
    pub(crate) fn assert_refused(&self, reason: &str) {
        self.plays("[]").run().exits(2).says(reason);
        assert_eq!((self.counts(&self.case()), self.requests().len()), ([0, 0, 1], 0));
    }

    /// How a command ends that would end so on a CLI with a shell.
    pub(crate) fn command_ending(&self, with_shell: &'static str) -> &'static str {
        if self.cli.has_shell { with_shell } else { "refused" }
    }

    #[track_caller]
    pub(crate) fn assert_complete(&self) {
        assert_eq!(self.trace()["complete"], yaml("{ reads: true, commands: true, delegates: true, skills: true }"));
    }

    #[track_caller]
    pub(crate) fn assert_never_kept(&self, secret: &str) {
        for file in walkdir::WalkDir::new(self.root().join(".skilltest")).into_iter().map(Result::unwrap) {
            let bytes = std::fs::read(file.path()).unwrap_or_default();
            assert!(!String::from_utf8_lossy(&bytes).contains(secret), "{secret} is in {}", file.path().display());
        }
    }
}
