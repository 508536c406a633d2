//! Reviews a file, has it rewritten, and recommends a rewrite only if it measures better.

mod protocol;
mod search;
#[cfg(test)]
mod simulation;
mod summary;
mod target;
mod workshop;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) use protocol::Strategy;
use search::{Design, Search};
pub(crate) use target::Target;
use workshop::{Version, Workshop};

use crate::report::Section;
use crate::run::{Record, Runner};
use crate::suite::{Contract, Test, TestKind};
use crate::trace::Fault;

#[derive(Debug)]
pub(crate) struct Request {
    pub(crate) strategies: Vec<Strategy>,
    /// Tune the description against the trigger queries, instead of the body against the other scenarios.
    pub(crate) description: bool,
    pub(crate) rounds: u32,
    /// Repeats of each held-out scenario.
    pub(crate) runs: Option<u32>,
}

/// The most that a search can still spend.
#[derive(Debug, Default)]
pub(crate) struct Outlook {
    pub(crate) tests: Vec<Test>,
    pub(crate) questions: u32,
}

/// Why a search did not reach its end.
enum Halt {
    Unpaid(Outlook),
    Fault(Fault),
}

impl From<Fault> for Halt {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

#[derive(Debug)]
pub(crate) struct Improvement {
    pub(crate) sections: Vec<Section>,
    /// The outcome for programs.
    pub(crate) json: serde_json::Value,
    pub(crate) records: Vec<Record>,
    /// Each variant that was allowed to run, by its arm's name.
    pub(crate) proposals: Vec<(String, Arc<str>)>,
    /// A position among them.
    pub(crate) winner: Option<usize>,
    /// The error that left it without a result.
    pub(crate) fault: Option<Fault>,
}

/// One file with the scenarios that measure it.
pub(crate) struct Job {
    pub(crate) target: Target,
    /// Starts the name of each arm, to keep those of several files apart.
    pub(crate) prefix: String,
    cases: Vec<target::Case>,
    contracts: Vec<Arc<Contract>>,
    design: Design,
}

impl Job {
    /// `None` where no test on a named host can measure the file.
    pub(crate) fn new(
        runner: &Runner,
        target: Target,
        tests: &[Test],
        request: &Request,
    ) -> Result<Option<Self>, Fault> {
        let cases = target.cases(runner, tests, request.description)?;
        if cases.is_empty() {
            return Ok(None);
        }
        let (training, held_out) = target::split(&cases);
        let mut design = Design { rounds: request.rounds, ..Design::new(training, held_out, request.runs) };
        if request.description {
            let positives: Vec<usize> = (0..cases.len()).filter(|&case| cases[case].should_trigger()).collect();
            if !protocol::has_description(&target.text) {
                return Err(Fault::setup(format!("{} has no `description` in its frontmatter", target.path)));
            }
            if positives.is_empty() || positives.len() == cases.len() {
                return Err(Fault::setup(format!("the trigger queries of {} are all of one kind", target.path))
                    .help("list some under both `should_trigger` and `should_not_trigger`"));
            }
            design.positives = Some(positives);
        }
        if !design.can_confirm() {
            return Err(
                Fault::setup("so few sessions could not confirm any gain").help("raise `--runs`, or leave it out")
            );
        }
        let contract =
            |test: &Test| if let TestKind::Contract(lock) = &test.kind { Some(Arc::clone(lock)) } else { None };
        Ok(Some(Self {
            target,
            prefix: String::new(),
            cases,
            contracts: tests.iter().filter_map(contract).collect(),
            design,
        }))
    }

    /// Every step is deterministic and stored by content, so running it again goes on where it stopped.
    ///
    /// Without `progress` it spends nothing, and gives the outlook from the first step that is not stored.
    pub(crate) async fn run(
        &self,
        runner: &Arc<Runner>,
        request: &Request,
        progress: Option<&dyn Fn(&str)>,
    ) -> Result<Improvement, Outlook> {
        let text = Arc::clone(&self.target.text);
        let mut workshop = Workshop {
            runner,
            request,
            target: &self.target,
            contracts: &self.contracts,
            cases: self.cases.clone(),
            design: self.design.clone(),
            prefix: self.prefix.clone(),
            progress,
            versions: vec![Version { name: "candidate".to_owned(), round: 0, text, refused: None, fault: None }],
            remarks: request.description.then(Vec::new),
            baseline: None,
            records: BTreeMap::new(),
            notes: Vec::new(),
        };
        let search = async {
            workshop.review().await?;
            Search::run(&self.design, &mut workshop).await
        };
        match search.await {
            Ok(search) => Ok(workshop.conclude(&search, None)),
            Err(Halt::Fault(fault)) => Ok(workshop.conclude(&Search::default(), Some(fault))),
            Err(Halt::Unpaid(outlook)) => Err(outlook),
        }
    }
}
