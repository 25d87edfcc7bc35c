//! The user's cache folder. An entry is there whole or not at all, and is built only once.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use crate::cluster::reaper;

pub fn folder() -> Result<PathBuf> {
    let cache = dirs::cache_dir().context("cannot tell where your cache folder is: set HOME or XDG_CACHE_HOME")?;
    Ok(cache.join("chaos/kafka"))
}

/// Unless `entry` exists, has `build` fill an empty folder (its first argument; the second is for
/// whatever else it needs to write) and puts that in its place.
pub fn build_once(entry: &Path, build: impl FnOnce(&Path, &Path) -> Result<()>) -> Result<()> {
    if entry.exists() {
        return Ok(());
    }
    let cache = folder()?;
    let unwritable = || format!("cannot write to the cache folder {} (XDG_CACHE_HOME moves it)", cache.display());
    fs::create_dir_all(&cache).with_context(unwritable)?;
    let lock = File::create(cache.join("lock")).with_context(unwritable)?;
    lock.lock().with_context(unwritable)?;
    if entry.exists() {
        return Ok(());
    }
    let work = tempfile::tempdir_in(reaper::scratch()?)?;
    let built = work.path().join("built");
    fs::create_dir(&built)?;
    build(&built, work.path())?;
    publish(&built, &cache.join("partial"), entry).with_context(unwritable)
}

/// A rename is atomic only within one file system, so the files are copied there first.
fn publish(built: &Path, partial: &Path, entry: &Path) -> io::Result<()> {
    if partial.exists() {
        fs::remove_dir_all(partial)?;
    }
    copy_folder(built, partial)?;
    entry.parent().map(fs::create_dir_all).transpose()?;
    fs::rename(partial, entry)
}

pub fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    for entry in WalkDir::new(from) {
        let entry = entry?;
        let copy = to.join(entry.path().strip_prefix(from).expect("the walk starts there"));
        if entry.file_type().is_dir() { fs::create_dir_all(copy)? } else { _ = fs::copy(entry.path(), copy)? }
    }
    Ok(())
}
