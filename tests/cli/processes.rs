//! However a session ends, its processes and its folder go with it.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::command_host::{CELL, RUN, project};
use crate::support::Project;

/// Starts children that ignore polite signals and hold stdout, and lists them in `~/pids` once they are all in place.
const BROOD: &str = r#"
stubborn='trap "" INT TERM HUP; echo $$ >>~/born; exec sleep 600'
: >~/born
sh -c "$stubborn" &
(sh -c "$stubborn" &)
if [ -d /proc/self ]; then (env -i HOME=$HOME setsid sh -c "$stubborn" >/dev/null 2>&1 &); else sh -c "$stubborn" & fi
until [ $(wc -l <~/born) -eq 3 ]; do sleep 0.01; done
mkdir -p "$TMPDIR/locked/in"; touch "$TMPDIR/locked/in/file"; chmod 0 "$TMPDIR/locked/in" "$TMPDIR/locked"
echo $$ >>~/born
echo $PPID >~/watchdog
echo '{"type":"read","path":"partial.md"}'
"#;
const READY: &str = "mv ~/born ~/pids";
const PRINTS_USAGE: &str = r#"trap 'echo "{\"type\":\"usage\",\"output\":7}"; exit' INT"#;
const HANG: &str = "while :; do sleep 1; done";
const ANSWER: &str = r#"echo '{"type":"answer","text":"done"}'"#;

fn brooding(scenario: &str, first: &str, last: &str) -> Project {
    project("events", &format!("{first}\n{BROOD}\n{READY}\n{last}"), &format!("expect: [says: done]\n{scenario}"))
}

#[track_caller]
fn eventually(mut holds: impl FnMut() -> bool) {
    let held = (0..3000).any(|_| {
        sleep(Duration::from_millis(10));
        holds()
    });
    assert!(held, "it did not happen within 30 s");
}

/// The harness, in a group of its own, once its agent is in place.
fn start(project: &Project) -> Child {
    let child = project.command(RUN).process_group(0).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    eventually(|| project.home().join("pids").exists());
    child
}

fn leftovers(project: &Project) -> Vec<String> {
    let ids = project.read(project.home().join("pids")) + &project.read(project.home().join("watchdog"));
    assert_eq!(ids.lines().count(), 5);
    let is_alive = |id: &&str| match fs::read_to_string(format!("/proc/{id}/stat")) {
        // An orphan stays a zombie where a container's first process collects none.
        Ok(stat) => !stat.contains(") Z "),
        Err(_) => rustix::process::test_kill_process(Pid::from_raw(id.parse().unwrap()).unwrap()).is_ok(),
    };
    let folders = fs::read_dir(project.tmp()).unwrap().map(|entry| entry.unwrap().path().display().to_string());
    ids.lines().filter(is_alive).map(str::to_owned).chain(folders).collect()
}

#[test]
fn a_normal_exit_leaves_nothing_and_spares_other_processes() {
    let project = brooding("", "", ANSWER);
    let mut bystander = project.program("sleep").arg("600").spawn().unwrap();
    let ran = project.skilltest(RUN);
    let left = leftovers(&project);
    let was_spared = bystander.try_wait().unwrap().is_none();
    bystander.kill().unwrap();
    bystander.wait().unwrap();
    ran.exits(0);
    assert_eq!(left, [""; 0]);
    assert!(was_spared);
}

#[test]
fn a_timeout_asks_first_and_keeps_the_output() {
    let project = brooding("timeout: 3s", PRINTS_USAGE, HANG);
    project.skilltest(RUN).exits(2).says("timeout");
    assert_eq!(leftovers(&project), [""; 0]);
    let trace = &project.session(CELL)["trace"];
    assert_eq!(trace["steps"][0]["act"]["read"]["path"], "partial.md");
    assert_eq!(trace["tokens"]["output"], 7);
}

#[test]
fn a_host_that_ignores_signals_is_killed() {
    let project = brooding("timeout: 3s", "trap '' INT TERM", HANG);
    project.skilltest(RUN).exits(2).says("timeout");
    assert_eq!(leftovers(&project), [""; 0]);
}

#[test]
fn ctrl_c_and_sigterm_end_the_session_politely() {
    for signal in [Signal::INT, Signal::TERM] {
        let project = brooding("", PRINTS_USAGE, HANG);
        let mut harness = start(&project);
        kill_process_group(Pid::from_child(&harness), signal).unwrap();
        assert_eq!(harness.wait().unwrap().code(), Some(2));
        assert_eq!(leftovers(&project), [""; 0]);
        let session = project.session(CELL);
        assert_eq!(session["fault"]["cause"], "interrupted");
        assert_eq!(session["trace"]["tokens"]["output"], 7);
    }
}

#[test]
fn a_second_ctrl_c_ends_the_harness_at_once() {
    let project = brooding("", "trap '' INT TERM", HANG);
    let mut harness = start(&project);
    eventually(|| {
        kill_process(Pid::from_child(&harness), Signal::INT).unwrap();
        harness.try_wait().unwrap().is_some()
    });
    assert_eq!(harness.wait().unwrap().code(), Some(130));
    eventually(|| leftovers(&project).is_empty());
}

#[test]
fn sigkill_of_the_harness_or_its_group_leaves_nothing() {
    for kill in [kill_process, kill_process_group] {
        let project = brooding("", "", HANG);
        let mut harness = start(&project);
        kill(Pid::from_child(&harness), Signal::KILL).unwrap();
        harness.wait().unwrap();
        eventually(|| leftovers(&project).is_empty());
    }
}

#[test]
fn a_killed_watchdog_is_an_error_and_the_harness_cleans_up() {
    let project = project("text", "echo $$ >~/pid; kill -9 $PPID; exec sleep 600", "expect: [says: done]");
    project.skilltest(RUN).exits(2).says("watchdog");
    assert_eq!(fs::read_dir(project.tmp()).unwrap().count(), 0);
    let id = project.read(project.home().join("pid"));
    eventually(|| {
        !project.exec(project.program("sh").args(["-c", &format!("ps -o stat= -p {id}")])).stdout.contains(['S', 'R'])
    });
}

#[test]
fn a_trigger_ends_the_session_early() {
    let script = format!("{BROOD}\n{READY}\necho '{{\"type\":\"skill\",\"name\":\"demo\"}}'\n{HANG}");
    let project = project("events", &script, "inject: native\ntimeout: 30s\nexpect: [triggers: true]");
    project.skilltest(RUN).exits(0);
    assert_eq!(leftovers(&project), [""; 0]);
}

#[test]
fn setup_is_supervised_too() {
    let project = project("text", "echo done", "timeout: 1s\nsetup: echo stuck; sleep 600\nexpect: [says: done]");
    project.skilltest(RUN).exits(2).says("`setup` timed out").says("stuck");
    assert_eq!(project.sessions(), 0);
}

#[test]
fn a_large_prompt_works_whether_or_not_the_host_reads_it() {
    // The second host fills its output pipes before it reads.
    let scripts = ["echo done", "head -c 300000 /dev/zero >&2; [ $(wc -c) -gt 300000 ] && echo done"];
    for script in scripts {
        let project = project("text", script, "expect: [says: done]");
        let scenario = project.read("evals/job.yaml").replace("Do it.", &"Do it. ".repeat(50_000));
        project.write("evals/job.yaml", &scenario).skilltest(RUN).exits(0);
    }
}

#[test]
fn output_through_a_slow_helper_is_not_lost() {
    project("text", "(sleep 0.02; echo done) &", "expect: [says: done]").skilltest(RUN).exits(0);
}

#[test]
fn endless_output_is_refused() {
    let project = project("text", "cat /dev/zero >&2", "expect: [says: done]");
    project.skilltest(RUN).exits(2).says("too large").says("256 MiB");
}

#[cfg(target_os = "linux")]
#[test]
#[expect(clippy::zombie_processes, reason = "`wait4` collects it")]
fn a_flood_of_output_takes_little_memory() {
    let one_line = "head -c 200000000 /dev/zero";
    let lines = |line: &str| format!("yes '{line}' | head -n 20000").replace("PAD", &"x".repeat(10_000));
    let cases = [
        ("text", one_line.to_owned(), 2),
        ("text", format!("{one_line} >&2; echo done"), 0),
        ("events", format!("{one_line}; echo; {ANSWER}"), 2),
        ("events", format!("{}; {ANSWER}", lines("log PAD")), 0),
        ("events", format!("{}; {ANSWER}", lines(r#"{"type":"read","path":"PAD"}"#)), 2),
    ];
    for (output, script, code) in cases {
        let project = project(output, &script, "expect: [says: done]");
        let harness = project.command(RUN).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        // SAFETY: both structs hold only integers, and the child is ours.
        let (status, usage) = unsafe {
            let (mut status, mut usage) = (0, std::mem::zeroed::<libc::rusage>());
            libc::wait4(harness.id().cast_signed(), &raw mut status, 0, &raw mut usage);
            (status, usage)
        };
        assert_eq!(libc::WEXITSTATUS(status), code, "{script:.60}");
        assert!((1..100 << 10).contains(&usage.ru_maxrss), "{} KiB for {script:.60}", usage.ru_maxrss);
        assert_eq!(project.session(CELL)["fault"]["cause"] == "too-large", code == 2, "{script:.60}");
    }
}
