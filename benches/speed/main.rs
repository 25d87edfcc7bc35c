//! Measures chaos beside Kafka, and prints the tables of docs/performance.md, which has the method.
//! Both sides of every ratio come from the same invocation, and a command that fails gives no figure.

mod audit;
mod broker;
mod growth;
mod kafka;
mod load;
mod memory;
mod plans;
mod process;
mod table;
mod throughput;

use std::{cell::Cell, env, fs, process::ExitCode, thread};

use anyhow::{Context, Result};
use chaos::cluster::reaper;
use clap::{Parser, ValueEnum};

const CHAOS: &str = env!("CARGO_BIN_EXE_chaos");

/// Measures chaos beside Kafka, and prints Markdown
#[derive(Parser)]
#[command(bin_name = "cargo bench --")]
struct Bench {
    /// The sections to run [default: all]
    #[arg(value_enum)]
    sections: Vec<Section>,
    /// Measure only the rows whose first column holds this text. Repeatable
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    /// Multiply the size of every input. Below 1, Kafka is not warm and the ratios mean nothing
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// The built-in plan that the `plans` section times
    #[arg(long, default_value = "acks-table")]
    plan: String,
    /// `cargo bench` passes this, and `cargo test --all-targets` does not.
    #[arg(long, hide = true)]
    bench: bool,
    #[arg(skip)]
    failed: Cell<bool>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Section {
    Plans,
    Throughput,
    Audit,
    Growth,
}

impl Bench {
    fn wants(&self, row: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|text| row.contains(text))
    }

    fn scaled(&self, size: u64) -> u64 {
        ((size as f64 * self.scale) as u64).max(1)
    }

    fn fail(&self, error: &anyhow::Error) {
        self.failed.set(true);
        eprintln!("error: {error:#}");
    }

    fn run(&self, section: Section) -> Result<()> {
        match section {
            Section::Plans => plans::run(self),
            Section::Throughput => throughput::run(self),
            Section::Audit => audit::run(self),
            Section::Growth => growth::run(self),
        }
    }
}

fn main() -> ExitCode {
    if !env::args().any(|argument| argument == "--bench") {
        return ExitCode::SUCCESS;
    }
    let bench = Bench::parse();
    if env::var_os("TMPDIR").is_none() {
        // On a disk, a cluster at full speed would measure the kernel's writeback.
        // SAFETY: there is no other thread yet.
        unsafe { env::set_var("TMPDIR", "/dev/shm") };
    }
    reaper::use_program(CHAOS);
    println!("{}", machine(&bench).unwrap_or_else(|error| format!("Unknown machine: {error:#}")));
    for &section in Section::value_variants() {
        if bench.sections.is_empty() || bench.sections.contains(&section) {
            bench.run(section).unwrap_or_else(|error| bench.fail(&error));
        }
    }
    reaper::dismiss();
    if bench.failed.get() { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

fn machine(bench: &Bench) -> Result<String> {
    let processor = memory::field(&fs::read_to_string("/proc/cpuinfo")?, "model name").map(str::to_owned);
    let bytes = memory::bytes(&fs::read_to_string("/proc/meminfo")?, "MemTotal").context("no MemTotal")?;

    Ok(format!(
        "Measured on {} cores ({}) and {:.0} GB of memory, with the data in `{}`, at scale {}.",
        thread::available_parallelism()?,
        processor.as_deref().unwrap_or(env::consts::ARCH),
        bytes as f64 / 1e9,
        env::temp_dir().display(),
        bench.scale,
    ))
}
