//! The JSON lines of Kafka's verifiable producer and consumer, as events.
//! A record is known by its value alone, so values that could name two records are never guessed at.

mod import;
mod legend;
mod line;
mod logs;
mod names;

pub use import::Import;
pub use legend::Legend;
pub use line::{Line, Record};
pub use names::Names;
