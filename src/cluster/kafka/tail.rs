//! Follows a file that another process appends to.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::PathBuf,
};

pub struct Tail {
    path: PathBuf,
    position: u64,
}

impl Tail {
    pub fn new(path: PathBuf) -> Tail {
        Tail { path, position: 0 }
    }

    /// Everything that has not been consumed. A file that does not exist yet is empty.
    pub fn peek(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        match File::open(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            opened => {
                let mut file = opened?;
                file.seek(SeekFrom::Start(self.position))?;
                file.read_to_end(&mut bytes)?;
            }
        }
        Ok(bytes)
    }

    pub fn consume(&mut self, count: usize) {
        self.position += count as u64;
    }

    /// Consumes the whole lines that are new.
    pub fn lines(&mut self) -> io::Result<String> {
        let bytes = self.peek()?;
        let whole = memchr::memrchr(b'\n', &bytes).map_or(0, |last| last + 1);
        self.consume(whole);
        Ok(String::from_utf8_lossy(&bytes[..whole]).into_owned())
    }
}
