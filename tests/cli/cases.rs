//! Many small scenarios in one run, each with the outcome that its check must have.

use serde_json::{Value, json};

use crate::support::Project;

/// The agent does what stands between two marks in its task.
const AGENT: &str = "sed -n '/^#start/,/^#end/p' | sh";

/// A shell command that prints an event.
pub(crate) fn event(event: Value) -> String {
    format!("printf '%s\\n' {}\n", shlex::try_quote(&event.to_string()).unwrap())
}

pub(crate) fn answer(text: &str) -> String {
    event(json!({"type": "answer", "text": text}))
}

pub(crate) fn read(path: &str) -> String {
    event(json!({"type": "read", "path": path}))
}

/// Runs the command, and reports it with its exit code.
pub(crate) fn run(command: &str) -> String {
    let report = |exit| event(json!({"type": "command", "command": command, "exit": exit}));
    format!("if sh -c {} >&2 </dev/null; then {}else {}fi\n", shlex::try_quote(command).unwrap(), report(0), report(1))
}

pub(crate) fn trailers(files: &str, actions: &str, delegates: &str) -> String {
    format!("Done.\n\nFILES_READ: {files}\nACTIONS: {actions}\nDELEGATES_DISPATCHED: {delegates}")
}

pub(crate) struct Cases {
    pub(crate) project: Project,
    /// Each scenario's text and its expected outcome.
    cases: Vec<(String, String)>,
}

impl Cases {
    /// `output` is the host's, and `defaults` are more keys for every scenario.
    pub(crate) fn new(output: &str, defaults: &str) -> Self {
        let project = Project::with_agent(output, AGENT);
        let files = "files: { PLAN.md: plan, NOTES.md: notes, src/export.js: code }";
        project.write("evals/_defaults.yaml", &format!("arms: {{ only: {{}} }}\n{files}\n{defaults}\n"));
        Self { project, cases: Vec::new() }
    }

    /// Each check is written in YAML, beside `pass`, `fail`, `unknown`, `not-run` or `claimed` and one of those.
    /// Gives the name of the cell.
    pub(crate) fn case(&mut self, acts: &[String], checks: &[(&str, &str)]) -> String {
        let task = json!(format!("#start\n{}\n#end", acts.concat()));
        let expect: String = checks.iter().map(|(check, _)| format!("  - {check}\n")).collect();
        let (name, text) = (format!("case-{}", self.cases.len()), format!("task: {task}\nexpect:\n{expect}"));
        self.project.write(format!("evals/{name}.yaml"), &text);
        self.cases.push((text, Vec::from_iter(checks.iter().map(|(_, outcome)| *outcome)).join(", ")));
        format!("{name}::agent::only")
    }

    pub(crate) fn session(&self, cell: &str) -> Value {
        self.project.cell(cell)["sessions"][0].take()
    }

    #[track_caller]
    pub(crate) fn verify(&self) {
        let ran = self.project.skilltest("run --hosts agent --max-sessions 500");
        assert!(!ran.text().contains("::invalid"), "{}", ran.text());
        let mut wrong = String::new();
        for (index, (text, wanted)) in self.cases.iter().enumerate() {
            let session = self.session(&format!("case-{index}::agent::only"));
            let found = outcomes(&session);
            if found != *wanted {
                wrong +=
                    &format!("{text}wanted: {wanted}\n found: {found}\n{} {}\n\n", session["error"], session["checks"]);
            }
        }
        assert!(wrong.is_empty(), "{wrong}");
    }
}

pub(crate) fn outcomes(session: &Value) -> String {
    let outcome = |check: &Value| {
        format!("{}{}", if check["claimed"] == true { "claimed " } else { "" }, check["outcome"].as_str().unwrap())
    };
    session["checks"].as_array().unwrap().iter().map(outcome).collect::<Vec<_>>().join(", ")
}
