//! The resident memory of a cluster's nodes, from Linux's `/proc`.

use std::{collections::BTreeMap, fs};

use anyhow::{Context, Result, ensure};
use chaos::cluster::local::NODE_SUBCOMMAND;

/// A controller and three brokers.
const NODES: usize = 4;

/// The peak of each node that one `chaos run` has started. chaos itself, which holds the clients, is left out.
pub struct Peaks {
    chaos: u32,
    nodes: BTreeMap<u32, u64>,
}

impl Peaks {
    pub fn of_children(chaos: u32) -> Peaks {
        Peaks { chaos, nodes: BTreeMap::new() }
    }

    pub fn sample(&mut self) -> Result<()> {
        if self.nodes.len() < NODES {
            let ids = fs::read_dir("/proc")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
            self.nodes = ids.filter(|&id| is_node_of(self.chaos, id)).map(|id| (id, 0)).collect();
        }
        for (&id, bytes) in &mut self.nodes {
            *bytes = peak(id).unwrap_or(*bytes);
        }
        Ok(())
    }

    pub fn sum(&self) -> Result<u64> {
        ensure!(self.nodes.len() == NODES, "saw {} nodes, not {NODES}", self.nodes.len());
        Ok(self.nodes.values().sum())
    }
}

fn is_node_of(chaos: u32, id: u32) -> bool {
    let read = |file| fs::read_to_string(format!("/proc/{id}/{file}")).unwrap_or_default();
    field(&read("status"), "PPid") == Some(&chaos.to_string())
        && read("cmdline").split('\0').any(|word| word == NODE_SUBCOMMAND || word == "kafka.Kafka")
}

pub fn peak(id: u32) -> Result<u64> {
    bytes(&fs::read_to_string(format!("/proc/{id}/status"))?, "VmHWM").context("the process has ended")
}

/// The value on the line `NAME: VALUE`.
pub fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| Some(line.strip_prefix(name)?.trim_start().strip_prefix(':')?.trim()))
}

pub fn bytes(text: &str, name: &str) -> Option<u64> {
    Some(field(text, name)?.strip_suffix(" kB")?.parse::<u64>().ok()? << 10)
}
