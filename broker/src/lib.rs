//! A small broker that follows the replication protocol of Kafka 4.
