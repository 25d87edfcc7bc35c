//! The controller's view of the cluster, which brokers and clients get as whole snapshots.

use serde::{Deserialize, Serialize};

use crate::{
    config::TopicConfig,
    ids::{BrokerEpoch, BrokerSet, LeaderEpoch, NodeId, PartitionEpoch},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Metadata {
    pub version: u64,
    /// By node id.
    pub brokers: [Option<Registration>; NodeId::COUNT],
    pub topic: TopicConfig,
    /// Empty until every broker has been unfenced once.
    pub partitions: Vec<Partition>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Registration {
    pub epoch: BrokerEpoch,
    /// Chosen at random by each process, so that a retry can be told from a restart.
    pub incarnation: u64,
    pub fenced: bool,
    pub stopping: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Partition {
    pub replicas: Vec<NodeId>,
    pub leader: Option<NodeId>,
    pub leader_epoch: LeaderEpoch,
    pub partition_epoch: PartitionEpoch,
    pub isr: BrokerSet,
    /// Eligible leader replicas: out of the ISR, yet known to hold everything that was committed.
    pub elr: BrokerSet,
    pub last_known_leader: Option<NodeId>,
    /// How the leader was chosen, unless it has led from the start.
    pub election: Option<Election>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Election {
    Clean,
    Eligible,
    LastKnown,
    Unclean,
}

impl Metadata {
    pub fn registration(&self, broker: NodeId) -> Option<Registration> {
        self.brokers[broker.index()]
    }

    /// Whether the broker may lead or join an ISR.
    pub fn is_active(&self, broker: NodeId) -> bool {
        self.registration(broker).is_some_and(|broker| !broker.fenced && !broker.stopping)
    }

    pub fn epoch_of(&self, broker: NodeId) -> Option<BrokerEpoch> {
        self.registration(broker).map(|broker| broker.epoch)
    }

    /// `min.insync.replicas`, which Kafka caps at the number of replicas.
    pub fn min_isr(&self, partition: &Partition) -> usize {
        self.topic.min_insync_replicas.min(partition.replicas.len())
    }
}

impl Partition {
    pub fn assigned(&self) -> BrokerSet {
        self.replicas.iter().copied().collect()
    }
}
