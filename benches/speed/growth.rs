//! Every other command, on a usual input and on one ten times larger in one dimension.

use std::cell::OnceCell;

use anyhow::{Result, anyhow};
use chaos::{node::Node, plan::limits, report::text::count};

use crate::{
    Bench, CHAOS, broker,
    process::{Cost, Folder},
    table::{Table, judged, megabytes, time, times},
};

/// How far above the growth of its input a cost may seem to grow, by noise alone.
const NOISE: f64 = 1.3;

#[derive(Clone, Copy, PartialEq)]
enum Dimension {
    Records,
    Partitions,
    Brokers,
    Cells,
    Steps,
    Keys,
    Schedules,
}

use Dimension::*;

/// A name, the arguments, and the dimensions that the cost can depend on.
const COMMANDS: [(&str, &str, &[Dimension]); 12] = [
    ("`validate`", "validate plan.yaml", &[Cells, Steps]),
    ("`validate --settings`", "validate plan.yaml --settings server.properties", &[Keys]),
    ("`run --target local`", "run plan.yaml --seed 1 --out local", &[Partitions, Brokers]),
    ("`run --target sim`", SIMULATE, ALL),
    ("`run --target sim --trace`", "run plan.yaml --target sim --seed 1 --out traced --trace", ALL),
    ("`audit`", "audit sim", ALL),
    ("`report`", "report sim", ALL),
    ("`report --out`, with the HTML page", "report sim --out again", ALL),
    ("`explore`", "explore safe.yaml --seed 1 --out found --schedules 200", &[Partitions, Brokers]),
    ("`explore`", "explore safe.yaml --seed 1 --out found --schedules SIZE", &[Schedules]),
    ("`plans`", "plans", &[]),
    ("`plans acks-table`", "plans acks-table", &[]),
];
const ALL: &[Dimension] = &[Records, Partitions, Brokers, Cells, Steps];
const SIMULATE: &str = "run plan.yaml --target sim --seed 1 --out sim";

pub fn run(bench: &Bench) -> Result<()> {
    let columns = ["Work", "Time", "Larger", "Growth", "Memory", "Larger", "Growth"];
    let table = Table::new(bench, "Growth with the input", &columns);
    for (name, arguments, _) in COMMANDS.iter().filter(|(.., dimensions)| dimensions.is_empty()) {
        table.row(name, || {
            let Cost { seconds, peak_bytes } = Folder::new()?.chaos(arguments)?;
            Ok([&*time(seconds), "", "", &megabytes(peak_bytes), "", ""].map(String::from).into())
        });
    }
    for dimension in [Records, Partitions, Brokers, Cells, Steps, Keys, Schedules] {
        let sizes = dimension.sizes(bench);
        let inputs = [Input::new(dimension, sizes[0])?, Input::new(dimension, sizes[1])?];
        for (name, arguments, _) in COMMANDS.iter().filter(|(.., dimensions)| dimensions.contains(&dimension)) {
            table.row(&title(name, sizes, dimension.noun()), || {
                Ok(cells(sizes, [inputs[0].measure(arguments)?, inputs[1].measure(arguments)?]))
            });
        }
    }

    let usual = bench.scaled(5000) * broker::BATCH;
    let (sizes, measured) = ([usual, 10 * usual], OnceCell::new());
    for (index, name) in broker::PHASES.into_iter().enumerate() {
        table.row(&title(name, sizes, "records"), || match measured.get_or_init(|| sizes.map(broker::measure)) {
            [Ok(usual), Ok(larger)] => Ok(cells(sizes, [usual[index], larger[index]])),
            [Err(error), _] | [_, Err(error)] => Err(anyhow!("{error:#}")),
        });
    }
    Ok(())
}

fn title(name: &str, [usual, larger]: [u64; 2], noun: &str) -> String {
    format!("{name}: {} to {} {noun}", count(usual), count(larger))
}

fn cells(sizes: [u64; 2], [usual, larger]: [Cost; 2]) -> Vec<String> {
    let growth = |ratio| judged(times(ratio), ratio <= NOISE * sizes[1] as f64 / sizes[0] as f64);
    vec![
        time(usual.seconds),
        time(larger.seconds),
        growth(larger.seconds / usual.seconds),
        megabytes(usual.peak_bytes),
        megabytes(larger.peak_bytes),
        growth(larger.peak_bytes as f64 / usual.peak_bytes as f64),
    ]
}

impl Dimension {
    /// The usual size, and ten times that or the limit.
    fn sizes(self, bench: &Bench) -> [u64; 2] {
        let (usual, limit) = match self {
            Records => (20_000, limits::RECORDS),
            Partitions => (12, limits::PARTITIONS.into()),
            Brokers => return [3, Node::MAX_BROKERS.into()],
            Cells => (24, limits::CELLS as u64),
            Steps => (80, limits::STEPS),
            Keys => (300, u64::MAX),
            Schedules => (200, u64::MAX),
        };
        let larger = (10 * bench.scaled(usual)).min(limit);
        [larger / 10, larger]
    }

    fn noun(self) -> &'static str {
        match self {
            Records => "records",
            Partitions => "partitions",
            Brokers => "brokers",
            Cells => "cells",
            Steps => "steps",
            Keys => "keys",
            Schedules => "schedules",
        }
    }
}

/// A folder with a plan that is small in every dimension but one.
struct Input {
    folder: Folder,
    size: u64,
}

impl Input {
    fn new(dimension: Dimension, size: u64) -> Result<Input> {
        let of = |wanted, otherwise| if dimension == wanted { size } else { otherwise };
        let (brokers, partitions) = (of(Brokers, 3), of(Partitions, 1));
        // A row of `explore` times the search, so its settings are safe. The others have losses to explain.
        let lossy = "matrix: {acks: [1], batch.size: [CELLS]}\nexpect: {lost: any, duplicated: any}\n";
        let cells: Vec<_> = (0..of(Cells, 1)).map(|cell| (16_384 + cell).to_string()).collect();
        let failover = "- cut: {from: leader, to: followers}\n- wait: {sent: 50}\n- kill: leader\n\
                        - wait: {leader: changed}\n- heal\n- start: all\n- wait: {isr: full}\n";
        let round = format!("- wait: {{acked: {}, timeout: 1h}}\n{failover}", of(Records, 200));
        let cluster = format!(
            "cluster: {{brokers: {brokers}, partitions: {partitions}}}\n\
             settings: {{replication.factor: {brokers}, min.insync.replicas: 2}}\n\
             steps:\n{}",
            round.repeat(of(Steps, 1).div_ceil(8) as usize)
        );
        let keys: String = (0..of(Keys, 0)).map(|key| format!("listener.name.l{key}.ssl.protocol=TLSv1.3\n")).collect();

        let folder = Folder::new()?;
        folder.write("plan.yaml", format!("{cluster}{}", lossy.replace("CELLS", &cells.join(", "))))?;
        folder.write("safe.yaml", cluster)?;
        folder.write("server.properties", keys + "default.replication.factor=3\n")?;
        Ok(Input { folder, size })
    }

    fn measure(&self, arguments: &str) -> Result<Cost> {
        if !arguments.starts_with("run") && arguments.contains(" sim") && !self.folder.path().join("sim").exists() {
            self.folder.once(&[CHAOS].into_iter().chain(SIMULATE.split(' ')).collect::<Vec<_>>(), 0)?;
        }
        self.folder.chaos(&arguments.replace("SIZE", &self.size.to_string()))
    }
}
