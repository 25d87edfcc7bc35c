//! The producer and the consumer, as state machines that behave like Kafka's Java clients.

mod consumer;
mod directory;
mod producer;
mod queue;

use std::time::Duration;

pub use consumer::{Consumer, ConsumerConfig};
pub use producer::{Producer, ProducerConfig, RecordSource};

use crate::{
    channel::{Backoff, Channel},
    ids::NodeId,
    machine::Purpose,
};

#[derive(Clone, Copy, Debug)]
pub struct ClientConfig {
    pub brokers: u8,
    pub partitions: usize,
    pub request_timeout: Duration,
    pub retry_backoff: Backoff,
    pub reconnect_backoff: Backoff,
    pub metadata_max_age: Duration,
}

impl ClientConfig {
    /// One for each broker, from b1.
    fn channels<T>(&self, purpose: Purpose) -> Vec<Channel<T>> {
        let to = |id| Channel::new(NodeId::new(id), purpose, self.request_timeout, self.reconnect_backoff);
        (1..=self.brokers).map(to).collect()
    }
}
