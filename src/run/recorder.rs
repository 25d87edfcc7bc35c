//! Where a run's entries go: to the file, the audit and whoever watches, each in the same order.

use std::path::Path;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use crate::{
    audit::{Audit, Auditor},
    history::{Entry, Header, Writer},
};

pub struct Recorder {
    writer: Option<Writer>,
    auditor: Auditor,
    watch: Box<dyn FnMut(&Entry)>,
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
        Ok(Recorder { writer, auditor: Auditor::new(header), watch, give_up })
    }

    pub fn take(&mut self, entry: &Entry) {
        if self.writer.as_mut().is_some_and(|writer| writer.write(entry).is_err()) {
            self.give_up.cancel();
        }
        self.auditor.observe(entry);
        (self.watch)(entry);
    }

    /// Closes the file, and returns what is left to do: the audit, which may take a while.
    pub fn close(self) -> Result<impl FnOnce() -> Audit> {
        self.writer.map(Writer::finish).transpose()?;
        Ok(|| self.auditor.finish())
    }
}
