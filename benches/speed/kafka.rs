//! Kafka under its own `ProducerPerformance`. One cluster and one client JVM serve every load, and so stay warm.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Write},
    path::PathBuf,
    process::Stdio,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use nix::sys::signal::Signal;

use crate::{
    CHAOS,
    load::{Idle, Load},
    process::{Folder, Running},
};

const TOPIC: &str = "speed";
const CLIENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/speed/Producer.java");
const JAVA: [&str; 2] = ["java", "-XX:-UsePerfData"];

/// Returns the folder of the release.
pub fn install() -> Result<PathBuf> {
    let folder = Folder::new()?;
    folder.once(&[CHAOS, "kafka", "install"], 0)?;
    Ok(folder.read("stdout")?.trim().into())
}

pub struct Kafka {
    pub idle_bytes: u64,
    client: Running,
    client_folder: Folder,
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
        let (idle_bytes, client_folder) = (cluster.resident_bytes()?, Folder::new()?);
        let mut java = client_folder.command(JAVA[0])?;
        java.args([JAVA[1], "-Xmx512M", "-XX:+UseG1GC", &classpath, CLIENT]);
        let client = Running(java.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?, Signal::SIGKILL);
        let kafka = Kafka { idle_bytes, client, client_folder, _cluster: cluster, data, bootstrap, classpath };
        // Or each load's topic would fill memory for a minute after it was deleted.
        let promptly = "--alter --entity-type=brokers --entity-default --add-config=log.segment.delete.delay.ms=500";
        kafka.admin("ConfigCommand", promptly)?;
        Ok(kafka)
    }

    pub fn acked_per_s(&mut self, load: &Load) -> Result<f64> {
        // Its own steady-state figure starts at a send and ends at an ack, which counts its backlog against it.
        let printed = self.produce(load, "--reporting-interval=100")?;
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
    pub fn p99_ms(&mut self, load: &Load) -> Result<f64> {
        let printed = self.produce(load, &format!("--warmup-records={}", load.warm_up()))?;
        let summary = printed.lines().find(|line| line.contains("steady state records sent"));
        number_before(summary.with_context(|| format!("no steady state in:\n{printed}"))?, "ms 99th")
    }

    fn produce(&mut self, load: &Load, flag: &str) -> Result<String> {
        eprintln!("{:.0} {load}: ProducerPerformance", jiff::Timestamp::now());
        let shape = format!("--partitions={} --replication-factor=3 --config=min.insync.replicas=2", load.partitions);
        self.admin("TopicCommand", &format!("--create --topic={TOPIC} {shape}"))?;
        let printed = self.run_client(load, flag);
        self.admin("TopicCommand", &format!("--delete --topic={TOPIC}"))?;
        self.await_deletion()?;
        printed
    }

    fn run_client(&mut self, load: &Load, flag: &str) -> Result<String> {
        let (folder, Running(client, _)) = (&self.client_folder, &mut self.client);
        // With --record-size it would draw every byte at random, which is no work of Kafka's.
        folder.write("payload", "x".repeat(load.record_bytes as usize))?;
        folder.write("producer", load.producer_settings().map(|(name, value)| format!("{name}={value}\n")).concat())?;
        let (records, rate) = (load.records, load.rate.map_or(-1, u64::cast_signed));
        writeln!(
            client.stdin.as_mut().expect("it is piped"),
            "{} --topic={TOPIC} --num-records={records} --throughput={rate} {flag} \
             --payload-file=payload --command-config=producer",
            self.bootstrap
        )?;
        let lines = BufReader::new(client.stdout.as_mut().expect("it is piped")).lines().map_while(Result::ok);
        let printed: String = lines.take_while(|line| line != "done").map(|line| line + "\n").collect();
        let all_acked = printed.contains(&format!("\n{records} records sent"));
        ensure!(all_acked, "ProducerPerformance failed{}", folder.last_words());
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
        let class = format!("org.apache.kafka.tools.{tool}");
        let opening = ["-XX:TieredStopAtLevel=1", &self.classpath, &class, &self.bootstrap];
        Folder::new()?
            .once(&JAVA.into_iter().chain(opening).chain(arguments.split(' ')).collect::<Vec<_>>(), 0)
            .map(drop)
    }
}

fn number_before(line: &str, label: &str) -> Result<f64> {
    let word = line.split_once(label).and_then(|(before, _)| before.split_whitespace().next_back());
    word.and_then(|word| word.parse().ok()).with_context(|| format!("no number before {label:?} in {line:?}"))
}
