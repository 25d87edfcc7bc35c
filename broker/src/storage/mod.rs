//! A node's data: one log for each partition, and a few small files. All of it goes through [`Disk`].

mod epochs;
pub mod faults;
mod file;
mod log;
mod memory;
mod producers;

use std::io;

use bytes::Bytes;
pub use epochs::Epochs;
pub use file::FileDisk;
pub use log::Log;
pub use memory::MemoryDisk;
use serde::{Serialize, de::DeserializeOwned};

pub trait Disk {
    /// Opens a partition's log, or creates it empty.
    fn log(&self, partition: usize) -> io::Result<Box<dyn LogFile>>;

    fn read(&self, name: &str) -> io::Result<Option<Vec<u8>>>;

    /// Replaces a small file in one step. A simulated power loss spares these files.
    fn write(&self, name: &str, bytes: Vec<u8>) -> io::Result<()>;

    fn erase(&self) -> io::Result<()>;
}

pub trait LogFile {
    fn size(&self) -> u64;

    /// How much of the file a power loss would spare.
    fn synced_size(&self) -> u64;

    fn read(&self, position: u64, length: usize) -> io::Result<Bytes>;

    /// Writes the parts one after another from `position`, which is at most the size.
    fn write(&mut self, position: u64, parts: &[&[u8]]) -> io::Result<()>;

    fn truncate(&mut self, size: u64) -> io::Result<()>;

    fn sync(&mut self) -> io::Result<()>;
}

impl dyn Disk {
    pub fn load<T: DeserializeOwned>(&self, name: &str) -> io::Result<Option<T>> {
        let damaged = |error| io::Error::other(format!("the file `{name}` is damaged: {error}"));
        self.read(name)?.map(|bytes| postcard::from_bytes(&bytes).map_err(damaged)).transpose()
    }

    pub fn save(&self, name: &str, value: &impl Serialize) -> io::Result<()> {
        self.write(name, postcard::to_stdvec(value).map_err(io::Error::other)?)
    }
}
