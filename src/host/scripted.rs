//! The `scripted` host: one `sh` that carries out a scenario's script and prints it as events.

use std::path::{Component, Path};

use serde_json::{Value, json};

use super::process::Program;
use super::{Adapter, Exit, Host, Invocation, Launch, command, environment, events};
use crate::stage::{Recipe, quote};
use crate::suite::{NONCE, ScriptStep};
use crate::trace::{Fault, Places, Trace, normalize};

pub(super) struct Scripted;

impl Adapter for Scripted {
    fn identity(&self, _: &Host) -> Result<String, Fault> {
        Ok(String::new())
    }

    fn accept(&self, _: &Host, recipe: &Recipe) -> Result<(), Fault> {
        recipe.script.iter().try_for_each(refuse)
    }

    fn invocation(&self, launch: &Launch<'_>) -> Result<Invocation, Fault> {
        let (places, steps) = (&launch.staged.places, &launch.recipe.script);
        self.accept(launch.host, launch.recipe)?;
        let mut env = environment::for_session(launch, &[]);
        env.insert("HOME".to_owned(), places.scratch().into());
        if steps.iter().any(|step| matches!(step, ScriptStep::Run(_))) {
            env.extend(command::hand_over(launch)?);
        }
        let answer = steps.iter().rposition(|step| matches!(step, ScriptStep::Say(_)));
        let stdin = steps.iter().enumerate().map(|(at, step)| shell(launch, step, Some(at) == answer) + "\n").collect();
        let program = Program { path: "/bin/sh".into(), args: Vec::new(), env, cwd: places.workspace(), stdin };
        Ok(Invocation { program, ..Invocation::default() })
    }

    fn read(&self, launch: &Launch<'_>, exit: Exit) -> Result<(Trace, Option<Fault>), Fault> {
        events::read(launch, exit)
    }
}

fn refuse(step: &ScriptStep) -> Result<(), Fault> {
    match step {
        ScriptStep::Write { path, .. }
            if !matches!(normalize(Path::new(path)).components().next(), Some(Component::Normal(_))) =>
        {
            Err(Fault::setup(format!("the script writes `{path}`, which is not a file in the workspace")))
        }
        ScriptStep::Read(text) | ScriptStep::Run(text) | ScriptStep::Write { text, .. } if text.contains('\0') => {
            Err(Fault::setup("a step of the script holds a NUL character, which a shell cannot"))
        }
        _ => Ok(()),
    }
}

fn print(event: &Value) -> String {
    format!("printf '%s\\n' {}", quote(&event.to_string()))
}

/// Prints the event as done or as failed, by how `attempt` ends.
fn report(attempt: &str, mut event: Value) -> String {
    let done = print(&event);
    event["status"] = "failed".into();
    format!("if {attempt}; then {done}; else {}; fi", print(&event))
}

/// Built-in commands only, but for `run` and a new folder: most scripts cost one process, and call no shim.
fn shell(launch: &Launch<'_>, step: &ScriptStep, is_answer: bool) -> String {
    let places = &launch.staged.places;
    let fill = |text: &str| text.replace(NONCE, &launch.staged.nonce);
    match step {
        ScriptStep::Read(path) => {
            let skill = || places.skill.clone().unwrap_or_else(|| places.root.join(Places::SKILLS));
            let path = match path.strip_prefix("skill:") {
                Some(inner) => format!("{}/{}", skill().display(), fill(inner)),
                None => fill(path),
            };
            report(&format!("[ -f {0} ] && true <{0}", quote(&path)), json!({"type": "read", "path": path}))
        }
        ScriptStep::Run(command) => {
            let attempt = format!("/bin/sh -c {} </dev/null >&2", quote(&fill(command)));
            report(&attempt, json!({"type": "command", "command": fill(command)}))
        }
        ScriptStep::Write { path, text } => write(&normalize(Path::new(&fill(path))), &fill(text)),
        ScriptStep::Delegate { agent, model, prompt } => {
            let agent = fill(agent);
            let chosen = model.as_deref().map(fill).or_else(|| events::pinned_model(launch, &agent));
            print(&json!({
                "type": "delegate",
                "agent": agent,
                "model": chosen.as_deref().or(launch.model()).unwrap_or("inherit"),
                "inherited": chosen.is_none(),
                "prompt": fill(prompt.as_deref().unwrap_or_default()),
            }))
        }
        ScriptStep::Skill(name) => print(&json!({"type": "skill", "name": fill(name)})),
        ScriptStep::Say(text) => print(&json!({"type": if is_answer { "answer" } else { "say" }, "text": fill(text)})),
    }
}

fn write(path: &Path, text: &str) -> String {
    let word = |path: &Path| quote(&format!("./{}", path.display()));
    // An earlier step may have made a link that leads out of the workspace.
    let links: Vec<String> = path.ancestors().map(|part| format!("[ -L {} ]", word(part))).collect();
    let message = format!("the script writes `{}` through a symbolic link", path.display());
    let refusal = print(&json!({"type": "error", "cause": "setup", "message": message}));
    let (folder, file, text) = (word(path.parent().unwrap_or(path)), word(path), quote(text));
    let attempt = format!("{{ [ -d {folder} ] || command -p mkdir -p {folder}; }} && printf %s {text} >{file}");
    let event = json!({"type": "write", "path": path});
    format!("if {}; then {refusal}; exit; fi\n{}", links.join(" || "), report(&attempt, event))
}
