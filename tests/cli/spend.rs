//! Consent, the plan, the caps, and errors that must not be paid for again and again.

use crate::support::Project;

const ANSWER: &str = r#"echo '{"type":"usage","input":900,"cached":100,"output":50,"cost_usd":0.4}'; echo '{"type":"answer","text":"done"}'"#;

fn project(agent: &str, runs: u32) -> Project {
    let project = Project::with_agent("events", agent);
    project.write(
        "evals/s.yaml",
        &format!("task: Go.\nruns: {runs}\narms: {{ only: }}\nexpect: [says: done]\nscript: [say: done]\n"),
    );
    project
}

fn fails_with(cause: &str) -> String {
    format!(r#"echo '{{"type":"error","cause":"{cause}","message":"no"}}'; exit 1"#)
}

#[test]
fn only_a_named_host_is_spent_on() {
    let project = project(ANSWER, 1);
    project.skilltest("run").exits(0).says("Not run: agent").says("say nothing about a skill");
    project.skilltest("plan --hosts agent").exits(0);
    project.skilltest("list --hosts agent").exits(0);
    assert_eq!((project.sessions(), project.cell("s::scripted::only")["tokens"].is_null()), (0, true));
    project.skilltest("run --hosts agent").exits(0).omits("scripted").says("Spent 1 new session, 1,050 tokens, $0.40");
    assert_eq!(
        project.cell("s::agent::only")["tokens"],
        serde_json::json!({"input": 900, "cached": 100, "output": 50, "total": 1050})
    );
}

#[test]
fn a_named_host_that_is_missing_is_an_error() {
    let project = project(ANSWER, 1);
    project
        .write(".config/skilltest.yaml", "hosts: { agent: { command: [no-such-agent] } }\n")
        .skilltest("run --hosts agent")
        .exits(2)
        .says("no-such-agent");
    assert_eq!(project.counts("s::agent::only"), [0, 0, 1]);
}

#[test]
fn the_judges_host_must_be_named_before_anything_is_spent() {
    let project = project(ANSWER, 1);
    project.append(".config/skilltest.yaml", "  critic: { command: [./agent.sh] }\njudge: { host: critic }\n");
    project
        .write("evals/s.yaml", "task: Go.\nexpect: [judge: Is polite.]\n")
        .skilltest("run --hosts agent")
        .exits(2)
        .says("add `critic`");
    project.skilltest("plan ::agent:: --hosts agent,critic").exits(0).says("1 new session, 1 judge call");
    assert_eq!(project.sessions(), 0);
}

#[test]
fn the_plan_guesses_until_there_are_past_sessions() {
    let project = project(ANSWER, 2);
    project.skilltest("plan --hosts agent").exits(0).says("2 new sessions; 0 reusable").says("a guess");
    project.skilltest("run --hosts agent").exits(0).says("Plan: 2 new sessions");
    project
        .skilltest("plan --hosts agent --runs 5")
        .exits(0)
        .says("3 new sessions; 2 reusable. About 3,150 tokens, $1.20")
        .says("from past sessions");
}

#[test]
fn a_run_over_the_cap_is_refused_before_any_spend() {
    let project = project(ANSWER, 41);
    project
        .skilltest("run --hosts agent --yes")
        .exits(2)
        .says("expects to need 41 new sessions")
        .says("--max-sessions 41");
    project.append(".config/skilltest.yaml", "max_sessions: 2\n").skilltest("run --hosts agent --runs 3").exits(2);
    assert_eq!(project.sessions(), 0);
    project.skilltest("run --hosts agent --runs 3 --max-sessions 3").exits(0);
    project.skilltest("run --hosts agent --runs 5").exits(0);
    project.skilltest("run --hosts agent --runs 7 --max-cost-usd 0.5").exits(2).says("expects to cost $0.80");
    assert_eq!(project.sessions(), 5);
}

#[test]
fn the_cost_cap_stops_a_run_whose_cost_was_not_known() {
    let project = project(ANSWER, 9);
    project.skilltest("run --hosts agent --max-cost-usd 1 --jobs 1").exits(2).says("has cost $1.20");
    assert_eq!((project.sessions(), project.counts("s::agent::only")), (3, [3, 0, 6]));
    let silent = self::project(r#"echo '{"type":"answer","text":"done"}'"#, 1);
    silent.skilltest("run --hosts agent --max-cost-usd 1").exits(0).says("max_cost_usd could not count 1");
}

#[test]
fn after_a_login_or_quota_error_nothing_more_starts_on_that_host() {
    for (cause, name) in [("login", "login failed"), ("quota", "quota used up")] {
        let project = project(&fails_with(cause), 6);
        project
            .skilltest("run --hosts agent --jobs 1")
            .exits(2)
            .says(name)
            .says("not started, after an earlier session");
        assert_eq!((project.sessions(), project.counts("s::agent::only")), (1, [0, 0, 6]));
    }
}

#[test]
fn a_rate_limit_is_retried_within_the_cap() {
    let project = project("", 1);
    project.append(
        "agent.sh",
        &format!(
            "[ $(wc -c < {}) -gt 2 ] || {{ {}; }}\n{ANSWER}\n",
            project.outside("sessions").display(),
            fails_with("rate_limit")
        ),
    );
    project.skilltest("run --hosts agent --max-sessions 1").exits(2).says("rate limit");
    project.skilltest("run --hosts agent").exits(0).says("Spent 2 new sessions");
    assert_eq!((project.sessions(), project.counts("s::agent::only")), (3, [1, 0, 0]));
}

#[test]
fn retries_are_bounded_and_a_timeout_gets_none() {
    let overloaded = project(&fails_with("overload"), 1);
    overloaded.skilltest("run --hosts agent").exits(2).says("provider overloaded");
    assert_eq!(overloaded.sessions(), 3);
    let hanging = project("sleep 60", 1);
    hanging
        .write("evals/s.yaml", "task: Go.\ntimeout: 2s\nexpect: [not: { says: x }]\n")
        .skilltest("run --hosts agent")
        .exits(2)
        .says("timeout");
    assert_eq!(hanging.sessions(), 1, "the two identical arms share the one error");
}

#[test]
fn errors_stay_out_of_the_pass_rate() {
    let project = project("", 10);
    project.append(
        "agent.sh",
        &format!("[ $(wc -c < {}) -le 6 ] || exit 1\n{ANSWER}\n", project.outside("sessions").display()),
    );
    project.skilltest("run --hosts agent --jobs 1").exits(2).says("6/6").says("4 errors");
    assert_eq!(project.cell("s::agent::only")["tokens"]["total"], 6300);
}

#[test]
fn a_hosts_concurrency_is_both_kept_and_used() {
    let project = project("", 6);
    let running = project.outside("running");
    // Each waits for a second one to start, so the run ends only if two do run at once.
    let wait = format!("while [ $(wc -c < {}) -lt 2 ]; do sleep 0.02; done", project.outside("sessions").display());
    project.append(
        "agent.sh",
        &format!(
            "mkdir -p {0}; touch {0}/$$; {wait}; sleep 0.1; ls {0} | wc -l >> {0}.log; rm {0}/$$\n{ANSWER}\n",
            running.display()
        ),
    );
    project.write(
        ".config/skilltest.yaml",
        "hosts: { agent: { command: [./agent.sh], output: events, concurrency: 2 } }\n",
    );
    project.append("evals/s.yaml", "timeout: 20s\n").skilltest("run --hosts agent").exits(0);
    assert_eq!(project.read(running.with_extension("log")).split_whitespace().max(), Some("2"));
}

/// Runs the binary on a terminal of its own, types `reply`, and gives all that the terminal showed.
fn on_a_terminal(project: &Project, args: &str, reply: &str) -> String {
    use std::io::{Read, Write};
    use std::os::fd::FromRawFd;
    let (mut ours, mut theirs) = (0, 0);
    let mut size = libc::winsize { ws_row: 40, ws_col: 160, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: openpty fills in two descriptors that nothing else owns.
    let [mut ours, theirs] = unsafe {
        assert_eq!(libc::openpty(&mut ours, &mut theirs, std::ptr::null_mut(), std::ptr::null_mut(), &raw mut size), 0);
        // A clone is closed on exec, so no other test's child holds the terminal open.
        [ours, theirs].map(|descriptor| std::fs::File::from_raw_fd(descriptor).try_clone().unwrap())
    };
    let terminal = || theirs.try_clone().unwrap();
    let mut run = project
        .command(args)
        .env("TERM", "xterm")
        .stdin(terminal())
        .stdout(terminal())
        .stderr(terminal())
        .spawn()
        .unwrap();
    drop(theirs);
    ours.write_all(reply.as_bytes()).unwrap();
    let mut shown = Vec::new();
    // Linux ends a terminal's output with an error.
    let _ = ours.read_to_end(&mut shown);
    run.wait().unwrap();
    String::from_utf8_lossy(&shown).into_owned()
}

#[test]
fn a_terminal_is_asked_first_and_sees_the_spend_as_it_runs() {
    let project = project(&format!("sleep 0.5; {ANSWER}"), 2);
    let declined = on_a_terminal(&project, "run --hosts agent", "\n");
    assert!(declined.contains("Go on?") && project.sessions() == 0, "{declined}");
    let accepted = on_a_terminal(&project, "run --hosts agent --jobs 1", "y\n");
    assert!(accepted.contains("0/1 tests, 1 new session, 1,050 tokens, $0.40"), "{accepted}");
    for args in ["run --hosts agent", "run --hosts agent --runs 3 --yes"] {
        assert!(!on_a_terminal(&project, args, "\n").contains("Go on?"), "{args}");
    }
    assert_eq!(project.sessions(), 3);
}

#[test]
fn naming_a_judge_that_is_not_among_the_hosts_adds_no_cells() {
    let project = Project::with_puppet();
    project.append(".config/skilltest.yaml", "judge: { host: claude }\n").puppet("s", "say right", "");
    project.skilltest("list --hosts agent,claude,codex").exits(0).says("s::codex::").omits("s::claude::");
}

#[test]
fn codexs_stderr_is_not_protocol() {
    let project = Project::new();
    let codex = r#"[ "$1" = --version ] && exec echo 0.1.0
        echo '{"type":"turn.failed","error":{"message":"401 Unauthorized"}}' >&2
        echo '{"type":"item.completed","item":{"type":"agent_message","text":"right"}}'
        echo '{"type":"turn.completed","usage":{"input_tokens":10,"output_tokens":5}}'"#;
    project.script("codex", codex).write(".config/skilltest.yaml", "hosts: { codex: { bin: ./codex, canary: false } }");
    project.write("evals/s.yaml", "task: Go.\narms: { only: }\nexpect: [says: right]\n");
    project.skilltest("run --hosts codex").exits(0);
}

#[test]
fn unknown_tokens_are_left_out_of_a_mean() {
    let project = Project::with_puppet();
    let first_only = format!("mkdir {} && use 700; say right", project.outside("once").display());
    project.puppet("s", &first_only, "arms: { only: }\nruns: 2").skilltest("run --hosts agent").exits(0).says(" 700 ");
    assert!(project.cell("s::agent::only")["tokens"].is_null());
}

#[test]
fn a_claude_session_whose_shell_had_no_sandbox_is_an_error() {
    let project = project("", 1);
    project.copy_bundled("tests/streams/claude");
    project.write(".config/skilltest.yaml", "hosts: { claude: { bin: ./replay.sh, canary: false } }\n");
    project.write("evals/s.yaml", "task: Go.\narms: { only: }\nexpect: [matches: .]\n");
    for (stream, code, text) in [
        ("read-only-answer", 0, "1 passed"),
        ("auth-401", 2, "login failed"),
        ("denied-write", 2, "without its sandbox"),
    ] {
        let stream = project.root().join(format!("tests/streams/claude/{stream}.jsonl"));
        project.script("replay.sh", &format!("[ \"$1\" = --version ] && echo 1.0.0 || cat {}", stream.display()));
        project.skilltest("run --hosts claude --reuse never").exits(code).says(text);
    }
}

#[test]
fn a_verdict_that_sessions_share_is_paid_for_and_counted_once() {
    let verdict =
        r#"{"type":"answer","text":"{\"verdicts\":[{\"criterion\":1,\"pass\":true,\"score\":9,\"reason\":\"x\"}]}"}"#;
    let project = project(&format!("{ANSWER}; [ -d .git ] || printf '%s\\n' '{verdict}'"), 1);
    project.write("evals/s.yaml", "task: Go.\nruns: 3\narms: { only: }\nexpect: [judge: Is done.]\n");
    project.skilltest("run --hosts agent").exits(0).says("judge: 1,050 tokens over 1 call,");
    assert_eq!(project.sessions(), 4);
}

#[test]
fn when_a_paid_session_cannot_be_kept_no_more_are_started() {
    let project = project("", 6);
    project.append("agent.sh", &format!("rm -r {}/.skilltest/sessions/*/*/*; {ANSWER}\n", project.root().display()));
    project.skilltest("run --hosts agent --jobs 1").exits(2).says("not started").says("Spent 1 new session");
    assert_eq!(project.sessions(), 1);
}
