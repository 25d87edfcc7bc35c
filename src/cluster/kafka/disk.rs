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

/// How much of a log Kafka had synced when it ended at `log_end`.
#[derive(Clone, Copy, Default)]
pub struct Syncs {
    pub synced: u64,
    pub log_end: u64,
}

/// Kafka has synced up to its recovery point, and past `earlier` each time that `flush_messages` records had gathered.
pub fn syncs(data: &Path, partition: u32, earlier: Syncs, flush_messages: u64) -> Result<Syncs> {
    let mut now = Syncs { synced: earlier.synced.max(recovery_point(data, partition)?), log_end: 0 };
    for batch in batches(data, partition)? {
        now.log_end = batch.extent.end;
        if now.log_end > earlier.log_end && now.log_end.saturating_sub(now.synced) >= flush_messages {
            now.synced = now.log_end;
        }
    }
    Ok(now)
}

/// Leaves the whole batches below `synced`, and a torn piece of the next.
pub fn cut_to(data: &Path, partition: u32, synced: u64) -> Result<()> {
    let batches = batches(data, partition)?;
    let Some(first_lost) = batches.iter().find(|batch| batch.extent.end > synced) else { return Ok(()) };
    for segment in segments(data, partition)?.into_iter().filter(|segment| *segment >= first_lost.segment) {
        let length = if segment == first_lost.segment { first_lost.position + TORN_BYTES } else { 0 };
        File::options().write(true).open(segment)?.set_len(length)?;
    }
    Ok(())
}

/// Flips one bit in the middle batch of a replica's log, inside a record. Parts of a batch's
/// header lie outside its checksum, and a flip there would be a different fault.
pub fn flip_bit(data: &Path, partition: u32) -> Result<()> {
    let batches = batches(data, partition)?;
    let Some(last) = batches.last() else { return Ok(()) };
    let middle = batches.iter().find(|batch| batch.extent.end > last.extent.end / 2).unwrap_or(last);
    // The last byte counts the last record's headers, and its value ends just before.
    let at = middle.position + middle.extent.size as u64 - 2;
    let (file, mut byte) = (File::options().read(true).write(true).open(&middle.segment)?, [0]);
    file.read_exact_at(&mut byte, at)?;
    Ok(file.write_all_at(&[byte[0] ^ 1], at)?)
}

/// The offset at which this epoch began in the broker's copy, if the broker has noted it.
pub fn epoch_start(data: &Path, partition: u32, epoch: u32) -> Result<Option<u64>> {
    checkpoint_entry(&partition_folder(data, partition).join("leader-epoch-checkpoint"), &format!("{epoch} "))
}

fn recovery_point(data: &Path, partition: u32) -> Result<u64> {
    Ok(checkpoint_entry(&data.join("recovery-point-offset-checkpoint"), &format!("{TOPIC} {partition} "))?.unwrap_or(0))
}

/// Kafka's checkpoint files have one entry a line: a key, then an offset.
fn checkpoint_entry(file: &Path, key: &str) -> Result<Option<u64>> {
    match fs::read_to_string(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        text => Ok(text?.lines().find_map(|line| line.strip_prefix(key)).map(str::parse).transpose()?),
    }
}

struct Batch {
    segment: PathBuf,
    position: u64,
    extent: Extent,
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

/// The whole batches of a log.
fn batches(data: &Path, partition: u32) -> io::Result<Vec<Batch>> {
    let mut batches = Vec::new();
    for segment in segments(data, partition)? {
        let file = File::open(&segment)?;
        let (length, mut position, mut header) = (file.metadata()?.len(), 0, [0; Extent::HEADER]);
        while position + Extent::HEADER as u64 <= length {
            file.read_exact_at(&mut header, position)?;
            let Some(extent) = Extent::of(&header).filter(|extent| position + extent.size as u64 <= length) else {
                break;
            };
            batches.push(Batch { segment: segment.clone(), position, extent });
            position += extent.size as u64;
        }
    }
    Ok(batches)
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;
    use kafka_protocol::records::RecordBatchDecoder;
    use tempfile::TempDir;

    use super::{
        super::{records::batch, wire::take_batch},
        *,
    };

    /// Five batches of two records, with this recovery point.
    fn replica(recovery_point: u64) -> (TempDir, PathBuf) {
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
    fn inspect(segment: &Path) -> (Vec<bool>, usize) {
        let mut bytes = Bytes::from(fs::read(segment).unwrap());
        let batches = std::iter::from_fn(|| take_batch(&mut bytes));
        (batches.map(|(_, mut batch)| RecordBatchDecoder::decode(&mut batch).is_ok()).collect(), bytes.len())
    }

    #[test]
    fn a_power_loss_keeps_what_was_synced_and_a_torn_tail() {
        for (recovery_point, flush_messages, kept, torn) in
            [(0, u64::MAX, 0, 7), (4, u64::MAX, 2, 7), (10, u64::MAX, 5, 0), (0, 1, 5, 0), (0, 3, 4, 7), (2, 3, 5, 0)]
        {
            let (data, segment) = replica(recovery_point);
            cut_to(data.path(), 0, syncs(data.path(), 0, Syncs::default(), flush_messages).unwrap().synced).unwrap();
            assert_eq!(inspect(&segment), (vec![true; kept], torn), "{recovery_point}, {flush_messages}");
        }
    }

    #[test]
    fn a_change_of_flush_messages_does_not_reach_into_the_past() {
        let (data, _) = replica(0);
        let synced = |synced, log_end, flush| syncs(data.path(), 0, Syncs { synced, log_end }, flush).unwrap().synced;
        assert_eq!([synced(0, 10, 1), synced(0, 8, 1), synced(6, 6, u64::MAX)], [0, 10, 6]);
    }

    #[test]
    fn a_flipped_bit_breaks_the_checksum_of_the_middle_batch() {
        let (data, segment) = replica(0);
        flip_bit(data.path(), 0).unwrap();
        assert_eq!(inspect(&segment), (vec![true, true, false, true, true], 0));
    }
}
