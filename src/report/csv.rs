//! CSV for a spreadsheet: a line for each run. A figure that was not measured is empty.

use indexmap::IndexSet;
use strum::IntoEnumIterator;

use super::{Report, RunResult, text};
use crate::expect::Anomaly;

pub fn render(report: &Report) -> String {
    let keys: IndexSet<_> = report.runs.iter().flat_map(|run| run.cell.keys()).collect();
    let mut writer = csv::Writer::from_writer(Vec::new());
    for (index, run) in report.runs.iter().enumerate() {
        let (titles, values): (Vec<_>, Vec<_>) = fields(run, &keys).into_iter().unzip();
        if index == 0 {
            writer.write_record(titles).expect("memory takes any write");
        }
        writer.write_record(values).expect("every run has the same fields");
    }
    String::from_utf8(writer.into_inner().expect("memory takes any write")).expect("only text went in")
}

fn fields(run: &RunResult, keys: &IndexSet<&String>) -> Vec<(String, String)> {
    let counts = &run.counts;
    let mut fields = vec![("plan".into(), inert(&run.plan)), ("target".into(), inert(&run.target))];
    fields.extend(keys.iter().map(|&key| (inert(key), run.cell.get(key).map_or(String::new(), |value| inert(value)))));
    let mut add = |title: &str, value: String| fields.push((title.into(), value));
    add("repeat", run.repeat.to_string());
    add("seed", run.seed.to_string());
    add("verdict", run.verdict.to_string());
    add("sent", optional(counts.sent));
    add("acked", counts.acked.to_string());
    add("failed", counts.failed.to_string());
    add("unknown", counts.unknown.to_string());
    for kind in Anomaly::iter() {
        add(&kind.to_string(), optional(counts.anomaly(kind)));
    }
    add("unavailable_ms", optional(run.unavailable_ms));
    add("acked_per_s", optional(run.acked_per_s));
    add("p50_ms", optional(run.latency_ms.p50));
    add("p99_ms", optional(run.latency_ms.p99));
    add("reasons", inert(&run.reasons.join("; ")));
    fields
}

fn optional(figure: Option<impl ToString>) -> String {
    figure.map_or(String::new(), |figure| figure.to_string())
}

/// A leading apostrophe keeps a spreadsheet from running text as a formula.
fn inert(words: &str) -> String {
    let words = text::printable(words);
    let formula = words.trim_start().starts_with(['=', '+', '-', '@']) && words.parse::<i64>().is_err();
    if formula { format!("'{words}") } else { words }
}
