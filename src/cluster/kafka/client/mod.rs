//! The workload on Kafka, and the final read. The workload goes through the relays. The sentinels
//! and the final read go straight to one broker, which librdkafka cannot be told to do.

mod command;
mod consumer;
mod librdkafka;
mod producer;
mod stall;

use std::{
    cell::RefCell,
    fs::File,
    rc::Rc,
    sync::{Arc, Mutex, MutexGuard},
};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use futures_util::future::try_join_all;
use kafka_protocol::records::RecordBatchDecoder;

use self::{command::Program, consumer::Consumer, librdkafka::Log, producer::Producer, stall::Watch};
use super::{Kafka, TOPIC, admin::Admin, config, wire::take_batch};
use crate::{
    cluster::{CLIENTS_LOG, COMMAND_LOG, Client, tasks::Tasks},
    history::{Event, Journal, ProblemKind, Reader, Span, record, verifiable::Names},
    node::Node,
    plan::{
        Cell,
        settings::{Key, Side},
    },
};

/// Checks, before anything starts, that this cell's clients can be made.
pub fn check(cell: &Cell) -> Result<()> {
    librdkafka::producer_config(&cell.settings, "")?;
    librdkafka::consumer_config(&cell.settings, "")?;
    let Some([program, ..]) = cell.workload.command.as_deref() else { return Ok(()) };
    ensure!(
        which::which(program).is_ok(),
        "the workload.command of {} cannot be run: there is no program {program:?}\n\
         help: name one on the PATH, or give its path from the current folder; each argument is an item of its own",
        cell.plan
    );
    Ok(())
}

/// Tells which record some bytes are: one of ours, or a value from the user's program.
#[derive(Clone, Default)]
struct Naming(Option<Arc<Mutex<Names>>>);

impl Naming {
    fn by_value() -> Naming {
        Naming(Some(Arc::default()))
    }

    fn names(&self) -> Option<MutexGuard<'_, Names>> {
        self.0.as_ref().map(|names| names.lock().expect("no holder panics"))
    }

    fn describe<'a>(
        &self,
        reader: Reader,
        partition: u32,
        records: impl Iterator<Item = (u64, &'a [u8])>,
    ) -> Vec<Event> {
        match self.names() {
            Some(mut names) => names.describe(reader, partition, records),
            None => record::describe(reader, partition, records),
        }
    }
}

pub struct Clients {
    tasks: Tasks,
    producers: RefCell<Vec<Rc<Producer>>>,
    program: RefCell<Option<Rc<Program>>>,
    naming: Naming,
    admin: Rc<Admin>,
    sentinel_timeout_ms: i32,
    journal: Journal,
}

impl Clients {
    pub(super) async fn start(kafka: &Kafka) -> Result<Clients> {
        let Kafka { cell, nodes, journal, .. } = kafka;
        let settings = &cell.settings;
        let clients = Clients {
            tasks: Tasks::new(journal),
            producers: RefCell::default(),
            program: RefCell::default(),
            naming: cell.workload.command.as_ref().map_or_else(Naming::default, |_| Naming::by_value()),
            admin: nodes.admin.clone(),
            sentinel_timeout_ms: settings.number(Key::ReplicaLagTimeMaxMs).clamp(3000, 30_000) as i32,
            journal: journal.clone(),
        };
        let addresses = cell.cluster.broker_nodes().map(|broker| nodes.addresses.advertised(broker).to_string());
        let watch = Watch {
            journal: journal.clone(),
            samples: kafka.samples.clone(),
            min_isr: settings.number(Key::MinInsyncReplicas),
            bootstrap: addresses.collect::<Vec<_>>().join(","),
            timers: stall::Timers::new(settings),
        };
        let path = kafka.folder.join(CLIENTS_LOG);
        let file = File::options().create(true).append(true).open(&path);
        let file = Arc::new(file.with_context(|| format!("cannot write {}", path.display()))?);
        let log = |client: String| Log { client, path: path.clone(), file: file.clone() };

        let config = librdkafka::consumer_config(settings, &watch.bootstrap)?;
        for id in 0..cell.workload.consumers {
            let name = format!("consumer {id}");
            let (consumer, recording) =
                Consumer::start(id, config.clone(), log(name.clone()), clients.naming.clone(), journal.clone())?;
            clients.tasks.spawn(name.clone(), recording);
            // A consumer may rightly stay with a deposed leader for long, and that costs no ack.
            clients.tasks.spawn(name, watch.clone().over(consumer, false));
        }
        if let Some(words) = &cell.workload.command {
            clients.start_program(kafka, words, watch).await?;
            return Ok(clients);
        }
        let config = librdkafka::producer_config(settings, &watch.bootstrap)?;
        let mut producers = Vec::new();
        for id in 0..cell.workload.producers {
            let (name, size) = (format!("producer {id}"), cell.workload.record_size);
            let producer = Rc::new(Producer::new(id, config.clone(), log(name.clone()), size, journal)?);
            clients.tasks.spawn(name.clone(), producer.clone().record_outcomes(nodes.metadata.clone()));
            clients.tasks.spawn(name, watch.clone().over(producer.clone(), true));
            producers.push(producer);
        }
        try_join_all(producers.iter().map(|producer| producer.connect())).await?;
        clients.producers.replace(producers);
        Ok(clients)
    }

    async fn start_program(&self, kafka: &Kafka, words: &[String], watch: Watch) -> Result<()> {
        let Kafka { cell, nodes, .. } = kafka;
        let file = nodes.data.path().join("producer.properties");
        config::write(&file, &config::side(&cell.settings, Side::JavaProducer))?;
        let variables = [
            ("CHAOS_BOOTSTRAP", watch.bootstrap.clone()),
            ("CHAOS_TOPIC", TOPIC.into()),
            ("CHAOS_KAFKA_CLASSPATH", nodes.blueprint.release.classpath.display().to_string()),
            ("CHAOS_PRODUCER_CONFIG", file.display().to_string()),
        ];
        let (stderr, delivery) = (kafka.folder.join(COMMAND_LOG), cell.settings.duration(Key::DeliveryTimeoutMs));
        let (program, recording) =
            Program::start(words, &variables, stderr, delivery, self.naming.clone(), self.journal.clone())?;
        self.tasks.spawn("workload.command", recording);
        program.await_first_outcome().await?;
        self.tasks.spawn("workload.command", watch.over(program.clone(), true));
        self.program.replace(Some(program));
        Ok(())
    }

    pub async fn close(&self) {
        // Lets the watches see an outage that has just been recorded.
        tokio::task::yield_now().await;
        self.tasks.clear();
        drop((self.producers.take(), self.program.take()));
    }
}

#[async_trait(?Send)]
impl Client for Clients {
    fn send(&self, records: Span) {
        if let Err(error) = self.producers.borrow()[records.producer as usize].send(records) {
            self.journal.problem(ProblemKind::Sick, format!("producer {} failed: {error:#}", records.producer));
        }
    }

    async fn settle(&self) -> Result<()> {
        let program = self.program.borrow().clone();
        if let Some(program) = program {
            return program.stop().await;
        }
        self.journal.until(|_| self.producers.borrow().iter().all(|producer| producer.is_settled())).await;
        Ok(())
    }

    async fn write_sentinel(&self, partition: u32, attempt: u64) -> Result<u64> {
        let leader = self.journal.view().partitions[partition as usize].leader.context("there is no leader")?;
        let mut sentinel = vec![0; record::MIN_SIZE];
        record::write(Span::SENTINEL, partition, attempt, &mut sentinel);
        self.admin.write(leader, partition, sentinel.into(), self.sentinel_timeout_ms).await
    }

    async fn read_replica(&self, broker: Node, partition: u32, end: u64) -> Result<()> {
        let (reader, mut next) = (Reader::Replica(broker), 0);
        while next < end {
            let (mut bytes, from) = (self.admin.read(broker, partition, next).await?, next);
            while let Some((extent, batch)) = take_batch(&mut bytes) {
                let wanted = next.max(extent.first)..end.min(extent.end);
                let events = match RecordBatchDecoder::decode(&mut batch.clone()) {
                    Ok(decoded) => {
                        let records =
                            decoded.records.iter().filter(|it| !it.control && wanted.contains(&(it.offset as u64)));
                        let records = records.map(|it| (it.offset as u64, it.value.as_deref().unwrap_or_default()));
                        self.naming.describe(reader, partition, records)
                    }
                    // No consumer that checks the checksum gets any record of this batch.
                    Err(_) => record::describe(reader, partition, wanted.map(|offset| (offset, &batch[..]))),
                };
                events.into_iter().for_each(|event| self.journal.record(event));
                next = next.max(extent.end);
            }
            ensure!(next > from, "{broker} returned nothing from offset {from}, and its log should reach {end}");
        }
        Ok(())
    }
}
