//! A check as JUnit XML.

use std::time::Duration;

use anyhow::Result;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::report::{CheckReport, CheckResult, CheckedFile};
use crate::model::test::Status;
use crate::ui::failures::placed_message;
use crate::ui::text;

/// A check that gave no verdict is one failed case, so that a CI page never shows it as an empty success.
pub fn render(check: Result<&CheckReport, &anyhow::Error>) -> Result<String> {
    let mut report = Report::new("cargo-keep");
    let mut own = TestSuite::new("cargo-keep");
    let mut refuse = |name: &str, kind, message: &str, details: &str| {
        let mut status = TestCaseStatus::non_success(kind);
        status.set_message(text::plain(message)).set_description(text::plain(details));
        own.add_test_case(TestCase::new(text::plain(name), status));
    };
    match check {
        Err(error) => refuse("check", NonSuccessKind::Error, &format!("{error:#}"), ""),
        Ok(check) => {
            for change in check.changes() {
                let diff = change.diff.as_deref().unwrap_or_default();
                refuse(&change.path, NonSuccessKind::Failure, &change.message, diff);
            }
            if let Some(message) = check.denial() {
                refuse("notices", NonSuccessKind::Error, &message, "");
            }
            let seconds =
                if let CheckResult::Ran { seconds, .. } = check.result { seconds } else { 0.0 };
            report.set_time(Duration::from_secs_f64(seconds));
            report.add_test_suites(check.files().iter().map(suite));
        }
    }
    report.add_test_suites(Some(own).filter(|own| !own.test_cases.is_empty()));
    Ok(report.to_string()?)
}

fn suite(file: &CheckedFile) -> TestSuite {
    let id = file.result.id.as_str();
    let mut suite = TestSuite::new(id);
    for result in &file.result.tests {
        let mut status = match result.status {
            Status::Passed => TestCaseStatus::success(),
            Status::NotApplicable => TestCaseStatus::skipped(),
            _ if file.deferred => TestCaseStatus::skipped(),
            _ => TestCaseStatus::non_success(NonSuccessKind::Failure),
        };
        status
            .set_type(result.status.description())
            .set_message(text::plain(&placed_message(result)))
            .set_description(text::plain(&result.output));
        let mut test = TestCase::new(text::plain(&result.test.name), status);
        test.set_classname(id).set_time(Duration::from_secs_f64(result.seconds));
        suite.add_test_case(test);
    }
    suite
}
