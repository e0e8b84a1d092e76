//! The report as JUnit XML: a suite for each target, with a test for each op.
//!
//! Whatever left the run incomplete is an error in a suite of its own.

use std::io;
use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use crate::model::escape::{printable, printable_lines};
use crate::report::summary::{OpReport, Report};
use crate::report::text::NO_CASE;

pub fn xml(report: &Report) -> io::Result<String> {
    let mut all = quick_junit::Report::new("jagcheck");
    all.set_time(Duration::try_from_secs_f64(report.seconds).unwrap_or_default());
    for (position, target) in report.targets.iter().enumerate() {
        let tests = report.ops.iter().map(|op| (op.op, status_of(report, op, position)));
        let mut suite = suite(&printable(target), tests);
        if let Some(stderr) = report.stderr.get(target) {
            suite.set_system_err(printable_lines(stderr));
        }
        all.add_test_suite(suite);
    }
    let no_case = (report.errors.is_empty() && report.judged() == 0).then_some(NO_CASE);
    let errors: Vec<_> = report.errors.iter().map(String::as_str).chain(no_case).collect();
    let text = printable_lines(&errors.join("\n"));
    if let Some(first_line) = text.lines().next() {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(first_line).set_description(&*text);
        all.add_test_suite(suite("jagcheck", [("the run is complete", status)]));
    }
    all.to_string().map_err(io::Error::other)
}

fn suite<'a>(name: &str, tests: impl IntoIterator<Item = (&'a str, TestCaseStatus)>) -> TestSuite {
    let mut suite = TestSuite::new(name);
    for (test, status) in tests {
        let mut case = TestCase::new(test, status);
        case.set_classname(name);
        suite.add_test_case(case);
    }
    suite
}

fn status_of(report: &Report, op: &OpReport, target: usize) -> TestCaseStatus {
    let (name, tally) = (&report.targets[target], op.tallies[target]);
    let failures =
        report.failures.iter().filter(|it| it.target == *name && it.case.call.op() == op.op);
    let (titles, text): (Vec<_>, String) =
        failures.map(|it| (it.title(), format!("{it}\n"))).unzip();
    let failed = || TestCaseStatus::non_success(NonSuccessKind::Failure);
    let (mut status, message) = match titles.first() {
        Some(title) => (failed(), title.as_str()),
        None if tally.failed > 0 => (failed(), "it failed as another op did"),
        None if tally.judged() == 0 => (TestCaseStatus::skipped(), "no case was judged"),
        None => return TestCaseStatus::success(),
    };
    status.set_message(message).set_description(text);
    status
}
