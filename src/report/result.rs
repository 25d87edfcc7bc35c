//! The content of `report.json`. Later versions must go on reading it: add optional fields, and change none.

use std::{fmt, path::PathBuf, str::FromStr, sync::Arc};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::text;
use crate::{
    audit::{self, Audit, Counts, Finding, Judgement, Latency, Timeline, Verdict},
    expect::Expectation,
    history::{Effective, Problem},
};

pub(super) const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub format: u32,
    pub verdict: Verdict,
    /// Why the runs below are not the whole story. A report with a problem is never a pass.
    pub problems: Vec<String>,
    pub batches: Vec<Batch>,
    /// What each plan says of itself.
    pub descriptions: IndexMap<String, String>,
    pub runs: Vec<RunResult>,
    pub not_applicable: Vec<NotApplicable>,
}

/// The runs that one command set out to make.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Batch {
    pub command: String,
    /// The version of chaos.
    pub version: String,
    pub seed: Option<u64>,
    pub shard: Option<Shard>,
    /// A digest of all the work, before it was split. The shards of one whole share it.
    pub fingerprint: String,
    pub planned_runs: usize,
    /// Why it ended before its last run.
    pub stopped: Option<String>,
}

/// Part `index` of `of`, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    pub index: u32,
    pub of: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunResult {
    pub plan: String,
    pub target: String,
    pub cell: IndexMap<String, String>,
    /// The cell's place among all the cells of its command, which puts merged shards back in order.
    pub position: usize,
    pub repeat: u32,
    pub seed: u64,
    pub verdict: Verdict,
    /// Why the verdict is not `pass`.
    pub reasons: Vec<String>,
    /// Relative to the report's folder.
    pub history: Option<PathBuf>,
    /// The command that makes this one run again.
    pub reproduce: Option<String>,
    pub counts: Counts,
    pub expect: Expectation,
    pub settings: Arc<IndexMap<String, Effective>>,
    pub unavailable_ms: Option<f64>,
    pub acked_per_s: Option<f64>,
    pub latency_ms: Latency,
    pub findings: Vec<Finding>,
    pub problems: Vec<Problem>,
    /// Where the history is now.
    #[serde(skip)]
    pub saved_at: Option<PathBuf>,
    /// For `report.html`. A saved report gets it back from the history.
    #[serde(skip)]
    pub timeline: Option<Arc<Timeline>>,
}

/// A cell that cannot exist.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NotApplicable {
    pub plan: String,
    pub target: String,
    pub cell: IndexMap<String, String>,
    pub reason: String,
}

impl Report {
    pub fn new(
        batches: Vec<Batch>,
        descriptions: IndexMap<String, String>,
        runs: Vec<RunResult>,
        not_applicable: Vec<NotApplicable>,
    ) -> Report {
        let verdict = runs.iter().map(|run| run.verdict).max().unwrap_or(Verdict::Pass);
        let planned = batches.iter().fold(0, |sum: usize, batch| sum.saturating_add(batch.planned_runs));
        let mut problems: Vec<_> = batches.iter().filter_map(|batch| batch.stopped.clone()).collect();
        if runs.len() < planned {
            problems.push(format!("only {} of {} are in this report", runs.len(), text::plural(planned, "run")));
        }
        let mut report =
            Report { format: FORMAT, verdict, problems: Vec::new(), batches, descriptions, runs, not_applicable };
        report.doubt(problems);
        report
    }

    pub(super) fn doubt(&mut self, problems: impl IntoIterator<Item = String>) {
        self.problems.extend(problems);
        if !self.problems.is_empty() {
            self.verdict = self.verdict.max(Verdict::Inconclusive);
        }
    }
}

impl RunResult {
    /// Judges the repeats of one cell.
    pub fn judge(repeats: &[&Audit]) -> Vec<RunResult> {
        let Some(expect) = repeats.first().map(|first| &first.header.expect) else { return Vec::new() };
        let figures: Vec<_> = repeats.iter().map(|audit| audit.figures()).collect();
        let judgements = audit::verdict(expect, &figures);
        let settings = Arc::new(repeats[0].header.settings.clone());
        repeats.iter().zip(judgements).map(|(audit, judgement)| RunResult::new(audit, judgement, &settings)).collect()
    }

    /// Repeats share one copy of their settings.
    fn new(audit: &Audit, judgement: Judgement, settings: &Arc<IndexMap<String, Effective>>) -> RunResult {
        let header = &audit.header;
        RunResult {
            plan: header.plan.clone(),
            target: header.target.clone(),
            cell: header.cell.clone(),
            position: 0,
            repeat: header.repeat,
            seed: header.seed,
            verdict: judgement.verdict,
            reasons: judgement.reasons,
            history: None,
            reproduce: None,
            counts: audit.counts.clone(),
            expect: header.expect.clone(),
            settings: settings.clone(),
            unavailable_ms: audit.unavailable_ms,
            acked_per_s: audit.acked_per_s,
            latency_ms: audit.latency_ms.clone(),
            findings: audit.findings.clone(),
            problems: audit.problems.clone(),
            saved_at: None,
            timeline: Some(Arc::new(audit.timeline.clone())),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.of)
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Shard, &'static str> {
        let numbers = text.split_once('/').map(|(index, of)| (index.trim().parse(), of.trim().parse()));
        match numbers {
            Some((Ok(index), Ok(of))) if (1..=of).contains(&index) => Ok(Shard { index, of }),
            _ => Err("write I/N, where I counts from 1 to N, such as 2/4"),
        }
    }
}
