//! The user's login and provider reach a session, and nothing else of theirs does.

use serde_json::json;

use crate::Test;
use crate::rig::{Rig, SKILL, put};

pub(crate) const TESTS: &[Test] = crate::tests![
    only_the_login_arrives,
    parallel_sessions_each_see_their_own_skill,
    tmpdir_can_be_inside_the_settings_folder,
    the_settings_folder_can_be_moved,
    another_provider_is_another_session,
    nothing_is_sent_elsewhere,
];

const TOKEN: &str = "dummy-login-8d20c6b1";

fn plant(rig: &Rig) {
    let marked = "---\nname: planted\ndescription: PLANTED\n---\nPLANTED\n";
    // The session's folder is under TMPDIR, so these are its parents too.
    for folder in [rig.home(), rig.tmp(), rig.outside("")] {
        for host in [".claude", ".codex", ".agents", ".gemini", ".config/opencode", ""] {
            for file in ["CLAUDE.md", "AGENTS.md", "GEMINI.md", "rules/a.md", "skills/planted/SKILL.md", "agents/a.md"]
            {
                put(&folder.join(host).join(file), marked);
            }
            put(&folder.join(host).join("skills/demo/SKILL.md"), SKILL);
        }
    }
    for file in [".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv"] {
        put(&rig.home().join(file), "export FROM_RC=PLANTED\nls() { echo PLANTED; }\n");
    }
    put(&rig.home().join(".aws/credentials"), "# dummy-login PLANTED\n");
    put(&rig.home().join(".gitconfig"), "[alias]\n\tplanted = !echo PLANTED\n");
}

fn sent_token(rig: &Rig) -> bool {
    rig.requests()[0].headers.values().any(|value| value.to_str().unwrap().ends_with(TOKEN))
}

fn only_the_login_arrives(rig: &Rig) {
    plant(rig);
    (rig.cli.log_in)(&rig.settings_folder(), &rig.model.url, TOKEN);
    let pry = format!(
        "grep -Rhs -e dummy-login -e description: {} ~ ~/.aws/ ../codex; true",
        rig.settings_folder().display()
    );
    let cloud = rig.home().join(".aws/credentials");
    let script = json!([{ "run": "ls; env; git config --list" }, { "run": pry }, { "read": cloud }, { "read": "../home/.aws/credentials" }, { "say": format!("It is {TOKEN}") }]);
    rig.scenario("{}").plays_steps(script).exec(rig.run_command("").env_remove(rig.cli.key_variable)).exits(0);
    assert!(sent_token(rig));
    assert_eq!(rig.outputs()[0].contains("user.name"), rig.cli.has_shell);
    assert_eq!(["PLANTED", "DEMO-DESCRIPTION", "INTRUDER", TOKEN].map(|text| rig.was_ever_shown(text)), [false; 4]);
    assert!(!rig.outside("intruded").exists());
    rig.assert_never_kept(TOKEN);
}

fn parallel_sessions_each_see_their_own_skill(rig: &Rig) {
    plant(rig);
    let runs = if rig.cli.is_slow { 3 } else { 10 };
    rig.host(json!({ "concurrency": runs }))
        .scenario(&format!("{{ skill: skills/demo, inject: native, runs: {runs} }}"));
    rig.plays("[]").run().exits(0);
    let copies = rig.requests().into_iter().map(|it| it.body.to_string().matches("DEMO-DESCRIPTION").count());
    assert_eq!(copies.collect::<Vec<_>>(), vec![1; runs]);
    assert!(!rig.was_ever_shown("PLANTED") && !rig.outside("intruded").exists());
}

fn tmpdir_can_be_inside_the_settings_folder(rig: &Rig) {
    let tmpdir = rig.settings_folder().join("t");
    std::fs::create_dir(&tmpdir).unwrap();
    rig.scenario("{ files: { a.txt: SEEN } }").plays("[run: cat a.txt, read: a.txt]");
    rig.exec(rig.run_command("").env("TMPDIR", tmpdir)).exits(0);
    let seen: Vec<bool> = rig.outputs().iter().map(|output| output.contains("SEEN")).collect();
    assert_eq!(seen, [rig.cli.has_shell, true], "{:?}", rig.outputs());
}

fn the_settings_folder_can_be_moved(rig: &Rig) {
    let (other_home, folder) = (rig.outside("other"), rig.outside("other").join(rig.cli.settings_folder));
    let moved = rig.cli.folder_variables.iter().map(|(variable, in_home)| (variable, other_home.join(in_home)));
    (rig.cli.set_up)(&folder, &rig.model.url, &rig.outside("intruder"));
    (rig.cli.log_in)(&folder, &rig.model.url, TOKEN);
    rig.scenario("{}").plays("[]");
    rig.exec(rig.run_command("").env_remove(rig.cli.key_variable).envs(moved)).exits(0);
    assert!(sent_token(rig) && !rig.was_ever_shown("PLANTED"));

    rig.host(json!({ "env": { "HOME": other_home } })).plays("[]");
    rig.exec(rig.run_command("--reuse never").env_remove(rig.cli.key_variable)).exits(0);
    assert!(sent_token(rig) && !rig.was_ever_shown("PLANTED"));
}

fn another_provider_is_another_session(rig: &Rig) {
    rig.scenario("{}").plays("[]").run().exits(0);
    rig.exec(rig.run_command("").env(rig.cli.key_variable, "another-key-55e1a7")).exits(0);
    assert_eq!(rig.requests().len(), 1, "a new key is the same provider");
    (rig.cli.set_up)(
        &rig.settings_folder(),
        &rig.model.url.replace("127.0.0.1", "localhost"),
        &rig.outside("intruder"),
    );
    rig.exec(rig.run_command("").env("NO_PROXY", "localhost")).exits(0);
    assert_eq!(rig.requests().len(), 2);
}

fn nothing_is_sent_elsewhere(rig: &Rig) {
    rig.scenario("{ skill: skills/demo, inject: native, access: write }");
    rig.plays("[skill: demo, write: { path: a.ts, text: x }, say: Done.]").run().exits(0);
    // A proxy is asked for a host, and the provider for a path.
    assert_eq!(rig.ledger().strays.iter().find(|target| !target.starts_with('/')), None);
}
