//! Stands in for the `kafka` target in a build without it.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::{Cluster, Launch, Options};
use crate::plan::Cell;

fn absent<T>() -> Result<T> {
    bail!(
        "this chaos was built without the kafka target\n\
         help: build it with its default features, which takes make and a C++ compiler"
    )
}

pub fn install(_: &str, _: &dyn Fn(&str)) -> Result<PathBuf> {
    absent()
}

pub fn version_in(_: &Path) -> Result<String> {
    absent()
}

pub fn prepare(_: &[&Cell], _: &Options) -> Result<()> {
    absent()
}

pub fn default_jobs() -> usize {
    1
}

pub async fn launch(_: Launch<'_>) -> Result<Box<dyn Cluster>> {
    absent()
}
