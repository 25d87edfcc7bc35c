//! The `--out` folder. chaos lists there every file that it writes, and replaces or removes only those.

use std::{
    collections::HashSet,
    fs::{self, File, TryLockError},
    io::{self, Read, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::Mutex,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use nix::sys::statvfs::statvfs;
use serde::{Deserialize, Serialize};

use super::{Format, Report, html, junit, result::is_inside, text};
use crate::run::HISTORY_FILE;

pub const REPORT_FILE: &str = "report.json";
const LEDGER_FILE: &str = ".chaos-files";
const LEDGER_HEADING: &str = "# The files that chaos wrote here, and may replace.\n";
const DEFAULT_PARENT: &str = "reports/runs";
const MAX_NAME: usize = 120;
const REPORT_BYTES_PER_RUN: u64 = 32 << 10;
const MAX_RESERVE: u64 = 32 << 20;

type Render = fn(&Report) -> String;
const RENDERINGS: [(&str, Render); 4] = [
    (REPORT_FILE, |report| report.render(Format::Json)),
    ("junit.xml", junit::render),
    ("report.md", |report| report.render(Format::Markdown)),
    ("report.html", html::render),
];

/// Locked for as long as this value lives.
pub struct Folder {
    path: PathBuf,
    ledger: Mutex<File>,
    /// What earlier commands wrote, oldest first.
    earlier: Vec<Written>,
    _lock: File,
}

#[derive(Serialize, Deserialize)]
struct Written {
    path: PathBuf,
    /// Kept for reports and plans, which people edit: once changed, such a file is theirs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    digest: Option<String>,
}

impl Written {
    fn is_unchanged(&self, path: &Path) -> bool {
        self.digest.as_ref().is_none_or(|digest| fs::read(path).is_ok_and(|content| text::digest(&content) == *digest))
    }
}

impl Folder {
    /// Takes this folder, or else a new one under `reports/runs/`. Removes nothing yet.
    pub fn open(path: Option<&Path>) -> Result<Folder> {
        let path = match path {
            Some(path) => fs::create_dir_all(path).map(|()| path.to_owned()),
            None => fs::create_dir_all(DEFAULT_PARENT).and_then(|()| {
                let now = jiff::ZonedDateTime::now().strftime("%Y-%m-%d-%H%M%S").to_string();
                create_unique(Path::new(DEFAULT_PARENT), &now).map(|name| Path::new(DEFAULT_PARENT).join(name))
            }),
        }
        .map_err(|error| unusable(path.unwrap_or(DEFAULT_PARENT.as_ref()), &error))?;

        let lock = File::open(&path).map_err(|error| unusable(&path, &error))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                bail!("another chaos is writing to {}\nhelp: wait for it, or choose another --out", path.display())
            }
            Err(TryLockError::Error(error)) => return Err(unusable(&path, &error)),
        }
        let earlier = read_ledger(&path)?;
        for (name, _) in RENDERINGS {
            ensure!(is_replaceable(&path, name, &earlier), not_ours(&path.join(name)));
        }
        // Appending to an earlier ledger would work even in a read-only folder.
        let ledger = tempfile::tempfile_in(&path).and_then(|_| open_ledger(&path));
        let ledger = Mutex::new(ledger.map_err(|error| unusable(&path, &error))?);
        Ok(Folder { path, ledger, earlier, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Removes what earlier commands wrote. A folder stays if anything else has been put in it.
    pub fn clear(&mut self) -> Result<()> {
        let root = self.path.canonicalize()?;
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
        Ok(self.ledger.get_mut().expect("no writer panics").set_len(LEDGER_HEADING.len() as u64)?)
    }

    /// Holds room for the reports of this many runs until the file is dropped, so that histories cannot take it all.
    pub fn reserve(&self, runs: usize) -> io::Result<File> {
        let disk = statvfs(&self.path)?;
        let room = (REPORT_BYTES_PER_RUN * (runs as u64 + 1)).min(MAX_RESERVE);
        let room = room.min(disk.blocks_available().saturating_mul(disk.fragment_size()) / 4);
        let mut file = tempfile::tempfile_in(&self.path)?;
        io::copy(&mut io::repeat(0).take(room), &mut file).map(|_| file)
    }

    /// Makes an empty folder for one run of the cell at this position, and returns its name.
    pub fn begin_run(&self, position: usize, repeat: u32, cell: &str) -> Result<PathBuf> {
        let words = format!("{:03} r{repeat} {cell}", position + 1);
        let is_plain = |c: char| c.is_ascii_alphanumeric();
        let plain: Vec<_> = words.split(|c| !is_plain(c)).filter(|word| !word.is_empty()).collect();
        let mut name = plain.join("-");
        name.truncate(MAX_NAME);
        let name = create_unique(&self.path, &name).with_context(|| self.cannot_write(name.as_ref()))?;
        self.note([name.clone(), name.join(HISTORY_FILE)].map(|path| Written { path, digest: None }))?;
        Ok(name)
    }

    /// Lists what the run left in its folder, so that a later command may replace it.
    pub fn end_run(&self, name: &Path) -> Result<()> {
        let mut written = Vec::new();
        let mut folders = vec![name.to_owned()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(self.path.join(&folder)).with_context(|| self.cannot_write(&folder))? {
                let entry = entry?;
                let path = folder.join(entry.file_name());
                if entry.file_type()?.is_dir() {
                    folders.push(path.clone());
                }
                written.push(Written { path, digest: None });
            }
        }
        self.note(written)
    }

    /// Makes this the home of runs that were saved elsewhere, by copying their histories in.
    /// Earlier output is removed, unless some of these runs are part of it.
    pub fn adopt(&mut self, report: &mut Report) -> Result<()> {
        let root = self.path.canonicalize()?;
        let within = |history: &Path| Some(history.canonicalize().ok()?.strip_prefix(&root).ok()?.to_owned());
        if !report.runs.iter().filter_map(|run| run.saved_at.as_deref()).any(|history| within(history).is_some()) {
            self.clear()?;
        }
        for run in &mut report.runs {
            run.history = None;
            let Some(source) = run.saved_at.as_deref().filter(|source| source.is_file()) else { continue };
            run.history = within(source);
            if run.history.is_none() {
                let cell = text::cell_name(&run.plan, &run.cell, &run.target);
                let history = self.begin_run(run.position, run.repeat, &cell)?.join(HISTORY_FILE);
                fs::copy(source, self.path.join(&history)).with_context(|| self.cannot_write(&history))?;
                run.history = Some(history);
            }
        }
        Ok(())
    }

    /// Writes every rendering. Each file is replaced whole or not at all.
    pub fn save(&self, report: &Report) -> Result<()> {
        RENDERINGS.iter().try_for_each(|(name, render)| self.write(name.as_ref(), &render(report)))
    }

    /// Writes a new file, at most one folder deep, and returns its name: `name`, numbered if that is taken.
    pub fn add_file(&self, name: &Path, content: &str) -> Result<PathBuf> {
        if let Some(parent) = name.parent().filter(|parent| !self.path.join(parent).exists()) {
            fs::create_dir(self.path.join(parent)).with_context(|| self.cannot_write(parent))?;
            self.note([Written { path: parent.into(), digest: None }])?;
        }
        let stem = name.file_stem().unwrap_or_default().to_string_lossy();
        let extension = name.extension().unwrap_or_default();
        let numbered = (2u32..).map(|number| name.with_file_name(format!("{stem}-{number}")).with_extension(extension));
        let mut names = std::iter::once(name.to_owned()).chain(numbered);
        let name = names.find(|name| self.path.join(name).symlink_metadata().is_err()).expect("some name is free");
        self.write(&name, content).map(|()| name)
    }

    fn write(&self, name: &Path, content: &str) -> Result<()> {
        self.note([Written { path: name.into(), digest: Some(text::digest(content.as_bytes())) }])?;
        let write = || -> io::Result<()> {
            let readable = fs::Permissions::from_mode(0o666);
            let mut file = tempfile::Builder::new().permissions(readable).tempfile_in(&self.path)?;
            file.as_file_mut().write_all(content.as_bytes())?;
            file.persist(self.path.join(name))?;
            Ok(())
        };
        write().with_context(|| self.cannot_write(name))
    }

    fn note(&self, written: impl IntoIterator<Item = Written>) -> Result<()> {
        let mut lines = String::new();
        for one in written {
            lines += &(serde_json::to_string(&one)? + "\n");
        }
        let mut ledger = self.ledger.lock().expect("no writer panics");
        ledger.write_all(lines.as_bytes()).with_context(|| self.cannot_write(LEDGER_FILE.as_ref()))
    }

    fn cannot_write(&self, name: &Path) -> String {
        format!("cannot write {}", self.path.join(name).display())
    }
}

/// Creates `name`, or else `name-2`, `name-3` and so on, and returns which.
fn create_unique(parent: &Path, name: &str) -> io::Result<PathBuf> {
    let mut candidate = name.to_owned();
    for next in 2.. {
        match fs::create_dir(parent.join(&candidate)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => candidate = format!("{name}-{next}"),
            other => return other.map(|()| candidate.into()),
        }
    }
    unreachable!("a folder holds fewer names than there are numbers")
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

fn unusable(path: &Path, error: &io::Error) -> anyhow::Error {
    let help = match error.raw_os_error() {
        Some(nix::libc::EMFILE) => "raise `ulimit -n`",
        Some(nix::libc::ENOSPC) => "make room, or give --out a folder on another disk",
        _ => "give --out a folder that you can write to",
    };
    anyhow!("cannot write to {}: {error}\nhelp: {help}", path.display())
}
