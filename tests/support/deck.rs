//! A simulated agent that draws each session's fate from a deck, which the test has shuffled with a seed.
//! Each arm of each scenario has its own deck, so the order in which they run changes nothing.

use std::fs;

use super::Project;

/// Its answer names the deck and its process. Where `~/log` exists, it logs its start, and its end with the process of
/// the harness. An empty deck passes.
const AGENT: &str = r#"
while read -r line || [ -n "$line" ]; do case $line in deck=*) scenario=${line#deck=} ;; esac; done
read -r arm <"$SKILLTEST_SKILL_DIR/arm"
deck=$scenario.$arm
read -r fate rest <~/$deck
echo "$rest" >~/$deck
[ -e ~/log ] && echo "start $deck $$" >>~/log
case $fate in
    crash) kill -9 $$ ;;
    hang) (trap '' INT TERM; exec sleep 600) & sleep 600; exit 1 ;;
    limit) echo '429 Too Many Requests' >&2; exit 1 ;;
    slow) sleep 0.3 ;;
esac
[ "$fate" = fail ] && result=wrong || result=right
echo "$result $deck $$"
if [ -e ~/log ]; then echo "end $deck $$ $(ps -o ppid= -p $PPID)" >>~/log; fi"#;

pub(crate) const ARMS: [&str; 2] = ["baseline", "candidate"];

impl Project {
    pub(crate) fn with_decks() -> Self {
        let project = Self::with_agent("text", AGENT);
        project.write("skills/demo/arm", "baseline\n").commit().write("skills/demo/arm", "candidate\n");
        project
    }

    /// A scenario with its two decks. A fate is `pass`, `fail`, `slow`, `crash`, `hang` or `limit`.
    pub(crate) fn deal(&self, scenario: &str, decks: [Vec<&str>; 2], keys: &str) {
        let text = format!("skill: skills/demo\ntask: deck={scenario}\nexpect: [says: right]\n{keys}\n");
        self.write(format!("evals/{scenario}.yaml"), &text);
        for (arm, deck) in ARMS.iter().zip(decks) {
            fs::write(self.home().join(format!("{scenario}.{arm}")), deck.join(" ") + "\n").unwrap();
        }
    }
}

/// What a rule did with each scenario: its sessions, and its verdict.
pub(crate) type Flipped = Vec<(f64, String)>;

/// Runs one scenario for each pair of true pass rates. It fails unless the report counts the very sessions that the
/// agent does, and a rerun starts none and gives the same verdicts.
pub(crate) fn flip_coins(rule: &str, rates: &[(f64, f64)], seed: u64) -> Flipped {
    let (project, mut random) = (Project::with_decks(), fastrand::Rng::with_seed(seed));
    for (n, (reference, arm)) in rates.iter().enumerate() {
        let deck = |rate: &f64| (0..20).map(|_| if random.f64() < *rate { "pass" } else { "fail" }).collect();
        project.deal(&format!("s{n:05}"), [reference, arm].map(deck), "");
    }
    let run = |cap: usize| -> Flipped {
        let ran = project.skilltest(&format!("run --hosts agent --runs {rule} --max-sessions {cap}"));
        assert!(matches!(ran.code, Some(0 | 1)), "{}", ran.text());
        let report = project.report();
        let sessions = |cell: &serde_json::Value| cell["sessions"].as_array().unwrap().len() as f64;
        let scenarios = report["cells"].as_array().unwrap().chunks(2).map(|arms| arms.iter().map(sessions).sum());
        let verdicts =
            report["comparisons"].as_array().unwrap().iter().map(|it| it["verdict"].as_str().unwrap().into());
        scenarios.zip(verdicts).collect()
    };
    let flipped = run(40 * rates.len());
    assert_eq!(flipped.len(), rates.len());
    assert_eq!(run(0), flipped);
    assert_eq!(project.sessions() as f64, flipped.iter().map(|(sessions, _)| sessions).sum::<f64>());
    flipped
}

/// The mean and its standard error.
pub(crate) fn mean(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    let count = values.clone().count() as f64;
    let mean = values.clone().sum::<f64>() / count;
    (mean, (values.map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0) / count).sqrt())
}
