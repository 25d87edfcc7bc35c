//! A healthy cluster under chaos's own workload. The same plan runs on both targets.

use std::{fmt, path::Path, process::Command, thread, time::Duration};

use anyhow::{Context, Result, ensure};
use chaos::{
    audit::Auditor,
    history::{Event, Saved},
    report::Report,
};
use nix::sys::signal::Signal;

use crate::{
    CHAOS,
    memory::Peaks,
    process::{Folder, Running},
};

const SAMPLE_EVERY: Duration = Duration::from_millis(50);

/// Kafka's own timeouts, so that nobody is fenced for being busy.
const CLUSTER: &str = "replication.factor: 3, min.insync.replicas: 2, broker.session.timeout.ms: 9000, \
                       replica.lag.time.max.ms: 30000, replica.socket.timeout.ms: 30000";

#[derive(Clone, Copy)]
pub struct Load {
    pub record_bytes: u64,
    pub batch_bytes: u64,
    pub partitions: u32,
    pub linger_ms: u32,
    /// Records a second, or as many as the cluster takes.
    pub rate: Option<u64>,
    pub records: u64,
}

/// What a run did once it was warm.
pub struct Steady {
    pub acked_per_s: f64,
    pub p99_ms: f64,
    /// The nodes' peak, over the whole run.
    pub resident_bytes: u64,
}

impl Load {
    /// The records that count for nothing.
    pub fn warm_up(&self) -> u64 {
        self.records / 2
    }

    /// For every producer: ours, librdkafka and Java's.
    pub fn producer_settings(&self) -> [(&str, String); 7] {
        [
            ("acks", "all".into()),
            ("enable.idempotence", "true".into()),
            ("max.in.flight.requests.per.connection", "5".into()),
            ("batch.size", self.batch_bytes.to_string()),
            ("linger.ms", self.linger_ms.to_string()),
            ("request.timeout.ms", "30000".into()),
            ("delivery.timeout.ms", "120000".into()),
        ]
    }

    pub fn run(&self, target: &str) -> Result<Steady> {
        let Load { record_bytes, partitions, records, .. } = self;
        let rate = self.rate.map_or("max".into(), |rate| rate.to_string());
        let producer = self.producer_settings().map(|(name, value)| format!("{name}: {value}")).join(", ");
        let plan = format!(
            "cluster: {{partitions: {partitions}}}\n\
             workload: {{producers: 1, consumers: 0, rate: {rate}, record_size: {record_bytes}, records: {records}}}\n\
             settings: {{{CLUSTER}, {producer}}}\n\
             steps: [wait: {{acked: {records}, timeout: 10m}}]\n"
        );
        eprintln!("{:.0} {self}: our workload on {target}", jiff::Timestamp::now());
        let folder = Folder::new()?;
        let mut chaos = Running(chaos_run(&folder, &plan, target)?.spawn()?, Signal::SIGTERM);
        let mut peaks = Peaks::of_children(chaos.0.id());
        while chaos.0.try_wait()?.is_none() {
            peaks.sample()?;
            thread::sleep(SAMPLE_EVERY);
        }
        ensure!(chaos.0.wait()?.success(), "the run on {target} did not pass{}", folder.last_words());
        let report = Report::load(&folder.path().join("out"))?;
        let (acked_per_s, p99_ms) = self.steady(report.runs[0].saved_at.as_ref().context("it saved no history")?)?;
        Ok(Steady { acked_per_s, p99_ms, resident_bytes: peaks.sum()? })
    }

    /// The rate of the acks that follow the warm-up, and the p99 of the sends that do.
    fn steady(&self, history: &Path) -> Result<(f64, f64)> {
        let mut history = Saved::open(history)?;
        let mut auditor = Auditor::new(history.header.clone());
        let (mut sent, mut acked, mut acks) = (0, 0, Vec::new());
        while let Some(entry) = history.next_entry()? {
            match &entry.event {
                Event::Sent(records) => sent += records.count,
                Event::Acked { records, .. } => {
                    acked += records.count;
                    acks.push((entry.us as f64 / 1e6, acked));
                }
                _ => continue,
            }
            // The auditor times only the acks whose sends it has seen.
            if sent > self.warm_up() {
                auditor.observe(&entry);
            }
        }
        Ok((self.steady_rate(&acks)?, auditor.finish().latency_ms.p99.context("no ack was timed")?))
    }

    /// Records a second in the fastest stretch after the warm-up that holds a quarter of all the records,
    /// from readings of the seconds gone by and the records acked by then.
    pub fn steady_rate(&self, readings: &[(f64, u64)]) -> Result<f64> {
        let first_with = |records| readings.partition_point(|&(_, acked)| acked < records);
        let rate_from = |&(began, before): &(f64, u64)| {
            let (ended, after) = readings.get(first_with(before + self.records / 4))?;
            Some((after - before) as f64 / (ended - began))
        };
        let rates = readings[first_with(self.warm_up())..].iter().filter_map(rate_from);
        rates.max_by(f64::total_cmp).context("the run was too short to measure")
    }
}

impl fmt::Display for Load {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let partitions = chaos::report::text::plural(self.partitions as usize, "partition");
        write!(f, "{} B, {} KB, {partitions}", self.record_bytes, self.batch_bytes >> 10)
    }
}

/// A cluster that has acked one record, and stays up until this is dropped.
pub struct Idle {
    chaos: Running,
    pub folder: Folder,
}

impl Idle {
    pub fn start(target: &str) -> Result<Idle> {
        let plan = format!(
            "workload: {{producers: 1, consumers: 0, records: 1}}\nsettings: {{{CLUSTER}}}\n\
             steps: [wait: {{acked: 1}}, sleep: 1h]\n"
        );
        let folder = Folder::new()?;
        let mut command = chaos_run(&folder, &plan, target)?;
        let mut chaos = Running(command.args(["--trace", "--keep-data"]).spawn()?, Signal::SIGTERM);
        while !folder.read("stdout")?.contains("-- step 2") {
            ensure!(chaos.0.try_wait()?.is_none(), "{target} did not start{}", folder.last_words());
            thread::sleep(SAMPLE_EVERY);
        }
        Ok(Idle { chaos, folder })
    }

    pub fn resident_bytes(&self) -> Result<u64> {
        let mut peaks = Peaks::of_children(self.chaos.0.id());
        peaks.sample()?;
        peaks.sum()
    }
}

fn chaos_run(folder: &Folder, plan: &str, target: &str) -> Result<Command> {
    folder.write("load.yaml", plan)?;
    let mut command = folder.command(CHAOS)?;
    command.args(["run", "load.yaml", "--target", target, "--out", "out"]);
    // With this set, Kafka gets its usual collector and compiler as well, whatever the rate.
    command.env("KAFKA_HEAP_OPTS", "-Xmx1G -Xms1G");
    Ok(command)
}
