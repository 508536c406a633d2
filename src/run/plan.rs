//! What a run would spend. It is the run itself, made to note each session that is not stored instead of starting it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::obtain::{Job, Obtained, Role};
use super::session::Prepared;
use super::{Errand, Reuse, Runner, lock};
use crate::stats::{self, Rule};
use crate::store::Key;
use crate::suite::{Runs, SCRIPTED, Test, TestKind};
use crate::trace::{Cause, Fault};

const LAST: &str = "last";
const PLANNED: &str = "only planned";

/// What a session is taken to use where nothing like it has run.
const GUESS: Usage = Usage { tokens: Some(60_000.0), cost_usd: Some(0.25), seconds: 90.0 };
/// The same for a judge or a canary, as a share of an agent's session.
const SMALL_SESSION: f64 = 0.2;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Usage {
    pub(crate) tokens: Option<f64>,
    pub(crate) cost_usd: Option<f64>,
    pub(crate) seconds: f64,
}

/// A cell's latest first session, kept by the cell's name to explain a miss and to estimate the next one.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Last {
    parts: BTreeMap<String, String>,
    cli_version: Option<String>,
    stored_ms: u64,
    failed: bool,
    usage: Usage,
}

#[derive(Clone, Debug)]
struct Need {
    role: Role,
    host: String,
    /// How likely it is to be drawn. Below 1 only under a sequential rule.
    weight: f64,
    usage: Option<Usage>,
}

#[derive(Debug, Default)]
pub(super) struct Needs {
    missing: HashMap<Key, Need>,
    stored: HashSet<Key>,
    /// Why the first missing session of each cell is missing.
    reasons: BTreeMap<String, String>,
}

#[derive(Debug, Default)]
pub(crate) struct Plan {
    pub(crate) cells: Vec<PlannedCell>,
    /// New sessions of agents. Under a sequential rule it is an expectation, as are the judge calls.
    pub(crate) sessions: f64,
    pub(crate) judge_calls: f64,
    pub(crate) canaries: f64,
    /// Calls that review, rewrite or draft.
    pub(crate) authoring_calls: f64,
    /// Whether the counts are those of a search that may stop sooner.
    pub(crate) at_most: bool,
    pub(crate) reusable: usize,
    /// Whether a sequential rule has yet to decide how many it takes.
    pub(crate) open_ended: bool,
    /// Summed over the hosts that report each figure. The time is that on the clock.
    pub(crate) usage: Usage,
    /// Whether some of the usage rests on no past session.
    pub(crate) guessed: bool,
    /// The part of the cost that rests on past sessions.
    known_cost_usd: f64,
    pub(crate) hosts_without_cost: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct PlannedCell {
    pub(crate) test: String,
    pub(crate) needed: f64,
    pub(crate) reusable: usize,
    /// Why what is stored cannot be used.
    pub(crate) stale: Option<String>,
    /// Why the cell cannot run at all.
    pub(crate) fault: Option<Fault>,
    pub(crate) notes: Vec<String>,
    pub(crate) differs_in: Vec<String>,
}

impl Plan {
    /// All new billed sessions.
    pub(crate) fn billed(&self) -> u32 {
        (self.sessions + self.judge_calls + self.canaries + self.authoring_calls).round() as u32
    }
}

impl Errand {
    /// Notes a session that is not stored, and gives the fault that stands in for it.
    pub(super) fn need(&self, job: &Job, repeat: u32) -> Fault {
        if let Some(needs) = &self.needs {
            lock(needs).missing.insert(
                job.key(repeat),
                Need { role: job.role, host: job.host.host.name.clone(), weight: 1.0, usage: None },
            );
        }
        Fault::new(Cause::SpendCap, PLANNED)
    }

    pub(super) fn lacks_something(&self) -> bool {
        self.needs.as_ref().is_some_and(|needs| !lock(needs).missing.is_empty())
    }

    /// In a plan, notes how a cell's session stands. In a run, remembers its first for later plans.
    pub(super) fn account(&self, prepared: &Prepared, repeat: u32, obtained: Option<&Obtained>) {
        let (runner, Prepared { cell, job }) = (&self.runner, prepared);
        let last = || runner.store.note::<Last>(LAST, &cell.name());
        let key = job.key(repeat);
        match (&self.needs, obtained) {
            (None, Some(Obtained { session, entry, .. })) if repeat == 0 && cell.host != SCRIPTED => {
                let usage = Usage {
                    tokens: session.trace.tokens.map(|tokens| tokens.total() as f64),
                    cost_usd: session.trace.cost_usd,
                    seconds: session.seconds,
                };
                let new = Last {
                    parts: job.parts.clone(),
                    cli_version: session.cli_version.clone(),
                    stored_ms: entry.stored_ms,
                    failed: session.fault.is_some(),
                    usage,
                };
                if last().is_none_or(|old| (old.stored_ms, old.parts) != (new.stored_ms, new.parts.clone())) {
                    lock(&self.notes)
                        .extend(runner.store.put_note(LAST, &cell.name(), &new).err().map(|fault| fault.to_string()));
                }
            }
            (None, _) => {}
            (Some(needs), Some(_)) => drop(lock(needs).stored.insert(key)),
            (Some(needs), None) => {
                let (mut needs, last) = (lock(needs), last());
                let Some(need) = needs.missing.get_mut(&key) else { return };
                need.usage = last.as_ref().filter(|last| !last.failed).map(|last| last.usage);
                if let Some(judge) = runner.judge().ok().filter(|_| prepared.needs_judge()) {
                    needs.missing.insert(
                        judge_key(key),
                        Need { role: Role::Judge, host: judge.host.name.clone(), weight: 1.0, usage: None },
                    );
                }
                if let Some(reason) = last.and_then(|last| runner.staleness(job, &last)) {
                    needs.reasons.insert(cell.name(), reason);
                }
            }
        }
    }

    /// Where a rule has not decided, expects each side to go on to its mean on the modelled suite.
    pub(super) async fn expect_more(self: &Arc<Self>, sides: [(&Arc<Prepared>, usize); 2], runs: Runs) {
        let means: [f64; 2] = match runs {
            Runs::Compare => Rule::Compare.expected_sessions(),
            Runs::Confirm if sides[1].1 <= 1 && sides[0].1 == 0 => stats::expected_confirm_sessions(),
            _ => Rule::Guard.expected_sessions(),
        }
        .into();
        for ((prepared, drawn), mean) in sides.into_iter().zip(means) {
            for repeat in drawn as u32..mean.ceil() as u32 {
                Arc::clone(self).session(Arc::clone(prepared), repeat, false).await;
                let key = prepared.job.key(repeat);
                for (needs, key) in self.needs.iter().flat_map(|needs| [(needs, key), (needs, judge_key(key))]) {
                    lock(needs).missing.entry(key).and_modify(|need| need.weight = (mean - f64::from(repeat)).min(1.0));
                }
            }
        }
    }
}

/// Stands for the judge's call on a session that has no answer yet.
fn judge_key(session: Key) -> Key {
    Key::of(&("judge", session.hex()))
}

impl Runner {
    fn staleness(&self, job: &Job, last: &Last) -> Option<String> {
        let mut changed = job.parts_unlike(&last.parts);
        if job
            .host
            .version
            .get()
            .is_some_and(|version| version.as_ref().is_ok_and(|version| *version != last.cli_version))
        {
            changed.push("CLI version".to_owned());
        }
        if self.options.reuse == Reuse::Never {
            Some("reuse is off".to_owned())
        } else if !changed.is_empty() {
            Some(format!("{} changed", changed.join(", ")))
        } else if last.failed {
            Some("the last session was an error".to_owned())
        } else {
            self.has_expired(last.stored_ms)
                .then(|| format!("expired, at {}", humantime::format_duration(self.project.settings.reuse_for())))
        }
    }

    /// Starts no session. The scripted host is free, so it is left out.
    pub(crate) async fn plan(self: &Arc<Self>, tests: &[Test]) -> Plan {
        let billed = tests.iter().filter_map(|test| match &test.kind {
            TestKind::Cell(cell) if cell.host != SCRIPTED => Some(cell.clone()),
            _ => None,
        });
        let (mut plan, mut missing, mut stored) = (Plan::default(), HashMap::<Key, Need>::new(), HashSet::new());
        let look = |runner: Arc<Self>, (order, cell): (usize, crate::suite::Cell)| async move {
            let errand = runner.errand(true);
            let record = errand.cell(&cell, runner.runs(&cell)).await;
            let needs = errand.needs.as_ref().map(|needs| std::mem::take(&mut *lock(needs))).unwrap_or_default();
            let notes = std::mem::take(&mut *lock(&errand.notes));
            (order, cell.name(), record, needs, notes)
        };
        let mut cells = Vec::new();
        self.for_each(billed.enumerate(), look, |(order, test, record, mut needs, mut notes)| {
            let sessions = record.reference.iter().chain([&record.arm]).flat_map(|arm| &arm.sessions);
            let fault = sessions.filter_map(|session| session.fault.clone()).find(|fault| fault.message != PLANNED);
            let needed =
                needs.missing.values().filter(|need| need.role == Role::Agent).fold(0.0, |sum, need| sum + need.weight);
            plan.open_ended |=
                !matches!(record.runs, Runs::Fixed(_)) && !record.differs_in.is_empty() && !needs.missing.is_empty();
            notes.extend(record.arm.notes);
            cells.push((
                order,
                PlannedCell {
                    stale: needs.reasons.remove(&test),
                    test,
                    needed,
                    reusable: needs.stored.len(),
                    fault,
                    notes,
                    differs_in: record.differs_in,
                },
            ));
            stored.extend(needs.stored);
            for (key, need) in needs.missing {
                let known = missing.entry(key).or_insert_with(|| need.clone());
                (known.weight, known.usage) = (known.weight.max(need.weight), known.usage.or(need.usage));
            }
        })
        .await;
        cells.sort_by_key(|(order, _)| *order);
        (plan.cells, plan.reusable) = (cells.into_iter().map(|(_, cell)| cell).collect(), stored.len());
        for name in self.hosts.keys() {
            self.estimate(&mut plan, name, &missing.values().filter(|need| need.host == *name).collect::<Vec<_>>());
        }
        plan
    }

    /// The plan of a command that may run these tests and ask a model this often. A cell that cannot run is an error.
    pub(crate) async fn plan_at_most(self: &Arc<Self>, tests: &[Test], questions: u32) -> Result<Plan, Fault> {
        let (mut plan, host) = (self.plan(tests).await, self.model_host()?);
        if let Some(fault) = plan.cells.iter().find_map(|cell| cell.fault.clone()) {
            return Err(fault);
        }
        let (need, judge_calls) =
            (Need { role: Role::Judge, host: host.clone(), weight: 1.0, usage: None }, plan.judge_calls);
        self.estimate(&mut plan, &host, &vec![&need; questions as usize]);
        Ok(Plan { judge_calls, authoring_calls: questions.into(), at_most: plan.sessions > 0.0, ..plan })
    }

    /// Adds one host's needs. A cell with no past goes by the mean of those that have one.
    fn estimate(&self, plan: &mut Plan, host: &str, needs: &[&Need]) {
        let past: Vec<Usage> = needs.iter().filter_map(|need| need.usage).collect();
        let mean = |figure: fn(&Usage) -> Option<f64>| {
            let known: Vec<f64> = past.iter().filter_map(figure).collect();
            (!known.is_empty()).then(|| known.iter().sum::<f64>() / known.len() as f64)
        };
        let typical = mean(|usage| Some(usage.seconds)).map(|seconds| Usage {
            tokens: mean(|usage| usage.tokens),
            cost_usd: mean(|usage| usage.cost_usd),
            seconds,
        });
        let (mut seconds, mut longest) = (0.0, 0.0_f64);
        for need in needs {
            let (count, size) = match need.role {
                Role::Agent => (&mut plan.sessions, 1.0),
                Role::Judge => (&mut plan.judge_calls, SMALL_SESSION),
                Role::Canary => (&mut plan.canaries, SMALL_SESSION),
            };
            *count += need.weight;
            let (usage, share) = (need.usage.or(typical).unwrap_or(GUESS), need.weight * size);
            for (total, figure) in [(&mut plan.usage.tokens, usage.tokens), (&mut plan.usage.cost_usd, usage.cost_usd)]
            {
                *total = figure.map(|figure| total.unwrap_or(0.0) + figure * share).or(*total);
            }
            plan.known_cost_usd += need.usage.and_then(|usage| usage.cost_usd).unwrap_or(0.0) * share;
            (seconds, longest) = (seconds + usage.seconds * share, longest.max(usage.seconds * size));
        }
        plan.guessed |= typical.is_none() && !needs.is_empty();
        plan.hosts_without_cost.extend(typical.filter(|typical| typical.cost_usd.is_none()).map(|_| host.to_owned()));
        let at_once = self.hosts[host].host.concurrency().unwrap_or(usize::MAX).min(self.options.jobs).max(1);
        plan.usage.seconds = plan.usage.seconds.max(longest).max(seconds / at_once as f64);
    }

    /// Refuses a plan that is over a cap, counting what this process has already spent. A guessed cost refuses nothing.
    pub(crate) fn afford(&self, plan: &Plan) -> Result<(), Fault> {
        let spent = self.spent();
        let (sessions, cost) = (spent.sessions + plan.billed(), spent.cost_usd + plan.known_cost_usd);
        if sessions > self.max_sessions() {
            let message = format!(
                "this run {} {sessions} new sessions{}, and max_sessions is {}",
                if plan.at_most { "may need" } else { "expects to need" },
                if f64::from(plan.billed()) > plan.sessions.ceil() { " with its other calls" } else { "" },
                self.max_sessions()
            );
            let less = if plan.at_most { "ask for fewer rounds, strategies or runs" } else { "select fewer tests" };
            return Err(Fault::new(Cause::SpendCap, message).help(format!(
                "{less}, or raise the cap: `--max-sessions {sessions}` or SKILLTEST_MAX_SESSIONS={sessions}"
            )));
        }
        match self.max_cost_usd().filter(|cap| cost > *cap) {
            Some(cap) => Err(Fault::new(
                Cause::SpendCap,
                format!("this run expects to cost ${cost:.2}, and max_cost_usd is ${cap:.2}"),
            )
            .help("select fewer tests, or raise the cap with `--max-cost-usd` or SKILLTEST_MAX_COST_USD")),
            None => Ok(()),
        }
    }
}
