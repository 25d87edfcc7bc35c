//! `chaos audit`. Every count and verdict is worked out afresh; a saved report only lists the histories.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use indexmap::IndexMap;

use super::{flags::RenderFlags, output};
use crate::{
    audit::{self, Verdict},
    history::{HISTORY_FILE, Saved},
    report::{Batch, REPORT_FILE, Report, RunResult, rejudge, text},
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
            let loose = (!histories.is_empty()).then(|| (batch(&histories, histories.len()), &histories[..]));
            rejudge(reports, loose)?
        };
        self.render.deliver(report, &Vec::from_iter(self.paths.into_iter().chain(self.final_log)))
    }
}

fn from_logs(logs: &[PathBuf], final_log: Option<&Path>) -> Result<Report> {
    let audit = audit::verifiable(logs, final_log)?;
    Ok(Report::new(vec![batch(logs, 1)], IndexMap::new(), RunResult::judge(&[&audit]), Vec::new()))
}

fn batch(paths: &[PathBuf], runs: usize) -> Batch {
    let paths: Vec<_> = paths.iter().map(|path| path.canonicalize().ok()).collect();
    output::batch(text::digest(format!("{paths:?}").as_bytes()), runs)
}
