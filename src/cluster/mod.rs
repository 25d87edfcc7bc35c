//! The targets, behind two traits. The runner never asks which target it runs on.
//!
//! A target reports what it sees by recording events in the run's [`Journal`]: the controller's
//! view, samples of the replicas, each send's outcome, each read, and any unplanned death.

pub mod addresses;
pub mod data;
pub mod group;
#[cfg_attr(not(feature = "kafka"), path = "kafka/absent.rs")]
pub mod kafka;
pub mod local;
pub mod ours;
pub mod port;
pub mod process;
pub mod reaper;
mod relay;
mod sim;
pub mod tasks;

use std::{
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::Result;
use async_trait::async_trait;

use crate::{
    action::Action,
    history::{Journal, Span},
    node::Node,
    plan::{Cell, Shape, Target},
};

/// A running cluster. Its futures may be dropped at any `await`: the runner bounds every call.
#[async_trait(?Send)]
pub trait Cluster {
    /// Carries out an action that the runner has just recorded.
    ///
    /// The runner names only nodes in a state that suits the action: `Start` gets nodes that are
    /// down, `Pause` and `Stop` running ones, `Resume` paused ones, `Kill` any that are not down.
    /// The disk faults get any node, and kill it first if need be.
    /// `Stop` and the killing actions return once the processes are gone. `Start` returns once a
    /// broker is spawned, or the controller answers. `Set` and `Elect` return once the journal
    /// shows the changes that they caused.
    async fn apply(&self, action: &Action) -> Result<()>;

    /// Asks a broker about its replica, without crossing a faulted link.
    async fn probe(&self, broker: Node, partition: u32) -> Result<Offsets>;

    /// Starts the workload's producers and consumers, and returns once they are ready.
    async fn connect(&self) -> Result<Rc<dyn Client>>;

    /// Ends every client, process and task. Whichever failed is recorded as a problem.
    async fn shut_down(&self);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Offsets {
    pub log_end: u64,
    pub high_watermark: u64,
}

/// The workload's clients. Consumers run by themselves, and record what they read.
#[async_trait(?Send)]
pub trait Client {
    /// Hands records to their producer, which later records exactly one outcome for each.
    /// Each producer's sequence numbers in a partition count up from 0 without a gap.
    fn send(&self, records: Span);

    /// Nothing more will be sent. Returns once every send has its outcome.
    async fn settle(&self) -> Result<()>;

    /// Writes the sentinel numbered `attempt` with `acks=all`, and returns its offset.
    /// Neither its send nor its outcome is recorded.
    async fn write_sentinel(&self, partition: u32, attempt: u64) -> Result<u64>;

    /// Records a fresh read of one replica, from offset 0 to just before `end`.
    async fn read_replica(&self, broker: Node, partition: u32, end: u64) -> Result<()>;
}

/// The choices that all runs of one command share.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub broker_bin: Option<PathBuf>,
    pub kafka_home: Option<PathBuf>,
    /// Keep the nodes' data in the run's folder, instead of a scratch folder that is removed.
    pub keep_data: bool,
    pub trace: bool,
}

/// What one run launches.
pub struct Launch<'a> {
    pub cell: &'a Cell,
    pub options: &'a Options,
    pub seed: u64,
    /// The run's own folder, for the nodes' logs. Only a simulated run can do without.
    pub folder: Option<PathBuf>,
    pub journal: Journal,
}

/// The version in `--kafka-home`, if one of these targets would use it.
pub fn users_kafka_version(targets: &[Target], home: Option<&Path>) -> Result<Option<String>> {
    home.filter(|_| targets.contains(&Target::Kafka)).map(kafka::version_in).transpose()
}

/// Checks, before anything starts, that this machine has what these cells need.
pub fn prepare(cells: &[&Cell], options: &Options) -> Result<()> {
    let on_kafka: Vec<&Cell> = cells.iter().copied().filter(|cell| cell.target == Target::Kafka).collect();
    if !on_kafka.is_empty() {
        kafka::prepare(&on_kafka, options)?;
    }
    local::prepare(options)
}

/// How many runs on this target the machine can hold at once without disturbing their timers.
pub fn default_jobs(target: Target) -> usize {
    match target {
        Target::Local => 6 * cores(),
        Target::Kafka => kafka::default_jobs(),
        Target::Sim => cores(),
    }
}

/// How many of those runs this cell counts for. A larger Kafka starts more JVMs at once, and each has more peers.
pub fn weight(cell: &Cell) -> usize {
    match cell.target {
        Target::Kafka => cell.cluster.nodes().count().pow(2).div_ceil(Shape::default().nodes().count().pow(2)),
        Target::Local | Target::Sim => 1,
    }
}

/// Whether a target may write a file or folder of this name in a run's folder.
pub fn writes(name: &str) -> bool {
    let is_node_log = name.strip_suffix(".log").is_some_and(|node| node.parse::<Node>().is_ok());
    is_node_log || [data::DATA_FOLDER, CLIENTS_LOG, COMMAND_LOG].contains(&name)
}

const CLIENTS_LOG: &str = "clients.log";
const COMMAND_LOG: &str = "command.log";

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The files that chaos itself holds open for one run of this cell, with some to spare. A long cut takes more,
/// since a relay holds each connection that is opened meanwhile; if it runs out, the run is inconclusive.
pub fn open_files(cell: &Cell) -> usize {
    let per_connection = match cell.target {
        Target::Sim => return 1,
        Target::Local => 1,
        // librdkafka adds a pipe to each socket.
        Target::Kafka => 4,
    };
    let nodes = usize::from(cell.cluster.brokers) + 1;
    // The ending has a producer and a reader of its own.
    let connections = (cell.workload.producers + cell.workload.consumers + 2) as usize * nodes;
    let relayed = if addresses::need_relays(&cell.steps) { 2 * (connections + 3 * nodes * nodes) } else { 0 };
    8 * (nodes + 1) + per_connection * connections + relayed
}

/// Whether this cell takes all the machine has, so that it would disturb the timers of any other run.
pub fn runs_alone(cell: &Cell) -> bool {
    cell.target != Target::Sim && cell.workload.rate == crate::plan::Rate::Max
}

/// The single-threaded runtime that a run on this target needs, inside a `LocalSet`.
pub fn runtime(target: Target) -> std::io::Result<tokio::runtime::Runtime> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    match target {
        Target::Sim => builder.enable_time().start_paused(true),
        Target::Local | Target::Kafka => builder.enable_all(),
    }
    .build()
}

/// Returns once every broker is unfenced, each ISR is full, each first replica leads, and every
/// replica knows it. If the future is dropped or fails, it leaves nothing running.
pub async fn launch(launch: Launch<'_>) -> Result<Box<dyn Cluster>> {
    match launch.cell.target {
        Target::Kafka => kafka::launch(launch).await,
        Target::Local => local::launch(launch).await,
        Target::Sim => sim::launch(launch).await,
    }
}
