//! Reads log files into rows of consecutive values, sorted by partition, in one pass over each.

use std::{collections::BTreeMap, ops::Range, path::Path};

use anyhow::{Result, anyhow, bail, ensure};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Line, Names, Record};
use crate::history::{file::MAX_PARTITIONS, lines::Lines};

/// The records of a row share one time, so times are kept only to this many milliseconds.
const TICK_MS: u64 = 10;
pub const NO_OFFSET: u64 = u64::MAX;

/// Consecutive values at consecutive offsets.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// For an ack, its [`Source`]. For a read, the producer that [`Names`] gives its value.
    pub owner: u32,
    pub count: u32,
    pub first: u64,
    pub offset: u64,
    pub ms: u64,
}

impl Row {
    pub fn end(&self) -> u64 {
        self.first + u64::from(self.count)
    }

    /// Grows by `next`, if that carries on where this ends.
    pub fn absorb(&mut self, next: &Row) -> bool {
        let same = (self.owner, self.end(), self.ms) == (next.owner, next.first, next.ms);
        let carries_on = same && self.offset.saturating_add(self.count.into()) == next.offset;
        self.count.checked_add(next.count).filter(|_| carries_on).map(|count| self.count = count).is_some()
    }
}

/// One life of one producer, from its `startup_complete` on, in one topic and with one prefix.
pub struct Source {
    pub topic: usize,
    pub prefix: u32,
    /// Where its first record stands, as `FILE:LINE`.
    pub origin: String,
    /// The numbers of the values whose outcome it reported.
    pub values: Vec<Range<u64>>,
    pub acked: u64,
}

#[derive(Default)]
pub struct Partition {
    pub acks: Vec<Row>,
    pub reads: Vec<Row>,
    /// `None` if the final read never came to this partition.
    pub final_reads: Option<Vec<Row>>,
}

#[derive(Default)]
pub struct Logs {
    pub names: Names,
    pub topics: IndexSet<String, FxBuildHasher>,
    /// By topic and number.
    pub partitions: BTreeMap<(usize, u32), Partition>,
    pub sources: Vec<Source>,
    /// The sources of the current life, by topic and prefix.
    living: FxHashMap<(usize, u32), u32>,
    pub errors: u64,
    /// How many acks the producers say that they had, when they shut down.
    pub claimed: u64,
    /// The time of the latest outcome.
    pub last_ms: u64,
    /// Some outcome had no timestamp.
    pub untimed: bool,
    pub has_consumer: bool,
    /// The final read ended without shutting down, so it may have stopped before the log did.
    pub final_cut_short: bool,
}

/// What one file has shown so far.
#[derive(Default)]
struct Progress {
    ms: u64,
    known: bool,
    running: bool,
    verbose: bool,
    consumed: bool,
    /// A line that was cut short is forgiven if it was the last that the tool wrote.
    damage: Option<anyhow::Error>,
}

impl Logs {
    pub fn read(&mut self, path: &Path, is_final: bool) -> Result<()> {
        let (mut lines, mut file) = (Lines::open(path)?, Progress::default());
        self.living.clear();
        while let Some((place, text)) = lines.next()? {
            let line = Line::parse(text);
            if matches!(line, Ok(Line::Other)) {
                continue;
            }
            file.damage.take().map_or(Ok(()), Err)?;
            let line = match line {
                Ok(line) => line,
                Err(why) => {
                    let way_out = "mend the line, and keep other output out of this file";
                    let error = anyhow!("{place}: this line is about a record, but {why}: {way_out}");
                    ensure!(!text.ends_with('}'), error);
                    file.damage = Some(error);
                    continue;
                }
            };
            file.known = true;
            match line {
                Line::Acked(_) | Line::Errored { .. } if is_final => {
                    bail!("{place}: this is a producer's line, and --final takes the log of a consumer")
                }
                Line::Acked(record) => {
                    let ms = self.outcome_time(record.ms, &mut file);
                    let (owner, first) = self.source(&record.topic, &record.value, || place.to_string());
                    self.sources[owner as usize].acked += 1;
                    let row = Row { owner, count: 1, first, offset: record.offset.unwrap_or(NO_OFFSET), ms };
                    append(&mut self.partition(&record.topic, record.partition).acks, row);
                }
                Line::Errored { ms, topic, value, .. } => {
                    self.outcome_time(ms, &mut file);
                    self.source(&topic, &value, || place.to_string());
                    self.errors += 1;
                }
                Line::Read(record) => self.note_read(&record, is_final, &mut file),
                Line::Assigned(places) if is_final => {
                    for (topic, number) in places {
                        self.partition(&topic, number).final_reads.get_or_insert_default();
                    }
                }
                Line::Assigned(_) => self.has_consumer = true,
                Line::Consumed => file.consumed = true,
                Line::Started => {
                    file.running = true;
                    self.living.clear();
                }
                Line::Stopped => file.running = false,
                Line::Total(acked) => self.claimed = self.claimed.saturating_add(acked),
                Line::Other => {}
            }
            ensure!(self.partitions.len() <= MAX_PARTITIONS as usize, "{place}: over {MAX_PARTITIONS} partitions");
        }
        let path = path.display();
        ensure!(file.known, "{path}: no line in it is from a history, or from Kafka's verifiable producer or consumer");
        ensure!(
            file.verbose || !file.consumed,
            "{path}: this consumer ran without --verbose, so its log names no records: run it again with --verbose"
        );
        self.final_cut_short |= is_final && (file.running || file.damage.is_some());
        Ok(())
    }

    fn note_read(&mut self, record: &Record, is_final: bool, file: &mut Progress) {
        file.verbose = true;
        self.has_consumer |= !is_final;
        let name = self.names.name(record.partition, &record.value);
        let ms = if is_final { 0 } else { file.advance(record.ms) };
        let offset = record.offset.expect("a record that was read has an offset");
        let partition = self.partition(&record.topic, record.partition);
        let rows = if is_final { partition.final_reads.get_or_insert_default() } else { &mut partition.reads };
        // A final read that begins again replaces the earlier one, which could hide what has been lost since.
        if is_final && rows.first().is_some_and(|first| offset <= first.offset) {
            rows.clear();
        }
        append(rows, Row { owner: name.producer, count: 1, first: name.first, offset, ms });
    }

    fn outcome_time(&mut self, ms: Option<u64>, file: &mut Progress) -> u64 {
        self.untimed |= ms.is_none();
        self.last_ms = self.last_ms.max(file.advance(ms));
        file.ms
    }

    fn topic(&mut self, name: &str) -> usize {
        self.topics.get_index_of(name).unwrap_or_else(|| self.topics.insert_full(name.into()).0)
    }

    fn partition(&mut self, topic: &str, number: u32) -> &mut Partition {
        let topic = self.topic(topic);
        self.partitions.entry((topic, number)).or_default()
    }

    /// The source of a value that was sent, and the value's number.
    fn source(&mut self, topic: &str, value: &str, origin: impl FnOnce() -> String) -> (u32, u64) {
        let (topic, name) = (self.topic(topic), self.names.name(0, value));
        let (prefix, number) = (name.producer, name.first);
        let index = *self.living.entry((topic, prefix)).or_insert_with(|| {
            self.sources.push(Source { topic, prefix, origin: origin(), values: Vec::new(), acked: 0 });
            self.sources.len() as u32 - 1
        });
        let values = &mut self.sources[index as usize].values;
        match values.last_mut() {
            Some(last) if last.end == number => last.end += 1,
            _ => values.push(number..number + 1),
        }
        (index, number)
    }
}

impl Progress {
    /// The order of a file's lines outranks a clock that was set back.
    fn advance(&mut self, ms: Option<u64>) -> u64 {
        self.ms = self.ms.max(ms.unwrap_or(0) / TICK_MS * TICK_MS);
        self.ms
    }
}

pub fn append(rows: &mut Vec<Row>, row: Row) {
    if !rows.last_mut().is_some_and(|last| last.absorb(&row)) {
        rows.push(row);
    }
}
