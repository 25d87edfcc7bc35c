//! A consumer that reads every partition from offset 0. After a change of leader it asks whether
//! the log still reaches its position, and moves back if not.

use std::{io, time::Duration};

use bytes::Bytes;

use super::{ClientConfig, directory::Directory};
use crate::{
    batch,
    channel::{Arrival, Channel},
    ids::{LeaderEpoch, NodeId, Offset, Time},
    machine::{Context, Input, Machine, Note, Purpose},
    protocol::{Error, Fetch, Fetched, Fetcher, Position, Request, Response},
};

/// Kafka's `max.partition.fetch.bytes`.
const PARTITION_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub struct ConsumerConfig {
    pub client: ClientConfig,
    pub max_wait: Duration,
    /// The broker to read from, while it is in the ISR.
    pub rack: Option<NodeId>,
}

pub struct Consumer {
    config: ConsumerConfig,
    directory: Directory,
    channels: Vec<Channel<Vec<Position>>>,
    cursors: Vec<Cursor>,
    /// The partition that comes first in the next fetch, in case its response fills up.
    turn: usize,
}

#[derive(Clone, Default)]
struct Cursor {
    offset: Offset,
    /// Of the last record read.
    last_epoch: Option<LeaderEpoch>,
    /// The leader epoch in which the offset was last found valid.
    valid_in: Option<LeaderEpoch>,
    /// The follower that the leader named, and until when.
    follower: Option<(NodeId, Time)>,
    paused_until: Time,
}

impl Consumer {
    pub fn new(config: ConsumerConfig) -> Consumer {
        Consumer {
            config,
            directory: Directory::new(config.client),
            channels: config.client.channels(Purpose::Records),
            cursors: vec![Cursor::default(); config.client.partitions],
            turn: 0,
        }
    }

    /// Whom to ask for a partition's next records, and for what.
    fn next_read(&self, partition: usize) -> Option<(NodeId, Position)> {
        let (cursor, epoch) = (&self.cursors[partition], self.directory.epoch(partition));
        let is_valid = cursor.valid_in == Some(epoch);
        let source =
            cursor.follower.filter(|_| is_valid).map(|(follower, _)| follower).or(self.directory.leader(partition))?;
        let last_epoch = cursor.last_epoch.filter(|_| !is_valid);
        Some((source, Position { partition, offset: cursor.offset, leader_epoch: Some(epoch), last_epoch }))
    }

    fn on_arrival(&mut self, broker: NodeId, arrival: Option<Arrival<Vec<Position>>>, cx: &mut Context) {
        match arrival {
            None => {}
            Some(Arrival::Answer(asked, Response::Fetched(answers))) => {
                for (position, answer) in asked.into_iter().zip(answers) {
                    if self.next_read(position.partition) == Some((broker, position)) {
                        self.on_answer(position.partition, answer, cx);
                    }
                }
            }
            Some(_) => {
                self.directory.doubt();
                self.cursors.iter_mut().for_each(|cursor| _ = cursor.follower.take_if(|(from, _)| *from == broker));
            }
        }
    }

    fn on_answer(&mut self, partition: usize, answer: Result<Fetched, Error>, cx: &mut Context) {
        let (cursor, epoch) = (&mut self.cursors[partition], self.directory.epoch(partition));
        let follower = cursor.follower.take().filter(|_| cursor.valid_in == Some(epoch));
        let retry_at = cx.now + self.config.client.retry_backoff.first;
        match answer {
            Ok(Fetched::Records { batches, .. }) => {
                cursor.follower = follower.filter(|&(_, until)| cx.now < until);
                if !batches.is_empty() && !cursor.advance(partition, batches, cx) {
                    cursor.paused_until = retry_at;
                }
            }
            Ok(Fetched::Diverged(shared)) => {
                (cursor.offset, cursor.last_epoch) = (cursor.offset.min(shared.end), Some(shared.epoch));
            }
            Ok(Fetched::ReadFrom(broker)) => {
                cursor.follower = Some((broker, cx.now + self.config.client.metadata_max_age))
            }
            // A follower may merely be behind. From the leader, it means `auto.offset.reset=earliest`.
            Ok(Fetched::OutOfRange(_)) if follower.is_some() => cursor.paused_until = retry_at,
            Ok(Fetched::OutOfRange(_)) => *cursor = Cursor::default(),
            Err(_) => {
                cursor.paused_until = retry_at;
                return self.directory.doubt();
            }
        }
        cursor.valid_in = Some(epoch);
    }

    fn fetch_from(&mut self, channel: usize, cx: &mut Context) {
        if self.channels[channel].in_flight() > 0 {
            return;
        }
        let broker = self.channels[channel].node();
        let positions: Vec<Position> = (self.turn..self.cursors.len())
            .chain(0..self.turn)
            .filter_map(|partition| self.next_read(partition))
            .filter(|(source, position)| *source == broker && cx.due(self.cursors[position.partition].paused_until))
            .map(|(_, position)| position)
            .collect();
        if !positions.is_empty() && self.channels[channel].connect(cx) {
            self.turn = (self.turn + 1) % self.cursors.len();
            let fetch = Fetch {
                by: Fetcher::Consumer { rack: self.config.rack },
                max_wait: self.config.max_wait,
                min_bytes: 1,
                max_bytes: PARTITION_BYTES,
                positions: positions.clone(),
            };
            self.channels[channel].send(Request::Fetch(fetch), positions, cx);
        }
    }
}

impl Cursor {
    /// Hands on the intact batches, and says whether there were any.
    fn advance(&mut self, partition: usize, batches: Bytes, cx: &mut Context) -> bool {
        let (length, last) = batch::intact(&batches)
            .fold((0, None), |(length, _), batch| (length + batch.header.bytes, Some(batch.header)));
        let Some(last) = last else { return false };
        cx.note(Note::Consumed { partition, from: self.offset, batches: batches.slice(..length) });
        (self.offset, self.last_epoch) = (last.end(), Some(last.epoch));
        true
    }
}

impl Machine for Consumer {
    fn handle(&mut self, input: Input, cx: &mut Context) -> io::Result<()> {
        match input {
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
            }
            Input::Request(..) | Input::Stop | Input::Records { .. } => {}
        }
        self.directory.refresh(cx);
        (0..self.channels.len()).for_each(|channel| self.fetch_from(channel, cx));
        Ok(())
    }
}
