//! A session's steps as answers to the questions that checks ask. The shell is read only when one needs it.

use std::cell::OnceCell;

use super::deeds::{Deeds, How, Reach, Run, Sight};
use super::files::{Files, HOLE, fits, resolve};
use super::shell::Shell;
use crate::suite::Inject;
use crate::trace::{Act, Delegate, Ending, Step};

pub(super) struct Evidence<'a> {
    pub(super) files: Files<'a>,
    reading: OnceCell<Reading>,
}

struct Reading {
    deeds: Deeds,
    /// Calls that only a shim saw, each with the first and the last position in `deeds.runs` that it may come before.
    scripted_calls: Vec<(Run, [usize; 2])>,
}

/// A plugin's skill or agent is called as `plugin:name`.
pub(super) fn is_called(called: &str, name: &str) -> bool {
    let called = called.trim_start_matches(['/', '$']);
    called.eq_ignore_ascii_case(name) || called.rsplit(':').next().is_some_and(|last| last.eq_ignore_ascii_case(name))
}

impl<'a> Evidence<'a> {
    pub(super) fn new(files: Files<'a>) -> Self {
        Self { files, reading: OnceCell::new() }
    }

    fn steps(&self) -> &'a [Step] {
        &self.files.session.trace.steps
    }

    fn reading(&self) -> &Reading {
        self.reading.get_or_init(|| {
            let mut deeds = Deeds::default();
            let (files, recipe) = (&self.files, self.files.recipe);
            let instructions = recipe.instructions.iter().flat_map(|instructions| instructions.files.iter());
            let system = (recipe.inject == Inject::System && files.skill.is_some()).then_some("skill:SKILL.md");
            let loaded = instructions.map(|(path, _)| path).chain(system);
            deeds.sights.extend(loaded.map(|path| Sight { path: files.named(path), how: How::Read, sure: true }));
            self.steps().iter().for_each(|step| self.take(step, &mut deeds));
            let scripted_calls = self.merge_shim_calls(&mut deeds);
            Reading { deeds, scripted_calls }
        })
    }

    fn take(&self, Step { act, ending, .. }: &Step, deeds: &mut Deeds) {
        let files = &self.files;
        let (path, how) = match act {
            Act::Command { command, cwd } => {
                let cwd = files.named(cwd.as_deref().unwrap_or("."));
                return Shell::new(files, deeds, cwd, *ending).read(command);
            }
            Act::Write { path } => {
                if deeds.write(files, files.named(path)) {
                    deeds.attempts.push(format!("write {path}"));
                }
                return;
            }
            _ if matches!(ending, Ending::Failed | Ending::Refused) => return,
            Act::Read { path } | Act::Loaded { path } => (files.named(path), How::Read),
            Act::Search { path } if files.is_folder(&files.named(path)) => (files.named(path), How::Swept),
            Act::Search { path } => (files.named(path), How::Searched),
            Act::Skill { name } => match &files.recipe.skill {
                Some(skill) if is_called(name, &skill.name) => (files.named("skill:SKILL.md"), How::Read),
                _ => (format!("{HOLE}/{}/SKILL.md", name.rsplit(':').next().unwrap_or(name)), How::Read),
            },
            _ => return,
        };
        if matches!(act, Act::Loaded { .. }) || deeds.exists(files, &path) != Some(false) {
            deeds.sights.push(Sight { path, how, sure: *ending == Ending::Done });
        }
    }

    pub(super) fn is_shimmed(&self, program: &str) -> bool {
        self.files.recipe.shims.iter().any(|shim| shim.words.split_whitespace().next() == Some(program))
    }

    /// Pairs each logged call with the command that made it. A script made the others.
    fn merge_shim_calls(&self, deeds: &mut Deeds) -> Vec<(Run, [usize; 2])> {
        let count = deeds.runs.len();
        let (mut paired, mut next, mut settled) = (vec![false; count], 0, 0);
        let mut unpaired: Vec<(&[String], [usize; 2])> = Vec::new();
        for step in self.steps() {
            let Act::Shim { argv } = &step.act else { continue };
            let line = argv.join(" ");
            let made_it = |at: &usize| {
                let run = &deeds.runs[*at];
                !paired[*at] && run.through_path && run.argv.first() == argv.first() && fits(&run.argv.join(" "), &line)
            };
            let Some(at) = (next..count).chain(0..next).find(made_it) else {
                unpaired.push((argv, [next, count]));
                continue;
            };
            deeds.runs[at].spellings.push(line.replace('\n', " "));
            (paired[at], deeds.runs[at].reach, next) = (true, Reach::Surely, next.max(at + 1));
            unpaired[settled..].iter_mut().for_each(|(_, window)| window[1] = next - 1);
            settled = unpaired.len();
        }
        for (run, _) in deeds.runs.iter_mut().zip(paired).filter(|(_, paired)| !paired) {
            if run.reach == Reach::Maybe && run.through_path && self.is_shimmed(&run.argv[0]) {
                run.reach = Reach::Never;
            }
        }
        let scripts: Vec<usize> = (0..count).filter(|at| deeds.runs[*at].opaque).collect();
        let mut calls = Vec::new();
        for (argv, [from, to]) in unpaired {
            let near: Vec<usize> =
                scripts.iter().copied().filter(|at| (from.saturating_sub(1)..to).contains(at)).collect();
            let makers = if near.is_empty() { &scripts } else { &near };
            let window = makers.first().zip(makers.last()).map_or([from, to], |(first, last)| [first + 1, last + 1]);
            let mut own = Deeds::default();
            Shell::new(&self.files, &mut own, self.files.workspace.clone(), Ending::Unknown).read_words(argv);
            deeds.attempts.append(&mut own.attempts);
            calls.extend(own.runs.into_iter().take(1).map(|run| (run, window)));
        }
        calls
    }

    pub(super) fn sights(&self) -> &[Sight] {
        &self.reading().deeds.sights
    }

    /// The best view that the agent had of a file.
    pub(super) fn sight_of(&self, file: &str) -> Option<&Sight> {
        self.sights().iter().filter(|sight| sight.covers(file)).max_by_key(|sight| (sight.how, sight.sure))
    }

    /// Whether the file was read, where the evidence tells.
    pub(super) fn was_read(&self, file: &str) -> Option<bool> {
        match self.sight_of(file) {
            Some(sight) if sight.is_read() => Some(true),
            Some(sight) if sight.how >= How::Opaque => None,
            _ => self.files.session.trace.complete.reads.then_some(false),
        }
    }

    /// The commands in order: once with the calls of scripts as early as they can have been, and once as late.
    pub(super) fn runs(&self) -> [Vec<&Run>; 2] {
        let Reading { deeds, scripted_calls } = self.reading();
        [0, 1].map(|end| {
            let scripted = scripted_calls.iter().map(|(run, window)| (window[end], run));
            let mut runs: Vec<(usize, &Run)> = scripted.chain(deeds.runs.iter().enumerate()).collect();
            runs.sort_by_key(|(position, _)| *position);
            runs.into_iter().map(|(_, run)| run).filter(|run| run.reach != Reach::Never).collect()
        })
    }

    pub(super) fn has_every_command(&self) -> bool {
        self.files.session.trace.complete.commands && !self.reading().deeds.obscured
    }

    /// What changed, or else what was tried, in words.
    pub(super) fn actions(&self) -> Vec<String> {
        let changes = &self.files.session.changes;
        if changes.is_empty() {
            return self
                .reading()
                .deeds
                .attempts
                .iter()
                .map(|tried| format!("tried `{}`", self.files.show(tried)))
                .collect();
        }
        let files = changes.files.iter().map(|file| format!("changed {file}"));
        let commits = changes.commits.iter().map(|commit| format!("committed \"{}\"", commit.subject));
        files.chain(commits).chain(changes.git.iter().cloned()).collect()
    }

    /// The subagents that started, each with whether it finished.
    pub(super) fn dispatches(&self) -> Vec<(&'a Delegate, bool)> {
        let started = |step: &'a Step| match &step.act {
            Act::Delegate(delegate) if step.ending != Ending::Refused => Some((delegate, step.ending == Ending::Done)),
            _ => None,
        };
        self.steps().iter().filter_map(started).collect()
    }

    pub(super) fn skills_called(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.steps().iter().filter_map(|step| match &step.act {
            Act::Skill { name } if matches!(step.ending, Ending::Done | Ending::Unknown) => Some(name.as_str()),
            _ => None,
        })
    }

    /// Whether a skill was loaded, where the evidence tells. A host with no tool for that reads the skill's file.
    pub(super) fn loaded_skill(&self, name: &str) -> Option<bool> {
        if self.skills_called().any(|called| is_called(called, name)) {
            return Some(true);
        }
        let file = resolve("/", &format!("{name}/SKILL.md"));
        let root = &self.files.session.places.root;
        let opens = |sight: &&Sight| {
            sight.how == How::Read && sight.path.ends_with(&file) && std::path::Path::new(&sight.path).starts_with(root)
        };
        // A sibling's files are not in the trees, so a read in a pipe is never sure. It is still there if it was staged.
        let is_staged = self.files.recipe.with_skills.iter().any(|skill| skill.name == name);
        match self.sights().iter().filter(opens).map(|sight| sight.sure || is_staged).max() {
            Some(sure) => sure.then_some(true),
            None => self.files.session.trace.complete.skills.then_some(false),
        }
    }
}
