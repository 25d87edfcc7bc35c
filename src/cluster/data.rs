//! Where the nodes of one run keep their data.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::{Options, reaper};
use crate::node::Node;

/// Its name in a run's folder, if it is kept.
pub const DATA_FOLDER: &str = "data";

/// Unless it is to be kept, it is removed on drop, so end the processes first.
pub enum DataFolder {
    Kept(PathBuf),
    Scratch(TempDir),
}

impl DataFolder {
    pub fn new(options: &Options, run_folder: &Path) -> Result<DataFolder> {
        if options.keep_data {
            let path = std::path::absolute(run_folder.join(DATA_FOLDER))?;
            fs::create_dir_all(&path).with_context(|| format!("cannot create {}", path.display()))?;
            return Ok(DataFolder::Kept(path));
        }
        let scratch = tempfile::Builder::new().prefix("run-").tempdir_in(reaper::scratch()?);
        Ok(DataFolder::Scratch(scratch.context("cannot make a scratch folder")?))
    }

    pub fn path(&self) -> &Path {
        match self {
            DataFolder::Kept(path) => path,
            DataFolder::Scratch(folder) => folder.path(),
        }
    }

    /// The node's own folder, which the target creates.
    pub fn of(&self, node: Node) -> PathBuf {
        self.path().join(node.to_string())
    }
}
