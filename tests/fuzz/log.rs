//! Recovery keeps a prefix of any file, and what it keeps can be read, copied and truncated.

#![no_main]

use broker::{
    batch,
    ids::Offset,
    storage::{Disk, Log, MemoryDisk},
};

fn content(log: &Log) -> bytes::Bytes {
    log.read(Offset(0)..log.end(), u64::MAX).unwrap()
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&cut, input)) = input.split_first() else { return };
    let (file, cut, disk) = (chaos_fuzz::mend(input), Offset(cut.into()), MemoryDisk::default());
    disk.log(0).unwrap().write(0, &[&file]).unwrap();
    let recover = |partition| Log::recover(disk.log(partition).unwrap()).unwrap();

    let mut log = recover(0);
    let kept = content(&log);
    assert!(file.starts_with(&kept));
    assert_eq!(disk.log(0).unwrap().size(), kept.len() as u64);
    assert_eq!(batch::intact(&kept).map(|batch| u64::from(batch.header.count)).sum::<u64>(), log.end().0);
    assert_eq!(content(&recover(0)), kept);

    let mut follower = recover(1);
    follower.copy(&kept).unwrap();
    assert_eq!((content(&follower), follower.epochs()), (kept.clone(), log.epochs()));

    log.truncate(cut).unwrap();
    assert!(log.end() <= cut && kept.starts_with(&content(&log)));
    assert_eq!(recover(0).end(), log.end());
    log.copy(&file).unwrap();
});
