//! One combination of a plan's matrix on one target: everything that a run needs.

use std::sync::Arc;

use indexmap::IndexMap;

use super::{Step, settings::Settings};
use crate::{expect::Expectation, node::Node};

#[derive(Clone, Debug)]
pub struct Cell {
    pub plan: String,
    pub description: String,
    pub target: Target,
    /// The matrix's keys, with this cell's values in their one spelling.
    pub labels: IndexMap<String, String>,
    pub cluster: Shape,
    pub workload: Workload,
    pub settings: Settings,
    pub steps: Arc<[Step]>,
    pub expect: Expectation,
    pub repeat: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Target {
    /// Our own broker, as real processes
    Local,
    /// Apache Kafka, as local JVMs
    Kafka,
    /// Our own broker, on virtual time
    Sim,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    pub brokers: u8,
    pub partitions: u32,
}

impl Default for Shape {
    fn default() -> Shape {
        Shape { brokers: 3, partitions: 1 }
    }
}

impl Shape {
    pub fn broker_nodes(self) -> impl Iterator<Item = Node> + Clone {
        (1..=self.brokers).map(Node::new)
    }

    /// The controller, then the brokers.
    pub fn nodes(self) -> impl Iterator<Item = Node> + Clone {
        (0..=self.brokers).map(Node::new)
    }

    /// Partition 0 gets `[b1, b2, b3]`, partition 1 `[b2, b3, b1]`, and so on.
    pub fn assignment(self, partition: u32, replication_factor: usize) -> Vec<Node> {
        let first = partition as usize % usize::from(self.brokers);
        self.broker_nodes().cycle().skip(first).take(replication_factor).collect()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    pub producers: u32,
    pub consumers: u32,
    pub rate: Rate,
    pub record_size: usize,
    /// Sending stops after this many records in all.
    pub records: Option<u64>,
    /// The user's own producer, in place of the built-in ones.
    pub command: Option<Vec<String>>,
}

impl Default for Workload {
    fn default() -> Workload {
        let rate = Rate::PerSecond(1000.0);
        Workload { producers: 2, consumers: 1, rate, record_size: 100, records: None, command: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rate {
    /// Records a second, over all producers.
    PerSecond(f64),
    Max,
}
