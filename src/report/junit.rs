//! JUnit XML: a suite for each plan and a case for each cell. An inconclusive cell is an error.

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::{
    Report,
    comparison::{Cell, Comparison, Standing},
    grid,
    notes::Complaint,
    text::{self, printable},
};

pub fn render(report: &Report) -> String {
    let mut junit = quick_junit::Report::new("chaos");
    for comparison in report.comparisons() {
        let mut suite = TestSuite::new(printable(comparison.plan));
        let cells = comparison.cells().filter(|cell| cell.standing() != Standing::NotRun);
        suite.add_test_cases(cells.map(|cell| case(&comparison, cell)));
        junit.add_test_suite(suite);
    }
    // A reader of this file alone must not take a part for the whole.
    if !report.problems.is_empty() {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(printable(&report.problems.join("; ")));
        let mut suite = TestSuite::new("chaos");
        suite.add_test_case(TestCase::new("every run is in the report", status));
        junit.add_test_suite(suite);
    }
    junit.to_string().expect("memory takes any write")
}

fn case(comparison: &Comparison, cell: &Cell) -> TestCase {
    let status = match (Complaint::new(comparison, cell), cell.standing()) {
        (Some(complaint), standing) => {
            let kind = if standing == Standing::Fail { NonSuccessKind::Failure } else { NonSuccessKind::Error };
            let explanations = complaint.run.findings.iter().map(|finding| &finding.explanation);
            let details = explanations.chain(&complaint.from_files).chain(&complaint.run.reproduce);
            let mut status = TestCaseStatus::non_success(kind);
            status.set_type(standing.to_string()).set_message(printable(&complaint.reasons));
            status.set_description(details.map(|line| printable(line)).collect::<Vec<_>>().join("\n"));
            status
        }
        (None, Standing::NotApplicable) => {
            let mut status = TestCaseStatus::skipped();
            status.set_message(printable(cell.not_applicable.unwrap_or_default()));
            status
        }
        (None, _) => TestCaseStatus::success(),
    };
    let mut case = TestCase::new(printable(&text::words(&[&cell.settings, "on", cell.target])), status);
    case.set_classname(printable(comparison.plan)).set_system_out(grid::outcome(cell));
    case
}
