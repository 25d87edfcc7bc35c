//! A batch of records, in the one form that it has on the wire and on disk.
//!
//! The header has a checksum of its own, so the leader can stamp it without reading the records again.

use bytes::{Buf, BufMut, Bytes};
use crc_fast::crc32_iscsi as crc32c;

use crate::ids::{LeaderEpoch, Offset};

pub const HEADER_BYTES: usize = 48;
/// What a record takes besides its value: its length.
pub const RECORD_OVERHEAD: usize = 4;
pub const MAX_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// Of the whole batch.
    pub bytes: usize,
    pub offset: Offset,
    pub epoch: LeaderEpoch,
    pub count: u32,
    pub sequence: Option<Sequence>,
    records_crc: u32,
}

/// Where a batch stands among those of an idempotent producer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sequence {
    /// Never 0.
    pub producer: u64,
    pub epoch: u32,
    pub first: u64,
}

impl Header {
    pub fn parse(bytes: &[u8]) -> Option<Header> {
        let mut fields = bytes.get(..HEADER_BYTES)?;
        if fields.get_u32_le() != crc32c(fields) {
            return None;
        }
        let header = Header {
            bytes: fields.get_u32_le() as usize,
            offset: Offset(fields.get_u64_le()),
            epoch: LeaderEpoch(fields.get_u32_le()),
            count: fields.get_u32_le(),
            sequence: Some(Sequence {
                producer: fields.get_u64_le(),
                epoch: fields.get_u32_le(),
                first: fields.get_u64_le(),
            })
            .filter(|sequence| sequence.producer != 0),
            records_crc: fields.get_u32_le(),
        };
        ((HEADER_BYTES..=MAX_BYTES).contains(&header.bytes) && header.count > 0).then_some(header)
    }

    pub fn encode(&self) -> [u8; HEADER_BYTES] {
        let mut bytes = [0; HEADER_BYTES];
        let (crc, fields) = bytes.split_at_mut(4);
        let mut rest = &mut *fields;
        let sequence = self.sequence.unwrap_or(Sequence { producer: 0, epoch: 0, first: 0 });
        rest.put_u32_le(self.bytes as u32);
        rest.put_u64_le(self.offset.0);
        rest.put_u32_le(self.epoch.0);
        rest.put_u32_le(self.count);
        rest.put_u64_le(sequence.producer);
        rest.put_u32_le(sequence.epoch);
        rest.put_u64_le(sequence.first);
        rest.put_u32_le(self.records_crc);
        crc.copy_from_slice(&crc32c(fields).to_le_bytes());
        bytes
    }

    pub fn end(&self) -> Offset {
        self.offset + u64::from(self.count)
    }

    /// The same batch, as a leader appends it.
    pub fn stamped(self, offset: Offset, epoch: LeaderEpoch) -> Header {
        Header { offset, epoch, ..self }
    }
}

/// A batch whose checksums hold.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    pub header: Header,
    pub body: &'a [u8],
}

impl<'a> Batch<'a> {
    /// The batch at the start of `bytes`, if it is whole and intact.
    pub fn parse(bytes: &'a [u8]) -> Option<Batch<'a>> {
        Batch::split(bytes).filter(|batch| crc32c(batch.body) == batch.header.records_crc)
    }

    fn split(bytes: &'a [u8]) -> Option<Batch<'a>> {
        let header = Header::parse(bytes)?;
        Some(Batch { header, body: bytes.get(HEADER_BYTES..header.bytes)? })
    }

    /// Whether the body holds exactly as many records as the header says.
    pub fn is_well_formed(&self) -> bool {
        let (count, bytes) = self
            .records()
            .fold((0, 0), |(count, bytes), (_, value)| (count + 1, bytes + RECORD_OVERHEAD + value.len()));
        (count, bytes) == (self.header.count, self.body.len())
    }

    pub fn records(&self) -> impl Iterator<Item = (Offset, &'a [u8])> + use<'a> {
        let (mut rest, mut next) = (self.body, self.header.offset);
        std::iter::from_fn(move || {
            let (length, after) = rest.split_first_chunk()?;
            let value;
            (value, rest) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
            let offset = next;
            next = next + 1;
            Some((offset, value))
        })
    }

    /// A batch of the records from `offset` on, which must lie inside this one.
    pub fn tail(&self, offset: Offset) -> Bytes {
        let mut builder = Builder::with_capacity(self.header.bytes);
        self.records().filter(|(at, _)| *at >= offset).for_each(|(_, value)| builder.push(value));
        let dropped = offset.0 - self.header.offset.0;
        let sequence = self.header.sequence.map(|old| Sequence { first: old.first.saturating_add(dropped), ..old });
        builder.finish_at(offset, self.header.epoch, sequence)
    }
}

/// The batches in `bytes`, up to the first that is cut short or damaged.
pub fn intact(bytes: &[u8]) -> impl Iterator<Item = Batch<'_>> {
    walk(bytes, Batch::parse)
}

/// The records from `from` on, in batches that [`intact`] has already passed.
pub fn records(bytes: &[u8], from: Offset) -> impl Iterator<Item = (Offset, &[u8])> {
    walk(bytes, Batch::split).flat_map(|batch| batch.records()).skip_while(move |(offset, _)| *offset < from)
}

fn walk<'a>(mut bytes: &'a [u8], parse: fn(&'a [u8]) -> Option<Batch<'a>>) -> impl Iterator<Item = Batch<'a>> {
    std::iter::from_fn(move || {
        let batch = parse(bytes)?;
        bytes = &bytes[batch.header.bytes..];
        Some(batch)
    })
}

pub struct Builder {
    bytes: Vec<u8>,
    count: u32,
}

impl Builder {
    pub fn with_capacity(body_bytes: usize) -> Builder {
        let mut bytes = Vec::with_capacity(HEADER_BYTES + body_bytes);
        bytes.resize(HEADER_BYTES, 0);
        Builder { bytes, count: 0 }
    }

    pub fn push(&mut self, value: &[u8]) {
        self.add(value.len()).copy_from_slice(value);
    }

    /// Adds a record of this size, for the caller to fill.
    pub fn add(&mut self, size: usize) -> &mut [u8] {
        self.count += 1;
        self.bytes.put_u32_le(size as u32);
        let start = self.bytes.len();
        self.bytes.resize(start + size, 0);
        &mut self.bytes[start..]
    }

    /// The batch as a producer sends it.
    pub fn finish(self, sequence: Option<Sequence>) -> Bytes {
        self.finish_at(Offset(0), LeaderEpoch(0), sequence)
    }

    pub fn finish_at(mut self, offset: Offset, epoch: LeaderEpoch, sequence: Option<Sequence>) -> Bytes {
        let records_crc = crc32c(&self.bytes[HEADER_BYTES..]);
        let header = Header { bytes: self.bytes.len(), offset, epoch, count: self.count, sequence, records_crc };
        self.bytes[..HEADER_BYTES].copy_from_slice(&header.encode());
        self.bytes.into()
    }
}
