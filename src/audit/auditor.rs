//! Sorts a history's events into ledgers as they come, and draws up the audit at the end.
//! A figure that the history cannot show is `None`, never 0.

use super::{
    Audit, Counts, Timeline,
    anomalies::Anomalies,
    explain::Evidence,
    ledger::{Ack, Ledger},
    log::{Run, ids, is_ordered},
    ranges::length,
    timeline::Samples,
    timing::{Timing, longest_outage, millis},
    words::{count_of, list},
};
use crate::{
    expect::Anomaly,
    history::{Entry, Event, Header, Problem, ProblemKind, Span, verifiable::Legend},
};

/// Takes a history one entry at a time, so that none has to fit in memory.
pub struct Auditor {
    header: Header,
    /// By partition.
    ledgers: Vec<Ledger>,
    timing: Timing,
    /// The steps, and what the cluster did about them.
    story: Vec<Entry>,
    samples: Samples,
    problems: Vec<Problem>,
    /// Outcomes of records that were never sent, or had one already.
    stray_outcomes: u64,
    now: u64,
    ended: bool,
}

impl Auditor {
    pub fn new(header: Header) -> Auditor {
        Auditor {
            ledgers: (0..header.partitions).map(|_| Ledger::default()).collect(),
            header,
            timing: Timing::new(),
            story: Vec::new(),
            samples: Samples::default(),
            problems: Vec::new(),
            stray_outcomes: 0,
            now: 0,
            ended: false,
        }
    }

    pub fn observe(&mut self, entry: &Entry) {
        if matches!(entry.event, Event::Trace(_)) {
            return;
        }
        // Time never runs backwards, even in a damaged file.
        self.now = self.now.max(entry.us);
        let us = self.now;
        match &entry.event {
            Event::Sent(records) if is_workload(records) => {
                self.timing.send(records, us);
                self.ledger(records.partition).sent.insert(ids(records));
            }
            &Event::Acked { ref records, offset, broker, epoch } if is_workload(records) => {
                let run = Run::new(offset.unwrap_or(0), records);
                self.settle(records, true).ack(Ack { run, placed: offset.is_some(), us, broker, epoch });
            }
            Event::Failed { records, .. } if is_workload(records) => {
                self.settle(records, false).failed.insert(ids(records));
            }
            Event::Unknown { records, .. } if is_workload(records) => {
                self.settle(records, false).unknown.insert(ids(records));
            }
            Event::Read { reader, offset, records } if records.count != 0 => {
                self.ledger(records.partition).read(*reader, Run::new(*offset, records), us);
            }
            &Event::Garbled { reader, partition, offset, digest } => {
                self.ledger(partition).read(reader, Run::garbled(offset, digest), us);
            }
            Event::FinalReadBegan { partition } => self.ledger(*partition).begin_final_read(),
            Event::FinalReadEnded { partition, leader, replicas, end } => {
                self.ledger(*partition).end_final_read(*leader, replicas, *end);
            }
            Event::LogReadEnded { partition, from, end } => {
                self.ledger(*partition).end_log_read(*from..end.unwrap_or(u64::MAX));
            }
            &Event::Replica { broker, partition, log_end, high_watermark } => {
                self.samples.add(partition, broker, us, log_end, high_watermark);
            }
            Event::Problem(problem) => self.problems.push(problem.clone()),
            Event::End => self.ended = true,
            Event::Ending => {
                self.timing.ending = Some(us);
                self.story.push(Entry { us, event: Event::Ending });
            }
            Event::Step { .. }
            | Event::Action(_)
            | Event::Partition(_)
            | Event::Registration { .. }
            | Event::TookLead { .. }
            | Event::Truncated { .. } => self.story.push(Entry { us, event: entry.event.clone() }),
            _ => {}
        }
    }

    fn ledger(&mut self, partition: u32) -> &mut Ledger {
        &mut self.ledgers[partition as usize]
    }

    fn settle(&mut self, records: &Span, acked: bool) -> &mut Ledger {
        self.stray_outcomes += records.count - self.timing.settle(records, self.now, acked);
        self.ledger(records.partition)
    }

    pub fn finish(self) -> Audit {
        self.finish_with(None)
    }

    /// The findings of imported logs speak in the terms of their `legend`.
    pub(super) fn finish_with(mut self, legend: Option<&Legend>) -> Audit {
        self.ledgers.iter_mut().for_each(Ledger::forget_reads_past_the_sentinel);
        let sends_visible = !self.header.external_producer;
        let found: Vec<_> = self.ledgers.iter().map(|ledger| Anomalies::find(ledger, sends_visible)).collect();
        let counts = self.counts(&found);
        let mut findings = Evidence { header: &self.header, story: &self.story, samples: &self.samples, legend }
            .findings(&self.ledgers, &found);
        findings.retain(|finding| counts.anomaly(finding.kind).is_some());
        let partition = findings.first().map_or(0, |finding| finding.partition);
        self.note_problems(&counts, &found);
        Audit {
            unavailable_ms: counts.lost.and_then(|_| self.unavailable(&found)),
            acked_per_s: self.timing.per_second(counts.acked),
            latency_ms: self.timing.latency(),
            timeline: Timeline::draw(&self.story, &self.samples, partition, self.now),
            counts,
            findings,
            problems: self.problems,
            header: self.header,
        }
    }

    fn counts(&self, found: &[Anomalies]) -> Counts {
        let ledgers = || self.ledgers.iter();
        let sends_visible = !self.header.external_producer;
        let read_back = ledgers().all(|ledger| ledger.final_read.is_some());
        let consumed = ledgers().any(|ledger| !ledger.consumers.is_empty());
        let acks = || ledgers().flat_map(|ledger| &ledger.acks);
        let (placed, ordered) = (acks().any(|ack| ack.placed), acks().any(|ack| is_ordered(ack.run.id)));
        let compared = ledgers().flat_map(|ledger| &ledger.final_read).all(|read| read.leader.is_some());
        let count = |kind, measured: bool| measured.then(|| found.iter().map(|found| found.count(kind)).sum());
        Counts {
            sent: sends_visible.then(|| ledgers().map(|ledger| ledger.sent.count()).sum()),
            acked: ledgers().map(|ledger| ledger.acked.count()).sum(),
            failed: ledgers().map(|ledger| ledger.failed.count()).sum(),
            unknown: ledgers().flat_map(Ledger::undecided).map(|ids| length(&ids)).sum(),
            lost: count(Anomaly::Lost, read_back),
            duplicated: count(Anomaly::Duplicated, read_back),
            reordered: count(Anomaly::Reordered, read_back && ordered),
            vanished: count(Anomaly::Vanished, read_back && consumed),
            skipped: count(Anomaly::Skipped, read_back && consumed),
            misplaced: count(Anomaly::Misplaced, read_back && placed),
            phantom: count(Anomaly::Phantom, sends_visible),
            diverged: count(Anomaly::Diverged, read_back && compared),
        }
    }

    fn unavailable(&self, found: &[Anomalies]) -> Option<f64> {
        let sending = self.timing.sending(!self.header.external_producer)?;
        if found.iter().any(|found| found.unjudged != 0) {
            return None;
        }
        let used = self.ledgers.iter().zip(found).filter(|(ledger, _)| ledger.was_used());
        used.map(|(ledger, found)| longest_outage(&ledger.acks, &found.kept, sending.clone())).max().map(millis)
    }

    fn note_problems(&mut self, counts: &Counts, found: &[Anomalies]) {
        let mut note = |kind, message: String| self.problems.push(Problem { kind, message });
        if !self.ended {
            note(ProblemKind::Sick, "the history was cut short".into());
        }
        if counts.acked == 0 {
            note(ProblemKind::Sick, "nothing was acked".into());
        }
        let unread = (0u32..).zip(&self.ledgers).filter(|(_, ledger)| ledger.final_read.is_none());
        let unread: Vec<_> = unread.map(|(partition, _)| partition).collect();
        if !unread.is_empty() {
            let noun = if unread.len() == 1 { "partition" } else { "partitions" };
            note(ProblemKind::Stuck, format!("the final read of {noun} {} is incomplete", list(&unread)));
        }
        let unjudged = found.iter().map(|found| found.unjudged).sum();
        if unjudged != 0 {
            let records = count_of(unjudged, "acked record");
            let way_out = "give --final a whole read from offset 0, made after the run and in a new group";
            note(ProblemKind::Stuck, format!("the offsets that were read do not reach {records}: {way_out}"));
        }
        if self.stray_outcomes != 0 && !self.header.external_producer {
            let records = count_of(self.stray_outcomes, "record");
            note(ProblemKind::Invariant, format!("{records} had a second outcome, or an outcome and no send"));
        }
    }
}

fn is_workload(records: &Span) -> bool {
    records.producer != Span::SENTINEL && records.count != 0
}
