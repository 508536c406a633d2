//! Claude Code's limits: its sandbox confines commands, and its permission rules confine the file tools.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::host::{Launch, cli};
use crate::suite::{Access, Delegation};
use crate::trace::Fault;

pub(super) fn tools(launch: &Launch<'_>) -> String {
    let mut tools = match launch.recipe.access {
        Access::NoTools => return String::new(),
        Access::ReadOnly => "Read,Grep,Glob,Bash,Skill",
        Access::Write => "Read,Grep,Glob,Bash,Skill,Edit,Write,NotebookEdit",
    }
    .to_owned();
    if launch.recipe.delegation != Delegation::Forbidden {
        tools.push_str(",Agent");
    }
    tools
}

pub(super) fn sandbox(launch: &Launch<'_>, unreadable: &[PathBuf], secret_variables: &[String]) -> Value {
    let read_only = (launch.recipe.access != Access::Write).then(|| launch.staged.places.workspace());
    let variables: Vec<Value> = secret_variables.iter().map(|name| json!({ "name": name, "mode": "deny" })).collect();
    json!({
        "enabled": true,
        "failIfUnavailable": true,
        "allowUnsandboxedCommands": false,
        "autoAllowBashIfSandboxed": true,
        "filesystem": { "allowWrite": cli::writable(launch), "denyWrite": read_only.as_slice(), "denyRead": unreadable },
        "credentials": { "envVars": variables },
    })
}

pub(super) fn permissions(launch: &Launch<'_>, unreadable: &[PathBuf]) -> Result<Value, Fault> {
    let places = &launch.staged.places;
    // Without the rule for Bash, a command that uses a variable is refused even inside the sandbox.
    let mut allow = vec!["Bash".to_owned(), "Skill".to_owned(), rule("Read", &places.root)];
    let mut ask = Vec::new();
    if launch.recipe.access == Access::Write {
        allow.push(rule("Edit", &places.scratch()));
        // A skill's `allowed-tools: Write` allows every path. A rule that asks outranks it, and nobody is there to agree.
        ask.extend(outside(&places.root.to_string_lossy()).iter().map(|pattern| format!("Edit(/{pattern})")));
        let beside = places.root.read_dir().map_err(Fault::io("read", &places.root))?.flatten().map(|it| it.path());
        let beside = beside.filter(|path| *path != places.workspace() && *path != places.scratch());
        ask.extend(beside.map(|path| rule("Edit", &path)));
    }
    let deny: Vec<String> = unreadable.iter().map(|path| rule("Read", path)).collect();
    Ok(json!({ "allow": allow, "ask": ask, "deny": deny, "disableBypassPermissionsMode": "disable" }))
}

fn rule(tool: &str, path: &Path) -> String {
    format!("{tool}(/{}{})", escape(&path.to_string_lossy()), if path.is_dir() { "/**" } else { "" })
}

pub(super) fn escape(path: &str) -> String {
    path.chars().flat_map(|c| "\\*?[]".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

/// Patterns for the paths that leave `folder` at any character of it. Rules have no negation, and ignore case.
fn outside(folder: &str) -> Vec<String> {
    let mut patterns = Vec::new();
    for (at, next) in format!("{folder}/").char_indices().skip(1) {
        let start = escape(&folder[..at]);
        if next == '/' {
            patterns.push(format!("{start}?*"));
            continue;
        }
        let others = "abcdefghijklmnopqrstuvwxyz0123456789._~@+ -".replace(next.to_ascii_lowercase(), "");
        patterns.push(format!("{start}[{others}]*"));
        patterns.extend((!start.ends_with('/')).then_some(start));
    }
    patterns
}
