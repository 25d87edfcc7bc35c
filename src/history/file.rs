//! Saves a history, and reads it back one entry at a time.
//! A saved file may hold anything, so every number is checked before the audit sees it.

use std::{
    fs::File,
    io::{BufWriter, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};

use super::{Entry, Event, FORMAT, Header, Span, lines::Lines};
use crate::node::Node;

/// Its name in a run's folder.
pub const HISTORY_FILE: &str = "history.jsonl";
pub const MAX_PARTITIONS: u32 = 1 << 16;
/// The highest offset or sequence number. With `MAX_SPAN`, it keeps every sum within 64 bits.
pub const MAX_NUMBER: u64 = 1 << 62;
const MAX_SPAN: u64 = 1 << 32;

pub struct Writer {
    path: PathBuf,
    file: BufWriter<File>,
    failure: Option<String>,
}

impl Writer {
    pub fn create(path: &Path, header: &Header) -> Result<Writer> {
        let file = File::create(path).with_context(|| format!("cannot create {}", path.display()))?;
        let mut writer = Writer { path: path.into(), file: BufWriter::with_capacity(1 << 16, file), failure: None };
        writer.attempt(|file| write_line(file, header))?;
        Ok(writer)
    }

    /// After one failure nothing more is written, and [`Writer::finish`] fails too.
    pub fn write(&mut self, entry: &Entry) -> Result<()> {
        match entry.event {
            Event::Trace(_) => Ok(()),
            _ => self.attempt(|file| write_line(file, entry)),
        }
    }

    pub fn finish(mut self) -> Result<()> {
        self.attempt(Write::flush)
    }

    fn attempt(&mut self, write: impl FnOnce(&mut BufWriter<File>) -> std::io::Result<()>) -> Result<()> {
        if self.failure.is_none() {
            self.failure = write(&mut self.file).err().map(|error| error.to_string());
        }
        match &self.failure {
            Some(error) => bail!("cannot write {}: {error}", self.path.display()),
            None => Ok(()),
        }
    }
}

fn write_line(file: &mut impl Write, value: &impl Serialize) -> std::io::Result<()> {
    serde_json::to_writer(&mut *file, value)?;
    file.write_all(b"\n")
}

/// A saved history. One that was cut short simply has no [`Event::End`].
pub struct Saved {
    pub header: Header,
    lines: Lines,
}

#[derive(Deserialize)]
struct Version {
    format: u32,
}

impl Saved {
    /// Whether the file opens with a header, of whichever format.
    pub fn is_at(path: &Path) -> Result<bool> {
        // Looking into a pipe would take away the start of it.
        if path.exists() && !path.is_file() {
            return Ok(false);
        }
        Ok(Lines::open(path)?.next()?.is_some_and(|(_, line)| serde_json::from_str::<Version>(line).is_ok()))
    }

    pub fn open(path: &Path) -> Result<Saved> {
        let mut lines = Lines::open(path)?;
        let header = parse_header(lines.next()?.map_or("", |(_, line)| line));
        Ok(Saved { header: header.map_err(|error| anyhow!("{}: {error}", lines.place()))?, lines })
    }

    pub fn next_entry(&mut self) -> Result<Option<Entry>> {
        let Some((_, line)) = self.lines.next()? else { return Ok(None) };
        match serde_json::from_str::<Entry>(line) {
            Ok(entry) => match check(&entry.event, self.header.partitions) {
                Ok(()) => Ok(Some(entry)),
                Err(error) => bail!("{}: {error}", self.lines.place()),
            },
            Err(_) if self.lines.was_cut_short() => Ok(None),
            Err(error) => bail!("{}: the history is damaged: {}", self.lines.place(), without_place(&error)),
        }
    }
}

fn parse_header(line: &str) -> Result<Header> {
    let Ok(Version { format }) = serde_json::from_str(line) else {
        bail!("this is not a history: give the history.jsonl in a run's folder");
    };
    ensure!(format == FORMAT, "the history has format {format}, and this chaos reads format {FORMAT}: upgrade chaos");
    let header: Header =
        serde_json::from_str(line).map_err(|error| anyhow!("the header is damaged: {}", without_place(&error)))?;
    ensure!((1..=MAX_PARTITIONS).contains(&header.partitions), "a history holds 1 to {MAX_PARTITIONS} partitions");
    ensure!(header.brokers <= Node::MAX_BROKERS, "a history holds at most {} brokers", Node::MAX_BROKERS);
    Ok(header)
}

/// serde_json counts lines within the one line that it was given, which would mislead.
fn without_place(error: &serde_json::Error) -> String {
    error.to_string().replace(" at line 1 column ", " at column ")
}

fn check(event: &Event, partitions: u32) -> Result<()> {
    let place = |partition: u32, number: u64| {
        ensure!(partition < partitions, "partition {partition} is not among the header's {partitions}");
        ensure!(number <= MAX_NUMBER, "{number} is too large for an offset or a sequence number");
        Ok(())
    };
    let span = |records: &Span, offset: u64| {
        ensure!(records.count <= MAX_SPAN, "one event cannot cover {} records", records.count);
        place(records.partition, records.first.max(offset))
    };
    match event {
        Event::Sent(records) | Event::Failed { records, .. } | Event::Unknown { records, .. } => span(records, 0),
        Event::Acked { records, offset, .. } => span(records, offset.unwrap_or(0)),
        Event::Read { records, offset, .. } => span(records, *offset),
        Event::Garbled { partition, offset: number, .. }
        | Event::FinalReadEnded { partition, end: number, .. }
        | Event::Replica { partition, log_end: number, .. }
        | Event::TookLead { partition, log_end: number, .. }
        | Event::Truncated { partition, to: number, .. } => place(*partition, *number),
        Event::FinalReadBegan { partition } | Event::LogReadEnded { partition, .. } => place(*partition, 0),
        Event::Partition(state) => place(state.partition, 0),
        _ => Ok(()),
    }
}
