//! One of the workload's producers. Each record gets exactly one outcome, and it is "failed" only
//! if no attempt can have been appended.

use std::{
    cell::RefCell,
    rc::Rc,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::Result;
use rdkafka::{
    ClientConfig, ClientContext, Message,
    bindings::{rd_kafka_message_broker_id, rd_kafka_message_status, rd_kafka_msg_status_t},
    config::RDKafkaLogLevel,
    error::{KafkaError, RDKafkaErrorCode},
    message::DeliveryResult,
    producer::{BaseRecord, Producer as _, ProducerContext, PurgeConfig, ThreadedProducer},
};
use tokio::sync::Notify;

use super::{
    librdkafka::{self, Log},
    stall::{Help, Progress, Watched},
};
use crate::{
    cluster::kafka::{TOPIC, metadata::Metadata},
    history::{Event, Journal, Span, record},
    node::Node,
};

type Handle = ThreadedProducer<Reports>;

pub struct Producer {
    config: ClientConfig,
    reports: Reports,
    /// The last is in use. The others hit a fatal error, and still owe outcomes.
    handles: RefCell<Vec<Handle>>,
    has_offsets: bool,
    payload: RefCell<Vec<u8>>,
    partitions: RefCell<Vec<Tally>>,
    journal: Journal,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    pending: u64,
    acked: u64,
}

impl Producer {
    pub fn new(id: u32, config: ClientConfig, log: Log, record_size: usize, journal: &Journal) -> Result<Producer> {
        let reports = Reports { producer: id, log, inbox: Arc::default() };
        Ok(Producer {
            handles: RefCell::new(vec![config.create_with_context(reports.clone())?]),
            has_offsets: config.get("acks") != Some("0"),
            payload: RefCell::new(vec![0; record_size]),
            partitions: RefCell::new(vec![Tally::default(); journal.view().partitions.len()]),
            journal: journal.clone(),
            config,
            reports,
        })
    }

    /// Returns once it knows the leaders, so that the first send is like any other.
    #[expect(clippy::disallowed_methods, reason = "no simulated run comes here")]
    pub async fn connect(&self) -> Result<()> {
        let handle = self.current();
        // The first answer names the brokers. The second sets off the request for a producer id,
        // which would otherwise wait for a timer.
        let connect = move || {
            (0..2).try_for_each(|_| handle.client().fetch_metadata(Some(TOPIC), Duration::from_secs(10)).map(drop))
        };
        Ok(tokio::task::spawn_blocking(connect).await??)
    }

    fn current(&self) -> Handle {
        self.handles.borrow().last().expect("there is always one").clone()
    }

    pub fn send(&self, records: Span) -> Result<()> {
        self.partitions.borrow_mut()[records.partition as usize].pending += records.count;
        let (mut handle, mut payload) = (self.current(), self.payload.borrow_mut());
        for sequence in records.first..records.end() {
            record::write(records.producer, records.partition, sequence, &mut payload);
            let offer = |handle: &Handle| {
                let record = BaseRecord::<(), _, _>::with_opaque_to(TOPIC, sequence as usize);
                let sent = handle.send(record.partition(records.partition as i32).payload(&payload[..]));
                sent.err().map(|(error, _)| code(&error))
            };
            let mut refusal = offer(&handle);
            if refusal == Some(RDKafkaErrorCode::Fatal) {
                self.replace_if_dead()?;
                handle = self.current();
                refusal = offer(&handle);
            }
            if let Some(error) = refusal {
                self.reports.inbox.push(Span { first: sequence, count: 1, ..records }, Outcome::NeverQueued(error));
            }
        }
        Ok(())
    }

    /// After acked writes are lost, the broker finds an idempotent producer out of order, which
    /// librdkafka takes as fatal.
    fn replace_if_dead(&self) -> Result<()> {
        let handle = self.current();
        if let Some((_, error)) = handle.client().fatal_error() {
            self.journal.record(Event::ClientReplaced { client: self.name().into(), error });
            purge(&handle);
            self.handles.borrow_mut().push(self.config.create_with_context(self.reports.clone())?);
        }
        let mut handles = self.handles.borrow_mut();
        let retired = handles.len() - 1;
        handles.extract_if(..retired, |handle| handle.in_flight_count() == 0).for_each(librdkafka::discard);
        Ok(())
    }

    pub fn is_settled(&self) -> bool {
        self.partitions.borrow().iter().all(|tally| tally.pending == 0)
    }

    pub async fn record_outcomes(self: Rc<Self>, metadata: Rc<Metadata>) -> Result<()> {
        loop {
            for (records, outcome) in self.reports.inbox.take().await {
                let event = self.describe(records, outcome, &metadata)?;
                let mut partitions = self.partitions.borrow_mut();
                let tally = &mut partitions[records.partition as usize];
                tally.pending -= records.count;
                tally.acked += if matches!(event, Event::Acked { .. }) { records.count } else { 0 };
                self.journal.record(event);
            }
        }
    }

    fn describe(&self, records: Span, outcome: Outcome, metadata: &Metadata) -> Result<Event> {
        Ok(match outcome {
            Outcome::Acked { offset, broker } => {
                Event::Acked { records, offset: offset.filter(|_| self.has_offsets), broker, epoch: None }
            }
            Outcome::NeverQueued(error) => Event::Failed { records, error: error.to_string() },
            Outcome::GivenUp { error, never_persisted } => {
                // librdkafka also says "not persisted" of an attempt that a leader appended just
                // before it was deposed. Its word holds only where the leader has never changed.
                metadata.catch_up()?;
                let same_leader = self.journal.view().partitions[records.partition as usize].epoch == 0;
                use RDKafkaErrorCode::{MessageSizeTooLarge, MessageTimedOut, NotEnoughReplicas};
                let refused = matches!(error, NotEnoughReplicas | MessageTimedOut | MessageSizeTooLarge);
                let error = error.to_string();
                if never_persisted && same_leader && refused {
                    Event::Failed { records, error }
                } else {
                    Event::Unknown { records, error }
                }
            }
        })
    }
}

impl Watched for Producer {
    fn name(&self) -> &str {
        &self.reports.log.client
    }

    fn progress(&self, partition: u32, _: Option<u64>) -> Progress {
        let Tally { pending, acked } = self.partitions.borrow()[partition as usize];
        Progress { done: acked, has_work: pending > 0 }
    }

    fn see(&self) -> String {
        self.reports.log.see()
    }

    fn nudge(&self, help: Help) -> Result<()> {
        self.replace_if_dead()?;
        librdkafka::help(self.current().client(), help);
        Ok(())
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        // Purged now, since the brokers' ports may soon belong to another run.
        for handle in self.handles.take() {
            purge(&handle);
            librdkafka::discard(handle);
        }
    }
}

fn purge(handle: &Handle) {
    handle.purge(PurgeConfig::default().queue().inflight().non_blocking());
}

fn code(error: &KafkaError) -> RDKafkaErrorCode {
    error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Unknown)
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    /// With the offset of the span's first record.
    Acked {
        offset: Option<u64>,
        broker: Option<Node>,
    },
    NeverQueued(RDKafkaErrorCode),
    GivenUp {
        error: RDKafkaErrorCode,
        never_persisted: bool,
    },
}

/// Outcomes on their way from librdkafka's thread to the run's, joined into spans.
#[derive(Default)]
struct Inbox {
    spans: Mutex<Vec<(Span, Outcome)>>,
    filled: Notify,
}

impl Inbox {
    fn push(&self, record: Span, outcome: Outcome) {
        let mut spans = self.spans.lock().expect("no holder panics");
        if let Some((span, first)) = spans.last_mut() {
            let next = match *first {
                Outcome::Acked { offset, broker } => {
                    Outcome::Acked { offset: offset.map(|it| it + span.count), broker }
                }
                same => same,
            };
            if (span.partition, span.end(), next) == (record.partition, record.first, outcome) {
                span.count += 1;
                return;
            }
        }
        spans.push((record, outcome));
        self.filled.notify_one();
    }

    async fn take(&self) -> Vec<(Span, Outcome)> {
        self.filled.notified().await;
        std::mem::take(&mut self.spans.lock().expect("no holder panics"))
    }
}

#[derive(Clone)]
struct Reports {
    producer: u32,
    log: Log,
    inbox: Arc<Inbox>,
}

impl ClientContext for Reports {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.log.log(level, facility, message);
    }

    fn error(&self, _: KafkaError, _: &str) {}
}

impl ProducerContext for Reports {
    /// The record's sequence number.
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, sequence: usize) {
        let (Ok(message) | Err((_, message))) = result;
        // SAFETY: the message is borrowed for the whole of this call.
        let (broker, status) =
            unsafe { (rd_kafka_message_broker_id(message.ptr()), rd_kafka_message_status(message.ptr())) };
        let outcome = match result {
            Ok(_) => Outcome::Acked {
                offset: message.offset().try_into().ok(),
                broker: broker.try_into().ok().map(Node::new),
            },
            Err((error, _)) => Outcome::GivenUp {
                error: code(error),
                never_persisted: status == rd_kafka_msg_status_t::RD_KAFKA_MSG_STATUS_NOT_PERSISTED,
            },
        };
        let partition = message.partition() as u32;
        self.inbox.push(Span { producer: self.producer, partition, first: sequence as u64, count: 1 }, outcome);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outcomes_join_only_while_sequence_offset_and_broker_run_on() {
        let inbox = Inbox::default();
        for (first, offset, broker) in [(0, 10, 1), (1, 11, 1), (2, 13, 1), (3, 14, 2), (5, 15, 2), (6, 16, 2)] {
            let outcome = Outcome::Acked { offset: Some(offset), broker: Some(Node::new(broker)) };
            inbox.push(Span { producer: 0, partition: 0, first, count: 1 }, outcome);
        }
        let spans: Vec<_> = inbox.spans.lock().unwrap().iter().map(|(span, _)| (span.first, span.count)).collect();
        assert_eq!(spans, [(0, 2), (2, 1), (3, 1), (5, 2)]);
    }
}
