//! Throughput, latency and memory of our broker, beside Kafka under the better of two clients.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use crate::{
    Bench,
    kafka::Kafka,
    load::{Idle, Load, Steady},
    process::median,
    table::{Table, against, figure, megabytes},
};

/// Bytes in a record, kilobytes in a batch, and partitions. The last two are shapes that no goal names.
const SHAPES: [(u64, u64, u32); 10] = [
    (100, 16, 1),
    (100, 16, 12),
    (100, 512, 1),
    (100, 512, 12),
    (1000, 16, 1),
    (1000, 16, 12),
    (1000, 512, 1),
    (1000, 512, 12),
    (300, 64, 5),
    (10_000, 128, 30),
];
/// A run sends this many batches, so that the JVMs compile what they run, or this many bytes, so that it ends soon.
const BATCHES: u64 = 25_000;
const MOST_BYTES: u64 = 1_200_000_000;

/// How long Kafka works before its first figure: its compilers share the cores with it.
const WARM_UP: Duration = Duration::from_secs(40);

const PACED: &str = "10,000 records/s";
const IDLE: &str = "idle";

pub fn run(bench: &Bench) -> Result<()> {
    let floods: Vec<Load> =
        SHAPES.iter().map(|&shape| flood(bench, shape)).filter(|load| bench.wants(&load.to_string())).collect();
    let paced = Load { linger_ms: 0, rate: Some(10_000), records: bench.scaled(200_000), ..flood(bench, SHAPES[0]) };
    if floods.is_empty() && !bench.wants(PACED) && !bench.wants(IDLE) {
        return Ok(());
    }

    // One cluster at a time, so that no side shares the processor with the other.
    let (mut kafka, began) = (Kafka::start()?, Instant::now());
    while began.elapsed() < WARM_UP.mul_f64(bench.scale) && (!floods.is_empty() || bench.wants(PACED)) {
        kafka.acked_per_s(floods.first().unwrap_or(&flood(bench, SHAPES[0])))?;
    }
    let java_rates: Vec<_> = floods.iter().map(|load| kafka.acked_per_s(load)).collect();
    let java_p99 = if bench.wants(PACED) { kafka.p99_ms(&paced) } else { Err(anyhow!("not measured")) };
    let idle_bytes = kafka.idle_bytes;
    drop(kafka);

    let mut resident = Vec::new();
    let columns =
        ["Record, batch, partitions", "Ours", "Kafka, `ProducerPerformance`", "Kafka, our workload", "More (goal: 2x)"];
    let table = Table::new(bench, "Acked records a second", &columns);
    for (load, java) in floods.iter().zip(java_rates) {
        table.row(&load.to_string(), || {
            let (kafka, ours) = (load.run("kafka")?, ours(load)?);
            resident.push((load.to_string(), ours.resident_bytes, kafka.resident_bytes));
            let (ours, java, kafka) = (ours.acked_per_s, java?, kafka.acked_per_s);
            Ok(vec![figure(ours), figure(java), figure(kafka), against(ours / java.max(kafka), 2.0)])
        });
    }

    let columns = ["Load", "Ours", "Kafka, `ProducerPerformance`", "Kafka, our workload", "Lower (goal: 2x)"];
    Table::new(bench, "p99 ack latency, ms", &columns).row(PACED, || {
        let (kafka, ours) = (paced.run("kafka")?, paced.run("local")?);
        resident.push((PACED.into(), ours.resident_bytes, kafka.resident_bytes));
        let (ours, java, kafka) = (ours.p99_ms, java_p99?, kafka.p99_ms);
        Ok(vec![figure(ours), java.to_string(), figure(kafka), against(java.min(kafka) / ours, 2.0)])
    });

    let table = Table::new(bench, "Resident memory of the four nodes", &["Load", "Ours", "Kafka", "Less (goal: 20x)"]);
    let cells = |ours, kafka| vec![megabytes(ours), megabytes(kafka), against(kafka as f64 / ours as f64, 20.0)];
    table.row(IDLE, || Ok(cells(Idle::start("local")?.resident_bytes()?, idle_bytes)));
    for (name, ours, kafka) in resident {
        table.row(&name, || Ok(cells(ours, kafka)));
    }
    Ok(())
}

fn flood(bench: &Bench, (record_bytes, batch_kilobytes, partitions): (u64, u64, u32)) -> Load {
    let batch_bytes = batch_kilobytes << 10;
    let records = bench.scaled((BATCHES * batch_bytes).min(MOST_BYTES) / record_bytes);
    Load { record_bytes, batch_bytes, partitions, linger_ms: 5, rate: None, records }
}

/// Our broker is through the same bytes in a few seconds, which one hiccup would distort.
fn ours(load: &Load) -> Result<Steady> {
    Ok(median((0..3).map(|_| load.run("local")).collect::<Result<_>>()?, |run| run.acked_per_s))
}
