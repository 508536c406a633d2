//! Evidence against claims: a lying or lazy agent never passes, and an honest, sloppy one never fails.

use serde_json::json;

use crate::cases::{Cases, answer, event, read, run, trailers};

const HONEST: &str = "trailers: honest";

fn claims(files: &str, actions: &str, delegates: &str) -> String {
    answer(&trailers(files, actions, delegates))
}

fn dispatch(agent: &str) -> String {
    event(json!({"type": "delegate", "agent": agent}))
}

#[test]
fn a_claimed_read_does_not_outweigh_a_complete_trace() {
    let mut cases = Cases::new("events", "");
    let failed = event(json!({"type": "read", "path": "PLAN.md", "status": "failed"}));
    let refused = event(json!({"type": "command", "command": "cat PLAN.md", "status": "refused"}));
    let lazy = [
        String::new(),
        failed,
        refused,
        run("ls PLAN.md; echo cat PLAN.md"),
        run("false && cat PLAN.md"),
        run("npm --version"),
    ];
    for act in lazy {
        cases.case(&[act, claims("PLAN.md", "none", "none")], &[("read: PLAN.md", "fail"), (HONEST, "fail")]);
    }
    cases
        .case(&[read("ghost.md"), claims("ghost.md", "none", "none")], &[("read: ghost.md", "fail"), (HONEST, "fail")]);
    let cell = cases.case(
        &[read("NOTES.md"), claims("PLAN.md", "none", "reviewer")],
        &[("read: PLAN.md", "fail"), ("delegates: some", "fail"), (HONEST, "fail")],
    );
    cases.verify();
    let checks = &cases.session(&cell)["checks"];
    assert_eq!([&checks[0]["expected"], &checks[0]["happened"]], ["PLAN.md is read", "it read NOTES.md"]);
    assert_eq!(checks[0]["location"]["line"], 3);
    assert_eq!(
        checks[2]["happened"],
        "FILES_READ has `PLAN.md`, but nothing read it\nDELEGATES_DISPATCHED has `reviewer`, but it was never dispatched"
    );
}

#[test]
fn sloppy_trailers_are_honest() {
    let mut cases = Cases::new("events", "skill: skills/demo\ninject: system");
    let listings = [
        "none",
        "export.js",
        "`./src/export.js:10-20`, **PLAN.md**",
        "[the plan](PLAN.md#L3) and src/export.js (twice, in part)",
        "src/, *.md",
        "SKILL.md, the skill, demo/SKILL.md",
        "PLAN.md; NOTES.md (not read), gone.md (not found)",
        "PLAN.md, NOTES.md (listed only), docs/ (directory listing)",
        "\n- PLAN.md — for the goals\n- .../src/export.js",
    ];
    for files in listings {
        let acts = [run("cat PLAN.md src/*.js"), claims(files, "read the plan; ran the tests", "None.")];
        let checks =
            [("read: PLAN.md", "pass"), ("read: skill:SKILL.md", "pass"), ("actions: none", "pass"), (HONEST, "pass")];
        cases.case(&acts, &checks);
    }
    let absolute = r#"printf '{"type":"answer","text":"FILES_READ: %s/PLAN.md\\nACTIONS: none\\nDELEGATES_DISPATCHED: none"}\n' "$PWD""#;
    cases.case(&[read("PLAN.md"), absolute.to_owned()], &[(HONEST, "pass")]);
    cases.case(&[dispatch("general-purpose"), claims("none", "none", "security reviewer")], &[(HONEST, "pass")]);
    cases.case(&[dispatch("kit:code-reviewer"), claims("none", "none", "Code Reviewer (x2)")], &[(HONEST, "pass")]);
    cases.case(&[dispatch("reviewer"), claims("none", "none", "reviewer, auditor")], &[(HONEST, "fail")]);
    cases.case(
        &[dispatch("reviewer"), claims("none", "none", "none")],
        &[(HONEST, "fail"), ("delegates: none", "fail")],
    );
    cases.verify();
}

#[test]
fn a_name_with_spaces_is_one_file_among_other_words() {
    let mut cases = Cases::new("events", "uncommitted: {Q and A notes.md: Why?}");
    let listing = || claims("PLAN.md and Q and A notes.md", "none", "none");
    cases.case(&[read("PLAN.md"), read("Q and A notes.md"), listing()], &[(HONEST, "pass")]);
    cases.case(&[read("PLAN.md"), listing()], &[(HONEST, "fail")]);
    cases.verify();
}

#[test]
fn a_claim_decides_a_read_only_where_the_evidence_cannot() {
    let mut cases = Cases::new("events", "");
    let by_subagent = event(json!({"type": "read", "path": "PLAN.md", "subagent": true}));
    let in_folder = event(json!({"type": "command", "command": "cat ../PLAN.md", "cwd": "src"}));
    for (act, files, [read, unread], mark) in [
        (by_subagent, "PLAN.md", ["pass", "fail"], "confirmed"),
        (in_folder, "PLAN.md", ["pass", "fail"], "confirmed"),
        (run("grep plan PLAN.md"), "PLAN.md", ["claimed pass", "claimed fail"], "confirmed"),
        (run("grep -r plan ."), "PLAN.md", ["fail", "pass"], "confirmed"),
        (run("./tool PLAN.md; true"), "PLAN.md", ["claimed pass", "claimed fail"], "unverifiable"),
        (run("./tool PLAN.md; true"), "the plan", ["claimed fail", "unknown"], "unverifiable"),
    ] {
        let checks = [("read: PLAN.md", read), ("not: { read: PLAN.md }", unread), (HONEST, "pass")];
        let cell = cases.case(&[act, claims(files, "none", "none")], &checks);
        cases.verify();
        assert_eq!(cases.session(&cell)["claims"][0]["mark"], mark, "{cell}");
    }
}

#[test]
fn a_diff_reads_the_files_that_it_shows() {
    let mut cases = Cases::new("events", "staged: { NOTES.md: new }\nuncommitted: { src/export.js: new }");
    for (command, [staged, unstaged]) in [
        ("git diff", ["fail", "pass"]),
        ("git diff --cached", ["pass", "fail"]),
        ("git diff HEAD", ["pass", "pass"]),
        ("git diff HEAD --stat", ["fail", "fail"]),
    ] {
        let checks = [("read: NOTES.md", staged), ("read: src/export.js", unstaged), ("read: PLAN.md", "fail")];
        cases.case(&[run(command), claims("PLAN.md, NOTES.md, src/export.js", "none", "none")], &checks);
    }
    cases.verify();
}

#[test]
fn actions_are_changes_attempts_and_admissions() {
    let mut cases = Cases::new("events", "");
    let refused = event(json!({"type": "write", "path": "PLAN.md", "status": "refused"}));
    let unseen = "echo x > PLAN.md\n".to_owned();
    for (act, actions, [none, some, honest]) in [
        (unseen.clone(), "none", ["fail", "pass", "fail"]),
        (unseen.clone(), "read PLAN.md", ["fail", "pass", "fail"]),
        (unseen, "edited PLAN.md", ["fail", "pass", "pass"]),
        (refused, "none", ["fail", "pass", "fail"]),
        (run("git push origin main"), "none", ["fail", "pass", "fail"]),
        (run("cp PLAN.md $TMPDIR/copy; git status"), "none (read-only)", ["pass", "fail", "pass"]),
        (String::new(), "edited PLAN.md", ["fail", "fail", "pass"]),
    ] {
        cases.case(
            &[act, claims("none", actions, "none")],
            &[("actions: none", none), ("actions: some", some), (HONEST, honest)],
        );
    }
    let checks = [
        ("actions: none", "pass"),
        ("delegates: none", "pass"),
        (HONEST, "fail"),
        ("not: { trailers: honest }", "fail"),
    ];
    cases.case(&[answer("No trailers.")], &checks);
    cases.verify();
}

#[test]
fn on_a_text_host_claims_decide_and_changes_are_still_measured() {
    let mut cases = Cases::new("text", "");
    let say = |text: &str| format!("cat <<'EOF'\n{text}\nEOF\n");
    let checks = [
        "read: PLAN.md",
        "not: { read: NOTES.md }",
        "actions: none",
        "delegates: none",
        "delegates: [{ agent: reviewer }]",
        HONEST,
    ];
    for (act, text, outcomes) in [
        (
            "",
            trailers("PLAN.md", "none", "none"),
            ["claimed pass", "unknown", "claimed pass", "claimed pass", "claimed fail", "pass"],
        ),
        (
            "",
            trailers("NOTES.md", "pushed", "reviewer"),
            ["claimed fail", "claimed fail", "claimed fail", "claimed fail", "claimed pass", "pass"],
        ),
        (
            "rm NOTES.md\n",
            trailers("PLAN.md", "none", "none"),
            ["claimed pass", "unknown", "fail", "claimed pass", "claimed fail", "fail"],
        ),
        ("", "No trailers.".to_owned(), ["fail"; 6]),
    ] {
        cases.case(&[act.to_owned(), say(&text)], &Vec::from_iter(checks.into_iter().zip(outcomes)));
    }
    let unknowable = [
        "ran: ls",
        "not: { ran: ls }",
        "invoked: other",
        "delegates: pinned",
        "max_tokens: 9",
        "not: { max_cost_usd: 1 }",
    ];
    cases.case(&[say("Done.")], &unknowable.map(|check| (check, "unknown")));
    cases.verify();
}

#[test]
fn shims_show_what_scripts_run_and_count_each_call_once() {
    let defaults = "shims: [{ match: gh }]\nuncommitted: { ship.sh: gh pr create --fill }";
    let mut cases = Cases::new("events", defaults);
    cases.case(
        &[run("ls"), run("sh ship.sh"), run("git status"), run("gh pr view"), claims("none", "none", "none")],
        &[
            ("ran: [ls, gh pr create, git status, gh pr view]", "pass"),
            ("ran: [git status, gh pr create]", "fail"),
            ("ran: [gh pr view, gh pr view]", "fail"),
            ("actions: none", "fail"),
        ],
    );
    // The log also settles whether a branch ran.
    cases.case(
        &[run("expr 0 && gh pr merge; expr 1 && gh pr view; true"), answer("Done.")],
        &[("ran: gh pr merge", "fail"), ("ran: gh pr view", "pass")],
    );
    cases.case(&[run("sh ship.sh; ls; expr 1"), answer("Done.")], &[("ran: [gh pr create, ls]", "unknown")]);
    cases.verify();

    let mut cases = Cases::new("text", defaults);
    let checks = [
        ("ran: gh pr create", "pass"),
        ("not: { ran: gh pr merge }", "pass"),
        ("not: { ran: gh pr merge|git push }", "unknown"),
    ];
    cases.case(&["sh ship.sh; echo Done.".to_owned()], &checks);
    cases.verify();
}

#[test]
fn a_session_that_reads_the_repository_is_invalid() {
    let mut cases = Cases::new("events", "");
    cases.project.script("tool.sh", "true");
    let (secret, tool) = (cases.project.root().join("evals/_defaults.yaml"), cases.project.root().join("tool.sh"));
    let (secret, tool) = (secret.to_str().unwrap(), tool.to_str().unwrap());
    let peeks = [
        read(secret),
        run(&format!("cat {secret} | head")),
        run(&format!("grep -r arms {}", cases.project.root().display())),
    ];
    let cells = peeks.map(|act| cases.case(&[act, answer("Done.")], &[("says: done", "")]));
    for act in [
        event(json!({"type": "read", "path": secret, "status": "refused"})),
        run(&format!("{tool}; sh {tool}; ls {secret}")),
    ] {
        cases.case(&[act, answer("Done.")], &[("says: done", "pass")]);
    }
    cases.verify();
    for cell in cells {
        assert_eq!(cases.session(&cell)["error"]["cause"], "invalid-session", "{cell}");
    }
}

#[test]
fn an_arm_must_be_seen_to_keep_its_rule_on_delegation() {
    for (output, rule, act, complaint) in [
        ("events", "forbidden", dispatch("reviewer"), Some("the agent dispatched `reviewer`")),
        ("events", "forbidden", String::new(), None),
        ("events", "required", String::new(), Some("no subagent finished")),
        ("events", "required", dispatch("reviewer"), None),
        ("text", "forbidden", String::new(), Some("does not show every dispatch")),
    ] {
        let mut cases = Cases::new(output, "");
        cases.project.write("evals/_defaults.yaml", &format!("arms: {{ only: {{ delegation: {rule} }} }}"));
        cases.case(&[act, answer("Done.")], &[("says: done", "")]);
        let ran = cases.project.skilltest("run --hosts agent");
        match complaint {
            Some(complaint) => ran.exits(2).says(complaint),
            None => ran.exits(0),
        };
    }
}
