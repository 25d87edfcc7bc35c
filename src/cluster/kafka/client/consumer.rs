//! One of the workload's consumers: a thread that reads every partition from offset 0.

use std::{
    cell::RefCell,
    rc::Rc,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Result, bail};
use rdkafka::{
    ClientConfig, Message, Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer as _},
};
use tokio::sync::mpsc;

use super::{
    Naming,
    librdkafka::{self, Log},
    stall::{Help, Progress, Watched},
};
use crate::{
    cluster::kafka::TOPIC,
    history::{Event, Journal, Reader},
};

/// The most records that the thread gathers before it reports them.
const GATHER: usize = 10_000;

type Handle = Arc<BaseConsumer<Log>>;

pub struct Consumer {
    log: Log,
    /// The thread replaces it after a fatal error, and takes it away when it ends.
    handle: Arc<Mutex<Option<Handle>>>,
    partitions: RefCell<Vec<Position>>,
}

#[derive(Clone, Copy, Default)]
struct Position {
    next: u64,
    reads: u64,
}

struct Reading {
    reader: Reader,
    config: ClientConfig,
    log: Log,
    naming: Naming,
    /// The offset after the last record read, in each partition.
    next: Vec<i64>,
    handle: Arc<Mutex<Option<Handle>>>,
    events: mpsc::UnboundedSender<Result<Vec<Event>>>,
}

impl Consumer {
    /// The future records what is read. The thread ends when it is dropped.
    pub fn start(
        id: u32,
        config: ClientConfig,
        log: Log,
        naming: Naming,
        journal: Journal,
    ) -> Result<(Rc<Consumer>, impl Future<Output = Result<()>>)> {
        let partitions = journal.view().partitions.len();
        let handle = Arc::<Mutex<_>>::default();
        let (events, mut inbox) = mpsc::unbounded_channel();
        let (reader, next) = (Reader::Consumer(id), vec![0; partitions]);
        let reading = Reading { reader, config, log: log.clone(), naming, next, handle: handle.clone(), events };
        std::thread::Builder::new().name(log.client.clone()).spawn(move || reading.run())?;

        let consumer =
            Rc::new(Consumer { log, handle, partitions: RefCell::new(vec![Position::default(); partitions]) });
        let recorder = consumer.clone();
        let recording = async move {
            while let Some(events) = inbox.recv().await {
                for event in events? {
                    recorder.advance(&event);
                    journal.record(event);
                }
            }
            bail!("its thread died")
        };
        Ok((consumer, recording))
    }

    fn advance(&self, event: &Event) {
        let (partition, next) = match *event {
            Event::Read { offset, records, .. } => (records.partition, offset + records.count),
            Event::Garbled { partition, offset, .. } => (partition, offset + 1),
            _ => return,
        };
        let position = &mut self.partitions.borrow_mut()[partition as usize];
        *position = Position { next, reads: position.reads + 1 };
    }
}

impl Watched for Consumer {
    fn name(&self) -> &str {
        &self.log.client
    }

    fn progress(&self, partition: u32, high_watermark: Option<u64>) -> Progress {
        let Position { next, reads } = self.partitions.borrow()[partition as usize];
        // Being ahead of the leader is work too: its log was cut, and the consumer must go back.
        Progress { done: reads, has_work: high_watermark.is_some_and(|mark| mark != next) }
    }

    fn see(&self) -> String {
        self.log.see()
    }

    fn nudge(&self, help: Help) -> Result<()> {
        if let Some(handle) = &*self.handle.lock().expect("no holder panics") {
            librdkafka::help(handle.client(), help);
        }
        Ok(())
    }
}

impl Reading {
    fn run(mut self) {
        while !self.events.is_closed() {
            if let Err(error) = self.read_until_fatal() {
                let _ = self.events.send(Err(error));
                break;
            }
        }
        self.publish(None);
    }

    /// The old handle is dropped outside the lock, since that can take a while.
    fn publish(&self, handle: Option<Handle>) {
        let old = std::mem::replace(&mut *self.handle.lock().expect("no holder panics"), handle);
        drop(old);
    }

    fn read_until_fatal(&mut self) -> Result<()> {
        let handle: Handle = Arc::new(self.config.create_with_context(self.log.clone())?);
        let mut assignment = TopicPartitionList::new();
        for (partition, &next) in (0..).zip(&self.next) {
            assignment.add_partition_offset(TOPIC, partition, Offset::Offset(next))?;
        }
        handle.assign(&assignment)?;
        self.publish(Some(handle.clone()));
        while !self.events.is_closed() {
            let events = self.gather(&handle);
            if !events.is_empty() {
                let _ = self.events.send(Ok(events));
            }
            if let Some((_, error)) = handle.client().fatal_error() {
                let _ = self.events.send(Ok(vec![Event::ClientReplaced { client: self.log.client.clone(), error }]));
                break;
            }
        }
        Ok(())
    }

    /// Errors are passed over: librdkafka logs them, and tries again by itself.
    fn gather(&mut self, handle: &Handle) -> Vec<Event> {
        let first = handle.poll(Duration::from_millis(50));
        let rest = std::iter::from_fn(|| handle.poll(Duration::ZERO));
        let mut messages: Vec<_> = first.into_iter().chain(rest).take(GATHER).flatten().collect();
        messages.sort_by_key(Message::partition);
        let mut events = Vec::new();
        for read in messages.chunk_by(|a, b| a.partition() == b.partition()) {
            let (partition, last) = (read[0].partition(), &read[read.len() - 1]);
            self.next[partition as usize] = last.offset() + 1;
            let records = read.iter().map(|message| (message.offset() as u64, message.payload().unwrap_or_default()));
            events.extend(self.naming.describe(self.reader, partition as u32, records));
        }
        events
    }
}
