//! One test, start to finish: reuse or run its sessions, grade them, repeat as its rule says, and record the result.

mod ask;
mod canary;
mod cell;
mod changed;
mod compare;
mod journal;
mod obtain;
mod plan;
mod record;
mod recorded;
mod session;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Instant;

use tokio::sync::{OnceCell, Semaphore};
use tokio::task::JoinSet;

pub(crate) use compare::Pair;
pub(crate) use journal::{REPORT_FILES, Records};
pub(crate) use plan::Plan;
pub(crate) use record::{ArmRecord, CellRecord, Finding, Record, SessionRecord, Spend};
pub(crate) use recorded::Recorded;

use crate::grade;
use crate::host::Host;
use crate::stage::Sources;
use crate::store::{self, RunId, Store};
use crate::suite::{Project, Runs, SCRIPTED, Test, TestKind, did_you_mean};
use crate::trace::{Fault, normalize};

const DEFAULT_MAX_SESSIONS: u32 = 40;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Reuse {
    /// Reuse what is stored, and run the rest.
    #[default]
    Auto,
    /// Take nothing from earlier runs.
    Never,
    /// Regrade what is stored, and start nothing.
    Only,
}

/// What the user asked of this run.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    /// The hosts that may be spent on. Empty means `scripted`.
    pub(crate) hosts: Vec<String>,
    pub(crate) base: Option<String>,
    pub(crate) runs: Option<Runs>,
    pub(crate) max_sessions: Option<u32>,
    pub(crate) max_cost_usd: Option<f64>,
    pub(crate) reuse: Reuse,
    pub(crate) out: Option<PathBuf>,
    /// Sessions at once in this process.
    pub(crate) jobs: usize,
    /// The run that this process is one part of, as under nextest.
    pub(crate) part_of: Option<RunId>,
}

/// A named host, and what was found out about it once.
struct NamedHost {
    host: Host,
    identity: OnceLock<Result<String, Fault>>,
    version: OnceCell<Result<Option<String>, Fault>>,
}

pub(crate) struct Runner {
    pub(crate) project: Project,
    pub(crate) sources: Sources,
    pub(crate) options: Options,
    pub(crate) id: RunId,
    pub(crate) store: Store,
    hosts: BTreeMap<String, Arc<NamedHost>>,
    /// What no session may read.
    private: Vec<PathBuf>,
    jobs: Semaphore,
    spent: Mutex<Spend>,
}

/// The work done for one test. In a plan it starts nothing, and notes what it would need.
struct Errand {
    runner: Arc<Runner>,
    spent: Mutex<Spend>,
    notes: Mutex<Vec<String>>,
    needs: Option<Mutex<plan::Needs>>,
}

fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Runner {
    pub(crate) fn new(project: Project, mut options: Options) -> Result<Arc<Self>, Fault> {
        if options.hosts.is_empty() {
            options.hosts.push(SCRIPTED.to_owned());
        }
        let named = |name: &String| {
            let unknown = || {
                Fault::setup(format!("unknown host `{name}`; {}", did_you_mean(name, project.settings.host_names())))
                    .help("other hosts are set up under `hosts` in .config/skilltest.yaml")
            };
            Ok((
                name.clone(),
                Arc::new(NamedHost {
                    host: Host::new(&project, name).ok_or_else(unknown)?,
                    identity: OnceLock::new(),
                    version: OnceCell::new(),
                }),
            ))
        };
        let hosts = options.hosts.iter().map(named).collect::<Result<_, Fault>>()?;
        let sources = Sources::new(&project, options.base.clone());
        let main_checkout = sources.main_checkout();
        let folder = project
            .settings
            .store
            .as_ref()
            .map_or_else(|| main_checkout.join(store::DEFAULT_FOLDER), |folder| normalize(&project.root.join(folder)));
        let mut private = vec![sources.checkout(), main_checkout, folder.clone()];
        private.sort();
        private.dedup_by(|inner, outer| inner.starts_with(outer));
        Ok(Arc::new(Self {
            id: options.part_of.clone().unwrap_or_else(RunId::new),
            store: Store::open(folder)?,
            jobs: Semaphore::new(options.jobs.max(1)),
            spent: Mutex::default(),
            project,
            sources,
            options,
            hosts,
            private,
        }))
    }

    /// What this process has spent so far.
    pub(crate) fn spent(&self) -> Spend {
        *lock(&self.spent)
    }

    pub(crate) fn max_sessions(&self) -> u32 {
        self.options.max_sessions.or(self.project.settings.max_sessions).unwrap_or(DEFAULT_MAX_SESSIONS)
    }

    pub(crate) fn max_cost_usd(&self) -> Option<f64> {
        self.options.max_cost_usd.or(self.project.settings.max_cost_usd)
    }

    /// A path as the user would type it at the project root.
    pub(crate) fn shown(&self, path: &Path) -> String {
        path.strip_prefix(&self.project.root).unwrap_or(path).display().to_string()
    }

    fn host(&self, name: &str) -> Result<Arc<NamedHost>, Fault> {
        let why = if name == SCRIPTED { "only the named hosts run" } else { "it costs money" };
        let unnamed = || {
            Fault::setup(format!("the host `{name}` was not named, and {why}"))
                .help(format!("name it with SKILLTEST_HOSTS={name} or `--hosts {name}`"))
        };
        self.hosts.get(name).cloned().ok_or_else(unnamed)
    }

    fn errand(self: &Arc<Self>, planning: bool) -> Arc<Errand> {
        Arc::new(Errand {
            runner: Arc::clone(self),
            spent: Mutex::default(),
            notes: Mutex::default(),
            needs: planning.then(Mutex::default),
        })
    }

    /// Runs one test. The record is not yet in the journal.
    pub(crate) async fn examine(self: Arc<Self>, test: Test) -> Record {
        let (started, errand) = (Instant::now(), self.errand(false));
        let finding = match test.kind {
            TestKind::Cell(cell) => Finding::Cell(errand.cell(&cell, self.runs(&cell)).await),
            TestKind::Wrong(cell) => Finding::Wrong(errand.cell(&cell, Runs::Fixed(1)).await),
            TestKind::Contract(contract) => {
                grade::breaches(&contract, &self.sources, None).map_or_else(Finding::Fault, Finding::Contract)
            }
            TestKind::Invalid(problems) => Finding::Invalid(problems),
        };
        let (spent, notes) = (*lock(&errand.spent), std::mem::take(&mut *lock(&errand.notes)));
        Record {
            format: store::FORMAT,
            run: self.id.clone(),
            test: test.name,
            from_search: false,
            file: test.file,
            seconds: started.elapsed().as_secs_f64(),
            spent,
            notes,
            finding,
        }
    }

    /// Runs one test and records it.
    pub(crate) async fn run(self: Arc<Self>, test: Test) -> Record {
        let mut record = Arc::clone(&self).examine(test).await;
        if let Err(fault) = self.journal(&record) {
            record.finding = Finding::Fault(fault);
        }
        record
    }

    /// Does `work` for several items at once, and hands over each result as it comes. It stops starting at an interrupt.
    pub(crate) async fn for_each<I, T, F>(
        self: &Arc<Self>,
        items: impl IntoIterator<Item = I>,
        work: impl Fn(Arc<Self>, I) -> F,
        mut done: impl FnMut(T),
    ) where
        F: Future<Output = T> + Send + 'static,
        T: Send + 'static,
    {
        // More than `jobs`, since some only wait for a session that another is running, or for a seat on their host.
        let window = self.options.jobs.max(1).saturating_mul(4);
        let (mut items, mut running) = (items.into_iter(), JoinSet::new());
        loop {
            while running.len() < window && !crate::host::interrupted() {
                let Some(item) = items.next() else { break };
                running.spawn(work(Arc::clone(self), item));
            }
            match running.join_next().await {
                Some(result) => done(result.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))),
                None => return,
            }
        }
    }

    pub(crate) fn runs(&self, cell: &crate::suite::Cell) -> Runs {
        self.options.runs.unwrap_or(cell.scenario.runs)
    }
}
