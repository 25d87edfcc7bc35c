//! The bytes of the workload's records. Each names itself, and the rest of it follows from that
//! name, so a reader can tell which record it holds and whether any byte has changed.

use std::hash::Hasher;

use super::{Event, Reader, Span};

const NAME: usize = 12;
/// The name, and four bytes that check it.
pub const MIN_SIZE: usize = NAME + 4;
const SEQUENCE_BITS: u32 = 48;

/// Fills `record`, of at least [`MIN_SIZE`] bytes.
pub fn write(producer: u32, partition: u32, sequence: u64, record: &mut [u8]) {
    let place = u64::from(partition) << SEQUENCE_BITS | sequence;
    let filler = filler(producer, place, record.len());
    let (name, rest) = record.split_at_mut(NAME);
    name[..8].copy_from_slice(&place.to_le_bytes());
    name[8..].copy_from_slice(&producer.to_le_bytes());
    let (words, tail) = rest.as_chunks_mut::<8>();
    words.fill(filler);
    tail.copy_from_slice(&filler[..tail.len()]);
}

/// The one record that these bytes are, if they are intact.
pub fn identify(record: &[u8]) -> Option<Span> {
    if record.len() < MIN_SIZE {
        return None;
    }
    let (place, rest) = record.split_first_chunk()?;
    let (producer, rest) = rest.split_first_chunk()?;
    let (place, producer) = (u64::from_le_bytes(*place), u32::from_le_bytes(*producer));
    let filler = filler(producer, place, record.len());
    let (words, tail) = rest.as_chunks::<8>();
    let difference = |word: &[u8; 8]| u64::from_le_bytes(*word) ^ u64::from_le_bytes(filler);
    let intact = words.iter().fold(0, |bits, word| bits | difference(word)) == 0;
    (intact && filler.starts_with(tail)).then_some(Span {
        producer,
        partition: (place >> SEQUENCE_BITS) as u32,
        first: place & ((1 << SEQUENCE_BITS) - 1),
        count: 1,
    })
}

/// The SplitMix64 finaliser, so that a change to any bit of the name or length changes the filler.
fn filler(producer: u32, place: u64, length: usize) -> [u8; 8] {
    let salt = (u64::from(producer) << 32 | length as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mut bits = place ^ salt;
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    (bits ^ bits >> 31).to_le_bytes()
}

/// Describes records read from one partition, each with its offset, in as few events as possible.
pub fn describe<'a>(reader: Reader, partition: u32, records: impl IntoIterator<Item = (u64, &'a [u8])>) -> Vec<Event> {
    describe_by(reader, partition, records, identify)
}

pub(super) fn describe_by<'a>(
    reader: Reader,
    partition: u32,
    records: impl IntoIterator<Item = (u64, &'a [u8])>,
    mut identify: impl FnMut(&[u8]) -> Option<Span>,
) -> Vec<Event> {
    let mut events = Vec::new();
    for (at, bytes) in records {
        let Some(record) = identify(bytes).filter(|record| record.partition == partition) else {
            let mut digest = rustc_hash::FxHasher::default();
            digest.write(bytes);
            events.push(Event::Garbled { reader, partition, offset: at, digest: digest.finish() });
            continue;
        };
        match events.last_mut() {
            Some(Event::Read { offset, records, .. })
                if (records.producer, records.end(), *offset + records.count)
                    == (record.producer, record.first, at) =>
            {
                records.count += 1;
            }
            _ => events.push(Event::Read { reader, offset: at, records: record }),
        }
    }
    events
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(partition: u32, sequence: u64, size: usize) -> Vec<u8> {
        let mut bytes = vec![0; size];
        write(7, partition, sequence, &mut bytes);
        bytes
    }

    #[test]
    fn any_flipped_bit_or_missing_byte_is_noticed() {
        for size in [MIN_SIZE, 21, 100] {
            let intact = record(3, 41, size);
            assert_eq!(identify(&intact), Some(Span { producer: 7, partition: 3, first: 41, count: 1 }));
            assert_eq!(identify(&intact[..size - 1]), None);
            for bit in 0..size * 8 {
                let mut changed = intact.clone();
                changed[bit / 8] ^= 1 << (bit % 8);
                assert_eq!(identify(&changed), None, "bit {bit} of {size} bytes");
            }
        }
    }

    #[test]
    fn a_span_ends_at_a_gap_in_sequence_or_offset_and_at_a_stranger() {
        let read = [(0, 0, 0), (1, 0, 1), (2, 0, 3), (4, 0, 4), (5, 1, 5)]
            .map(|(offset, partition, sequence)| (offset, record(partition, sequence, 20)));
        let events = describe(Reader::Consumer(0), 0, read.iter().map(|(at, bytes)| (*at, &bytes[..])));
        let shapes: Vec<_> = events
            .iter()
            .map(|event| match event {
                Event::Read { offset, records, .. } => Some((*offset, records.first, records.count)),
                _ => None,
            })
            .collect();
        assert_eq!(shapes, [Some((0, 0, 2)), Some((2, 3, 1)), Some((4, 4, 1)), None]);
    }
}
