//! Real nextest at `-j 32` on one store, under kills, hangs and rate limits, and then a rerun.
//! `STRESS_CELLS` sets the size, and `STRESS_SEED` the faults. No assertion depends on when a kill lands.
#![cfg(target_os = "linux")]

mod support;

use std::collections::HashSet;
use std::fs::{self, File};
use std::process::Child;
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions};
use support::Project;

struct Stress {
    project: Project,
    random: Rng,
    /// The test processes that were killed.
    killed: HashSet<String>,
}

/// What is done to a run once a few sessions have started. Tests are killed one at a time, after every few.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Harm {
    None,
    KillTests,
    KillAll,
    CtrlC,
}

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

fn signal(id: &str, signal: Signal) {
    // It may have just ended.
    let _ = process::kill_process(Pid::from_raw(id.parse().unwrap()).unwrap(), signal);
}

impl Stress {
    fn tests_of(&self, nextest: &Child) -> Vec<String> {
        let found = self.project.exec(self.project.program("pgrep").args(["-P", &nextest.id().to_string()]));
        found.stdout.lines().map(Into::into).collect()
    }

    /// Gives the exit code, the sessions that started and the output.
    fn run(&mut self, harm: Harm, cap: usize, every: usize) -> (Option<i32>, usize, String) {
        let (before, output) = (self.project.sessions(), self.project.outside("output"));
        let mut command = self.project.cargo("nextest run -j32");
        command.env("SKILLTEST_HOSTS", "agent").env("SKILLTEST_MAX_SESSIONS", cap.to_string());
        let mut nextest = command.stderr(File::create(&output).unwrap()).spawn().unwrap();
        let (id, mut due) = (nextest.id().to_string(), before + every);
        let status = loop {
            if let Some(status) = nextest.try_wait().unwrap() {
                break status;
            }
            sleep(Duration::from_millis(self.random.u64(1..20)));
            if self.project.sessions() < due {
                continue;
            }
            due = if harm == Harm::KillTests { due + every } else { usize::MAX };
            let victims = match harm {
                Harm::None => Vec::new(),
                Harm::KillTests => Vec::from_iter(self.random.fork().choice(self.tests_of(&nextest))),
                Harm::KillAll => {
                    signal(&id, Signal::STOP);
                    [self.tests_of(&nextest), vec![id.clone()]].concat()
                }
                Harm::CtrlC => {
                    signal(&id, Signal::INT);
                    Vec::new()
                }
            };
            victims.iter().for_each(|victim| signal(victim, Signal::KILL));
            self.killed.extend(victims);
        };
        self.assert_nothing_is_left(harm);
        let started = self.project.sessions() - before;
        println!("{harm:?}: {started} sessions started, {} finished so far", self.finished().len());
        assert!(started <= cap, "{started} sessions started under a cap of {cap}");
        (status.code(), started, self.project.read(output))
    }

    /// Every orphan becomes this process's child, so none is left once it has no children.
    fn assert_nothing_is_left(&self, harm: Harm) {
        let is_alone = (0..3000).any(|_| {
            sleep(Duration::from_millis(10));
            let mut waits = std::iter::repeat_with(|| process::wait(WaitOptions::NOHANG));
            matches!(waits.find(|waited| !matches!(waited, Ok(Some(_)))), Some(Err(Errno::CHILD)))
        });
        assert!(is_alone, "a process is left after {harm:?}");
        let folders: Vec<_> = fs::read_dir(self.project.tmp()).unwrap().map(|entry| entry.unwrap().path()).collect();
        assert!(folders.is_empty(), "left after {harm:?}: {folders:?}");
    }

    /// The deck and the agent's process of each stored session that has an answer, and whether it is no error.
    fn stored(&self) -> Vec<(String, String, bool)> {
        let files = walkdir::WalkDir::new(self.project.root().join(".skilltest/sessions")).into_iter().flatten();
        let stored = |file: walkdir::DirEntry| {
            let head: serde_json::Value = serde_json::from_str(&self.project.read(file.path())).unwrap();
            let mut words = head["session"]["trace"]["answer"].as_str()?.split(' ').skip(1);
            Some((words.next()?.to_owned(), words.next()?.to_owned(), head["session"]["fault"].is_null()))
        };
        files.filter(|file| file.file_name() == "session.json").filter_map(stored).collect()
    }

    /// The decks that need no further session. It fails if an answer was lost, or paid for again.
    fn finished(&self) -> HashSet<String> {
        let (stored, log) = (self.stored(), self.project.read(self.project.home().join("log")));
        for end in log.lines().filter_map(|line| line.strip_prefix("end ")) {
            // An answer cannot outlive a test that is killed before it has measured the workspace.
            if let [deck, agent, test] = Vec::from_iter(end.split_whitespace())[..]
                && !self.was_killed(test)
            {
                assert!(stored.iter().any(|entry| entry.0 == deck && entry.1 == agent), "lost: {end}");
            }
        }
        let paid_once = |(deck, agent, _): (String, String, bool)| {
            let (_, later) = log.split_once(&format!("end {deck} {agent} ")).unwrap();
            assert!(!later.contains(&format!("start {deck} ")), "{deck} was paid for again");
            deck
        };
        stored.into_iter().filter(|(.., is_good)| *is_good).map(paid_once).collect()
    }

    /// The watchdog of a killed test has this process for its parent.
    fn was_killed(&self, test: &str) -> bool {
        self.killed.contains(test) || test == std::process::id().to_string()
    }
}

#[test]
fn no_session_is_lost_paid_twice_or_past_the_cap_and_nothing_is_left() {
    let (cells, mut random) = (setting("STRESS_CELLS", 48), Rng::with_seed(setting("STRESS_SEED", 1) as u64));
    let project = Project::with_decks();
    project.package("stress").write(project.home().join("log"), "");
    project.exec(&mut project.cargo("test --no-run")).exits(0);
    process::set_child_subreaper(Some(process::getpid())).unwrap();

    // In every fourth scenario the arms are the same, so two processes want one session.
    let (scenarios, twins) = (cells / 2, "arms: { one: , other: }");
    let sessions = cells - scenarios.div_ceil(4);
    let deal = |random: &mut Rng, fates: &[&'static str], project: &Project| {
        for n in 0..scenarios {
            let decks = [(); 2].map(|()| vec![random.choice(fates).copied().unwrap(), "slow"]);
            let timeout = if decks.concat().contains(&"hang") { "timeout: 1s" } else { "" };
            project.deal(&format!("s{n}"), decks, &format!("{timeout}\n{}", if n % 4 == 0 { twins } else { "" }));
        }
    };
    let mut stress = Stress { project, random: random.fork(), killed: HashSet::new() };
    let fates = ["pass", "slow", "slow", "crash", "hang", "limit"];
    let rounds = [(Harm::KillTests, cells / 3, 4), (Harm::KillAll, cells, cells / 3), (Harm::CtrlC, cells, cells / 6)];
    for (harm, cap, every) in rounds {
        deal(&mut random, &fates, &stress.project);
        let (.., output) = stress.run(harm, cap, every);
        assert!(cap == cells || output.contains("its max_sessions"), "{output}");
    }

    deal(&mut random, &["pass"], &stress.project);
    for needed in [sessions - stress.finished().len(), 0] {
        let (code, started, output) = stress.run(Harm::None, needed, cells);
        assert_eq!((code, started), (Some(0), needed), "{output}");
        assert!(output.contains(&format!("{cells} tests: {cells} passed")), "{output}");
    }
    assert_eq!(stress.finished().len(), sessions);
}
