//! Turns the rows of a set of logs into a history.
//!
//! A producer's values are scattered over the partitions, so each acked record is renumbered by its
//! rank among those of its producer and partition. That keeps spans long, and producers apart.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow, ensure};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::{
    Names,
    logs::{Logs, NO_OFFSET, Partition, Row, Source, append},
};
use crate::history::{Entry, Event, FORMAT, Header, Problem, ProblemKind, Reader, Span};

pub struct Import {
    logs: Logs,
    has_final: bool,
}

/// Leads from the history's numbers back to the topics, partitions and values of the logs.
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

impl Import {
    pub fn read(paths: &[PathBuf], final_log: Option<&Path>) -> Result<Import> {
        let mut logs = Logs::default();
        // `*.log` names the final log too, and as a consumer it would hide what the real ones skipped.
        let real_final = final_log.and_then(|path| path.canonicalize().ok());
        let is_final = |path: &Path| real_final.is_some() && path.canonicalize().ok() == real_final;
        paths.iter().filter(|path| !is_final(path)).try_for_each(|path| logs.read(path, false))?;
        final_log.into_iter().try_for_each(|path| logs.read(path, true))?;
        ensure!(!logs.sources.is_empty(), "none of these logs reports a send: add the verifiable producer's output");
        ensure!(
            logs.has_consumer || final_log.is_some(),
            "none of these logs reports a read: add the verifiable consumer's output, or --final"
        );
        // With nothing but errors, no partition was named.
        if logs.partitions.is_empty() {
            logs.partitions.insert((0, 0), Partition::default());
        }
        Ok(Import { logs, has_final: final_log.is_some() })
    }

    pub fn header(&self) -> Header {
        Header {
            format: FORMAT,
            plan: "verifiable-logs".into(),
            target: "logs".into(),
            repeat: 1,
            partitions: self.logs.partitions.len() as u32,
            external_producer: true,
            ..Header::default()
        }
    }

    pub fn replay(self, mut sink: impl FnMut(Entry)) -> Result<Legend> {
        let Import { logs, has_final } = self;
        let (claimed, held) = (logs.claimed, logs.sources.iter().map(|source| source.acked).sum::<u64>());
        if held < claimed {
            let message =
                format!("the producers counted {claimed} acks, and their logs hold {held}: give each log whole");
            sink(Entry { us: 0, event: Event::Problem(Problem { kind: ProblemKind::Stuck, message }) });
        }
        let mut legend = Legend::new(logs.names, logs.topics.into_iter().collect(), logs.sources)?;
        let mut acks = Vec::new();
        for (partition, ((topic, number), rows)) in (0..).zip(logs.partitions) {
            let Partition { acks: acked, mut reads, final_reads } = rows;
            legend.add_partition(topic, number, acked)?;
            acks.extend(legend.ranked_acks(partition).into_iter().map(|row| (partition, row)));
            // The consumers may have shared the work as a group, so together they count as one.
            reads.sort_by_key(|row| row.ms);
            let reached = has_final && final_reads.is_some();
            let log = final_reads.as_deref().unwrap_or(if has_final { &[] } else { &reads });
            let from = log.iter().map(|row| row.offset).min().unwrap_or(0);
            let end = log.iter().map(|row| row.offset + u64::from(row.count)).max().unwrap_or(0);
            let mut offsets = FxHashMap::default();
            for (reader, rows) in [(Reader::Consumer(0), &reads[..]), (Reader::Log, log)] {
                for row in legend.rank_reads(partition, rows, &mut offsets)? {
                    sink(Entry {
                        us: 0,
                        event: Event::Read { reader, offset: row.offset, records: span(partition, &row) },
                    });
                }
            }
            let end = (!reached || logs.final_cut_short).then_some(end);
            sink(Entry { us: 0, event: Event::LogReadEnded { partition, from, end } });
        }
        acks.sort_unstable_by_key(|(_, row)| row.ms);
        let first_ms = acks.first().map_or(0, |(_, row)| row.ms);
        let mut at = |ms: u64, event| sink(Entry { us: (ms - first_ms).saturating_mul(1000), event });
        for (partition, row) in acks {
            let offset = Some(row.offset).filter(|&offset| offset != NO_OFFSET);
            at(row.ms, Event::Acked { records: span(partition, &row), offset, broker: None, epoch: None });
        }
        let records = Span { producer: Span::SENTINEL - 1, partition: 0, first: 0, count: logs.errors };
        at(logs.last_ms, Event::Unknown { records, error: "producer_send_error".into() });
        if !logs.untimed {
            at(logs.last_ms, Event::Ending);
        }
        at(logs.last_ms, Event::End);
        Ok(legend)
    }
}

fn span(partition: u32, row: &Row) -> Span {
    Span { producer: row.owner, partition, first: row.first, count: row.count.into() }
}

/// The history's producer for the source or unacked prefix with this index.
fn producer(index: usize, prefix: u32) -> u32 {
    index as u32 | (prefix & Span::UNORDERED)
}

impl Legend {
    fn new(names: Names, topics: Vec<String>, sources: Vec<Source>) -> Result<Legend> {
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

    fn add_partition(&mut self, topic: usize, number: u32, mut acks: Vec<Row>) -> Result<()> {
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

    fn ranked_acks(&self, partition: u32) -> Vec<Row> {
        let Index { acks, ranks, .. } = &self.partitions[partition as usize];
        let mut ranked = Vec::new();
        for (ack, &first) in acks.iter().zip(ranks) {
            append(&mut ranked, Row { owner: producer(ack.owner as usize, self.prefix(ack)), first, ..*ack });
        }
        ranked
    }

    /// `offsets` remembers where each unacked value that producers share was read.
    fn rank_reads(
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
