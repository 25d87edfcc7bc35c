//! Records as numbers, and logs as runs of them.

use std::ops::Range;

use super::ranges::{Ranges, length};
use crate::history::Span;

/// Names one record of a partition: its producer in the high half, its sequence number in the low.
pub type Id = u128;

/// Garbled records are numbered above those of every producer, by their bytes and their offset.
const GARBLED: Id = 1 << 127;

pub fn ids(records: &Span) -> Range<Id> {
    let first = (Id::from(records.producer) << 64) + Id::from(records.first);
    first..first + Id::from(records.count)
}

/// `None` for garbled records.
pub fn producer(id: Id) -> Option<u32> {
    u32::try_from(id >> 64).ok()
}

/// This record and all that its producer could send after it.
pub fn rest_of_producer(id: Id) -> Range<Id> {
    id..((id >> 64) + 1) << 64
}

/// The same producer's records before this one.
pub fn start_of_producer(id: Id) -> Range<Id> {
    id >> 64 << 64..id
}

/// Whether its number tells when it was sent, among the records of its producer.
pub fn is_ordered(id: Id) -> bool {
    id >> 64 < Id::from(Span::UNORDERED)
}

/// `None` for garbled records.
pub fn span(partition: u32, ids: &Range<Id>) -> Option<Span> {
    Some(Span { producer: producer(ids.start)?, partition, first: ids.start as u64, count: length(ids) })
}

/// Consecutive records at consecutive offsets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Run {
    pub id: Id,
    pub offset: u64,
    pub count: u64,
}

impl Run {
    pub fn new(offset: u64, records: &Span) -> Run {
        Run { id: ids(records).start, offset, count: records.count }
    }

    pub fn garbled(offset: u64, digest: u64) -> Run {
        Run { id: GARBLED + (Id::from(digest) << 63) + Id::from(offset), offset, count: 1 }
    }

    pub fn is_sentinel(&self) -> bool {
        producer(self.id) == Some(Span::SENTINEL)
    }

    pub fn end(&self) -> u64 {
        self.offset + self.count
    }

    pub fn ids(&self) -> Range<Id> {
        self.id..self.id + Id::from(self.count)
    }

    pub fn offsets(&self) -> Range<u128> {
        self.offset.into()..self.end().into()
    }

    /// The part that holds these of its records.
    pub fn part(&self, ids: Range<Id>) -> Run {
        Run { id: ids.start, offset: self.offset + length(&(self.id..ids.start)), count: length(&ids) }
    }

    /// The part that lies at these offsets, if any.
    pub fn within(&self, offsets: Range<u64>) -> Option<Run> {
        let (offset, end) = (self.offset.max(offsets.start), self.end().min(offsets.end));
        (offset < end).then(|| Run { id: self.id + Id::from(offset - self.offset), offset, count: end - offset })
    }
}

/// What one replica holds: runs in order of offset, which do not overlap.
#[derive(Debug, Default)]
pub struct Log(Vec<Run>);

impl Log {
    /// What was read last at each offset below `end`.
    pub fn new(mut reads: Vec<Run>, end: u64) -> Log {
        if !reads.is_sorted_by(|a, b| a.end() <= b.offset) {
            let mut taken = Ranges::default();
            let latest = reads.iter().rev().flat_map(|read| {
                let parts = taken.claim(read.offsets()).into_iter();
                parts.filter_map(|part| read.within(part.start as u64..part.end as u64))
            });
            reads = latest.collect();
            reads.sort_unstable_by_key(|run| run.offset);
        }
        reads.retain_mut(|run| run.within(0..end).map(|part| *run = part).is_some());
        Log(reads)
    }

    pub fn runs(&self) -> &[Run] {
        &self.0
    }

    /// What it holds at these offsets.
    pub fn within(&self, offsets: Range<u64>) -> impl Iterator<Item = Run> {
        let first = self.0.partition_point(|run| run.end() <= offsets.start);
        self.0[first..].iter().map_while(move |run| run.within(offsets.clone()))
    }

    /// The parts of `run` that it holds at the same offsets.
    pub fn matching(&self, run: Run) -> impl Iterator<Item = Run> {
        self.within(run.offset..run.end()).filter(move |held| run.within(held.offset..held.end()) == Some(*held))
    }

    /// The parts of `run` that it does not hold at the same offsets.
    pub fn lacking(&self, run: Run) -> impl Iterator<Item = Run> {
        let mut from = run.offset;
        let matches = self.matching(run).map(|held| (held.offset, held.end()));
        matches.chain([(run.end(), run.end())]).filter_map(move |(start, end)| {
            let gap = std::mem::replace(&mut from, end)..start;
            run.within(gap)
        })
    }
}
