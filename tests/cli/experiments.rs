//! The sections that answer an experiment's question, and `record`.

use serde_json::{Value, json};

use crate::support::{Project, Ran};

const RUN: &str = "run --hosts agent --max-sessions 500";

fn experiment(project: &Project) -> Value {
    let mut report = project.report();
    assert_eq!(report["experiments"].as_array().unwrap().len(), 1, "{:#}", report["experiments"]);
    report["experiments"][0].take()
}

/// A task with what solo and the council do.
fn task(project: &Project, name: &str, solo: &str, council: &str) {
    project.puppet(
        name,
        &format!(r#"if [ $SKILLTEST_DELEGATION = forbidden ]; then use 1000; {solo}; else use 4000; {council}; fi"#),
        "expect: [says: right, judge: Is sound.]\narms: {solo: {delegation: forbidden}, council: {delegation: required}}",
    );
}

#[test]
fn a_council_that_adds_little_is_folded_in_every_format() {
    let project = Project::with_puppet();
    for (at, score) in [80, 81, 82, 82, 83, 84].iter().enumerate() {
        task(&project, &format!("t{at}"), "say scored 80 right", &format!("say scored {score} right"));
    }
    // Student's interval of 0, 1, 2, 2, 3 and 4 is 2 ± 1.48.
    let figures = "the council adds +2.0 points (95%: +0.5 to +3.5) and +0 net passes, for 4.0× the tokens.";
    project.skilltest(RUN).exits(0).says("Fold to `solo`.").says(figures).omits("within noise");
    for file in ["report.md", "report.html"] {
        assert!(project.read(format!(".skilltest/latest/{file}")).contains(figures), "{file}");
    }
    let found = experiment(&project);
    assert_eq!(found["advice"], "fold");
    let arms = [0, 1]
        .map(|at| ["score", "tokens", "score_per_1000_tokens"].map(|key| found["arms"][at][key].as_f64().unwrap()));
    assert_eq!(arms, [[80.0, 1000.0, 80.0], [82.0, 4000.0, 20.5]]);
}

#[test]
fn a_council_is_kept_where_it_wins_by_a_pass_or_by_five_points() {
    let project = Project::with_puppet();
    task(&project, "easy", "say scored 80 right", "say scored 80 right");
    task(&project, "hard", "say scored 70 wrong", "say scored 71 right");
    let ran = project.skilltest(RUN).exits(0).says("Keep `council` where it wins: `hard`.");
    ran.says("no interval").says("within noise").says("Judge: Worth 70.").says("Judge: Worth 71.");
    assert_eq!(experiment(&project)["flipped"], json!(["hard"]));

    task(&project, "easy", "say scored 80 right", "say scored 85 right");
    project.skilltest(&format!("{RUN} easy")).exits(0).says("Keep `council` where it wins: `easy`.");

    task(&project, "hard", "say scored 50 right", "say scored 90 wrong");
    project.skilltest(RUN).exits(1).says("scores higher but passes less often");
    assert_eq!(experiment(&project)["advice"], Value::Null);
}

#[test]
fn errors_and_scripts_give_no_advice() {
    let project = Project::with_puppet();
    task(&project, "fine", "say scored 80 right", "say scored 80 right");
    task(&project, "broken", "say scored 80 right", "exit 3");
    project.skilltest(RUN).exits(2).says("No advice: 1 session ended in an error.").omits("Fold");

    let project = Project::new();
    project.copy_bundled("evals/examples").copy_bundled("fixtures/examples").commit();
    let ran = project.skilltest("run council model-tiers").exits(0);
    ran.says("No advice: scripted").says("No arm is named: scripted").omits("Fold").omits("not contradicted");
}

#[test]
fn recorded_results_are_marked_and_add_up() {
    let project = Project::with_puppet();
    task(&project, "t", "exit 3", "exit 3");
    let record = |args: &str| project.skilltest(&format!("record t::agent::{args} --seconds 9"));
    record("solo --score 80 --passed --tokens 1000").exits(0).says("Recorded a pass as session 1 of t::agent::solo.");
    record("council --score 81 --passed --tokens 3000").exits(0).says("Fold to `solo`.").says("council (1 recorded)");

    record("council --score 10 --session 3").exits(2).says("has no session 2 yet");
    record("council --score 10 --session 2").exits(0).says("Recorded a failure");
    record("council --score 90 --passed").exits(0);
    assert_eq!(project.counts("t::agent::council"), [1, 1, 0]);
    assert_eq!(project.cell("t::agent::council")["score"], 50.0);
    record("councl --score 90").exits(2).says("there is no cell");

    project.skilltest(RUN).exits(0).says("2 sessions recorded elsewhere");
    assert_eq!(project.sessions(), 0);
}

/// `small` does as it is told on one of two scenarios. It uses the most tokens, and costs the least.
fn tiers(small: &str, priced: bool, runs: &str) -> (Ran, Value) {
    let project = Project::with_puppet();
    let [large, medium, cheap] = if priced { ["0.9", "0.3", "0.1"] } else { ["0.9", "0.3", ""] };
    for (name, small) in [("easy", "say right"), ("hard", small)] {
        project.puppet(
        name,
        &format!(
            "case $SKILLTEST_MODEL in l) use 200 {large}; say right;; m) use 100 {medium}; say right;; *) use 300 {cheap}; {small};; esac"
        ),
        "arms: {large: {model: l}, medium: {model: m}, small: {model: s}}",
    );
    }
    let ran = project.skilltest(&format!("{RUN} --runs {runs}"));
    let found = experiment(&project);
    (ran, json!([found["cheapest"], found["by"], found["established"]]))
}

#[test]
fn the_cheapest_tier_that_holds_up_is_named_with_how_sure_that_is() {
    let (ran, named) = tiers("say right", true, "1");
    assert_eq!(named, json!(["small", "cost", false]));
    ran.says("not established, only not contradicted");
    let (ran, named) = tiers("say right", true, "guard");
    assert_eq!(named, json!(["small", "cost", true]));
    ran.says("That is established");

    assert_eq!(tiers("say right", false, "1").1, json!(["medium", "tokens", false]));
    assert_eq!(tiers("say wrong", true, "guard").1, json!(["medium", "cost", true]));
    let (ran, named) = tiers("say wrong", true, "1");
    assert_eq!(named, json!(["medium", "cost", false]));
    ran.says("Cheaper but behind on passes, which may be noise: `small`.");
    assert_eq!(tiers("exit 3", true, "1").1, json!([null, null, null]));
}

#[test]
fn triggers_leave_out_errors_and_undefined_figures() {
    let project = Project::with_puppet();
    let set = |should: &str, should_not: &str| {
        format!(
            "skill: skills/demo\narms: {{candidate: {{}}}}\nqueries:\n  should_trigger: [{should}]\n  should_not_trigger: [{should_not}]\n"
        )
    };
    project
        .write(
            "evals/a.yaml",
            &set(
                "'do: load; say 1', 'do: say 2', 'do: say 3', 'do: say 4', 'do: exit 3'",
                "'do: load; say 5', 'do: say 6'",
            ),
        )
        .write("evals/b.yaml", &set("'do: exit 3'", "'do: say 7'"));
    project.skilltest(RUN).exits(2).says("50% (1/2)").says("25% (1/4)").says("Neither figure counts the 2 sessions");
    let sets = experiment(&project)["sets"].take();
    let figures =
        |at: usize| json!(["file", "precision", "recall", "true_negatives", "errors"].map(|key| &sets[at][key]));
    assert_eq!(figures(0), json!(["evals/a.yaml", 0.5, 0.25, 1, 1]));
    assert_eq!(figures(1), json!(["evals/b.yaml", null, null, 1, 1]));
}

#[test]
fn isolating_the_instructions_says_which_change_did_it() {
    let project = Project::with_puppet();
    project.write("CLAUDE.md", "Use tabs.\n");
    for (name, word) in [("by-skill", "brief"), ("by-instructions", "tabs")] {
        project.puppet(name, &format!("if has {word}; then say right; else say wrong; fi"), "instructions: CLAUDE.md");
    }
    project.commit().write("CLAUDE.md", "Use spaces.\n");
    project.skilltest(RUN).omits("both changed");
    project.spoil_skill().skilltest(RUN).says("The instructions and the skill both changed").says("`--isolate`");
    project.skilltest(&format!("{RUN} --isolate")).says("cannot tell yet");
    assert_eq!(experiment(&project)["causes"], json!([null, null]));

    for runs in ["3", "guard"] {
        project.skilltest(&format!("{RUN} --isolate --runs {runs}")).says("the instructions made it worse");
        let found = experiment(&project);
        assert_eq!(found["scenarios"], json!(["by-instructions", "by-skill"]));
        assert_eq!(found["causes"], json!(["instructions", "skill"]), "{runs}");
    }
}
