//! Reads a saved report, which may hold anything.

use std::{
    io::BufReader,
    path::{Component, Path},
};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;

use super::{Report, result::FORMAT};
use crate::text_file;

impl Report {
    /// Reads a saved `report.json`, given the file or its folder.
    pub fn load(path: &Path) -> Result<Report> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }

        let file = if path.is_dir() { path.join(super::REPORT_FILE) } else { path.to_owned() };
        let name = file.display();
        let help = "help: name a folder that `chaos run --out` wrote";
        // Read as a stream, so that a huge file of something else is refused at its first byte.
        let open = || {
            text_file::open(&file).map(BufReader::new).map_err(|error| anyhow!("cannot read {name}: {error}\n{help}"))
        };
        let Version { format } = serde_json::from_reader(open()?)
            .map_err(|error| anyhow!("{name} is not a report of chaos: {error}\n{help}"))?;
        ensure!(format <= FORMAT, "{name} has format {format}, which needs a later version of chaos");
        let mut report: Report = serde_json::from_reader(open()?).with_context(|| format!("{name} is damaged"))?;
        for run in &mut report.runs {
            let Some(history) = &run.history else { continue };
            ensure!(is_inside(history), "{name} names a history outside its folder: {}", history.display());
            run.saved_at = Some(file.with_file_name(history));
        }
        Ok(report)
    }
}

/// Whether this relative path, read as text, stays in the folder that it starts from.
pub(super) fn is_inside(path: &Path) -> bool {
    path.file_name().is_some() && path.components().all(|part| matches!(part, Component::Normal(_)))
}
