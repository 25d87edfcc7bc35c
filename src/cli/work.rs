//! The cells that a command line asks for. `run` and `validate` take the same flags, and find the same cells.

use std::{ffi::OsString, fmt::Write, path::PathBuf};

use anyhow::{Result, bail, ensure};
use indexmap::{IndexMap, IndexSet};

use super::flags::SettingFlags;
use crate::{
    cluster,
    plan::{
        self, Cell, Plan, Target,
        settings::{Origin, TABLE},
    },
    report::{NotApplicable, Shard, text},
};

const MAX_RUNS: usize = 100_000;

#[derive(clap::Args)]
pub struct WorkFlags {
    /// Plan files, folders of them, or names of built-in plans
    #[arg(required = true, value_name = "PLAN")]
    plans: Vec<String>,
    /// What to run on; several, with commas between them, are compared
    #[arg(long, value_enum, value_delimiter = ',', default_value = "local")]
    target: Vec<Target>,
    #[command(flatten)]
    settings: SettingFlags,
    /// Make a cell for each of these values
    #[arg(long, value_name = "KEY=A,B")]
    matrix: Vec<String>,
    /// Drop every expectation that permits an anomaly
    #[arg(long)]
    strict: bool,
    /// Run each cell this many times [default: the plan's `repeat`]
    #[arg(long, value_name = "N")]
    repeat: Option<u32>,
    /// Take only part I of N, counted from 1; `chaos report` merges the parts
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// An unpacked Apache Kafka release, for the kafka target
    #[arg(long, value_name = "DIR", env = "KAFKA_HOME", hide_env_values = true)]
    kafka_home: Option<OsString>,
}

pub struct Work {
    /// Each under its name, with the argument that loads it alone.
    pub plans: IndexMap<String, (String, Plan)>,
    pub targets: IndexSet<Target>,
    /// This shard's cells, each with its position among the cells of all shards.
    pub cells: Vec<(usize, Cell)>,
    pub not_applicable: Vec<NotApplicable>,
    /// Whatever a verdict depends on, in all shards, digested.
    pub fingerprint: String,
}

impl WorkFlags {
    pub fn kafka_home(&self) -> Option<PathBuf> {
        self.kafka_home.clone().filter(|home| !home.is_empty()).map(PathBuf::from)
    }

    pub fn load(&self) -> Result<Work> {
        let mut overrides = self.settings.overrides(&self.matrix)?;
        (overrides.strict, overrides.repeat) = (self.strict, self.repeat);
        overrides.kafka_version = cluster::users_kafka_version(&self.target, self.kafka_home().as_deref())?;
        let plans = plan::load(&self.plans)?;
        let (mut cells, mut not_applicable, mut runs) = (Vec::new(), Vec::new(), 0);
        for (_, plan) in &plans {
            for cell in plan.cells(&self.target, &overrides)? {
                match cell {
                    Ok(cell) => {
                        runs += cell.repeat as usize;
                        cells.push((cells.len(), cell));
                    }
                    Err(plan::NotApplicable { plan, target, labels, reason }) => {
                        not_applicable.push(NotApplicable { plan, target: target.to_string(), cell: labels, reason });
                    }
                }
            }
            ensure!(
                runs <= MAX_RUNS,
                "these plans pass the limit of {MAX_RUNS} runs in one command\nhelp: name fewer plans, or lower --repeat"
            );
        }
        if cells.is_empty() {
            let reasons: IndexSet<_> = not_applicable.iter().map(|cell| cell.reason.as_str()).collect();
            let reasons = Vec::from_iter(reasons).join("; ");
            bail!("no cell is left to run: {reasons}\nhelp: change those settings, the plan or --target");
        }

        let fingerprint = fingerprint(&plans, &cells);
        if let Some(shard) = self.shard {
            // Dealt one target at a time, so that no shard gets all the cells of a slow one.
            cells.sort_by_key(|(_, cell)| cell.target);
            cells = cells.into_iter().skip(shard.index as usize - 1).step_by(shard.of as usize).collect();
            cells.sort_by_key(|(position, _)| *position);
        }
        let plans = plans.into_iter().map(|(source, plan)| (plan.name.clone(), (source, plan))).collect();
        Ok(Work { plans, targets: self.target.iter().copied().collect(), cells, not_applicable, fingerprint })
    }

    /// The words that select this cell alone, with each setting from the same source as now.
    pub fn select(&self, work: &Work, cell: &Cell) -> Vec<String> {
        let mut words = vec![work.plans[&cell.plan].0.clone(), "--target".into(), cell.target.to_string()];
        words.extend(self.settings.words());
        for key in TABLE.iter().map(|setting| setting.key).filter(|&key| *cell.settings.origin(key) == Origin::Matrix) {
            words.extend(["--matrix".into(), format!("{key}={}", cell.settings.value(key))]);
        }
        if let Some(home) = self.kafka_home().filter(|_| cell.target == Target::Kafka) {
            words.extend(["--kafka-home".into(), home.display().to_string()]);
        }
        words.extend(self.strict.then(|| "--strict".into()));
        words
    }
}

impl Work {
    pub fn runs(&self) -> usize {
        self.cells.iter().map(|(_, cell)| cell.repeat as usize).sum()
    }
}

pub fn name(cell: &Cell) -> String {
    text::cell_name(&cell.plan, &cell.labels, &cell.target.to_string())
}

/// Leaves out paths, which may differ from one worker to the next.
fn fingerprint(plans: &[(String, Plan)], cells: &[(usize, Cell)]) -> String {
    let mut all = String::from(env!("CARGO_PKG_VERSION"));
    all.extend(plans.iter().map(|(_, plan)| format!("{plan:?}")));
    for (_, cell) in cells {
        let values: Vec<_> = cell.settings.effective().into_values().map(|setting| setting.value).collect();
        let _ = write!(all, "{} {values:?} {:?} {}", name(cell), cell.expect, cell.repeat);
    }
    text::digest(all.as_bytes())
}
