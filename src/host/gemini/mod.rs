//! The Gemini CLI, run headless in a throwaway HOME, with its file tools and no shell.
//!
//! Its sandbox for commands cannot hide a path outside the workspace, and leaves the provider's key in their environment.

mod chats;
mod config;
mod login;
mod stream;
#[cfg(test)]
mod tests;

use std::fs;

use serde_json::Value;

use super::{Adapter, Exit, Host, Invocation, Launch, agents, cli, environment, evidence, failure};
use crate::stage::{Recipe, Skill};
use crate::suite::Delegation;
use crate::trace::{Act, Fault, Step, Trace};
use chats::Chats;
use login::Login;
use stream::Stream;

/// Under the session's root.
const FOLDER: &str = "home/.gemini";
/// The CLI writes its system prompt here, which shows the skills and agents that it offers.
const SYSTEM_PROMPT: &str = "gemini-system.md";
/// In a workspace, these would change the session's limits or run a program outside them.
const PROJECT_SETTINGS: [&str; 5] =
    [".gemini/settings.json", ".gemini/.env", ".gemini/policies/", ".gemini/agents/", ".gemini/commands/"];
const THINKING_LEVELS: [&str; 4] = ["minimal", "low", "medium", "high"];

pub(super) struct Gemini;

impl Adapter for Gemini {
    fn native_skills(&self) -> &'static str {
        "home/.gemini/skills"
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
        let has_levels =
            || model(host, recipe).is_some_and(|it| it.starts_with("gemini-") && !it.starts_with("gemini-2"));
        match recipe.effort.as_deref() {
            Some(effort) if !(THINKING_LEVELS.contains(&effort) && has_levels()) => {
                Err(Fault::setup(format!("`{}` cannot set the effort `{effort}`", host.name)).help(format!(
                    "use one of {}, and set `model` to the full id of a Gemini 3 or later model",
                    THINKING_LEVELS.join(", ")
                )))
            }
            _ => Ok(()),
        }
    }

    fn invocation(&self, launch: &Launch<'_>) -> Result<Invocation, Fault> {
        let (places, login) = (&launch.staged.places, Login::of(launch.host)?);
        let mut env = environment::for_session(launch, &login::KEYRING_VARIABLES);
        env.extend(login.variables());
        cli::replace_home(launch, &mut env)?;
        env.remove(login::HOME_VARIABLE);
        env.insert("GEMINI_WRITE_SYSTEM_MD".to_owned(), places.root.join(SYSTEM_PROMPT).into());
        // One process in place of two, and an error in place of a browser when the login has lapsed.
        env.extend(["GEMINI_CLI_NO_RELAUNCH", "NO_BROWSER"].map(|name| (name.to_owned(), "true".into())));
        login.install(&places.root.join(cli::HOME))?;
        config::write(launch, &login)?;

        let fixed = ["--output-format", "stream-json", "--skip-trust"].map(str::to_owned);
        let model = model(launch.host, launch.recipe).map(|model| format!("--model={model}"));
        let args = fixed.into_iter().chain(model).chain(launch.host.settings.args.iter().cloned());
        let program = launch.program(args, env)?;
        Ok(Invocation { program, ..Invocation::default() })
    }

    fn shows_trigger(&self, _: &Host, skill: &Skill, event: &Value) -> bool {
        stream::loads_skill(event, &skill.name)
    }

    fn read(&self, launch: &Launch<'_>, exit: Exit) -> Result<(Trace, Option<Fault>), Fault> {
        let recipe = launch.recipe;
        let stream = Stream::read(&launch.evidence.join(evidence::STREAM))?;
        let kept =
            cli::keep_records(launch, &launch.staged.places.root.join(FOLDER).join("tmp/workspace/chats"), "chat")?;
        let chats = Chats::read(&kept)?;
        let fault = unoffered(launch)
            .or_else(|| stream.fault(exit))
            .or_else(|| chats.fault(&stream.model))
            .or_else(|| (!stream.has_result()).then(|| stream::named_by_exit(failure::unended(launch, exit), exit)));

        let mut trace = stream.into_trace(chats);
        drop_at_signs(launch, &mut trace.steps);
        agents::mark_inherited_models(recipe, &mut trace.steps, &["generalist"], agents::model_unless_claudes);
        let names = config::context_files(recipe);
        let named = cli::mentioned_files(launch).chain(names.iter().map(|name| (*name).to_owned()));
        let loaded = named.chain(names.iter().flat_map(|name| cli::beside_reads(launch, &trace.steps, name)));
        let loaded = loaded.flat_map(|name| cli::with_includes(recipe, &name)).collect();
        trace.steps = cli::with_loads(launch, loaded, trace.steps);
        Ok((trace, fault))
    }
}

fn model(host: &Host, recipe: &Recipe) -> Option<String> {
    host.model(recipe).map(str::to_owned).or_else(|| agents::model_unless_claudes(recipe.agent.as_ref()?))
}

/// The CLI takes `@a/b` for `a/b`, unless the workspace has an `@a`.
fn drop_at_signs(launch: &Launch<'_>, steps: &mut [Step]) {
    let workspace = launch.staged.places.workspace();
    for step in steps {
        if let Act::Read { path } | Act::Write { path } = &mut step.act
            && let Some(rest) = path.strip_prefix('@')
            && path.split('/').next().is_some_and(|top| !workspace.join(top).exists())
        {
            *path = rest.trim_start_matches('/').to_owned();
        }
    }
}

/// Whether the session started without a skill or an agent that it was to have.
fn unoffered(launch: &Launch<'_>) -> Option<Fault> {
    let recipe = launch.recipe;
    let prompt = fs::read_to_string(launch.staged.places.root.join(SYSTEM_PROMPT)).ok()?;
    let offers = |list: &str, name: &str| {
        let list = prompt.split_once(&format!("<{list}>")).and_then(|(_, rest)| rest.split_once(&format!("</{list}>")));
        list.is_some_and(|(list, _)| list.contains(&format!("<name>{name}</name>")))
    };
    let mut agents = recipe.agents.iter().filter(|_| recipe.delegation != Delegation::Forbidden);
    if let Some(agent) = agents.find(|agent| !offers("available_subagents", &agent.name)) {
        return Some(cli::never_loaded(agent).help("give it a `name` of lower-case letters, digits, `-` and `_`"));
    }
    cli::installed_skills(recipe).find(|skill| !offers("available_skills", &skill.name)).map(cli::never_listed)
}
