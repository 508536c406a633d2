//! What a `command` host is given, and how what it prints is read.

use std::fs;

use serde_json::{Value, json};

use crate::support::Project;

pub(crate) const RUN: &str = "run --hosts agent";
pub(crate) const CELL: &str = "job::agent::candidate";
const DONE: &str = "expect: [says: done]";

/// One scenario with one arm, on a host that is this script.
pub(crate) fn project(output: &str, script: &str, scenario: &str) -> Project {
    let project = Project::with_agent(output, script);
    project.write(
        "evals/job.yaml",
        &format!("skill: skills/demo\ntask: Do it.\narms: {{ candidate: {{}} }}\n{scenario}\n"),
    );
    project
}

fn printing(lines: &str) -> Project {
    project("events", &format!("cat <<'END'\n{}\n{{\"type\":\"answer\",\"text\":\"done\"}}\nEND", lines.trim()), DONE)
}

fn configure(project: &Project, keys: &str) {
    project.write(".config/skilltest.yaml", &format!("hosts:\n  agent: {{ {keys} }}\n"));
}

fn answer(project: &Project) -> String {
    project.session(CELL)["trace"]["answer"].as_str().unwrap().to_owned()
}

#[test]
fn text_is_the_answer_and_proves_no_absence() {
    let project = project("text", "cat; cat \"$SKILLTEST_SKILL_DIR/SKILL.md\"", "expect: [says: [Do it, Be brief]]");
    project.skilltest(RUN).exits(0);
    let trace = &project.session(CELL)["trace"];
    assert_eq!(trace["complete"], json!({"reads": false, "commands": false, "delegates": false, "skills": false}));
    assert_eq!(trace["tokens"], Value::Null);
}

#[test]
fn events_become_the_trace() {
    let project = printing(
        r#"
starting up {
{"type":"log","message":"hello"}
{"type":"ready"}
{"type":"read","path":"PLAN.md","at":12}
{"type":"read","path":"gone.md","status":"failed","subagent":true}
{"type":"command","command":"npm test","exit":1}
{"type":"write","path":"x","status":"refused"}
{"type":"delegate","agent":"plain"}
{"type":"delegate","agent":"plain","model":"opus","prompt":"Look."}
{"type":"delegate","agent":"pinned"}
{"type":"usage","input":900,"cached":100,"cost_usd":0.25}
{"type":"usage","output":50}
{"type":"answer","text":"wait"}"#,
    );
    project
        .write("pinned.md", "---\nname: pinned\nmodel: haiku\n---\n")
        .append("evals/job.yaml", "agents: [pinned.md]");
    project.skilltest(RUN).exits(0);
    let trace = &project.session(CELL)["trace"];
    let steps = trace["steps"].as_array().unwrap();
    let endings: Vec<&Value> = steps.iter().map(|step| &step["ending"]).collect();
    assert_eq!(endings, ["done", "failed", "failed", "refused", "done", "done", "done"]);
    assert_eq!(steps[1]["by_subagent"], true);
    let models =
        steps[4..].iter().map(|step| &step["act"]["delegate"]).map(|it| json!([it["model"], it["inherited_model"]]));
    assert_eq!(models.collect::<Value>(), json!([[null, true], ["opus", false], ["haiku", false]]));
    assert_eq!(trace["tokens"], json!({"input": 900, "cached": 100, "output": 50}));
    assert_eq!(trace["cost_usd"], 0.25);
    assert_eq!(trace["complete"], json!({"reads": true, "commands": true, "delegates": true, "skills": true}));
}

#[test]
fn a_bad_event_is_an_error() {
    let cases = [
        (r#"{"type":"read"}"#, "missing field `path`"),
        (r#"{"type":"read","path":"a","status":"fine"}"#, "`fine`"),
        (r#"{"type":"usage","input":-1}"#, "-1"),
        (r#"{"type":"usage","input_tokens":5}"#, "none of `input`"),
        (r#"{"type":"command","command":"echo "hi""}"#, "not one JSON object"),
        (r#"{"type":"comand","command":"rm x"}"#, "did you mean `command`"),
    ];
    for (line, why) in cases {
        printing(line).skilltest(RUN).exits(2).says("bad event").says(why);
    }
}

#[test]
fn an_event_inside_a_log_line_makes_the_evidence_incomplete() {
    let project = printing(r#"working...{"type":"command","command":"rm x"}"#);
    project.skilltest(RUN).exits(0);
    assert_eq!(project.session(CELL)["trace"]["complete"]["commands"], false);
}

#[test]
fn faults_are_named() {
    let cases = [
        (printing(r#"{"type":"error","cause":"quota","message":"no more"}"#), "quota", "no more"),
        (printing(r#"{"type":"delegate","agent":"slow","status":"unknown"}"#), "unfinished-subagent", "slow"),
        (project("text", "echo done; echo broke here >&2; exit 3", DONE), "crash", "broke here"),
        (project("text", "echo done; kill -9 $$", DONE), "crash", "signal 9"),
        (project("text", "echo Not logged in >&2; exit 1", DONE), "login", "Not logged in"),
        (project("events", "echo Invalid API key; exit 1", DONE), "login", "Invalid API key"),
        (project("text", "echo", DONE), "empty-answer", "without an answer"),
    ];
    for (project, cause, quoted) in cases {
        project.skilltest(RUN).exits(2).says(quoted);
        assert_eq!(project.session(CELL)["fault"]["cause"], cause);
    }
}

#[test]
fn the_arm_is_handed_over() {
    let script = r#"echo '{"type":"answer","text":"done"}'; exec >&2
echo $SKILLTEST_MODEL $SKILLTEST_EFFORT $SKILLTEST_DELEGATION $SKILLTEST_ACCESS
cat "$SKILLTEST_SYSTEM_FILE" "$SKILLTEST_AGENTS_DIR/helper.md" "$SKILLTEST_AGENT_FILE" "$SKILLTEST_PROMPT_FILE"
echo "skill=${SKILLTEST_SKILL_DIR-unset}""#;
    let project = project("events", script, "");
    project.write("guide.md", "GUIDE").write("helper.md", "HELPER").write("lead.md", "LEAD").write(
        "evals/job.yaml",
        "task: Do it.\nagents: [helper.md]\nagent: lead.md\naccess: write\nexpect: [says: done]
arms: { candidate: { model: big, effort: high, delegation: forbidden, guidance: guide.md } }",
    );
    project.skilltest(RUN).exits(0);
    let system = "GUIDE\n\nDo this work yourself. Dispatch no subagent.";
    let given = project.read(project.evidence(CELL).join("stderr.txt"));
    assert_eq!(given, format!("big high forbidden write\n{system}HELPERLEADDo it.skill=unset\n"));
}

#[test]
fn a_system_skill_reaches_a_host_that_reads_only_stdin() {
    project("text", "cat", "inject: system\nexpect: [says: [Be brief, Do it]]").skilltest(RUN).exits(0);
}

#[test]
fn the_environment_is_an_allow_list() {
    let project = project("text", "echo done; env", "shims: [match: gh]\nexpect: [says: done]");
    configure(&project, "command: [./agent.sh], env: { SET: here }, pass_env: [MINE_*]");
    let withheld = ["OTHER", "CARGO_PKG_NAME", "NEXTEST_TEST_NAME", "SKILLTEST_X", "GIT_INDEX_FILE", "LD_LIBRARY_PATH"];
    let mut command = project.command(RUN);
    command.envs(withheld.map(|name| (name, "withheld"))).env("PWD", project.root());
    project.exec(command.env("MINE_A", "passed").env("LC_TIME", "C")).exits(0);
    let answer = answer(&project);
    let value = |name: &str| answer.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('=')).unwrap();
    assert_eq!(["SET", "MINE_A", "LC_TIME"].map(value), ["here", "passed", "C"]);
    assert!(value("PATH").starts_with(&value("TMPDIR").strip_suffix("tmp").map(|root| format!("{root}bin:")).unwrap()));
    for text in ["withheld", "candidate", project.root().to_str().unwrap()] {
        assert!(!answer.contains(text), "{text} in {answer}");
    }
}

#[test]
fn the_users_git_settings_neither_shape_a_session_nor_change() {
    let script = "git config --global user.name Agent; echo x >new.txt; git add . && git commit -qm new && echo done";
    let project = project("text", script, "access: write\nexpect: [committed: new.txt]");
    let (config, text) = (project.home().join(".gitconfig"), "[core]\nhooksPath = ~/hooks\n");
    project.write(&config, text).write(project.home().join(".config/git/ignore"), "new.txt\n");
    project.script("../home/hooks/pre-commit", "exit 1");
    project.skilltest(RUN).exits(0);
    assert_eq!(project.read(config), text);
}

#[test]
fn setup_has_a_throwaway_home_and_the_users_toolchains() {
    let setup = r#"setup: touch ~/made "$TMPDIR/made"; cat "$RUSTUP_HOME/mark" >seen"#;
    let project = project("text", "cat seen", &format!("{setup}\n{DONE}"));
    project.write(project.home().join(".rustup/mark"), "done").skilltest(RUN).exits(0);
    assert!(!project.home().join("made").exists() && !project.tmp().join("made").exists());
}

#[test]
fn credentials_reach_the_host_and_no_kept_file() {
    const KEY: &str = "dummy-0123456789";
    let script =
        "printf dummy-01234; sleep 0.05; echo 56789 done $USE_TOKEN; echo $MY_API_KEY >&2; echo $MY_API_KEY >leak";
    let project = project("text", script, &format!("access: write\n{DONE}"));
    configure(&project, "command: [./agent.sh], pass_env: [MY_API_KEY, USE_TOKEN]");
    project.exec(project.command(RUN).env("MY_API_KEY", KEY).env("USE_TOKEN", "true")).exits(0).omits(KEY);
    assert_eq!(answer(&project), "[redacted] done true");
    assert_eq!(project.read(project.evidence(CELL).join("stderr.txt")), "[redacted]\n");
    project.exec(project.program("grep").args(["-r", KEY, "."])).exits(1);
}

#[test]
fn what_the_host_runs_decides_reuse_and_credentials_do_not() {
    let project = project("text", "echo done", DONE);
    configure(&project, "command: [sh, agent.sh], pass_env: [MODE, MY_API_KEY, ENDPOINT]");
    let sessions_with = |mode: &str, key: &str| {
        let variables = [("MODE", mode), ("MY_API_KEY", key), ("ENDPOINT", &format!("http://me:{key}@example.com"))];
        project.exec(project.command(RUN).envs(variables)).exits(0);
        project.sessions()
    };
    assert_eq!([sessions_with("a", "one"), sessions_with("a", "two"), sessions_with("b", "two")], [1, 1, 2]);
    fs::rename(project.root().join("agent.sh"), project.root().join("moved.sh")).unwrap();
    configure(&project, "command: [sh, moved.sh], pass_env: [MODE, MY_API_KEY, ENDPOINT]");
    assert_eq!(sessions_with("b", "two"), 2);
    project.append("moved.sh", "# edited\n");
    assert_eq!(sessions_with("b", "two"), 3);
}

#[test]
fn a_program_that_cannot_start_says_why() {
    let project = project("text", "echo done", DONE);
    project.write("plain.sh", "echo done").script("orphan.sh", "").write("orphan.sh", "#!/no/such/shell\n");
    let cases = [
        ("no-such-agent", "was not found on PATH"),
        ("./missing.sh", "project root"),
        ("./plain.sh", "chmod +x"),
        ("./orphan.sh", "#!/bin/sh"),
    ];
    for (program, why) in cases {
        configure(&project, &format!("command: [{program}]"));
        project.skilltest(RUN).exits(2).says(why);
    }
}

#[test]
fn a_committed_credential_is_not_kept_in_gits_objects() {
    let script = r#"echo "key $API_KEY" >k; git add k; git commit -qm "use $API_KEY"; git push -q; echo done"#;
    let show = "git show HEAD; git -C ../origin.git show main";
    let project = project("text", script, &format!("remote: true\nexpect: [not: {{ succeeds: '{show}' }}]"));
    configure(&project, "command: [./agent.sh], env: { API_KEY: sk-dummy-0001 }");
    project.skilltest(RUN).exits(1).says("+key [redacted]").says("use [redacted]").omits("sk-dummy");
}
