//! The `kafka` target: one KRaft controller and the brokers, as JVMs on loopback, under a workload
//! from librdkafka. Neither side of the experiment is our own code.

mod admin;
mod cache;
mod client;
mod config;
mod disk;
mod java;
mod metadata;
mod nodes;
mod power;
mod records;
mod release;
mod replicas;
mod tail;
mod tool;
mod warm;
mod wire;

use std::{
    cell::RefCell,
    collections::BTreeSet,
    io::Write,
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::{Context, Result};
use async_trait::async_trait;
use sysinfo::System;

use self::{
    client::Clients,
    config::Config,
    java::Tuning,
    nodes::{Blueprint, Nodes},
    release::{Release, Version},
    replicas::Samples,
};
use super::{Client, Cluster, Launch, Offsets, Options, addresses, cores, data::DataFolder, tasks::Tasks};
use crate::{
    action::Action,
    history::Journal,
    node::Node,
    plan::{Cell, Rate, settings::Key},
};

const TOPIC: &str = "chaos";
/// Sixteen bytes in base 64. Runs are kept apart by their ports, so all can share it.
const CLUSTER_ID: &str = "chaos-test-cluster-00A";
/// What a cluster of three brokers may come to hold.
const MEMORY_PER_RUN: u64 = 1200 << 20;

/// Puts this version in the user's cache, ready to start, and returns its folder.
pub fn install(version: &str, progress: &dyn Fn(&str)) -> Result<PathBuf> {
    let release = Release::fetch(version.parse()?, progress)?;
    warm::archive(&release, progress)?;
    (0..=1).try_for_each(|elr| warm::format(&release, elr))?;
    Ok(release.home)
}

/// The version of the release that is unpacked in this folder.
pub fn version_in(home: &Path) -> Result<String> {
    Ok(release::contents(home)?.0.to_string())
}

pub fn prepare(cells: &[&Cell], options: &Options) -> Result<()> {
    let mut needed = BTreeSet::new();
    for cell in cells {
        client::check(cell)?;
        needed.insert((version(cell)?, config::elr(&cell.settings)));
    }
    let find = |(version, elr)| Ok((Release::find(version, options.kafka_home.as_deref())?, elr));
    for (release, elr) in needed.into_iter().map(find).collect::<Result<Vec<_>>>()? {
        warm::archive(&release, &|progress| drop(writeln!(std::io::stderr(), "{progress}")))?;
        warm::format(&release, elr)?;
    }
    Ok(())
}

/// A run keeps about two thirds of a core busy. With more runs than the idle cores can hold, brokers
/// restart slowly and a starved controller fences them.
pub fn default_jobs() -> usize {
    let Ok(mut machine) = System::new() else { return 1 };
    machine.refresh_cpu_usage();
    std::thread::sleep(sysinfo::MINIMUM_CPU_UPDATE_INTERVAL);
    machine.refresh_cpu_usage();
    machine.refresh_memory();
    let idle_cores = cores() as f32 * (1.0 - machine.global_cpu_usage() / 100.0);
    let memory = machine.available_memory().min(machine.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory));
    ((1.5 * idle_cores).round() as usize).min(3 * cores() / 2).min((memory / MEMORY_PER_RUN) as usize).max(1)
}

fn version(cell: &Cell) -> Result<Version> {
    cell.settings.value(Key::KafkaVersion).parse()
}

pub async fn launch(Launch { cell, options, folder, journal, .. }: Launch<'_>) -> Result<Box<dyn Cluster>> {
    let folder = folder.context("a run on Kafka needs a folder for its logs")?;
    let blueprint = Blueprint {
        release: Release::find(version(cell)?, options.kafka_home.as_deref())?,
        shape: cell.cluster,
        config: Config::new(&cell.settings, Tuning::choose(cell.workload.rate == Rate::Max)),
        relays: addresses::need_relays(&cell.steps),
        training: false,
    };
    let nodes = Nodes::launch(blueprint, &journal, &folder, DataFolder::new(options, &folder)?).await?;
    let tasks = Tasks::new(&journal);
    let samples = replicas::watch(&nodes, &journal, &tasks);
    Ok(Box::new(Kafka { clients: RefCell::default(), tasks, samples, nodes, cell: cell.clone(), folder, journal }))
}

/// The fields are dropped in this order: no client may outlast the brokers' hold on their ports.
struct Kafka {
    clients: RefCell<Option<Rc<Clients>>>,
    tasks: Tasks,
    samples: Samples,
    nodes: Nodes,
    cell: Cell,
    folder: PathBuf,
    journal: Journal,
}

#[async_trait(?Send)]
impl Cluster for Kafka {
    async fn apply(&self, action: &Action) -> Result<()> {
        self.nodes.apply(action).await
    }

    async fn probe(&self, broker: Node, partition: u32) -> Result<Offsets> {
        Ok(self.nodes.admin.offsets(broker, &[partition]).await?[0])
    }

    async fn connect(&self) -> Result<Rc<dyn Client>> {
        let clients = Rc::new(Clients::start(self).await?);
        self.clients.replace(Some(clients.clone()));
        Ok(clients)
    }

    async fn shut_down(&self) {
        if let Some(clients) = self.clients.take() {
            clients.close().await;
        }
        self.tasks.clear();
        self.nodes.shut_down().await;
    }
}
