//! Kafka under its own `ProducerPerformance`. One cluster serves every load, so its brokers stay warm.

use std::{
    fs::{self, File},
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};

use crate::{
    CHAOS,
    load::{Idle, Load},
    process::Folder,
};

const TOPIC: &str = "speed";
const REPORT_EVERY_MS: &str = "--reporting-interval=200";

/// Returns the folder of the release.
pub fn install() -> Result<PathBuf> {
    let folder = Folder::new()?;
    folder.once(&[CHAOS, "kafka", "install"], 0)?;
    Ok(folder.read("stdout")?.trim().into())
}

pub struct Kafka {
    pub idle_bytes: u64,
    _cluster: Idle,
    /// Holds each node's properties and its folder.
    data: PathBuf,
    bootstrap: String,
    classpath: String,
}

impl Kafka {
    pub fn start() -> Result<Kafka> {
        let classpath = format!("--class-path={}/libs/*", install()?.display());
        let cluster = Idle::start("kafka")?;
        let runs = fs::read_dir(cluster.folder.path().join("out"))?;
        let data = runs.filter_map(|run| Some(run.ok()?.path().join("data"))).find(|data| data.is_dir());
        let data = data.context("the run has no data folder")?;
        let b1 = java_properties::read(File::open(data.join("b1.properties"))?)?;
        let address = b1.get("listeners").and_then(|listener| listener.strip_prefix("PLAINTEXT://"));
        let bootstrap = format!("--bootstrap-server={}", address.context("b1 has no listener")?);
        let kafka = Kafka { idle_bytes: cluster.resident_bytes()?, _cluster: cluster, data, bootstrap, classpath };
        // Or each load's topic would fill memory for a minute after it was deleted.
        let promptly = "--alter --entity-type=brokers --entity-default --add-config=log.segment.delete.delay.ms=500";
        kafka.admin("ConfigCommand", promptly)?;
        Ok(kafka)
    }

    pub fn acked_per_s(&self, load: &Load) -> Result<f64> {
        // Its own steady-state figure starts at a send and ends at an ack, which counts its backlog against it.
        let printed = self.produce(load, REPORT_EVERY_MS)?;
        let (mut seconds, mut acked, mut readings) = (0.0, 0, Vec::new());
        for line in printed.lines().filter(|line| line.ends_with("max latency.")) {
            let records = number_before(line, "records sent")?;
            seconds += records / number_before(line, "records/sec")?;
            acked += records as u64;
            readings.push((seconds, acked));
        }
        load.steady_rate(&readings)
    }

    /// In whole milliseconds.
    pub fn p99_ms(&self, load: &Load) -> Result<f64> {
        let printed = self.produce(load, &format!("--warmup-records={}", load.warm_up()))?;
        let summary = printed.lines().find(|line| line.contains("steady state records sent"));
        number_before(summary.with_context(|| format!("no steady state in:\n{printed}"))?, "ms 99th")
    }

    fn produce(&self, load: &Load, flag: &str) -> Result<String> {
        let topic = |action: &str| self.admin("TopicCommand", &format!("--topic={TOPIC} {action}"));
        topic(&format!(
            "--create --partitions={} --replication-factor=3 --config=min.insync.replicas=2",
            load.partitions
        ))?;
        let folder = Folder::new()?;
        // With --record-size it would draw every byte at random, which costs more than sending it.
        folder.write("payload", "x".repeat(load.record_bytes as usize))?;
        folder.write("producer", load.producer_settings().map(|(name, value)| format!("{name}={value}\n")).concat())?;
        let (records, rate) = (load.records, load.rate.map_or(-1, u64::cast_signed));
        let arguments = format!(
            "--topic={TOPIC} --num-records={records} --throughput={rate} --payload-file=payload --command-config=producer {flag}"
        );
        let produced =
            self.java(&folder, "-Xmx512M -XX:+UseG1GC org.apache.kafka.tools.ProducerPerformance", &arguments);
        topic("--delete")?;
        self.await_deletion()?;
        produced?;
        let printed = folder.read("stdout")?;
        ensure!(printed.contains(&format!("{records} records sent")), "some sends failed{}", folder.last_words());
        Ok(printed)
    }

    fn await_deletion(&self) -> Result<()> {
        let began = Instant::now();
        for broker in ["b1", "b2", "b3"] {
            let is_topic = |entry: fs::DirEntry| entry.file_name().to_string_lossy().starts_with(TOPIC);
            while fs::read_dir(self.data.join(broker))?.flatten().any(is_topic) {
                ensure!(began.elapsed() < Duration::from_secs(120), "{broker} does not delete the topic");
                thread::sleep(Duration::from_millis(50));
            }
        }
        Ok(())
    }

    fn admin(&self, tool: &str, arguments: &str) -> Result<()> {
        self.java(&Folder::new()?, &format!("-XX:TieredStopAtLevel=1 org.apache.kafka.tools.{tool}"), arguments)
    }

    fn java(&self, folder: &Folder, flags_and_class: &str, arguments: &str) -> Result<()> {
        let mut words = vec!["java", "-XX:-UsePerfData", &self.classpath];
        words.extend(flags_and_class.split(' ').chain([&*self.bootstrap]).chain(arguments.split(' ')));
        folder.once(&words, 0).map(drop)
    }
}

fn number_before(line: &str, label: &str) -> Result<f64> {
    let word = line.split_once(label).and_then(|(before, _)| before.split_whitespace().next_back());
    word.and_then(|word| word.parse().ok()).with_context(|| format!("no number before {label:?} in {line:?}"))
}
