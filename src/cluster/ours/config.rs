//! A cell's settings, as our broker and its clients take them.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Result, bail};
use broker::{
    channel::Backoff,
    client::{ClientConfig, ConsumerConfig, ProducerConfig},
    config::{Config, TopicConfig, Truncation},
    protocol::{Acks, TopicChange},
};

use super::id;
use crate::plan::{Cell, settings::Key};

pub fn cluster(cell: &Cell, trace: bool) -> Config {
    let (settings, shape) = (&cell.settings, cell.cluster);
    let replication_factor = settings.number(Key::ReplicationFactor) as usize;
    let replicas = |partition| shape.assignment(partition, replication_factor).into_iter().map(id).collect();
    Config {
        brokers: shape.brokers,
        assignment: (0..shape.partitions).map(replicas).collect(),
        topic: TopicConfig {
            min_insync_replicas: settings.number(Key::MinInsyncReplicas) as usize,
            unclean_election: settings.flag(Key::UncleanLeaderElectionEnable),
            flush_messages: settings.number(Key::FlushMessages),
            flush_interval: settings.duration(Key::FlushMs),
        },
        eligible_leader_replicas: settings.flag(Key::EligibleLeaderReplicasVersion),
        rebalance_interval: settings
            .flag(Key::AutoLeaderRebalanceEnable)
            .then(|| settings.duration(Key::LeaderImbalanceCheckIntervalSeconds)),
        unclean_election_interval: settings.duration(Key::UncleanLeaderElectionIntervalMs),
        session_timeout: settings.duration(Key::BrokerSessionTimeoutMs),
        heartbeat_interval: settings.duration(Key::BrokerHeartbeatIntervalMs),
        controlled_shutdown: settings.flag(Key::ControlledShutdownEnable),
        max_lag: settings.duration(Key::ReplicaLagTimeMaxMs),
        fetch_wait: settings.duration(Key::ReplicaFetchWaitMaxMs),
        fetch_min_bytes: settings.number(Key::ReplicaFetchMinBytes),
        fetch_max_bytes: settings.number(Key::ReplicaFetchMaxBytes),
        fetch_backoff: settings.duration(Key::ReplicaFetchBackoffMs),
        socket_timeout: settings.duration(Key::ReplicaSocketTimeoutMs),
        checkpoint_interval: settings.duration(Key::ReplicaHighWatermarkCheckpointIntervalMs),
        flush_check_interval: settings.duration(Key::LogFlushSchedulerIntervalMs),
        truncation: match settings.value(Key::LogTruncation) {
            "high-watermark" => Truncation::HighWatermark,
            _ => Truncation::LeaderEpoch,
        },
        trace,
    }
}

pub fn topic_change(settings: &BTreeMap<String, String>) -> Result<TopicChange> {
    let mut change = TopicChange::default();
    for (name, value) in settings {
        match Key::named(name) {
            Some(Key::MinInsyncReplicas) => change.min_insync_replicas = Some(value.parse()?),
            Some(Key::UncleanLeaderElectionEnable) => change.unclean_election = Some(value.parse()?),
            Some(Key::FlushMessages) => change.flush_messages = Some(value.parse()?),
            Some(Key::FlushMs) => change.flush_interval = Some(Duration::from_millis(value.parse()?)),
            _ => bail!("{name} cannot change while the cluster runs"),
        }
    }
    Ok(change)
}

pub fn acks(cell: &Cell) -> Acks {
    match cell.settings.value(Key::Acks) {
        "0" => Acks::None,
        "1" => Acks::Leader,
        _ => Acks::All,
    }
}

pub fn producer(cell: &Cell, number: u32) -> ProducerConfig {
    let settings = &cell.settings;
    ProducerConfig {
        client: client(cell),
        acks: acks(cell),
        idempotent_as: settings.flag(Key::EnableIdempotence).then_some(u64::from(number) + 1),
        retries: settings.number(Key::Retries),
        max_in_flight: settings.number(Key::MaxInFlightRequestsPerConnection) as usize,
        batch_bytes: settings.number(Key::BatchSize) as usize,
        linger: settings.duration(Key::LingerMs),
        delivery_timeout: settings.duration(Key::DeliveryTimeoutMs),
        record_bytes: cell.workload.record_size,
    }
}

pub fn consumer(cell: &Cell) -> ConsumerConfig {
    let rack = cell.settings.value(Key::ClientRack).parse().ok().map(id);
    ConsumerConfig { client: client(cell), max_wait: cell.settings.duration(Key::FetchMaxWaitMs), rack }
}

fn client(cell: &Cell) -> ClientConfig {
    let time = |key| cell.settings.duration(key);
    ClientConfig {
        brokers: cell.cluster.brokers,
        partitions: cell.cluster.partitions as usize,
        request_timeout: time(Key::RequestTimeoutMs),
        retry_backoff: Backoff { first: time(Key::RetryBackoffMs), max: time(Key::RetryBackoffMaxMs) },
        reconnect_backoff: Backoff { first: time(Key::ReconnectBackoffMs), max: time(Key::ReconnectBackoffMaxMs) },
        metadata_max_age: time(Key::MetadataMaxAgeMs),
    }
}
