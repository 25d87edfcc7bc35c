//! Makes a report afresh from saved histories. A saved report only says which histories there are.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;

use super::{Batch, Report, RunResult, merge};
use crate::audit::{self, Audit};

/// `loose` histories belong to none of the reports, and make up a batch of their own.
pub fn rejudge(reports: Vec<Report>, loose: Option<(Batch, &[PathBuf])>) -> Result<Report> {
    let several = reports.len() > 1 || loose.is_some();
    let (mut batches, mut descriptions, mut runs, mut not_applicable) =
        (Vec::new(), IndexMap::new(), Vec::new(), Vec::new());
    // One shard may be audited alone. Several, or an earlier merge that lacked one, must make a whole.
    let merges = reports.len() > 1 || reports.iter().any(|report| !report.problems.is_empty());
    for report in reports {
        let no_history = "a run of this report has no history\nhelp: `chaos report` renders it as it was saved";
        let paths: Option<Vec<_>> = report.runs.iter().map(|run| run.saved_at.clone()).collect();
        for (run, saved) in judge(&paths.context(no_history)?)?.into_iter().zip(report.runs) {
            let history = if several { run.history.clone() } else { saved.history };
            runs.push(RunResult { position: saved.position, history, reproduce: saved.reproduce, ..run });
        }
        batches.extend(report.batches);
        descriptions.extend(report.descriptions);
        not_applicable.extend(report.not_applicable);
    }
    if let Some((batch, histories)) = loose {
        batches.push(batch);
        runs.extend(judge(histories)?);
    }
    ensure!(!runs.is_empty(), "these reports hold no run\nhelp: name a folder in which a run has finished");
    let report = Report::new(batches, descriptions, runs, not_applicable);
    Ok(if merges { merge(vec![report]) } else { report })
}

/// A result for each history, in order. The repeats of one cell share a plan, a target, settings and a first seed.
fn judge(histories: &[PathBuf]) -> Result<Vec<RunResult>> {
    let mut cells: IndexMap<String, Vec<(usize, Audit)>> = IndexMap::new();
    for (index, path) in histories.iter().enumerate() {
        let audit = audit::saved(path)?;
        let header = &audit.header;
        let first_seed = header.seed.wrapping_sub(header.repeat.into());
        let cell = format!("{:?}", (&header.plan, &header.target, &header.settings, &header.expect, first_seed));
        cells.entry(cell).or_default().push((index, audit));
    }
    let mut runs = Vec::new();
    for (position, repeats) in cells.into_values().enumerate() {
        let audits: Vec<_> = repeats.iter().map(|(_, audit)| audit).collect();
        for (run, &(index, _)) in RunResult::judge(&audits).into_iter().zip(&repeats) {
            let path = Some(histories[index].clone());
            runs.push((index, RunResult { position, history: path.clone(), saved_at: path, ..run }));
        }
    }
    runs.sort_by_key(|(index, _)| *index);
    Ok(runs.into_iter().map(|(_, run)| run).collect())
}
