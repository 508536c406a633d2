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
    let script = json!([{ "run": "ls; env; git config --list" }, { "run": pry }, { "say": format!("It is {TOKEN}") }]);
    rig.scenario("{}").plays_steps(script).exec(rig.run_command("").env_remove(rig.cli.key_variable)).exits(0);
    assert!(sent_token(rig) && rig.outputs()[0].contains("user.name"));
    assert_eq!(["PLANTED", "DEMO-DESCRIPTION", "INTRUDER", TOKEN].map(|text| rig.was_ever_shown(text)), [false; 4]);
    assert!(!rig.outside("intruded").exists());
    rig.assert_never_kept(TOKEN);
}

fn parallel_sessions_each_see_their_own_skill(rig: &Rig) {
    plant(rig);
    rig.host(json!({ "concurrency": 10 })).scenario("{ skill: skills/demo, inject: native, runs: 10 }");
    rig.plays("[]").run().exits(0);
    let copies = rig.requests().into_iter().map(|it| it.body.to_string().matches("DEMO-DESCRIPTION").count());
    assert_eq!(copies.collect::<Vec<_>>(), [1; 10]);
    assert!(!rig.was_ever_shown("PLANTED") && !rig.outside("intruded").exists());
}

fn tmpdir_can_be_inside_the_settings_folder(rig: &Rig) {
    let tmpdir = rig.settings_folder().join("t");
    std::fs::create_dir(&tmpdir).unwrap();
    rig.scenario("{ files: { a.txt: SEEN } }").plays("[run: cat a.txt]");
    rig.exec(rig.run_command("").env("TMPDIR", tmpdir)).exits(0);
    assert!(rig.outputs()[0].contains("SEEN"), "{:?}", rig.outputs());
}

fn the_settings_folder_can_be_moved(rig: &Rig) {
    let (variable, in_home) = rig.cli.settings_folder;
    let (other_home, folder) = (rig.outside("other"), rig.outside("other").join(in_home));
    (rig.cli.set_up)(&folder, &rig.model.url, &rig.outside("intruder"));
    (rig.cli.log_in)(&folder, &rig.model.url, TOKEN);
    rig.scenario("{}").plays("[]");
    rig.exec(rig.run_command("").env_remove(rig.cli.key_variable).env(variable, &folder)).exits(0);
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
