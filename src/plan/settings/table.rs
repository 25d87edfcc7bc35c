//! Every setting, declared once. Parsing, the schema, Kafka's property files and the table in
//! docs/settings.md all come from here.

use std::time::Duration;

use super::{Key, Kind};
use crate::{node::Node, plan::Target};

#[derive(Debug)]
pub struct Setting {
    pub key: Key,
    pub name: &'static str,
    /// The brokers' and librdkafka's spellings.
    pub aliases: &'static [&'static str],
    pub scope: Scope,
    pub kind: Kind,
    /// What Kafka, or its Java client, does when it is not told.
    pub kafkas_default: &'static str,
    /// Ours for the `kafka` target, then for `local` and `sim`.
    target_defaults: [&'static str; 2],
    /// How real Kafka is told. The target sees by itself to a setting that has none.
    pub mappings: &'static [Mapping],
    /// A value that real Kafka cannot run.
    pub not_on_kafka: Option<&'static str>,
    pub about: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Scope {
    /// The only scope that a `set` step can change.
    Topic,
    /// Fixed when the cluster or its topic is created.
    Cluster,
    Controller,
    Broker,
    Producer,
    /// Producers and consumers alike.
    Clients,
    Consumer,
    /// Describes the run, not the system under test.
    Run,
}

impl Scope {
    pub fn is_server_side(self) -> bool {
        matches!(self, Scope::Topic | Scope::Cluster | Scope::Controller | Scope::Broker)
    }

    pub fn reaches_producer(self) -> bool {
        matches!(self, Scope::Producer | Scope::Clients)
    }
}

/// A reader of properties in a real Kafka run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The topic's configuration.
    Topic,
    Controller,
    Broker,
    RdkafkaProducer,
    RdkafkaConsumer,
    JavaProducer,
}

#[derive(Clone, Copy, Debug)]
pub struct Mapping {
    pub side: Side,
    /// If it is not the setting's own.
    pub name: Option<&'static str>,
    /// If that side accepts less than we do. It is then given the nearest value that it accepts.
    pub range: Option<(u64, u64)>,
}

impl Mapping {
    const fn to(side: Side) -> Mapping {
        Mapping { side, name: None, range: None }
    }

    const fn named(self, name: &'static str) -> Mapping {
        Mapping { name: Some(name), ..self }
    }

    const fn within(self, least: u64, most: u64) -> Mapping {
        Mapping { range: Some((least, most)), ..self }
    }
}

impl Setting {
    pub fn default_on(&self, target: Target) -> &'static str {
        match target {
            Target::Kafka => self.target_defaults[0],
            Target::Local | Target::Sim => self.target_defaults[1],
        }
    }

    /// Its name, then its aliases.
    pub fn spellings(&self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.name).chain(self.aliases.iter().copied())
    }

    /// Whether it is a time that the targets shorten.
    pub fn is_scaled(&self) -> bool {
        matches!(self.kind, Kind::Time { .. }) && self.target_defaults != [self.kafkas_default; 2]
    }

    const fn aliases(self, aliases: &'static [&'static str]) -> Setting {
        Setting { aliases, ..self }
    }

    const fn targets(self, kafka: &'static str, local_and_sim: &'static str) -> Setting {
        Setting { target_defaults: [kafka, local_and_sim], ..self }
    }

    const fn maps(self, mappings: &'static [Mapping]) -> Setting {
        Setting { mappings, ..self }
    }

    const fn not_on_kafka(self, value: &'static str) -> Setting {
        Setting { not_on_kafka: Some(value), ..self }
    }

    const fn about(self, about: &'static str) -> Setting {
        Setting { about, ..self }
    }
}

const fn row(key: Key, name: &'static str, scope: Scope, kind: Kind, kafkas_default: &'static str) -> Setting {
    let target_defaults = [kafkas_default; 2];
    let (aliases, mappings) = (&[], &[]);
    Setting {
        key,
        name,
        aliases,
        scope,
        kind,
        kafkas_default,
        target_defaults,
        mappings,
        not_on_kafka: None,
        about: "",
    }
}

const fn number(least: u64, most: u64) -> Kind {
    Kind::Number { least, most }
}

const fn millis(least: u64, most: u64) -> Kind {
    Kind::Time { least, most, unit: Duration::from_millis(1) }
}

const INT: u64 = i32::MAX as u64;
const LONG: u64 = i64::MAX as u64;
const NEVER: &str = "9223372036854775807";
const SECONDS: Kind = Kind::Time { least: 1, most: INT, unit: Duration::from_secs(1) };
const TRUNCATION: Kind = Kind::Word(&["leader-epoch", "high-watermark"]);

const TOPIC: Mapping = Mapping::to(Side::Topic);
const CONTROLLER: Mapping = Mapping::to(Side::Controller);
const BROKER: Mapping = Mapping::to(Side::Broker);
const PRODUCER: Mapping = Mapping::to(Side::RdkafkaProducer);
const CONSUMER: Mapping = Mapping::to(Side::RdkafkaConsumer);
const JAVA: Mapping = Mapping::to(Side::JavaProducer);

const RETRY_BACKOFF: &[Mapping] = &[JAVA, PRODUCER.within(1, 300_000), CONSUMER.within(1, 300_000)];
const RECONNECT_BACKOFF: &[Mapping] = &[JAVA, PRODUCER.within(0, 3_600_000), CONSUMER.within(0, 3_600_000)];
/// librdkafka has a `metadata.max.age.ms` too, but that one expires its cache and refreshes nothing.
pub(super) const REFRESH: &str = "topic.metadata.refresh.interval.ms";

#[rustfmt::skip]
pub static TABLE: &[Setting] = &[
    row(Key::ReplicationFactor, "replication.factor", Scope::Cluster, number(1, Node::MAX_BROKERS as u64), "1")
        .aliases(&["default.replication.factor"]).targets("3", "3")
        .about("Copies of each partition. The default is at most the number of brokers"),
    row(Key::MinInsyncReplicas, "min.insync.replicas", Scope::Topic, number(1, INT), "1")
        .maps(&[TOPIC])
        .about("With a smaller ISR, `acks=all` writes are refused and the high watermark stands still. A value above `replication.factor` counts as that"),
    row(Key::UncleanLeaderElectionEnable, "unclean.leader.election.enable", Scope::Topic, Kind::Flag, "false")
        .maps(&[TOPIC])
        .about("Lets a replica that is out of sync lead when no other can"),
    row(Key::FlushMessages, "flush.messages", Scope::Topic, number(1, LONG), NEVER)
        .aliases(&["log.flush.interval.messages"]).maps(&[TOPIC])
        .about("Syncs the log once this many records are unsynced"),
    row(Key::FlushMs, "flush.ms", Scope::Topic, millis(0, LONG), NEVER)
        .aliases(&["log.flush.interval.ms"]).maps(&[TOPIC])
        .about("Syncs a log last synced this long ago. Defaults to `log.flush.scheduler.interval.ms`, which it needs"),
    row(Key::EligibleLeaderReplicasVersion, "eligible.leader.replicas.version", Scope::Cluster, number(0, 1), "1")
        .about("With 1, a replica whose leaving put or kept the ISR below its minimum may still lead. Defaults to 0 in Kafka 4.0"),
    row(Key::AutoLeaderRebalanceEnable, "auto.leader.rebalance.enable", Scope::Controller, Kind::Flag, "true")
        .targets("false", "false").maps(&[CONTROLLER])
        .about("Hands the lead back to each partition's first replica"),
    row(Key::LeaderImbalanceCheckIntervalSeconds, "leader.imbalance.check.interval.seconds", Scope::Controller, SECONDS, "300")
        .maps(&[CONTROLLER])
        .about("How often the controller rebalances leaders"),
    row(Key::UncleanLeaderElectionIntervalMs, "unclean.leader.election.interval.ms", Scope::Controller, millis(1, LONG), "300000")
        .targets("500", "100").maps(&[CONTROLLER])
        .about("How often the controller looks for partitions that need an unclean election"),
    row(Key::BrokerSessionTimeoutMs, "broker.session.timeout.ms", Scope::Controller, millis(2, INT), "9000")
        .targets("1500", "500").maps(&[CONTROLLER, BROKER])
        .about("A broker that is silent for this long is fenced"),
    row(Key::BrokerHeartbeatIntervalMs, "broker.heartbeat.interval.ms", Scope::Broker, millis(1, INT), "2000")
        .targets("200", "100").maps(&[BROKER])
        .about("Time between a broker's heartbeats"),
    row(Key::ControlledShutdownEnable, "controlled.shutdown.enable", Scope::Broker, Kind::Flag, "true")
        .maps(&[BROKER])
        .about("A broker that is stopped hands over its leaderships first"),
    row(Key::ReplicaLagTimeMaxMs, "replica.lag.time.max.ms", Scope::Broker, millis(2, LONG), "30000")
        .targets("3000", "1000").maps(&[BROKER])
        .about("A follower that has not caught up for this long leaves the ISR"),
    row(Key::ReplicaFetchWaitMaxMs, "replica.fetch.wait.max.ms", Scope::Broker, millis(0, INT), "500")
        .targets("100", "50").maps(&[BROKER])
        .about("How long a leader may hold a follower's fetch"),
    row(Key::ReplicaFetchMinBytes, "replica.fetch.min.bytes", Scope::Broker, number(0, INT), "1")
        .maps(&[BROKER])
        .about("A follower's fetch is held until this much is ready"),
    row(Key::ReplicaFetchMaxBytes, "replica.fetch.max.bytes", Scope::Broker, number(0, INT), "1048576")
        .maps(&[BROKER])
        .about("The most that one fetch copies of a partition, beyond its first batch"),
    row(Key::ReplicaFetchBackoffMs, "replica.fetch.backoff.ms", Scope::Broker, millis(0, INT), "1000")
        .targets("100", "50").maps(&[BROKER])
        .about("A follower's pause after a failed fetch"),
    row(Key::ReplicaSocketTimeoutMs, "replica.socket.timeout.ms", Scope::Broker, millis(1, INT), "30000")
        .targets("3000", "1000").maps(&[BROKER, BROKER.named("request.timeout.ms")])
        .about("Bounds a broker's own requests"),
    row(Key::ReplicaHighWatermarkCheckpointIntervalMs, "replica.high.watermark.checkpoint.interval.ms", Scope::Broker, millis(1, LONG), "5000")
        .targets("500", "200").maps(&[BROKER])
        .about("How often a broker saves its high watermarks"),
    row(Key::LogFlushSchedulerIntervalMs, "log.flush.scheduler.interval.ms", Scope::Broker, millis(1, LONG), NEVER)
        .maps(&[BROKER])
        .about("How often a broker checks `flush.ms`"),
    row(Key::LogTruncation, "log.truncation", Scope::Broker, TRUNCATION, "leader-epoch")
        .not_on_kafka("high-watermark")
        .about("Ours: where a follower cuts its log. Kafka gave up `high-watermark` in 0.11"),
    row(Key::KafkaVersion, "kafka.version", Scope::Run, Kind::Version, "4.4.0")
        .about("Ours: the release that the `kafka` target runs, and whose defaults every target takes"),
    row(Key::Acks, "acks", Scope::Producer, Kind::Acks, "all")
        .aliases(&["request.required.acks"]).maps(&[JAVA, PRODUCER])
        .about("Who must hold a write before it is acknowledged: nobody, the leader, or the whole ISR"),
    row(Key::EnableIdempotence, "enable.idempotence", Scope::Producer, Kind::Flag, "true")
        .maps(&[JAVA, PRODUCER])
        .about("Brokers drop a batch that they already hold. Defaults to false unless `acks` is all and `retries` above 0, and in a file for librdkafka"),
    row(Key::Retries, "retries", Scope::Producer, number(0, INT), "2147483647")
        .aliases(&["message.send.max.retries"]).maps(&[JAVA, PRODUCER])
        .about("How often a batch may be sent again"),
    row(Key::MaxInFlightRequestsPerConnection, "max.in.flight.requests.per.connection", Scope::Producer, number(1, INT), "5")
        .aliases(&["max.in.flight"]).maps(&[JAVA, PRODUCER.within(1, 1_000_000)])
        .about("Unanswered requests to one broker"),
    row(Key::BatchSize, "batch.size", Scope::Producer, number(0, INT), "16384")
        .maps(&[JAVA, PRODUCER.within(1, INT)])
        .about("Bytes in a full batch"),
    row(Key::LingerMs, "linger.ms", Scope::Producer, millis(0, INT), "5")
        .aliases(&["queue.buffering.max.ms"]).maps(&[JAVA, PRODUCER.within(0, 900_000)])
        .about("How long a batch waits to fill"),
    // Java's is both the broker's wait and the client's deadline. librdkafka has a name for each.
    row(Key::RequestTimeoutMs, "request.timeout.ms", Scope::Producer, millis(1, INT), "30000")
        .targets("3000", "1000")
        .maps(&[JAVA, PRODUCER.within(1, 900_000), PRODUCER.named("socket.timeout.ms").within(10, 300_000)])
        .about("Bounds one attempt to write"),
    row(Key::DeliveryTimeoutMs, "delivery.timeout.ms", Scope::Producer, millis(1, INT), "120000")
        .aliases(&["message.timeout.ms"]).targets("30000", "6000").maps(&[JAVA, PRODUCER.named("message.timeout.ms")])
        .about("Bounds all the attempts for one record"),
    row(Key::RetryBackoffMs, "retry.backoff.ms", Scope::Clients, millis(0, LONG), "100")
        .targets("20", "10").maps(RETRY_BACKOFF)
        .about("The first pause before a retry"),
    row(Key::RetryBackoffMaxMs, "retry.backoff.max.ms", Scope::Clients, millis(0, LONG), "1000")
        .targets("200", "50").maps(RETRY_BACKOFF)
        .about("The longest pause before a retry"),
    row(Key::ReconnectBackoffMs, "reconnect.backoff.ms", Scope::Clients, millis(0, LONG), "50")
        .targets("20", "10").maps(RECONNECT_BACKOFF)
        .about("The first pause before connecting again"),
    row(Key::ReconnectBackoffMaxMs, "reconnect.backoff.max.ms", Scope::Clients, millis(0, LONG), "1000")
        .targets("200", "50").maps(RECONNECT_BACKOFF)
        .about("The longest pause before connecting again"),
    row(Key::MetadataMaxAgeMs, "metadata.max.age.ms", Scope::Clients, millis(0, LONG), "300000")
        .aliases(&[REFRESH]).targets("10000", "4000")
        .maps(&[JAVA, PRODUCER.named(REFRESH).within(1, 3_600_000), CONSUMER.named(REFRESH).within(1, 3_600_000)])
        .about("How long a client that sees no error trusts what it knows of the leaders"),
    row(Key::FetchMaxWaitMs, "fetch.max.wait.ms", Scope::Consumer, millis(0, INT), "500")
        .aliases(&["fetch.wait.max.ms"]).targets("50", "50").maps(&[CONSUMER.named("fetch.wait.max.ms").within(0, 300_000)])
        .about("How long a broker may hold a consumer's fetch"),
    row(Key::ClientRack, "client.rack", Scope::Consumer, Kind::Rack, "")
        .maps(&[CONSUMER])
        .about("Consumers read from this broker while it is in sync: each broker's rack is its name"),
];
