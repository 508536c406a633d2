//! `improve`, with a simulated agent that passes a task only if the skill's text names the task's topic.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::support::{Project, Ran};

const SKILL: &str = "skills/demo/SKILL.md";
const HEAD: &str = "---\nname: demo\ndescription: A demo.\n---\n";
const FILLER: &str = "Remember that it is always very important to be careful, and to think about what you do.\n";

/// Replies to a model's prompt are files beside the repository, named after the prompt's kind and strategy.
const AGENT: &str = r#"
prompt=$(cat)
answer() { printf '{"type":"answer","text":"%s"}\n' "$1"; }
if [ "$SKILLTEST_ACCESS" = no-tools ]; then
  printf '%s\n' "$prompt" >> "$top/prompts"
  case $prompt in
    'skilltest: review'*) reply=review ;;
    skilltest:*) reply=${prompt#*strategy: }; reply=${reply%%[!a-z]*} ;;
    *) reply=judge ;;
  esac
  case $prompt in *'Step one.'*) [ -f "$top/$reply-2" ] && reply=$reply-2 ;; esac
  exec cat "$top/$reply"
fi
skill=$(cat "$SKILLTEST_SKILL_DIR/SKILL.md") topic=${prompt##*topic-}
topic=topic-${topic%%[!a-z0-9]*}
[ -f "$top/hook" ] && . "$top/hook"
case $prompt in
  Please*) case ${skill%---*} in *everything*) hit=1 ;; *bake*) case $prompt in *bake*) hit=1 ;; esac ;; esac
    [ -n "$hit" ] && echo '{"type":"skill","name":"demo"}' ;;
esac
echo "{\"type\":\"usage\",\"input\":$((${#skill} + ${noise:-0})),\"output\":10}"
case $skill in
  *crash*) exit 1 ;;
  *"$topic."*|*'every topic'*) answer "${outcome:-secret-answer}" ;;
  *) answer "lost on $topic" ;;
esac"#;

struct Shop(Project);

impl std::ops::Deref for Shop {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.0
    }
}

impl Shop {
    fn new(scenarios: usize, body: &str) -> Self {
        let shop = Self(Project::with_agent("events", ""));
        shop.append("agent.sh", &format!("top='{}'{AGENT}\n", shop.outside("").display()));
        shop.write(SKILL, &format!("{HEAD}{body}"));
        for number in 0..scenarios {
            let checks = "expect: [{says: secret-answer}]\nscript: [{say: secret-answer secret-script}]";
            shop.write(
                format!("evals/s{number}.yaml"),
                &format!("why: secret-why\nskill: skills/demo\ntask: Do topic-{number}\n{checks}\n"),
            );
        }
        shop.reply(
            "review",
            r#"Well: {"findings": [{"line": 5, "problem": "It is <b>vague</b>.", "fix": "Name the rule."}]}"#,
        );
        shop.variant("compress", body).variant("restructure", body).commit();
        shop
    }

    fn reply(&self, name: &str, text: &str) -> &Self {
        fs::write(self.outside(name), json!({"type": "answer", "text": text}).to_string() + "\n").unwrap();
        self
    }

    fn variant(&self, strategy: &str, body: &str) -> &Self {
        self.reply(strategy, &format!("Here it is.\n<rewrite>\n{HEAD}{body}</rewrite>"))
    }

    /// Shell code that the agent runs before it answers a task.
    fn hook(&self, code: &str) -> &Self {
        fs::write(self.outside("hook"), code).unwrap();
        self
    }

    fn improve(&self, args: &str) -> Ran {
        self.skilltest(&format!("improve skills/demo --hosts agent {args}"))
    }

    fn result(&self) -> Value {
        serde_json::from_str::<Value>(&self.read(".skilltest/latest/improve.json")).unwrap()["files"][0].take()
    }

    fn names(&self, side: &str) -> Vec<String> {
        serde_json::from_value(self.result()[side].take()).unwrap()
    }

    fn prompts(&self) -> String {
        fs::read_to_string(self.outside("prompts")).unwrap()
    }

    /// A body that knows these scenarios' topics and no other.
    fn knowing(scenarios: &[String]) -> String {
        scenarios.iter().map(|name| format!("Handle topic-{}.\n", &name[1..])).collect()
    }

    fn with_queries(self) -> Self {
        let list = |verb: &str| (0..4).map(|number| format!("Please {verb} {number}")).collect::<Vec<_>>().join(", ");
        let queries = format!("{{should_trigger: [{}], should_not_trigger: [{}]}}", list("bake"), list("buy"));
        self.write("evals/triggers.yaml", &format!("skill: skills/demo\nqueries: {queries}\n")).commit();
        self
    }
}

#[test]
fn a_better_variant_wins_and_is_applied_only_on_request() {
    let shop = Shop::new(6, "Be brief.\n");
    shop.variant("restructure", "Handle every topic.\n").variant("compress", "Brief.\n");
    shop.improve("")
        .exits(0)
        .says("Plan: at most 28 new sessions, 3 authoring calls")
        .says("`restructure` wins on pass rate: it passed 8/8 on held-out scenarios, against the working copy's 0/8")
        .says("dropped early")
        .says("+Handle every topic.")
        .says("Name the rule.");
    assert_eq!((shop.sessions(), shop.git("status --porcelain")), (29, String::new()));
    let (better, html) = (format!("{HEAD}Handle every topic.\n"), shop.read(".skilltest/latest/report.html"));
    assert_eq!(shop.read(shop.result()["proposal"].as_str().unwrap()), better);
    for text in ["Name the rule.", "Handle every topic.", "dropped early", "wins on pass rate"] {
        assert!(html.contains(text) && !html.contains("<b>vague"), "{text}");
    }

    let prompts = shop.prompts();
    assert!(!prompts.contains("secret"), "{prompts}");
    for (side, seen) in [("training", true), ("held_out", false)] {
        assert!(shop.names(side).len() >= 2);
        for name in shop.names(side) {
            assert_eq!(prompts.contains(&format!("topic-{}", &name[1..])), seen, "{name}");
        }
    }

    shop.improve("--apply --max-sessions 0").exits(0).says("Applied to skills/demo/SKILL.md");
    assert_eq!((shop.read(SKILL), shop.sessions()), (better, 29));
}

#[test]
fn applying_keeps_a_copy_of_the_text_that_it_replaces() {
    let (shop, uncommitted) = (Shop::new(3, "Be brief.\n"), format!("{HEAD}An afternoon's work.\n"));
    shop.variant("compress", "Handle every topic.\n").write(SKILL, &uncommitted);
    let ran = shop.improve("--strategy compress --apply").exits(0);
    let copy = shop.result()["replaced"].as_str().unwrap().to_owned();
    ran.says(&copy);
    assert_eq!(shop.read(copy), uncommitted);
}

#[test]
fn a_variant_that_only_fits_training_loses() {
    let shop = Shop::new(6, "Be brief.\n");
    shop.improve("").exits(0).says("No variant was fit to run").says("it is the same as candidate");
    let held_out = shop.names("held_out");
    shop.variant("feedback", &Shop::knowing(&shop.names("training")));
    shop.improve("--feedback 'Cover the failures' --apply")
        .exits(0)
        .says("Nothing beat the working copy. `feedback` led in training");
    assert!(shop.prompts().contains("Cover the failures"));
    let page = shop.read(".skilltest/latest/report.md");
    assert!(page.contains("## Nothing beat the working copy") && !page.contains("tests passed"), "{page}");
    assert_eq!(shop.report()["rankings"], json!([]), "training must name no winner");
    assert_eq!((&shop.result()["winner"], shop.git("status --porcelain")), (&Value::Null, String::new()));
    assert_eq!(shop.counts(&format!("{}::agent::feedback", held_out[0])), [0, 2, 0], "it gives up half way");
    shop.skilltest("report").exits(0);
    assert_eq!(shop.report()["rankings"], json!([]), "nor may a report that is rebuilt from its sessions");

    shop.write("evals/s6.yaml", &shop.read("evals/s0.yaml").replace("topic-0", "topic-6"))
        .skilltest("improve skills/demo --hosts agent")
        .exits(0);
    assert!(held_out.iter().all(|name| shop.names("held_out").contains(name)), "the split is stable");
}

#[test]
fn a_shorter_equal_variant_wins_on_tokens_and_a_trivial_saving_does_not() {
    let body = format!("Handle every topic.\n{FILLER}");
    let shop = Shop::new(3, &body);
    shop.variant("compress", "Handle every topic.\n").variant("feedback", &body.replace("very ", ""));
    shop.improve("").exits(0).says("`compress` wins on tokens: it uses 56% fewer").says("does not rule one out");
    assert_eq!(shop.result()["gain"], "tokens");
    shop.improve("--feedback trim").exits(0).says("Nothing beat the working copy");
}

#[test]
fn too_few_scenarios_are_confirmed_on_fresh_sessions() {
    let shop = Shop::new(2, "Be brief.\n");
    // It differs only in its checks, so it shares its sessions with s0 and cannot be held out from it.
    shop.write("evals/twin.yaml", &shop.read("evals/s0.yaml").replace("says: secret-answer", "says: secret"));
    shop.variant("compress", "Handle every topic.\n");
    shop.improve("").exits(0).says("too few scenarios to hold any out").says("passed 8/8 in fresh sessions");
    assert_eq!(shop.counts("s0::agent::compress"), [6, 0, 0]);
    shop.improve("--runs 1").exits(2).says("could not confirm any gain");
}

#[test]
fn a_changed_frontmatter_or_a_broken_contract_gets_no_session() {
    let shop = Shop::new(3, "End with DONE.\n");
    shop.write("evals/locks.yaml", "contract: {marker: {files: skills/demo/SKILL.md, has: DONE}}\n");
    shop.variant("compress", "Handle every topic.\n");
    shop.reply(
        "restructure",
        "<rewrite>\n---\nname: demo\ndescription: New.\n---\nHandle every topic. DONE\n</rewrite>",
    );
    shop.improve("--apply").exits(0).says("it breaks the contract marker").says("it changes the frontmatter");
    assert_eq!(shop.sessions(), 3 + 4, "three calls, and the working copy's training");
}

#[test]
fn nonsense_from_a_reviewer_rewriter_or_judge_is_an_error() {
    let lineless = r#"{"findings": [{"line": 99, "problem": "a", "fix": "b"}]}"#;
    for (who, reply, why) in
        [("review", lineless, "line 99"), ("restructure", "Sure!", "<rewrite>"), ("judge", "Sure!", "judge")]
    {
        let shop = Shop::new(3, "Be brief.\n");
        shop.variant("compress", "Handle every topic.\n").reply(who, reply);
        if who == "judge" {
            shop.write("evals/_defaults.yaml", "expect: [{judge: It is right.}]\n").commit();
        }
        shop.improve("--apply --max-sessions 99").exits(2).says("There is no winner").says(why).omits("Nothing beat");
        assert!(shop.read(".skilltest/latest/junit.xml").contains("The search ended in an error"));
        assert_eq!((&shop.result()["winner"], shop.git("status --porcelain")), (&Value::Null, String::new()));
    }
}

#[test]
fn the_rewriter_sees_no_criterion_and_no_reason() {
    let shop = Shop::new(3, "Be brief.\n");
    shop.write("evals/_defaults.yaml", "expect: [{judge: secret-criterion}]\n");
    shop.reply("judge", r#"{"verdicts":[{"criterion":1,"pass":false,"score":0,"reason":"secret-reason"}]}"#);
    shop.improve("").exits(2).says("--max-sessions 59");
    shop.improve("--max-sessions 59").exits(0);
    let prompts = shop.prompts();
    let (judged, rewriting) = prompts.split_once("skilltest: rewrite").unwrap();
    assert!(judged.contains("secret-criterion") && rewriting.contains("lost on") && !rewriting.contains("secret"));
}

#[test]
fn an_arm_with_an_error_never_wins() {
    let shop = Shop::new(3, "Be brief.\n");
    shop.variant("compress", "Handle every topic, or crash.\n");
    shop.improve("--apply").exits(2).says("dropped after an error: crash");
    shop.variant("feedback", "Handle every topic.\n");
    shop.hook(&format!(
        "[ $topic = topic-{} ] && case $skill in *every*) exit 1 ;; esac",
        &shop.names("held_out")[0][1..]
    ));
    shop.improve("--apply --feedback more").exits(2).says("There is no winner");
    assert_eq!(shop.git("status --porcelain"), "");
    shop.hook("").improve("--strategy compress --feedback more").exits(0).says("`feedback` wins");
}

#[test]
fn nothing_is_spent_without_a_named_host_or_over_the_cap() {
    let shop = Shop::new(6, "Be brief.\n");
    shop.skilltest("improve skills/demo").exits(2).says("--hosts");
    shop.improve("--rounds 3").exits(2).says("--max-sessions 51");
    shop.improve("--runs guard").exits(2).says("cannot be `guard`");
    shop.improve("--description").exits(2).says("no trigger query runs skills/demo/SKILL.md");
    shop.skilltest("improve --hosts agent").exits(0).says("has changed since the base");
    shop.write("evals/broken.yaml", "contract: 3\n")
        .skilltest("improve skills/demo --hosts agent")
        .exits(2)
        .says("broken.yaml");
    assert_eq!(shop.sessions(), 0);
}

#[test]
fn with_no_path_what_changed_runs_beside_its_baseline_within_the_default_cap() {
    for scenarios in 3..=6 {
        let shop = Shop::new(scenarios, "Handle every topic.\n");
        shop.variant("compress", "Handle every topic!\n").write(SKILL, &format!("{HEAD}Be brief.\n"));
        shop.skilltest("improve --hosts agent").exits(0).says("the base, for reference").says("`compress` wins");
        assert_eq!(shop.counts(&format!("{}::agent::baseline", shop.names("training")[0])), [1, 0, 0]);
    }
}

#[test]
fn several_changed_files_share_one_plan_and_keep_their_arms_apart() {
    let shop = Shop::new(3, "Be brief.\n");
    shop.write("agents/aide.md", &format!("{HEAD}Help.\n")).write("evals/_defaults.yaml", "agents: agents/aide.md\n");
    shop.commit().append(SKILL, "More.\n").append("agents/aide.md", "More.\n").write("skills/new/SKILL.md", HEAD);
    shop.variant("compress", "Handle every topic.\n");
    let command = "improve --hosts agent --strategy compress --apply";
    shop.skilltest(command).exits(2).says("--max-sessions 42");
    shop.skilltest(&format!("{command} --max-sessions 42")).exits(0).says("no scenario runs skills/new/SKILL.md");
    let trained = &shop.names("training")[0];
    assert_eq!(["1", "2"].map(|file| shop.counts(&format!("{trained}::agent::{file}-compress"))[0]), [0, 2]);
    assert_eq!(shop.read(SKILL), format!("{HEAD}Handle every topic.\n"));
    assert_eq!(shop.read("agents/aide.md"), format!("{HEAD}Help.\nMore.\n"));
}

#[test]
fn a_variant_that_trades_one_held_out_scenario_for_another_does_not_win() {
    let shop = Shop::new(6, "Be brief.\n");
    shop.improve("").exits(0);
    let (trained, held_out) = (Shop::knowing(&shop.names("training")), shop.names("held_out"));
    shop.write(SKILL, &format!("{HEAD}{trained}{}{FILLER}", Shop::knowing(&held_out[..1]))).commit();
    shop.variant("compress", &format!("{trained}{}", Shop::knowing(&held_out[1..])));
    shop.improve("--strategy compress").exits(0).says("Nothing beat the working copy. `compress` led in training");
}

#[test]
fn rounds_build_on_the_best_stop_on_a_plateau_and_resume() {
    let prepared = || {
        let shop = Shop::new(6, "Be brief.\n");
        shop.variant("compress", "Step one. Handle topic-0. Handle topic-1. Handle topic-2.\n");
        shop.variant("compress-2", "Step one. Handle every topic.\n");
        shop
    };
    let (whole, args) = (prepared(), "--strategy compress --rounds 4 --max-sessions 41");
    whole.improve(args).exits(0).says("`compress-2` wins").says("Stopped on a plateau: round 3");

    let stopped = prepared();
    let signal = r#"[ $(wc -l < "$top/sessions") -eq 12 ] && kill -INT $(cat "$top/pid") && sleep 30"#;
    stopped.hook(signal);
    let start = format!("echo $$ > ../pid; exec \"$0\" improve skills/demo --hosts agent --jobs 1 --apply {args}");
    stopped
        .exec(stopped.program("sh").args(["-c", &start, env!("CARGO_BIN_EXE_skilltest")]))
        .exits(2)
        .says("interrupted");
    assert_eq!(stopped.git("status --porcelain"), "");
    stopped.improve(args).exits(0).says("`compress-2` wins");
    assert_eq!(stopped.sessions(), whole.sessions() + 1, "only the session that was cut short is paid for again");
}

#[test]
fn apply_keeps_the_link_the_mode_and_the_line_endings() {
    let shop = Shop::new(3, "Be brief.\n");
    let (link, real) = (shop.root().join(SKILL), shop.root().join("shared/demo.md"));
    shop.write("shared/demo.md", &shop.read(SKILL).replace('\n', "\r\n"));
    fs::remove_file(&link).unwrap();
    symlink("../../shared/demo.md", &link).unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    shop.variant("compress", "Handle every topic.\n").commit();
    shop.improve("--apply").exits(0);
    assert_eq!(shop.read(&real), format!("{HEAD}Handle every topic.\n").replace('\n', "\r\n"));
    assert!(link.is_symlink());
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn apply_leaves_a_file_that_changed_meanwhile() {
    let shop = Shop::new(3, "Be brief.\n");
    shop.variant("compress", "Handle every topic.\n").improve("").exits(0);
    let spent = shop.sessions();
    shop.append(SKILL, "Mine.\n");
    shop.improve("--apply").exits(2).says("has changed since its rewrite was proposed");
    assert_eq!((shop.sessions(), shop.read(SKILL)), (spent, format!("{HEAD}Be brief.\nMine.\n")));

    let shop = Shop::new(3, "Be brief.\n");
    shop.variant("compress", "Handle every topic.\n")
        .hook(&format!("echo Mine. > '{}'", shop.root().join(SKILL).display()));
    shop.improve("--apply").exits(2).says("has changed during this run").says("Not applied");
    assert_eq!(shop.read(SKILL), "Mine.\n");
}

#[test]
fn an_instruction_file_can_be_improved() {
    let shop = Shop::new(3, "Be brief.\n");
    shop.write("CLAUDE.md", "Be kind.\n").write("evals/_defaults.yaml", "instructions: CLAUDE.md\n").commit();
    shop.hook("skill=$(cat CLAUDE.md)").reply("compress", "<rewrite>\nHandle every topic.\n</rewrite>");
    shop.reply("review", r#"{"findings": []}"#);
    shop.skilltest("improve CLAUDE.md --hosts agent --strategy compress --apply").exits(0);
    assert_eq!(shop.read("CLAUDE.md"), "Handle every topic.\n");
}

#[test]
fn a_description_is_tuned_alone_on_a_stratified_split() {
    let shop = Shop::new(3, "Be brief.\n").with_queries();
    shop.reply("compress", "<rewrite>\nUse it to bake: bread.\n</rewrite>");
    shop.reply("restructure", "<rewrite>\n---\nname: demo\ndescription: To bake.\n---\nAnother body.\n</rewrite>");
    shop.improve("--description --apply")
        .exits(0)
        .says("`compress` wins on pass rate")
        .says("changes more than the description");
    assert_eq!(shop.read(SKILL), "---\nname: demo\ndescription: 'Use it to bake: bread.'\n---\nBe brief.\n");
    let held_out = shop.names("held_out");
    assert_eq!(["bake", "buy"].map(|verb| held_out.iter().filter(|name| name.contains(verb)).count()), [2, 2]);
    let prompts = shop.prompts().to_lowercase().replace(' ', "-");
    assert!(held_out.iter().all(|name| !prompts.contains(&name["triggers#".len()..])) && !prompts.contains("topic"));
}

#[test]
fn a_description_that_never_triggers_does_not_win() {
    let shop = Shop::new(0, "Be brief.\n").with_queries();
    shop.reply("compress", "<rewrite>Nothing.</rewrite>").reply("restructure", "<rewrite>Less.</rewrite>");
    // The working copy fires on each near miss and on nothing else, so silence passes more queries.
    shop.hook("case $skill$prompt in *'A demo'*buy*) hit=1 ;; esac");
    shop.improve("--description --apply").exits(0).says("No positive query ever triggered");
    assert_eq!(shop.git("status --porcelain"), "");
}

/// The runs that claimed a gain among three variants that all pass half the time, and the agent sessions spent in all.
fn among_equals(seeds: std::ops::Range<u64>) -> (usize, usize) {
    let (mut gains, mut sessions) = (0, 0);
    for seed in seeds {
        let shop = Shop::new(6, "Handle every topic. A\n");
        for (strategy, mark) in [("compress", 'B'), ("restructure", 'C'), ("feedback", 'D')] {
            shop.variant(strategy, &format!("Handle every topic. {mark}\n"));
        }
        // Each text and topic has its own list of draws, so the order in which sessions start decides nothing.
        let mut random = fastrand::Rng::with_seed(seed);
        for name in "ABCD".chars().flat_map(|mark| (0..6).map(move |topic| format!("{mark}topic-{topic}"))) {
            let draw = |_| format!("noise={} outcome={}\n", random.u32(..40), if random.bool() { "" } else { "lost" });
            fs::write(shop.outside(&name), (0..4).map(draw).collect::<String>()).unwrap();
        }
        shop.hook(r#"list=$top/${skill##* }$topic; echo >> "$list.used"; eval "$(sed -n "$(($(wc -l < "$list.used")))p" "$list")""#);
        shop.improve("--strategy compress,restructure --feedback same").exits(0);
        gains += usize::from(!shop.result()["winner"].is_null());
        sessions += shop.sessions() - 4;
    }
    (gains, sessions)
}

#[test]
fn equal_noisy_variants_claim_no_gain_for_fewer_sessions() {
    let (gains, sessions) = among_equals(0..6);
    assert!(gains == 0 && sessions < 6 * 48 * 6 / 10, "{gains} gains in {sessions} sessions");
}

#[test]
#[ignore = "prints a figure of docs/improve.md, and takes minutes"]
fn figures() {
    const RUNS: usize = 300;
    let (gains, sessions) = among_equals(0..RUNS as u64);
    println!("{gains} of {RUNS} runs claimed a gain; {:.1} of 48 sessions a run", sessions as f64 / RUNS as f64);
    assert!(gains * 20 <= RUNS);
}
