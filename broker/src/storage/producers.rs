//! The last batches of each idempotent producer. It follows from the log alone, so it survives a failover.

use std::collections::{BTreeMap, VecDeque};

use crate::{
    batch::{Header, Sequence},
    ids::Offset,
    protocol::Error,
};

/// A retry of an older batch than this many is not recognised.
const REMEMBERED: usize = 5;

#[derive(Default)]
pub struct Producers(BTreeMap<u64, VecDeque<Stored>>);

#[derive(Clone, Copy)]
struct Stored {
    sequence: Sequence,
    count: u32,
    offset: Offset,
}

impl Stored {
    fn of(header: &Header) -> Option<Stored> {
        Some(Stored { sequence: header.sequence?, count: header.count, offset: header.offset })
    }
}

impl Producers {
    /// Whether a leader may append this batch, or the offset at which it already stands.
    pub fn check(&self, header: &Header) -> Result<Option<Offset>, Error> {
        // A producer that the log does not know may begin at any sequence number.
        let Some(sequence) = header.sequence else { return Ok(None) };
        let Some(recent) = self.0.get(&sequence.producer) else { return Ok(None) };
        let Some(last) = recent.back() else { return Ok(None) };
        if sequence.epoch < last.sequence.epoch {
            return Err(Error::InvalidProducerEpoch);
        }
        if let Some(original) = recent.iter().find(|old| (old.sequence, old.count) == (sequence, header.count)) {
            return Ok(Some(original.offset));
        }
        let same_epoch = sequence.epoch == last.sequence.epoch;
        let expected = if same_epoch { last.sequence.first.wrapping_add(last.count.into()) } else { 0 };
        if sequence.first == expected { Ok(None) } else { Err(Error::OutOfOrderSequenceNumber) }
    }

    pub fn appended(&mut self, header: &Header) {
        let Some(stored) = Stored::of(header) else { return };
        let recent = self.0.entry(stored.sequence.producer).or_default();
        if recent.len() == REMEMBERED {
            recent.pop_front();
        }
        recent.push_back(stored);
    }

    /// Forgets the batches from `end` on, and refills from the headers that are left, newest first.
    pub fn truncate<E>(&mut self, end: Offset, mut left: impl Iterator<Item = Result<Header, E>>) -> Result<(), E> {
        let mut short = Vec::new();
        for (&producer, recent) in &mut self.0 {
            if recent.back().is_some_and(|last| last.offset >= end) {
                recent.clear();
                short.push(producer);
            }
        }
        while !short.is_empty()
            && let Some(header) = left.next()
        {
            let Some(stored) = Stored::of(&header?).filter(|old| short.contains(&old.sequence.producer)) else {
                continue;
            };
            let recent = self.0.entry(stored.sequence.producer).or_default();
            recent.push_front(stored);
            if recent.len() == REMEMBERED {
                short.retain(|&producer| producer != stored.sequence.producer);
            }
        }
        Ok(())
    }
}
