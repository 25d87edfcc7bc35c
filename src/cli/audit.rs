//! `chaos audit`. Every count and verdict is worked out afresh; a saved report only lists the histories.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;

use super::{flags::RenderFlags, output};
use crate::{
    audit::{self, Audit, Verdict},
    history::{HISTORY_FILE, Saved},
    report::{Batch, REPORT_FILE, Report, RunResult, merge, text},
};

#[derive(clap::Args)]
pub struct Args {
    /// Histories, folders that `chaos run` wrote, or logs of the verifiable producer and consumer
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// A verifiable consumer's read from offset 0, made after the run
    #[arg(long = "final", value_name = "LOG")]
    final_log: Option<PathBuf>,
    #[command(flatten)]
    render: RenderFlags,
}

impl Args {
    pub fn execute(self) -> Result<Verdict> {
        let (mut reports, mut histories, mut logs) = (Vec::new(), Vec::new(), Vec::new());
        for path in &self.paths {
            if path.join(REPORT_FILE).exists() || path.ends_with(REPORT_FILE) {
                reports.push(Report::load(path)?);
            } else if path.join(HISTORY_FILE).exists() {
                histories.push(path.join(HISTORY_FILE));
            } else if path.is_dir() {
                bail!("{} holds neither {REPORT_FILE} nor {HISTORY_FILE}\nhelp: name the logs in it", path.display());
            } else if path.is_file() && Saved::is_at(path)? {
                histories.push(path.clone());
            } else {
                logs.push(path.clone());
            }
        }
        let report = if reports.is_empty() && histories.is_empty() {
            from_logs(&logs, self.final_log.as_deref())?
        } else if let Some(log) = logs.first().or(self.final_log.as_ref()) {
            bail!("{} is not a history of chaos\nhelp: audit histories and Kafka's logs separately", log.display());
        } else {
            from_histories(reports, &histories, self.paths.len() > 1)?
        };
        self.render.deliver(report)
    }
}

fn from_logs(logs: &[PathBuf], final_log: Option<&Path>) -> Result<Report> {
    let audit = audit::verifiable(logs, final_log)?;
    Ok(Report::new(vec![batch(logs, 1)], IndexMap::new(), RunResult::judge(&[&audit]), Vec::new()))
}

fn from_histories(reports: Vec<Report>, histories: &[PathBuf], several: bool) -> Result<Report> {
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
    if !histories.is_empty() {
        batches.push(batch(histories, histories.len()));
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

fn batch(paths: &[PathBuf], runs: usize) -> Batch {
    let paths: Vec<_> = paths.iter().map(|path| path.canonicalize().ok()).collect();
    output::batch(text::digest(format!("{paths:?}").as_bytes()), runs)
}
