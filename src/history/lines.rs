//! The lines of a text file, as UTF-8, in bounded memory however long the file is.

use std::{
    fmt,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

/// Room for a record of Kafka's default largest size, with every byte of it escaped.
const MAX_LINE: usize = 16 << 20;
const CHUNK: u64 = 1 << 16;

pub struct Lines {
    path: PathBuf,
    source: DecodeReaderBytes<File, Vec<u8>>,
    buffer: Vec<u8>,
    /// Where the next line starts in `buffer`.
    start: usize,
    number: u64,
    exhausted: bool,
}

impl Lines {
    pub fn open(path: &Path) -> Result<Lines> {
        let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        let source = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
        Ok(Lines { path: path.into(), source, buffer: Vec::new(), start: 0, number: 0, exhausted: false })
    }

    /// The next line that is not blank, trimmed.
    pub fn next(&mut self) -> Result<Option<(Place<'_>, &[u8])>> {
        while !self.exhausted {
            self.number += 1;
            let end = self.line_end()?;
            let line = std::mem::replace(&mut self.start, end + 1)..end;
            if !self.buffer[line.clone()].trim_ascii().is_empty() {
                return Ok(Some((self.place(), self.buffer[line].trim_ascii())));
            }
        }
        Ok(None)
    }

    fn line_end(&mut self) -> Result<usize> {
        let mut searched = self.start;
        loop {
            if let Some(length) = memchr::memchr(b'\n', &self.buffer[searched..]) {
                return Ok(searched + length);
            }
            self.buffer.drain(..std::mem::take(&mut self.start));
            searched = self.buffer.len();
            if searched > MAX_LINE {
                bail!("{}: the line is longer than {} MB", self.place(), MAX_LINE >> 20);
            }
            let read = self.source.by_ref().take(CHUNK).read_to_end(&mut self.buffer);
            if read.with_context(|| format!("cannot read {}", self.path.display()))? == 0 {
                self.exhausted = true;
                return Ok(searched);
            }
        }
    }

    /// Whether the file ended within the line last returned.
    pub fn was_cut_short(&self) -> bool {
        self.exhausted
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
