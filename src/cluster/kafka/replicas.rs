//! Watches the brokers' own copies, so that a report can draw them and a finding can cite them.
//! A broker that does not answer is not sampled: no verdict rests on any of this.

use std::{cell::RefCell, collections::BTreeMap, path::PathBuf, rc::Rc, time::Duration};

use anyhow::Result;
use tokio::time::{sleep, timeout};

use super::{TOPIC, admin::Admin, disk, nodes::Nodes, tail::Tail};
use crate::{
    cluster::{Offsets, tasks::Tasks},
    history::{Event, Journal},
    node::Node,
};

const SAMPLE_EVERY: Duration = Duration::from_millis(200);
const READ_FILES_EVERY: Duration = Duration::from_millis(25);

/// The latest sample of each replica, by broker and partition.
pub type Samples = Rc<RefCell<BTreeMap<(Node, u32), Offsets>>>;

pub fn watch(nodes: &Nodes, journal: &Journal, tasks: &Tasks) -> Samples {
    let samples = Samples::default();
    for broker in nodes.blueprint.shape.broker_nodes() {
        let partitions = nodes.partitions_of(broker);
        if !partitions.is_empty() {
            let sampling = sample(broker, partitions, nodes.admin.clone(), journal.clone(), samples.clone());
            tasks.spawn(format!("sampling {broker}"), sampling);
            let log = Tail::new(nodes.processes.log(broker));
            tasks.spawn(
                format!("reading {broker}'s files"),
                read_files(broker, nodes.data.of(broker), log, journal.clone()),
            );
        }
    }
    samples
}

async fn sample(
    broker: Node,
    partitions: Vec<u32>,
    admin: Rc<Admin>,
    journal: Journal,
    samples: Samples,
) -> Result<()> {
    loop {
        if let Ok(Ok(sampled)) = timeout(5 * SAMPLE_EVERY, admin.offsets(broker, &partitions)).await {
            for (&partition, offsets) in partitions.iter().zip(sampled) {
                if samples.borrow_mut().insert((broker, partition), offsets) != Some(offsets) {
                    let Offsets { log_end, high_watermark } = offsets;
                    journal.record(Event::Replica { broker, partition, log_end, high_watermark });
                }
            }
        }
        sleep(SAMPLE_EVERY).await;
    }
}

/// A new leader notes where its epoch begins in a file, and a follower logs each truncation.
async fn read_files(broker: Node, data: PathBuf, mut log: Tail, journal: Journal) -> Result<()> {
    let mut noted_epochs = BTreeMap::new();
    loop {
        let unnoted: Vec<(u32, u32)> = (journal.view().partitions.iter())
            .filter(|state| state.leader == Some(broker) && noted_epochs.get(&state.partition) != Some(&state.epoch))
            .map(|state| (state.partition, state.epoch))
            .collect();
        for (partition, epoch) in unnoted {
            if let Some(log_end) = disk::epoch_start(&data, partition, epoch)? {
                noted_epochs.insert(partition, epoch);
                journal.record(Event::TookLead { broker, partition, epoch, log_end });
            }
        }
        for (partition, to) in log.lines()?.lines().filter_map(truncation) {
            journal.record(Event::Truncated { broker, partition, to });
        }
        sleep(READ_FILES_EVERY).await;
    }
}

fn truncation(line: &str) -> Option<(u32, u64)> {
    let (source, offset) = line.split_once("] Truncating to offset ")?;
    let (partition, _) = source.split_once(&format!("Log partition={TOPIC}-"))?.1.split_once(',')?;
    Some((partition.parse().ok()?, offset.trim().parse().ok()?))
}
