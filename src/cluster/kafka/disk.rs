//! A broker's data folder, and what the disk faults do to it.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::{CLUSTER_ID, TOPIC, wire::Extent};
use crate::node::Node;

const IDENTITY: &str = "meta.properties";
/// How much of the first unsynced batch a power loss leaves behind.
const TORN_BYTES: u64 = 7;

/// Gives a broker an empty disk. Its directory id is the same each time: under a new one, Kafka
/// sometimes leaves the broker's partitions without a leader.
pub fn format(data: &Path, broker: Node) -> io::Result<()> {
    if data.exists() {
        fs::remove_dir_all(data)?;
    }
    fs::create_dir_all(data)?;
    let id = broker.id();
    let identity =
        format!("version=1\nnode.id={id}\ncluster.id={CLUSTER_ID}\ndirectory.id=chaos-disk-of-broker{id}A\n");
    fs::write(data.join(IDENTITY), identity)
}

pub fn partition_folder(data: &Path, partition: u32) -> PathBuf {
    data.join(format!("{TOPIC}-{partition}"))
}

/// One replica's segments, and the whole batches in them.
pub struct Log {
    segments: Vec<PathBuf>,
    batches: Vec<Batch>,
}

struct Batch {
    segment: usize,
    position: u64,
    extent: Extent,
}

impl Log {
    pub fn open(data: &Path, partition: u32) -> io::Result<Log> {
        let (segments, mut batches) = (segments(data, partition)?, Vec::new());
        for (segment, path) in segments.iter().enumerate() {
            let file = File::open(path)?;
            let (length, mut position, mut header) = (file.metadata()?.len(), 0, [0; Extent::HEADER]);
            while position + Extent::HEADER as u64 <= length {
                file.read_exact_at(&mut header, position)?;
                let Some(extent) = Extent::of(&header).filter(|extent| position + extent.size as u64 <= length) else {
                    break;
                };
                batches.push(Batch { segment, position, extent });
                position += extent.size as u64;
            }
        }
        Ok(Log { segments, batches })
    }

    pub fn batch_ends(&self) -> impl Iterator<Item = u64> {
        self.batches.iter().map(|batch| batch.extent.end)
    }

    /// Leaves the whole batches below `synced`, and a torn piece of the next.
    pub fn cut_to(self, synced: u64) -> Result<()> {
        let Some(first_lost) = self.batches.iter().find(|batch| batch.extent.end > synced) else { return Ok(()) };
        for (segment, path) in self.segments.iter().enumerate().skip(first_lost.segment) {
            let length = if segment == first_lost.segment { first_lost.position + TORN_BYTES } else { 0 };
            File::options().write(true).open(path)?.set_len(length)?;
        }
        Ok(())
    }

    /// Flips one bit in the middle batch, inside a record. Parts of a batch's
    /// header lie outside its checksum, and a flip there would be a different fault.
    pub fn flip_bit(self) -> Result<()> {
        let Some(last) = self.batches.last() else { return Ok(()) };
        let middle = self.batches.iter().find(|batch| batch.extent.end > last.extent.end / 2).unwrap_or(last);
        // The last byte counts the last record's headers, and its value ends just before.
        let at = middle.position + middle.extent.size as u64 - 2;
        let (file, mut byte) = (File::options().read(true).write(true).open(&self.segments[middle.segment])?, [0]);
        file.read_exact_at(&mut byte, at)?;
        Ok(file.write_all_at(&[byte[0] ^ 1], at)?)
    }
}

/// The offset at which this epoch began in the broker's copy, if the broker has noted it.
pub fn epoch_start(data: &Path, partition: u32, epoch: u32) -> Result<Option<u64>> {
    checkpoint_entry(&partition_folder(data, partition).join("leader-epoch-checkpoint"), &format!("{epoch} "))
}

pub fn recovery_point(data: &Path, partition: u32) -> Result<u64> {
    Ok(checkpoint_entry(&data.join("recovery-point-offset-checkpoint"), &format!("{TOPIC} {partition} "))?.unwrap_or(0))
}

/// Kafka's checkpoint files have one entry a line: a key, then an offset.
fn checkpoint_entry(file: &Path, key: &str) -> Result<Option<u64>> {
    match fs::read_to_string(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        text => Ok(text?.lines().find_map(|line| line.strip_prefix(key)).map(str::parse).transpose()?),
    }
}

/// In offset order, which is the order of their names.
fn segments(data: &Path, partition: u32) -> io::Result<Vec<PathBuf>> {
    let folder = partition_folder(data, partition);
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let mut files = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "log"));
    files.sort();
    Ok(files)
}

#[cfg(test)]
pub mod tests {
    use bytes::Bytes;
    use kafka_protocol::records::RecordBatchDecoder;
    use tempfile::TempDir;

    use super::{
        super::{records::batch, wire::take_batch},
        *,
    };

    /// Five batches of two records, with this recovery point.
    pub fn replica(recovery_point: u64) -> (TempDir, PathBuf) {
        let data = tempfile::tempdir().unwrap();
        let segment = partition_folder(data.path(), 0).join("00000000000000000000.log");
        fs::create_dir(segment.parent().unwrap()).unwrap();
        let log: Vec<Bytes> = (0..5).map(|index| batch(2 * index, ["a".into(), "b".into()]).unwrap()).collect();
        fs::write(&segment, log.concat()).unwrap();
        let checkpoint = format!("0\n2\n{TOPIC} 1 99\n{TOPIC} 0 {recovery_point}\n");
        fs::write(data.path().join("recovery-point-offset-checkpoint"), checkpoint).unwrap();
        (data, segment)
    }

    /// Whether each whole batch is intact, and how many bytes follow them.
    pub fn inspect(segment: &Path) -> (Vec<bool>, usize) {
        let mut bytes = Bytes::from(fs::read(segment).unwrap());
        let batches = std::iter::from_fn(|| take_batch(&mut bytes));
        (batches.map(|(_, mut batch)| RecordBatchDecoder::decode(&mut batch).is_ok()).collect(), bytes.len())
    }

    #[test]
    fn a_flipped_bit_breaks_the_checksum_of_the_middle_batch() {
        let (data, segment) = replica(0);
        Log::open(data.path(), 0).unwrap().flip_bit().unwrap();
        assert_eq!(inspect(&segment), (vec![true, true, false, true, true], 0));
    }
}
