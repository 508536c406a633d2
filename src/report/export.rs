//! A run in skill-creator's benchmark layout. Its tools compare two arms on one host, so each such pair gets a folder.

use std::fs;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::league::mean;
use super::text::count;
use super::{Report, Row, groups};
use crate::grade::Outcome;
use crate::run::SessionRecord;
use crate::trace::Fault;

const FOLDER: &str = "skill-creator-export";

/// A part of a file name that stays in its folder.
fn slug(name: &str) -> String {
    let words: Vec<&str> = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.join("-").chars().take(60).collect()
}

fn put(folder: &Path, name: &str, text: &str) -> Result<(), Fault> {
    let path = folder.join(name);
    fs::create_dir_all(folder).and_then(|()| fs::write(&path, text)).map_err(Fault::io("write", &path))
}

impl Report<'_> {
    /// Replaces an earlier export under `out`, and gives the folders that it wrote.
    pub(crate) fn export(&self, out: &Path) -> Result<Vec<PathBuf>, Fault> {
        let mut benchmarks = IndexMap::<String, Vec<Vec<&Row<'_>>>>::new();
        for group in groups(&self.rows) {
            let reference = group.iter().find(|row| row.is_reference()).filter(|_| group.len() > 1);
            for row in group.iter().filter(|row| reference.is_none() || !row.is_reference()) {
                let pair: Vec<_> = [row].into_iter().chain(reference).collect();
                let arms: Vec<&str> = pair.iter().map(|row| &*row.arm.name).collect();
                benchmarks.entry(format!("{} {}", row.cell.host, arms.join(" vs "))).or_default().push(pair);
            }
        }
        if self.rows.iter().all(|row| row.arm.graded().next().is_none()) {
            return Err(Fault::setup("this run has no graded session to export"));
        }
        let top = out.join(FOLDER);
        if top.exists() {
            fs::remove_dir_all(&top).map_err(Fault::io("replace", &top))?;
        }
        let mut folders = Vec::new();
        for (at, (name, evals)) in benchmarks.iter().enumerate() {
            let mut folder = top.join(slug(name));
            if slug(name).is_empty() || folder.exists() {
                folder = top.join(format!("{}_{at}", slug(name)));
            }
            self.benchmark(&folder, evals)?;
            folders.push(folder);
        }
        Ok(folders)
    }

    fn benchmark(&self, folder: &Path, evals: &[Vec<&Row<'_>>]) -> Result<(), Fault> {
        let lacks_skill =
            |side: usize| evals.iter().all(|pair| pair.get(side).is_none_or(|row| row.arm.skill.is_none()));
        let names = match (lacks_skill(0), lacks_skill(1), evals[0].len()) {
            (true, _, 1) | (true, false, _) => ["without_skill", "with_skill"],
            (false, true, _) => ["with_skill", "without_skill"],
            _ => ["new_skill", "old_skill"],
        };
        let mut runs = Vec::new();
        for (id, pair) in evals.iter().enumerate() {
            let cell = pair[0].cell;
            let eval = folder.join(format!("eval-{id}-{}", slug(&cell.scenario)));
            let metadata = format!("{:#}\n", json!({"eval_id": id, "eval_name": cell.scenario, "prompt": cell.task}));
            put(&eval, "eval_metadata.json", &metadata)?;
            for (row, name) in pair.iter().zip(names) {
                // The aggregator reads the first copy, and the viewer this one.
                put(&eval.join(name), "eval_metadata.json", &metadata)?;
                for (number, session) in (1..).zip(row.arm.graded()) {
                    let (result, expectations) = run(&eval.join(name).join(format!("run-{number}")), session)?;
                    runs.push(json!({
                        "eval_id": id, "eval_name": cell.scenario, "configuration": name, "run_number": number,
                        "result": result, "expectations": expectations,
                    }));
                }
            }
        }
        let rows = || evals.iter().flatten();
        let mut notes: Vec<String> =
            evals[0].iter().zip(names).map(|(row, name)| format!("{name} is the arm {}.", row.arm.name)).collect();
        let errors: usize = rows().map(|row| row.arm.errors()).sum();
        notes.extend((errors > 0).then(|| format!("Left out: {} that ended in an error.", count(errors, "session"))));
        notes.extend(self.notes.iter().cloned());
        let skills: indexmap::IndexSet<&str> = rows().filter_map(|row| row.arm.skill.as_deref()).collect();
        let metadata = json!({
            "skill_name": Vec::from_iter(skills).join(", "),
            "timestamp": humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string(),
            "evals_run": Vec::from_iter(0..evals.len()),
            "runs_per_configuration": rows().map(|row| row.arm.graded().count()).max(),
        });
        let mut columns = names[..evals[0].len()].to_vec();
        columns.sort_unstable();
        let benchmark =
            json!({"metadata": metadata, "run_summary": summary(&runs, &columns), "runs": runs, "notes": notes});
        put(folder, "benchmark.json", &format!("{benchmark:#}\n"))
    }
}

/// Writes one session, and gives its `result` and `expectations`. A pass rate here is the share of its checks that hold.
fn run(folder: &Path, session: &SessionRecord) -> Result<(Value, Vec<Value>), Fault> {
    let decided = session.grade.checks.iter().filter(|check| matches!(check.outcome, Outcome::Pass | Outcome::Fail));
    let (passed, total) =
        (decided.clone().filter(|check| check.outcome == Outcome::Pass).count(), decided.clone().count());
    let expectations: Vec<Value> = decided
        .map(|check| json!({"text": check.label, "passed": check.outcome == Outcome::Pass, "evidence": check.happened}))
        .collect();
    let mut result =
        json!({"pass_rate": passed as f64 / total as f64, "passed": passed, "failed": total - passed, "total": total});
    // With a `timing` key here, the aggregator would not open timing.json, and would report characters as tokens.
    put(folder, "grading.json", &format!("{:#}\n", json!({"summary": result, "expectations": expectations})))?;
    let mut timing = json!({"total_duration_seconds": session.seconds});
    result["time_seconds"] = json!(session.seconds);
    if let Some(tokens) = session.tokens {
        (timing["total_tokens"], result["tokens"]) = (json!(tokens.total()), json!(tokens.total()));
    }
    put(folder, "timing.json", &format!("{timing:#}\n"))?;
    put(&folder.join("outputs"), "answer.md", &session.answer)?;
    Ok((result, expectations))
}

/// The viewer takes the first two keys for its columns. A figure that some session lacks is left out.
fn summary(runs: &[Value], columns: &[&str]) -> Map<String, Value> {
    let mut summary: Map<String, Value> = columns.iter().map(|name| ((*name).to_owned(), json!({}))).collect();
    let mut delta = Map::new();
    for (figure, digits) in [("pass_rate", 2), ("time_seconds", 1), ("tokens", 0)] {
        let mut means = Vec::new();
        for name in columns {
            let values =
                runs.iter().filter(|run| run["configuration"] == *name).map(|run| run["result"][figure].as_f64());
            let Some(mean) = mean(values.clone()) else { continue };
            let squares: f64 = values.clone().flatten().map(|value| (value - mean).powi(2)).sum();
            let deviation = (squares / (values.count() - 1).max(1) as f64).sqrt();
            summary[*name][figure] = json!({"mean": mean, "stddev": deviation});
            means.push(mean);
        }
        if let [first, second] = means[..] {
            delta.insert(figure.to_owned(), json!(format!("{:+.digits$}", first - second)));
        }
    }
    summary.insert("delta".to_owned(), delta.into());
    summary
}
