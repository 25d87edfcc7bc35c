//! What a run is allowed to show: the anomalies that the audit counts, and bounds on them.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

/// The eight counts. Each must be 0 unless an [`Expectation`] says otherwise.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display, strum::EnumIter,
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

impl Anomaly {
    /// The anomaly that usually brings this one with it.
    pub fn cause(self) -> Option<Anomaly> {
        match self {
            Anomaly::Vanished | Anomaly::Skipped | Anomaly::Misplaced => Some(Anomaly::Lost),
            Anomaly::Reordered => Some(Anomaly::Duplicated),
            _ => None,
        }
    }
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

impl Measure {
    pub fn all() -> impl Iterator<Item = Measure> {
        let costs = [Measure::Acked, Measure::Failed, Measure::Unavailable, Measure::P99];
        Anomaly::iter().map(Measure::Anomaly).chain(costs)
    }

    pub fn is_time(self) -> bool {
        matches!(self, Measure::Unavailable | Measure::P99)
    }

    /// A bound on this measure, with its unit: `>0`, `<=1500ms`.
    pub fn show(self, bound: Bound) -> String {
        let unit = if self.is_time() && bound != Bound::Any { "ms" } else { "" };
        format!("{bound}{unit}")
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Measure::Acked => f.pad("acked"),
            Measure::Failed => f.pad("failed"),
            Measure::Unavailable => f.pad("unavailable"),
            Measure::P99 => f.pad("p99"),
            Measure::Anomaly(anomaly) => anomaly.fmt(f),
        }
    }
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

impl Bound {
    /// Whether a count above 0 can meet it.
    pub fn permits_some(self) -> bool {
        match self {
            Bound::Any | Bound::Above(_) | Bound::AtLeast(_) => true,
            Bound::Exactly(limit) | Bound::AtMost(limit) => limit >= 1.0,
            Bound::Below(limit) => limit > 1.0,
        }
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Bound::Any => f.write_str("any"),
            Bound::Exactly(limit) => write!(f, "{limit}"),
            Bound::Above(limit) => write!(f, ">{limit}"),
            Bound::AtLeast(limit) => write!(f, ">={limit}"),
            Bound::Below(limit) => write!(f, "<{limit}"),
            Bound::AtMost(limit) => write!(f, "<={limit}"),
        }
    }
}

/// The bounds that apply to one cell, with the allowances that they imply already written out.
/// An anomaly that is absent must be 0 if it was measured; any other absent measure is free.
pub type Expectation = BTreeMap<Measure, Bound>;
