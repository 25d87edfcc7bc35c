//! Reads plans, checks them, and expands each into the cells that are run.
//! Whatever can be known to be wrong before a run is refused here, with its place and a way out.

pub mod builtin;
mod cell;
mod cell_yaml;
mod error;
pub mod limits;
mod load;
mod matrix;
mod overrides;
mod parse;
mod rule;
mod schema;
pub mod settings;
mod step;
#[cfg(test)]
mod tests;
mod write;
mod yaml;

use std::sync::Arc;

pub use cell::*;
pub use error::{Error, Result};
use indexmap::IndexMap;
pub use load::load;
pub use matrix::NotApplicable;
pub use overrides::Overrides;
pub use schema::schema;
pub use step::*;

use self::{rule::Rule, settings::Key};

/// A checked plan. [`Plan::cells`] turns it into something to run.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub name: String,
    pub description: String,
    pub cluster: Shape,
    pub workload: Workload,
    pub steps: Arc<[Step]>,
    pub repeat: u32,
    settings: IndexMap<Key, String>,
    matrix: IndexMap<Key, Vec<String>>,
    rules: Vec<Rule>,
}

impl Plan {
    /// Every default and no steps, for a caller that makes up its own.
    pub fn blank(name: &str) -> Plan {
        Plan {
            name: name.to_owned(),
            description: String::new(),
            cluster: Shape::default(),
            workload: Workload::default(),
            steps: Arc::new([]),
            repeat: 1,
            settings: IndexMap::new(),
            matrix: IndexMap::new(),
            rules: Vec::new(),
        }
    }
}
