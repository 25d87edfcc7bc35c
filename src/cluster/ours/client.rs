//! The workload on our broker's own producers and consumers, and the two requests of the ending.

use std::{rc::Rc, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use broker::{
    batch::{self, Builder},
    client::{Consumer, Producer},
    ids::Offset,
    machine::{Input, Machine, Note, Outcome},
    protocol::{Acks, Fetch, Fetched, Fetcher, PartitionBatch, Position, Produce, Request, Response},
};
use tokio::sync::Semaphore;

use super::{Host, config, node};
use crate::{
    cluster::Client,
    history::{Event, Journal, Reader, Span, record},
    node::Node,
    plan::{Cell, settings::Key},
};

/// Many replicas are read at once, and each answer is held in a broker's memory.
const READ_BYTES: u64 = 128 << 10;

pub struct Clients {
    host: Rc<dyn Host>,
    journal: Journal,
    producers: Vec<Box<dyn Fn(Input)>>,
    request_timeout: Duration,
}

impl Clients {
    /// Returns once each client knows every partition's leader.
    pub async fn start(host: Rc<dyn Host>, cell: &Cell, journal: &Journal) -> Clients {
        let ready = Rc::new(Semaphore::new(0));
        let add = |number: u32, machine: Box<dyn Machine>| {
            let (journal, ready) = (journal.clone(), ready.clone());
            host.add_client(machine, Box::new(move |note| on_note(number, note, &journal, &ready)))
        };
        let producer = |number| {
            let source =
                move |partition, sequence, bytes: &mut [u8]| record::write(number, partition as u32, sequence, bytes);
            add(number, Box::new(Producer::new(config::producer(cell, number), Box::new(source))))
        };
        let producers = (0..cell.workload.producers).map(producer).collect();
        for number in 0..cell.workload.consumers {
            drop(add(number, Box::new(Consumer::new(config::consumer(cell)))));
        }
        drop(ready.acquire_many(cell.workload.producers + cell.workload.consumers).await);
        let request_timeout = cell.settings.duration(Key::ReplicaSocketTimeoutMs);
        Clients { host, journal: journal.clone(), producers, request_timeout }
    }
}

fn on_note(client: u32, note: Note, journal: &Journal, ready: &Semaphore) {
    match note {
        Note::Ready => ready.add_permits(1),
        Note::Settled { partition, first, count, outcome } => {
            let records = Span { producer: client, partition: partition as u32, first, count };
            journal.record(match outcome {
                Outcome::Acked { broker, at } => Event::Acked {
                    records,
                    offset: at.map(|at| at.offset.0),
                    broker: Some(node(broker)),
                    epoch: at.map(|at| at.epoch.0),
                },
                Outcome::Failed(error) => Event::Failed { records, error },
                Outcome::Unknown(error) => Event::Unknown { records, error },
            });
        }
        Note::Consumed { partition, from, batches } => {
            record_read(journal, Reader::Consumer(client), partition as u32, batch::records(&batches, from));
        }
        _ => {}
    }
}

fn record_read<'a>(
    journal: &Journal,
    reader: Reader,
    partition: u32,
    records: impl Iterator<Item = (Offset, &'a [u8])>,
) {
    let events = record::describe(reader, partition, records.map(|(offset, bytes)| (offset.0, bytes)));
    events.into_iter().for_each(|event| journal.record(event));
}

#[async_trait(?Send)]
impl Client for Clients {
    fn send(&self, records: Span) {
        self.producers[records.producer as usize](Input::Records {
            partition: records.partition as usize,
            count: records.count,
        });
    }

    async fn settle(&self) -> Result<()> {
        self.journal.until(|view| view.settled == view.sent).await;
        Ok(())
    }

    async fn write_sentinel(&self, partition: u32, attempt: u64) -> Result<u64> {
        let mut builder = Builder::with_capacity(0);
        record::write(Span::SENTINEL, partition, attempt, builder.add(record::MIN_SIZE));
        let batches = vec![PartitionBatch { partition: partition as usize, batch: builder.finish(None) }];
        let request = Request::Produce(Produce { acks: Acks::All, timeout: self.request_timeout, batches });
        let leader = self.journal.view().partitions[partition as usize].leader.context("there is no leader")?;
        let response = self.host.ask(leader, request).await?;
        let Response::Produced(results) = &response else { bail!("{leader} answered {response:?}") };
        let [Ok(appended)] = results[..] else { bail!("{leader} answered {results:?}") };
        Ok(appended.offset.0)
    }

    async fn read_replica(&self, broker: Node, partition: u32, end: u64) -> Result<()> {
        let (mut offset, end) = (Offset(0), Offset(end));
        while offset < end {
            let positions =
                vec![Position { partition: partition as usize, offset, leader_epoch: None, last_epoch: None }];
            let by = Fetcher::Consumer { rack: None };
            let fetch = Fetch { by, max_wait: self.request_timeout, min_bytes: 1, max_bytes: READ_BYTES, positions };
            let response = self.host.ask(broker, Request::Fetch(fetch)).await?;
            let Response::Fetched(answers) = &response else { bail!("{broker} answered {response:?}") };
            let [Ok(Fetched::Records { batches, .. })] = &answers[..] else { bail!("{broker} answered {answers:?}") };
            let from = offset;
            let records =
                batch::intact(batches).inspect(|batch| offset = batch.header.end()).flat_map(|batch| batch.records());
            let wanted = records.filter(|(at, _)| (from..end).contains(at));
            record_read(&self.journal, Reader::Replica(broker), partition, wanted);
            ensure!(offset > from, "{broker} has no readable batch at offset {from} of partition {partition}");
        }
        Ok(())
    }
}
