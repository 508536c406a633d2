//! The one way to get a session, for an agent, a judge or a canary alike: from the store, or by paying for it once.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::record::Spend;
use super::{Errand, NamedHost, Reuse, Runner, lock};
use crate::host::{Played, Venue};
use crate::stage::{Delta, Recipe};
use crate::store::{Found, Key, Listed, now_ms, wait_for};
use crate::trace::{Cause, Fault, Session};

/// The waits before each retry of a rate limit or an overload.
const BACK_OFF: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(10)];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Agent,
    Judge,
    Canary,
}

/// A recipe on a host: all that shapes a session but its number and the CLI's version.
pub(super) struct Job {
    pub(super) host: Arc<NamedHost>,
    pub(super) recipe: Recipe,
    pub(super) role: Role,
    /// A digest for each part of the key.
    pub(super) parts: BTreeMap<String, String>,
}

pub(super) struct Obtained {
    pub(super) session: Session,
    pub(super) snapshot: Delta,
    pub(super) diff: String,
    pub(super) entry: Listed,
    pub(super) reused: bool,
}

/// Why a finished session is of no use, if so.
pub(super) type Vet<'a> = &'a (dyn Fn(&Session) -> Option<Fault> + Sync);

impl Job {
    pub(super) fn new(host: Arc<NamedHost>, recipe: Recipe, role: Role) -> Result<Self, Fault> {
        host.host.accept(&recipe)?;
        let identity = host.identity.get_or_init(|| host.host.identity()).clone()?;
        let own = [("host settings", identity), ("model", host.host.model(&recipe).unwrap_or_default().to_owned())];
        let parts = recipe
            .parts()
            .into_iter()
            .chain(own)
            .map(|(name, content)| (name.to_owned(), Key::of(&content).hex()))
            .collect();
        Ok(Self { host, recipe, role, parts })
    }

    /// The names of the parts in which this job differs from `other`.
    pub(super) fn parts_unlike(&self, other: &BTreeMap<String, String>) -> Vec<String> {
        self.parts
            .iter()
            .filter(|(name, digest)| other.get(*name) != Some(digest))
            .map(|(name, _)| name.clone())
            .collect()
    }

    pub(super) fn key(&self, repeat: u32) -> Key {
        Key::of(&(&self.parts, repeat))
    }
}

impl Runner {
    /// The CLI's version, asked once a run. It also proves that the host is there.
    pub(super) async fn version(&self, named: &NamedHost) -> Result<Option<String>, Fault> {
        let host = &named.host;
        if host.is_scripted() || self.options.reuse == Reuse::Only {
            return Ok(None);
        }
        let ask = || async {
            host.executable()?;
            let Some(run) = self.options.part_of.as_ref().filter(|_| host.is_cli()) else {
                return host.version().await;
            };
            if let Some(known) = self.store.ledger(run, |ledger| ledger.cli_versions.get(&host.name).cloned())? {
                return Ok(known);
            }
            let version = host.version().await?;
            self.store.ledger(run, |ledger| ledger.cli_versions.insert(host.name.clone(), version.clone()))?;
            Ok(version)
        };
        named.version.get_or_init(ask).await.clone()
    }

    pub(super) fn has_expired(&self, stored_ms: u64) -> bool {
        Duration::from_millis(now_ms().saturating_sub(stored_ms)) >= self.project.settings.reuse_for()
    }

    /// Counts a billed session that is about to start, or says why it may not.
    fn admit(&self, host: &str) -> Result<(), Fault> {
        let kept = "finished sessions are kept, so a rerun goes on from here";
        self.store.ledger(&self.id, |ledger| {
            if let Some(fault) = ledger.down.get(host) {
                return Err(Fault {
                    message: format!("not started, after an earlier session on `{host}`: {}", fault.message),
                    ..fault.clone()
                });
            }
            if ledger.sessions >= self.max_sessions() {
                let message = format!("this run has started {} sessions, its max_sessions", ledger.sessions);
                return Err(Fault::new(Cause::SpendCap, message)
                    .help(format!("{kept}; or raise the cap with SKILLTEST_MAX_SESSIONS or `--max-sessions`")));
            }
            if let Some(cap) = self.max_cost_usd().filter(|cap| ledger.cost_usd >= *cap) {
                let message = format!("this run has cost ${:.2}, and its max_cost_usd is ${cap:.2}", ledger.cost_usd);
                return Err(Fault::new(Cause::SpendCap, message)
                    .help(format!("{kept}; or raise the cap with SKILLTEST_MAX_COST_USD or `--max-cost-usd`")));
            }
            ledger.sessions += 1;
            Ok(())
        })?
    }
}

impl Errand {
    pub(super) async fn obtain(&self, job: &Job, repeat: u32, vet: Vet<'_>) -> Result<Obtained, Fault> {
        let (runner, key) = (&self.runner, job.key(repeat));
        let version = runner.version(&job.host).await?;
        if let Some(found) = self.find(job, key, version.as_deref(), false)? {
            return Ok(found);
        }
        if runner.options.reuse == Reuse::Only && !job.host.host.is_scripted() {
            let what = if job.role == Role::Judge {
                "the judge's verdict on this answer and these criteria"
            } else {
                "this session"
            };
            return Err(Fault::setup(format!("{what} is not stored, and `reuse: only` starts nothing"))
                .help("`skilltest plan` says what changed; run without `--reuse only` to pay for it"));
        }
        let canary = self.canary(job).await;
        if self.needs.is_some() {
            return Err(self.need(job, repeat));
        }
        canary?;
        let slot = runner.store.lock(key).await?;
        if let Some(found) = self.find(job, key, version.as_deref(), true)? {
            return Ok(found);
        }

        let (mut back_off, mut asked_again) = (BACK_OFF.iter(), false);
        let mut obtained = self.start(job, slot.begin(&runner.id)?, version.clone(), vet).await?;
        loop {
            let wait = match obtained.session.fault.as_ref().map(|fault| fault.cause) {
                Some(Cause::RateLimit | Cause::Overload) => back_off.next().copied(),
                Some(Cause::MalformedAnswer | Cause::EmptyAnswer | Cause::Crash)
                    if job.role == Role::Judge && !std::mem::replace(&mut asked_again, true) =>
                {
                    Some(Duration::ZERO)
                }
                _ => None,
            };
            let Some(until) = wait.map(|wait| Instant::now() + wait) else { return Ok(obtained) };
            wait_for(|| Ok((Instant::now() >= until).then_some(()))).await?;
            match self.start(job, slot.begin(&runner.id)?, version.clone(), vet).await {
                Ok(again) => obtained = again,
                // The first fault says more than the cap that stopped its retry.
                Err(_) => return Ok(obtained),
            }
        }
    }

    /// The newest entry that may stand in for a new session. With the key `locked`, what is of no use is cleared away.
    fn find(&self, job: &Job, key: Key, version: Option<&str>, locked: bool) -> Result<Option<Obtained>, Fault> {
        let (runner, scripted) = (&self.runner, job.host.host.is_scripted());
        let reuse = if scripted { Reuse::Never } else { runner.options.reuse };
        for entry in runner.store.entries(key) {
            let reused = !entry.is_from(&runner.id);
            if reused && (reuse == Reuse::Never || (reuse == Reuse::Auto && runner.has_expired(entry.stored_ms))) {
                if scripted && locked {
                    entry.discard();
                }
                continue;
            }
            let whole = match entry.read::<Session>()? {
                Found::Whole { session, snapshot, diff } => {
                    Delta::from_bytes(&snapshot).map(|snapshot| (session, snapshot, diff))
                }
                Found::Damaged => None,
                Found::Unfinished if locked => {
                    entry.discard();
                    continue;
                }
                Found::Unfinished => continue,
            };
            let Some((session, snapshot, diff)) = whole else {
                let note = format!("the stored session {} is damaged, so it was not used", runner.shown(&entry.folder));
                let mut notes = lock(&self.notes);
                notes.retain(|known| *known != note);
                notes.push(note);
                if locked {
                    entry.discard();
                }
                continue;
            };
            // An error is never taken from an earlier run. Within its own run it is final once its retries are over,
            // or each arm that shares it would pay for it again.
            let usable = match &session.fault {
                Some(fault) => !reused && locked && fault.cause != Cause::Interrupted,
                None => reuse == Reuse::Only || session.cli_version.as_deref() == version,
            };
            if usable {
                return Ok(Some(Obtained { session, snapshot, diff, entry, reused }));
            }
        }
        Ok(None)
    }

    async fn start(&self, job: &Job, entry: Listed, version: Option<String>, vet: Vet<'_>) -> Result<Obtained, Fault> {
        let (runner, host) = (&self.runner, &job.host.host);
        let play = async {
            let _seat = match host.concurrency() {
                Some(seats) => Some(runner.store.seat(&runner.id, &host.name, seats).await?),
                None => None,
            };
            let _job = runner.jobs.acquire().await;
            wait_for(|| Ok(Some(()))).await?;
            let billed = AtomicBool::new(false);
            let admit = || {
                if host.is_scripted() {
                    return Ok(());
                }
                runner.admit(&host.name).inspect(|()| billed.store(true, Ordering::Relaxed))
            };
            let venue = Venue { evidence: &entry.folder, private: &runner.private, before_start: &admit };
            let mut played = host.play(&job.recipe, venue).await;
            // Stored first, since it is paid for; and charged before its seat is free, so that the next one sees the cost.
            let diff =
                played.as_mut().map_err(|fault| fault.clone()).and_then(|Played { session, snapshot, .. }| {
                    session.cli_version = version;
                    session.fault = session.fault.take().or_else(|| vet(session));
                    entry.commit(session, &snapshot.to_bytes())
                });
            if billed.load(Ordering::Relaxed) {
                self.charge(&host.name, played.as_ref().ok().map(|played| &played.session), diff.as_ref().err());
            }
            let Played { session, snapshot, scratch } = played?;
            tokio::task::block_in_place(|| drop(scratch));
            Ok((session, snapshot, diff?))
        };
        let (session, snapshot, diff) = play.await.inspect_err(|_: &Fault| entry.discard())?;
        Ok(Obtained { session, snapshot, diff, entry, reused: false })
    }

    /// `lost` is why the session could not be kept, as on a full disk. The next one would be paid for and lost too.
    fn charge(&self, host: &str, session: Option<&Session>, lost: Option<&Fault>) {
        let (tokens, cost) = session.map_or((None, None), |session| (session.trace.tokens, session.trace.cost_usd));
        let spend = Spend {
            sessions: 1,
            tokens: tokens.map_or(0, |tokens| tokens.total()),
            cost_usd: cost.unwrap_or(0.0),
            without_tokens: tokens.is_none().into(),
            without_cost: cost.is_none().into(),
        };
        *lock(&self.spent) += spend;
        *lock(&self.runner.spent) += spend;
        let fault = session.and_then(|session| session.fault.as_ref());
        let down = fault.filter(|fault| matches!(fault.cause, Cause::Login | Cause::Quota)).or(lost);
        if cost.is_some() || down.is_some() {
            let charged = self.runner.store.ledger(&self.runner.id, |ledger| {
                ledger.cost_usd += spend.cost_usd;
                ledger.down.extend(down.map(|fault| (host.to_owned(), fault.clone())));
            });
            // A ledger that cannot be written also admits no further session.
            lock(&self.notes).extend(charged.err().map(|fault| fault.to_string()));
        }
    }
}
