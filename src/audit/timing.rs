//! Latency, throughput and time unavailable.

use std::{collections::BTreeMap, ops::Range};

use hdrhistogram::Histogram;

use super::{
    Latency,
    ledger::Ack,
    log::{Id, ids},
    ranges::{Ranges, length},
};
use crate::history::Span;

pub fn millis(us: u64) -> f64 {
    us as f64 / 1e3
}

pub struct Timing {
    /// The sends that have no outcome yet: from partition and end to start and time.
    pending: BTreeMap<(u32, Id), (Id, u64)>,
    latency_us: Histogram<u64>,
    /// From the first send or outcome to the last.
    active: Option<Range<u64>>,
    first_ack: Option<u64>,
    pub ending: Option<u64>,
}

impl Timing {
    pub fn new() -> Timing {
        let latency_us = Histogram::new(3).expect("three digits are within the library's range");
        Timing { pending: BTreeMap::new(), latency_us, active: None, first_ack: None, ending: None }
    }

    pub fn send(&mut self, records: &Span, us: u64) {
        self.note_activity(us);
        let ids = ids(records);
        self.pending.insert((records.partition, ids.end), (ids.start, us));
    }

    /// Returns how many of the records were waiting for an outcome.
    pub fn settle(&mut self, records: &Span, us: u64, acked: bool) -> u64 {
        self.note_activity(us);
        if acked {
            self.first_ack.get_or_insert(us);
        }
        let (partition, mut left, mut settled) = (records.partition, ids(records), 0);
        while let Some((&(_, end), send)) =
            self.pending.range_mut((partition, left.start + 1)..(partition + 1, 0)).next()
            && let part = (send.0.max(left.start)..end.min(left.end))
            && !part.is_empty()
        {
            let (start, sent_us) = *send;
            if part.end == end {
                self.pending.remove(&(partition, end));
            } else {
                send.0 = part.end;
            }
            if part.start != start {
                self.pending.insert((partition, part.start), (start, sent_us));
            }
            if acked {
                // Only a damaged file can hold a wait that is too long to record.
                _ = self.latency_us.record_n(us - sent_us, length(&part));
            }
            settled += length(&part);
            left.start = part.end;
        }
        settled
    }

    fn note_activity(&mut self, us: u64) {
        self.active.get_or_insert(us..us).end = us;
    }

    pub fn latency(&self) -> Latency {
        let histogram = &self.latency_us;
        // The middle of the bucket is within 0.05% of every value in it.
        let at = |quantile| millis(histogram.median_equivalent(histogram.value_at_quantile(quantile)));
        let measured = !histogram.is_empty();
        Latency { p50: measured.then(|| at(0.5)), p99: measured.then(|| at(0.99)) }
    }

    pub fn per_second(&self, acked: u64) -> Option<f64> {
        let active = self.active.as_ref().filter(|active| !active.is_empty())?;
        Some(acked as f64 * 1e6 / (active.end - active.start) as f64)
    }

    /// From the first ack to the end of sending. A workload with a set number of records is over once
    /// they have all settled, which can be told only if its sends are `visible`.
    pub fn sending(&self, visible: bool) -> Option<Range<u64>> {
        let (first_ack, ending) = (self.first_ack?, self.ending?);
        let over = self.active.as_ref().filter(|_| visible && self.pending.is_empty());
        Some(first_ack..over.map_or(ending, |active| active.end.min(ending)).max(first_ack))
    }
}

/// The longest part of `sending` without an ack of a record that was `kept`, in microseconds.
pub fn longest_outage(acks: &[Ack], kept: &Ranges, sending: Range<u64>) -> u64 {
    let survivors = acks.iter().filter(|ack| kept.inside(ack.run.ids()).next().is_some());
    let times = survivors.map(|ack| ack.us.min(sending.end)).chain([sending.end]);
    let mut previous = sending.start;
    times.map(|us| us - std::mem::replace(&mut previous, us)).max().unwrap_or(0)
}
