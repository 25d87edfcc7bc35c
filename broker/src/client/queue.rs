//! A producer's records for one partition, from hand-over to outcome.
//! A record has failed only if every attempt was refused before the append: the last error proves nothing.

use std::{collections::VecDeque, ops::Range};

use super::ProducerConfig;
use crate::{
    batch::Sequence,
    ids::{NodeId, Time},
    machine::{Context, Note, Outcome},
    protocol::{Acks, Appended, Error},
};

/// A broker recognises a retry only among a producer's last five batches.
const IDEMPOTENT_WINDOW: u64 = 5;

pub struct Queue {
    partition: usize,
    config: ProducerConfig,
    /// The records that are in no batch yet.
    loose: Range<u64>,
    /// When they were handed over: each time, with the end of the records that came then.
    arrivals: VecDeque<(Time, u64)>,
    /// Tried at least once, oldest first.
    batches: VecDeque<Batch>,
    batches_made: u64,
    retry_at: Time,
    numbering: Numbering,
}

#[derive(Default)]
struct Numbering {
    epoch: u32,
    next: u64,
    /// A broker takes any sequence number from a producer that it does not know, so until one
    /// batch is acknowledged, a second could overtake a refused first.
    is_known: bool,
    /// A numbered batch was given up, and may have left a gap.
    has_gap: bool,
    must_restart: bool,
}

struct Batch {
    number: u64,
    records: Range<u64>,
    sequence: u64,
    deadline: Time,
    in_flight_to: Option<NodeId>,
    attempts: u64,
    /// Attempts that were not refused outright.
    possibly_appended: u64,
    last_error: &'static str,
}

pub struct Attempt {
    pub number: u64,
    pub records: Range<u64>,
    pub sequence: Option<Sequence>,
}

impl Queue {
    pub fn new(partition: usize, config: ProducerConfig) -> Queue {
        Queue {
            partition,
            config,
            loose: 0..0,
            arrivals: VecDeque::new(),
            batches: VecDeque::new(),
            batches_made: 0,
            retry_at: Time::ZERO,
            numbering: Numbering::default(),
        }
    }

    pub fn push(&mut self, count: u64, cx: &mut Context) {
        self.loose.end += count;
        self.arrivals.push_back((cx.now, self.loose.end));
        cx.wake_at(cx.now + self.config.delivery_timeout);
    }

    /// Whether a batch should go to this broker now.
    pub fn is_due(&self, broker: NodeId, cx: &mut Context) -> bool {
        self.may_send(broker, cx)
            && (self.to_retry().is_some()
                || self.loose.end - self.loose.start >= self.config.records_in_batch()
                || self.arrivals.front().is_some_and(|&(oldest, _)| cx.due(oldest + self.config.linger)))
    }

    /// Retries go one at a time and in order, once nothing else is in flight.
    fn may_send(&self, broker: NodeId, cx: &mut Context) -> bool {
        if self.to_retry().is_some() {
            return self.batches.iter().all(|batch| batch.in_flight_to.is_none()) && cx.due(self.retry_at);
        }
        let fits_window =
            |oldest: &Batch| self.numbering.is_known && self.batches_made < oldest.number + IDEMPOTENT_WINDOW;
        !self.loose.is_empty()
            && self.batches.iter().all(|batch| batch.in_flight_to == Some(broker))
            && (self.config.idempotent_as.is_none() || self.batches.front().is_none_or(fits_window))
    }

    fn to_retry(&self) -> Option<usize> {
        self.batches.iter().position(|batch| batch.in_flight_to.is_none())
    }

    pub fn next_attempt(&mut self, broker: NodeId, cx: &mut Context) -> Option<Attempt> {
        if !self.may_send(broker, cx) {
            return None;
        }
        let index = self.to_retry().unwrap_or_else(|| self.make_batch());
        let batch = &mut self.batches[index];
        batch.in_flight_to = Some(broker);
        batch.attempts += 1;
        batch.possibly_appended += 1;
        let sequence = |producer| Sequence { producer, epoch: self.numbering.epoch, first: batch.sequence };
        Some(Attempt {
            number: batch.number,
            records: batch.records.clone(),
            sequence: self.config.idempotent_as.map(sequence),
        })
    }

    fn make_batch(&mut self) -> usize {
        let deadline = self.arrivals[0].0 + self.config.delivery_timeout;
        let records = self.take_loose(self.loose.end.min(self.loose.start + self.config.records_in_batch()));
        let sequence = self.numbering.take(&records);
        self.batches.push_back(Batch {
            number: self.batches_made,
            records,
            sequence,
            deadline,
            in_flight_to: None,
            attempts: 0,
            possibly_appended: 0,
            last_error: "no answer",
        });
        self.batches_made += 1;
        self.batches.len() - 1
    }

    fn take_loose(&mut self, end: u64) -> Range<u64> {
        while self.arrivals.pop_front_if(|(_, arrived_end)| *arrived_end <= end).is_some() {}
        std::mem::replace(&mut self.loose.start, end)..end
    }

    pub fn acked(&mut self, number: u64, broker: NodeId, at: Option<Appended>, cx: &mut Context) {
        let Some(batch) = self.find(number).and_then(|index| self.batches.remove(index)) else { return };
        (self.numbering.is_known, self.numbering.has_gap) = (true, false);
        self.settle(batch.records, Outcome::Acked { broker, at }, cx);
        self.restart_numbering(cx);
    }

    /// An attempt was refused, or with no `error`, its connection was lost.
    pub fn attempt_ended(&mut self, number: u64, error: Option<Error>, cx: &mut Context) {
        let Some(index) = self.find(number) else { return };
        let batch = &mut self.batches[index];
        batch.in_flight_to = None;
        batch.last_error = error.map_or("NETWORK_EXCEPTION", Error::name);
        let before_append = match error {
            None | Some(Error::RequestTimedOut | Error::NotEnoughReplicasAfterAppend) => false,
            // Under `acks=all` it also ends the wait that follows an append.
            Some(Error::NotLeaderOrFollower) => self.config.acks != Acks::All,
            Some(_) => true,
        };
        batch.possibly_appended -= u64::from(before_append);
        self.retry_at = cx.now + self.config.client.retry_backoff.after((batch.attempts - 1).min(31) as u32);
        // With nothing before it left to send, the broker has lost its predecessor or never got it.
        self.numbering.must_restart |= index == 0 && error == Some(Error::OutOfOrderSequenceNumber);
        if batch.attempts > self.config.retries {
            self.give_up(index, "no retries left", cx);
        }
        self.restart_numbering(cx);
    }

    /// Gives up on whatever has outlived `delivery.timeout.ms`, in flight or not.
    pub fn expire(&mut self, cx: &mut Context) {
        while self.batches.front().is_some_and(|batch| cx.due(batch.deadline)) {
            self.give_up(0, "delivery timed out", cx);
        }
        let overdue = self.arrivals.iter().take_while(|&&(at, _)| cx.due(at + self.config.delivery_timeout));
        if let Some(&(_, end)) = overdue.last() {
            let records = self.take_loose(end);
            self.settle(records, Outcome::Failed("delivery timed out before the first attempt".into()), cx);
        }
        self.restart_numbering(cx);
    }

    /// Begins a new epoch at sequence 0, if that is called for and no attempt is under way.
    fn restart_numbering(&mut self, cx: &mut Context) {
        if !self.numbering.must_restart || self.batches.iter().any(|batch| batch.in_flight_to.is_some()) {
            return;
        }
        // No log is at fault for a gap of our own making, and one may hold these under their old numbers.
        while self.numbering.has_gap
            && let Some(index) = self.batches.iter().position(|batch| batch.possibly_appended > 0)
        {
            self.give_up(index, "an earlier batch was given up", cx);
        }
        self.numbering = Numbering { epoch: self.numbering.epoch + 1, ..Numbering::default() };
        self.batches.iter_mut().for_each(|batch| batch.sequence = self.numbering.take(&batch.records));
    }

    fn give_up(&mut self, index: usize, reason: &str, cx: &mut Context) {
        let Some(batch) = self.batches.remove(index) else { return };
        self.numbering.has_gap = true;
        let error = format!("{reason} ({})", batch.last_error);
        let outcome = if batch.possibly_appended == 0 { Outcome::Failed(error) } else { Outcome::Unknown(error) };
        self.settle(batch.records, outcome, cx);
    }

    fn find(&self, number: u64) -> Option<usize> {
        self.batches.iter().position(|batch| batch.number == number)
    }

    fn settle(&self, records: Range<u64>, outcome: Outcome, cx: &mut Context) {
        let (first, count) = (records.start, records.end - records.start);
        cx.note(Note::Settled { partition: self.partition, first, count, outcome });
    }
}

impl Numbering {
    fn take(&mut self, records: &Range<u64>) -> u64 {
        let first = self.next;
        self.next += records.end - records.start;
        first
    }
}
