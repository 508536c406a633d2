//! A `command` host that does what its task says, so that a test can plant any result.

use super::Project;

/// Each line of a task that starts with `do:` is run as shell, with these functions. As a judge it gives the score
/// and the reason that the answer carries. `$TEXT` is the skill's text, with the instructions after it.
const PUPPET: &str = r#"
prompt=$(cat)
if [ "$SKILLTEST_ACCESS" = no-tools ]; then
    score=$(printf '%s\n' "$prompt" | sed -n 's/^scored \([0-9]*\).*/\1/p' | head -n 1)
    printf '{"type":"answer","text":"{\\"verdicts\\":[{\\"criterion\\":1,\\"pass\\":true,\\"score\\":%s,\\"reason\\":\\"Worth %s.\\"}]}"}\n' "$score" "$score"
    exit
fi
TEXT=$(cat "$SKILLTEST_SKILL_DIR/SKILL.md" CLAUDE.md 2>/dev/null)
has() { case "$TEXT" in *"$1"*) ;; *) return 1 ;; esac; }
say() { printf '{"type":"answer","text":"%s"}\n' "$*"; }
use() { printf '{"type":"usage","input":%s,"cost_usd":%s}\n' "$1" "${2:-null}"; }
load() { echo '{"type":"skill","name":"demo"}'; }
[ "$SKILLTEST_DELEGATION" = required ] && echo '{"type":"delegate","agent":"reviewer"}'
eval "$(printf '%s\n' "$prompt" | sed -n 's/^do://p')"
"#;

/// A task that passes `says: right` while the skill says `brief`, as it does at first.
pub(crate) const FOLLOWS_SKILL: &str = "use 100; if has brief; then say right; else say wrong; fi";

impl Project {
    pub(crate) fn with_puppet() -> Self {
        Self::with_agent("events", PUPPET)
    }

    /// A scenario on `skills/demo` whose agent runs `shell`. `more` is further YAML, and may have its own `expect`.
    pub(crate) fn puppet(&self, name: &str, shell: &str, more: &str) -> &Self {
        let expect = if more.contains("expect:") { "" } else { "expect: [says: right]\n" };
        self.write(
            format!("evals/{name}.yaml"),
            &format!("skill: skills/demo\ntask: |\n  do: {shell}\n{expect}{more}\n"),
        )
    }

    /// Changes the skill in the working tree, so that [`FOLLOWS_SKILL`] fails.
    pub(crate) fn spoil_skill(&self) -> &Self {
        self.write("skills/demo/SKILL.md", &self.read("skills/demo/SKILL.md").replace("brief", "lengthy"))
    }

    /// A run in which markup and control sequences come from every side: a file's name, the task, the skill's diff, an
    /// answer, a step, a decision, a claim, the judge and an error. Each piece would set `window.owned`.
    pub(crate) fn with_hostile_text() -> Self {
        let hostile = "</script><!--<script><img src=x onerror=owned=1><script>owned=1</script>]]> | ``` \
                       [x](http://localhost/) @someone \u{1b}[2J\u{7}\u{202e}\n::error::owned\n# owned";
        let event = |kind: &str, key: &str, text: &str| serde_json::json!({"type": kind, key: text}).to_string() + "\n";
        let answer = |choice: &str| {
            let trailers = "FILES_READ: <img src=x onerror=owned=1>\nACTIONS: none\nDELEGATES_DISPATCHED: none";
            event("read", "path", hostile)
                + &event("answer", "text", &format!("{hostile}\n\n{trailers}\nDECISIONS: call={choice}"))
        };
        let verdicts =
            serde_json::json!({"verdicts": [{"criterion": 1, "pass": true, "score": 50, "reason": hostile}]});
        let project = Self::with_agent(
            "events",
            r#"cd "$(dirname "$0")"; [ "$SKILLTEST_ACCESS" = no-tools ] && exec cat no-tools.jsonl
               grep -q Crash && exec cat crash.jsonl; cat "$SKILLTEST_DELEGATION.jsonl""#,
        );
        let checks = format!("expect: [decision: {{name: call, is: ship}}, judge: {}]", serde_json::json!(hostile));
        let arms = "arms: {solo: {ref: base, delegation: forbidden}, council: {delegation: required}}";
        project
            .write("no-tools.jsonl", &event("answer", "text", &verdicts.to_string()))
            .write("crash.jsonl", &event("error", "message", hostile))
            .write("forbidden.jsonl", &answer("ship"))
            .write("required.jsonl", &(event("delegate", "agent", "<b>") + &answer("<img/src=x/onerror=owned=1>")))
            .write("evals/crash.yaml", "task: Crash.\nexpect: [says: right]\n")
            .write(
                "evals/<img src=x onerror=owned=1>|`*&\".yaml",
                &format!("skill: skills/demo\nwhy: {0}\ntask: {0}\n{checks}\n{arms}\n", serde_json::json!(hostile)),
            )
            .commit()
            .append("skills/demo/SKILL.md", hostile);
        project
    }
}
