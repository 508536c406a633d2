//! `<file>::summary`. Nextest has no teardown, so these run after all other tests, and the last one prints the table.

use super::{Context, say};
use crate::grade::Status;
use crate::report::{Report, plain};
use crate::run::Records;
use crate::suite::{Runs, Test};
use crate::trace::Fault;

pub(super) const SUFFIX: &str = "::summary";

/// It only reports, so no session starts here.
pub(super) fn run(context: &Context, file: &str, tests: &[Test]) -> Result<Status, Fault> {
    let runner = &context.runner;
    if std::env::var("NEXTEST_TEST_GROUP").is_ok_and(|group| group != "summary") {
        let early = Fault::setup("this summary did not wait for the other tests, because .config/nextest.toml does not put it in the `summary` group")
            .help("`skilltest init` gives the settings; until then `skilltest report` prints the table");
        // Where a cell may pass with some failures, only the summary would see that it is worse.
        let only_witness = tests.iter().filter_map(Test::cell).any(|cell| {
            matches!(runner.runs(cell), Runs::Fixed(_)) && cell.scenario.min_pass_rate.is_some_and(|rate| rate < 1.0)
        });
        if only_witness {
            return Err(early);
        }
        say(&crate::report::fault(&early));
        return Ok(Status::Pass);
    }

    let own = runner.store.records(&runner.id, Some(file));
    if !own.exists() {
        return Err(Fault::setup(format!("no test of {file} ran, so there is nothing to sum up"))
            .help("select its tests too, or leave summaries out with `-E 'not test(/::summary$/)'`"));
    }
    let mut records = Records::default();
    records.read(&own)?;
    let mut regressions = Report::new(&records, &context.rerun).regressions();
    if runner.store.ledger(&runner.id, |ledger| ledger.last_summary.strip_suffix(SUFFIX) == Some(file))? {
        let mut all = Records::default();
        all.read(&runner.store.records(&runner.id, None))?;
        context.conclude(&all)?;
        regressions.extend(Report::new(&all, &context.rerun).suite_regressions());
    } else {
        regressions.iter().for_each(|regression| say(&(plain(regression) + "\n")));
    }
    Ok(if regressions.is_empty() { Status::Pass } else { Status::Fail })
}
