//! What the fuzz targets share: a way past the checksums, and what must hold of any audit.

use broker::batch::HEADER_BYTES;
use chaos::{
    audit::Audit,
    expect::Anomaly,
    report::{Format, Report, RunResult},
};
use crc_fast::crc32_iscsi as crc32c;
use strum::IntoEnumIterator;

/// Reads any bytes as batches, and mends their lengths, offsets and checksums. The first four bytes of
/// each, where its header's checksum belongs, choose what stays wrong.
pub fn mend(input: &[u8]) -> Vec<u8> {
    let mut bytes = input.to_vec();
    let (mut rest, mut offset) = (&mut bytes[..], 0u64);
    while rest.len() >= HEADER_BYTES {
        let field = |at: usize| u32::from_le_bytes(rest[at..at + 4].try_into().unwrap());
        let (damage, count) = (rest[0], field(20));
        let length = HEADER_BYTES + field(4) as usize % (rest.len() - HEADER_BYTES + 1);
        let batch;
        (batch, rest) = rest.split_at_mut(length);
        if damage != 1 {
            batch[4..8].copy_from_slice(&(length as u32).to_le_bytes());
        }
        if damage != 2 {
            batch[8..16].copy_from_slice(&offset.to_le_bytes());
        }
        if damage != 3 {
            let records = crc32c(&batch[HEADER_BYTES..]);
            batch[HEADER_BYTES - 4..HEADER_BYTES].copy_from_slice(&records.to_le_bytes());
        }
        if damage != 4 {
            let header = crc32c(&batch[4..HEADER_BYTES]);
            batch[..4].copy_from_slice(&header.to_le_bytes());
        }
        offset += u64::from(count);
    }
    bytes
}

/// The findings add up to the counts, and the result can be judged and printed.
pub fn check(audit: &Audit) {
    for kind in Anomaly::iter() {
        let found: u64 = audit.findings.iter().filter(|one| one.kind == kind).map(|one| one.count).sum();
        assert_eq!(found, audit.counts.anomaly(kind).unwrap_or(0), "{kind}");
    }
    let report = Report::new(Vec::new(), Default::default(), RunResult::judge(&[audit]), Vec::new());
    assert!(!report.render(Format::Markdown).is_empty());
}
