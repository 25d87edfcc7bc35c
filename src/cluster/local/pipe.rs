//! The one pipe into which all nodes of a run write their notes, a line at a time.
//! A node writes a note before it acts on it, so the pipe holds causes before their effects.

use std::{
    cell::RefCell,
    io::{self, BufRead, BufReader, PipeReader, PipeWriter},
    rc::Rc,
};

use anyhow::{Context, Result};
use tokio::net::unix::pipe::Receiver;

use crate::cluster::ours::Notes;

pub struct NotePipe {
    /// Only says when there is something to read: what it knows of that may be out of date.
    watched: Receiver,
    reading: RefCell<Reading>,
}

struct Reading {
    pipe: BufReader<PipeReader>,
    /// As much of the next line as has come.
    line: Vec<u8>,
    notes: Notes,
}

impl NotePipe {
    pub fn open(notes: Notes) -> Result<(Rc<NotePipe>, PipeWriter)> {
        let (reader, writer) = io::pipe()?;
        // This also makes `reader` non-blocking.
        let watched = Receiver::from_owned_fd(reader.try_clone()?.into())?;
        let reading = RefCell::new(Reading { pipe: BufReader::new(reader), line: Vec::new(), notes });
        Ok((Rc::new(NotePipe { watched, reading }), writer))
    }

    pub async fn follow(self: Rc<Self>) -> Result<()> {
        loop {
            self.watched.readable().await?;
            _ = self.watched.try_io(|| Err::<(), _>(io::ErrorKind::WouldBlock.into()));
            self.drain()?;
        }
    }

    /// Records every note that has been written so far.
    pub fn drain(&self) -> Result<()> {
        let Reading { pipe, line, notes } = &mut *self.reading.borrow_mut();
        loop {
            match pipe.read_until(b'\n', line) {
                Ok(0) => return Ok(()),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(()),
                read => read?,
            };
            let stray =
                || format!("a node printed something that is no note: {}", String::from_utf8_lossy(line).trim());
            notes.record(serde_json::from_slice(line).with_context(stray)?);
            line.clear();
        }
    }
}
