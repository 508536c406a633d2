//! Agent files, which are written for Claude Code, as the other CLIs need them.

use serde_json::Value;

use super::Launch;
use crate::stage::{Agent, Recipe};
use crate::suite::Document;
use crate::trace::{Act, Step};

/// The model in an agent's frontmatter, unless it is one of Claude's, which another CLI would fail to find.
pub(super) fn model_unless_claudes(agent: &Agent) -> Option<String> {
    Document::new(&agent.text).field("model").filter(|model| {
        let model = model.to_lowercase();
        !model.contains("claude")
            && !["inherit", "default", "best", "haiku", "sonnet", "opus", "fable"]
                .iter()
                .any(|it| model.starts_with(it))
    })
}

/// Neither is blank, because a CLI may skip such an agent.
pub(super) fn description_and_body(agent: &Agent) -> (String, String) {
    let document = Document::new(&agent.text);
    let description = document.field("description").unwrap_or_else(|| agent.name.clone());
    let body = Some(document.body.trim()).filter(|body| !body.is_empty()).unwrap_or(&description).to_owned();
    (description, body)
}

/// An agent file with those of these fields that have a value.
pub(super) fn markdown(fields: impl IntoIterator<Item = (&'static str, Option<String>)>, body: &str) -> String {
    let lines = fields.into_iter().filter_map(|(name, value)| Some(format!("{name}: {}\n", Value::from(value?))));
    format!("---\n{}---\n{body}\n", lines.collect::<String>())
}

/// What to add to the system prompt of a CLI that cannot run an agent as the session.
pub(super) fn persona_and_system(launch: &Launch<'_>) -> Option<String> {
    let persona = launch.recipe.agent.as_ref().map(|agent| Document::new(&agent.text).body.trim());
    let parts: Vec<&str> = persona.into_iter().chain(launch.staged.system.as_deref()).collect();
    (!parts.is_empty()).then(|| parts.join("\n\n"))
}

/// For a CLI in which only an agent's file can choose a model. Its `built_in` agents choose none.
pub(super) fn mark_inherited_models(
    recipe: &Recipe,
    steps: &mut [Step],
    built_in: &[&str],
    model_of: fn(&Agent) -> Option<String>,
) {
    for step in steps {
        let Act::Delegate(delegate) = &mut step.act else { continue };
        let known = recipe.agents.iter().find(|agent| agent.name == delegate.agent);
        let is_built_in = built_in.contains(&delegate.agent.as_str());
        delegate.inherited_model = known.map(|agent| model_of(agent).is_none()).or(is_built_in.then_some(true));
    }
}
