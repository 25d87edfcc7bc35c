//! A disk in memory. Clones share their contents, so the data outlives a simulated process.

use std::{cell::RefCell, collections::BTreeMap, io, rc::Rc};

use bytes::Bytes;

use super::{Disk, LogFile};

#[derive(Clone, Default)]
pub struct MemoryDisk(Rc<RefCell<Contents>>);

#[derive(Default)]
struct Contents {
    logs: BTreeMap<usize, MemoryFile>,
    files: BTreeMap<String, Vec<u8>>,
}

impl Disk for MemoryDisk {
    fn log(&self, partition: usize) -> io::Result<Box<dyn LogFile>> {
        Ok(Box::new(self.0.borrow_mut().logs.entry(partition).or_default().clone()))
    }

    fn read(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        Ok(self.0.borrow().files.get(name).cloned())
    }

    fn write(&self, name: &str, bytes: Vec<u8>) -> io::Result<()> {
        self.0.borrow_mut().files.insert(name.to_owned(), bytes);
        Ok(())
    }

    fn erase(&self) -> io::Result<()> {
        self.0.take();
        Ok(())
    }
}

#[derive(Clone, Default)]
struct MemoryFile(Rc<RefCell<Data>>);

#[derive(Default)]
struct Data {
    bytes: Vec<u8>,
    synced: u64,
}

impl LogFile for MemoryFile {
    fn size(&self) -> u64 {
        self.0.borrow().bytes.len() as u64
    }

    fn synced_size(&self) -> u64 {
        self.0.borrow().synced
    }

    fn read(&self, position: u64, length: usize) -> io::Result<Bytes> {
        Ok(Bytes::copy_from_slice(&self.0.borrow().bytes[position as usize..][..length]))
    }

    fn write(&mut self, position: u64, parts: &[&[u8]]) -> io::Result<()> {
        let bytes = &mut self.0.borrow_mut().bytes;
        let mut position = position as usize;
        for part in parts {
            let (over, beyond) = part.split_at(part.len().min(bytes.len() - position));
            bytes[position..][..over.len()].copy_from_slice(over);
            bytes.extend_from_slice(beyond);
            position += part.len();
        }
        Ok(())
    }

    fn truncate(&mut self, size: u64) -> io::Result<()> {
        let mut data = self.0.borrow_mut();
        data.bytes.truncate(size as usize);
        data.synced = data.synced.min(size);
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        self.0.borrow_mut().synced = self.size();
        Ok(())
    }
}
