//! Ctrl-C and SIGTERM ask a command to stop and save. A second Ctrl-C ends it at once, and leaves
//! the nodes to the reaper.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use anyhow::{Context, Result};
use signal_hook::{
    consts::{SIGINT, SIGTERM, SIGXFSZ},
    flag,
};

#[derive(Default)]
pub struct Signals {
    received: Arc<AtomicBool>,
    noticed: Arc<AtomicBool>,
}

impl Signals {
    pub fn catch() -> Result<Signals> {
        let signals = Signals::default();
        flag::register_conditional_shutdown(SIGINT, 128 + SIGINT, signals.noticed.clone())
            .and_then(|_| flag::register(SIGINT, signals.received.clone()))
            .and_then(|_| flag::register(SIGTERM, signals.received.clone()))
            // Once this is caught, a write past `ulimit -f` fails like one to a full disk.
            .and_then(|_| flag::register(SIGXFSZ, Arc::default()))
            .context("cannot catch Ctrl-C")?;
        Ok(signals)
    }

    /// True once, at the first call after a signal. Only then does another Ctrl-C count as the
    /// second, since a wrapper such as `timeout` delivers one signal twice.
    pub fn newly_received(&self) -> bool {
        self.received.load(Ordering::SeqCst) && !self.noticed.swap(true, Ordering::SeqCst)
    }
}
