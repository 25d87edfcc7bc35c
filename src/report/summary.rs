//! The closing words of a report, which speak of all its plans.

use indexmap::IndexSet;

use super::{
    Report,
    comparison::{Comparison, Standing},
    text,
};
use crate::audit::{Verdict, words};

/// The whole report in one sentence.
pub fn conclusion(report: &Report) -> String {
    let with = |verdict| report.runs.iter().filter(|run| run.verdict == verdict).count();
    let passed = || report.runs.iter().filter(|run| run.verdict == Verdict::Pass);
    let lossy = passed().filter(|run| run.counts.lost > Some(0)).count();
    let clean = passed().filter(|run| Standing::of(&[run]) == Standing::Safe).count();
    let parts = [
        (with(Verdict::Fail), "failed"),
        (with(Verdict::Inconclusive), "inconclusive"),
        (clean, "without an anomaly"),
        (lossy, "lost data as expected"),
        (with(Verdict::Pass) - lossy - clean, "had other anomalies as expected"),
    ];
    let parts: Vec<_> =
        parts.iter().filter(|(runs, _)| *runs > 0).map(|(runs, what)| format!("{runs} {what}")).collect();
    let verdict = match report.verdict {
        Verdict::Pass if clean < report.runs.len() => "As expected",
        Verdict::Pass => "Pass",
        Verdict::Fail => "FAIL",
        Verdict::Inconclusive => "Inconclusive",
    };
    let acked = report.runs.iter().fold(0, |sum: usize, run| sum.saturating_add(run.counts.acked as usize));
    let runs = format!("{} with {}", text::plural(report.runs.len(), "run"), text::plural(acked, "acked write"));
    let parts = if parts.is_empty() { String::new() } else { format!(": {}", parts.join(", ")) };
    let left_out = match untested_plans(report).as_slice() {
        [] => String::new(),
        plans => format!(" No cell of {} could run.", text::printable(&words::list(plans))),
    };
    format!("{verdict}. {runs}{parts}.{left_out}")
}

/// The plans whose every cell is n/a. One shard or an unfinished report cannot tell, since it lacks runs.
fn untested_plans(report: &Report) -> Vec<&str> {
    if !report.problems.is_empty() || matches!(&report.batches[..], [only] if only.shard.is_some()) {
        return Vec::new();
    }
    let plans: IndexSet<_> = report.not_applicable.iter().map(|cell| cell.plan.as_str()).collect();
    plans.into_iter().filter(|&plan| report.runs.iter().all(|run| run.plan != plan)).collect()
}

/// Whether the targets agree, if there are any to compare.
pub fn agreement(comparisons: &[Comparison]) -> Option<String> {
    let mut compared = 0;
    let mut differing = Vec::new();
    for comparison in comparisons {
        for (row, kinds) in comparison.rows.iter().filter_map(|row| Some((row, row.disagreements()?))) {
            compared += 1;
            let name = text::words(&[comparison.plan, &row.cells[0].settings]);
            differing.extend(kinds.first().map(|kind| format!("{name} ({kind})")));
        }
    }
    let cells = text::plural(compared, "cell");
    match (compared, differing.len()) {
        (0, _) => None,
        (_, 0) => Some(format!(
            "Cells compared: {compared}. In each, the targets agree on whether data is lost, duplicated (where \
             nothing was lost) or diverged."
        )),
        (_, some) => Some(format!("The targets disagree in {some} of {cells}: {}.", differing.join("; "))),
    }
}

/// The seeds of the commands that made a report.
pub fn seeds(report: &Report) -> Option<String> {
    let seeds: IndexSet<_> =
        report.batches.iter().filter_map(|batch| batch.seed).map(|seed| seed.to_string()).collect();
    (!seeds.is_empty()).then(|| format!("Seed {}.", Vec::from_iter(seeds).join(", ")))
}
