//! Runs commands as a user would, each in a scratch folder, and times them.

use std::{
    ffi::OsStr,
    fs::{self, File},
    path::Path,
    process::{Child, Command, Stdio},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use chaos::cluster::reaper;
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tempfile::TempDir;

use crate::CHAOS;

/// A command that takes less than this many seconds is run three times.
const QUICK: f64 = 3.0;

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub peak_bytes: u64,
}

/// It goes when it is dropped, or when the benchmark ends, however that ends.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Result<Folder> {
        Ok(Folder(tempfile::tempdir_in(reaper::scratch()?)?))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) -> Result<()> {
        fs::write(self.path().join(file), content).with_context(|| format!("cannot write {file}"))
    }

    pub fn read(&self, file: &str) -> Result<String> {
        fs::read_to_string(self.path().join(file)).with_context(|| format!("cannot read {file}"))
    }

    /// Its output goes to the files `stdout` and `stderr`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Result<Command> {
        let file = |name| File::create(self.path().join(name));
        let mut command = Command::new(program);
        command.current_dir(self.path()).stdin(Stdio::null()).stdout(file("stdout")?).stderr(file("stderr")?);
        Ok(command)
    }

    /// Runs a command to its end, which must be with this exit code.
    pub fn once(&self, words: &[&str], code: i32) -> Result<Cost> {
        let mut command = self.command("time")?;
        command.args(["--quiet", "--format=%M", "--output=peak"]).args(words);
        let began = Instant::now();
        let status = command.status().context("cannot run GNU time")?;
        let seconds = began.elapsed().as_secs_f64();
        ensure!(status.code() == Some(code), "`{}` ended with {status}{}", words.join(" "), self.last_words());
        Ok(Cost { seconds, peak_bytes: self.read("peak")?.trim().parse::<u64>()? << 10 })
    }

    /// Like [`Folder::once`], but the median of three runs where they are quick.
    pub fn measure(&self, words: &[&str], code: i32) -> Result<Cost> {
        let first = self.once(words, code)?;
        if first.seconds > QUICK {
            return Ok(first);
        }
        Ok(median(vec![first, self.once(words, code)?, self.once(words, code)?], |cost| cost.seconds))
    }

    /// Measures a chaos command that must succeed.
    pub fn chaos(&self, arguments: &str) -> Result<Cost> {
        self.measure(&[CHAOS].into_iter().chain(arguments.split(' ')).collect::<Vec<_>>(), 0)
    }

    pub fn last_words(&self) -> String {
        let printed = ["stdout", "stderr"].map(|file| self.read(file).unwrap_or_default());
        let last =
            |text: &String| text.lines().skip(text.lines().count().saturating_sub(15)).collect::<Vec<_>>().join("\n");
        printed.iter().flat_map(|text| ["\n".into(), last(text)]).collect()
    }
}

pub fn median<T>(mut items: Vec<T>, by: impl Fn(&T) -> f64) -> T {
    items.sort_by(|a, b| by(a).total_cmp(&by(b)));
    items.swap_remove(items.len() / 2)
}

/// A process that is sent this signal, and waited for, when it is dropped.
pub struct Running(pub Child, pub Signal);

impl Drop for Running {
    fn drop(&mut self) {
        if let Ok(None) = self.0.try_wait() {
            _ = kill(Pid::from_raw(self.0.id() as i32), self.1);
            _ = self.0.wait();
        }
    }
}
