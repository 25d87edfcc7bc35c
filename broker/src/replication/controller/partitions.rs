//! The occasions on which the controller changes a partition.

use super::{
    Controller,
    election::{Change, Goal},
};
use crate::{
    ids::{BrokerSet, NodeId},
    metadata::Partition,
    protocol::{Error, IsrProposal, TopicChange},
};

impl Controller {
    pub(super) fn on_unfenced(&mut self) {
        if self.metadata.partitions.is_empty() && self.config.broker_ids().all(|id| self.metadata.is_active(id)) {
            let create = |replicas: &Vec<NodeId>| Partition {
                replicas: replicas.clone(),
                leader: replicas.first().copied(),
                isr: replicas.iter().copied().collect(),
                ..Partition::default()
            };
            self.metadata.partitions = self.config.assignment.iter().map(create).collect();
        }
        self.elect_leaderless(self.usual_goal());
    }

    /// Takes a broker that is no longer active out of every ISR, and if it is `suspect`, out of every ELR.
    pub(super) fn remove_from_partitions(&mut self, broker: NodeId, suspect: BrokerSet) {
        let goal = self.usual_goal();
        self.change_each(|partition| {
            let affected =
                partition.isr.contains(broker) || (suspect.contains(broker) && partition.elr.contains(broker));
            affected.then(|| Change { isr: partition.isr - BrokerSet::of(broker), suspect, goal })
        });
    }

    pub(super) fn elect_leaderless(&mut self, goal: Goal) {
        self.change_each(|partition| {
            partition.leader.is_none().then_some(Change { isr: partition.isr, suspect: BrokerSet::EMPTY, goal })
        });
    }

    pub(super) fn elect_preferred(&mut self) {
        self.change_each(|partition| {
            Some(Change { isr: partition.isr, suspect: BrokerSet::EMPTY, goal: Goal::Preferred })
        });
    }

    pub(super) fn alter_isr(&mut self, sender: NodeId, proposal: &IsrProposal) -> Result<Partition, Error> {
        let partition = self.metadata.partitions.get(proposal.partition).ok_or(Error::UnknownTopicOrPartition)?;
        let restarted = |&(member, epoch)| self.metadata.epoch_of(member) != Some(epoch);
        if proposal.leader_epoch > partition.leader_epoch || proposal.partition_epoch > partition.partition_epoch {
            return Err(Error::UnknownLeaderEpoch);
        } else if proposal.leader_epoch < partition.leader_epoch {
            return Err(Error::FencedLeaderEpoch);
        } else if partition.leader != Some(sender) {
            return Err(Error::InvalidRequest);
        } else if proposal.partition_epoch < partition.partition_epoch {
            return Err(Error::InvalidUpdateVersion);
        } else if !partition.assigned().covers(proposal.isr) || !proposal.isr.contains(sender) {
            return Err(Error::InvalidRequest);
        } else if !proposal.isr.iter().all(|member| self.metadata.is_active(member))
            || proposal.member_epochs.iter().any(restarted)
        {
            return Err(Error::IneligibleReplica);
        }
        self.change(proposal.partition, Change { isr: proposal.isr, suspect: BrokerSet::EMPTY, goal: Goal::Online });
        Ok(self.metadata.partitions[proposal.partition].clone())
    }

    pub(super) fn configure(&mut self, change: TopicChange) {
        let topic = &mut self.metadata.topic;
        topic.unclean_election = change.unclean_election.unwrap_or(topic.unclean_election);
        topic.flush_messages = change.flush_messages.unwrap_or(topic.flush_messages);
        topic.flush_interval = change.flush_interval.unwrap_or(topic.flush_interval);
        if let Some(minimum) = change.min_insync_replicas {
            topic.min_insync_replicas = minimum;
            // They were complete only under the old minimum.
            for partition in self.metadata.partitions.iter_mut() {
                if !partition.elr.is_empty() || partition.last_known_leader.is_some() {
                    (partition.elr, partition.last_known_leader) = (BrokerSet::EMPTY, None);
                    partition.partition_epoch = partition.partition_epoch + 1;
                }
            }
        }
        self.changed = true;
    }

    fn usual_goal(&self) -> Goal {
        if self.metadata.topic.unclean_election { Goal::Unclean } else { Goal::Online }
    }

    fn change_each(&mut self, change_for: impl Fn(&Partition) -> Option<Change>) {
        for index in 0..self.metadata.partitions.len() {
            if let Some(change) = change_for(&self.metadata.partitions[index]) {
                self.change(index, change);
            }
        }
    }

    fn change(&mut self, index: usize, change: Change) {
        let old = &self.metadata.partitions[index];
        let new = change.apply(old, &self.metadata, self.config.eligible_leader_replicas);
        self.changed |= new != *old;
        self.metadata.partitions[index] = new;
    }
}
