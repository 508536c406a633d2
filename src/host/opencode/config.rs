//! The files of a session's `~/.config/opencode`: its settings, the permissions and the plugin that limit its tools, and its agents.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::login::Login;
use crate::host::{Launch, agents, cli};
use crate::stage::{Instructions, Recipe};
use crate::suite::{Access, Delegation};
use crate::trace::{Fault, Places};

/// Under the session's root. The guard writes it when it is loaded.
pub(super) const GUARD_RECEIPT: &str = "guarded";
/// How the paths start, from the workspace, that no tool may write. Its own settings and git's can have the CLI run any program.
const UNWRITABLE: [&str; 4] = ["../", ".git/", ".opencode/", "opencode.json"];

pub(super) fn write(launch: &Launch<'_>, login: &Login<'_>, folder: &Path) -> Result<(), Fault> {
    let recipe = launch.recipe;
    let mut instructions = Vec::from_iter(own_instructions(recipe).map(|it| launch.staged.places.workspace().join(it)));
    // The CLI does not follow `@`. Text goes in files, because it would expand `{file:...}` in its settings.
    let tested = recipe.instructions.as_ref().map(Instructions::expanded);
    for (name, text) in [("instructions.md", tested.as_ref()), ("system.md", launch.staged.system.as_ref())] {
        let Some(text) = text else { continue };
        cli::write(&folder.join(name), text)?;
        instructions.push(folder.join(name));
    }
    let mut config = json!({
        "autoupdate": false, "share": "disabled", "snapshot": false,
        // These would run programs that a fixture can choose.
        "lsp": false, "formatter": false,
        "instructions": instructions,
        "permission": permissions(launch),
    });
    cli::merge(&mut config, login.config.clone());
    cli::write(&folder.join("opencode.json"), &config.to_string())?;
    cli::write(&folder.join("plugins/guard.js"), &guard(launch))?;

    // Unless its package for plugins seems to be installed, the CLI asks npm for it.
    let modules = folder.join("node_modules");
    fs::create_dir(&modules).map_err(Fault::io("create", &modules))?;
    let lock = json!({ "packages": { "": { "dependencies": { "@opencode-ai/plugin": "*" } } } });
    cli::write(&folder.join("package-lock.json"), &lock.to_string())?;

    for agent in recipe.agents.iter().chain(&recipe.agent) {
        let is_session = recipe.agent.as_ref().is_some_and(|it| it.name == agent.name);
        let mode = match (is_session, recipe.agents.iter().any(|it| it.name == agent.name)) {
            (true, true) => "all",
            (true, false) => "primary",
            (false, _) => "subagent",
        };
        let (description, body) = agents::description_and_body(agent);
        let fields =
            [("description", Some(description)), ("mode", Some(mode.into())), ("model", super::agent_model(agent))];
        cli::write(&folder.join(format!("agents/{}.md", agent.name)), &agents::markdown(fields, &body))?;
    }
    Ok(())
}

/// The fixture's file that the CLI would load by itself, were a project's settings not turned off.
pub(super) fn own_instructions(recipe: &Recipe) -> Option<&'static str> {
    let own = ["AGENTS.md", "CLAUDE.md"].into_iter().find(|name| cli::fixture_file(recipe, name).is_some());
    own.filter(|name| recipe.instructions.as_ref().is_none_or(|tested| tested.name != *name))
}

/// All that a session may read outside its workspace.
fn skill_folders(launch: &Launch<'_>) -> [PathBuf; 2] {
    [Places::SKILLS, launch.host.adapter.native_skills()].map(|folder| launch.staged.places.root.join(folder))
}

fn guard(launch: &Launch<'_>) -> String {
    let places = &launch.staged.places;
    let readable: Vec<PathBuf> = skill_folders(launch).into_iter().chain([places.workspace()]).collect();
    let limits = json!({
        "workspace": places.workspace(), "readable": readable, "unwritable": UNWRITABLE,
        "receipt": places.root.join(GUARD_RECEIPT),
    });
    format!("const limits = {limits};\n{}", include_str!("guard.js"))
}

/// Of the rules that match a call, the last wins. None asks, because a question that nobody answers ends the session.
fn permissions(launch: &Launch<'_>) -> Value {
    let recipe = launch.recipe;
    if recipe.access == Access::NoTools {
        return json!({ "*": "deny" });
    }
    let [staged, native] = skill_folders(launch).map(|folder| format!("{}/*", folder.display()));
    let mut rules = json!({
        "*": "deny",
        "read": "allow", "glob": "allow", "grep": "allow", "todowrite": "allow", "doom_loop": "allow",
        "skill": { "*": "allow", "customize-opencode": "deny" },
        "external_directory": { "*": "deny", staged: "allow", native: "allow" },
    });
    if recipe.delegation != Delegation::Forbidden {
        rules["task"] = "allow".into();
    }
    if recipe.access == Access::Write {
        let denied = UNWRITABLE.map(|start| (format!("{start}*"), "deny"));
        rules["edit"] = [("*".to_owned(), "allow")].into_iter().chain(denied).collect();
    }
    rules
}
