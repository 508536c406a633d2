//! Everything that shapes a session except its host, by content: no arm name, path or time is in it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use serde_json::json;

use super::fixture::Layers;
use super::instructions::Instructions;
use super::prompt;
use super::sources::{Revision, Sources};
use super::tree::{Entry, Tree};
use crate::suite::{
    Access, Arm, Cell, Check, Delegation, Document, Fixture, Inject, NONCE, Overlay, SCRIPTED, ScriptStep, Shim,
};
use crate::trace::{Fault, normalize};

#[derive(Clone, Debug)]
pub(crate) struct Skill {
    /// Also the name of its staged folder.
    pub(crate) name: String,
    pub(crate) files: Arc<Tree>,
}

/// A Markdown agent file, byte for byte. A host with another format converts it.
#[derive(Clone, Debug)]
pub(crate) struct Agent {
    pub(crate) name: String,
    pub(crate) text: String,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Recipe {
    pub(crate) skill: Option<Skill>,
    pub(crate) inject: Inject,
    pub(crate) with_skills: Vec<Skill>,
    pub(crate) agents: Vec<Agent>,
    /// Runs as the session itself.
    pub(crate) agent: Option<Agent>,
    pub(crate) instructions: Option<Instructions>,
    pub(super) fixture: Layers,
    pub(crate) setup: Option<String>,
    pub(crate) shims: Vec<Shim>,
    /// The prompt without the pointer to the skill, and with `{{nonce}}` still in it.
    pub(crate) brief: String,
    pub(crate) guidance: Option<String>,
    pub(crate) access: Access,
    /// The arm's choice, which wins over the host's.
    pub(crate) model: Option<String>,
    pub(crate) effort: Option<String>,
    pub(crate) delegation: Delegation,
    /// Whether the session can end as soon as the host has loaded the skill.
    pub(crate) stop_on_trigger: bool,
    /// The first key or check of the scenario that means nothing unless the agent can run commands.
    pub(crate) needs_shell: Option<&'static str>,
    pub(crate) script: Vec<ScriptStep>,
    pub(crate) timeout: Duration,
    /// The commit that the arm's `ref` resolved to. For reports, as are the notes.
    pub(crate) commit: Option<String>,
    pub(crate) notes: Vec<String>,
}

impl Recipe {
    /// A prompt on a fixture of inline files, with no skill.
    pub(crate) fn bare(brief: String, access: Access, files: &[(&str, &str)]) -> Self {
        let files: Tree = files.iter().map(|(path, text)| ((*path).to_owned(), Entry::file(text))).collect();
        let fixture =
            Layers { has_nonce: mentions_nonce(&files), committed: vec![Arc::new(files)], ..Layers::default() };
        Self { brief, access, fixture, timeout: Duration::from_secs(600), ..Self::default() }
    }

    pub(crate) fn new(cell: &Cell, sources: &Sources) -> Result<Self, Fault> {
        let (scenario, arm) = (&*cell.scenario, cell.arm());
        let mut reader = Reader { sources, arm, commit: None, notes: Vec::new() };
        let skill = arm
            .skill(scenario)
            .map(|folder| {
                reader.skill(folder, scenario.skill.as_deref().unwrap_or(folder), "this arm runs with no skill")
            })
            .transpose()?
            .flatten();
        let with_skills: Vec<Skill> = scenario
            .with_skills
            .iter()
            .filter_map(|folder| reader.skill(folder, folder, "it is left out").transpose())
            .collect::<Result<_, _>>()?;
        let agents: Vec<Agent> =
            scenario.agents.iter().filter_map(|file| reader.agent(file).transpose()).collect::<Result<_, _>>()?;
        let agent = scenario.agent.as_deref().map(|file| reader.agent(file)).transpose()?.flatten();
        let instructions =
            scenario.instructions.as_deref().map(|file| reader.instructions(file)).transpose()?.flatten();
        let guidance =
            arm.guidance.as_deref().map(|file| reader.file(Revision::WorkingTree, file)).transpose()?.flatten();

        let mut fixture = layers(&scenario.fixture, sources)?;
        fixture.committed.extend(instructions.iter().map(|instructions| Arc::new(instructions.files.clone())));
        let only_triggers = cell
            .expects()
            .flat_map(|expect| expect.check.walk())
            .all(|check| matches!(check, Check::Triggers(_) | Check::Not(_)));
        let recipe = Self {
            inject: scenario.inject,
            stop_on_trigger: skill.is_some() && only_triggers,
            needs_shell: needs_shell(cell),
            skill,
            with_skills,
            agents,
            agent,
            instructions,
            fixture,
            setup: scenario.fixture.setup.clone(),
            shims: scenario.fixture.shims.clone(),
            brief: prompt::brief(scenario),
            guidance: guidance.map(|entry| entry.text().into_owned()),
            access: scenario.access,
            model: arm.model(&cell.host).map(str::to_owned),
            effort: arm.effort.clone(),
            delegation: arm.delegation,
            script: arm.script.clone().filter(|_| cell.host == SCRIPTED).unwrap_or_default(),
            timeout: scenario.timeout,
            commit: reader.commit,
            notes: reader.notes,
        };
        recipe.refuse_twins(scenario.skill.as_deref())?;
        Ok(recipe)
    }

    /// With a second copy in reach, the model may take that one, and the arm would test nothing.
    fn refuse_twins(&self, tested: Option<&str>) -> Result<(), Fault> {
        let mut names: Vec<&str> =
            self.skill.iter().chain(&self.with_skills).map(|skill| skill.name.as_str()).collect();
        names.sort_unstable();
        if let Some(pair) = names.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(Fault::setup(format!("two of the scenario's skills are named `{}`", pair[0])));
        }
        for name in self.skill.iter().map(|skill| skill.name.clone()).chain(tested.map(last_part)) {
            for twin in [".claude", ".agents", ".codex", ".gemini", ".opencode"]
                .map(|host| format!("{host}/skills/{name}/SKILL.md"))
            {
                if self.fixture_files().any(|files| files.get(&twin).is_some()) {
                    return Err(Fault::setup(format!(
                        "the fixture has its own copy of the skill at {twin}, which every arm would see"
                    ))
                    .help("remove it from the fixture"));
                }
            }
        }
        Ok(())
    }

    /// The layers of the workspace, bottom first, with `{{nonce}}` still in them.
    pub(crate) fn fixture_files(&self) -> impl Iterator<Item = &Tree> {
        self.fixture.committed.iter().chain([&self.fixture.staged, &self.fixture.uncommitted]).map(|tree| &**tree)
    }

    /// Each thing that shapes the session, by the name that `plan` gives it when it changes.
    pub(crate) fn parts(&self) -> Vec<(&'static str, String)> {
        let skill = |skill: &Skill| format!("{} {}", skill.name, skill.files.digest());
        let agent = |agent: &Agent| json!([agent.name, agent.text]);
        let system = self
            .skill
            .as_ref()
            .filter(|_| self.inject == Inject::System)
            .map(|_| prompt::system_skill(Path::new(""), ""));
        let pointer =
            self.skill.as_ref().filter(|_| self.inject == Inject::Pointer).map(|_| prompt::pointer(Path::new("")));
        let parts = [
            ("skill", json!(self.skill.as_ref().map(skill))),
            ("sibling skills", json!(self.with_skills.iter().map(skill).collect::<Vec<_>>())),
            ("agents", json!([self.agents.iter().map(agent).collect::<Vec<_>>(), self.agent.as_ref().map(agent)])),
            (
                "instructions",
                json!(self.instructions.as_ref().map(|instructions| instructions.files.digest().to_string())),
            ),
            ("fixture", json!([self.fixture_digest(), self.setup])),
            ("shims", json!(self.shims)),
            ("prompt", json!([self.brief, pointer, system])),
            ("access", json!(self.access)),
            ("arm settings", json!([self.effort, self.delegation, self.guidance, self.stop_on_trigger])),
            ("script", json!(self.script)),
        ];
        parts.into_iter().map(|(name, value)| (name, value.to_string())).collect()
    }

    /// Without the instructions, which are a part of their own.
    fn fixture_digest(&self) -> String {
        let mut own = self.fixture.clone();
        own.committed.truncate(own.committed.len() - usize::from(self.instructions.is_some()));
        own.digest()
    }

    /// The text under test, by a path that is the same in every arm.
    pub(crate) fn tested_files(&self) -> Tree {
        let mut files = Tree::default();
        self.skill.iter().for_each(|skill| files.graft("", &skill.files));
        self.with_skills.iter().for_each(|skill| files.graft(&format!("../{}", skill.name), &skill.files));
        self.instructions.iter().for_each(|instructions| files.graft("instructions", &instructions.files));
        for agent in self.agents.iter().chain(&self.agent) {
            files.insert(format!("agents/{}.md", agent.name), Entry::file(&agent.text));
        }
        files
    }
}

fn needs_shell(cell: &Cell) -> Option<&'static str> {
    let fixture = &cell.scenario.fixture;
    let keys = [
        ("shims", !fixture.shims.is_empty()),
        ("remote", fixture.remote),
        // Only git tells these files from committed ones.
        ("staged", fixture.staged.is_some()),
        ("uncommitted", fixture.uncommitted.is_some()),
    ];
    let checks = cell.expects().flat_map(|expect| expect.check.walk()).filter_map(|check| match check {
        Check::Ran(_) => Some("ran"),
        Check::Committed(_) => Some("committed"),
        _ => None,
    });
    keys.into_iter().filter_map(|(key, is_set)| is_set.then_some(key)).chain(checks).next()
}

fn last_part(path: &str) -> String {
    Path::new(path).file_name().map_or("skill".into(), |name| name.to_string_lossy()).into_owned()
}

/// The frontmatter's `name`, where it can also be a file's.
fn declared_name(text: &str) -> Option<String> {
    Document::new(text)
        .field("name")
        .filter(|name| name.len() <= 64 && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_')))
}

fn mentions_nonce(files: &Tree) -> bool {
    files.iter().any(|(_, entry)| entry.text().contains(NONCE))
}

fn layers(fixture: &Fixture, sources: &Sources) -> Result<Layers, Fault> {
    let mut has_nonce = false;
    let mut inline = |files: &IndexMap<String, String>| {
        let tree: Tree = files
            .iter()
            .map(|(path, text)| (normalize(Path::new(path)).to_string_lossy().into_owned(), Entry::file(text)))
            .collect();
        has_nonce |= mentions_nonce(&tree);
        Arc::new(tree)
    };
    let committed = fixture
        .folder
        .iter()
        .map(|folder| sources.fixture(folder))
        .chain([Ok(inline(&fixture.files))])
        .collect::<Result<_, _>>()?;
    let mut overlay = |overlay: &Option<Overlay>| match overlay {
        Some(Overlay::Folder(folder)) => sources.fixture(folder),
        Some(Overlay::Inline(files)) => Ok(inline(files)),
        None => Ok(Arc::default()),
    };
    let (staged, uncommitted) = (overlay(&fixture.staged)?, overlay(&fixture.uncommitted)?);
    Ok(Layers { committed, staged, uncommitted, remote: fixture.remote, has_nonce })
}

/// Reads files as one arm sees them. A ref is resolved only when something is read at it.
struct Reader<'a> {
    sources: &'a Sources,
    arm: &'a Arm,
    commit: Option<String>,
    notes: Vec<String>,
}

impl Reader<'_> {
    fn revision(&mut self, git_ref: Option<&str>) -> Result<Revision, Fault> {
        let revision = self.sources.revision(git_ref)?;
        if let Revision::Commit(commit) = revision {
            self.commit.get_or_insert_with(|| commit.to_string());
        }
        Ok(revision)
    }

    /// Something new since a ref is simply absent there. In the working tree, absence is a mistake.
    fn present<T>(
        &mut self,
        found: Option<T>,
        revision: Revision,
        path: &str,
        outcome: &str,
    ) -> Result<Option<T>, Fault> {
        match (&found, revision) {
            (None, Revision::WorkingTree) => {
                return Err(Fault::setup(format!("{path} is missing from the working tree")));
            }
            (None, Revision::Commit(commit)) => self
                .notes
                .push(format!("{path} does not exist at {commit:.7}, so {outcome}", commit = commit.to_string())),
            (Some(_), _) => {}
        }
        Ok(found)
    }

    fn file(&self, revision: Revision, path: &str) -> Result<Option<Entry>, Fault> {
        match &self.arm.rewrite {
            Some(rewrite) if rewrite.path == path => Ok(Some(Entry::file(&*rewrite.text))),
            _ => self.sources.file(revision, path),
        }
    }

    /// Without a declared name it takes the last part of `named_after`, which does not give the arm away.
    fn skill(&mut self, folder: &str, named_after: &str, outcome: &str) -> Result<Option<Skill>, Fault> {
        let revision = self.revision(self.arm.git_ref.as_deref())?;
        let Some(mut files) = self.present(self.sources.skill(revision, folder)?, revision, folder, outcome)? else {
            return Ok(None);
        };
        if let Some(rewrite) = &self.arm.rewrite
            && let Ok(inner) = Path::new(&rewrite.path).strip_prefix(normalize(Path::new(folder)))
        {
            Arc::make_mut(&mut files).insert(inner.to_string_lossy(), Entry::file(&*rewrite.text));
        }
        let name = files
            .get("SKILL.md")
            .and_then(|entry| declared_name(&entry.text()))
            .unwrap_or_else(|| last_part(named_after));
        Ok(Some(Skill { name, files }))
    }

    fn agent(&mut self, path: &str) -> Result<Option<Agent>, Fault> {
        let revision = self.revision(self.arm.git_ref.as_deref())?;
        let text = self
            .present(self.file(revision, path)?, revision, path, "it is left out")?
            .map(|entry| entry.text().into_owned());
        Ok(text.map(|text| Agent {
            name: declared_name(&text).unwrap_or_else(|| last_part(path).trim_end_matches(".md").to_owned()),
            text,
        }))
    }

    fn instructions(&mut self, path: &str) -> Result<Option<Instructions>, Fault> {
        let revision = self.revision(self.arm.instructions_ref.as_deref().or(self.arm.git_ref.as_deref()))?;
        let found = Instructions::gather(path, |path| self.file(revision, path))?;
        self.present(found, revision, path, "this arm runs with no instructions")
    }
}
