//! What can be found wrong with scenarios without a session.

mod frontmatter;
mod giveaway;
mod hopeless;
mod idle;

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use self::frontmatter::Role;
use self::giveaway::Giveaways;
use crate::run::Runner;
use crate::stage::{Recipe, Revision};
use crate::suite::{Arm, Cell, Overlay, Problem, Scenario, ScenarioFile};
use crate::trace::Fault;

/// The host of the cells that lint looks at. It never runs, and is not `scripted`, on which some checks are skipped.
const NO_HOST: &str = "lint";

#[derive(Debug, Default)]
pub(crate) struct Findings {
    /// Each of these stops a cell before any spend.
    pub(crate) errors: Vec<Problem>,
    pub(crate) warnings: Vec<Problem>,
}

/// Starts no session. The only program that it may run is a `succeeds` command, on a copy of the untouched fixture.
pub(crate) async fn lint(runner: &Arc<Runner>, files: &[ScenarioFile]) -> Findings {
    let scenarios = || files.iter().flat_map(|file| &file.scenarios);
    let mut findings =
        Findings { errors: files.iter().flat_map(|file| file.problems.clone()).collect(), warnings: Vec::new() };

    for (path, role) in scenarios().flat_map(tested_files).collect::<IndexSet<_>>() {
        // A file that cannot be read is a staging fault, and is reported as one.
        if let Ok(Some(file)) = runner.sources.file(Revision::WorkingTree, &path) {
            findings.warnings.extend(frontmatter::review(&path, &file.text(), role));
        }
    }

    let (giveaways, mut faulted) = (Arc::new(Giveaways::default()), Vec::new());
    let review = |runner, scenario: &Scenario| review(runner, Arc::new(scenario.clone()), Arc::clone(&giveaways));
    let keep = |review: Review| {
        findings.warnings.extend(review.warnings);
        faulted.extend(review.faults.into_iter().map(|fault| (fault, Arc::clone(&review.scenario))));
    };
    runner.for_each(scenarios(), review, keep).await;
    findings.errors.extend(staging_problems(faulted));

    for problems in [&mut findings.errors, &mut findings.warnings] {
        problems.sort_by_cached_key(|found| (found.location.file.clone(), found.location.line, found.message.clone()));
        problems.dedup();
    }
    findings
}

/// The skill and agent files that a scenario takes from the working tree. Those at a ref can no longer be fixed.
fn tested_files(scenario: &Scenario) -> impl Iterator<Item = (String, Role)> {
    let is_current = |arm: &&Arm| arm.git_ref.as_deref().is_none_or(|name| name == Arm::WORKING_TREE);
    scenario.arms.iter().filter(is_current).flat_map(|arm| {
        let skills = arm.skill(scenario).into_iter().chain(scenario.with_skills.iter().map(String::as_str));
        let agents = scenario.agents.iter().chain(&scenario.agent);
        skills
            .map(|folder| (format!("{folder}/SKILL.md").trim_start_matches("./").to_owned(), Role::Skill))
            .chain(agents.map(|file| (file.clone(), Role::Agent)))
    })
}

struct Review {
    scenario: Arc<Scenario>,
    faults: Vec<Fault>,
    warnings: Vec<Problem>,
}

async fn review(runner: Arc<Runner>, scenario: Arc<Scenario>, giveaways: Arc<Giveaways>) -> Review {
    let (mut staged, mut faults) = (Vec::new(), Vec::new());
    for arm in 0..scenario.arms.len() {
        let cell = Cell { scenario: Arc::clone(&scenario), host: NO_HOST.to_owned(), arm };
        match Recipe::new(&cell, &runner.sources) {
            Ok(recipe) => staged.push((cell, recipe)),
            Err(fault) => faults.push(fault),
        }
    }
    let mut warnings = giveaways.find(&scenario, staged.last().map(|(_, recipe)| recipe));
    warnings.extend(staged.last().into_iter().flat_map(|(cell, recipe)| hopeless::find(cell, recipe)));
    match idle::review(&staged).await {
        Ok(warning) => warnings.extend(warning),
        Err(fault) => faults.push(fault),
    }
    Review { scenario, faults, warnings }
}

/// One problem for each distinct fault, at the first scenario that it stops.
fn staging_problems(mut faulted: Vec<(Fault, Arc<Scenario>)>) -> Vec<Problem> {
    faulted.sort_by(|(_, a), (_, b)| a.name.cmp(&b.name));
    let mut distinct = IndexMap::<&str, (&Fault, &Scenario, IndexSet<&str>)>::new();
    for (fault, scenario) in &faulted {
        let (.., files) = distinct.entry(&fault.message).or_insert_with(|| (fault, scenario, IndexSet::new()));
        files.insert(scenario.origin.file());
    }
    let problem = |(fault, scenario, files): (&Fault, &Scenario, IndexSet<&str>)| {
        let others = if files.len() > 1 { format!(" (in {} scenario files)", files.len()) } else { String::new() };
        let help = fault.help.as_ref().map(|help| format!("\n{help}")).unwrap_or_default();
        scenario.origin.at(key_of(fault, scenario)).problem(format!("{fault}{others}{help}"))
    };
    distinct.into_values().map(problem).collect()
}

/// The key whose folder the fault names. The rest are about refs.
fn key_of(fault: &Fault, scenario: &Scenario) -> &'static str {
    fn folder(overlay: Option<&Overlay>) -> Option<&String> {
        if let Some(Overlay::Folder(folder)) = overlay { Some(folder) } else { None }
    }
    let fixture = &scenario.fixture;
    [
        ("staged", folder(fixture.staged.as_ref())),
        ("uncommitted", folder(fixture.uncommitted.as_ref())),
        ("fixture", fixture.folder.as_ref()),
        ("skill", scenario.skill.as_ref()),
    ]
    .into_iter()
    .find(|(key, folder)| folder.is_some_and(|folder| fault.message.contains(folder) || fault.message.contains(key)))
    .map_or("arms", |(key, _)| key)
}
