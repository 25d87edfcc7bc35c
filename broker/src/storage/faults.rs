//! What can happen to the disk of a broker that is down.

use std::io;

use super::Disk;
use crate::batch::HEADER_BYTES;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiskFault {
    /// Every log loses what was never synced, but for a torn piece of its next batch.
    PowerLoss,
    Wipe,
    /// One bit flips in the middle of every log.
    BitFlip,
}

impl DiskFault {
    pub fn strike(self, disk: &dyn Disk, partitions: impl Iterator<Item = usize>) -> io::Result<()> {
        if self == DiskFault::Wipe {
            return disk.erase();
        }
        for partition in partitions {
            let mut log = disk.log(partition)?;
            if self == DiskFault::PowerLoss {
                log.truncate(log.size().min(log.synced_size() + HEADER_BYTES as u64 + 1))?;
            } else if log.size() > 0 {
                let middle = log.size() / 2;
                log.write(middle, &[&[log.read(middle, 1)?[0] ^ 1]])?;
            }
        }
        Ok(())
    }
}
