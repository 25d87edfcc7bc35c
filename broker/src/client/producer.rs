//! A producer: it gathers the batches of each leader's partitions into requests.

use std::{io, time::Duration};

use super::{ClientConfig, directory::Directory, queue::Queue};
use crate::{
    batch::{self, Builder, RECORD_OVERHEAD},
    channel::{Arrival, Channel},
    ids::NodeId,
    machine::{Context, Input, Machine, Purpose},
    protocol::{Acks, Error, PartitionBatch, Produce, Request, Response},
};

/// Kafka's `max.request.size`. A request takes no further batch once it is this large.
const REQUEST_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub struct ProducerConfig {
    pub client: ClientConfig,
    pub acks: Acks,
    /// The id of an idempotent producer: its own, and not 0.
    pub idempotent_as: Option<u64>,
    pub retries: u64,
    pub max_in_flight: usize,
    pub batch_bytes: usize,
    pub linger: Duration,
    pub delivery_timeout: Duration,
    pub record_bytes: usize,
}

impl ProducerConfig {
    pub(super) fn records_in_batch(&self) -> u64 {
        let room = self.batch_bytes.min(batch::MAX_BYTES).saturating_sub(batch::HEADER_BYTES);
        (room / (RECORD_OVERHEAD + self.record_bytes)).max(1) as u64
    }
}

/// Fills in a partition's record of this number. It is asked at each attempt, so a backlog takes no memory.
pub type RecordSource = Box<dyn Fn(usize, u64, &mut [u8])>;

pub struct Producer {
    config: ProducerConfig,
    source: RecordSource,
    directory: Directory,
    /// Each request is remembered by the partitions and numbers of its batches.
    channels: Vec<Channel<Vec<(usize, u64)>>>,
    queues: Vec<Queue>,
    /// The partition that comes first in the next request.
    turn: usize,
}

impl Producer {
    pub fn new(config: ProducerConfig, source: RecordSource) -> Producer {
        Producer {
            config,
            source,
            directory: Directory::new(config.client),
            channels: config.client.channels(Purpose::Records),
            queues: (0..config.client.partitions).map(|partition| Queue::new(partition, config)).collect(),
            turn: 0,
        }
    }

    fn on_arrival(&mut self, broker: NodeId, arrival: Option<Arrival<Vec<(usize, u64)>>>, cx: &mut Context) {
        let lost = match arrival {
            None => return,
            Some(Arrival::Answer(batches, Response::Silence)) => {
                return batches
                    .into_iter()
                    .for_each(|(partition, number)| self.queues[partition].acked(number, broker, None, cx));
            }
            Some(Arrival::Answer(batches, Response::Produced(results))) if results.len() == batches.len() => {
                for ((partition, number), result) in batches.into_iter().zip(results) {
                    match result {
                        Ok(at) => self.queues[partition].acked(number, broker, Some(at), cx),
                        Err(error) => self.queues[partition].attempt_ended(number, Some(error), cx),
                    }
                    if matches!(result, Err(Error::NotLeaderOrFollower | Error::RequestTimedOut)) {
                        self.directory.doubt();
                    }
                }
                return;
            }
            Some(Arrival::Answer(batches, _)) => vec![batches],
            Some(Arrival::Lost(requests)) => requests,
        };
        self.directory.doubt();
        for (partition, number) in lost.into_iter().flatten() {
            self.queues[partition].attempt_ended(number, None, cx);
        }
    }

    /// Sends one request to this broker, if a batch is due and there is room in flight.
    fn send_to(&mut self, channel: usize, cx: &mut Context) -> bool {
        let (channel, config) = (&mut self.channels[channel], &self.config);
        let broker = channel.node();
        let leads = |partition: usize| self.directory.leader(partition) == Some(broker);
        let is_due = |(partition, queue): (usize, &Queue)| leads(partition) && queue.is_due(broker, cx);
        if channel.in_flight() >= config.max_in_flight
            || !self.queues.iter().enumerate().any(is_due)
            || !channel.connect(cx)
        {
            return false;
        }
        // Once one batch is due, the broker's other partitions ride along.
        let (mut batches, mut memo, mut bytes) = (Vec::new(), Vec::new(), 0);
        for partition in (self.turn..self.queues.len()).chain(0..self.turn).filter(|&partition| leads(partition)) {
            let Some(attempt) = self.queues[partition].next_attempt(broker, cx) else { continue };
            let count = (attempt.records.end - attempt.records.start) as usize;
            let mut builder = Builder::with_capacity(count * (RECORD_OVERHEAD + config.record_bytes));
            attempt.records.for_each(|record| (self.source)(partition, record, builder.add(config.record_bytes)));
            let batch = builder.finish(attempt.sequence);
            bytes += batch.len();
            batches.push(PartitionBatch { partition, batch });
            memo.push((partition, attempt.number));
            if bytes >= REQUEST_BYTES {
                self.turn = partition + 1;
                break;
            }
        }
        let produce = Produce { acks: config.acks, timeout: config.client.request_timeout, batches };
        channel.send(Request::Produce(produce), memo, cx);
        true
    }
}

impl Machine for Producer {
    fn handle(&mut self, input: Input, cx: &mut Context) -> io::Result<()> {
        match input {
            Input::Records { partition, count } => self.queues[partition].push(count, cx),
            Input::Connection(id, event) if id.purpose == Purpose::Metadata => self.directory.receive(id, event, cx),
            Input::Connection(id, event) => {
                let arrival = self.channels[id.to.index() - 1].receive(id, event, cx);
                self.on_arrival(id.to, arrival, cx);
            }
            Input::Tick => {
                self.directory.tick(cx);
                for channel in 0..self.channels.len() {
                    let arrival = self.channels[channel].expire(cx);
                    self.on_arrival(self.channels[channel].node(), arrival, cx);
                }
                self.queues.iter_mut().for_each(|queue| queue.expire(cx));
            }
            Input::Request(..) | Input::Stop => {}
        }
        self.directory.refresh(cx);
        for channel in 0..self.channels.len() {
            while self.send_to(channel, cx) {}
        }
        Ok(())
    }
}
