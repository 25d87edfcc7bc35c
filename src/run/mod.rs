//! Runs one cell once: launches the cluster, plays the steps under load, heals, and reads back.

use std::path::PathBuf;

use tokio_util::sync::CancellationToken;

use crate::{audit::Audit, cluster, history::Entry, plan::Cell};

pub const HISTORY_FILE: &str = "history.jsonl";

pub struct Run<'a> {
    pub cell: &'a Cell,
    pub options: &'a cluster::Options,
    /// Counts from 1.
    pub repeat: u32,
    pub seed: u64,
    /// An empty folder for the history and the nodes' logs. With none, nothing is saved.
    pub folder: Option<PathBuf>,
    /// Ends the run early, as inconclusive.
    pub interrupt: CancellationToken,
    /// Sees each entry as it is recorded.
    pub watch: Box<dyn FnMut(&Entry)>,
}

impl Run<'_> {
    /// Blocks the calling thread. Only a failure to save the history is an error; whatever else
    /// goes wrong, panics included, is a problem in the audit.
    pub fn execute(self) -> anyhow::Result<Audit> {
        todo!()
    }
}
