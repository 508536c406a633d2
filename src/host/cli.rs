//! What the built-in CLIs share: a throwaway HOME, the paths to hide, and what every trace of theirs records.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::environment::{self, Environment};
use super::lines::Budget;
use super::secrets::is_credential;
use super::{Host, Launch};
use crate::stage::{Agent, Entry, Instructions, Recipe, Skill};
use crate::suite::{Access, Inject};
use crate::trace::{Act, Ending, Fault, Places, Step, clip};

/// The session's HOME, under its root.
pub(super) const HOME: &str = "home";
/// Cloud providers' logins, which their SDKs look for under HOME.
const CLOUD_LOGINS: [&str; 3] = [".aws", ".azure", ".config/gcloud"];
/// Agents' own folders under the user's HOME: they hold logins, past sessions and other copies of the skill.
const AGENT_FOLDERS: [&str; 7] =
    [".claude", ".claude.json", ".codex", ".agents", ".gemini", ".config/opencode", ".local/share/opencode"];
/// macOS looks for the Keychain under HOME.
pub(super) const KEYCHAINS: &str = "Library/Keychains";

/// A path in a variable, as the CLI would see it if the user ran it with the host's `env`.
pub(super) fn user_path(host: &Host, name: &str) -> Option<PathBuf> {
    let own = host.settings.env.get(name).map(OsString::from);
    let value = own.or_else(|| environment::inherited().get(name).cloned())?;
    (!value.is_empty()).then(|| host.root.join(value))
}

/// The folder of the user's own settings for a CLI: where `variable` says, or `default` under their HOME.
pub(super) fn user_folder(host: &Host, variable: &str, default: &str) -> Option<PathBuf> {
    user_path(host, variable).or_else(|| Some(user_path(host, "HOME")?.join(default)))
}

/// One of the user's settings files, which need not exist.
pub(super) fn user_file<T: Default, E: ToString>(
    path: Option<PathBuf>,
    parse: impl Fn(&str) -> Result<T, E>,
) -> Result<T, Fault> {
    let Some(path) = path else { return Ok(T::default()) };
    match fs::read_to_string(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(T::default()),
        Err(error) => Err(Fault::io("read", &path)(error)),
        Ok(text) if text.trim().is_empty() => Ok(T::default()),
        // Only the first line, because a parser may go on to quote the file and a key in it.
        Ok(text) => parse(&text).map_err(|error| {
            let error = error.to_string();
            let cause = error.lines().next().unwrap_or_default();
            Fault::setup(format!("cannot read your provider settings from {}: {cause}", path.display()))
        }),
    }
}

/// JSON that may have comments and trailing commas.
pub(super) fn jsonc(text: &str) -> Result<Value, jsonc_parser::errors::ParseError> {
    jsonc_parser::parse_to_serde_value(text, &jsonc_parser::ParseOptions::default())
}

/// The variables in a `.env` file, which need not exist.
pub(super) fn dotenv(path: Option<PathBuf>) -> Vec<(String, String)> {
    let text = path.and_then(|path| fs::read_to_string(path).ok()).unwrap_or_default();
    let variable = |(name, value): (&str, &str)| {
        let value = value.split(" #").next().unwrap_or(value);
        (name.trim().trim_start_matches("export ").to_owned(), value.trim().trim_matches(['"', '\'']).to_owned())
    };
    text.lines().filter_map(|line| line.split_once('=')).map(variable).collect()
}

/// Lays settings over others, key by key.
pub(super) fn merge(base: &mut Value, over: Value) {
    match over {
        Value::Object(over) if base.is_object() => over.into_iter().for_each(|(key, it)| merge(&mut base[key], it)),
        Value::Null => {}
        over => *base = over,
    }
}

/// The strings in a login or settings file that are credentials, going by their keys.
pub(super) fn credentials_in(value: &Value) -> Vec<String> {
    let found = |(key, inner): (&String, &Value)| match inner.as_str() {
        Some(text) if key != "env_key" && is_credential(key, text) => {
            vec![text.strip_prefix("Bearer ").unwrap_or(text).to_owned()]
        }
        _ => credentials_in(inner),
    };
    value.as_object().into_iter().flatten().flat_map(found).collect()
}

pub(super) fn write(path: &Path, text: &str) -> Result<(), Fault> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).and_then(|()| fs::write(path, text)).map_err(Fault::io("write", path))
}

pub(super) fn write_toml(path: &Path, value: &Value) -> Result<(), Fault> {
    let text =
        toml::to_string(value).map_err(|error| Fault::setup(format!("cannot write {}: {error}", path.display())))?;
    write(path, &text)
}

/// Copies the CLI's own records in `folder` to the evidence folder as `KIND-N.jsonl`, without credentials.
pub(super) fn keep_records(launch: &Launch<'_>, folder: &Path, kind: &str) -> Result<Vec<PathBuf>, Fault> {
    let found = walkdir::WalkDir::new(folder).sort_by_file_name();
    let found = found.into_iter().flatten().filter(|file| file.file_type().is_file());
    let keep = |(index, file): (usize, walkdir::DirEntry)| {
        let kept = launch.evidence.join(format!("{kind}-{}.jsonl", index + 1));
        let copy = || -> io::Result<()> {
            let (mut from, mut to) = (BufReader::new(File::open(file.path())?), File::create(&kept)?);
            let mut redactor = launch.secrets.redactor();
            loop {
                let bytes = from.fill_buf()?;
                let count = bytes.len();
                to.write_all(&redactor.pass(bytes, count == 0))?;
                if count == 0 {
                    return Ok(());
                }
                from.consume(count);
            }
        };
        copy().map_err(Fault::io("write", &kept))?;
        Ok(kept)
    };
    found.enumerate().map(keep).collect()
}

/// Links to a file or folder of the user's, where it exists. A copy of a login would go stale when its token rotates.
pub(super) fn link(theirs: &Path, path: &Path) -> Result<(), Fault> {
    if !theirs.exists() {
        return Ok(());
    }
    fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| std::os::unix::fs::symlink(theirs, path))
        .map_err(Fault::io("write", path))
}

/// Gives the session a HOME that holds nothing of the user's but links to their cloud logins.
/// Gives the paths in their own HOME to hide from the agent.
pub(super) fn replace_home(launch: &Launch<'_>, environment: &mut Environment) -> Result<Vec<PathBuf>, Fault> {
    let home = launch.staged.places.root.join(HOME);
    fs::create_dir_all(&home).map_err(Fault::io("create", &home))?;
    environment.insert("HOME".to_owned(), home.clone().into());
    let Some(theirs) = user_path(launch.host, "HOME") else { return Ok(Vec::new()) };
    for login in CLOUD_LOGINS {
        link(&theirs.join(login), &home.join(login))?;
    }
    Ok(CLOUD_LOGINS.iter().chain(&AGENT_FOLDERS).map(|path| theirs.join(path)).collect())
}

/// The folders that the agent's commands may write in.
pub(super) fn writable(launch: &Launch<'_>) -> Vec<PathBuf> {
    let places = &launch.staged.places;
    let mut folders = vec![places.scratch(), places.root.join(Places::SHIM_LOG)];
    if launch.recipe.access == Access::Write {
        folders.extend([places.workspace(), places.root.join(Places::ORIGIN)]);
    }
    folders.retain(|folder| folder.exists());
    folders
}

/// The paths to deny so that the private folders and `logins` are unreadable, while programs installed in them still run.
pub(super) fn unreadable(
    launch: &Launch<'_>,
    environment: &Environment,
    logins: Vec<PathBuf>,
) -> Result<Vec<PathBuf>, Fault> {
    let executable = launch.host.executable()?;
    let on_path = environment.get("PATH").into_iter().flat_map(env::split_paths).filter(|folder| folder.is_absolute());
    let programs = on_path.chain(executable.canonicalize().ok().and_then(|real| real.parent().map(Path::to_owned)));
    let programs: Vec<PathBuf> = programs.filter_map(|folder| folder.canonicalize().ok()).collect();

    let hidden: BTreeSet<PathBuf> =
        launch.private.iter().chain(&logins).filter_map(|path| path.canonicalize().ok()).collect();
    let mut denied: Vec<PathBuf> = Vec::new();
    for folder in &hidden {
        if denied.iter().any(|outer| folder.starts_with(outer)) {
            continue;
        }
        let inside = programs.iter().filter(|program| program.starts_with(folder) && *program != folder);
        // The user's TMPDIR may be in such a folder too.
        let session = Some(launch.staged.places.root.as_path()).filter(|root| root.starts_with(folder));
        let kept: Vec<&Path> = inside.map(|program| installation(program, folder)).chain(session).collect();
        deny_around(folder, &kept, &mut denied)?;
    }
    Ok(denied)
}

/// The folder that the programs in `bin` need: a whole `node_modules`, Python environment or package, or else `bin` alone.
fn installation<'a>(bin: &'a Path, within: &Path) -> &'a Path {
    let is_whole = |folder: &&Path| {
        folder.ends_with("node_modules")
            || ["pyvenv.cfg", "codex-package.json"].iter().any(|it| folder.join(it).exists())
    };
    bin.ancestors().take_while(|folder| *folder != within).filter(is_whole).last().unwrap_or(bin)
}

/// Codex cannot allow a path inside a denied one, so the neighbours of each kept folder are denied one by one.
fn deny_around(path: &Path, kept: &[&Path], denied: &mut Vec<PathBuf>) -> Result<(), Fault> {
    if !kept.iter().any(|kept| kept.starts_with(path)) {
        denied.push(path.to_owned());
    } else if !kept.contains(&path) {
        for child in fs::read_dir(path).map_err(Fault::io("read", path))?.flatten() {
            // To deny a link is to deny its target, which may be anywhere.
            if child.file_type().is_ok_and(|kind| kind.is_dir() || kind.is_file()) {
                deny_around(&child.path(), kept, denied)?;
            }
        }
    }
    Ok(())
}

/// The skills that are installed where the host finds them by itself.
pub(super) fn installed_skills(recipe: &Recipe) -> impl Iterator<Item = &Skill> {
    recipe.skill.iter().filter(|_| recipe.inject == Inject::Native).chain(&recipe.with_skills)
}

pub(super) fn never_listed(skill: &Skill) -> Fault {
    Fault::setup(format!("the host never offered the skill `{}` to the model", skill.name))
        .help("run `skilltest lint`, and check that the skill's frontmatter lets the model call it")
}

/// Refuses a fixture with a path that starts as one of these, for a CLI that obeys them whatever it is told.
pub(super) fn refuse_settings(host: &Host, recipe: &Recipe, starts: &[&str]) -> Result<(), Fault> {
    let mut paths = recipe.fixture_files().flat_map(|layer| layer.iter()).map(|(path, _)| path);
    paths.find(|path| starts.iter().any(|start| path.to_lowercase().starts_with(start))).map_or(Ok(()), |path| {
        Err(Fault::setup(format!("`{}` cannot be kept from obeying the fixture's {path}", host.name))
            .help("remove it from the fixture, or leave this host out of the scenario's `hosts`"))
    })
}

pub(super) fn never_loaded(agent: &Agent) -> Fault {
    Fault::setup(format!("the host did not load the agent `{}`", agent.name))
}

/// The files that the prompt names with `@`.
pub(super) fn mentioned_files<'a>(launch: &Launch<'a>) -> impl Iterator<Item = String> + use<'a> {
    let mentions = launch.staged.prompt.split_whitespace().filter_map(|word| word.strip_prefix('@'));
    mentions.map(|path| path.trim_end_matches(['.', ',', ';', ':', '?', '!', ')']).to_owned())
}

/// The path of `name` in each folder of the workspace under which a file was read.
pub(super) fn beside_reads(launch: &Launch<'_>, steps: &[Step], name: &str) -> Vec<String> {
    let (places, mut files) = (&launch.staged.places, Vec::new());
    for step in steps.iter().filter(|step| step.ending == Ending::Done) {
        let Act::Read { path } = &step.act else { continue };
        let path = places.resolve(path);
        let folders = path.strip_prefix(places.workspace()).into_iter().flat_map(|it| it.ancestors().skip(1));
        files.extend(folders.map(|folder| folder.join(name).to_string_lossy().into_owned()));
    }
    files
}

/// A file of the workspace as it was staged.
pub(super) fn fixture_file<'a>(recipe: &'a Recipe, path: &str) -> Option<&'a Entry> {
    recipe.fixture_files().filter_map(|layer| layer.get(path)).last()
}

/// An instructions file of the workspace and those that it includes.
pub(super) fn with_includes(recipe: &Recipe, name: &str) -> Vec<String> {
    let gathered = Instructions::gather(name, |path| Ok(fixture_file(recipe, path).cloned())).ok().flatten();
    let Some(gathered) = gathered else { return Vec::new() };
    // The paths are from the file's folder, and the file itself goes by a standard name.
    let included = gathered.files.iter().filter(|(path, _)| *path != gathered.name);
    let included = included.map(|(path, _)| Path::new(name).with_file_name(path).to_string_lossy().into_owned());
    included.chain([name.to_owned()]).collect()
}

/// Adds what the host put in the context by itself: `instructions`, a `system` skill, and each called skill's SKILL.md.
pub(super) fn with_loads(launch: &Launch<'_>, instructions: Vec<String>, steps: Vec<Step>) -> Vec<Step> {
    let places = &launch.staged.places;
    let loaded = |path: String| Step::new(Act::Loaded { path }, Ending::Done);
    let skill_file = |folder: &Path| folder.join("SKILL.md").to_string_lossy().into_owned();
    let in_system = places.skill.as_deref().filter(|_| launch.recipe.inject == Inject::System).map(skill_file);
    let mut all: Vec<Step> = BTreeSet::from_iter(instructions).into_iter().chain(in_system).map(loaded).collect();
    for step in steps {
        let called = installed_skills(launch.recipe).find(|skill| is_load_of(&step, &skill.name));
        let folder = called.map(|skill| places.root.join(launch.host.adapter.native_skills()).join(&skill.name));
        let by_subagent = step.by_subagent;
        all.push(step);
        all.extend(folder.map(|folder| Step { by_subagent, ..loaded(skill_file(&folder)) }));
    }
    all
}

pub(super) fn is_load_of(step: &Step, skill: &str) -> bool {
    step.ending == Ending::Done && matches!(&step.act, Act::Skill { name } if name == skill)
}

/// A call to a tool that no check knows.
pub(super) fn other_tool(name: &str, input: &impl ToString) -> Act {
    Act::Tool { name: name.to_owned(), input: clip(&input.to_string(), 2000) }
}

/// The files that a patch in OpenAI's format changes.
pub(super) fn patched_paths(patch: &str) -> impl Iterator<Item = String> {
    let headers = ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];
    patch.lines().filter_map(move |line| headers.iter().find_map(|it| Some(line.strip_prefix(it)?.trim().to_owned())))
}

/// A JSON string's text, and nothing for any other value.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn optional_text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

pub(super) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// The steps of a trace while they are collected, within its size limits.
#[derive(Debug, Default)]
pub(super) struct Steps {
    pub(super) list: Vec<Step>,
    pub(super) budget: Budget,
}

impl Steps {
    /// Gives the step's position, unless it is past the limits.
    pub(super) fn push(&mut self, act: Act, ending: Ending, by_subagent: bool) -> Option<usize> {
        self.budget.admit(&act).then(|| {
            self.list.push(Step { act, ending, by_subagent });
            self.list.len() - 1
        })
    }
}

/// Sessions of the real CLIs on a scripted model, each beside a record of what that model really served.
#[cfg(test)]
pub(super) mod captured {
    use super::{Path, PathBuf, Value, fs};

    pub(in crate::host) fn path(name: &str) -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/streams").join(name)
    }

    /// Each stream of a host: its name, its path and its truth.
    pub(in crate::host) fn all(host: &str) -> Vec<(String, PathBuf, Value)> {
        let found = fs::read_dir(path(host)).unwrap().filter_map(|file| {
            let file = file.unwrap();
            let name = file.file_name().to_str()?.strip_suffix(".truth.json")?.to_owned();
            let truth = serde_json::from_slice(&fs::read(file.path()).unwrap()).unwrap();
            Some((name.clone(), path(&format!("{host}/{name}.jsonl")), truth))
        });
        let found: Vec<_> = found.collect();
        assert!(found.len() > 3, "the streams are missing");
        found
    }

    /// The tokens in a truth that counts cache reads inside the input.
    pub(in crate::host) fn served(truth: &Value) -> crate::trace::Tokens {
        let [input, cached, output] =
            ["input", "cached", "output"].map(|it| truth["tokens_served"][it].as_u64().unwrap());
        crate::trace::Tokens { input: input - cached, cached, output }
    }

    /// Compares a trace with a truth that lists the files that were read and written, and the subagents.
    #[track_caller]
    pub(in crate::host) fn assert_agrees(name: &str, trace: &crate::trace::Trace, truth: &Value) {
        use super::{Act, Ending, text};
        let (mut read, mut written, mut subagents) = (Vec::new(), Vec::new(), Vec::new());
        for step in trace.steps.iter().filter(|step| step.ending == Ending::Done) {
            match &step.act {
                Act::Read { path } => read.push(path.trim_start_matches("/ws/")),
                Act::Write { path } => written.push(path.trim_start_matches("/ws/")),
                Act::Delegate(it) => subagents.push(serde_json::json!({ "agent": it.agent, "model": it.model })),
                _ => {}
            }
        }
        let expected = ["files_read", "files_written", "subagents"].map(|key| truth[key].clone());
        assert_eq!([Value::from(read), written.into(), subagents.into()], expected, "{name}");
        assert_eq!(trace.answer, text(&truth["final_text"]), "{name}");
        assert_eq!(trace.tokens, (truth["exit_code"] == 0).then(|| served(truth)), "{name}");
    }

    pub(in crate::host) fn lines(events: &[Value]) -> tempfile::NamedTempFile {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, events.iter().map(|event| format!("{event}\n")).collect::<String>()).unwrap();
        file
    }

    /// The stream with a random line cut short. Half of the time it ends there.
    pub(in crate::host) fn damaged(stream: &Path, random: &mut fastrand::Rng) -> tempfile::NamedTempFile {
        let text = fs::read_to_string(stream).unwrap();
        let mut lines: Vec<&[u8]> = text.lines().map(str::as_bytes).collect();
        let index = random.usize(..lines.len());
        lines[index] = &lines[index][..random.usize(1..lines[index].len())];
        if random.bool() {
            lines.truncate(index + random.usize(..2));
        }
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, lines.join(&b'\n')).unwrap();
        file
    }
}
