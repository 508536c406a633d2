//! The Codex CLI, run with `codex exec` in a throwaway HOME and `CODEX_HOME`.

mod calls;
mod config;
mod login;
mod rollout;
mod stream;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::{Adapter, Exit, Host, Invocation, Launch, agents, cli, environment, evidence, failure};
use crate::stage::{Recipe, Skill};
use crate::trace::{Act, Cause, Ending, Fault, Step, Trace};
use calls::Call;
use login::Login;
use rollout::{Rollouts, Staging};
use stream::Stream;

/// Under the session's root, and so beside its TMPDIR: inside that, Codex could not install its sandbox's helpers.
const CODEX_HOME: &str = "codex";
const DIAGNOSTICS: &str = "codex/diagnostics";
/// In the evidence folder: the tool calls that the rollouts lack.
const UNRECORDED: &str = "unrecorded-calls.json";

pub(super) struct Codex;

impl Adapter for Codex {
    fn native_skills(&self) -> &'static str {
        "home/.agents/skills"
    }

    fn identity(&self, host: &Host) -> Result<String, Fault> {
        Ok(Login::of(host)?.identity())
    }

    fn credentials(&self, host: &Host) -> Vec<String> {
        Login::of(host).map(|login| login.credentials()).unwrap_or_default()
    }

    fn accept(&self, host: &Host, _recipe: &Recipe) -> Result<(), Fault> {
        if !host.settings.args.iter().any(|arg| arg.starts_with("-p") || arg.starts_with("--profile")) {
            return Ok(());
        }
        Err(Fault::setup(format!("host `{}` names a Codex profile, and a session gets none of yours", host.name))
            .help("give the profile's model as `model`, and its provider in `args` as `-c model_provider=NAME`"))
    }

    fn invocation(&self, launch: &Launch<'_>) -> Result<Invocation, Fault> {
        let (places, login) = (&launch.staged.places, Login::of(launch.host)?);
        let home = places.root.join(CODEX_HOME);
        fs::create_dir(&home).map_err(Fault::io("create", &home))?;
        let mut env = environment::for_session(launch, &[]);
        env.extend(login.variables());
        env.insert(login::HOME_VARIABLE.to_owned(), home.clone().into());
        env.insert(calls::ROOT_VARIABLE.to_owned(), places.root.join(DIAGNOSTICS).into());
        env.insert("TMPDIR".to_owned(), places.scratch().into());
        let logins = [cli::replace_home(launch, &mut env)?, login.install(&home)?, vec![home.clone()]].concat();
        config::write(launch, &login, &home, &cli::unreadable(launch, &env, logins)?)?;

        let own = launch.host.settings.args.iter().map(String::as_str);
        let args = ["exec", "--json", "--skip-git-repo-check", "--ignore-rules"].into_iter().chain(own).chain(["-"]);
        let program = launch.program(args, env)?;
        Ok(Invocation { program, ..Invocation::default() })
    }

    fn shows_trigger(&self, _: &Host, skill: &Skill, event: &Value) -> bool {
        let field = |name: &str| cli::text(&event["item"][name]);
        rollout::prints_skill(skill, field("command"), Path::new(""), field("aggregated_output"))
    }

    fn read(&self, launch: &Launch<'_>, exit: Exit) -> Result<(Trace, Option<Fault>), Fault> {
        let recipe = launch.recipe;
        let mut stream = Stream::read(&launch.evidence.join(evidence::STREAM))?;
        let pinned = recipe.agents.iter().filter(|agent| agents::model_unless_claudes(agent).is_some());
        let staging = Staging {
            workspace: launch.staged.places.workspace(),
            skills: cli::installed_skills(recipe).collect(),
            pinned_agents: pinned.map(|agent| agent.name.as_str()).collect(),
        };
        let kept = cli::keep_records(launch, &launch.staged.places.root.join(CODEX_HOME).join("sessions"), "rollout")?;
        let mut rollouts = Rollouts::read(&kept, staging)?;
        if let Some(calls) = calls::unrecorded(&launch.staged.places.root.join(DIAGNOSTICS), &rollouts.recorded) {
            rollouts.add_unrecorded(keep_calls(launch, calls)?);
        }

        let has_begun = rollouts.has_begun();
        let unlisted: Vec<_> =
            cli::installed_skills(recipe).filter(|skill| has_begun && !rollouts.lists_skill(&skill.name)).collect();
        // A subagent that met a rate limit says nothing of the skill, and is worth a retry.
        let outage = rollouts.subagent_error.as_deref().map(stream::failure).filter(|it| it.cause != Cause::Crash);
        let ended =
            stream.fault.take().or(outage).or_else(|| (!stream.completed).then(|| failure::unended(launch, exit)));
        // Codex also reads AGENTS.md through its sandbox, before it starts.
        let at_start = ended.as_ref().filter(|_| !has_begun).and_then(|it| it.message.rsplit_once("bwrap: "));
        let broken = at_start.map(|(_, said)| said.to_owned()).or(rollouts.sandbox_error.take()).map(|said| {
            Fault::setup(format!("Codex's sandbox is not available: {said}"))
                .help("on Linux, install bubblewrap and allow user namespaces")
        });

        let mut trace = stream.into_trace();
        if has_begun {
            trace = Trace { answer: trace.answer, ..rollouts.into_trace()? };
        }
        let was_loaded = |steps: &[Step], name: &str| steps.iter().any(|step| cli::is_load_of(step, name));
        // The stream showed the load, but Codex may have been stopped before its rollout did.
        if let Some(skill) =
            recipe.skill.as_ref().filter(|it| exit == Exit::Stopped && !was_loaded(&trace.steps, &it.name))
        {
            trace.steps.push(Step::new(Act::Skill { name: skill.name.clone() }, Ending::Done));
        }
        // A skill that only `$name` can load is not listed.
        let was_typed =
            |name: &str| launch.staged.prompt.contains(&format!("${name}")) && was_loaded(&trace.steps, name);
        let unlisted = unlisted.into_iter().find(|skill| !was_typed(&skill.name)).map(cli::never_listed);
        trace.steps = cli::with_loads(launch, config::instruction_files(recipe), trace.steps);
        Ok((trace, broken.or(unlisted).or(ended)))
    }

    fn is_own_call(&self, argv: &[String]) -> bool {
        matches!(argv, [git, flag, setting, ..] if git == "git" && flag == "-c" && setting == "safe.bareRepository=explicit")
    }
}

fn keep_calls(launch: &Launch<'_>, mut calls: Vec<Call>) -> Result<Vec<Call>, Fault> {
    for text in calls.iter_mut().flat_map(|call| [&mut call.input, &mut call.output]) {
        if let Some(clean) = launch.secrets.redact(text.as_bytes()) {
            *text = String::from_utf8_lossy(&clean).into_owned();
        }
    }
    if !calls.is_empty() {
        cli::write(&launch.evidence.join(UNRECORDED), &format!("{:#}\n", serde_json::json!(calls)))?;
    }
    Ok(calls)
}
