//! Every request and its response. Lists in a response follow the order of those in its request.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{
    ids::{BrokerEpoch, BrokerSet, LeaderEpoch, NodeId, Offset, PartitionEpoch},
    metadata::{Metadata, Partition},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    /// Any node answers with its own, possibly stale, copy.
    Metadata,

    // To a broker.
    Produce(Produce),
    Fetch(Fetch),
    Describe {
        partition: usize,
    },

    // To the controller.
    Register {
        broker: NodeId,
        incarnation: u64,
        stopped_cleanly_in: Option<BrokerEpoch>,
    },
    Heartbeat {
        broker: NodeId,
        epoch: BrokerEpoch,
        metadata_version: u64,
        stopping: bool,
    },
    /// A long poll for metadata newer than this version.
    Watch {
        after: u64,
    },
    AlterIsr {
        broker: NodeId,
        epoch: BrokerEpoch,
        proposals: Vec<IsrProposal>,
    },
    Configure(TopicChange),
    ElectPreferred,
    ElectUnclean,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Response {
    Metadata(Arc<Metadata>),
    Produced(Vec<Result<Appended, Error>>),
    Fetched(Vec<Result<Fetched, Error>>),
    Replica(ReplicaState),
    Registered(BrokerEpoch),
    Heartbeat {
        fenced: bool,
        may_stop: bool,
    },
    IsrAltered(Vec<Result<Partition, Error>>),
    Done,
    Refused(Error),
    /// What `acks=0` gets. It never travels: the sender's driver makes it up once the request is written.
    Silence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Acks {
    None,
    Leader,
    All,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Produce {
    pub acks: Acks,
    pub timeout: Duration,
    pub batches: Vec<PartitionBatch>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PartitionBatch {
    pub partition: usize,
    #[serde(skip)]
    pub batch: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Appended {
    pub offset: Offset,
    pub epoch: LeaderEpoch,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fetch {
    pub by: Fetcher,
    pub max_wait: Duration,
    pub min_bytes: u64,
    /// For each partition. A first batch that is larger is still sent.
    pub max_bytes: u64,
    pub positions: Vec<Position>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Fetcher {
    /// Reads up to the leader's log end, and acknowledges everything before its position.
    Follower { broker: NodeId, epoch: BrokerEpoch },
    /// Reads up to the high watermark of any replica. Each broker is a rack of its own.
    Consumer { rack: Option<NodeId> },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Position {
    pub partition: usize,
    pub offset: Offset,
    /// The epoch that the sender takes to be current. The broker refuses any other.
    pub leader_epoch: Option<LeaderEpoch>,
    /// The last epoch in the sender's copy, if the broker is to check it for divergence.
    pub last_epoch: Option<LeaderEpoch>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Fetched {
    /// Whole batches, the first of which may begin before the position.
    Records {
        high_watermark: Offset,
        #[serde(skip)]
        batches: Bytes,
    },
    Diverged(EpochEnd),
    /// The position lies past this end of the log.
    OutOfRange(Offset),
    ReadFrom(NodeId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EpochEnd {
    pub epoch: LeaderEpoch,
    pub end: Offset,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReplicaState {
    pub log_end: Offset,
    pub high_watermark: Offset,
    /// The partition as this broker last heard of it.
    pub partition: Partition,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IsrProposal {
    pub partition: usize,
    pub leader_epoch: LeaderEpoch,
    pub partition_epoch: PartitionEpoch,
    pub isr: BrokerSet,
    /// The epoch with which each member last fetched, where the leader has seen one.
    pub member_epochs: Vec<(NodeId, BrokerEpoch)>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct TopicChange {
    pub min_insync_replicas: Option<usize>,
    pub unclean_election: Option<bool>,
    pub flush_messages: Option<u64>,
    pub flush_interval: Option<Duration>,
}

/// Named as in Kafka.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Error {
    #[error("there is no such partition")]
    UnknownTopicOrPartition,
    #[error("this broker does not have the role that the request needs")]
    NotLeaderOrFollower,
    #[error("the ISR is smaller than min.insync.replicas")]
    NotEnoughReplicas,
    #[error("the ISR fell below min.insync.replicas after the append")]
    NotEnoughReplicasAfterAppend,
    #[error("the write was not replicated in time, and may still be committed")]
    RequestTimedOut,
    #[error("the batch is malformed or fails its checksum")]
    CorruptMessage,
    #[error("the batch does not follow this producer's last one")]
    OutOfOrderSequenceNumber,
    #[error("the producer has since raised its epoch")]
    InvalidProducerEpoch,
    #[error("the leader epoch is out of date")]
    FencedLeaderEpoch,
    #[error("this node has not heard of that epoch yet")]
    UnknownLeaderEpoch,
    #[error("the broker's previous session has not expired")]
    DuplicateBrokerRegistration,
    #[error("the broker epoch is out of date")]
    StaleBrokerEpoch,
    #[error("the partition has changed since the proposal was made")]
    InvalidUpdateVersion,
    #[error("a proposed member is fenced, stopping or restarted")]
    IneligibleReplica,
    #[error("this node does not take that request")]
    InvalidRequest,
}

impl Error {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// A message whose records travel after it on the wire, so that they are never copied into it.
pub trait Payloads {
    fn payloads(&mut self) -> Vec<&mut Bytes>;
}

impl Request {
    pub fn gets_answer(&self) -> bool {
        !matches!(self, Request::Produce(Produce { acks: Acks::None, .. }))
    }
}

impl Payloads for Request {
    fn payloads(&mut self) -> Vec<&mut Bytes> {
        match self {
            Request::Produce(produce) => produce.batches.iter_mut().map(|entry| &mut entry.batch).collect(),
            _ => Vec::new(),
        }
    }
}

impl Payloads for Response {
    fn payloads(&mut self) -> Vec<&mut Bytes> {
        let Response::Fetched(answers) = self else { return Vec::new() };
        let records = answers.iter_mut().filter_map(|answer| match answer {
            Ok(Fetched::Records { batches, .. }) => Some(batches),
            _ => None,
        });
        records.collect()
    }
}
