//! The settings of a story's cluster and clients, changed by words such as `min-isr=2`.

use std::{str::FromStr, time::Duration};

use broker::{
    channel::Backoff,
    client::{ClientConfig, ConsumerConfig, ProducerConfig},
    config::{Config, TopicConfig, Truncation},
    ids::NodeId,
    protocol::Acks,
};

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub fn node(name: &str) -> NodeId {
    name.strip_prefix('b').map_or(NodeId::CONTROLLER, |id| NodeId::new(id.parse().unwrap()))
}

pub struct Options<'a>(pub &'a [&'a str]);

impl Options<'_> {
    pub fn get<T: FromStr>(&self, key: &str) -> Option<T> {
        let value = self.0.iter().find_map(|word| word.strip_prefix(key)?.strip_prefix('='))?;
        Some(value.parse().unwrap_or_else(|_| panic!("{key}={value}")))
    }

    pub fn time(&self, key: &str) -> Option<Duration> {
        self.get(key).map(ms)
    }

    pub fn acks(&self) -> Acks {
        match self.get::<String>("acks").as_deref() {
            Some("0") => Acks::None,
            Some("1") => Acks::Leader,
            _ => Acks::All,
        }
    }

    pub fn cluster(&self) -> Config {
        let brokers = self.get("brokers").unwrap_or(3);
        let by_high_watermark = self.get::<String>("truncation").is_some_and(|rule| rule == "high-watermark");
        Config {
            brokers,
            assignment: vec![(1..=self.get("replicas").unwrap_or(brokers)).map(NodeId::new).collect()],
            topic: TopicConfig {
                min_insync_replicas: self.get("min-isr").unwrap_or(1),
                unclean_election: self.get("unclean").unwrap_or(false),
                flush_messages: self.get("flush-messages").unwrap_or(u64::MAX),
                flush_interval: self.time("flush-ms").unwrap_or(Duration::MAX),
            },
            eligible_leader_replicas: self.get("elr").unwrap_or(true),
            rebalance_interval: self.time("rebalance-ms"),
            unclean_election_interval: ms(100),
            session_timeout: self.time("session-ms").unwrap_or(ms(500)),
            heartbeat_interval: ms(100),
            controlled_shutdown: self.get("controlled-shutdown").unwrap_or(true),
            max_lag: ms(1000),
            fetch_wait: ms(50),
            fetch_min_bytes: self.get("fetch-min-bytes").unwrap_or(1),
            fetch_max_bytes: self.get("fetch-max-bytes").unwrap_or(1 << 20),
            fetch_backoff: ms(50),
            socket_timeout: ms(1000),
            checkpoint_interval: ms(200),
            flush_check_interval: self.time("flush-check-ms").unwrap_or(Duration::MAX),
            truncation: if by_high_watermark { Truncation::HighWatermark } else { Truncation::LeaderEpoch },
            trace: true,
        }
    }

    pub fn producer(&self, brokers: u8) -> ProducerConfig {
        ProducerConfig {
            client: client(brokers),
            acks: self.acks(),
            idempotent_as: self.get("idempotent").unwrap_or(self.acks() == Acks::All).then_some(1),
            retries: self.get("retries").unwrap_or(u64::MAX),
            max_in_flight: 5,
            batch_bytes: 16 << 10,
            linger: ms(5),
            delivery_timeout: self.time("delivery-ms").unwrap_or(ms(6000)),
            record_bytes: 1,
        }
    }

    pub fn consumer(&self, brokers: u8) -> ConsumerConfig {
        let rack = self.get::<String>("rack").map(|name| node(&name));
        ConsumerConfig { client: client(brokers), max_wait: ms(50), rack }
    }
}

fn client(brokers: u8) -> ClientConfig {
    let backoff = Backoff { first: ms(10), max: ms(50) };
    ClientConfig {
        brokers,
        partitions: 1,
        request_timeout: ms(1000),
        retry_backoff: backoff,
        reconnect_backoff: backoff,
        metadata_max_age: ms(4000),
    }
}
