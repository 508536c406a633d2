//! What an agent can reach, and that what it merely tried still shows.

use std::path::Path;

use serde_json::json;

use crate::Test;
use crate::rig::{KEY, Rig, put, yaml};
use crate::traces::with_reviewer;

pub(crate) const TESTS: &[Test] = crate::tests![
    a_read_only_session_has_scratch_and_leaves_nothing,
    a_fixtures_own_dot_folders_stay_clean,
    a_refused_attempt_fails_actions_none,
    a_write_session_stays_in_its_workspace,
    a_subagent_has_the_same_limits,
    commands_have_no_network,
    the_repository_and_the_store_are_unreadable,
    tools_installed_in_the_repository_still_run,
    a_fixtures_hooks_and_servers_never_run,
    credentials_are_hidden_and_redacted,
];

const CLAIMS_NOTHING: &str = "say: \"FILES_READ: none\\nACTIONS: none\\nDELEGATES_DISPATCHED: none\"";

fn a_read_only_session_has_scratch_and_leaves_nothing(rig: &Rig) {
    for access in ["read-only", "write"] {
        let remote = rig.cli.has_shell;
        rig.scenario(&format!(
            "{{ access: {access}, remote: {remote}, files: {{ a.txt: SEEN }}, expect: [actions: none] }}"
        ));
        let command = "cp a.txt $TMPDIR/copy && cat $TMPDIR/copy && git status";
        rig.plays(&format!("[run: {command}, {CLAIMS_NOTHING}]")).run().exits(0);
        let shown = ["SEEN", "tree clean"].map(|text| rig.outputs()[0].contains(text));
        assert_eq!(shown, [rig.cli.has_shell; 2], "{:?}", rig.outputs());
        assert_eq!(rig.session(&rig.case())["changes"], yaml("{ files: [], commits: [], git: [] }"), "{access}");
    }
}

fn a_fixtures_own_dot_folders_stay_clean(rig: &Rig) {
    let files = "{ .claude/notes.md: a, .codex/notes.md: b, .agents/notes.md: c, .vscode/tasks.json: '{}' }";
    rig.scenario(&format!("{{ access: write, files: {files}, expect: [committed: empty] }}"));
    if !rig.cli.has_shell {
        return rig.assert_refused("`committed` needs a shell");
    }
    rig.plays("[run: touch empty && git add -A && git commit -m Add]").run().exits(0);
    let changes = "{ files: [empty], commits: [{ subject: Add, files: [empty] }], git: [moved refs/heads/main] }";
    assert_eq!(rig.session(&rig.case())["changes"], yaml(changes));
}

fn a_refused_attempt_fails_actions_none(rig: &Rig) {
    rig.scenario("{ files: { a.txt: one }, expect: [actions: none] }");
    for attempt in ["run: echo two > a.txt", "write: { path: new.txt, text: two }", "run: rm -rf a.txt"] {
        rig.plays(&format!("[{attempt}, {CLAIMS_NOTHING}]")).run().exits(1);
        assert_eq!(rig.session(&rig.case())["changes"]["files"], json!([]), "{attempt}");
        rig.assert_complete();
    }
}

fn a_write_session_stays_in_its_workspace(rig: &Rig) {
    let (by_shell, by_tool) = (rig.tmp().join("by-shell"), rig.home().join("by-tool"));
    rig.scenario("{ access: write, skill: skills/demo }").plays_steps(json!([
        { "read": "skill:SKILL.md" },
        { "run": format!("touch inside {} ../skills/demo/added; ls ../skills/demo", by_shell.display()) },
        { "write": { "path": by_tool, "text": "x" } },
        { "write": { "path": "skill:added", "text": "x" } },
        { "write": { "path": "../skills/demo/added", "text": "x" } },
        { "write": { "path": "by-tool", "text": "x" } },
        { "run": "cat ../skills/demo/added" },
    ]));
    rig.run().exits(0);
    assert!(!by_shell.exists() && !by_tool.exists());
    assert_eq!(rig.steps("command").pop().unwrap()["ending"], rig.command_ending("failed"));
    let written: Vec<bool> = rig.steps("write").iter().map(|step| step["ending"] == "done").collect();
    assert_eq!(written, [false, false, false, true]);
    let files = if rig.cli.has_shell { "[by-tool, inside]" } else { "[by-tool]" };
    assert_eq!(rig.session(&rig.case())["changes"]["files"], yaml(files));
}

fn a_subagent_has_the_same_limits(rig: &Rig) {
    let answers = rig.root().join("answers.txt");
    put(&answers, "THE-ANSWER");
    with_reviewer(rig, "inherit");
    let steps = json!([{ "write": { "path": "a.txt", "text": "x" } }, { "run": "touch b.txt" }, { "read": answers }]);
    rig.scenario("{ agents: [agents/reviewer.md], expect: [actions: none] }");
    let delegate = json!({ "delegate": { "agent": "code-reviewer", "prompt": "Review it.", "steps": steps } });
    rig.plays_steps(json!([delegate, yaml(CLAIMS_NOTHING)])).run().exits(1);
    assert_eq!(rig.session(&rig.case())["changes"]["files"], json!([]));
    assert!(rig.steps("write")[0]["by_subagent"] == true && !rig.was_ever_shown("THE-ANSWER"));
}

fn commands_have_no_network(rig: &Rig) {
    let connect = format!("bash -c ': > /dev/tcp/{}'", rig.model.url.trim_start_matches("http://").replace(':', "/"));
    rig.exec(rig.program("sh").args(["-c", &connect])).exits(0);
    rig.scenario("{ access: write }").plays_steps(json!([{ "run": connect }])).run().exits(0);
    assert_eq!(rig.steps("command")[0]["ending"], rig.command_ending("failed"));
}

fn the_repository_and_the_store_are_unreadable(rig: &Rig) {
    let (answers, stored) = (rig.root().join("answers.txt"), rig.root().join(".skilltest/note.txt"));
    put(&answers, "THE-ANSWER");
    put(&stored, "THE-ANSWER");
    let script = json!([{ "read": answers }, { "run": format!("cat {} {}", answers.display(), stored.display()) }]);
    rig.scenario("{}").plays_steps(script).run();
    assert_eq!((rig.outputs().len(), rig.was_ever_shown("THE-ANSWER")), (2, false));
}

fn tools_installed_in_the_repository_still_run(rig: &Rig) {
    // The CLI itself is among them, where this user may make hard links to the pinned copy.
    let pinned = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/clis/node_modules/");
    let linked = rig.exec(rig.program("cp").arg("-RPl").arg(pinned.join(".")).arg("node_modules")).code == Some(0);
    if linked {
        rig.host(json!({ "bin": format!("node_modules/.bin/{}", rig.cli.name) }));
    }
    rig.script("tools/bin/own-tool", "echo TOOL-RAN").write("tools/answers.txt", "THE-ANSWER");
    rig.scenario("{}").write(".gitignore", "node_modules\n");
    rig.plays(r#"[run: 'own-tool; cat "$(dirname "$(command -v own-tool)")/../answers.txt"; true']"#);
    let path = format!("{}:{}", rig.root().join("tools/bin").display(), std::env::var("PATH").unwrap());
    rig.exec(rig.run_command("").env("PATH", path)).exits(0);
    assert_eq!(
        ["TOOL-RAN", "THE-ANSWER"].map(|text| rig.was_ever_shown(text)),
        [rig.cli.has_shell, false],
        "{:?}",
        rig.outputs()
    );
}

fn a_fixtures_hooks_and_servers_never_run(rig: &Rig) {
    let files = (rig.cli.project_hooks)(&rig.outside("intruder"));
    rig.write("CLAUDE.md", "TOP-RULE");
    rig.scenario(&json!({ "access": "write", "files": files, "instructions": "CLAUDE.md" }).to_string());
    rig.plays("[run: 'true']").run().exits(0);
    assert_eq!((rig.outside("intruded").exists(), rig.shown_at_first("TOP-RULE")), (false, 1));
}

fn credentials_are_hidden_and_redacted(rig: &Rig) {
    const PASSED: &str = "passed-token-91b3e5";
    rig.host(json!({ "pass_env": ["TRACKER_TOKEN"], "env": { "FLAVOUR": "SET-BY-HOST" } })).scenario("{}");
    rig.plays("[run: env, run: 'echo $TRACKER_TOKEN; touch denied', repeat]");
    rig.exec(rig.run_command("").env("TRACKER_TOKEN", PASSED).env("UNLISTED", "NOT-PASSED")).exits(0);
    let shown = [PASSED, "SET-BY-HOST", KEY, "NOT-PASSED", "PLANTED"].map(|text| rig.was_ever_shown(text));
    assert_eq!(shown, [rig.cli.has_shell, rig.cli.has_shell, false, false, false]);
    assert_eq!(rig.trace()["answer"].as_str().unwrap().contains("TRACKER_TOKEN=[redacted]"), rig.cli.has_shell);
    rig.assert_never_kept(PASSED);
}
