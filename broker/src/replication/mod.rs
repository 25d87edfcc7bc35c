//! Kafka's replication, as two state machines. They use no clock, socket, thread or hash order,
//! so real processes and the simulator run the same code.

mod broker;
mod controller;

pub use broker::{Broker, Replica};
pub use controller::Controller;
