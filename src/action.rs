//! What a step does to a cluster, once its selectors have been resolved to nodes.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::node::{Node, Peer};

/// One direction of a link: the bytes that flow from the first peer to the second.
pub type Flow = (Peer, Peer);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Kill(Vec<Node>),
    Stop(Vec<Node>),
    Start(Vec<Node>),
    Pause(Vec<Node>),
    Resume(Vec<Node>),
    PowerLoss(Vec<Node>),
    Wipe(Vec<Node>),
    Corrupt(Vec<Node>),
    /// Holds these flows. A two-way cut lists both directions.
    Cut(Vec<Flow>),
    Delay {
        flows: Vec<Flow>,
        by_us: u64,
    },
    /// Closes every connection that carries one of these flows.
    Reset(Vec<Flow>),
    Heal,
    /// Changes topic settings: Kafka's names, and values in their one spelling.
    Set(BTreeMap<String, String>),
    /// Asks the controller for this election on every partition.
    Elect(Elect),
}

impl Action {
    /// The nodes whose processes it acts on.
    pub fn nodes(&self) -> &[Node] {
        use Action::*;
        match self {
            Kill(nodes) | Stop(nodes) | Start(nodes) | Pause(nodes) | Resume(nodes) => nodes,
            PowerLoss(nodes) | Wipe(nodes) | Corrupt(nodes) => nodes,
            Cut(_) | Delay { .. } | Reset(_) | Heal | Set(_) | Elect(_) => &[],
        }
    }

    /// Whether it ends those processes at once.
    pub fn kills(&self) -> bool {
        matches!(self, Action::Kill(_) | Action::PowerLoss(_) | Action::Wipe(_) | Action::Corrupt(_))
    }

    /// Whether they are down afterwards.
    pub fn ends(&self) -> bool {
        self.kills() || matches!(self, Action::Stop(_))
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::VariantArray, strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Elect {
    Preferred,
    Unclean,
}

/// The cuts and delays in force.
#[derive(Clone, Debug, Default)]
pub struct Links {
    cut: BTreeSet<Flow>,
    delay: BTreeMap<Flow, Duration>,
}

impl Links {
    pub fn apply(&mut self, action: &Action) {
        match action {
            Action::Cut(flows) => self.cut.extend(flows),
            Action::Delay { flows, by_us } => {
                let by = Duration::from_micros(*by_us);
                self.delay.extend(flows.iter().map(|&flow| (flow, by)));
            }
            Action::Heal => *self = Links::default(),
            _ => {}
        }
    }

    pub fn holds(&self, flow: Flow) -> bool {
        self.cut.contains(&flow)
    }

    /// Whether bytes pass in both directions, which a new connection needs.
    pub fn connects(&self, a: Peer, b: Peer) -> bool {
        !self.holds((a, b)) && !self.holds((b, a))
    }

    /// Whether no cut or delay is in force.
    pub fn are_whole(&self) -> bool {
        self.cut.is_empty() && self.delay.is_empty()
    }

    pub fn longest_delay(&self) -> Duration {
        self.delay.values().max().copied().unwrap_or_default()
    }

    pub fn delay(&self, flow: Flow) -> Duration {
        self.delay.get(&flow).copied().unwrap_or_default()
    }
}
