//! `junit.xml`. It has a failure or an error whenever the run is red.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::Report;
use super::text::{one_line, plain};
use crate::grade::Status;

/// Holds what is about the whole run and no one test.
const WHOLE_RUN: &str = "skilltest";

fn red(kind: NonSuccessKind, text: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(kind);
    let first = text.lines().next().unwrap_or_default();
    status.set_message(one_line(first.strip_prefix("error: ").unwrap_or(first))).set_description(plain(text));
    status
}

impl Report<'_> {
    pub(super) fn junit(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut suites = BTreeMap::<&str, TestSuite>::new();
        let mut add = |file, name: &str, seconds: f64, status| {
            let mut case = TestCase::new(one_line(name), status);
            case.set_classname(one_line(file)).set_time(Duration::try_from_secs_f64(seconds).unwrap_or_default());
            suites.entry(file).or_insert_with(|| TestSuite::new(one_line(file))).add_test_case(case);
        };
        let worse: BTreeMap<String, String> = self.cell_regressions().collect();
        for record in self.records.iter() {
            let status = match (record.status(), self.explain(record).or_else(|| worse.get(&record.test).cloned())) {
                (_, None) => TestCaseStatus::success(),
                (Status::Error, Some(text)) => red(NonSuccessKind::Error, &text),
                (_, Some(text)) => red(NonSuccessKind::Failure, &text),
            };
            add(&record.file, &record.test, record.seconds, status);
        }
        for regression in self.suite_regressions() {
            add(WHOLE_RUN, &regression, 0.0, red(NonSuccessKind::Failure, &regression));
        }
        if let Some(gap) = self.gap() {
            add(WHOLE_RUN, "the run is complete", 0.0, red(NonSuccessKind::Error, gap));
        }
        let mut report = quick_junit::Report::new(WHOLE_RUN);
        report.add_test_suites(suites.into_values());
        report.serialize(out).map_err(io::Error::other)
    }
}
