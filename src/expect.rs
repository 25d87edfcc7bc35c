//! What a run is allowed to show: the anomalies that the audit counts, and bounds on them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The eight counts. Each must be 0 unless an [`Expectation`] says otherwise.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display, strum::EnumIter,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Anomaly {
    Lost,
    Duplicated,
    Reordered,
    Vanished,
    Skipped,
    Misplaced,
    Phantom,
    Diverged,
}

/// A figure that an expectation can bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    Acked,
    Failed,
    /// In milliseconds.
    Unavailable,
    /// In milliseconds.
    P99,
    #[serde(untagged)]
    Anomaly(Anomaly),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bound {
    Any,
    Exactly(f64),
    Above(f64),
    AtLeast(f64),
    Below(f64),
    AtMost(f64),
}

/// The bounds that apply to one cell, with the allowances that they imply already written out.
/// An anomaly that is absent must be 0 if it was measured; any other absent measure is free.
pub type Expectation = BTreeMap<Measure, Bound>;
