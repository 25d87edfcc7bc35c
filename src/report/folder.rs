//! The `--out` folder: its reports, and a folder for each run. Whatever is written goes in its [`Ledger`].

use std::{
    fs::{self, File, TryLockError},
    io::{self, Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::statvfs::statvfs;
use walkdir::{DirEntry, WalkDir};

use super::{
    Format, Report, html, junit,
    ledger::{Ledger, Written, unusable},
    text,
};
use crate::{cluster, history::HISTORY_FILE};

pub const REPORT_FILE: &str = "report.json";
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
    ledger: Ledger,
    _lock: File,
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
        let ledger = Ledger::open(&path, &RENDERINGS.map(|(name, _)| name))?;
        Ok(Folder { path, ledger, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Fails if one of this command's `inputs` is earlier output here, which it would replace.
    pub fn spare(&self, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<()> {
        for input in inputs {
            let input = input.as_ref();
            ensure!(
                !self.ledger.lists(input) && !self.ledger.lists(&input.join(REPORT_FILE)),
                "{} is earlier output in --out, which this command would replace\nhelp: choose another --out",
                input.display()
            );
        }
        Ok(())
    }

    /// Whether `path` is this folder, or its report.
    pub fn is(&self, path: &Path) -> bool {
        let real = path.canonicalize().ok();
        real.is_some()
            && [self.path.clone(), self.path.join(REPORT_FILE)].iter().any(|own| own.canonicalize().ok() == real)
    }

    /// Removes what earlier commands wrote.
    pub fn clear(&mut self) -> Result<()> {
        self.ledger.clear()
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
        self.ledger.note([name.clone(), name.join(HISTORY_FILE)].map(|path| Written { path, digest: None }))?;
        Ok(name)
    }

    /// Lists the logs and the data that the run left in its folder, so that a later command may replace them.
    pub fn end_run(&self, name: &Path) -> Result<()> {
        let is_ours = |entry: &DirEntry| entry.depth() != 1 || entry.file_name().to_str().is_some_and(cluster::writes);
        let mut written = Vec::new();
        for entry in WalkDir::new(self.path.join(name)).min_depth(1).into_iter().filter_entry(is_ours) {
            let path = entry.with_context(|| self.cannot_write(name))?.path().strip_prefix(&self.path)?.to_owned();
            written.push(Written { path, digest: None });
        }
        self.ledger.note(written)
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
            self.ledger.note([Written { path: parent.into(), digest: None }])?;
        }
        let stem = name.file_stem().unwrap_or_default().to_string_lossy();
        let extension = name.extension().unwrap_or_default();
        let numbered = (2u32..).map(|number| name.with_file_name(format!("{stem}-{number}")).with_extension(extension));
        let mut names = std::iter::once(name.to_owned()).chain(numbered);
        let name = names.find(|name| self.path.join(name).symlink_metadata().is_err()).expect("some name is free");
        self.write(&name, content).map(|()| name)
    }

    fn write(&self, name: &Path, content: &str) -> Result<()> {
        self.ledger.note([Written { path: name.into(), digest: Some(text::digest(content.as_bytes())) }])?;
        let write = || -> io::Result<()> {
            let readable = fs::Permissions::from_mode(0o666);
            let mut file = tempfile::Builder::new().permissions(readable).tempfile_in(&self.path)?;
            file.as_file_mut().write_all(content.as_bytes())?;
            file.persist(self.path.join(name))?;
            Ok(())
        };
        write().with_context(|| self.cannot_write(name))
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
