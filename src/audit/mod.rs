//! Decides which acknowledged writes survived, and why the others did not, from the history alone.
//! Without a complete final read, the verdict is inconclusive.

mod anomalies;
mod auditor;
mod explain;
mod ledger;
mod log;
mod ranges;
#[cfg(test)]
mod tests;
pub mod timeline;
mod timing;
mod verdict;
pub mod words;

use std::path::{Path, PathBuf};

use anyhow::Result;
pub use auditor::Auditor;
use serde::{Deserialize, Serialize};
pub use timeline::Timeline;
pub use verdict::{Figures, Judgement, Verdict, verdict};

use crate::{
    expect::Anomaly,
    history::{Header, Problem, Saved, Span, verifiable::Import},
};

/// Audits a saved history.
pub fn saved(path: &Path) -> Result<Audit> {
    let mut history = Saved::open(path)?;
    let mut auditor = Auditor::new(history.header.clone());
    while let Some(entry) = history.next_entry()? {
        auditor.observe(&entry);
    }
    Ok(auditor.finish())
}

/// Audits logs of Kafka's verifiable producer and consumer, given in any order.
/// [`Saved::is_at`] tells a history from such a log.
pub fn verifiable(logs: &[PathBuf], final_log: Option<&Path>) -> Result<Audit> {
    let import = Import::read(logs, final_log)?;
    let mut auditor = Auditor::new(import.header());
    let legend = import.replay(|entry| auditor.observe(&entry))?;
    Ok(auditor.finish_with(Some(&legend)))
}

#[derive(Clone, Debug, PartialEq)]
pub struct Audit {
    pub header: Header,
    pub counts: Counts,
    pub unavailable_ms: Option<f64>,
    pub acked_per_s: Option<f64>,
    pub latency_ms: Latency,
    /// For each kind, their counts add up to the count of that kind.
    pub findings: Vec<Finding>,
    /// Those in the history, and those that the audit adds: nothing acked, no final read, no end.
    pub problems: Vec<Problem>,
    pub timeline: Timeline,
}

impl Audit {
    pub fn figures(&self) -> Figures<'_> {
        Figures {
            counts: &self.counts,
            unavailable_ms: self.unavailable_ms,
            p99_ms: self.latency_ms.p99,
            problems: &self.problems,
            repeats: self.header.repeats,
        }
    }
}

/// `None` is a count that was not measured.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub sent: Option<u64>,
    pub acked: u64,
    pub failed: u64,
    pub unknown: u64,
    pub lost: Option<u64>,
    pub duplicated: Option<u64>,
    pub reordered: Option<u64>,
    pub vanished: Option<u64>,
    pub skipped: Option<u64>,
    pub misplaced: Option<u64>,
    pub phantom: Option<u64>,
    pub diverged: Option<u64>,
}

impl Counts {
    pub fn anomaly(&self, kind: Anomaly) -> Option<u64> {
        match kind {
            Anomaly::Lost => self.lost,
            Anomaly::Duplicated => self.duplicated,
            Anomaly::Reordered => self.reordered,
            Anomaly::Vanished => self.vanished,
            Anomaly::Skipped => self.skipped,
            Anomaly::Misplaced => self.misplaced,
            Anomaly::Phantom => self.phantom,
            Anomaly::Diverged => self.diverged,
        }
    }

    /// Whether this kind merely comes with another that the run shows, as `vanished` does with `lost`.
    pub fn follows_from_another(&self, kind: Anomaly) -> bool {
        kind.cause().is_some_and(|cause| self.anomaly(cause) > Some(0))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Latency {
    pub p50: Option<f64>,
    pub p99: Option<f64>,
}

/// Anomalies of one kind that share a cause.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: Anomaly,
    pub count: u64,
    pub partition: u32,
    pub records: Vec<Span>,
    /// Inclusive ranges.
    pub offsets: Vec<(u64, u64)>,
    /// A short name for the mechanism, shared by findings with the same kind of cause.
    pub cause: String,
    /// The broker that acknowledged or served the records.
    pub broker: Option<crate::node::Node>,
    /// The step that set it off.
    pub step: Option<u32>,
    /// When the first and last of the records were acknowledged.
    pub acked_ms: Option<(f64, f64)>,
    /// For a loss, what each leader took. Of very many, only the largest shares are kept.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub acked_by: Vec<Share>,
    /// The smallest change of settings that prevents it; empty if none does, `None` if unknown.
    pub advice: Option<indexmap::IndexMap<String, String>>,
    /// What happened, then the advice, in full sentences.
    pub explanation: String,
}

/// The records of a finding that one broker acknowledged in one spell as the leader.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Share {
    pub broker: crate::node::Node,
    pub count: u64,
    pub acked_ms: (f64, f64),
}
