//! `chaos report`

use std::path::PathBuf;

use anyhow::Result;

use super::{flags::RenderFlags, output};
use crate::{
    audit::{self, Verdict},
    report::{self, Report},
};

#[derive(clap::Args)]
pub struct Args {
    /// Folders that `chaos run` wrote: every shard of a run, or runs on several targets
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    #[command(flatten)]
    render: RenderFlags,
}

impl Args {
    pub fn execute(self) -> Result<Verdict> {
        let reports = self.folders.iter().map(|folder| Report::load(folder)).collect::<Result<Vec<_>>>()?;
        let mut report = report::merge(reports);
        if self.folders.len() > 1 {
            report.runs.iter_mut().for_each(|run| run.history.clone_from(&run.saved_at));
        }
        if self.render.saves() {
            draw_timelines(&mut report);
        }
        self.render.deliver(report, &self.folders)
    }
}

/// A history that has gone costs its run a picture, and nothing else.
fn draw_timelines(report: &mut Report) {
    let mut errors = Vec::new();
    for run in &mut report.runs {
        match run.saved_at.as_deref().map(audit::saved) {
            Some(Ok(audit)) => run.timeline = Some(audit.timeline.into()),
            Some(Err(error)) => errors.push(error),
            None => {}
        }
    }
    if let Some(first) = errors.first() {
        output::tell(&format!("No timeline for {}: {first:#}", report::text::plural(errors.len(), "run")));
    }
}
