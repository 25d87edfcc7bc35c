//! The lines of a text file, as UTF-8, in bounded memory however long the file is.

use std::{
    fmt,
    io::{BufRead, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

use crate::text_file;

/// Room for a record of Kafka's default largest size, with every byte of it escaped.
const MAX_LINE: usize = 16 << 20;

pub struct Lines {
    path: PathBuf,
    source: Box<dyn BufRead>,
    line: String,
    number: u64,
}

impl Lines {
    pub fn open(path: &Path) -> Result<Lines> {
        let source = text_file::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Lines { path: path.into(), source, line: String::new(), number: 0 })
    }

    /// The next line that is not blank, trimmed.
    pub fn next(&mut self) -> Result<Option<(Place<'_>, &str)>> {
        loop {
            self.number += 1;
            self.line.clear();
            let mut bounded = self.source.by_ref().take(MAX_LINE as u64);
            let read = bounded.read_line(&mut self.line);
            let is_within_limit = bounded.limit() > 0;
            ensure!(is_within_limit, "{}: the line is longer than {} MB", self.place(), MAX_LINE >> 20);
            if read.with_context(|| format!("cannot read {}", self.path.display()))? == 0 {
                return Ok(None);
            }
            if !self.line.trim_ascii().is_empty() {
                return Ok(Some((self.place(), self.line.trim_ascii())));
            }
        }
    }

    /// Whether the file ended within the line last returned.
    pub fn was_cut_short(&self) -> bool {
        !self.line.ends_with('\n')
    }

    /// That of the line last returned.
    pub fn place(&self) -> Place<'_> {
        Place(&self.path, self.number)
    }
}

/// Shown as `FILE:LINE`.
pub struct Place<'a>(&'a Path, u64);

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.0.display(), self.1)
    }
}
