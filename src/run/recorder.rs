//! Where a run's entries go: to the file, the audit and whoever watches, each in the same order.

use std::path::Path;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use crate::{
    audit::{Audit, Auditor},
    history::{Entry, Event, Header, Writer},
};

pub struct Recorder {
    writer: Option<Writer>,
    auditor: Auditor,
    watch: Box<dyn FnMut(&Entry)>,
    failure: Option<anyhow::Error>,
    /// Ends a run that can no longer be saved.
    give_up: CancellationToken,
}

impl Recorder {
    pub fn new(
        header: Header,
        file: Option<&Path>,
        watch: Box<dyn FnMut(&Entry)>,
        give_up: CancellationToken,
    ) -> Result<Recorder> {
        let writer = file.map(|file| Writer::create(file, &header)).transpose()?;
        Ok(Recorder { writer, auditor: Auditor::new(header), watch, failure: None, give_up })
    }

    pub fn take(&mut self, entry: &Entry) {
        if !matches!(entry.event, Event::Trace(_)) {
            if let Some(Err(error)) = self.writer.as_mut().map(|writer| writer.write(entry)) {
                self.failure.get_or_insert(error);
                self.give_up.cancel();
            }
            self.auditor.observe(entry);
        }
        (self.watch)(entry);
    }

    /// Closes the file, and returns what is left to do: the audit, which may take a while.
    pub fn close(self) -> Result<impl FnOnce() -> Audit> {
        self.failure.map_or(Ok(()), Err)?;
        self.writer.map(Writer::finish).transpose()?;
        Ok(|| self.auditor.finish())
    }
}
