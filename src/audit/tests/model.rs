//! The audit, compared with the definitions of its figures applied one record at a time.

use std::collections::{BTreeMap, BTreeSet};

use strum::IntoEnumIterator;

use super::{
    audit,
    random::{history, singles},
};
use crate::{
    audit::Counts,
    expect::Anomaly,
    history::{Entry, Event, Reader, Span},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Record {
    Sent { producer: u32, sequence: u64 },
    Sentinel(u64),
    Garbled { offset: u64, digest: u64 },
}

fn each(span: Span) -> impl Iterator<Item = Record> {
    singles(span).map(|Span { producer, first, .. }| match producer {
        Span::SENTINEL => Record::Sentinel(first),
        _ => Record::Sent { producer, sequence: first },
    })
}

#[derive(Default)]
struct Model {
    sent: BTreeMap<Record, u64>,
    /// With the offset and the time.
    acked: BTreeMap<Record, (Option<u64>, u64)>,
    failed: BTreeSet<Record>,
    consumers: BTreeMap<u32, Vec<(u64, Record)>>,
    replicas: BTreeMap<Reader, BTreeMap<u64, Record>>,
    log: BTreeMap<u64, Record>,
}

impl Model {
    fn of(entries: &[Entry], wanted: u32) -> Model {
        let mut model = Model::default();
        for &Entry { us, ref event } in entries {
            match *event {
                Event::Sent(span) if span.partition == wanted => {
                    model.sent.extend(each(span).map(|record| (record, us)))
                }
                Event::Acked { records, offset, .. } if records.partition == wanted => {
                    let acks = (0..).zip(each(records));
                    model.acked.extend(acks.map(|(step, record)| (record, (offset.map(|first| first + step), us))));
                }
                Event::Failed { records, .. } if records.partition == wanted => model.failed.extend(each(records)),
                Event::Read { reader, offset, records } if records.partition == wanted => {
                    (offset..).zip(each(records)).for_each(|(offset, record)| model.read(reader, offset, record));
                }
                Event::Garbled { reader, partition, offset, digest } if partition == wanted => {
                    model.read(reader, offset, Record::Garbled { offset, digest });
                }
                Event::FinalReadBegan { partition } if partition == wanted => model.replicas.clear(),
                Event::FinalReadEnded { partition, leader, end, .. } if partition == wanted => {
                    model.replicas.values_mut().for_each(|copy| copy.retain(|&offset, _| offset < end));
                    model.log = model.replicas[&Reader::Replica(leader)].clone();
                }
                _ => {}
            }
        }
        model
    }

    fn read(&mut self, reader: Reader, offset: u64, record: Record) {
        match reader {
            Reader::Consumer(consumer) => self.consumers.entry(consumer).or_default().push((offset, record)),
            _ => drop(self.replicas.entry(reader).or_default().insert(offset, record)),
        }
    }

    fn first_copy(&self, record: &Record) -> Option<u64> {
        self.log.iter().find(|(_, held)| *held == record).map(|(offset, _)| *offset)
    }

    fn holds(&self, offset: u64, record: &Record) -> bool {
        self.log.get(&offset) == Some(record)
    }

    fn count(&self, kind: Anomaly) -> u64 {
        let is_real = |record: &&Record| !matches!(record, Record::Sentinel(_));
        let distinct = |records: Vec<&Record>| records.into_iter().filter(is_real).collect::<BTreeSet<_>>().len();
        let reads = || self.consumers.values().flatten();
        let count = match kind {
            Anomaly::Lost => self.acked.keys().filter(|record| self.first_copy(record).is_none()).count(),
            Anomaly::Duplicated => self.log.values().filter(is_real).count() - distinct(self.log.values().collect()),
            Anomaly::Reordered => {
                let is_overtaken = |record: &&Record| {
                    self.acked.keys().any(|later| match (**record, *later) {
                        (Record::Sent { producer: a, sequence: x }, Record::Sent { producer: b, sequence: y }) => {
                            a == b
                                && x < y
                                && self.first_copy(later).is_some_and(|at| self.first_copy(record) > Some(at))
                        }
                        _ => false,
                    })
                };
                self.acked.keys().filter(is_overtaken).count()
            }
            Anomaly::Vanished => {
                distinct(reads().filter(|(at, record)| !self.holds(*at, record)).map(|read| &read.1).collect())
            }
            Anomaly::Skipped => {
                let is_skipped = |offset: u64, record: &Record| {
                    self.consumers.values().any(|reads| {
                        reads.iter().all(|read| read.1 != *record)
                            && reads.iter().any(|(at, later)| *at > offset && self.holds(*at, later))
                    })
                };
                distinct(
                    self.log
                        .iter()
                        .filter(|(offset, record)| is_skipped(**offset, record))
                        .map(|held| held.1)
                        .collect(),
                )
            }
            Anomaly::Misplaced => {
                let held = self.acked.iter().filter(|(record, _)| self.first_copy(record).is_some());
                held.filter(|(record, (offset, _))| offset.is_some_and(|offset| !self.holds(offset, record))).count()
            }
            Anomaly::Phantom => {
                let read = reads().map(|read| &read.1).chain(self.replicas.values().flat_map(BTreeMap::values));
                distinct(
                    read.filter(|record| !self.sent.contains_key(record) || self.failed.contains(record)).collect(),
                )
            }
            Anomaly::Diverged => {
                (0..100).filter(|at| self.replicas.values().any(|copy| copy.get(at) != self.log.get(at))).count()
            }
        };
        count as u64
    }

    /// Once a consumer has read the sentinel that ends the log, what it reads beyond is not judged.
    fn stop_at_the_sentinel(mut self) -> Model {
        if let Some((&end, &last @ Record::Sentinel(_))) = self.log.last_key_value() {
            for reads in self.consumers.values_mut() {
                let arrival = reads.iter().position(|&read| read == (end, last)).unwrap_or(reads.len());
                let later = reads.split_off(arrival);
                reads.extend(later.into_iter().filter(|read| read.0 <= end));
            }
        }
        self
    }
}

fn counts(models: &[Model]) -> Counts {
    let sum = |size: fn(&Model) -> usize| models.iter().map(size).sum::<usize>() as u64;
    let count = |kind| Some(models.iter().map(|model| model.count(kind)).sum());
    let consumed = models.iter().any(|model| !model.consumers.is_empty());
    let placed = models.iter().flat_map(|model| model.acked.values()).any(|ack| ack.0.is_some());
    Counts {
        sent: Some(sum(|model| model.sent.len())),
        acked: sum(|model| model.acked.len()),
        failed: sum(|model| model.failed.len()),
        unknown: sum(|model| model.sent.len() - model.acked.len() - model.failed.len()),
        lost: count(Anomaly::Lost),
        duplicated: count(Anomaly::Duplicated),
        reordered: count(Anomaly::Reordered),
        vanished: count(Anomaly::Vanished).filter(|_| consumed),
        skipped: count(Anomaly::Skipped).filter(|_| consumed),
        misplaced: count(Anomaly::Misplaced).filter(|_| placed),
        phantom: count(Anomaly::Phantom),
        diverged: count(Anomaly::Diverged),
    }
}

fn unavailable_us(models: &[Model], entries: &[Entry], unsettled: bool) -> u64 {
    let last = |wanted: fn(&Event) -> bool| entries.iter().rfind(|entry| wanted(&entry.event)).unwrap().us;
    let ending = last(|event| *event == Event::Ending);
    let settled = last(|event| matches!(event, Event::Acked { .. } | Event::Failed { .. } | Event::Unknown { .. }));
    let end = if unsettled { ending } else { ending.min(settled) };
    let start = models.iter().flat_map(|model| model.acked.values()).map(|ack| ack.1).min().unwrap();
    let worst = models.iter().flat_map(|model| {
        let survivors = model.acked.iter().filter(|(record, _)| model.first_copy(record).is_some());
        let mut times: Vec<_> =
            survivors.map(|(_, ack)| ack.1).chain([start, end]).filter(|us| (start..=end).contains(us)).collect();
        times.sort_unstable();
        times.windows(2).map(|pair| pair[1] - pair[0]).max()
    });
    worst.max().unwrap_or(0)
}

#[test]
fn every_figure_agrees_with_the_model() {
    const RUNS: u64 = 600;
    let mut shown = BTreeMap::<Anomaly, u64>::new();
    for seed in 0..RUNS {
        let (header, entries) = history(seed);
        let models: Vec<_> =
            (0..header.partitions).map(|partition| Model::of(&entries, partition).stop_at_the_sentinel()).collect();
        let audit = audit(&header, &entries);
        assert_eq!(audit.counts, counts(&models), "seed {seed}");
        assert_eq!(audit.problems, [], "seed {seed}");

        let gave_up = entries.iter().map(|entry| match entry.event {
            Event::Unknown { records, .. } => records.count,
            _ => 0,
        });
        let unavailable = unavailable_us(&models, &entries, gave_up.sum::<u64>() < audit.counts.unknown);
        assert_eq!(audit.unavailable_ms, Some(unavailable as f64 / 1e3), "seed {seed}");

        let waits = models.iter().flat_map(|model| model.acked.iter().map(|(record, ack)| ack.1 - model.sent[record]));
        let mut waits: Vec<_> = waits.collect();
        waits.sort_unstable();
        let percentile = |percent: usize| Some(waits[(waits.len() * percent).div_ceil(100) - 1] as f64 / 1e3);
        assert_eq!((audit.latency_ms.p50, audit.latency_ms.p99), (percentile(50), percentile(99)), "seed {seed}");

        for kind in Anomaly::iter() {
            *shown.entry(kind).or_default() += u64::from(audit.counts.anomaly(kind) > Some(0));
        }
    }
    assert!(shown.values().all(|runs| (RUNS / 5..RUNS).contains(runs)), "too little variety: {shown:?}");
}
