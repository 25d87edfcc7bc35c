//! A request survives the wire, and no damage on the way gets past a batch's checksums.

use std::time::Duration;

use broker::{
    batch::{Batch, Builder},
    http::frame,
    protocol::{Acks, PartitionBatch, Produce, Request},
};
use proptest::{
    collection::vec,
    prelude::*,
    test_runner::{Config, RngSeed},
};

fn encode(values: &[Vec<u8>]) -> Vec<u8> {
    let mut builder = Builder::with_capacity(0);
    values.iter().for_each(|value| builder.push(value));
    let batches = vec![PartitionBatch { partition: 0, batch: builder.finish(None) }];
    frame::encode(Request::Produce(Produce { acks: Acks::All, timeout: Duration::from_secs(1), batches })).concat()
}

fn decode(bytes: Vec<u8>) -> Option<Vec<Vec<u8>>> {
    let Request::Produce(produce) = frame::decode(bytes.into()).ok()? else { return None };
    let batch = Batch::parse(&produce.batches.first()?.batch).filter(Batch::is_well_formed)?;
    Some(batch.records().map(|(_, value)| value.to_vec()).collect())
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn records_arrive_as_sent_or_not_at_all(
        values in vec(vec(any::<u8>(), 0..20), 1..4),
        at: prop::sample::Index,
        mask in 1..=u8::MAX,
    ) {
        let mut bytes = encode(&values);
        prop_assert_eq!(decode(bytes.clone()), Some(values.clone()));
        let at = at.index(bytes.len());
        prop_assert_eq!(decode(bytes[..at].to_vec()), None);
        bytes[at] ^= mask;
        prop_assert!(decode(bytes).is_none_or(|read| read == values));
    }
}
