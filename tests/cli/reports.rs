//! The report files, and the `report` command.

use std::collections::BTreeMap;

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};

use crate::support::Project;
use crate::support::puppet::FOLLOWS_SKILL;

const RUN: &str = "run --hosts agent --max-sessions 500";
const ONE_ARM: &str = "arms: {candidate: {}}";

fn file(project: &Project, name: &str) -> String {
    project.read(format!(".skilltest/latest/{name}"))
}

/// The test cases, failures and errors in `junit.xml`, which must be well formed and hold nothing foreign.
fn junit(project: &Project) -> [usize; 3] {
    let text = file(project, "junit.xml");
    let (mut reader, mut counts) = (quick_xml::Reader::from_str(&text), BTreeMap::<String, usize>::new());
    loop {
        match reader.read_event().unwrap() {
            quick_xml::events::Event::Start(tag) | quick_xml::events::Event::Empty(tag) => {
                assert!(tag.attributes().all(|attribute| attribute.is_ok()), "{text}");
                *counts.entry(String::from_utf8_lossy(tag.name().as_ref()).into_owned()).or_default() += 1;
            }
            quick_xml::events::Event::Eof => break,
            _ => {}
        }
    }
    let found = ["testcase", "failure", "error"].map(|tag| counts.remove(tag).unwrap_or(0));
    assert_eq!(Vec::from_iter(counts.keys()), ["testsuite", "testsuites"]);
    found
}

fn headline(project: &Project) -> String {
    project.report()["headline"].as_str().unwrap().to_owned()
}

#[test]
fn the_headline_and_the_winner_claim_no_more_than_the_verdicts() {
    let project = Project::with_puppet();
    let winner = || json!(["winner", "within_noise"].map(|key| project.report()["rankings"][0][key].take()));
    project.puppet(
        "s",
        "use 100; if has well; then say right; else say wrong; fi",
        "expect: [says: right, not: {says: oops}]",
    );
    project.skilltest(RUN).exits(1);
    assert_eq!((headline(&project), winner()), ("1 of 2 tests failed".to_owned(), json!([null, false])));

    project.append("skills/demo/SKILL.md", "Do well.\n").skilltest(RUN).exits(0);
    assert_eq!(headline(&project), "Cannot tell `candidate` from `baseline` yet");
    assert_eq!(winner(), json!(["candidate", true]));

    project.skilltest(&format!("{RUN} --runs 3")).exits(0);
    assert_eq!(headline(&project), "`candidate` is better than `baseline`");
    assert_eq!(winner(), json!(["candidate", false]));
    let checks = project.report()["rankings"][0]["checks"].take();
    assert_eq!([&checks[0]["discriminates"], &checks[1]["discriminates"]], [true, false]);

    project.puppet("crash", "exit 3", "").skilltest(&format!("{RUN} --runs 3")).exits(2);
    assert_eq!(headline(&project), "Cannot tell: 2 of 4 tests ended in an error");
    assert_eq!(winner(), json!([null, false]));

    project.puppet("scripted", "", "script: {baseline: [say: wrong], candidate: [say: right]}");
    project.skilltest("run --runs 3").exits(0);
    assert_eq!(
        (headline(&project), winner()),
        ("All 2 tests passed on the scripted host".to_owned(), json!([null, false]))
    );
}

#[test]
fn equal_pass_rates_are_parted_by_tokens_within_noise() {
    let project = Project::with_puppet();
    project.puppet("s", "if has brief; then use 900; else use 300; fi; say right", "").spoil_skill();
    project.skilltest(RUN).exits(0);
    let ranking = project.report()["rankings"][0].take();
    assert_eq!(json!([ranking["winner"], ranking["within_noise"]]), json!(["candidate", true]));
    assert!(file(&project, "report.md").contains("Pass rate 100% → 100%, tokens -67%."));
}

#[test]
fn one_worse_cell_leads_the_report_and_fails_in_junit_although_its_test_passed() {
    let project = Project::with_puppet();
    project.puppet("loses", FOLLOWS_SKILL, "min_pass_rate: 0");
    for at in 0..8 {
        project.puppet(&format!("gains{at}"), &format!("if has brief; then say wrong; else say right {at}; fi"), "");
    }
    project.spoil_skill().skilltest(&format!("{RUN} --runs 3")).exits(1).says("18 passed, 0 failed");
    assert_eq!(project.report()["suite"][0]["verdict"], "better");
    assert!(file(&project, "report.md").starts_with("## `candidate` is worse than `baseline` in 1 of 9 scenarios\n"));
    assert_eq!(junit(&project), [18, 1, 0]);
    assert_eq!(file(&project, "report.html").matches("+Be lengthy.").count(), 1, "a repeated diff is stored once");
}

#[test]
fn hostile_text_stays_text() {
    let project = Project::with_hostile_text();
    let ran = project.skilltest(RUN).exits(2).says("Judge: </script>");
    assert_eq!(junit(&project), [4, 1, 2]);
    let [markdown, html, xml] = ["report.md", "report.html", "junit.xml"].map(|name| file(&project, name));
    for text in [&ran.text(), &markdown, &xml] {
        assert!(text.contains("owned") && !text.contains(['\u{1b}', '\u{7}', '\u{202e}']), "{text}");
    }
    assert!(ran.text().lines().all(|line| !line.trim_start().starts_with("::")), "{}", ran.text());
    assert!(
        html.contains("onerror") && !html.contains("<img") && !html.contains("<!--") && !html.contains("<script>owned")
    );

    let mut in_code = false;
    for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES) {
        match event {
            Event::Html(_)
            | Event::InlineHtml(_)
            | Event::Start(Tag::Link { .. } | Tag::Image { .. } | Tag::Emphasis) => {
                panic!("{event:?} in {markdown}")
            }
            Event::Start(tag) => in_code = matches!(tag, Tag::CodeBlock(_)),
            Event::Text(text) => assert!(in_code || !text.contains("@someone"), "{text}"),
            _ => {}
        }
    }
}

#[test]
fn markdown_fits_a_comment_and_keeps_what_matters() {
    let project = Project::with_puppet();
    project.puppet("NAME", "say wrong", ONE_ARM).puppet("zz", "exit 3", ONE_ARM).skilltest(RUN).exits(2);
    let records = file(&project, "records.jsonl");
    let copies: String = (0..2000)
        .map(|at| records.lines().find(|line| line.contains("NAME")).unwrap().replace("NAME", &format!("s{at}")) + "\n")
        .collect();
    project.write("many/records.jsonl", &(copies + &records)).skilltest("report many").exits(2);
    let markdown = file(&project, "report.md");
    assert!(markdown.len() < 65_536 && markdown.contains("Cut short"), "{}", markdown.len());
    assert!(markdown.contains("| zz | agent |") && markdown.contains("2002 tests: 0 passed, 2001 failed, 1 error."));
}

/// Without what differs between any two runs.
fn steady(mut value: Value) -> Value {
    match &mut value {
        Value::Object(map) => {
            map.retain(|key, item| {
                !(["seconds", "evidence"].contains(&key.as_str()) || key == "runs" && item.is_array())
            });
            map.values_mut().for_each(|item| *item = steady(item.take()));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| *item = steady(item.take())),
        _ => {}
    }
    value
}

#[test]
fn three_shards_give_the_report_of_one_run() {
    let project = Project::with_puppet();
    for at in 0..7 {
        project.puppet(&format!("s{at}"), &format!("{FOLLOWS_SKILL} # {at}"), "min_pass_rate: 0");
    }
    project.write("evals/lock.yaml", "contract: {named: {files: skills/*/SKILL.md, has: demo}}\n").spoil_skill();
    // No test fails, and no shard has scenarios enough to see that the suite is worse.
    project.skilltest(&format!("{RUN} --reuse never")).exits(1).says("worse than baseline across the suite");
    let whole = (steady(project.report()), junit(&project));
    assert_eq!(whole.1, [16, 1, 0]);
    for kind in ["count", "hash"] {
        for shard in 1..=3 {
            project.skilltest(&format!("{RUN} --reuse never --partition {kind}:{shard}/3 --out ../{kind}{shard}"));
        }
        project.skilltest(&format!("report ../{kind}3 ../{kind}1 ../{kind}2 ../{kind}1")).exits(1);
        assert_eq!((steady(project.report()), junit(&project)), whole, "{kind}");
    }
    project.skilltest("report ../count1 ../count4").exits(2).says("../count4 is neither a report folder");
}

fn against(project: &Project, code: i32) -> Value {
    project.skilltest("report --against ../then").exits(code).says("Against the earlier run");
    project.report()["against"]["cells"][0].take()
}

#[test]
fn against_an_earlier_run_only_new_sessions_are_evidence() {
    let project = Project::with_puppet();
    project.puppet("s", FOLLOWS_SKILL, &format!("{ONE_ARM}\nmin_pass_rate: 0")).puppet("gone", "say right", ONE_ARM);
    project.skilltest(&format!("{RUN} --runs 7 --out ../then")).exits(0);
    let run = |args: &str| project.skilltest(&format!("{RUN} s::agent::candidate {args}"));

    run("--runs 7");
    assert_eq!(against(&project, 0)["verdict"], "identical");
    assert_eq!(project.report()["against"]["gone"], json!(["gone::agent::candidate"]));
    run("--runs 8");
    assert_eq!(against(&project, 0)["verdict"], "unknown", "seven of the eight are the same sessions");
    run("--runs 7 --reuse never");
    assert_eq!(against(&project, 0)["verdict"], "same");

    project.spoil_skill();
    run("--runs 3").exits(0);
    assert_eq!(against(&project, 1)["verdict"], "worse");
    assert_eq!((headline(&project), junit(&project)), ("Worse than the earlier run".to_owned(), [2, 1, 0]));

    let then: Value = serde_json::from_str(&project.read("../then/report.json")).unwrap();
    project.skilltest(&format!("report --against {}", then["runs"][0])).exits(1).says("worse than in the earlier run");
    project.skilltest("report --against nowhere").exits(2).says("nowhere is neither");
}

#[test]
fn against_an_earlier_run_new_checks_and_stopped_counts_decide_nothing() {
    let project = Project::with_puppet();
    project.puppet("s", FOLLOWS_SKILL, ONE_ARM).skilltest(&format!("{RUN} --runs 5 --out ../then")).exits(0);
    project.puppet("s", FOLLOWS_SKILL, &format!("{ONE_ARM}\nexpect: [says: right, says: more]"));
    project.skilltest(&format!("{RUN} --runs 5 --reuse never")).exits(1);
    let cell = against(&project, 1);
    assert_eq!(json!([cell["verdict"], cell["after"]["passed"]]), json!(["unknown", 5]));
    assert!(cell["notes"].to_string().contains("checks changed (1 added, 0 removed)"), "{cell}");

    project.puppet("s", FOLLOWS_SKILL, "").spoil_skill().skilltest(&format!("{RUN} --runs guard")).exits(1);
    let cell = against(&project, 1);
    assert_eq!(json!([cell["verdict"], cell["before"]["passed"], cell["after"]["passed"]]), json!(["unknown", 5, 0]));
    assert!(
        cell["after"]["runs"].as_u64() >= Some(2) && cell["notes"].to_string().contains("a rule stopped"),
        "{cell}"
    );
}

#[test]
fn the_export_has_skill_creators_layout() {
    let project = Project::with_puppet();
    let more = "arms: {bare: {skill: none}, full: {}}\nexpect: [says: right, not: {says: oops}]";
    project.puppet("a/b", FOLLOWS_SKILL, more).puppet("crash", "exit 3", more);
    project.skilltest(&format!("{RUN} --runs 2")).exits(2);
    let top = ".skilltest/latest/skill-creator-export/agent-full-vs-bare";
    project.write(format!("{top}/eval-9-old/stale"), "").skilltest("report --format skill-creator").says(top);
    let read = |path: &str| serde_json::from_str::<Value>(&project.read(format!("{top}/{path}"))).unwrap();

    let grading = read("eval-0-a-b/without_skill/run-2/grading.json");
    assert_eq!(grading["summary"], json!({"pass_rate": 0.5, "passed": 1, "failed": 1, "total": 2}));
    assert_eq!(json!([grading["expectations"][0]["passed"], grading["timing"]]), json!([false, null]));
    assert_eq!(read("eval-0-a-b/with_skill/run-1/timing.json")["total_tokens"], 100);
    assert_eq!(read("eval-0-a-b/with_skill/eval_metadata.json"), read("eval-0-a-b/eval_metadata.json"));
    assert_eq!(project.read(format!("{top}/eval-0-a-b/with_skill/run-1/outputs/answer.md")), "right");
    for absent in ["eval-9-old", "eval-1-crash/with_skill/run-1"] {
        assert!(!project.root().join(top).join(absent).exists(), "{absent}");
    }
    let benchmark = read("benchmark.json");
    assert_eq!(
        Vec::from_iter(benchmark["run_summary"].as_object().unwrap().keys()),
        ["with_skill", "without_skill", "delta"]
    );
    assert_eq!(benchmark["run_summary"]["delta"]["pass_rate"], "+0.50");
    assert!(benchmark["notes"].to_string().contains("Left out: 4 sessions"));

    project.puppet("a/b", FOLLOWS_SKILL, "").spoil_skill().skilltest(&format!("{RUN} a/b")).exits(1);
    project.skilltest("report --format skill-creator").exits(1);
    let benchmark: Value =
        serde_json::from_str(&file(&project, "skill-creator-export/agent-candidate-vs-baseline/benchmark.json"))
            .unwrap();
    assert_eq!(benchmark["run_summary"]["old_skill"]["pass_rate"]["mean"], 1.0);
    assert_eq!(benchmark["run_summary"]["delta"]["pass_rate"], "-1.00");
}

#[test]
fn an_answer_cannot_command_a_ci_runner_from_the_middle_of_a_line() {
    let project = Project::new();
    project.write(
        "evals/a.yaml",
        "task: Go.\narms: {candidate: {}}\nexpect: [says: right]\nscript: [say: 'So ##[error]planted']\n",
    );
    project.skilltest("run").exits(1).says("planted").omits("##[");
    project.skilltest("show a::scripted::candidate").says("planted").omits("##[");
}
