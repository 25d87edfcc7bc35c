//! A data folder. Beside each log stands its synced size, so that a power loss can be played later.

use std::{
    fs::{self, File},
    io::{self, IoSlice},
    os::unix::fs::FileExt,
    path::PathBuf,
};

use bytes::Bytes;

use super::{Disk, LogFile};

pub struct FileDisk(PathBuf);

impl FileDisk {
    pub fn open(folder: PathBuf) -> io::Result<FileDisk> {
        fs::create_dir_all(&folder)?;
        Ok(FileDisk(folder))
    }

    fn file(&self, name: String) -> io::Result<File> {
        File::options().read(true).write(true).create(true).truncate(false).open(self.0.join(name))
    }
}

impl Disk for FileDisk {
    fn log(&self, partition: usize) -> io::Result<Box<dyn LogFile>> {
        let file = self.file(format!("{partition}.log"))?;
        let size = file.metadata()?.len();
        let marker = format!("{partition}.synced");
        let synced = self.read(&marker)?.and_then(|bytes| bytes.try_into().ok()).map_or(0, u64::from_le_bytes);
        Ok(Box::new(Segment { file, size, synced: synced.min(size), marker: self.0.join(marker) }))
    }

    fn read(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        match fs::read(self.0.join(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map(Some),
        }
    }

    fn write(&self, name: &str, bytes: Vec<u8>) -> io::Result<()> {
        let draft = self.0.join(format!("{name}.new"));
        fs::write(&draft, bytes)?;
        fs::rename(draft, self.0.join(name))
    }

    fn erase(&self) -> io::Result<()> {
        fs::remove_dir_all(&self.0)?;
        fs::create_dir(&self.0)
    }
}

struct Segment {
    file: File,
    size: u64,
    synced: u64,
    marker: PathBuf,
}

impl Segment {
    fn mark_synced(&mut self, size: u64) -> io::Result<()> {
        self.synced = size;
        // One small write in place, which a kill cannot leave half done.
        File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(&self.marker)?
            .write_all_at(&size.to_le_bytes(), 0)
    }
}

impl LogFile for Segment {
    fn size(&self) -> u64 {
        self.size
    }

    fn synced_size(&self) -> u64 {
        self.synced
    }

    fn read(&self, position: u64, length: usize) -> io::Result<Bytes> {
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, position)?;
        Ok(bytes.into())
    }

    fn write(&mut self, mut position: u64, parts: &[&[u8]]) -> io::Result<()> {
        let mut slices: Vec<IoSlice> = parts.iter().map(|part| IoSlice::new(part)).collect();
        let mut rest = &mut slices[..];
        while !rest.is_empty() {
            let written = nix::sys::uio::pwritev(&self.file, rest, position as i64)?;
            IoSlice::advance_slices(&mut rest, written);
            position += written as u64;
        }
        self.size = self.size.max(position);
        Ok(())
    }

    fn truncate(&mut self, size: u64) -> io::Result<()> {
        self.file.set_len(size)?;
        self.size = size;
        if self.synced > size { self.mark_synced(size) } else { Ok(()) }
    }

    fn sync(&mut self) -> io::Result<()> {
        self.file.sync_data()?;
        self.mark_synced(self.size)
    }
}
