//! The files of a session's `~/.gemini`: its settings, the policy that limits its tools, and its agents.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::FOLDER;
use super::login::Login;
use crate::host::{Launch, agents, cli};
use crate::stage::{Agent, Recipe};
use crate::suite::{Access, Delegation};
use crate::trace::{Fault, Places};

const BUNDLED_SKILLS: [&str; 2] = ["skill-creator", "antigravity-support"];
const READING: [&str; 7] =
    ["read_file", "read_many_files", "list_directory", "glob", "grep_search", "activate_skill", "write_todos"];
const DELEGATING: [&str; 2] = ["invoke_agent", "complete_task"];
const WRITING: [&str; 2] = ["write_file", "replace"];

pub(super) fn write(launch: &Launch<'_>, login: &Login<'_>) -> Result<(), Fault> {
    let root = &launch.staged.places.root;
    let folder = root.join(FOLDER);
    // The CLI takes variables from the first such file on the way up from the workspace.
    cli::write(&root.join(".gemini/.env"), "")?;
    cli::write(&folder.join("settings.json"), &settings(launch, login).to_string())?;
    cli::write_toml(&folder.join("policies/skilltest.toml"), &policy(launch))?;
    if let Some(system) = agents::persona_and_system(launch) {
        cli::write(&folder.join("GEMINI.md"), &system)?;
    }
    let write = |agent: &Agent| cli::write(&folder.join(format!("agents/{}.md", agent.name)), &subagent(agent));
    launch.recipe.agents.iter().try_for_each(write)
}

/// The names of the files that the CLI takes for instructions.
pub(super) fn context_files(recipe: &Recipe) -> Vec<&'static str> {
    ["GEMINI.md"].into_iter().chain(recipe.instructions.as_ref().map(|instructions| instructions.name)).collect()
}

fn settings(launch: &Launch<'_>, login: &Login<'_>) -> Value {
    let recipe = launch.recipe;
    let is_installed = |name: &str| cli::installed_skills(recipe).any(|skill| skill.name == name);
    let skills = Some(launch.staged.places.root.join(Places::SKILLS)).filter(|folder| folder.exists());
    let mut settings = json!({
        "general": {
            "enableAutoUpdate": false, "enableAutoUpdateNotification": false, "topicUpdateNarration": false,
            // Leaving plan mode would unlock every tool.
            "plan": { "enabled": false },
            // Its own ten attempts take minutes.
            "maxAttempts": 2,
        },
        "privacy": { "usageStatisticsEnabled": false },
        "telemetry": { "enabled": false },
        "hooksConfig": { "enabled": false },
        "advanced": { "ignoreLocalEnv": true },
        "skills": { "disabled": BUNDLED_SKILLS.into_iter().filter(|name| !is_installed(name)).collect::<Vec<_>>() },
        "experimental": { "enableAgents": can_delegate(recipe), "autoMemory": false },
        // The other format rewrites each `@word` that names no file.
        "context": { "fileName": context_files(recipe), "importFormat": "flat", "includeDirectories": skills.as_slice() },
    });
    if let Some((effort, model)) = recipe.effort.as_ref().zip(super::model(launch.host, recipe)) {
        let config =
            json!({ "generateContentConfig": { "thinkingConfig": { "thinkingLevel": effort.to_uppercase() } } });
        settings["modelConfigs"] =
            json!({ "customOverrides": [{ "match": { "model": model }, "modelConfig": config }] });
    }
    cli::merge(&mut settings, login.settings());
    settings
}

fn can_delegate(recipe: &Recipe) -> bool {
    recipe.access != Access::NoTools && recipe.delegation != Delegation::Forbidden
}

/// Of the rules that match a call, the last wins. The tools themselves keep to the workspace and the skills.
fn policy(launch: &Launch<'_>) -> Value {
    let recipe = launch.recipe;
    let rule = |decision: &str, tools: &[&str]| json!({ "toolName": tools, "decision": decision });
    let mut rules = vec![rule("deny", &["*"])];
    rules.extend((recipe.access != Access::NoTools).then(|| rule("allow", &READING)));
    rules.extend(can_delegate(recipe).then(|| rule("allow", &DELEGATING)));
    if recipe.access == Access::Write {
        rules.push(rule("allow", &WRITING));
        let workspace = regex::escape(&format!("{}/", launch.staged.places.workspace().display()));
        for (decision, path) in [("deny", "/"), ("allow", &workspace), ("deny", r#"[^"]*\.\./"#)] {
            let mut by_path = rule(decision, &WRITING);
            by_path["argsPattern"] = format!(r#""file_path":"{path}"#).into();
            rules.push(by_path);
        }
    }
    for (index, rule) in rules.iter_mut().enumerate() {
        rule["priority"] = (900 + index).into();
    }
    json!({ "rule": rules })
}

/// The CLI rejects a key that it does not know, and fails on a `${NAME}` that it has no value for.
fn subagent(agent: &Agent) -> String {
    static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\{(\w+)\}").expect("the pattern is valid"));
    let (description, body) = agents::description_and_body(agent);
    let fields = [("name", Some(agent.name.clone())), ("description", Some(description))];
    let fields = fields.into_iter().chain([("model", agents::model_unless_claudes(agent))]);
    agents::markdown(fields, &PLACEHOLDER.replace_all(&body, "$$$1"))
}
