//! What happened in a run, as a sequence of versioned events: all that the audit may trust.

mod event;
mod journal;
pub mod record;
mod view;

pub use event::*;
pub use journal::Journal;
pub use view::{NodeView, Process, View};
