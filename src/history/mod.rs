//! What happened in a run, as a sequence of versioned events: all that the audit may trust.

mod event;
mod file;
mod journal;
mod lines;
pub mod record;
pub mod verifiable;
mod view;

pub use event::*;
pub use file::{HISTORY_FILE, Saved, Writer};
pub use journal::Journal;
pub use view::{NodeView, Process, Traffic, View};
