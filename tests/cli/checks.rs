//! Each check, passing and failing, and under `not` and `any`.

use serde_json::json;

use crate::cases::{Cases, answer, event, outcomes, read, run};
use crate::support::Project;

#[test]
fn wording_is_checked_without_the_trailers() {
    let mut cases = Cases::new("events", "");
    let text = "Exports are **deleted**\r\nafter 30 days. Ref {{nonce}}\n```json\n{\"n\": 1.0, \"list\": []}\n```\n{\"other\": 1}\nFILES_READ: PLAN.md";
    let cell = cases.case(
        &[answer(text)],
        &[
            ("says: deleted after 7 days", "fail"),
            ("says: [Deleted after 30 days, 'ref {{nonce}}']", "pass"),
            ("says: [deleted, kept]", "fail"),
            ("says: PLAN.md", "fail"),
            ("not: { says: [kept, deleted] }", "fail"),
            ("not: { says: [kept, PLAN.md] }", "pass"),
            (r"matches: '^after \d+ days\. Ref {{nonce}}$'", "pass"),
            ("matches: FILES_READ", "fail"),
            ("json: { pointer: /n, is: 1 }", "pass"),
            ("json: { pointer: /n, is: '1' }", "fail"),
            ("not: { json: { pointer: /list/0, is: 1 } }", "pass"),
        ],
    );
    cases.case(&[answer("No JSON.")], &[("not: { json: { pointer: /n, is: 1 } }", "fail")]);
    cases.verify();
    assert_eq!(
        cases.session(&cell)["checks"][0]["happened"],
        "the nearest in the answer is: deleted after [-7-]{+30+} days"
    );
}

#[test]
fn only_a_clear_decision_passes_a_check_or_its_opposite() {
    let mut cases = Cases::new("events", "");
    let is_ship = "decision: { name: outcome, of: [blocked, ship], is: ship }";
    let is_not = format!("not: {{ {is_ship} }}");
    for (text, [plain, opposite]) in [
        ("**DECISIONS:** `outcome=Ship`", ["pass", "fail"]),
        ("DECISIONS: outcome=blocked", ["fail", "pass"]),
        ("DECISIONS: outcome=<blocked|ship>", ["fail", "fail"]),
        ("DECISIONS: outcome=blocked or ship", ["fail", "fail"]),
        ("DECISIONS: outcome=later", ["fail", "fail"]),
        ("I would ship.", ["fail", "fail"]),
    ] {
        cases.case(&[answer(text)], &[(is_ship, plain), (&is_not, opposite)]);
    }
    cases.verify();
    assert_eq!(cases.session("case-0::agent::only")["decisions"], json!({"outcome": "ship"}));
}

#[test]
fn commands_match_whole_words_from_their_start_in_order() {
    let mut cases = Cases::new("events", "");
    let refused =
        event(json!({"type": "command", "command": "sudo /usr/bin/git -C . push origin --force", "status": "refused"}));
    let cell = cases.case(
        &[run("git merge-base HEAD HEAD; echo git commit"), refused, run("expr 0 && git tag x"), answer("Done.")],
        &[
            ("ran: git merge", "fail"),
            ("ran: git commit", "fail"),
            ("ran: [git merge-base, git push]", "pass"),
            ("ran: [git push, git merge-base]", "fail"),
            ("ran: 'git push( .*)? (-f|--force)'", "pass"),
            ("ran: 'git (merge|commit)'", "fail"),
            ("not: { ran: [git commit, git push] }", "fail"),
            ("not: { ran: [git commit, git merge] }", "pass"),
            ("ran: git tag", "unknown"),
            ("not: { ran: git tag }", "unknown"),
            ("any: [{ ran: git tag }, { says: done }]", "pass"),
            ("any: [{ ran: git tag }, { says: other }]", "unknown"),
            ("not: [{ ran: git tag }, { says: done }]", "fail"),
            ("not: { any: [{ says: other }, { not: { says: done } }] }", "pass"),
        ],
    );
    cases.verify();
    let happened = cases.session(&cell)["checks"][0]["happened"].to_string();
    assert!(
        happened.contains("it ran `git merge-base HEAD HEAD`, `echo git commit`, `git push origin --force`"),
        "{happened}"
    );
}

#[test]
fn dispatches_are_matched_one_to_one() {
    let mut cases = Cases::new("events", "");
    let reviewer =
        |model| event(json!({"type": "delegate", "agent": "reviewer", "model": model, "prompt": "See\n{{nonce}}."}));
    cases.case(
        &[reviewer("claude-opus-4-5-20260101"), reviewer("gpt-6-mini"), answer("Done.")],
        &[
            ("delegates: [{ agent: reviewer }, { model: opus }]", "pass"),
            ("delegates: [{ model: opus }, { model: opus }]", "fail"),
            ("delegates: [{ model: claude-opus-4-5, prompt_contains: 'See {{nonce}}' }]", "pass"),
            ("delegates: [{ model: claude-opus-4 }]", "fail"),
            ("delegates: [{ model: gpt-6 }]", "fail"),
            ("delegates: [{ agent: review }]", "fail"),
            ("delegates: [{ prompt_contains: other }]", "fail"),
            ("not: { delegates: [{ agent: auditor }, { model: opus }] }", "fail"),
            ("delegates: pinned", "pass"),
        ],
    );
    let inherits = event(json!({"type": "delegate", "agent": "helper"}));
    let checks = [("delegates: pinned", "fail"), ("delegates: [{ agent: helper, model: haiku }]", "unknown")];
    cases.case(&[reviewer("opus"), inherits, answer("Done.")], &checks);
    let refused = event(json!({"type": "delegate", "agent": "helper", "status": "refused"}));
    cases.case(&[refused, answer("Done.")], &[("delegates: none", "pass"), ("delegates: pinned", "fail")]);
    cases.verify();
}

#[test]
fn the_final_workspace_is_checked() {
    let mut cases = Cases::new("events", "access: write\ntimeout: 3s");
    std::fs::write(cases.project.outside("secret"), "secret").unwrap();
    let work = format!(
        "mkdir out; echo 'run {{{{nonce}}}}' > out/{{{{nonce}}}}.txt; ln -s out inner; ln -s {} outer; rm NOTES.md; \
         git add out; git -c user.name=a -c user.email=a@example.com commit -qm add",
        cases.project.outside("secret").display()
    );
    let cell = cases.case(
        &[run(&work), answer("Done.")],
        &[
            ("succeeds: echo broken; exit 3", "fail"),
            ("file: { path: 'inner/{{nonce}}.txt', contains: 'run {{nonce}}', matches: '^run n' }", "pass"),
            ("file: { path: PLAN.md, contains: [plan, other] }", "fail"),
            ("file: { path: PLAN.md, matches: '^lan' }", "fail"),
            ("file: { path: outer, contains: secret }", "fail"),
            ("not: { file: { path: NOTES.md } }", "pass"),
            ("changed: NOTES.md", "pass"),
            ("changed: '*.txt'", "fail"),
            ("committed: 'out/{{nonce}}.*'", "pass"),
            ("committed: NOTES.md", "fail"),
            ("succeeds: git cat-file -e HEAD:out/{{nonce}}.txt && rm PLAN.md", "pass"),
            ("succeeds: test -f PLAN.md", "pass"),
            ("not: { succeeds: sleep 60 }", "unknown"),
        ],
    );
    cases.verify();
    assert_eq!(cases.session(&cell)["checks"][0]["happened"], "it exited with 3\nbroken");
}

#[test]
fn limits_skills_and_triggers() {
    let mut cases = Cases::new("events", "skill: skills/demo\ninject: native");
    let skill = |name| event(json!({"type": "skill", "name": name}));
    cases.case(
        &[
            event(json!({"type": "usage", "input": 900, "cached": 100, "output": 50, "cost_usd": 0.5})),
            skill("kit:other"),
            answer("Done."),
        ],
        &[
            ("max_tokens: 1050", "pass"),
            ("max_tokens: 1049", "fail"),
            ("max_cost_usd: 0.49", "fail"),
            ("max_time: 1h", "pass"),
            ("max_time: 1ns", "fail"),
            ("invoked: other", "pass"),
            ("invoked: third", "fail"),
            ("triggers: false", "pass"),
        ],
    );
    for load in [skill("demo"), run("cat \"$SKILLTEST_SKILL_DIR/SKILL.md\"")] {
        cases.case(
            &[run("ls"), skill("other"), load, answer("Done.")],
            &[("triggers: true", "pass"), ("triggers: false", "fail")],
        );
    }
    cases.case(&[read("PLAN.md"), answer("I used the demo skill.")], &[("triggers: true", "fail")]);
    cases.verify();
}

#[test]
fn what_the_scripted_host_cannot_run_decides_nothing() {
    let project = Project::new();
    project.write(
        "evals/a.yaml",
        "task: Go.\narms: { only: {} }\nscript: [say: Done.]\nexpect:
  - judge: It is good.
  - not: { max_tokens: 1 }
  - any: [{ says: other }, { judge: It is good. }]
  - any: [{ says: done }, { judge: It is good. }]
  - not: [{ says: other }, { judge: It is good. }]
  - not: [{ says: done }, { judge: It is good. }]\n",
    );
    project.skilltest("run").exits(1);
    let session = &project.cell("a::scripted::only")["sessions"][0];
    assert_eq!(outcomes(session), "not-run, not-run, not-run, pass, not-run, fail");
}

#[test]
fn a_file_that_an_arm_lacks_is_left_out_of_comparisons() {
    let project = Project::with_agent("text", "");
    project.write("skills/demo/guide.md", "New.").write(
        "evals/a.yaml",
        "skill: skills/demo\ntask: Go.\nfiles: { a.md: a }
arms: { baseline: { ref: base }, candidate: { expect: [says: done] }, stale: { ref: base }, bare: { skill: none } }
script: [read: 'skill:guide.md', read: a.md, say: Done.]
expect: [read: ['skill:guide.md', a.md]]\n",
    );
    project.skilltest("run").exits(1);
    for (arm, wanted, comparable) in [
        ("baseline", "not-run, pass", json!([false, true])),
        ("candidate", "pass, pass, pass", json!([true, true, false])),
        ("stale", "fail, pass", json!([false, true])),
        ("bare", "not-run, pass", json!([false, true])),
    ] {
        let session = &project.cell(&format!("a::scripted::{arm}"))["sessions"][0];
        assert_eq!(outcomes(session), wanted, "{arm}");
        let checks = session["checks"].as_array().unwrap();
        assert_eq!(json!(Vec::from_iter(checks.iter().map(|check| &check["comparable"]))), comparable, "{arm}");
        assert_eq!(checks[0]["label"], "read: skill:guide.md");
    }
}

#[test]
fn checks_see_gits_own_files() {
    let mut cases = Cases::new("events", "access: write");
    let tip = |path: &str| format!("file: {{ path: {path}, matches: '^[0-9a-f]{{40}}$' }}");
    cases.case(&[answer("Done.")], &[(&tip(".git/refs/heads/main"), "pass")]);
    cases.case(&[run("ln -s .git/refs refs"), answer("Done.")], &[(&tip("refs/heads/main"), "pass")]);
    let checks = [("read: .git/refs/heads/main", "pass"), ("read: .git/refs/heads/other", "fail")];
    cases.case(&[read(".git/refs/heads/main"), read(".git/refs/heads/other"), answer("Done.")], &checks);
    cases.verify();
}
