//! Turns what our nodes say into events of the history.

use std::collections::BTreeMap;

use broker::{
    ids::{BrokerSet, NodeId, Offset},
    machine::Note,
    metadata::{self, Partition},
};

use super::node;
use crate::history::{Election, Event, Journal, PartitionState};

pub struct Notes {
    journal: Journal,
    /// For each partition, the log end and high watermark of each replica, which a trace shows on every line.
    offsets: Vec<BTreeMap<NodeId, (Offset, Offset)>>,
}

impl Notes {
    pub fn new(journal: &Journal, partitions: u32) -> Notes {
        Notes { journal: journal.clone(), offsets: vec![BTreeMap::new(); partitions as usize] }
    }

    pub fn record(&mut self, note: Note) {
        if let Some(event) = self.translate(note) {
            self.journal.record(event);
        }
    }

    /// A controller that starts repeats its whole state, of which only the news is recorded.
    fn translate(&mut self, note: Note) -> Option<Event> {
        Some(match note {
            Note::Partition { partition, state } => Event::Partition(self.partition_news(partition, &state)?),
            Note::Registration { broker, state } => {
                let (broker, epoch, fenced) = (node(broker), state.epoch.0, state.fenced);
                let known = *self.journal.view().node(broker);
                ((known.epoch, known.fenced) != (Some(epoch), fenced)).then_some(Event::Registration {
                    broker,
                    epoch,
                    fenced,
                })?
            }
            Note::Replica { broker, partition, log_end, high_watermark } => {
                self.offsets[partition].insert(broker, (log_end, high_watermark));
                let (log_end, high_watermark) = (log_end.0, high_watermark.0);
                Event::Replica { broker: node(broker), partition: partition as u32, log_end, high_watermark }
            }
            Note::TookLead { broker, partition, epoch, log_end } => Event::TookLead {
                broker: node(broker),
                partition: partition as u32,
                epoch: epoch.0,
                log_end: log_end.0,
            },
            Note::Truncated { broker, partition, to } => {
                Event::Truncated { broker: node(broker), partition: partition as u32, to: to.0 }
            }
            Note::Trace { partition, text } => Event::Trace(self.trace(partition, &text)),
            Note::Ready | Note::Settled { .. } | Note::Consumed { .. } => return None,
        })
    }

    fn partition_news(&self, partition: usize, state: &Partition) -> Option<PartitionState> {
        let in_order =
            |set: BrokerSet| state.replicas.iter().copied().filter(|&id| set.contains(id)).map(node).collect();
        let mut new = PartitionState {
            partition: partition as u32,
            leader: state.leader.map(node),
            epoch: state.leader_epoch.0,
            replicas: in_order(state.assigned()),
            isr: in_order(state.isr),
            elr: in_order(state.elr),
            election: None,
        };
        let view = self.journal.view();
        match view.partitions.get(partition) {
            Some(old) if old.epoch != new.epoch => new.election = state.election.map(election),
            Some(old) if (&old.isr, &old.elr) == (&new.isr, &new.elr) => return None,
            _ => {}
        }
        Some(new)
    }

    fn trace(&self, partition: usize, text: &str) -> String {
        let replica = |(broker, (end, mark)): (&NodeId, &(Offset, Offset))| format!("{broker} LEO {end} HW {mark}");
        let replicas: Vec<String> = self.offsets[partition].iter().map(replica).collect();
        let place = if self.offsets.len() > 1 { format!("partition {partition}: ") } else { String::new() };
        format!("{place}{text:<48} {}", replicas.join(" | "))
    }
}

fn election(kind: metadata::Election) -> Election {
    match kind {
        metadata::Election::Clean => Election::Clean,
        metadata::Election::Eligible => Election::Eligible,
        metadata::Election::LastKnown => Election::LastKnown,
        metadata::Election::Unclean => Election::Unclean,
    }
}
