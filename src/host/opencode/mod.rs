//! OpenCode, run with `opencode run` in a throwaway HOME, with its file tools and no shell: it has no sandbox for one.

mod config;
mod database;
mod login;
mod stream;
#[cfg(test)]
mod tests;

use std::env;
use std::path::Path;

use serde_json::Value;

use super::environment::Environment;
use super::{Adapter, Exit, Host, Invocation, Launch, agents, cli, environment, evidence, failure};
use crate::stage::{Agent, Entry, Recipe, Skill};
use crate::suite::{Access, Document};
use crate::trace::{Fault, Trace};
use login::Login;
use stream::Stream;

/// Under a HOME.
const CONFIG: &str = ".config/opencode";
const DATA: &str = ".local/share/opencode";
const CACHE: &str = ".cache/opencode";
/// In the evidence folder: the messages and calls of the session and its subagents.
const RECORDS: &str = "sessions.jsonl";
/// Each is turned off by a variable `OPENCODE_DISABLE_NAME`.
const DISABLED: [&str; 6] =
    ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "PROJECT_CONFIG", "EXTERNAL_SKILLS", "CLAUDE_CODE"];
/// The CLI runs the plugins that these bring, even when a project's settings are turned off.
const PROJECT_SETTINGS: [&str; 2] = [".opencode/", "opencode.json"];

pub(super) struct OpenCode;

impl Adapter for OpenCode {
    fn native_skills(&self) -> &'static str {
        "home/.config/opencode/skills"
    }

    fn has_shell(&self) -> bool {
        false
    }

    fn identity(&self, host: &Host) -> Result<String, Fault> {
        Ok(Login::of(host)?.identity())
    }

    fn credentials(&self, host: &Host) -> Vec<String> {
        Login::of(host).map(|login| login.credentials()).unwrap_or_default()
    }

    fn accept(&self, host: &Host, recipe: &Recipe) -> Result<(), Fault> {
        cli::refuse_settings(host, recipe, &PROJECT_SETTINGS)?;
        let login = Login::of(host)?;
        let model = model(host, recipe, &login)?;
        // The CLI ignores a variant that the model lacks, and does not say so.
        if let Some(effort) = recipe.effort.as_ref().filter(|effort| !login.declares_variant(&model, effort)) {
            return Err(Fault::setup(format!("`{}` cannot tell that {model} has the effort `{effort}`", host.name))
                .help(format!("define `{effort}` under that model's `variants` in your opencode.json")));
        }
        cli::installed_skills(recipe).try_for_each(require_listing)
    }

    fn invocation(&self, launch: &Launch<'_>) -> Result<Invocation, Fault> {
        let (recipe, places, login) = (launch.recipe, &launch.staged.places, Login::of(launch.host)?);
        let home = places.root.join(cli::HOME);
        let mut env = environment::for_session(launch, &[]);
        env.retain(|name, _| !environment::is_among(name, &login::LOCATIONS));
        env.extend(login.variables());
        env.extend(DISABLED.map(|name| (format!("OPENCODE_DISABLE_{name}"), "1".into())));
        env.insert("PWD".to_owned(), places.workspace().into());
        cli::replace_home(launch, &mut env)?;
        login.install(&home)?;
        if recipe.access != Access::NoTools {
            require_ripgrep(&home, &env)?;
        } else {
            // The CLI looks for plugins in every folder up to the top of a repository.
            git2::Repository::init(&places.root)?;
            env.remove("GIT_CEILING_DIRECTORIES");
        }
        config::write(launch, &login, &home.join(CONFIG))?;

        // Without a title the CLI pays a model for one, and leaves that out of its tokens.
        let fixed = "run --format json --title session".split(' ').map(str::to_owned);
        let options = [
            ("model", Some(model(launch.host, recipe, &login)?)),
            ("variant", recipe.effort.clone()),
            ("agent", recipe.agent.as_ref().map(|agent| agent.name.clone())),
        ];
        let options = options.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?)));
        let program = launch.program(fixed.chain(options).chain(launch.host.settings.args.iter().cloned()), env)?;
        Ok(Invocation { program, ..Invocation::default() })
    }

    fn shows_trigger(&self, _: &Host, skill: &Skill, event: &Value) -> bool {
        let (part, state) = (&event["part"], &event["part"]["state"]);
        part["tool"] == "skill" && state["status"] == "completed" && state["input"]["name"] == *skill.name
    }

    fn read(&self, launch: &Launch<'_>, exit: Exit) -> Result<(Trace, Option<Fault>), Fault> {
        let (recipe, data) = (launch.recipe, launch.staged.places.root.join(cli::HOME).join(DATA));
        let mut stream = Stream::read(&launch.evidence.join(evidence::STREAM))?;
        let records = launch.evidence.join(RECORDS);
        // Without them, what a subagent did and cost is unknown.
        if database::export(&data.join("opencode.db"), &records, launch.secrets).is_ok() {
            stream.add_records(&records)?;
        }
        let fault = stream.fault().or_else(|| (!stream.has_ended()).then(|| failure::unended(launch, exit)));

        let mut trace = stream.into_trace();
        let fault = unguarded(launch, &trace).or(fault);
        agents::mark_inherited_models(recipe, &mut trace.steps, &["general", "explore"], agent_model);
        let tested = recipe.instructions.iter().flat_map(|it| it.files.iter()).map(|(path, _)| path);
        let loaded = config::own_instructions(recipe).into_iter().chain(tested).map(str::to_owned).collect();
        trace.steps = cli::with_loads(launch, loaded, trace.steps);
        Ok((trace, fault))
    }

    fn is_litter(&self, path: &str, _: &Entry) -> bool {
        path == ".git/opencode"
    }
}

/// The CLI goes on without a plugin that it did not load.
fn unguarded(launch: &Launch<'_>, trace: &Trace) -> Option<Fault> {
    (!trace.steps.is_empty() && !launch.staged.places.root.join(config::GUARD_RECEIPT).exists()).then(|| {
        Fault::setup("OpenCode did not load the plugin that confines its tools")
            .help("take `--pure` out of the host's `args`, and `OPENCODE_PURE` out of its `env`")
    })
}

/// Only `provider/model` names one here.
fn agent_model(agent: &Agent) -> Option<String> {
    Document::new(&agent.text).field("model").filter(|model| model.contains('/'))
}

/// Left to itself the CLI picks any provider that it can reach, also one that the user never chose.
fn model(host: &Host, recipe: &Recipe, login: &Login<'_>) -> Result<String, Fault> {
    let chosen = host.model(recipe).map(str::to_owned).or_else(|| agent_model(recipe.agent.as_ref()?));
    chosen.or_else(|| cli::optional_text(&login.config["model"])).filter(|model| model.contains('/')).ok_or_else(|| {
        Fault::setup(format!("`{}` needs a model, written as `provider/model`", host.name))
            .help("set `model` on the host, on the arm or in your opencode.json")
    })
}

/// Nothing shows which skills the CLI offered, so each must be one that it is sure to.
fn require_listing(skill: &Skill) -> Result<(), Fault> {
    let text = skill.files.get("SKILL.md").map(Entry::text).unwrap_or_default();
    let fields = Value::from(Document::new(&text).strict("").map_err(|_| {
        Fault::setup(format!(
            "the frontmatter of `{}` is not strict YAML, so OpenCode may silently skip it",
            skill.name
        ))
        .help("run `skilltest lint`")
    })?);
    let is_listed = fields["name"] == *skill.name && !cli::text(&fields["description"]).is_empty();
    is_listed.then_some(()).ok_or_else(|| cli::never_listed(skill))
}

/// Its tools for skills and searches run ripgrep, which it would otherwise download in every session.
fn require_ripgrep(home: &Path, environment: &Environment) -> Result<(), Fault> {
    let mut folders =
        environment.get("PATH").into_iter().flat_map(env::split_paths).chain([home.join(CACHE).join("bin")]);
    if folders.any(|folder| folder.join("rg").is_file()) {
        return Ok(());
    }
    Err(Fault::setup("OpenCode's tools need `rg`, which was not found on PATH").help("install ripgrep"))
}
