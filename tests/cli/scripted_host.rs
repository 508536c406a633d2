//! A script's steps really happen.

use serde_json::{Value, json};

use crate::support::Project;

const CELL: &str = "job::scripted::candidate";

fn project(scenario: &str) -> Project {
    let project = Project::with_agent("text", "exit 1");
    project.write(
        "evals/job.yaml",
        &format!("skill: skills/demo\ntask: Do it.\narms: {{ candidate: {{}} }}\n{scenario}\n"),
    );
    project
}

#[test]
fn steps_happen_in_order_and_record_how_they_ended() {
    let project = project(
        r#"
access: write
expect:
  - read: skill:SKILL.md
  - file: { path: "-a b/it's.txt", contains: "$(echo) `x` %s \\n '{{nonce}}'" }
  - committed: "**/*.txt"
  - says: last {{nonce}}
script:
  - read: skill:SKILL.md
  - read: -a b/it's.txt
  - write: { path: "-a b/it's.txt", text: "$(echo) `x` %s \\n '{{nonce}}'" }
  - read: -a b/it's.txt
  - run: cat; echo '{"type":"read","path":"noise"}'; exit 4
  - run: git add . && git commit -qm add
  - say: first
  - say: last {{nonce}}"#,
    );
    project.skilltest("run").exits(0);
    let trace = &project.session(CELL)["trace"];
    let endings: Vec<&Value> = trace["steps"].as_array().unwrap().iter().map(|step| &step["ending"]).collect();
    assert_eq!(endings, ["done", "failed", "done", "done", "failed", "done", "done"]);
    assert_eq!((&trace["tokens"], &trace["complete"]["reads"]), (&Value::Null, &json!(true)));
    assert_eq!(project.sessions(), 0);
}

#[test]
fn a_write_happens_in_a_read_only_scenario_too() {
    let project = project("expect: [not: { changed: '*' }]\nscript: [write: { path: new, text: x }, say: done]");
    project.skilltest("run").exits(1);
    assert_eq!(project.session(CELL)["changes"]["files"], json!(["new"]));
}

#[test]
fn a_write_cannot_leave_the_workspace() {
    let project = project("");
    let (head, outside) = (project.read("evals/job.yaml"), project.outside("escaped"));
    let link = format!("run: ln -s {} link", project.outside("").display());
    for path in ["a/../../../../escaped", outside.to_str().unwrap(), "link/escaped"] {
        let script = format!("expect: [says: done]\nscript: [{link}, write: {{ path: {path}, text: x }}, say: done]");
        project.write("evals/job.yaml", &format!("{head}{script}")).skilltest("run").exits(2).says("the script writes");
        assert!(!outside.exists());
    }
}

#[test]
fn a_delegate_takes_its_own_model_then_its_files_then_the_sessions() {
    let project = project(
        "agents: [pinned.md]\nexpect: [says: done]\nscript:
  - delegate: { agent: pinned, model: opus }
  - delegate: { agent: pinned }
  - delegate: { agent: other }
  - say: done",
    );
    project.write("pinned.md", "---\nmodel: haiku\n---\n").skilltest("run").exits(0);
    let session = project.session(CELL);
    let delegates = session["trace"]["steps"].as_array().unwrap().iter().map(|step| &step["act"]["delegate"]);
    let models: Value = delegates.map(|delegate| json!([delegate["model"], delegate["inherited_model"]])).collect();
    assert_eq!(models, json!([["opus", false], ["haiku", false], ["inherit", true]]));
}

#[test]
fn a_run_step_meets_the_shims() {
    let scenario = "shims: [{ match: gh pr, stdout: shimmed }]
expect: [ran: gh pr create, file: { path: out, contains: shimmed }]
script: [run: gh pr create >out, say: done]";
    project(scenario).skilltest("run").exits(0);
}
