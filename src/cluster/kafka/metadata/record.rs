//! Decodes the few records of the controller's log that chaos needs. Their schemas are the JSON
//! files under `common/metadata` in Apache's `kafka-metadata` jar.

use anyhow::{Result, bail, ensure};
use bytes::{Buf, Bytes};

use crate::node::Node;

pub type TopicId = u128;

#[derive(Debug)]
pub enum Record {
    Register {
        broker: Node,
        epoch: u64,
        fenced: bool,
    },
    Fence {
        broker: Node,
        epoch: u64,
        fenced: bool,
    },
    Topic {
        name: String,
        id: TopicId,
    },
    /// A new partition, or a change to one.
    Partition {
        topic: TopicId,
        partition: u32,
        change: Change,
    },
    /// An empty name means every topic.
    ClearElr {
        topic: String,
    },
    Feature {
        name: String,
        level: i16,
    },
    Other,
}

/// `None` leaves a field as it was.
#[derive(Debug, Default)]
pub struct Change {
    pub replicas: Option<Vec<Node>>,
    pub isr: Option<Vec<Node>>,
    pub leader: Option<Option<Node>>,
    pub elr: Option<Vec<Node>>,
    pub last_known: Option<Vec<Node>>,
}

pub fn decode(value: Bytes) -> Result<Record> {
    let mut fields = Fields(value);
    let (_frame, kind, version) = (fields.varint()?, fields.varint()?, fields.varint()?);
    Ok(match kind {
        0 => register(fields, version)?,
        2 => Record::Topic { name: fields.string()?, id: fields.0.try_get_u128()? },
        3 | 5 => {
            let (partition, topic) = (fields.0.try_get_u32()?, fields.0.try_get_u128()?);
            let change = if kind == 3 { new_partition(fields)? } else { partition_change(fields)? };
            Record::Partition { topic, partition, change }
        }
        7 | 8 => Record::Fence { broker: fields.node()?, epoch: fields.0.try_get_u64()?, fenced: kind == 7 },
        12 => Record::Feature { name: fields.string()?, level: fields.0.try_get_i16()? },
        17 => {
            let (broker, epoch) = (fields.node()?, fields.0.try_get_u64()?);
            match fields.tagged()?.into_iter().find(|(tag, _)| *tag == 0) {
                Some((_, mut field)) => Record::Fence { broker, epoch, fenced: field.0.try_get_i8()? > 0 },
                None => Record::Other,
            }
        }
        28 => Record::ClearElr { topic: fields.string()? },
        _ => Record::Other,
    })
}

fn register(mut fields: Fields, version: usize) -> Result<Record> {
    let broker = fields.node()?;
    // A migration flag since version 2, and the incarnation id.
    fields.take(usize::from(version >= 2) + 16)?;
    let epoch = fields.0.try_get_u64()?;
    // The endpoints, then the features: each has its strings, two 16-bit numbers and its tags.
    for strings in [2, 1] {
        for _ in 0..fields.length()? {
            (0..strings).try_for_each(|_| fields.string().map(drop))?;
            fields.take(4)?;
            fields.tagged()?;
        }
    }
    let _rack = fields.string()?;
    Ok(Record::Register { broker, epoch, fenced: fields.0.try_get_u8()? != 0 })
}

fn new_partition(mut fields: Fields) -> Result<Change> {
    let (replicas, isr, _removing, _adding) = (fields.nodes()?, fields.nodes()?, fields.nodes()?, fields.nodes()?);
    Ok(Change { replicas: Some(replicas), isr: Some(isr), leader: Some(fields.leader()?), ..Change::default() })
}

/// A tagged field is written only when it differs from "no change".
fn partition_change(mut fields: Fields) -> Result<Change> {
    let mut change = Change::default();
    for (tag, mut field) in fields.tagged()? {
        match tag {
            0 => change.isr = Some(field.nodes()?),
            1 => change.leader = Some(field.leader()?),
            2 => change.replicas = Some(field.nodes()?),
            6 => change.elr = Some(field.nodes()?),
            7 => change.last_known = Some(field.nodes()?),
            _ => {}
        }
    }
    Ok(change)
}

struct Fields(Bytes);

impl Fields {
    fn varint(&mut self) -> Result<usize> {
        let mut value = 0;
        for shift in (0..35).step_by(7) {
            let byte = self.0.try_get_u8()?;
            value |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        bail!("a varint is too long")
    }

    /// Of a string or an array. Null counts as empty.
    fn length(&mut self) -> Result<usize> {
        Ok(self.varint()?.saturating_sub(1))
    }

    fn take(&mut self, count: usize) -> Result<Bytes> {
        ensure!(count <= self.0.len(), "a field runs past the end of its record");
        Ok(self.0.split_to(count))
    }

    fn string(&mut self) -> Result<String> {
        let length = self.length()?;
        Ok(String::from_utf8(self.take(length)?.into())?)
    }

    fn leader(&mut self) -> Result<Option<Node>> {
        match self.0.try_get_i32()? {
            -1 => Ok(None),
            id if (1..=Node::MAX_BROKERS.into()).contains(&id) => Ok(Some(Node::new(id as u8))),
            id => bail!("broker {id} is not in this cluster"),
        }
    }

    fn node(&mut self) -> Result<Node> {
        self.leader()?.ok_or_else(|| anyhow::anyhow!("a broker's id is missing"))
    }

    /// Kafka writes "no leader" into the list of last known leaders.
    fn nodes(&mut self) -> Result<Vec<Node>> {
        (0..self.length()?).filter_map(|_| self.leader().transpose()).collect()
    }

    fn tagged(&mut self) -> Result<Vec<(usize, Fields)>> {
        let field = |fields: &mut Fields| {
            let (tag, size) = (fields.varint()?, fields.varint()?);
            Ok((tag, Fields(fields.take(size)?)))
        };
        (0..self.varint()?).map(|_| field(self)).collect()
    }
}
