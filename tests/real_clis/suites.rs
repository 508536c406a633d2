//! The bundled scenarios, with the scripted model playing each one's own script through the real CLI.

use std::path::Path;

use serde_json::{Value, json};

use crate::model::items;
use crate::rig::{Cli, Rig, yaml};

pub(crate) struct Bundled {
    /// Its path under `evals/`, with no extension.
    name: String,
    file: Value,
}

pub(crate) fn scenarios(cli: &Cli) -> Vec<Bundled> {
    let evals = Path::new(env!("CARGO_MANIFEST_DIR")).join("evals");
    let files = walkdir::WalkDir::new(&evals).sort_by_file_name().into_iter().map(Result::unwrap);
    let all = files.filter(|file| file.file_type().is_file()).map(|file| Bundled {
        name: file.path().strip_prefix(&evals).unwrap().with_extension("").to_string_lossy().into_owned(),
        file: yaml(&std::fs::read_to_string(file.path()).unwrap()),
    });
    // One that names a model for each host can only run on those hosts.
    let runs_here = |file: &Value| {
        let mut models = file["arms"].as_object().into_iter().flat_map(|arms| arms.values()).map(|arm| &arm["model"]);
        (file["hosts"].is_null() || items(&file["hosts"]).any(|host| host == cli.name))
            && models.all(|model| !model.is_object() || model.get(cli.name).is_some())
    };
    all.filter(|it| (it.file.get("script").is_some() || it.file.get("queries").is_some()) && runs_here(&it.file))
        .collect()
}

impl Bundled {
    /// A filter for the calibration suite itself must not select these.
    pub(crate) fn test_name(&self) -> String {
        format!("bundled::{}", self.name.split_once('/').unwrap().1)
    }

    pub(crate) fn play(&self, rig: &Rig) {
        rig.copy_bundled("fixtures").copy_bundled("evals").commit();
        if !rig.cli.has_shell && ["shims", "remote", "staged"].iter().any(|key| self.file.get(key).is_some()) {
            rig.exec(&mut rig.run_command(&self.name)).exits(2).says("needs a shell");
            return assert!(rig.requests().is_empty());
        }
        match &self.file["script"] {
            Value::Null => self.play_queries(rig),
            Value::Object(by_arm) => by_arm.iter().for_each(|(arm, script)| self.play_script(rig, Some(arm), script)),
            script => self.play_script(rig, None, script),
        }
    }

    /// On the real CLI it must get the verdicts that it gets on the scripted host.
    fn play_script(&self, rig: &Rig, arm: Option<&String>, script: &Value) {
        let selection = format!("{} {}", self.name, arm.map(|arm| format!("--arm {arm}")).unwrap_or_default());
        rig.skilltest(&format!("run {selection}")).exits(0);
        let expected = outcomes(rig);

        rig.plays_steps(script.clone());
        let criteria: Vec<&Value> = items(&self.file["expect"]).filter_map(|check| check.get("judge")).collect();
        if let Some(first) = criteria.first() {
            let verdict =
                |criterion| json!({ "criterion": criterion, "pass": true, "score": 90, "reason": "Scripted." });
            let verdicts: Value = (1..=criteria.len()).map(verdict).collect();
            rig.when(first.as_str().unwrap(), json!([{ "say": json!({ "verdicts": verdicts }).to_string() }]));
        }
        let ran = rig.exec(&mut rig.run_command(&selection)).exits(0);
        assert!(!expected.is_empty());
        assert_eq!(outcomes(rig), expected, "{}", ran.text());
    }

    fn play_queries(&self, rig: &Rig) {
        let skill = self.file["skill"].as_str().unwrap().rsplit('/').next().unwrap();
        rig.plays("[say: Here is my answer.]");
        for query in items(&self.file["queries"]["should_trigger"]) {
            rig.when(query.as_str().unwrap(), json!([{ "skill": skill }, "hang"]));
        }
        rig.exec(&mut rig.run_command(&self.name)).exits(0);
        let queries = self.file["queries"].as_object().unwrap().values().flat_map(items).count();
        assert_eq!(outcomes(rig), vec![json!(["candidate", 1, 0, 0]); queries]);
    }
}

fn outcomes(rig: &Rig) -> Vec<Value> {
    items(&rig.report()["cells"]).map(|it| json!([it["arm"], it["passed"], it["failed"], it["errors"]])).collect()
}
