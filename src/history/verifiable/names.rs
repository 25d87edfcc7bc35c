//! Gives each value a producer and a sequence number, the same ones wherever it is met.
//! Only the verifiable producer's own forms, `17` and `1.17`, are taken to tell the order of sending.

use indexmap::IndexSet;

use super::Line;
use crate::history::{Event, Reader, Span, file::MAX_NUMBER, record};

/// Stands for the prefix `0.`, since producer 0 is the one with no prefix.
const PREFIX_ZERO: u32 = Span::UNORDERED - 1;

#[derive(Default)]
pub struct Names {
    /// Values of any other form, numbered as they are met.
    others: IndexSet<Box<str>>,
}

impl Names {
    /// The one record that has this value.
    pub fn name(&mut self, partition: u32, value: &str) -> Span {
        let (producer, first) = counted(value).unwrap_or_else(|| {
            let index = self.others.get_index_of(value).unwrap_or_else(|| self.others.insert_full(value.into()).0);
            (Span::UNORDERED, index as u64)
        });
        Span { producer, partition, first, count: 1 }
    }

    /// The value that [`Names::name`] gave this name.
    pub fn value(&self, producer: u32, sequence: u64) -> String {
        match producer {
            0 => sequence.to_string(),
            PREFIX_ZERO => format!("0.{sequence}"),
            Span::UNORDERED => self.others[sequence as usize].to_string(),
            prefix => format!("{prefix}.{sequence}"),
        }
    }

    /// The outcome that a running producer's line reports. The caller checks an ack's topic and partition.
    pub fn outcome(&mut self, line: &Line) -> Option<Event> {
        match line {
            Line::Acked(record) => {
                let records = self.name(record.partition, &record.value);
                Some(Event::Acked { records, offset: record.offset, broker: None, epoch: None })
            }
            Line::Errored { value, error, .. } => {
                Some(Event::Unknown { records: self.name(0, value), error: error.to_string() })
            }
            _ => None,
        }
    }

    /// Like [`record::describe`], for a topic that holds a program's own values and our sentinels.
    pub fn describe<'a>(
        &mut self,
        reader: Reader,
        partition: u32,
        records: impl IntoIterator<Item = (u64, &'a [u8])>,
    ) -> Vec<Event> {
        record::describe_by(reader, partition, records, |bytes| {
            let sentinel = record::identify(bytes).filter(|record| record.producer == Span::SENTINEL);
            sentinel.or_else(|| Some(self.name(partition, &String::from_utf8_lossy(bytes))))
        })
    }
}

fn counted(value: &str) -> Option<(u32, u64)> {
    let Some(dot) = value.bytes().position(|byte| byte == b'.') else { return Some((0, decimal(value)?)) };
    let prefix = u32::try_from(decimal(&value[..dot])?).ok().filter(|&prefix| prefix < PREFIX_ZERO)?;
    Some((if prefix == 0 { PREFIX_ZERO } else { prefix }, decimal(&value[dot + 1..])?))
}

/// Only a number's one plain spelling, or `07` and `7` would be the same record.
fn decimal(text: &str) -> Option<u64> {
    let plain = matches!(text.as_bytes(), [b'0'] | [b'1'..=b'9', ..]);
    text.parse().ok().filter(|&number| plain && number <= MAX_NUMBER)
}
