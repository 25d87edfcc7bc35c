//! Histories that the simulator saved, of random schedules at a low rate. They also pin the file format:
//! never regenerate one, since later versions must go on reading it.

use std::{fmt::Write, fs};

use insta::assert_snapshot;
use serde_json::json;

use super::{assert_findings_add_up, fixture};
use crate::audit::{Audit, Finding, saved};

fn describe(audit: &Audit) -> String {
    let mut text = String::new();
    for finding in &audit.findings {
        let Finding { kind, cause, broker, step, acked_ms, acked_by, advice, records, offsets, explanation, .. } =
            finding;
        let records: Vec<_> = records.iter().map(|span| (span.producer, span.first..span.end())).collect();
        writeln!(text, "{kind} by {cause}: {}", json!((broker, step, acked_ms, acked_by, advice))).unwrap();
        writeln!(text, "  records {records:?} at {offsets:?}\n  {explanation}").unwrap();
    }
    text
}

#[test]
fn each_saved_run_is_explained() {
    let mut paths: Vec<_> = fs::read_dir(fixture("histories")).unwrap().map(|file| file.unwrap().path()).collect();
    paths.sort();
    let told = paths.iter().map(|path| {
        let audit = saved(path).unwrap();
        assert_findings_add_up(&audit);
        format!("# {}\n{}", path.file_stem().unwrap().display(), describe(&audit))
    });
    assert_snapshot!(told.collect::<Vec<_>>().join("\n"));
}
