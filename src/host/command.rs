//! The `command` host: any program that takes a prompt on stdin.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::environment::{self, Environment};
use super::lines::{Budget, MAX_ANSWER_BYTES};
use super::process::Program;
use super::{Adapter, Exit, Host, Invocation, Launch, events, evidence, failure};
use crate::stage::{Entry, Skill, Tree};
use crate::suite::{Access, Delegation, Inject, Output};
use crate::trace::{Fault, Places, Trace};

/// How much of each end of a large file outside the project stands for it. An executable's build id is at its start.
const SAMPLED_BYTES: u64 = 1 << 20;

pub(super) struct Command;

impl Adapter for Command {
    fn identity(&self, host: &Host) -> Result<String, Fault> {
        let program = host.settings.command.iter().take(1).map(|word| (word, host.executable().ok()));
        let embedded = arguments(host)
            .filter(|(_, file)| file.is_none())
            .flat_map(|(word, _)| files_inside(word, &host.root).into_iter().map(move |file| (word, Some(file))));
        let words = program.chain(arguments(host)).chain(embedded).map(|(word, file)| match file {
            Some(file) => fingerprint(&file, file.starts_with(&host.root)).map_err(Fault::io("read", &file)),
            None => Ok(word.clone()),
        });
        let words: Vec<String> = words.collect::<Result<_, _>>()?;
        Ok(serde_json::json!([words, host.settings.output == Output::Events]).to_string())
    }

    fn invocation(&self, launch: &Launch<'_>) -> Result<Invocation, Fault> {
        let (host, staged) = (launch.host, launch.staged);
        let mut env = environment::for_session(launch, &[]);
        env.extend(hand_over(launch)?);
        // A program that knows only of stdin must still get the skill.
        let stdin = match &staged.system {
            Some(system) if launch.recipe.inject == Inject::System => format!("{system}\n\n{}", staged.prompt),
            _ => staged.prompt.clone(),
        };
        let args = arguments(host).map(|(word, file)| file.map_or_else(|| word.into(), OsString::from));
        let program = Program { stdin, ..launch.program(args, env)? };
        Ok(Invocation { program, ..Invocation::default() })
    }

    fn shows_trigger(&self, host: &Host, skill: &Skill, event: &serde_json::Value) -> bool {
        host.settings.output == Output::Events && events::shows_trigger(skill, event)
    }

    fn read(&self, launch: &Launch<'_>, exit: Exit) -> Result<(Trace, Option<Fault>), Fault> {
        if launch.host.settings.output == Output::Events {
            return events::read(launch, exit);
        }
        let (path, mut bytes) = (launch.evidence.join(evidence::STREAM), Vec::new());
        File::open(&path)
            .and_then(|file| file.take(MAX_ANSWER_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(Fault::io("read", &path))?;
        let answer = String::from_utf8_lossy(&bytes);
        Budget::default().finish(&answer)?;
        let trace = Trace { answer: answer.trim_end().to_owned(), ..Trace::default() };
        Ok((trace, failure::of_exit(launch, exit, &answer)))
    }
}

/// Each argument, with the file that it names from the project root.
fn arguments(host: &Host) -> impl Iterator<Item = (&String, Option<PathBuf>)> {
    let words = host.settings.command.iter().skip(1).chain(&host.settings.args);
    // `/dev/stdout` is a file too when the harness's own output is redirected.
    let is_file = |path: &PathBuf| !path.starts_with("/dev") && path.is_file();
    words.map(move |word| (word, Some(host.root.join(word).components().collect()).filter(is_file)))
}

/// Files of the project that a word names by their absolute paths, as in `--config=FILE` or the script of `sh -c`.
/// One that the word also redirects to is a log, which changes in every session and shapes none.
fn files_inside(word: &str, root: &Path) -> Vec<PathBuf> {
    let (mut named, mut logs) = (Vec::new(), Vec::new());
    for (at, root) in word.match_indices(&*root.to_string_lossy()) {
        let rest = word[at + root.len()..].split(|c: char| c.is_whitespace() || "\"';|&<>(),".contains(c)).next();
        let is_log = word[..at].trim_end_matches([' ', '"', '\'']).ends_with('>');
        if is_log { &mut logs } else { &mut named }.push(PathBuf::from(format!("{root}{}", rest.unwrap_or_default())));
    }
    named.retain(|file| file.is_file() && !logs.contains(file));
    named
}

fn fingerprint(path: &Path, whole: bool) -> io::Result<String> {
    let (mut file, mut hasher) = (File::open(path)?, blake3::Hasher::new());
    let length = file.metadata()?.len();
    if !whole && length > 2 * SAMPLED_BYTES {
        hasher.update_reader((&file).take(SAMPLED_BYTES))?;
        file.seek(SeekFrom::Start(length - SAMPLED_BYTES))?;
    }
    Ok(format!("{length} bytes, {}", hasher.update_reader(file)?.finalize()))
}

/// Writes the files that describe the session, and gives the variables that describe it or point at them.
pub(super) fn hand_over(launch: &Launch<'_>) -> Result<Environment, Fault> {
    let (recipe, staged, root) = (launch.recipe, launch.staged, &launch.staged.places.root);
    let file = |name: &str, text: &str| {
        let path = root.join(name);
        fs::write(&path, text).map_err(Fault::io("write", &path))?;
        Ok::<_, Fault>(OsString::from(path))
    };
    let agents = recipe.agents.iter().map(|agent| (format!("agents/{}.md", agent.name), Entry::file(&agent.text)));
    agents.collect::<Tree>().write(root)?;
    let access = match recipe.access {
        Access::ReadOnly => "read-only",
        Access::Write => "write",
        Access::NoTools => "no-tools",
    };
    let delegation = match recipe.delegation {
        Delegation::Allowed => "allowed",
        Delegation::Forbidden => "forbidden",
        Delegation::Required => "required",
    };
    let system = staged.system.as_deref();
    let variables = [
        ("SKILL_DIR", staged.places.skill.clone().map(OsString::from)),
        ("SKILLS_DIR", (!recipe.with_skills.is_empty()).then(|| root.join(Places::SKILLS).into())),
        ("SYSTEM_FILE", system.map(|text| file("system.md", text)).transpose()?),
        ("PROMPT_FILE", system.map(|_| file("prompt.md", &staged.prompt)).transpose()?),
        ("AGENTS_DIR", (!recipe.agents.is_empty()).then(|| root.join("agents").into())),
        ("AGENT_FILE", recipe.agent.as_ref().map(|agent| file("agent.md", &agent.text)).transpose()?),
        ("MODEL", launch.model().map(OsString::from)),
        ("EFFORT", recipe.effort.as_ref().map(OsString::from)),
        ("ACCESS", Some(access.into())),
        ("DELEGATION", Some(delegation.into())),
    ];
    Ok(variables.into_iter().filter_map(|(name, value)| Some((format!("SKILLTEST_{name}"), value?))).collect())
}
