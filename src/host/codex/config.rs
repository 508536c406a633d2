//! The files of a session's `CODEX_HOME`.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::login::Login;
use crate::host::{Launch, agents, cli};
use crate::stage::{Agent, Instructions, Recipe};
use crate::suite::{Access, Delegation};
use crate::trace::Fault;

const PROFILE: &str = "skilltest";
/// Codex tells the model to start a subagent only where the user, a skill or AGENTS.md asks for one.
const ASK_TO_DELEGATE: &str = "Use sub-agents for this task.";

pub(super) fn write(launch: &Launch<'_>, login: &Login<'_>, home: &Path, unreadable: &[PathBuf]) -> Result<(), Fault> {
    let recipe = launch.recipe;
    let has_tools = recipe.access != Access::NoTools;
    let mut config = json!({
        "approval_policy": "never",
        // A login shell would run the system's profile, which resets PATH and so loses the shims.
        "allow_login_shell": false,
        "web_search": "disabled",
        "check_for_update_on_startup": false,
        "analytics": { "enabled": false },
        "skills": { "bundled": { "enabled": false } },
        "agents": { "enabled": has_tools && recipe.delegation != Delegation::Forbidden },
        "shell_environment_policy": { "ignore_default_excludes": true, "exclude": login.secret_variables() },
        "features": {
            "plugins": false, "apps": false, "hooks": false, "memories": false, "goals": false,
            "image_generation": false, "shell_snapshot": false, "unbounded_connection_retries": false,
            "omit_skill_descriptions": false, "shell_tool": has_tools, "view_image": has_tools,
        },
        "default_permissions": PROFILE,
        "permissions": { PROFILE: { "extends": ":read-only", "filesystem": filesystem(launch, unreadable) } },
    });
    for (key, value) in login.config.as_object().into_iter().flatten() {
        config[key] = value.clone();
    }
    let providers = config.get_mut("model_providers").and_then(Value::as_object_mut);
    // A table with no URL adjusts a built-in provider, which takes no such keys.
    let providers = providers.into_iter().flat_map(Map::values_mut).filter_map(Value::as_object_mut);
    for provider in providers.filter(|provider| provider.contains_key("base_url")) {
        provider.extend(["request_max_retries", "stream_max_retries"].map(|key| (key.to_owned(), json!(2))));
    }

    let chosen = [
        (
            "model",
            launch.model().map(str::to_owned).or_else(|| recipe.agent.as_ref().and_then(agents::model_unless_claudes)),
        ),
        ("model_reasoning_effort", recipe.effort.clone()),
        ("developer_instructions", agents::persona_and_system(launch)),
    ];
    for (key, value) in chosen.into_iter().filter_map(|(key, value)| Some((key, value?))) {
        config[key] = value.into();
    }
    if bridged(recipe).is_some_and(|instructions| instructions.name == "AGENTS.md") {
        config["project_doc_max_bytes"] = 0.into();
    }
    cli::write_toml(&home.join("config.toml"), &config)?;

    let delegate = (recipe.delegation == Delegation::Required).then(|| ASK_TO_DELEGATE.to_owned());
    let instructions: Vec<String> = bridged(recipe).map(Instructions::expanded).into_iter().chain(delegate).collect();
    if !instructions.is_empty() {
        cli::write(&home.join("AGENTS.md"), &instructions.join("\n\n"))?;
    }
    recipe
        .agents
        .iter()
        .try_for_each(|agent| cli::write_toml(&home.join(format!("agents/{}.toml", agent.name)), &role(agent)))
}

fn filesystem(launch: &Launch<'_>, unreadable: &[PathBuf]) -> Value {
    let mut writable = if launch.recipe.access == Access::NoTools { Vec::new() } else { cli::writable(launch) };
    if launch.recipe.access == Access::Write {
        // Codex keeps it read-only unless it is named.
        writable.push(launch.staged.places.workspace().join(".git"));
    }
    let entries = writable.iter().map(|path| (path, "write")).chain(unreadable.iter().map(|path| (path, "deny")));
    entries.map(|(path, access)| (path.to_string_lossy(), access)).collect()
}

/// The instructions under test, unless Codex reads all of them by itself: it knows neither CLAUDE.md nor `@`.
fn bridged(recipe: &Recipe) -> Option<&Instructions> {
    recipe.instructions.as_ref().filter(|it| it.name != "AGENTS.md" || it.files.iter().count() > 1)
}

/// The workspace's files that a session starts with.
pub(super) fn instruction_files(recipe: &Recipe) -> Vec<String> {
    let own = ["AGENTS.override.md", "AGENTS.md"].into_iter().find(|name| cli::fixture_file(recipe, name).is_some());
    let tested = bridged(recipe).into_iter().flat_map(|it| it.files.iter()).map(|(path, _)| path);
    own.into_iter().chain(tested).map(str::to_owned).collect()
}

fn role(agent: &Agent) -> Value {
    let (description, body) = agents::description_and_body(agent);
    let mut role = json!({ "name": agent.name, "description": description, "developer_instructions": body });
    if let Some(model) = agents::model_unless_claudes(agent) {
        role["model"] = model.into();
    }
    role
}
