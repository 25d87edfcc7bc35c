//! `chaos audit`, on the history of a real run, and on verifiable logs beside a Python script.

use std::{
    fs::File,
    io::{BufWriter, Write},
};

use anyhow::{Result, ensure};
use chaos::report::{Report, text::count};

use crate::{
    Bench, CHAOS,
    process::Folder,
    table::{Table, against, figure, judged, megabytes, time},
};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/speed/compare_sets.py");
const PARTITIONS: u64 = 3;

pub fn run(bench: &Bench) -> Result<()> {
    let records = bench.scaled(50_000_000);
    let columns = ["History", "Size", "Time", "Million records/s (goal: 20)", "Memory (goal: 200 MB)"];
    Table::new(bench, "Auditing a saved history", &columns)
        .row(&format!("{} records", count(records)), || history(records));

    let lines = bench.scaled(5_000_000);
    let columns = ["Logs", "chaos", "Python", "Sooner (goal: 5x)", "chaos's memory (goal: less)", "Python's"];
    Table::new(bench, "Auditing verifiable logs", &columns).row(&format!("{} lines", count(lines)), || logs(lines));
    Ok(())
}

/// The records are small so that they fit in memory. A history grows with the batches, so those
/// are shrunk too: each holds 148 records, like a default batch of records of the default size.
fn history(records: u64) -> Result<Vec<String>> {
    let folder = Folder::new()?;
    let plan = format!(
        "workload: {{rate: max, record_size: 16, records: {records}}}\n\
         settings: {{min.insync.replicas: 2, batch.size: 3909}}\n\
         steps: [wait: {{acked: {records}, timeout: 10m}}]\n"
    );
    folder.write("long.yaml", plan)?;
    folder.once(&[CHAOS, "run", "long.yaml", "--out", "out"], 0)?;
    let cost = folder.chaos("audit out --format json")?;
    let audited: Report = serde_json::from_str(&folder.read("stdout")?)?;
    let run = &audited.runs[0];
    ensure!(run.counts.acked == records, "the audit saw {} acked records", run.counts.acked);
    let size = folder.path().join("out").join(run.history.clone().unwrap_or_default()).metadata()?.len();
    let millions = records as f64 / cost.seconds / 1e6;
    Ok(vec![
        megabytes(size),
        time(cost.seconds),
        judged(figure(millions), millions >= 20.0),
        judged(megabytes(cost.peak_bytes), cost.peak_bytes < 200_000_000),
    ])
}

fn logs(lines: u64) -> Result<Vec<String>> {
    let folder = Folder::new()?;
    let lost = write_logs(&folder, lines / 2)?;
    let ours = folder.measure(&[CHAOS, "audit", "producer.log", "--final", "final.log", "--format", "json"], 1)?;
    let audited: Report = serde_json::from_str(&folder.read("stdout")?)?;
    ensure!(audited.runs[0].counts.lost == Some(lost), "chaos did not find the {lost} lost records");
    let python = folder.measure(&["python3", SCRIPT, "producer.log", "final.log"], 0)?;
    ensure!(folder.read("stdout")?.trim() == lost.to_string(), "Python did not find the {lost} lost records");
    Ok(vec![
        time(ours.seconds),
        time(python.seconds),
        against(python.seconds / ours.seconds, 5.0),
        judged(megabytes(ours.peak_bytes), ours.peak_bytes < python.peak_bytes),
        megabytes(python.peak_bytes),
    ])
}

/// A producer at 100,000 records a second that moves to the next partition after each 1,000, and a final read
/// that lacks a stretch from the middle. Returns how many records that is.
fn write_logs(folder: &Folder, records: u64) -> Result<u64> {
    let create = |name| File::create(folder.path().join(name)).map(BufWriter::new);
    let (mut producer, mut consumer) = (create("producer.log")?, create("final.log")?);
    let lost = records / 2..records / 2 + records.div_ceil(10_000);
    let (mut acked_ends, mut log_ends) = ([0; PARTITIONS as usize], [0; PARTITIONS as usize]);
    for value in 0..records {
        let (timestamp, partition) = (1_800_000_000_000 + value / 100, (value / 1000 % PARTITIONS) as usize);
        if value == lost.end {
            acked_ends = log_ends;
        }
        let offset = acked_ends[partition];
        acked_ends[partition] += 1;
        writeln!(
            producer,
            r#"{{"timestamp":{timestamp},"name":"producer_send_success","key":null,"value":"{value}","offset":{offset},"partition":{partition},"topic":"orders"}}"#
        )?;
        if !lost.contains(&value) {
            log_ends[partition] += 1;
            writeln!(
                consumer,
                r#"{{"timestamp":{timestamp},"name":"record_data","key":null,"value":"{value}","topic":"orders","partition":{partition},"offset":{offset}}}"#
            )?;
        }
    }
    producer.flush()?;
    consumer.flush()?;
    Ok(lost.end - lost.start)
}
