//! Hands records to the producers, in as few spans and wake-ups as the rate allows.
//! At a fixed rate it never looks at the outcomes: an outage does not slow it.

use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use crate::{
    cluster::Client,
    history::{Event, Journal, Span},
    plan::{Cell, Rate, settings::Key},
};

const TICK: Duration = Duration::from_millis(1);
/// A whole workload that would be over within this many seconds goes out at once.
const BURST: f64 = 0.01;
/// Kafka's framing of each record and of each batch, in bytes.
const RECORD_FRAME: u64 = 10;
const BATCH_FRAME: u64 = 61;
/// The most that `rate: max` leaves unsettled: the Java producer's `buffer.memory`.
const WINDOW_BYTES: u64 = 32 << 20;

pub struct Sender<'a> {
    cell: &'a Cell,
    journal: &'a Journal,
    client: &'a dyn Client,
    /// The next sequence number of each lane: one producer's records in one partition.
    lanes: Vec<u64>,
    turn: usize,
    sent: u64,
    total: u64,
    /// The records that fill one batch.
    batch: u64,
}

impl<'a> Sender<'a> {
    pub fn new(cell: &'a Cell, journal: &'a Journal, client: &'a dyn Client) -> Sender<'a> {
        let workload = &cell.workload;
        let room = cell.settings.number(Key::BatchSize).min(WINDOW_BYTES).saturating_sub(BATCH_FRAME);
        Sender {
            cell,
            journal,
            client,
            lanes: vec![0; workload.producers as usize * cell.cluster.partitions as usize],
            turn: 0,
            sent: 0,
            total: workload.records.unwrap_or(u64::MAX),
            batch: (room / (workload.record_size as u64 + RECORD_FRAME)).max(1),
        }
    }

    /// Returns once there is nothing more to send.
    pub async fn run(mut self) {
        if self.cell.workload.command.is_some() || self.lanes.is_empty() {
            return;
        }
        match self.cell.workload.rate {
            Rate::PerSecond(rate) if self.total as f64 <= rate * BURST => self.burst(),
            Rate::PerSecond(rate) => self.pace(rate).await,
            Rate::Max => self.flood().await,
        }
    }

    fn burst(&mut self) {
        let share = self.total.div_ceil(self.lanes.len() as u64);
        while self.sent < self.total {
            self.send(share);
        }
    }

    async fn pace(&mut self, rate: f64) {
        let began = Instant::now();
        loop {
            // The margin keeps rounding from waking us just before a record is due.
            let due = ((began.elapsed().as_secs_f64() * rate + 1e-6) as u64 + 1).min(self.total);
            while self.sent < due {
                self.send((due - self.sent).min(self.batch));
            }
            if self.sent == self.total {
                return;
            }
            let next_tick = (began.elapsed().as_millis() as u32).saturating_add(1) * TICK;
            sleep_until(began + Duration::from_secs_f64(self.sent as f64 / rate).max(next_tick)).await;
        }
    }

    /// Keeps every connection full and one more batch ready, so that latency is the cluster's and not our queue's.
    async fn flood(&mut self) {
        let (workload, batch) = (&self.cell.workload, self.batch);
        let in_flight = self.cell.settings.number(Key::MaxInFlightRequestsPerConnection);
        let each_producer = in_flight.saturating_add(1).max(2 * u64::from(self.cell.cluster.partitions));
        let most = (WINDOW_BYTES / (batch * workload.record_size as u64)).max(2);
        let window = batch * each_producer.saturating_mul(workload.producers.into()).min(most);
        while self.sent < self.total {
            let filled = Instant::now();
            let settled = self.journal.view().settled;
            while self.sent < self.total && self.sent + batch <= settled + window {
                self.send(batch);
            }
            tokio::task::yield_now().await;
            self.journal.until(|view| view.sent + batch <= view.settled + window).await;
            // A virtual clock moves only while every task waits.
            if filled.elapsed().is_zero() {
                sleep(TICK).await;
            }
        }
    }

    /// Sends up to `count` records down the next lane.
    fn send(&mut self, count: u64) {
        let partitions = self.cell.cluster.partitions as usize;
        let records = Span {
            producer: (self.turn / partitions) as u32,
            partition: (self.turn % partitions) as u32,
            first: self.lanes[self.turn],
            count: count.min(self.total - self.sent),
        };
        self.lanes[self.turn] = records.end();
        self.turn = (self.turn + 1) % self.lanes.len();
        self.sent += records.count;
        self.journal.record(Event::Sent(records));
        self.client.send(records);
    }
}
