//! `draft`, with a `command` host that gives prepared replies.

use std::fs;

use serde_json::{Value, json};

use crate::support::Project;

/// The second reply answers a request to repair the first.
fn drafting(replies: [&Value; 2]) -> Project {
    let project = Project::with_agent("text", "");
    let top = project.outside("");
    let choose = "case $(tee -a prompts) in *'<rejected>'*) cat reply-1 ;; *) cat reply-0 ;; esac";
    project.append("agent.sh", &format!("cd '{}'\n{choose}\n", top.display())).commit();
    for (number, reply) in replies.iter().enumerate() {
        fs::write(top.join(format!("reply-{number}")), format!("Here you are:\n```json\n{reply:#}\n```\n")).unwrap();
    }
    project
}

fn scenario(name: &str) -> Value {
    json!({
        "name": name,
        "why": "It must be brief.",
        "task": format!("Sum up notes.md for {name}."),
        "files": {"notes.md": "Costs rose.\nSales fell.\n"},
        "expect": [{"read": "notes.md"}, {"not": {"says": "in conclusion"}}],
    })
}

fn with(name: &str, key: &str, value: Value) -> Value {
    let mut scenario = scenario(name);
    scenario[key] = value;
    scenario
}

fn reply(scenarios: &[Value], queries: usize) -> Value {
    let list = |verb: &str| (0..queries).map(|number| format!("{verb} note {number}")).collect::<Vec<_>>();
    json!({"scenarios": scenarios, "queries": {"should_trigger": list("Sum up"), "should_not_trigger": list("Delete")}})
}

fn drafted(project: &Project) -> String {
    project.git("ls-files --others --exclude-standard").replace("evals/demo/", "").replace('\n', " ")
}

#[test]
fn a_draft_passes_lint_is_marked_and_overwrites_nothing() {
    let good = reply(&[scenario("The board"), scenario("../staff")], 4);
    let project = drafting([&good, &good]);
    project.skilltest("draft skills/demo").exits(2).says("--hosts");
    project.skilltest("draft skills/demo --hosts agent --max-sessions 1").exits(2).says("--max-sessions 2");
    project.skilltest("draft skills/demo --hosts agent").exits(0).says("Wrote evals/demo/the-board.yaml");
    assert_eq!(drafted(&project), "staff.yaml the-board.yaml triggers.yaml");
    for name in drafted(&project).split(' ') {
        assert!(project.read(format!("evals/demo/{name}")).starts_with("# Model-drafted"));
    }
    project.skilltest("lint").exits(0).omits("warning:");
    assert_eq!(project.skilltest("list --hosts agent --arm candidate").stdout.lines().count(), 2 + 8);

    project.write("evals/demo/staff.yaml", "mine");
    project.skilltest("draft skills/demo --hosts agent").exits(0).says("Kept your evals/demo/staff.yaml");
    assert_eq!((project.read("evals/demo/staff.yaml").as_str(), project.sessions()), ("mine", 1));
}

#[test]
fn unsafe_and_weak_scenarios_are_turned_down_and_the_draft_is_repaired() {
    let project = drafting([&Value::Null; 2]);
    let touch = format!("touch {}", project.outside("ran").display());
    let expecting = |name, checks| with(name, "expect", checks);
    let mut bare = expecting("bare", json!([{"ran": "make"}, {"delegates": "none"}]));
    bare["files"] = json!({});
    let flawed = [
        (with("setup", "setup", json!(touch)), "may not have `setup`"),
        (with("script", "script", json!([{"run": touch}])), "may not have `script`"),
        (expecting("command", json!([{"not": {"any": [{"succeeds": touch}]}}])), "may not have `succeeds`"),
        (with("fixture", "fixture", json!("skills")), "may not have `fixture`"),
        (with("overlay", "staged", json!("skills")), "`staged` must be paths with their text"),
        (with("up", "files", json!({"../x": "x"})), "`../x` is hidden, outside"),
        (with("hooks", "uncommitted", json!({".claude/settings.json": "{}"})), "`.claude/settings.json` is hidden"),
        (expecting("far", json!([{"read": "/elsewhere"}, {"actions": "none"}])), "not one of its files"),
        (expecting("positive", json!([{"read": "notes.md"}])), "no negative check"),
        (expecting("idle", json!([{"actions": "none"}])), "an agent that does nothing would pass"),
        (expecting("typo", json!([{"sais": "x"}, {"actions": "none"}])), "sais"),
        (bare, "needs `files`"),
    ];
    let first: Vec<Value> = flawed.iter().map(|(scenario, _)| scenario.clone()).chain([scenario("one")]).collect();
    fs::write(project.outside("reply-0"), reply(&first, 3).to_string()).unwrap();
    fs::write(project.outside("reply-1"), reply(&[scenario("one"), scenario("two")], 5).to_string()).unwrap();

    let ran = project.skilltest("draft skills/demo --hosts agent").exits(0).says("it takes 8");
    let prompts = fs::read_to_string(project.outside("prompts")).unwrap();
    for (_, why) in flawed {
        assert!(ran.stdout.contains(why) && prompts.contains(why), "{why}: {}", ran.stdout);
    }
    assert_eq!(drafted(&project), "one.yaml triggers.yaml two.yaml");
    assert!(!project.outside("ran").exists());
}

#[test]
fn no_draft_gets_a_name_that_the_loader_passes_over() {
    let project = drafting([&reply(&[scenario("Case"), scenario("two")], 4); 2]);
    project.skilltest("draft skills/demo --hosts agent").exits(0);
    assert_eq!(project.skilltest("list --hosts agent --arm candidate").stdout.lines().count(), 2 + 8);
}

#[test]
fn nonsense_or_too_little_is_an_error() {
    let cases = [
        (json!("Sure!"), "malformed answer", ""),
        (reply(&[with("idle", "expect", json!([{"actions": "none"}]))], 4), "no usable scenario", ""),
        (reply(&[scenario("one")], 4), "it lacks two usable scenarios", "one.yaml triggers.yaml"),
    ];
    for (reply, why, written) in cases {
        let project = drafting([&reply; 2]);
        project.skilltest("draft skills/demo --hosts agent").exits(2).says(why);
        assert_eq!((drafted(&project).as_str(), project.sessions()), (written, 2));
    }
}

#[test]
fn agents_and_instructions_get_scenarios_without_queries() {
    let project = drafting([&reply(&[scenario("one"), scenario("two")], 4); 2]);
    project.write("agents/clerk.md", "---\nname: clerk\ndescription: Sums up.\n---\nBe brief.\n");
    project.write("CLAUDE.md", "Be brief.\n").commit();
    for (path, folder, key) in [("agents/clerk.md", "clerk", "agent"), ("CLAUDE.md", "claude", "instructions")] {
        project.skilltest(&format!("draft {path} --hosts agent")).exits(0).omits("triggers");
        assert!(project.read(format!("evals/{folder}/two.yaml")).contains(&format!("\n{key}: {path}\n")));
    }
}
