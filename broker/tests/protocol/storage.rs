//! Whatever happens to the bytes of a log, recovery keeps exactly the batches before the damage.

use broker::{
    batch::{self, Batch, Builder},
    ids::{LeaderEpoch, Offset},
    storage::{Disk, FileDisk, Log, MemoryDisk, faults::DiskFault},
};
use proptest::{
    collection::vec,
    prelude::*,
    test_runner::{Config, RngSeed},
};

type Records = Vec<Vec<u8>>;

fn batches() -> impl Strategy<Value = Vec<Records>> {
    vec(vec(vec(any::<u8>(), 0..20), 1..4), 1..8)
}

fn encode(records: &Records) -> bytes::Bytes {
    let mut builder = Builder::with_capacity(0);
    records.iter().for_each(|record| builder.push(record));
    builder.finish(None)
}

/// Appends them, and returns the size of the file after each.
fn fill(disk: &dyn Disk, batches: &[Records]) -> Vec<u64> {
    let mut log = Log::recover(disk.log(0).unwrap()).unwrap();
    let append = |records| {
        log.append(Batch::parse(&encode(records)).unwrap(), LeaderEpoch(0)).unwrap().unwrap();
        disk.log(0).unwrap().size()
    };
    batches.iter().map(append).collect()
}

fn recovered(disk: &dyn Disk) -> Records {
    let log = Log::recover(disk.log(0).unwrap()).unwrap();
    let bytes = log.read(Offset(0)..log.end(), u64::MAX).unwrap();
    assert_eq!(bytes.len() as u64, disk.log(0).unwrap().size(), "nothing is left after the last batch");
    batch::records(&bytes, Offset(0)).map(|(_, value)| value.to_vec()).collect()
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_torn_or_changed_log_is_cut_before_the_damage(batches in batches(), at: prop::sample::Index, mask: u8) {
        let disk = MemoryDisk::default();
        let ends = fill(&disk, &batches);
        let mut file = disk.log(0).unwrap();
        let position = at.index(file.size() as usize) as u64;
        if mask % 2 == 0 {
            file.truncate(position).unwrap();
        } else {
            file.write(position, &[&[file.read(position, 1).unwrap()[0] ^ mask]]).unwrap();
        }
        let whole = ends.iter().filter(|&&end| end <= position).count();
        prop_assert_eq!(recovered(&disk), batches[..whole].concat());
    }

    #[test]
    fn junk_after_a_log_is_dropped(batches in batches(), junk in vec(any::<u8>(), 0..200)) {
        let disk = MemoryDisk::default();
        let ends = fill(&disk, &batches);
        disk.log(0).unwrap().write(ends[ends.len() - 1], &[&junk]).unwrap();
        prop_assert_eq!(recovered(&disk), batches.concat());
    }
}

#[test]
fn a_log_larger_than_one_read_is_recovered_whole() {
    let (disk, batches) = (MemoryDisk::default(), vec![vec![vec![7; 1_000_000]]; 9]);
    fill(&disk, &batches);
    assert!(recovered(&disk) == batches.concat());
}

#[test]
fn a_real_folder_remembers_what_was_synced() {
    let folder = tempfile::tempdir().unwrap();
    let disk = FileDisk::open(folder.path().join("b1")).unwrap();
    let batch = |value: &str| vec![value.as_bytes().to_vec()];
    fill(&disk, &[batch("synced"), batch("synced, then truncated")]);
    let mut log = Log::recover(disk.log(0).unwrap()).unwrap();
    log.sync().unwrap();
    log.truncate(Offset(1)).unwrap();
    fill(&disk, &[batch("short"), batch("never synced")]);

    DiskFault::PowerLoss.strike(&disk, 0..1).unwrap();
    assert_eq!(recovered(&disk), batch("synced"));
    DiskFault::Wipe.strike(&disk, 0..1).unwrap();
    assert_eq!(recovered(&disk), Records::new());
}
