//! One replica's batches, with no gaps in their offsets. Opening a log recovers it: it is cut at the
//! first batch that is torn or damaged, whatever follows.

use std::{io, ops::Range};

use bytes::Bytes;

use super::{Epochs, LogFile, producers::Producers};
use crate::{
    batch::{self, Batch, HEADER_BYTES, Header},
    ids::{LeaderEpoch, Offset},
    protocol::{EpochEnd, Error},
};

pub struct Log {
    file: Box<dyn LogFile>,
    /// Where each batch begins, and last of all where the log ends.
    index: Vec<Boundary>,
    epochs: Epochs,
    producers: Producers,
}

#[derive(Clone, Copy, Default)]
struct Boundary {
    offset: Offset,
    position: u64,
}

impl Log {
    pub fn recover(file: Box<dyn LogFile>) -> io::Result<Log> {
        let index = vec![Boundary::default()];
        let mut log = Log { file, index, epochs: Epochs::default(), producers: Producers::default() };
        loop {
            let position = log.last().position;
            let chunk = log.file.read(position, batch::MAX_BYTES.min((log.file.size() - position) as usize))?;
            if log.admit_all(&chunk) == 0 {
                log.file.truncate(position)?;
                return Ok(log);
            }
        }
    }

    pub fn end(&self) -> Offset {
        self.last().offset
    }

    pub fn epochs(&self) -> &Epochs {
        &self.epochs
    }

    pub fn end_of(&self, epoch: LeaderEpoch) -> Option<EpochEnd> {
        self.epochs.end_of(epoch, self.end())
    }

    pub fn begin_epoch(&mut self, epoch: LeaderEpoch) {
        self.epochs.begin(epoch, self.end());
    }

    /// Appends as the leader, and returns the first offset. A retried batch gets the offset of its original.
    pub fn append(&mut self, batch: Batch<'_>, epoch: LeaderEpoch) -> io::Result<Result<Offset, Error>> {
        match self.producers.check(&batch.header) {
            Ok(None) => {}
            Ok(Some(original)) => return Ok(Ok(original)),
            Err(error) => return Ok(Err(error)),
        }
        let header = batch.header.stamped(self.end(), epoch);
        self.file.write(self.last().position, &[&header.encode(), batch.body])?;
        self.admit(&header);
        Ok(Ok(header.offset))
    }

    /// Appends a leader's batches as they are, as far as they are intact and continue this log.
    pub fn copy(&mut self, mut batches: &[u8]) -> io::Result<()> {
        // Only truncation by high watermark leaves a log that ends inside one of the leader's batches.
        if Header::parse(batches).is_some_and(|first| first.offset < self.end() && self.end() < first.end())
            && let Some(first) = Batch::parse(batches)
        {
            self.copy(&first.tail(self.end()))?;
            batches = &batches[first.header.bytes..];
        }
        let position = self.last().position;
        match self.admit_all(batches) {
            0 => Ok(()),
            length => self.file.write(position, &[&batches[..length]]),
        }
    }

    /// How many bytes [`Log::read`] would find, with no limit on them.
    pub fn bytes_in(&self, offsets: Range<Offset>) -> u64 {
        match self.boundaries(offsets) {
            [first, .., last] => last.position - first.position,
            _ => 0,
        }
    }

    /// Whole batches from the one that holds `offsets.start`: at least one, if any ends within `offsets`.
    pub fn read(&self, offsets: Range<Offset>, max_bytes: u64) -> io::Result<Bytes> {
        let [first, ends @ ..] = self.boundaries(offsets) else { return Ok(Bytes::new()) };
        let fitting = ends.partition_point(|end| end.position - first.position <= max_bytes);
        match ends.get(fitting.saturating_sub(1)) {
            Some(end) => self.file.read(first.position, (end.position - first.position) as usize),
            None => Ok(Bytes::new()),
        }
    }

    /// Drops every batch that reaches past `end`, and every epoch that begins at or after the cut.
    pub fn truncate(&mut self, end: Offset) -> io::Result<()> {
        self.index.truncate(self.boundary_at(end) + 1);
        let last = self.last();
        self.file.truncate(last.position)?;
        self.epochs.truncate(last.offset);
        let headers = self.index.iter().rev().skip(1).map(|batch| {
            Header::parse(&self.file.read(batch.position, HEADER_BYTES)?)
                .ok_or_else(|| io::Error::other(format!("the batch at offset {} is damaged", batch.offset)))
        });
        self.producers.truncate(last.offset, headers)
    }

    pub fn unsynced_records(&self) -> u64 {
        let synced = self.file.synced_size();
        self.end().0 - self.index[self.index.partition_point(|batch| batch.position <= synced) - 1].offset.0
    }

    pub fn sync(&mut self) -> io::Result<()> {
        if self.file.synced_size() < self.file.size() { self.file.sync() } else { Ok(()) }
    }

    fn last(&self) -> Boundary {
        self.index[self.index.len() - 1]
    }

    /// The last boundary that is not past `offset`.
    fn boundary_at(&self, offset: Offset) -> usize {
        if offset >= self.end() {
            return self.index.len() - 1;
        }
        self.index.partition_point(|batch| batch.offset <= offset) - 1
    }

    fn boundaries(&self, offsets: Range<Offset>) -> &[Boundary] {
        if offsets.is_empty() {
            return &[];
        }
        &self.index[self.boundary_at(offsets.start)..=self.boundary_at(offsets.end)]
    }

    /// Indexes the batches that continue the log, and returns their size.
    fn admit_all(&mut self, batches: &[u8]) -> usize {
        let mut length = 0;
        for batch in batch::intact(batches) {
            if batch.header.offset != self.end() {
                break;
            }
            self.admit(&batch.header);
            length += batch.header.bytes;
        }
        length
    }

    fn admit(&mut self, header: &Header) {
        self.epochs.begin(header.epoch, header.offset);
        self.producers.appended(header);
        self.index.push(Boundary { offset: header.end(), position: self.last().position + header.bytes as u64 });
    }
}
