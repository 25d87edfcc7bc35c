//! Decides which acknowledged writes survived, and why the others did not, from the history alone.
//! Without a complete final read, the verdict is inconclusive.

use serde::{Deserialize, Serialize};

use crate::{
    expect::Anomaly,
    history::{Entry, Header, Problem, Span},
};

/// Takes a history one entry at a time, so that none has to fit in memory.
pub struct Auditor {}

impl Auditor {
    pub fn new(_header: Header) -> Auditor {
        todo!()
    }

    pub fn observe(&mut self, _entry: &Entry) {
        todo!()
    }

    pub fn finish(self) -> Audit {
        todo!()
    }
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
    /// The smallest change of settings that prevents it; empty if none does, `None` if unknown.
    pub advice: Option<indexmap::IndexMap<String, String>>,
    /// What happened, then the advice, in full sentences.
    pub explanation: String,
}
