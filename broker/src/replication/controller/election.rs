//! One change to a partition: a new ISR, the eligible leader replicas that follow from it, and a leader.
//! The lengths of the logs are never compared.

use crate::{
    ids::{BrokerSet, NodeId},
    metadata::{Election, Metadata, Partition},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    /// Any leader that is known to be complete.
    Online,
    /// The first replica, if it is fit to lead.
    Preferred,
    /// Any leader at all.
    Unclean,
}

pub struct Change {
    pub isr: BrokerSet,
    /// Brokers that did not stop cleanly, and so may have lost records.
    pub suspect: BrokerSet,
    pub goal: Goal,
}

impl Change {
    /// The partition after this change, with its epochs raised if it differs.
    pub fn apply(&self, old: &Partition, metadata: &Metadata, elr_enabled: bool) -> Partition {
        let mut new = Partition { isr: self.isr, elr: BrokerSet::EMPTY, ..old.clone() };
        // Below the minimum the high watermark stands still, so those who leave now stay complete.
        if elr_enabled && self.isr.len() < metadata.min_isr(old) {
            new.elr = (old.elr | old.isr) - self.isr - self.suspect;
        }

        let winner = self.elect(&new, metadata);
        new.leader = winner.map(|(leader, _)| leader);
        if new.leader != old.leader {
            new.leader_epoch = old.leader_epoch + 1;
            new.election = winner.map(|(_, election)| election);
        }
        match winner {
            Some((_, Election::Clean)) => {}
            Some((leader, election)) => {
                new.isr = BrokerSet::of(leader);
                new.elr = if election == Election::Eligible { new.elr - new.isr } else { BrokerSet::EMPTY };
                new.last_known_leader = None;
            }
            None if elr_enabled => new.last_known_leader = old.leader.or(old.last_known_leader),
            // Without eligible leader replicas the last member stays, whatever becomes of its log.
            None if new.isr.is_empty() => new.isr = old.isr,
            None => {}
        }

        if new != *old {
            new.partition_epoch = old.partition_epoch + 1;
        }
        new
    }

    fn elect(&self, partition: &Partition, metadata: &Metadata) -> Option<(NodeId, Election)> {
        let active = |broker: &NodeId| metadata.is_active(*broker);
        let (complete, election) = if partition.isr.is_empty() {
            (partition.elr, Election::Eligible)
        } else {
            (partition.isr, Election::Clean)
        };

        let preferred = partition.replicas.first().filter(|_| self.goal == Goal::Preferred);
        let mut in_order = preferred.into_iter().chain(&partition.leader).chain(&partition.replicas).copied();
        if let Some(leader) = in_order.find(|broker| complete.contains(*broker) && active(broker)) {
            return Some((leader, election));
        }
        // This one does not ask whether unclean election is on.
        if complete.is_empty()
            && let Some(leader) = partition.last_known_leader.filter(active)
        {
            return Some((leader, Election::LastKnown));
        }
        let anyone = partition.replicas.iter().copied().find(active);
        anyone.filter(|_| self.goal == Goal::Unclean).map(|leader| (leader, Election::Unclean))
    }
}
