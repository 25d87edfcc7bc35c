//! The list of what chaos wrote in an output folder. It replaces or removes only those files.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, Read, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::Mutex,
};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};

use super::{load::is_inside, text};

const LEDGER_FILE: &str = ".chaos-files";
const LEDGER_HEADING: &str = "# The files that chaos wrote here, and may replace.\n";

pub struct Ledger {
    folder: PathBuf,
    file: Mutex<File>,
    /// What earlier commands wrote, oldest first.
    earlier: Vec<Written>,
}

#[derive(Serialize, Deserialize)]
pub struct Written {
    pub path: PathBuf,
    /// Kept for reports and plans, which people edit: once changed, such a file is theirs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
}

impl Written {
    fn is_unchanged(&self, path: &Path) -> bool {
        self.digest.as_ref().is_none_or(|digest| fs::read(path).is_ok_and(|content| text::digest(&content) == *digest))
    }
}

impl Ledger {
    /// Fails if the folder cannot be written, or if a file with one of these names is the user's.
    pub fn open(folder: &Path, reports: &[&str]) -> Result<Ledger> {
        let earlier = read_ledger(folder)?;
        for name in reports {
            ensure!(is_replaceable(folder, name, &earlier), not_ours(&folder.join(name)));
        }
        // Appending to an earlier ledger would work even in a read-only folder.
        let file = tempfile::tempfile_in(folder).and_then(|_| open_ledger(folder));
        Ok(Ledger { folder: folder.into(), file: Mutex::new(file.map_err(|error| unusable(folder, &error))?), earlier })
    }

    /// Whether [`Ledger::clear`] would remove this file.
    pub fn lists(&self, file: &Path) -> bool {
        let (Ok(root), Ok(file)) = (self.folder.canonicalize(), file.canonicalize()) else { return false };
        self.earlier.iter().any(|written| root.join(&written.path) == file && written.is_unchanged(&file))
    }

    /// Removes what earlier commands wrote. A folder stays if anything else has been put in it.
    pub fn clear(&mut self) -> Result<()> {
        let root = self.folder.canonicalize()?;
        for written in std::mem::take(&mut self.earlier).iter().rev().filter(|written| is_inside(&written.path)) {
            let path = root.join(&written.path);
            let no_link_on_the_way =
                path.parent().is_some_and(|parent| parent.canonicalize().is_ok_and(|is| is == parent));
            let removed = match path.symlink_metadata() {
                Ok(found) if no_link_on_the_way && found.is_dir() => fs::remove_dir(&path),
                Ok(found) if no_link_on_the_way && found.is_file() && written.is_unchanged(&path) => {
                    fs::remove_file(&path)
                }
                _ => Ok(()),
            };
            if let Err(error) = removed
                && error.kind() != io::ErrorKind::DirectoryNotEmpty
            {
                return Err(unusable(&path, &error));
            }
        }
        Ok(self.file.get_mut().expect("no writer panics").set_len(LEDGER_HEADING.len() as u64)?)
    }

    pub fn note(&self, written: impl IntoIterator<Item = Written>) -> Result<()> {
        let mut lines = String::new();
        for one in written {
            lines += &(serde_json::to_string(&one)? + "\n");
        }
        let mut file = self.file.lock().expect("no writer panics");
        file.write_all(lines.as_bytes())
            .with_context(|| format!("cannot write {}", self.folder.join(LEDGER_FILE).display()))
    }
}

fn read_ledger(folder: &Path) -> Result<Vec<Written>> {
    let path = folder.join(LEDGER_FILE);
    let Ok(found) = path.symlink_metadata() else { return Ok(Vec::new()) };
    ensure!(found.is_file(), not_ours(&path));
    let mut content = String::new();
    File::open(&path)
        .and_then(|mut file| file.read_to_string(&mut content))
        .map_err(|error| unusable(&path, &error))?;
    ensure!(content.is_empty() || content.starts_with(LEDGER_HEADING), not_ours(&path));
    // A line cut short by a full disk claims nothing.
    Ok(content.lines().filter_map(|line| serde_json::from_str(line).ok()).collect())
}

fn open_ledger(folder: &Path) -> io::Result<File> {
    let mut options = File::options();
    let mut ledger =
        options.append(true).create(true).custom_flags(nix::libc::O_NOFOLLOW).open(folder.join(LEDGER_FILE))?;
    let opening = if ledger.metadata()?.len() == 0 { LEDGER_HEADING } else { "\n" };
    ledger.write_all(opening.as_bytes())?;
    Ok(ledger)
}

/// Whether this report is absent, or just as chaos left it.
fn is_replaceable(folder: &Path, name: &str, earlier: &[Written]) -> bool {
    let path = folder.join(name);
    let Ok(found) = path.symlink_metadata() else { return true };
    let ours = earlier.iter().filter(|written| written.path == Path::new(name));
    let digests: HashSet<_> = ours.filter_map(|written| written.digest.as_ref()).collect();
    found.is_file()
        && !digests.is_empty()
        && fs::read(path).is_ok_and(|content| digests.contains(&text::digest(&content)))
}

fn not_ours(path: &Path) -> String {
    let path = path.display();
    format!("{path} was not written by chaos, or has been changed since\nhelp: move it away, or choose another --out")
}

pub fn unusable(path: &Path, error: &io::Error) -> anyhow::Error {
    let help = match error.raw_os_error() {
        Some(nix::libc::EMFILE) => "raise `ulimit -n`",
        Some(nix::libc::ENOSPC) => "make room, or give --out a folder on another disk",
        _ => "give --out a folder that you can write to",
    };
    anyhow!("cannot write to {}: {error}\nhelp: {help}", path.display())
}
