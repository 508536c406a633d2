//! skilltest, a bare shell script and promptfoo on one workload: the first table of `docs/performance.md`.
//! Words after `--` choose among `cells`, `one`, `fixture`, `scale` and `overlap`. `ROUNDS` sets the rounds.

#[path = "../measure/mod.rs"]
mod measure;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use measure::support::Project;
use measure::{Cost, is_chosen};
use serde_json::json;

const WORDS: [&str; 3] = ["blocked", "retention", "owner"];

/// The least that a script does to give an agent a git workspace and a skill. It checks and keeps nothing.
const FLOOR: &str = r#"set -e
top=$PWD
work=$(mktemp -d)
cp -r fixture "$work/workspace"
cp -r skills/demo "$work/skill"
cd "$work/workspace"
git init -q
git add -A
git -c user.name=Developer -c user.email=developer@example.com -c maintenance.auto=false commit -q -m start
"$top/agent.sh" </dev/null
cd /
rm -rf "$work""#;

#[derive(Clone, Copy, PartialEq)]
enum Tool {
    Skilltest,
    Floor,
    Promptfoo,
}

/// Each cell has a task of its own, so no two share a session.
struct Workload {
    project: Project,
    cells: usize,
    at_once: usize,
}

impl Workload {
    fn new(cells: usize, fixture_files: usize, at_once: usize, agent_first: &str) -> Self {
        let (project, mut random) = (Project::new(), fastrand::Rng::with_seed(1));
        measure::write_files(&project, &mut random, "fixture", fixture_files);
        measure::write_skill(&project, &mut random, "demo", 10);
        project.script("agent.sh", &format!("{agent_first}\necho {}", WORDS.join(" "))).script("floor.sh", FLOOR);
        project.write(".config/skilltest.yaml", "hosts:\n  agent: { kind: command, command: [./agent.sh] }\n");
        let checks = WORDS.map(|word| format!("  - says: {word}\n")).concat();
        for n in 0..cells {
            let keys = "skill: skills/demo\nfixture: fixture\narms: { candidate: {} }";
            project.write(format!("evals/s{n}.yaml"), &format!("{keys}\ntask: Decide case {n}.\nexpect:\n{checks}"));
        }
        let promptfoo = json!({
            "prompts": ["Decide case {{n}}."],
            "providers": ["exec: ./floor.sh"],
            "defaultTest": {"assert": WORDS.map(|word| json!({"type": "icontains", "value": word}))},
            "tests": Vec::from_iter((0..cells).map(|n| json!({"vars": {"n": n}}))),
        });
        project.write("promptfooconfig.json", &promptfoo.to_string());
        project.write("cells", &(0..cells).map(|n| format!("{n}\n")).collect::<String>());
        Self { project, cells, at_once }
    }

    fn command(&self, tool: Tool) -> Command {
        let Self { project, cells, at_once } = self;
        match tool {
            Tool::Skilltest => project.command(&format!("run --hosts agent --jobs {at_once} --max-sessions {cells}")),
            Tool::Floor => {
                let mut xargs = project.program("xargs");
                xargs.args(["-n1", &format!("-P{at_once}"), "./floor.sh"]);
                xargs.stdin(fs::File::open(project.root().join("cells")).unwrap());
                xargs
            }
            Tool::Promptfoo => {
                let mut eval = project.program(promptfoo());
                eval.args(["eval", "--no-cache", "--no-share", "--no-table", "--no-progress-bar"]);
                eval.args(["-j", &at_once.to_string()]);
                for feature in ["TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION"] {
                    eval.env(format!("PROMPTFOO_DISABLE_{feature}"), "1");
                }
                // With telemetry off it still reports that it is off, so `fetch` is made to go nowhere.
                eval.env("NODE_OPTIONS", "--import=data:text/javascript,globalThis.fetch=async()=>Response.json({})");
                eval
            }
        }
    }

    /// Fails unless every cell ran and passed.
    fn once(&self, tool: Tool) -> Cost {
        let (project, cells) = (&self.project, self.cells);
        let cost = Cost::of(project, &mut self.command(tool));
        let printed = measure::printed(project);
        match tool {
            Tool::Skilltest => {
                assert_eq!(measure::spent(project), cells);
                fs::remove_dir_all(project.root().join(".skilltest")).unwrap();
            }
            Tool::Floor => assert_eq!(printed.matches(WORDS[0]).count(), cells),
            Tool::Promptfoo => assert!(printed.replace(',', "").contains(&format!(" {cells} passed")), "{printed}"),
        }
        cost
    }

    /// Medians of rounds in which the tools take turns, so that a busy spell slows them alike.
    fn compare<const N: usize>(&self, tools: [Tool; N]) -> [Cost; N] {
        let rounds = std::env::var("ROUNDS").map_or(3, |rounds| rounds.parse().unwrap());
        let rounds: Vec<[Cost; N]> = (0..rounds).map(|_| tools.map(|tool| self.once(tool))).collect();
        std::array::from_fn(|tool| Cost::median(&Vec::from_iter(rounds.iter().map(|round| round[tool]))))
    }
}

fn promptfoo() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/peers/node_modules/.bin/promptfoo")
}

fn row(what: &str, figures: &[f64], unit: &str, result: f64, limit: f64) {
    let figures: String =
        (0..3).map(|at| figures.get(at).map_or(" |".into(), |it| format!(" {it:.2} {unit} |"))).collect();
    println!("| {what} |{figures} {result:.3} | {limit} | {} |", if result <= limit { "met" } else { "MISSED" });
}

fn main() {
    if !measure::is_benchmarking() {
        return;
    }
    assert!(promptfoo().exists(), "promptfoo is missing: run `npm install --prefix benches/peers`");
    let all = [Tool::Skilltest, Tool::Floor, Tool::Promptfoo];
    println!("| | skilltest | Shell floor | promptfoo | Result | At most | |\n|---|---|---|---|---|---|---|");
    if is_chosen("one") {
        let ms = Workload::new(1, 20, 2, "").compare(all).map(|cost| cost.wall * 1e3);
        row("One cell, wall, over promptfoo's", &ms, "ms", ms[0] / ms[2], 0.05);
    }
    if is_chosen("cells") {
        let costs = Workload::new(1000, 20, 2, "").compare(all);
        let (ms, mib) = (costs.map(|cost| cost.cpu), costs.map(|cost| cost.peak_mib));
        row("CPU per cell at 1,000 cells, over the floor's", &ms, "ms", ms[0] / ms[1], 0.4);
        row("Peak memory at 1,000 cells", &mib, "MiB", mib[0], 40.0);
    }
    if is_chosen("fixture") {
        let [few, more] = [2, 10].map(|cells| Workload::new(cells, 5000, 2, "").compare(all));
        let further = |figure: fn(Cost) -> f64| [0, 1, 2].map(|at| (figure(more[at]) - figure(few[at])) / 8.0 * 1e3);
        for (kind, ms) in [("CPU", further(|cost| cost.cpu)), ("wall", further(|cost| cost.wall))] {
            row(
                &format!("5,000-file fixture, {kind} per further cell, over the floor's"),
                &ms,
                "ms",
                ms[0] / ms[1],
                0.5,
            );
        }
    }
    if is_chosen("scale") {
        let [small, large] = [1000, 10_000]
            .map(|cells| Workload::new(cells, 20, 2, "").compare([Tool::Skilltest])[0].cpu * 1e3 / cells as f64);
        row("CPU per cell at 10,000 cells, over that at 1,000", &[large], "ms", large / small, 1.3);
    }
    if is_chosen("overlap") {
        let seconds = Workload::new(32, 20, 8, "sleep 1").compare(all).map(|cost| cost.wall);
        row("32 one-second sessions, 8 at a time, wall", &seconds, "s", seconds[0], 4.4);
    }
}
