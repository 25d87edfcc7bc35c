//! Reads what each partition kept. A read counts only if its sentinel was the last record of the log,
//! every reader got as far, and one leader led in one epoch throughout. Otherwise it is made again.

use std::{cell::RefCell, time::Duration};

use anyhow::{Context, Result, ensure};
use futures_util::future::{join_all, try_join_all};
use tokio::time::{sleep, timeout};

use super::{Outcome, stage::Stage, stuck};
use crate::{
    cluster::Client,
    history::{Event, View},
    node::Node,
};

/// The slowest final read that is not stuck, in bytes a second.
const SLOWEST_READ: f64 = 1e6;

/// With `whole_isr` it reads every replica; without, those that are in sync.
pub async fn read(stage: &Stage<'_>, client: &dyn Client, whole_isr: bool) -> Outcome {
    let mut partitions: Vec<_> = (0..stage.cell.cluster.partitions)
        .map(|partition| FinalRead {
            stage,
            client,
            partition,
            whole_isr,
            attempts: 0,
            at: RefCell::default(),
            reading: None,
        })
        .collect();
    let bytes = stage.journal.view().settled as f64 * stage.cell.workload.record_size as f64;
    let limit = 2 * stage.patience() + Duration::from_secs_f64(bytes / SLOWEST_READ);
    let rounds = async {
        // A record can land in one partition, and be consumed, while another is still being read.
        while partitions.iter().any(|read| read.reading.is_none()) {
            join_all(partitions.iter_mut().map(FinalRead::complete)).await;
            join_all(partitions.iter_mut().map(FinalRead::confirm)).await;
        }
    };
    if timeout(limit, rounds).await.is_err() {
        let FinalRead { partition, at, .. } =
            partitions.iter().find(|read| read.reading.is_none()).unwrap_or(&partitions[0]);
        return Err(stuck(format!("partition {partition} had no final read after {limit:?}: {}", at.borrow())));
    }
    for FinalRead { partition, reading, .. } in partitions {
        let Reading { leader, replicas, end, .. } = reading.expect("the rounds end only when every partition has one");
        stage.journal.record(Event::FinalReadEnded { partition, leader, replicas, end });
    }
    Ok(())
}

struct FinalRead<'a> {
    stage: &'a Stage<'a>,
    client: &'a dyn Client,
    partition: u32,
    whole_isr: bool,
    attempts: u64,
    /// What it is waiting for, or what last went wrong.
    at: RefCell<String>,
    reading: Option<Reading>,
}

struct Reading {
    leader: Node,
    epoch: u32,
    replicas: Vec<Node>,
    end: u64,
}

impl FinalRead<'_> {
    async fn complete(&mut self) {
        let (journal, partition) = (self.stage.journal, self.partition);
        while self.reading.is_none() {
            self.at.replace("it had no leader with a full ISR".into());
            journal.until_cluster(|view| self.begin(view).is_some()).await;
            let mut reading = self.begin(&journal.view()).expect("that was the condition");
            let (epoch, replicas) = (reading.epoch, reading.replicas.clone());
            let upset =
                |view: &View| view.partitions[partition as usize].epoch != epoch || !view.in_sync(partition, &replicas);
            self.attempts += 1;
            let result = tokio::select! {
                biased;
                () = journal.until_cluster(upset) => continue,
                result = self.attempt(&mut reading) => result,
            };
            match result {
                Ok(()) => self.reading = Some(reading),
                Err(error) => {
                    self.at.replace(format!("{error:#}"));
                    sleep(self.stage.limits.poll).await;
                }
            }
        }
    }

    fn begin(&self, view: &View) -> Option<Reading> {
        let state = &view.partitions[self.partition as usize];
        let replicas = if self.whole_isr { &state.replicas } else { &state.isr };
        let leader = view.serving_leader(self.partition).filter(|_| view.in_sync(self.partition, replicas))?;
        Some(Reading { leader, epoch: state.epoch, replicas: replicas.clone(), end: 0 })
    }

    async fn attempt(&self, reading: &mut Reading) -> Result<()> {
        let (journal, partition, sentinel) = (self.stage.journal, self.partition, self.attempts - 1);
        self.at.replace("its sentinel was not acknowledged".into());
        let written = self.client.write_sentinel(partition, sentinel).await;
        reading.end = written.context("its sentinel was not acknowledged")? + 1;
        self.is_last(reading).await?;
        for &broker in &reading.replicas {
            self.at.replace(format!("the high watermark of {broker} did not reach the sentinel"));
            while self.stage.cluster.probe(broker, partition).await?.high_watermark < reading.end {
                sleep(self.stage.limits.poll).await;
            }
        }
        for consumer in 0..self.stage.cell.workload.consumers {
            self.at.replace(format!("consumer {consumer} did not read the sentinel"));
            journal.until(|view| view.sentinel_read(partition, consumer) >= Some(sentinel)).await;
        }
        self.at.replace("its replicas were still being read".into());
        journal.record(Event::FinalReadBegan { partition });
        try_join_all(reading.replicas.iter().map(|&broker| self.client.read_replica(broker, partition, reading.end)))
            .await?;
        Ok(())
    }

    /// A request that its client has given up on, or never waits for, can land after the sentinel.
    async fn is_last(&self, reading: &Reading) -> Result<()> {
        let log_end = self.stage.cluster.probe(reading.leader, self.partition).await?.log_end;
        ensure!(
            log_end == reading.end,
            "the log of {} ended at {log_end}, and its sentinel at {}",
            reading.leader,
            reading.end
        );
        Ok(())
    }

    /// Drops a reading that is out of date.
    async fn confirm(&mut self) {
        let Some(reading) = self.reading.take() else { return };
        self.at.replace("its leader or its log kept changing".into());
        let is_last = self.is_last(&reading).await.is_ok();
        let epoch = self.stage.journal.view().partitions[self.partition as usize].epoch;
        self.reading = (is_last && epoch == reading.epoch).then_some(reading);
    }
}
