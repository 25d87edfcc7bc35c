//! `chaos-broker` on its own: its JSON interface, and its recovery of the log that this leaves.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use chaos::cluster::port::Port;
use nix::sys::signal::Signal;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    memory,
    process::{Cost, Folder, Running},
};

pub const PHASES: [&str; 3] = ["JSON writes", "JSON reads", "Recovery after SIGKILL"];
/// Records of 100 bytes in each write.
pub const BATCH: u64 = 100;
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Deserialize)]
struct Partition {
    leader: Option<String>,
    log_end: u64,
}

#[derive(Deserialize)]
struct Page {
    records: Vec<serde::de::IgnoredAny>,
}

/// The time of each phase, with the peak memory of b1, the leader, at its end.
pub fn measure(records: u64) -> Result<[Cost; 3]> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(phases(records))
}

async fn phases(records: u64) -> Result<[Cost; 3]> {
    let (folder, ports) = (Folder::new()?, (0..4).map(|_| Port::reserve()).collect::<Result<Vec<_>, _>>()?);
    let list: Vec<_> = ports.iter().map(|port| port.address.port().to_string()).collect();
    let start = |node| -> Result<Running> {
        let mut command = folder.command(env!("CARGO_BIN_EXE_chaos-broker"))?;
        command.args([node, "--data", node, "--ports", &list.join(","), "--set", "min.insync.replicas=2"]);
        Ok(Running(command.spawn()?, Signal::SIGKILL))
    };
    let cost = |began: Instant, node: &Running| -> Result<Cost> {
        Ok(Cost { seconds: began.elapsed().as_secs_f64(), peak_bytes: memory::peak(node.0.id())? })
    };
    let client = reqwest::Client::builder().no_proxy().timeout(PATIENCE).build()?;
    let url = format!("http://{}/partitions/0", ports[1].address);
    let describe = async || client.get(&url).send().await?.json::<Partition>().await;

    let (_others, b1) = ([start("controller")?, start("b2")?, start("b3")?], start("b1")?);
    until(async || describe().await.is_ok_and(|partition| partition.leader.as_deref() == Some("b1"))).await?;

    let body = bytes::Bytes::from(json!({"records": vec!["x".repeat(100); BATCH as usize]}).to_string());
    let began = Instant::now();
    for _ in 0..records / BATCH {
        client.post(format!("{url}/records")).body(body.clone()).send().await?.error_for_status()?.bytes().await?;
    }
    let writes = cost(began, &b1)?;

    let (began, mut offset) = (Instant::now(), 0);
    while offset < records {
        let answer = client.get(format!("{url}/records?offset={offset}")).send().await?.error_for_status()?;
        let page: Page = answer.json().await?;
        ensure!(!page.records.is_empty(), "the log ends at {offset}, not {records}");
        offset += page.records.len() as u64;
    }
    let reads = cost(began, &b1)?;

    // Or the time would be that of its old session running out.
    drop(b1);
    let cluster = format!("http://{}/cluster", ports[0].address);
    let view = async || client.get(&cluster).send().await?.json::<Value>().await;
    until(async || view().await.is_ok_and(|view| view["brokers"][0]["fenced"] == true)).await?;
    let (began, b1) = (Instant::now(), start("b1")?);
    until(async || describe().await.is_ok_and(|partition| partition.log_end == records)).await?;
    Ok([writes, reads, cost(began, &b1)?])
}

async fn until(holds: impl AsyncFn() -> bool) -> Result<()> {
    let began = Instant::now();
    while !holds().await {
        ensure!(began.elapsed() < PATIENCE, "b1 was not ready after {PATIENCE:?}");
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    Ok(())
}
