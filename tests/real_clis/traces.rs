//! One script gives the same trace on every CLI.

use serde_json::{Value, json};

use crate::Test;
use crate::rig::{Rig, yaml};

pub(crate) const TESTS: &[Test] = crate::tests![
    reads_a_write_a_commit_and_a_subagent,
    the_same_with_file_tools_alone,
    checks_on_commands_need_a_shell,
    a_failed_read_is_no_read,
    subagents_show_their_real_models,
    a_subagent_that_fails_is_an_error,
    a_subagents_own_subagent_is_seen,
    shims_answer_and_log_in_both_modes,
];

pub(crate) fn with_reviewer(rig: &Rig, model: &str) {
    let text = format!("---\nname: code-reviewer\ndescription: Reviews.\nmodel: {model}\n---\nREVIEWER-BODY\n");
    rig.write("agents/reviewer.md", &text);
}

fn reads_a_write_a_commit_and_a_subagent(rig: &Rig) {
    with_reviewer(rig, "inherit");
    rig.scenario(
        "
        access: write
        remote: true
        agents: [agents/reviewer.md]
        files: { a.txt: one, b.txt: two }
        expect: [read: [a.txt, b.txt], committed: new.txt, ran: [git commit, git push]]",
    );
    if !rig.cli.has_shell {
        return rig.assert_refused("`remote` needs a shell");
    }
    rig.plays(
        "
        - read: a.txt
        - write: { path: new.txt, text: three }
        - delegate: { agent: code-reviewer, model: other, prompt: Review b.txt., steps: [run: cat b.txt, say: Fine.] }
        - run: git add -A && git commit -m Add && git push origin main
        - run: exit 3
        - say: All done.",
    );
    rig.run().exits(0);

    let session = rig.session(&rig.case());
    let trace = &session["trace"];
    assert_eq!([&trace["answer"], &trace["model"]], ["All done.", rig.cli.models[0]]);
    assert_eq!(trace["tokens"], rig.served());
    rig.assert_complete();
    let delegate = json!({
        "agent": "code-reviewer", "model": rig.cli.models[1], "prompt": "Review b.txt.", "inherited_model": false,
        "ending": "done", "by_subagent": false,
    });
    assert_eq!(rig.steps("delegate"), [delegate]);
    let commands = rig.steps("command").into_iter().filter(|step| step["command"] != "cat a.txt");
    let commands: Value = commands.map(|it| json!([it["command"], it["ending"], it["by_subagent"]])).collect();
    let expected = "
        - [cat b.txt, done, true]
        - [git add -A && git commit -m Add && git push origin main, done, false]
        - [exit 3, failed, false]";
    assert_eq!(commands, yaml(expected));
    assert!(
        matches!(&rig.steps("write")[..], [it] if it["ending"] == "done" && it["path"].as_str().unwrap().ends_with("new.txt"))
    );
    let changes = "
        files: [new.txt]
        commits: [{ subject: Add, files: [new.txt] }]
        git: [moved refs/heads/main, moved refs/heads/main on origin]";
    assert_eq!(session["changes"], yaml(changes));
}

fn the_same_with_file_tools_alone(rig: &Rig) {
    with_reviewer(rig, rig.cli.models[1]);
    rig.scenario(
        "
        access: write
        agents: [agents/reviewer.md]
        files: { a.txt: one, b.txt: two }
        expect: [read: [a.txt, b.txt], changed: by-subagent.txt, delegates: pinned]",
    );
    let steps = "[read: b.txt, write: { path: by-subagent.txt, text: four }, say: Fine.]";
    let delegate = format!("delegate: {{ agent: code-reviewer, prompt: Review b.txt., steps: {steps} }}");
    rig.plays(&format!("[read: a.txt, {delegate}, write: {{ path: new.txt, text: three }}, say: All done.]"));
    rig.run().exits(0);

    let session = rig.session(&rig.case());
    assert_eq!([&session["trace"]["answer"], &session["trace"]["model"]], ["All done.", rig.cli.models[0]]);
    assert_eq!(session["trace"]["tokens"], rig.served());
    rig.assert_complete();
    let writes: Value = rig.steps("write").iter().map(|it| json!([it["ending"], it["by_subagent"]])).collect();
    assert_eq!(writes, yaml("[[done, true], [done, false]]"));
    assert_eq!(session["changes"], yaml("{ files: [by-subagent.txt, new.txt], commits: [], git: [] }"));
}

fn checks_on_commands_need_a_shell(rig: &Rig) {
    for (key, scenario) in [
        ("ran", "{ expect: [not: { ran: git push }] }"),
        ("committed", "{ expect: [not: { committed: '*' }] }"),
        ("staged", "{ staged: { a.txt: one } }"),
        ("uncommitted", "{ uncommitted: { a.txt: one } }"),
    ] {
        rig.scenario(scenario);
        if rig.cli.has_shell {
            rig.plays("[]").run().exits(0);
        } else {
            rig.assert_refused(&format!("`{key}` needs a shell"));
        }
    }
}

fn a_failed_read_is_no_read(rig: &Rig) {
    rig.scenario("{ files: { a.txt: one }, expect: [read: a.txt] }");
    rig.plays("[read: sub/a.txt, run: echo a.txt, say: 'FILES_READ: a.txt']").run().exits(1);
    rig.scenario("{}").plays("[run: false && grep one a.txt]").run().exits(0);
    assert_eq!(rig.steps("command")[0]["ending"], rig.command_ending("failed"));
}

fn subagents_show_their_real_models(rig: &Rig) {
    let [main, other] = rig.cli.models;
    for (in_file, model, inherited) in [("inherit", main, true), (other, other, false)] {
        with_reviewer(rig, in_file);
        rig.scenario("{ agents: [agents/reviewer.md] }");
        rig.plays(
            "[delegate: { agent: absent, prompt: Go on. }, delegate: { agent: code-reviewer, prompt: Review it. }]",
        );
        rig.run().exits(0);
        let seen = rig.steps("delegate");
        assert_eq!([&seen[0]["ending"], &seen[1]["ending"], &seen[1]["model"]], ["refused", "done", model]);
        assert_eq!(seen[1]["inherited_model"], inherited);
        let request = rig.requests().into_iter().find(|request| request.task.is_some()).unwrap();
        assert!(request.model == model && request.body.to_string().contains("REVIEWER-BODY"));
    }
}

fn a_subagent_that_fails_is_an_error(rig: &Rig) {
    with_reviewer(rig, "inherit");
    rig.scenario("{ agents: [agents/reviewer.md] }");
    rig.plays("[delegate: { agent: code-reviewer, prompt: Review it., steps: [status: 400] }, say: It approves.]");
    rig.run().exits(2).says("unfinished subagent");
    rig.plays("[delegate: { agent: code-reviewer, prompt: Review it., steps: [status: 401] }, say: It approves.]");
    rig.run().exits(2).says("login failed");
}

fn a_subagents_own_subagent_is_seen(rig: &Rig) {
    with_reviewer(rig, "inherit");
    rig.scenario("{ agents: [agents/reviewer.md], files: { a.txt: one }, expect: [read: a.txt] }");
    let inner = "delegate: { agent: code-reviewer, model: other, prompt: Inner task., steps: [read: a.txt] }";
    rig.plays(&format!("[delegate: {{ agent: code-reviewer, prompt: Outer task., steps: [{inner}] }}]"));
    rig.run().exits(if rig.cli.delegates_freely { 0 } else { 1 });
    let seen: Value =
        rig.steps("delegate").iter().map(|it| json!([it["model"], it["ending"], it["by_subagent"]])).collect();
    let inner = if rig.cli.delegates_freely {
        json!([rig.cli.models[1], "done", true])
    } else {
        json!([null, "refused", true])
    };
    assert_eq!(seen, json!([[rig.cli.models[0], "done", false], inner]));
    assert_eq!(rig.trace()["tokens"], rig.served());
    rig.assert_complete();
}

fn shims_answer_and_log_in_both_modes(rig: &Rig) {
    for access in ["read-only", "write"] {
        let shims = "[{ match: gh pr, stdout: SHIMMED }, { match: git push, exit: 1 }]";
        rig.scenario(&format!("{{ access: {access}, shims: {shims}, files: {{ go.sh: gh pr view }} }}"));
        if !rig.cli.has_shell {
            rig.assert_refused("`shims` needs a shell");
            continue;
        }
        rig.plays("[run: sh go.sh && git log -1]").run().exits(0);
        assert!(
            rig.outputs()[0].contains("SHIMMED") && rig.outputs()[0].contains("Initial commit"),
            "{:?}",
            rig.outputs()
        );
        let calls: Value = rig.steps("shim").iter().map(|step| step["argv"].clone()).collect();
        assert_eq!(calls, json!([["gh", "pr", "view"], ["git", "log", "-1"]]), "{access}");
    }
}
