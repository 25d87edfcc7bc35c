//! The controller's view, read from its own log on disk. A controller answers no Metadata request,
//! and a broker's answer goes stale under the very faults that matter.

mod record;

use std::{cell::RefCell, collections::BTreeMap, path::Path};

use anyhow::{Context, Result};
use bytes::Bytes;
use kafka_protocol::records::RecordBatchDecoder;

use self::record::{Change, Record, TopicId};
use super::{TOPIC, tail::Tail, wire::take_batch};
use crate::{
    history::{Election, Event, Journal, PartitionState},
    node::Node,
};

pub struct Metadata {
    journal: Journal,
    log: RefCell<Tail>,
    image: RefCell<Image>,
}

impl Metadata {
    pub fn new(journal: &Journal, controller_data: &Path) -> Metadata {
        // A segment holds a gigabyte, so no run gets to a second one.
        let log = Tail::new(controller_data.join("__cluster_metadata-0/00000000000000000000.log"));
        Metadata { journal: journal.clone(), log: RefCell::new(log), image: RefCell::default() }
    }

    /// Records all that the controller has decided so far. It writes a decision before it acts on it.
    pub fn catch_up(&self) -> Result<()> {
        let mut bytes = Bytes::from(self.log.borrow().peek()?);
        while let Some((extent, batch)) = take_batch(&mut bytes) {
            let records =
                decode(batch).with_context(|| format!("at offset {} of the controller's log", extent.first))?;
            self.log.borrow_mut().consume(extent.size);
            let events = self.image.borrow_mut().apply(records);
            events.into_iter().for_each(|event| self.journal.record(event));
        }
        Ok(())
    }

    pub fn feature_level(&self, name: &str) -> i16 {
        self.image.borrow().features.get(name).copied().unwrap_or(0)
    }
}

fn decode(mut batch: Bytes) -> Result<Vec<Record>> {
    let records = RecordBatchDecoder::decode(&mut batch)?.records.into_iter();
    records.filter(|record| !record.control).filter_map(|record| record.value).map(record::decode).collect()
}

#[derive(Default)]
struct Image {
    topic: Option<TopicId>,
    partitions: BTreeMap<u32, Partition>,
    features: BTreeMap<String, i16>,
}

#[derive(Default)]
struct Partition {
    state: PartitionState,
    last_known: Vec<Node>,
}

impl Image {
    /// One batch is one decision, or several.
    fn apply(&mut self, batch: Vec<Record>) -> Vec<Event> {
        let registering: Vec<Node> = batch
            .iter()
            .filter_map(|record| if let Record::Register { broker, .. } = record { Some(*broker) } else { None })
            .collect();
        let mut events = Vec::new();
        for record in batch {
            match record {
                Record::Register { broker, epoch, fenced } | Record::Fence { broker, epoch, fenced } => {
                    events.push(Event::Registration { broker, epoch, fenced });
                }
                Record::Topic { name, id } if name == TOPIC => self.topic = Some(id),
                Record::Partition { topic, partition, change } if Some(topic) == self.topic => {
                    let known = self.partitions.entry(partition).or_default();
                    known.state.partition = partition;
                    events.extend(known.apply(change, &registering));
                }
                Record::ClearElr { topic } if topic.is_empty() || topic == TOPIC => {
                    let clear = || Change { elr: Some(vec![]), last_known: Some(vec![]), ..Change::default() };
                    events.extend(self.partitions.values_mut().filter_map(|known| known.apply(clear(), &[])));
                }
                Record::Feature { name, level } => drop(self.features.insert(name, level)),
                _ => {}
            }
        }
        events
    }
}

impl Partition {
    fn apply(&mut self, change: Change, registering: &[Node]) -> Option<Event> {
        let old = &self.state;
        let is_new = old.replicas.is_empty();
        let elected = change.leader.flatten().filter(|&leader| !is_new && Some(leader) != old.leader);
        let state = PartitionState {
            partition: old.partition,
            leader: change.leader.unwrap_or(old.leader),
            epoch: old.epoch + u32::from(change.leader.is_some() && !is_new),
            replicas: change.replicas.unwrap_or_else(|| old.replicas.clone()),
            isr: change.isr.unwrap_or_else(|| old.isr.clone()),
            elr: change.elr.unwrap_or_else(|| old.elr.clone()),
            election: elected.map(|leader| self.election_of(leader, registering)),
        };
        if let Some(last_known) = change.last_known {
            self.last_known = last_known;
        }
        let changed = state != self.state;
        self.state = PartitionState { election: None, ..state.clone() };
        changed.then_some(Event::Partition(state))
    }

    /// The log marks an election only as clean or not, so the kind comes from where the winner stood.
    fn election_of(&self, leader: Node, registering: &[Node]) -> Election {
        let PartitionState { isr, elr, .. } = &self.state;
        // A broker that registers after a crash leaves the ELR in the same change.
        let nobody_eligible = isr.is_empty() && elr.iter().all(|broker| registering.contains(broker));
        if isr.contains(&leader) {
            Election::Clean
        } else if elr.contains(&leader) {
            Election::Eligible
        } else if nobody_eligible && self.last_known == [leader] {
            Election::LastKnown
        } else {
            Election::Unclean
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nodes(ids: &[u8]) -> Vec<Node> {
        ids.iter().copied().map(Node::new).collect()
    }

    /// Elects b2 in a partition that stood like this.
    fn election(isr: &[u8], elr: &[u8], last_known: &[u8], registering: &[u8]) -> Option<Election> {
        let state =
            PartitionState { replicas: nodes(&[1, 2, 3]), isr: nodes(isr), elr: nodes(elr), ..Default::default() };
        let change = Change { leader: Some(Some(Node::new(2))), isr: Some(nodes(&[2])), ..Change::default() };
        match (Partition { state, last_known: nodes(last_known) }).apply(change, &nodes(registering)) {
            Some(Event::Partition(state)) if state.epoch == 1 => state.election,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn the_kind_of_an_election_follows_from_where_the_winner_stood() {
        assert_eq!(election(&[1, 2], &[], &[], &[]), Some(Election::Clean));
        assert_eq!(election(&[1], &[2], &[], &[]), Some(Election::Eligible));
        assert_eq!(election(&[], &[], &[2], &[]), Some(Election::LastKnown));
        assert_eq!(election(&[], &[3], &[2], &[3]), Some(Election::LastKnown));
        assert_eq!(election(&[], &[3], &[2], &[]), Some(Election::Unclean));
        assert_eq!(election(&[1], &[], &[], &[]), Some(Election::Unclean));
    }
}
