//! Any bytes, as a frame on the wire and as batches, are refused or survive being written again.

#![no_main]

use broker::{
    batch::{self, Batch},
    http::frame,
    ids::{LeaderEpoch, Offset},
    protocol::{Request, Response},
    storage::{Disk, Log, MemoryDisk},
};
use bytes::Bytes;

macro_rules! check_frame {
    ($message:ty, $input:expr) => {
        if let Ok(message) = frame::decode::<$message>(Bytes::copy_from_slice($input)) {
            let written = frame::encode(message).concat();
            assert_eq!(frame::encode(frame::decode::<$message>(written.clone().into()).unwrap()).concat(), written);
        }
    };
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    check_frame!(Request, input);
    check_frame!(Response, input);

    let bytes = chaos_fuzz::mend(input);
    let mut log = Log::recover(MemoryDisk::default().log(0).unwrap()).unwrap();
    for batch in batch::intact(&bytes).filter(Batch::is_well_formed) {
        let values: Vec<_> = batch.records().map(|(_, value)| value).collect();
        let end = log.end();
        if log.append(batch, LeaderEpoch(0)).unwrap() != Ok(end) {
            assert_eq!(log.end(), end, "a batch that is refused or retried adds nothing");
            continue;
        }
        let stored = log.read(end..log.end(), u64::MAX).unwrap();
        assert!(batch::records(&stored, end).map(|(_, value)| value).eq(values.iter().copied()));

        let last = Offset(log.end().0 - 1);
        let tail = Batch::parse(&stored).unwrap().tail(last);
        assert!(Batch::parse(&tail).unwrap().records().eq([(last, values[values.len() - 1])]));
    }
});
