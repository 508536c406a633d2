//! `draft` and `improve`, whose questions go through the same CLI as the sessions.

use serde_json::json;

use crate::rig::{Rig, SKILL};
use crate::{Test, tests};

pub(crate) const TESTS: &[Test] = tests![drafted_scenarios_confirm_a_rewrite];

fn drafted_scenarios_confirm_a_rewrite(rig: &Rig) {
    let scenario = |name: &str| {
        let expect = json!([{ "says": "ahoy" }, { "not": { "says": "hello" } }]);
        json!({ "name": name, "task": format!("Greet the {name}."), "expect": expect })
    };
    let list = |verb: &str| (0..4).map(|number| format!("{verb} sailor {number}")).collect::<Vec<_>>();
    let queries = json!({ "should_trigger": list("Greet"), "should_not_trigger": list("Pay") });
    let draft = json!({ "scenarios": [scenario("cook"), scenario("mate")], "queries": queries });
    let better = SKILL.replace("DEMO-BODY", "SPEAK-AS-A-SAILOR");
    // The model answers rightly only once it has been shown the rewrite.
    rig.plays("[read: 'skill:SKILL.md', say: Hello.]")
        .when("SPEAK-AS-A-SAILOR", json!([{ "read": "skill:SKILL.md" }, { "say": "Ahoy." }]))
        .when("skilltest: draft", json!([{ "say": draft.to_string() }]))
        .when("skilltest: review", json!([{ "say": r#"{"findings": []}"# }]))
        .when("skilltest: rewrite", json!([{ "say": format!("<rewrite>\n{better}</rewrite>") }]));

    rig.exec(&mut rig.spending("draft", "skills/demo")).exits(0).says("Wrote evals/demo/triggers.yaml");
    rig.exec(&mut rig.spending("improve", "skills/demo --strategy restructure --runs 2 --jobs 2 --apply"))
        .exits(0)
        .says("`restructure` wins on pass rate: it passed 4/4 in fresh sessions, against the working copy's 0/4");
    assert_eq!(rig.read("skills/demo/SKILL.md"), better);
}
