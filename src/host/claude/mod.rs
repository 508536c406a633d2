//! Claude Code, run with `claude -p` in a throwaway HOME.

mod confine;
mod login;
mod stream;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

use serde_json::{Value, json};

use super::{Adapter, Exit, Host, Invocation, Launch, cli, environment, evidence, failure};
use crate::stage::{Entry, Recipe, Skill};
use crate::suite::{Access, Document};
use crate::trace::{Act, Ending, Fault, Places, Step, Trace};
use login::Login;
use stream::Stream;

/// The host's `env` can change these.
const DEFAULTS: [(&str, &str); 10] = [
    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ("DISABLE_AUTOUPDATER", "1"),
    ("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1"),
    ("CLAUDE_CODE_DISABLE_BUNDLED_SKILLS", "1"),
    ("ENABLE_CLAUDEAI_MCP_SERVERS", "false"),
    ("CLAUDE_CODE_NO_MODEL_FALLBACK", "1"),
    // Its own ten retries take three minutes, also for a bad key.
    ("CLAUDE_CODE_MAX_RETRIES", "2"),
    // Otherwise the last answer may be a mere reply to a subagent's late notice.
    ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"),
    ("CLAUDE_CODE_FORWARD_SUBAGENT_TEXT", "1"),
    // The stream does not say where a command ran, so each starts in the workspace.
    ("CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR", "1"),
];

/// The sandbox mounts over these, and `git add -A` fails on the mounts unless git ignores them.
#[rustfmt::skip]
const PLACEHOLDERS: &[&str] = &[
    "/.bash_profile", "/.bashrc", "/.claude", "/.gitconfig", "/.gitmodules", "/.idea", "/.mcp.json", "/.profile",
    "/.ripgreprc", "/.vscode", "/.zprofile", "/.zshrc",
];
#[rustfmt::skip]
const GUARDED: &[&str] = &[
    ".git/config.worktree", ".git/commondir", ".git/hooks", ".git/objects/info/alternates", ".claude/settings.json",
    ".claude/settings.local.json", ".claude/agents", ".claude/commands", ".claude/hooks", ".claude/skills",
];
/// These have no model of their own.
const BUILT_IN_AGENTS: [&str; 4] = ["general-purpose", "claude", "Explore", "Plan"];

pub(super) struct Claude;

impl Adapter for Claude {
    fn native_skills(&self) -> &'static str {
        "home/.claude/skills"
    }

    fn identity(&self, host: &Host) -> Result<String, Fault> {
        Ok(Login::of(host)?.identity())
    }

    fn credentials(&self, host: &Host) -> Vec<String> {
        Login::of(host).map(|login| login.credentials()).unwrap_or_default()
    }

    fn invocation(&self, launch: &Launch<'_>) -> Result<Invocation, Fault> {
        let (recipe, places) = (launch.recipe, &launch.staged.places);
        let (login, home) = (Login::of(launch.host)?, places.root.join(cli::HOME));
        let mut env = environment::for_session(launch, &[]);
        env.extend(login.variables());
        for (name, value) in DEFAULTS {
            env.entry(name.to_owned()).or_insert_with(|| value.into());
        }
        let mut logins = cli::replace_home(launch, &mut env)?;
        logins.extend(login.install(&home, &mut env)?);

        let config = home.join(".claude");
        for agent in recipe.agents.iter().chain(&recipe.agent) {
            cli::write(&config.join(format!("agents/{}.md", agent.name)), &agent.text)?;
        }
        let reads_project = reads_project(places);
        let imports = instruction_files(recipe).into_iter().filter(|name| !reads_project || *name == "AGENTS.md");
        let imports: String = imports.map(|name| format!("@../../workspace/{name}\n")).collect();
        if !imports.is_empty() {
            cli::write(&config.join("CLAUDE.md"), &imports)?;
        }

        // The settings can hold a helper's command, so the file exists in time to be hidden.
        let (settings_file, system_file) = (places.root.join("claude.json"), places.root.join("system.md"));
        cli::write(&settings_file, "")?;
        logins.push(settings_file.clone());
        let mut settings = login.settings();
        settings.insert("disableAllHooks".to_owned(), json!(true));
        settings.insert("claudeMdExcludes".to_owned(), json!(parents_instructions(&places.root)));
        if recipe.access != Access::NoTools {
            let unreadable = cli::unreadable(launch, &env, logins)?;
            settings.insert("sandbox".to_owned(), confine::sandbox(launch, &unreadable, &login.secret_variables()));
            settings.insert("permissions".to_owned(), confine::permissions(launch, &unreadable)?);
        }
        cli::write(&settings_file, &json!(settings).to_string())?;
        if let Some(system) = &launch.staged.system {
            cli::write(&system_file, system)?;
        }

        let fixed = "-p --output-format stream-json --verbose --strict-mcp-config --no-session-persistence";
        let mode = if recipe.access == Access::Write { "acceptEdits" } else { "dontAsk" };
        let options: [(&str, Option<OsString>); 8] = [
            ("--tools", Some(confine::tools(launch).into())),
            ("--permission-mode", Some(mode.into())),
            ("--setting-sources", Some(if reads_project { "user,project" } else { "user" }.into())),
            ("--settings", Some(settings_file.into())),
            ("--append-system-prompt-file", launch.staged.system.as_ref().map(|_| system_file.into())),
            ("--model", launch.model().map(Into::into)),
            ("--effort", recipe.effort.as_ref().map(Into::into)),
            ("--agent", recipe.agent.as_ref().map(|agent| agent.name.as_str().into())),
        ];
        let options = options.into_iter().filter_map(|(name, value)| Some([name.into(), value?])).flatten();
        let own = launch.host.settings.args.iter().map(OsString::from);
        let program = launch.program(fixed.split(' ').map(OsString::from).chain(options).chain(own), env)?;
        Ok(Invocation { program, git_excludes: PLACEHOLDERS })
    }

    fn shows_trigger(&self, _: &Host, skill: &Skill, event: &Value) -> bool {
        stream::loads_skill(event, &skill.name)
    }

    fn read(&self, launch: &Launch<'_>, exit: Exit) -> Result<(Trace, Option<Fault>), Fault> {
        let recipe = launch.recipe;
        let stream = Stream::read(&launch.evidence.join(evidence::STREAM))?;
        let typed = typed_skill(launch).filter(|skill| stream.lists_skill(&skill.name));
        let fault = misstaged(launch, &stream)
            .or_else(|| stream.fault())
            .or_else(|| (!stream.has_result()).then(|| failure::unended(launch, exit)));

        let mut trace = stream.into_trace(|agent| names_a_model(recipe, agent));
        let typed = typed.map(|skill| Step::new(Act::Skill { name: skill.name.clone() }, Ending::Done));
        let instructions =
            loaded_files(launch, &trace.steps).into_iter().flat_map(|it| cli::with_includes(recipe, &it));
        trace.steps = cli::with_loads(launch, instructions.collect(), typed.into_iter().chain(trace.steps).collect());
        Ok((trace, fault))
    }

    fn is_litter(&self, path: &str, entry: &Entry) -> bool {
        // The agent cannot write any of these, and the sandbox leaves them empty.
        let is_guarded = PLACEHOLDERS.iter().any(|name| name[1..] == *path) || GUARDED.contains(&path);
        (is_guarded && entry.bytes.is_empty()) || path.starts_with(".claude/.cc-writes/")
    }

    fn is_own_call(&self, argv: &[String]) -> bool {
        let is_hardening = |option: &[String]| {
            option[0] == "-c" && (option[1] == "core.askPass=" || option[1] == "core.alternateRefsCommand=")
        };
        argv.first().is_some_and(|program| program == "git") && argv.windows(2).any(is_hardening)
    }
}

/// The workspace's files that a session starts with. The CLI reads AGENTS.md only where there is no CLAUDE.md.
fn instruction_files(recipe: &Recipe) -> Vec<&'static str> {
    let exists = |name: &&str| cli::fixture_file(recipe, name).is_some();
    let own = ["CLAUDE.md", "AGENTS.md"].into_iter().find(exists);
    let tested = recipe.instructions.as_ref().map(|instructions| instructions.name);
    own.into_iter().chain(tested.filter(|name| Some(*name) != own)).collect()
}

/// Also the files that the prompt names with `@`, and the CLAUDE.md of each folder in which a file was read.
fn loaded_files(launch: &Launch<'_>, steps: &[Step]) -> Vec<String> {
    let places = &launch.staged.places;
    let mut files: BTreeSet<String> = instruction_files(launch.recipe).into_iter().map(str::to_owned).collect();
    files.extend(cli::mentioned_files(launch));
    if reads_project(places) {
        files.insert(".claude/CLAUDE.md".to_owned());
        files.extend(cli::beside_reads(launch, steps, "CLAUDE.md"));
    }
    files.into_iter().collect()
}

/// A project's settings can name commands that run outside the sandbox, and only all of its files can be left out.
fn reads_project(places: &Places) -> bool {
    !places.workspace().join(".claude/settings.json").exists()
}

fn parents_instructions(root: &Path) -> Vec<String> {
    let in_folder = |folder: &Path| {
        let folder = confine::escape(folder.to_string_lossy().trim_end_matches('/'));
        ["CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/**"].map(|name| format!("{folder}/{name}"))
    };
    root.ancestors().flat_map(in_folder).collect()
}

/// A prompt of `/name ...` loads that skill with no event in the stream.
fn typed_skill<'a>(launch: &Launch<'a>) -> Option<&'a Skill> {
    let name = launch.staged.prompt.strip_prefix('/')?.split_whitespace().next()?;
    cli::installed_skills(launch.recipe).find(|skill| skill.name == name)
}

/// Whether the agent's own file chooses a model. `None` for an agent that the scenario did not bring.
fn names_a_model(recipe: &Recipe, agent: &str) -> Option<bool> {
    match recipe.agents.iter().chain(&recipe.agent).find(|known| known.name == agent) {
        Some(known) => Some(Document::new(&known.text).field("model").is_some_and(|model| model != "inherit")),
        None => BUILT_IN_AGENTS.contains(&agent).then_some(false),
    }
}

/// Whether the session started without something that it was to have.
fn misstaged(launch: &Launch<'_>, stream: &Stream) -> Option<Fault> {
    let (recipe, init) = (launch.recipe, stream.init.as_ref()?);
    let offers = |list: &str, name: &str| cli::items(&init[list]).any(|item| item == name);
    // The sandbox confines commands and nothing else.
    if offers("tools", "Bash") && init["sandbox_enabled"] == false {
        return Some(stream::no_sandbox("the session ran without its sandbox"));
    }
    if let Some(agent) = recipe.agents.iter().find(|agent| !offers("agents", &agent.name)) {
        return Some(cli::never_loaded(agent).help("give its frontmatter a `name` and a `description`"));
    }
    let is_offered = |skill: &&Skill| {
        let text = skill.files.get("SKILL.md").map(Entry::text).unwrap_or_default();
        let says = |field: &str, value: &str| Document::new(&text).field(field).as_deref() == Some(value);
        // The list is of what a user can type, which is not quite what the model is offered.
        let is_loaded = stream.lists_skill(&skill.name) || says("user-invocable", "false");
        let is_tested = recipe.skill.as_ref().is_some_and(|tested| tested.name == skill.name);
        let is_callable = offers("tools", "Skill") && !says("disable-model-invocation", "true");
        is_loaded && (is_callable || !is_tested || typed_skill(launch).is_some_and(|typed| typed.name == skill.name))
    };
    cli::installed_skills(recipe).find(|skill| !is_offered(skill)).map(cli::never_listed)
}
