//! One session, start to finish: stage it, run the host, measure the workspace, and keep the evidence.

use std::borrow::Cow;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use tokio::task::block_in_place;

use super::process::{MAX_OUTPUT_BYTES, Watch};
use super::{Exit, Host, Launch, Scratch, Secrets};
use crate::stage::{Aftermath, Delta, Entry, Recipe, Staged, Tree, logged_calls};
use crate::trace::{Act, Cause, Ending, Fault, Places, Session, Step, Trace};

/// The files of an evidence folder.
pub(crate) mod evidence {
    pub(crate) const PROMPT: &str = "prompt.txt";
    pub(crate) const STREAM: &str = "stream.jsonl";
    pub(crate) const STDERR: &str = "stderr.txt";
    pub(crate) const ANSWER: &str = "answer.md";
    pub(crate) const DIFF: &str = "workspace.diff";
}

pub(crate) struct Venue<'a> {
    /// An empty folder for the evidence.
    pub(crate) evidence: &'a Path,
    /// Folders that the agent must not read.
    pub(crate) private: &'a [PathBuf],
    /// Called last before the host starts, so that only a session that really starts is counted.
    pub(crate) before_start: &'a (dyn Fn() -> Result<(), Fault> + Sync),
}

pub(crate) struct Played {
    pub(crate) session: Session,
    /// With the recipe's repository, it restores the final workspace.
    pub(crate) snapshot: Delta,
    /// Removing a large workspace is slow, so it waits until the session is safely stored.
    pub(crate) scratch: Scratch,
}

impl Host {
    /// `Err` means that there is no session to keep: the host never started, or its output could not be written.
    pub(crate) async fn play(&self, recipe: &Recipe, venue: Venue<'_>) -> Result<Played, Fault> {
        let scratch = Scratch::new().await?;
        if let Some(folder) = venue.private.iter().find(|folder| scratch.path().starts_with(folder)) {
            return Err(Fault::setup(format!(
                "the temporary folder is inside {}, which a session must not see",
                folder.display()
            ))
            .help("set TMPDIR to a folder outside it"));
        }
        let staged = recipe.stage(scratch.path().to_owned(), nonce()?, self.adapter.native_skills());
        let places = &staged.places;
        // Work on a whole workspace must not hold up the output and the deadlines of other sessions.
        let base = block_in_place(|| {
            recipe.repository(&staged.nonce, &places.root).and_then(|base| base.write(&places.root).map(|()| base))
        })?;
        let mut before = Cow::Borrowed(&*base);
        if let Some(setup) = &recipe.setup {
            match scratch.shell(setup, recipe.timeout).await? {
                (Exit::Code(0), _) => before = Cow::Owned(block_in_place(|| Tree::capture(places, &base))?),
                (Exit::Interrupted, _) => return Err(Fault::new(Cause::Interrupted, "during `setup`")),
                (exit, output) => return Err(Fault::setup(format!("the scenario's `setup` {exit}\n{output}"))),
            }
        }
        staged.files.write(&places.root)?;

        let secrets = Secrets::of(self);
        let launch = Launch {
            host: self,
            recipe,
            staged: &staged,
            evidence: venue.evidence,
            private: venue.private,
            secrets: &secrets,
        };
        let invocation = self.adapter.invocation(&launch)?;
        exclude(invocation.git_excludes, places, &mut before)?;
        let keep = |name: &str, text: &str| {
            let path = venue.evidence.join(name);
            fs::write(&path, secrets.redact(text.as_bytes()).as_deref().unwrap_or(text.as_bytes()))
                .map_err(Fault::io("write", &path))
        };
        keep(evidence::PROMPT, &staged.prompt)?;

        (venue.before_start)()?;
        let shows_trigger = |line: &str| {
            let found = recipe.skill.as_ref().zip(super::lines::json_object(line.as_bytes()));
            found.is_some_and(|(skill, event)| self.adapter.shows_trigger(self, skill, &event))
        };
        let watch = Watch {
            timeout: recipe.timeout,
            stdout: venue.evidence.join(evidence::STREAM),
            stderr: venue.evidence.join(evidence::STDERR),
            secrets: &secrets,
            stop_when: if recipe.stop_on_trigger { Some(&shows_trigger) } else { None },
        };
        let started = Instant::now();
        let exit = scratch.run(&invocation.program, watch).await?;
        let seconds = started.elapsed().as_secs_f64();

        let (mut trace, named) =
            self.adapter.read(&launch, exit).unwrap_or_else(|fault| (Trace::default(), Some(fault)));
        if !recipe.shims.is_empty() {
            let calls =
                logged_calls(places, &secrets.as_redactor()).into_iter().filter(|argv| !self.adapter.is_own_call(argv));
            trace.steps.extend(calls.map(|argv| Step::new(Act::Shim { argv }, Ending::Unknown)));
        }
        let measured = block_in_place(|| {
            let after = Tree::capture(places, &before)?;
            Aftermath::measure(places, &base, &before, &after, |path, entry| self.adapter.is_litter(path, entry))
        });
        let (mut aftermath, unmeasured) =
            measured.map_or_else(|fault| (Aftermath::default(), Some(fault)), |aftermath| (aftermath, None));
        aftermath.redact(&secrets.as_redactor());
        let unkept = keep(evidence::ANSWER, &trace.answer).and_then(|()| keep(evidence::DIFF, &aftermath.diff)).err();

        let fault = fault(recipe, exit, &trace, named).or(unmeasured).or(unkept);
        let Staged { places, nonce, .. } = staged;
        Ok(Played {
            session: Session { trace, fault, changes: aftermath.changes, places, nonce, seconds, cli_version: None },
            snapshot: aftermath.snapshot,
            scratch,
        })
    }
}

impl Secrets {
    fn as_redactor(&self) -> impl Fn(&[u8]) -> Option<Vec<u8>> {
        |bytes| self.redact(bytes)
    }
}

impl std::fmt::Display for Exit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with {code}"),
            Self::Signal(signal) => write!(f, "was killed by signal {signal}"),
            Self::TimedOut => f.write_str("timed out"),
            Self::Stopped => f.write_str("was stopped"),
            Self::Interrupted => f.write_str("was interrupted"),
            Self::TooMuchOutput => write!(f, "printed more than the limit of {} MiB", MAX_OUTPUT_BYTES >> 20),
        }
    }
}

fn nonce() -> Result<String, Fault> {
    // It starts with a letter, so that YAML, JSON and file names all take it for a word.
    getrandom::u64()
        .map(|random| format!("n{random:016x}"))
        .map_err(|error| Fault::setup(format!("cannot get a random value: {error}")))
}

/// Adds the host's lines to git's exclude file, and counts them as there before the session.
fn exclude(lines: &[&str], places: &Places, before: &mut Cow<'_, Tree>) -> Result<(), Fault> {
    const EXCLUDE: &str = "workspace/.git/info/exclude";
    if lines.is_empty() || before.get("workspace/.git/HEAD").is_none() {
        return Ok(());
    }
    let (path, old) = (places.root.join(EXCLUDE), before.get(EXCLUDE));
    if old.is_some() {
        fs::remove_file(&path).map_err(Fault::io("replace", &path))?;
    }
    let text = format!("{}\n{}\n", old.map(Entry::text).unwrap_or_default(), lines.join("\n"));
    let added = Tree::from_iter([(EXCLUDE.to_owned(), Entry::file(text))]);
    added.write(&places.root)?;
    before.to_mut().graft("", &added);
    Ok(())
}

/// `named` is what the adapter found in the stream.
fn fault(recipe: &Recipe, exit: Exit, trace: &Trace, named: Option<Fault>) -> Option<Fault> {
    let unfinished = trace.steps.iter().find_map(|step| match &step.act {
        Act::Delegate(delegate) if matches!(step.ending, Ending::Failed | Ending::Unknown) => Some(delegate),
        _ => None,
    });
    match exit {
        Exit::Interrupted => Some(Fault::new(Cause::Interrupted, "the run was stopped during this session")),
        Exit::TimedOut => Some(Fault::new(
            Cause::Timeout,
            format!("the session was stopped after {}", humantime::format_duration(recipe.timeout)),
        )),
        Exit::TooMuchOutput => Some(Fault::new(Cause::TooLarge, format!("the host {exit}"))),
        // It was cut short on purpose, so how it ended says nothing.
        Exit::Stopped => named.filter(|fault| fault.cause == Cause::Setup),
        _ if named.is_some() => named,
        Exit::Signal(_) | Exit::Code(..0 | 1..) => Some(Fault::new(Cause::Crash, format!("the host {exit}"))),
        Exit::Code(0) if trace.answer.trim().is_empty() => {
            let fault = Fault::new(Cause::EmptyAnswer, "the host ended without an answer");
            Some(if recipe.script.is_empty() { fault } else { fault.help("end the script with a `say` step") })
        }
        Exit::Code(0) => unfinished
            .map(|delegate| Fault::new(Cause::UnfinishedSubagent, format!("`{}` did not finish", delegate.agent))),
    }
}
