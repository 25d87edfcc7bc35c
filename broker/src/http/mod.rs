//! Runs machines on real time, over HTTP on loopback.
//!
//! Every node serves three things. People get JSON. Tools send one binary request to `POST /call`.
//! Brokers and clients upgrade `GET /stream` to a stream of such requests, which keeps what matters
//! about a Kafka connection: order, several requests in flight, and no answer under `acks=0`.

mod driver;
pub mod frame;
mod json;
mod network;
mod server;

pub use driver::{Driver, Handle};
pub use network::{Network, SENDER_HEADER};
pub use server::Server;
