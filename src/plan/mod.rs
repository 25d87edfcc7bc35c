//! Reads plans, checks them, and expands each into the cells that are run.

mod cell;
pub mod settings;
mod step;

pub use cell::*;
pub use step::*;
