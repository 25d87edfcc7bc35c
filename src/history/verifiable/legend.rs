//! Numbers the records of a set of logs for the history, and leads back from those numbers to the values.
//!
//! A producer's values are scattered over the partitions, so each acked record is renumbered by its
//! rank among those of its producer and partition. That keeps spans long, and producers apart.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::{
    Names,
    logs::{Row, Source, append},
};
use crate::history::Span;

pub struct Legend {
    names: Names,
    topics: Vec<String>,
    sources: Vec<Source>,
    /// Records that nobody acked keep their values as numbers, under one extra producer for each prefix.
    unacked: IndexSet<u32>,
    /// For each topic and prefix that two sources share, those sources.
    shared: BTreeMap<(usize, u32), (usize, usize)>,
    partitions: Vec<Index>,
}

/// The acks of one partition, in order of prefix and value.
struct Index {
    topic: usize,
    number: u32,
    acks: Vec<Row>,
    /// The rank of each row's first record.
    ranks: Vec<u64>,
}

/// The history's producer for the source or unacked prefix with this index.
fn producer(index: usize, prefix: u32) -> u32 {
    index as u32 | (prefix & Span::UNORDERED)
}

impl Legend {
    pub(super) fn new(names: Names, topics: Vec<String>, sources: Vec<Source>) -> Result<Legend> {
        let (unacked, shared, partitions) = Default::default();
        let mut legend = Legend { names, topics, sources, unacked, shared, partitions };
        let mut sent = Vec::new();
        for (index, source) in legend.sources.iter_mut().enumerate() {
            let mut values = std::mem::take(&mut source.values);
            values.sort_unstable_by_key(|values| values.start);
            values.dedup_by(|next, last| (next.start <= last.end).then(|| last.end = last.end.max(next.end)).is_some());
            if source.acked > values.iter().map(|values| values.end - values.start).sum() {
                return Err(legend.ambiguous(index, index));
            }
            sent.extend(values.into_iter().map(|values| ((source.topic, source.prefix), values, index)));
        }
        sent.sort_by_key(|(key, values, _)| (*key, values.start));
        for [(key, earlier, a), (next_key, later, b)] in sent.array_windows() {
            if key == next_key && later.start < earlier.end {
                legend.shared.insert(*key, (*a, *b));
            }
        }
        Ok(legend)
    }

    fn ambiguous(&self, a: usize, b: usize) -> anyhow::Error {
        let (first, second) = (&self.sources[a].origin, &self.sources[b].origin);
        let cause = match a == b {
            true => format!("the producer that begins at {first} reports one value as acked twice"),
            false => format!("the producers that begin at {first} and {second} sent the same values"),
        };
        anyhow!("the logs are ambiguous: {cause}. Give each producer its own --value-prefix, and each log once")
    }

    fn prefix(&self, ack: &Row) -> u32 {
        self.sources[ack.owner as usize].prefix
    }

    pub(super) fn add_partition(&mut self, topic: usize, number: u32, mut acks: Vec<Row>) -> Result<()> {
        // Where producers share values only an offset tells their records apart, so each needs its own row.
        if self.shared.range((topic, 0)..=(topic, u32::MAX)).next().is_some() {
            acks = acks.iter().flat_map(singles).collect();
        }
        acks.sort_unstable_by_key(|row| (self.prefix(row), row.first, row.offset));
        let mut progress = FxHashMap::<u32, (u64, u64)>::default();
        let mut ranks = Vec::with_capacity(acks.len());
        for (index, row) in acks.iter().enumerate() {
            let (rank, end) = progress.entry(row.owner).or_default();
            let owner = row.owner as usize;
            ensure!(*end <= row.first, self.ambiguous(owner, owner));
            let identity = |row: &Row| (self.prefix(row), row.first, row.offset);
            if let Some(twin) = acks[..index].last().filter(|before| identity(before) == identity(row)) {
                return Err(self.ambiguous(twin.owner as usize, owner));
            }
            ranks.push(*rank);
            (*rank, *end) = (*rank + u64::from(row.count), row.end());
        }
        self.partitions.push(Index { topic, number, acks, ranks });
        Ok(())
    }

    pub(super) fn ranked_acks(&self, partition: u32) -> Vec<Row> {
        let Index { acks, ranks, .. } = &self.partitions[partition as usize];
        let mut ranked = Vec::new();
        for (ack, &first) in acks.iter().zip(ranks) {
            append(&mut ranked, Row { owner: producer(ack.owner as usize, self.prefix(ack)), first, ..*ack });
        }
        ranked
    }

    /// `offsets` remembers where each unacked value that producers share was read.
    pub(super) fn rank_reads(
        &mut self,
        partition: u32,
        reads: &[Row],
        offsets: &mut FxHashMap<(u32, u64), u64>,
    ) -> Result<Vec<Row>> {
        let Index { topic, acks, ranks, .. } = &self.partitions[partition as usize];
        let (mut ranked, mut at) = (Vec::new(), 0);
        for read in reads.iter().flat_map(singles) {
            let key = (read.owner, read.first);
            let is_before = |ack: &Row| (self.prefix(ack), ack.end()) <= key;
            let holds = |ack: &Row| self.prefix(ack) == read.owner && (ack.first..ack.end()).contains(&read.first);
            // Reads mostly follow the acks, so the last row found or the next one spares the search.
            let starts_at = |at: usize| acks.get(at).is_some_and(holds) && acks[..at].last().is_none_or(is_before);
            at = (at..at + 2).find(|&at| starts_at(at)).unwrap_or_else(|| acks.partition_point(is_before));
            let mut candidates = (at..acks.len()).take_while(|&at| holds(&acks[at]));
            let found = match self.shared.get(&(*topic, read.owner)) {
                None => candidates.next(),
                Some(&(a, b)) => {
                    let found = candidates.clone().find(|&at| acks[at].offset == read.offset);
                    let mut is_alone =
                        || candidates.next().is_none() && *offsets.entry(key).or_insert(read.offset) == read.offset;
                    ensure!(found.is_some() || is_alone(), self.ambiguous(a, b));
                    found
                }
            };
            let (index, first) = match found {
                Some(at) => (acks[at].owner as usize, ranks[at] + read.first - acks[at].first),
                None => (self.sources.len() + self.unacked.insert_full(read.owner).0, read.first),
            };
            append(&mut ranked, Row { owner: producer(index, read.owner), first, ms: 0, ..read });
        }
        Ok(ranked)
    }

    /// The partition's own number, and its topic if the logs have several.
    pub fn place(&self, partition: u32) -> (u32, Option<&str>) {
        let Index { topic, number, .. } = self.partitions[partition as usize];
        (number, (self.topics.len() > 1).then(|| self.topics[topic].as_str()))
    }

    /// The records as [`Names`] knows them, from the value of the first to that of the last.
    pub fn original(&self, records: &Span) -> Span {
        let Index { number, acks, ranks, .. } = &self.partitions[records.partition as usize];
        let index = (records.producer & !Span::UNORDERED) as usize;
        let Some(source) = self.sources.get(index) else {
            return Span { producer: self.unacked[index - self.sources.len()], partition: *number, ..*records };
        };
        let value = |rank: u64| {
            let found = acks.iter().zip(ranks).rfind(|&(ack, &first)| ack.owner as usize == index && first <= rank);
            found.map_or(0, |(ack, first)| ack.first + rank - first)
        };
        let first = value(records.first);
        Span { producer: source.prefix, partition: *number, first, count: value(records.end() - 1) + 1 - first }
    }

    /// The value of a record that [`Legend::original`] returned.
    pub fn value(&self, producer: u32, sequence: u64) -> String {
        self.names.value(producer, sequence)
    }
}

fn singles(row: &Row) -> impl Iterator<Item = Row> {
    (0..u64::from(row.count)).map(|step| Row {
        count: 1,
        first: row.first + step,
        offset: row.offset.saturating_add(step),
        ..*row
    })
}
