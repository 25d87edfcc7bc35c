//! The one table of settings, and a cell's effective values.

use std::time::Duration;

use indexmap::IndexMap;

use crate::history::Effective;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    ReplicationFactor,
    MinInsyncReplicas,
    UncleanLeaderElectionEnable,
    FlushMessages,
    FlushMs,
    EligibleLeaderReplicasVersion,
    AutoLeaderRebalanceEnable,
    LeaderImbalanceCheckIntervalSeconds,
    UncleanLeaderElectionIntervalMs,
    BrokerSessionTimeoutMs,
    BrokerHeartbeatIntervalMs,
    ControlledShutdownEnable,
    ReplicaLagTimeMaxMs,
    ReplicaFetchWaitMaxMs,
    ReplicaFetchMinBytes,
    ReplicaFetchMaxBytes,
    ReplicaFetchBackoffMs,
    ReplicaSocketTimeoutMs,
    ReplicaHighWatermarkCheckpointIntervalMs,
    LogFlushSchedulerIntervalMs,
    LogTruncation,
    KafkaVersion,
    Acks,
    EnableIdempotence,
    Retries,
    MaxInFlightRequestsPerConnection,
    BatchSize,
    LingerMs,
    RequestTimeoutMs,
    DeliveryTimeoutMs,
    RetryBackoffMs,
    RetryBackoffMaxMs,
    ReconnectBackoffMs,
    ReconnectBackoffMaxMs,
    MetadataMaxAgeMs,
    FetchMaxWaitMs,
    ClientRack,
}

/// A value for every setting that the cell's target supports.
#[derive(Clone, Debug)]
pub struct Settings {}

impl Settings {
    /// The value in its one spelling: `all`, `true`, `leader-epoch`; empty for an unset `client.rack`.
    pub fn text(&self, _key: Key) -> String {
        todo!()
    }

    pub fn number(&self, _key: Key) -> u64 {
        todo!()
    }

    pub fn flag(&self, _key: Key) -> bool {
        todo!()
    }

    pub fn duration(&self, _key: Key) -> Duration {
        todo!()
    }

    /// Every value by name, with where it came from.
    pub fn effective(&self) -> IndexMap<String, Effective> {
        todo!()
    }
}
