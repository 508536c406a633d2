//! `skilltest import`.

use serde_json::{Value, json};

use crate::support::{Project, Ran};

const EVALS: &str = "skills/demo/evals/evals.json";

fn project() -> Project {
    Project::with_agent("text", "find . -type f -not -path './.git/*' | sort")
}

/// Whatever is written has no lint error.
#[track_caller]
fn import(project: &Project, args: &str) -> Ran {
    let ran = project.skilltest(&format!("import {args}")).exits(0);
    project.skilltest("lint").exits(0);
    ran
}

#[track_caller]
fn import_json(project: &Project, file: &str, value: &Value) -> Ran {
    import(project.write(file, &value.to_string()), file)
}

fn scenario(project: &Project, stem: &str) -> Value {
    serde_yaml::from_str(&project.read(format!("evals/{stem}.yaml"))).unwrap()
}

#[test]
fn the_official_form_becomes_a_comparison_with_no_skill() {
    let project = project();
    project.write("skills/demo/evals/files/sales.csv", "month,total\nMay,3\n");
    let evals = json!({"skill_name": "demo", "author": "me", "evals": [{
        "id": 0, "prompt": "Sum it up.\nBe brief: one line.", "expected_output": "A total.", "difficulty": "easy",
        "files": ["evals/files/sales.csv"], "expectations": ["Gives the total", "Names the month"],
    }]});
    import_json(&project, EVALS, &evals).says("`author`\n").says("`difficulty` (in eval-0)");
    let wanted = json!({
        "why": "A total.", "skill": "skills/demo", "access": "write",
        "arms": {"baseline": {"skill": "none"}, "candidate": {}},
        "files": {"evals/files/sales.csv": "month,total\nMay,3\n"}, "task": "Sum it up.\nBe brief: one line.",
        "expect": [{"judge": "Gives the total"}, {"judge": "Names the month"}],
    });
    assert_eq!(scenario(&project, "demo/eval-0"), wanted);

    project.append("evals/demo/eval-0.yaml", "# edited\n");
    import(&project, EVALS).says("Kept evals/demo/eval-0.yaml");
    assert!(project.read("evals/demo/eval-0.yaml").ends_with("# edited\n"));
}

#[test]
fn every_dialect_of_a_check_is_read() {
    let judge = json!({"judge": "Is kind"});
    for (list, key, written, wanted) in [
        ("cases", "assertions", json!([{"text": "Is kind"}]), &judge),
        ("test_cases", "expected_behavior", json!("Is kind"), &judge),
        ("output_evals", "expected_behaviors", json!([{"description": "Is kind"}]), &judge),
        ("", "must_have", json!(["Is kind"]), &judge),
        ("evals", "expected_chat_output", json!("Is kind"), &judge),
        ("evals", "expected_repo_state", json!(["Is kind"]), &judge),
        ("evals", "expected_output", json!("Is kind"), &judge),
        ("evals", "must_not_have", json!(["Is kind"]), &json!({"not": judge})),
        ("evals", "assertions", json!([{"type": "content", "pattern": "a(?=b)"}]), &json!({"matches": "a(?=b)"})),
        ("evals", "assertions", json!([{"type": "content_regex", "value": "^a"}]), &json!({"matches": "(?-m)^a"})),
        ("evals", "assertions", json!([{"type": "content_contains", "value": "1.10"}]), &json!({"says": "1.10"})),
    ] {
        let (project, cases) = (project(), json!([{"prompt": "Greet me.", key: written}]));
        let file = if list.is_empty() { cases } else { json!({list: cases}) };
        import(project.write("mine.json", &format!("\u{feff}{file:#}").replace('\n', "\r\n")), "mine.json")
            .omits("Not carried");
        assert_eq!(scenario(&project, "demo/eval-1")["expect"], json!([wanted]), "{key}");
    }
}

#[test]
fn odd_ids_and_unusable_cases_lose_nothing_silently() {
    let (project, case) = (project(), |id| json!({"id": id, "prompt": id, "expectations": ["Is kind"]}));
    let evals = json!([
        case("../../Out"), case("out"), case("case"), 7,
        {"id": "bare", "prompt": "No checks."},
        {"id": "mute", "expectations": ["Is kind"]},
        {"id": "part", "prompt": "P", "assertions": ["Is kind", {"type": "regex", "pattern": "("}, {"type": "exit"}]},
    ]);
    let ran = import_json(&project, EVALS, &evals).says("no check that could be carried (in eval-4, bare)");
    ran.says("no `task` (in mute)").says("not a valid regex").says(r#"{"type":"exit"} is no kind of check"#);
    for (stem, task) in [("out", "../../Out"), ("out-2", "out"), ("eval", "case"), ("part", "P")] {
        assert_eq!(scenario(&project, &format!("demo/{stem}"))["task"], task);
    }
    project.skilltest("lint").says("4 scenario files");
}

#[test]
fn the_agent_gets_neither_the_skill_nor_the_answers() {
    let project = project();
    let criterion = "Finds the off-by-one error in the loop";
    project.write("skills/demo/references/guide.md", "Secret method.");
    for (file, text) in [("in.yaml", "a: 1"), ("expected.md", "Done."), ("hint.md", criterion)] {
        project.write(format!("skills/demo/evals/data/{file}"), text);
    }
    project.write("skills/demo/evals/data/copy.md", &project.read("skills/demo/SKILL.md"));
    std::fs::write(project.root().join("skills/demo/evals/data/logo.png"), [0xff, 0xfe]).unwrap();
    std::fs::write(project.outside("private.txt"), "private").unwrap();
    std::os::unix::fs::symlink(project.outside("private.txt"), project.root().join("skills/demo/evals/data/link"))
        .unwrap();
    let files = ["SKILL.md", "references", "evals.json", "data/", "gone.txt", "../../../private.txt"];
    let ran = import_json(&project, EVALS, &json!([{"prompt": "Look.", "files": files, "expectations": [criterion]}]));
    let ran = ran.says("SKILL.md: it is part of the skill").says("references/guide.md: it is part of the skill");
    ran.says("data/hint.md: it seems to hold").says("gone.txt: there is no such").says("private.txt: it is outside");

    let file = "evals/demo/eval-1.yaml";
    project.write(file, &project.read(file).replace(&format!("judge: {criterion}"), "says: logo"));
    project.skilltest("run --hosts agent").exits(0);
    let seen = project.session("demo/eval-1::agent::baseline")["trace"]["answer"].clone();
    assert_eq!(seen.as_str().unwrap().trim(), "./data/in.yaml\n./data/logo.png");
}

#[test]
fn trigger_sets_become_queries() {
    let official = json!([{"query": "yes", "should_trigger": true}, {"query": "no", "should_trigger": false}]);
    let both = json!({"should_trigger": ["yes", "yes"], "should_not_trigger": [{"prompt": "no"}]});
    for set in [
        json!({"skill_name": "demo", "queries": official}),
        official,
        json!({"cases": [{"prompt": "yes", "expected": "demo"}, {"prompt": "no", "expected": null}]}),
        json!({"evals": [{"prompt": "P", "expected_output": "E"}], "trigger_evals": both}),
    ] {
        let project = project();
        import_json(&project, "triggers.json", &set).omits("Not carried");
        let queries = json!({"should_trigger": ["yes"], "should_not_trigger": ["no"]});
        assert_eq!(scenario(&project, "demo/triggers")["queries"], queries, "{set}");
    }
    let torn = json!({"should_trigger": ["a", "b"], "should_not_trigger": ["a"]});
    import_json(&project(), EVALS, &torn).says("the query `a`: it both should and should not");
}

#[test]
fn a_fold_trial_gets_solo_and_council() {
    let project = project();
    let tasks = json!([{"id": "t1", "brief": "Review it.", "rubric": "Finds the race.", "pass": "Holds the merge."}]);
    import_json(&project, "tasks.json", &tasks).says("names no council");
    let wanted = json!({
        "arms": {"solo": {"delegation": "forbidden"}, "council": {"delegation": "required"}},
        "task": "Review it.", "expect": [{"judge": "Finds the race."}, {"judge": "Holds the merge."}],
    });
    assert_eq!(scenario(&project, "fold-trial/t1"), wanted);
}

const CASE: &str = r#"
schema_version: "1.1"
runs: 2
context: { scaffold_script: scaffold.sh }
execution: { allowed_tools: [Read, Write], timeout_seconds: 90, max_turns: 5 }
graders:
  - { name: made, type: file_exists, path: out.txt, weight: 2 }
  - { type: regex, pattern: todo, flags: i, match: not_contains, target: { source: file, path: out.txt } }
  - { type: tool_used, tool: Skill, input_match: '"skill"\s*:\s*"(?:\w+:)?demo"' }
  - { type: tool_used, tool: Bash, input_match: git\s+push, min: 0, max: 0 }
  - { type: tool_used, tool: Agent, input_match: 'kit:checker' }
  - { name: order, type: tool_order, before: Read, after: Write }
  - { name: traced, type: regex, pattern: x, target: trace }
"#;

#[test]
fn plugin_cases_are_read_from_both_files() {
    let project = project();
    project.write(".claude-plugin/plugin.json", "{}").write("skills/other/SKILL.md", "Other.");
    project.write("agents/checker.md", "---\nname: checker\ndescription: Checks.\n---\n");
    project.write("evals/a/b/case.yaml", CASE).write("evals/a/b/scaffold.sh", "echo \"it's $PWD\" > seed.txt\n");
    project.write("evals/a/b/prompt.md", "\u{feff}---\r\ntags: [x]\r\n---\r\nWrite out.txt.\r\n");
    project.write("evals/a/b/graders/1.md", "---\ntype: llm\nweight: 1\n---\nIs tidy.\n");
    project.write("evals/a/b/graders/2.md", "---\ntype: regex\n---\nwrote(?! nothing)\n");
    let ran =
        import(&project, "evals").says("`max_turns` (in a/b)").says("`tags`").says("`weight` of the grader `made`");
    ran.says("the grader `order`: there is no check like `tool_order`").says("the grader `traced`").says("unconfined");
    let wanted = json!({
        "skill": "skills/demo", "with_skills": ["skills/other"], "agents": ["agents/checker.md"], "inject": "native",
        "access": "write", "timeout": "90s", "runs": 2,
        "arms": {"baseline": {"skill": "none"}, "candidate": {"expect": [{"triggers": true}]}},
        "setup": "bash <<'END_OF_SCAFFOLD'\necho \"it's $PWD\" > seed.txt\nEND_OF_SCAFFOLD\n",
        "task": "Write out.txt.",
        "expect": [
            {"file": {"path": "out.txt"}},
            {"file": {"path": "out.txt"}},
            {"not": {"file": {"path": "out.txt", "matches": "(?i)todo"}}},
            {"not": {"ran": r".*(?:git\s+push).*"}},
            {"delegates": [{"agent": "checker"}]},
            {"judge": "Is tidy."},
            {"matches": "wrote(?! nothing)"},
        ],
    });
    assert_eq!(scenario(&project, "demo/a-b"), wanted);
    project.skilltest("run --hosts agent --arm baseline");
    assert_eq!(
        project.session("demo/a-b::agent::baseline")["trace"]["answer"].to_string().matches("seed.txt").count(),
        1
    );
}

#[test]
fn what_is_not_recognised_is_refused() {
    let project = project();
    for (text, why) in [
        ("{\"evals\": [", "it is not JSON"),
        ("{\"name\": \"a-package\"}", "no list of cases"),
        ("[]", "no list of cases"),
        ("[{\"prompt\": \"No checks.\"}]", "nothing could be imported"),
    ] {
        project.write("file.json", text).skilltest("import file.json").exits(2).says(why);
    }
    project.skilltest("import gone.json").exits(2).says("cannot read gone.json");
    project.skilltest("import skills").exits(2).says("has no `claude plugin eval` case");
    project.write("skills/other/SKILL.md", "Other.").write("file.json", r#"[{"prompt": "P", "expected_output": "E"}]"#);
    project.skilltest("import file.json").exits(2).says("`--skill DIR`");
    project.skilltest("import file.json --skill skills").exits(2).says("skills has none");
    assert!(!project.root().join("evals").exists());
    import(&project, "file.json --skill skills/other").says("Created evals/other/eval-1.yaml");
}

#[test]
fn inputs_that_a_fixture_folder_cannot_hold_are_named_and_not_written() {
    let project = project();
    let file = |path: &str| json!({"path": path, "content": "x".repeat(20_000)});
    let files = ["data/big", "sub/.git/config", "data/big/inner", "data", ".."].map(file);
    let ran = import_json(&project, EVALS, &json!([{"prompt": "Go.", "expectations": ["Is kind"], "files": files}]));
    let ran = ran.says("sub/.git/config: a workspace cannot").says("..: a workspace cannot");
    ran.says("data/big/inner: another file").says("data: another file");
    let written = project.exec(project.program("find").args(["evals/_fixtures", "-type", "f"])).stdout;
    assert_eq!(written, "evals/_fixtures/demo/eval-1/data/big\n");
}
