//! Turns the rows of a set of logs into a history.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::{
    Legend,
    logs::{Logs, NO_OFFSET, Partition, Row},
};
use crate::history::{Entry, Event, FORMAT, Header, Problem, ProblemKind, Reader, Span};

pub struct Import {
    logs: Logs,
    has_final: bool,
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
        // A group that has read the topic before finds nothing in a partition, whatever the log holds.
        let starts = logs.partitions.values().filter_map(|rows| Some(rows.final_reads.as_ref()?.first()?.offset));
        let is_new_group = starts.max() == Some(0);
        let mut legend = Legend::new(logs.names, logs.topics.into_iter().collect(), logs.sources)?;
        let mut acks = Vec::new();
        for (partition, ((topic, number), rows)) in (0..).zip(logs.partitions) {
            let Partition { acks: acked, mut reads, final_reads } = rows;
            legend.add_partition(topic, number, acked)?;
            acks.extend(legend.ranked_acks(partition).into_iter().map(|row| (partition, row)));
            // The consumers may have shared the work as a group, so together they count as one.
            reads.sort_by_key(|row| row.ms);
            let reached = final_reads.as_ref().is_some_and(|rows| is_new_group || !rows.is_empty());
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
