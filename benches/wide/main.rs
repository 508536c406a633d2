//! Every command on small and large suites and on a large store: the second table of `docs/performance.md`.
//! Words after `--` choose sizes (`10`, `5000`) and add parts: `cargo`, `whole` (its two slowest rows) and `store`.

#[path = "../measure/mod.rs"]
mod measure;
mod suite;

use std::process::Command;

use measure::support::Project;
use measure::{Cost, is_chosen};

/// Ten scenarios at every size.
const TEN: &str = r"'test(/^skill0\/case\d::/)'";

struct Bench {
    project: Project,
    scenarios: usize,
}

impl Bench {
    fn time(&self, what: &str, mut command: Command) -> &Self {
        command.env("SKILLTEST_HOSTS", "agent").env("SKILLTEST_MAX_SESSIONS", "50000");
        let Cost { wall, cpu, peak_mib } = Cost::of(&self.project, &mut command);
        println!("| {} | {what} | {wall:.3} s | {cpu:.3} s | {peak_mib:.0} MiB |", self.scenarios);
        self
    }

    fn binary(&self, what: &str, args: &str) -> &Self {
        self.time(what, self.project.command(args))
    }

    fn cargo(&self, what: &str, args: &str, variables: &[(&str, &str)]) -> &Self {
        let mut command = self.project.cargo(args);
        command.envs(variables.iter().copied());
        self.time(what, command)
    }

    #[track_caller]
    fn spent(&self, sessions: usize) {
        assert_eq!(measure::spent(&self.project), sessions);
    }

    /// The median of the times that nextest gave its cells.
    fn per_test(&self) -> &Self {
        let printed = measure::printed(&self.project);
        let time = |line: &str| line.split_once("PASS [")?.1.split_once("s]")?.0.trim().parse().ok();
        let mut times: Vec<f64> = printed.lines().filter(|line| line.contains("::agent::")).filter_map(time).collect();
        times.sort_by(f64::total_cmp);
        println!("| {} | … one of its {} cells | {:.3} s | | |", self.scenarios, times.len(), times[times.len() / 2]);
        self
    }

    fn commands(&self) {
        self.binary("list", "list").binary("lint", "lint").binary("plan, nothing stored", "plan");
        self.binary("run", "run").spent(2 * self.scenarios);
        self.binary("plan, all stored", "plan").binary("run, all reused", "run").spent(0);
        self.project.write("evals/_defaults.yaml", "expect: [not: { says: ship it }]\n");
        self.binary("regrade", "run --reuse only").spent(0);
        self.binary("report", "report").binary("contracts", "run ::contract::");
        std::fs::remove_file(self.project.root().join("evals/_defaults.yaml")).unwrap();
        self.binary("list --changed, every skill changed", "list --changed");
    }

    /// In the debug build that cargo makes by default.
    fn under_cargo(&self) {
        self.project.exec(&mut self.project.cargo("test --no-run")).exits(0);
        let (never, changed) = ([("SKILLTEST_REUSE", "never")], [("SKILLTEST_CHANGED", "1")]);
        self.cargo("cargo test: list", "test --test evals -- --list", &[]);
        self.cargo("cargo test: list --changed", "test --test evals -- --list", &changed);
        self.cargo("cargo test: contracts", "test --test evals ::contract::", &[]);
        self.cargo("cargo test: all reused", "test --test evals", &[]).spent(0);
        self.cargo("nextest: list", "nextest list", &[]).cargo("nextest: list --changed", "nextest list", &changed);
        self.cargo("nextest: contracts", "nextest run -j2 -E 'test(::contract::)'", &[]);
        self.cargo("nextest: run 10 scenarios", &format!("nextest run -j2 -E {TEN}"), &never).per_test().spent(20);
        self.cargo("nextest: 10 reused", &format!("nextest run -j2 -E {TEN}"), &[]).per_test().spent(0);
        if is_chosen("whole") {
            self.cargo("cargo test: run", "test --test evals", &never).spent(2 * self.scenarios);
            self.cargo("nextest: all reused", "nextest run -j2", &[]).per_test().spent(0);
        }
    }

    /// Five sessions an arm, which makes 50,000 in the large suite.
    fn on_a_full_store(&self) {
        self.binary("--runs 5: run", "run --runs 5").spent(8 * self.scenarios);
        self.binary("--runs 5: plan", "plan --runs 5").binary("--runs 5: all reused", "run --runs 5").spent(0);
        self.binary("--runs 5: regrade", "run --runs 5 --reuse only").spent(0);
        self.binary("--runs 5: report", "report").binary("--runs 5: prune", "prune");
        self.binary("--runs 5: one scenario", "run --runs 5 evals/skill0/case0.yaml").spent(0);
    }

    fn last(&self) {
        self.project.commit().append("skills/skill0/SKILL.md", "Be clear.\n");
        self.binary("list --changed, one skill changed", "list --changed");
        suite::write_import(&self.project, self.scenarios);
        self.binary("import", "import skills/imported/evals/evals.json");
        assert_eq!(self.project.root().join("evals/imported").read_dir().unwrap().count(), self.scenarios);
    }
}

fn main() {
    if !measure::is_benchmarking() {
        return;
    }
    println!("| Scenarios | Command | Wall | CPU | Peak memory |\n|---|---|---|---|---|");
    for scenarios in [10, 5000].into_iter().filter(|size| is_chosen(&size.to_string())) {
        let bench = Bench { project: suite::project(scenarios), scenarios };
        bench.commands();
        if is_chosen("cargo") {
            bench.under_cargo();
        }
        if is_chosen("store") {
            bench.on_a_full_store();
        }
        bench.last();
    }
}
