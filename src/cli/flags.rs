//! The flags that several commands share.

use std::{num::NonZeroUsize, path::PathBuf};

use anyhow::{Context, Result};

use super::output::{self, Unfinished};
use crate::{
    audit::Verdict,
    plan::Overrides,
    report::{Folder, Format, Report},
};

#[derive(clap::Args)]
pub struct SettingFlags {
    /// Give a setting this value, whatever the plan or a file says
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// Take settings from your own .properties or flat YAML file; implies --strict
    #[arg(long, value_name = "FILE")]
    pub settings: Vec<PathBuf>,
}

impl SettingFlags {
    pub fn overrides(&self, matrix: &[String]) -> Result<Overrides> {
        let overrides = Overrides::new(&self.set, matrix, &self.settings)?;
        overrides.remark().inspect(|remark| output::tell(&format!("note: {remark}")));
        Ok(overrides)
    }

    /// These flags again, as they would be typed.
    pub fn words(&self) -> Vec<String> {
        let files = self.settings.iter().map(|file| ["--settings".into(), file.display().to_string()]);
        files.chain(self.set.iter().map(|set| ["--set".into(), set.clone()])).flatten().collect()
    }
}

#[derive(clap::Args)]
pub struct PaceFlags {
    /// Where the random choices start [default: random, and printed]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// How many runs at once [default: what this machine can hold]
    #[arg(long, short, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
}

impl PaceFlags {
    /// Draws a seed if none was given: a short one, which any reader of JSON holds exactly.
    pub fn draw_seed(&self) -> u64 {
        self.seed.unwrap_or_else(|| rand::random::<u32>().into())
    }
}

/// Where a command that reads saved runs puts its result.
#[derive(clap::Args)]
pub struct RenderFlags {
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Also write the reports, with a copy of each history, to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl RenderFlags {
    pub fn saves(&self) -> bool {
        self.out.is_some()
    }

    pub fn deliver(&self, mut report: Report, inputs: &[PathBuf]) -> Result<Verdict> {
        let mut folder = self.out.as_deref().map(|path| Folder::open(Some(path))).transpose()?;
        if let Some(folder) = &mut folder {
            // A folder may be rendered again in place, since all its runs stay in the reports.
            if !matches!(inputs, [only] if folder.is(only)) {
                folder.spare(inputs)?;
            }
            folder.adopt(&mut report).context(Unfinished("the reports were not saved"))?;
        }
        Ok(output::deliver(&report, folder.as_ref(), self.format))
    }
}
