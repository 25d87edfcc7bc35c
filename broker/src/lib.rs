//! A small broker that follows the replication protocol of Kafka 4.
//!
//! The controller, the brokers and the clients are [`machine::Machine`]s, with no clock or socket
//! of their own. [`http`] drives them as real processes, and [`sim`] on virtual time.

pub mod batch;
pub mod channel;
pub mod client;
pub mod config;
pub mod http;
pub mod ids;
pub mod machine;
pub mod metadata;
pub mod protocol;
pub mod replication;
pub mod sim;
pub mod storage;
