//! The settings of a cluster. They have no defaults here: chaos's table of settings holds those.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::ids::NodeId;

#[derive(Clone, Debug)]
pub struct Config {
    pub brokers: u8,
    /// The replicas of each partition, the preferred leader first.
    pub assignment: Vec<Vec<NodeId>>,
    /// What the topic starts with. From then on the controller's copy counts.
    pub topic: TopicConfig,
    pub eligible_leader_replicas: bool,
    pub rebalance_interval: Option<Duration>,
    pub unclean_election_interval: Duration,
    pub session_timeout: Duration,
    pub heartbeat_interval: Duration,
    pub controlled_shutdown: bool,
    pub max_lag: Duration,
    pub fetch_wait: Duration,
    pub fetch_min_bytes: u64,
    pub fetch_max_bytes: u64,
    pub fetch_backoff: Duration,
    /// Bounds each request that a broker makes.
    pub socket_timeout: Duration,
    pub checkpoint_interval: Duration,
    pub flush_check_interval: Duration,
    pub truncation: Truncation,
    /// Note every append, fetch and answer.
    pub trace: bool,
}

impl Config {
    pub fn broker_ids(&self) -> impl Iterator<Item = NodeId> + use<> {
        (1..=self.brokers).map(NodeId::new)
    }

    pub fn partitions_of(&self, broker: NodeId) -> impl Iterator<Item = usize> {
        (0..self.assignment.len()).filter(move |&partition| self.assignment[partition].contains(&broker))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TopicConfig {
    pub min_insync_replicas: usize,
    pub unclean_election: bool,
    pub flush_messages: u64,
    pub flush_interval: Duration,
}

/// How a follower finds the records that it must drop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Truncation {
    /// It asks the leader where their epochs part, as Kafka does since 0.11.
    LeaderEpoch,
    /// It drops everything above its own high watermark, as Kafka once did.
    HighWatermark,
}
