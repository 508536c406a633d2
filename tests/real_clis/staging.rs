//! What a scenario brings reaches the model, by the route that it names.

use serde_json::json;

use crate::Test;
use crate::rig::Rig;
use crate::traces::with_reviewer;

pub(crate) const TESTS: &[Test] = crate::tests![
    each_inject_route,
    a_sibling_skill_can_be_invoked,
    instructions_load_once_under_either_name,
    an_agent_runs_as_the_session,
    an_arm_sets_model_effort_and_delegation,
    a_session_stops_once_it_has_triggered,
    a_skill_that_was_never_offered_is_an_error,
    the_judge_has_no_tools,
];

fn each_inject_route(rig: &Rig) {
    rig.write("skills/demo/notes.md", "DEMO-NOTES");
    for (route, script, at_first) in [
        ("pointer", "[read: 'skill:SKILL.md', read: 'skill:notes.md']", [0, 0]),
        ("system", "[]", [1, 1]),
        ("native", "[skill: demo]", [1, 0]),
    ] {
        rig.scenario(&format!("{{ skill: skills/demo, inject: {route}, expect: [read: 'skill:SKILL.md'] }}"));
        rig.plays(script).run().exits(0);
        assert_eq!(["DEMO-DESCRIPTION", "DEMO-BODY"].map(|text| rig.shown_at_first(text)), at_first, "{route}");
        assert!(rig.was_ever_shown("DEMO-BODY"), "{route}");
        assert_eq!(rig.was_ever_shown("DEMO-NOTES"), route == "pointer");
        assert_eq!(rig.steps("skill").len(), usize::from(route == "native"));
    }
}

fn a_sibling_skill_can_be_invoked(rig: &Rig) {
    rig.write("skills/other/SKILL.md", "---\nname: other\ndescription: Another.\n---\nOTHER-BODY\n");
    rig.scenario("{ skill: skills/demo, with_skills: [skills/other], expect: [invoked: other] }");
    rig.plays("[read: 'skill:SKILL.md', skill: other]").run().exits(0);
    assert!(rig.was_ever_shown("OTHER-BODY"));
    rig.plays("[read: 'skill:SKILL.md']").run().exits(1);
}

fn instructions_load_once_under_either_name(rig: &Rig) {
    rig.write("rules/more.md", "INCLUDED-RULE");
    for (name, other) in [("CLAUDE.md", "AGENTS.md"), ("AGENTS.md", "CLAUDE.md")] {
        rig.write(format!("rules/{name}"), "TOP-RULE\n\n@more.md\n");
        // The fixture's own file under the other name must not shut them out.
        for fixture in ["a.txt", other] {
            let expect = format!("[read: [{name}, more.md]]");
            rig.scenario(&format!(
                "{{ instructions: rules/{name}, files: {{ {fixture}: Hello. }}, expect: {expect} }}"
            ));
            rig.plays("[]").run().exits(0);
            assert_eq!(["TOP-RULE", "INCLUDED-RULE"].map(|text| rig.shown_at_first(text)), [1, 1], "{name}, {fixture}");
        }
    }
}

fn an_agent_runs_as_the_session(rig: &Rig) {
    with_reviewer(rig, rig.cli.models[1]);
    rig.scenario("{ agent: agents/reviewer.md }").plays("[]").run().exits(0);
    assert_eq!((rig.shown_at_first("REVIEWER-BODY"), rig.requests()[0].model.as_str()), (1, rig.cli.models[1]));
}

fn an_arm_sets_model_effort_and_delegation(rig: &Rig) {
    let [main, other] = rig.cli.models;
    rig.host(json!({ "model": other })).scenario("{}").plays("[]").run().exits(0);
    let request = rig.requests().remove(0);
    assert_eq!((request.model.as_str(), request.has_shell, request.can_delegate), (other, rig.cli.has_shell, true));

    rig.write("role.md", "ROLE-CARD");
    let arm = format!("{{ model: {main}, effort: low, delegation: forbidden, guidance: role.md }}");
    rig.scenario(&format!("{{ arms: {{ only: {arm} }} }}")).plays("[]").run().exits(0);
    let request = rig.requests().remove(0);
    assert_eq!((request.model.as_str(), request.effort.as_deref(), request.can_delegate), (main, Some("low"), false));
    assert_eq!(rig.shown_at_first("ROLE-CARD"), 1);
}

fn a_session_stops_once_it_has_triggered(rig: &Rig) {
    rig.scenario("{ skill: skills/demo, inject: native, expect: [triggers: true] }");
    rig.plays("[run: ls, skill: demo, hang]").run().exits(0);
    rig.plays("[run: ls -R ../home]").run().exits(1);
}

fn a_skill_that_was_never_offered_is_an_error(rig: &Rig) {
    // Each CLI has its own way to keep a skill from the model.
    rig.write("skills/demo/SKILL.md", &format!("---\n{}\n---\nHi.\n", rig.cli.hidden_skill));
    rig.write("skills/demo/agents/openai.yaml", "policy:\n  allow_implicit_invocation: false\n");
    rig.scenario("{ skill: skills/demo, inject: native, expect: [triggers: false] }");
    rig.plays("[]").run().exits(2).says("never offered the skill `demo`");
}

fn the_judge_has_no_tools(rig: &Rig) {
    let verdict = json!({ "verdicts": [{ "criterion": 1, "pass": false, "score": 10, "reason": "JUDGE-REASON" }] });
    rig.scenario("{ files: { AGENTS.md: FIXTURE-RULE }, expect: [judge: IS-POLITE] }").plays("[say: Hello.]");
    rig.when("IS-POLITE", json!([{ "say": verdict.to_string() }])).run().exits(1).says("JUDGE-REASON");
    let judge = rig.requests().pop().unwrap();
    assert!(!judge.has_shell && !judge.can_delegate && !judge.body.to_string().contains("FIXTURE-RULE"));
}
