//! What a leader makes of its followers' fetches: the high watermark, and who belongs in the ISR.
//! It only ever proposes an ISR. Until the controller answers, it counts both the old and the new members.

use std::time::Duration;

use super::{Env, Replica, replica::Role};
use crate::{
    ids::{BrokerEpoch, BrokerSet, NodeId, Offset, Time},
    machine::Context,
    protocol::{Error, IsrProposal},
};

pub(super) struct Leadership {
    /// The log end when this epoch began.
    epoch_start: Offset,
    followers: [Progress; NodeId::COUNT],
    pub proposal: Option<Proposal>,
}

#[derive(Clone, Copy)]
pub(super) struct Proposal {
    isr: BrokerSet,
    pub sent: bool,
}

#[derive(Clone, Copy, Default)]
struct Progress {
    /// In this epoch.
    last_fetch: Option<LastFetch>,
    caught_up_at: Option<Time>,
}

#[derive(Clone, Copy)]
struct LastFetch {
    at: Time,
    offset: Offset,
    leader_end: Offset,
    broker_epoch: BrokerEpoch,
}

impl Progress {
    fn log_end(&self) -> Option<Offset> {
        self.last_fetch.map(|fetch| fetch.offset)
    }

    /// Lag is measured in time alone, and on an idle partition there is none.
    fn is_caught_up(&self, leader_end: Offset, max_lag: Duration, now: Time) -> bool {
        self.log_end() == Some(leader_end) || self.caught_up_at.is_some_and(|at| now <= at + max_lag)
    }

    fn may_join(&self, broker: NodeId, env: &Env) -> bool {
        env.metadata.is_active(broker)
            && self.last_fetch.is_some_and(|fetch| env.metadata.epoch_of(broker) == Some(fetch.broker_epoch))
    }
}

impl Leadership {
    pub fn new(epoch_start: Offset, isr: BrokerSet, now: Time) -> Leadership {
        let mut followers = [Progress::default(); NodeId::COUNT];
        isr.iter().for_each(|member| followers[member.index()].caught_up_at = Some(now));
        Leadership { epoch_start, followers, proposal: None }
    }

    pub fn log_end_of(&self, follower: NodeId) -> Option<Offset> {
        self.followers[follower.index()].log_end()
    }
}

impl Replica {
    /// The committed ISR and any proposed member, if this replica leads.
    pub fn maximal_isr(&self) -> Option<BrokerSet> {
        let Role::Leader(lead) = &self.role else { return None };
        Some(self.state.isr | lead.proposal.map_or(BrokerSet::EMPTY, |proposal| proposal.isr))
    }

    pub(super) fn is_under_min_isr(&self, env: &Env) -> bool {
        self.state.isr.len() < env.metadata.min_isr(&self.state)
    }

    /// The offset of a fetch is the only acknowledgement that a follower gives.
    pub(super) fn on_fetch(
        &mut self,
        follower: NodeId,
        broker_epoch: BrokerEpoch,
        offset: Offset,
        env: &Env,
        now: Time,
    ) {
        let Role::Leader(lead) = &mut self.role else { return };
        let (progress, leader_end) = (&mut lead.followers[follower.index()], self.log.end());
        let previous = progress.last_fetch.replace(LastFetch { at: now, offset, leader_end, broker_epoch });
        // Under steady load a follower is never at the very end, but it reaches where the end last was.
        let caught_up_at = if offset >= leader_end {
            Some(now)
        } else {
            previous.filter(|previous| offset >= previous.leader_end).map(|previous| previous.at)
        };
        progress.caught_up_at = progress.caught_up_at.max(caught_up_at);

        // A new leader's high watermark may be stale, so reaching it is not enough.
        let is_complete = offset >= self.high_watermark && offset >= lead.epoch_start;
        if lead.proposal.is_none()
            && !self.state.isr.contains(follower)
            && is_complete
            && progress.may_join(follower, env)
        {
            lead.proposal = Some(Proposal { isr: self.state.isr | BrokerSet::of(follower), sent: false });
        }
        if previous.is_none_or(|previous| previous.offset != offset) {
            self.raise_high_watermark(env, now);
        }
    }

    pub(super) fn raise_high_watermark(&mut self, env: &Env, now: Time) {
        let (Role::Leader(lead), Some(members)) = (&self.role, self.maximal_isr()) else { return };
        if self.is_under_min_isr(env) {
            return;
        }
        let leader_end = self.log.end();
        let mut reached = leader_end;
        for &follower in self.state.replicas.iter().filter(|&&replica| replica != env.me) {
            let progress = &lead.followers[follower.index()];
            // Waiting for one that is about to join lets it reach the high watermark under load.
            let is_joining =
                || progress.is_caught_up(leader_end, env.config.max_lag, now) && progress.may_join(follower, env);
            if members.contains(follower) || is_joining() {
                reached = reached.min(progress.log_end().unwrap_or_default());
            }
        }
        self.high_watermark = self.high_watermark.max(reached);
    }

    /// `min.insync.replicas` is no floor: the ISR can shrink to the leader alone.
    pub(super) fn propose_shrink(&mut self, env: &Env, now: Time) {
        let Role::Leader(lead) = &mut self.role else { return };
        let stays = |member: &NodeId| {
            *member == env.me || lead.followers[member.index()].is_caught_up(self.log.end(), env.config.max_lag, now)
        };
        let isr = self.state.isr.iter().filter(stays).collect();
        if lead.proposal.is_none() && isr != self.state.isr {
            lead.proposal = Some(Proposal { isr, sent: false });
        }
    }

    pub(super) fn proposal(&mut self) -> Option<&mut Proposal> {
        match &mut self.role {
            Role::Leader(lead) => lead.proposal.as_mut(),
            _ => None,
        }
    }

    /// The proposal that still has to go to the controller, which from here on counts as sent.
    pub(super) fn take_proposal(&mut self) -> Option<IsrProposal> {
        let Role::Leader(lead) = &mut self.role else { return None };
        let proposal = lead.proposal.as_mut().filter(|proposal| !proposal.sent)?;
        proposal.sent = true;
        let fetched_with = |member: NodeId| Some((member, lead.followers[member.index()].last_fetch?.broker_epoch));
        Some(IsrProposal {
            partition: self.partition,
            leader_epoch: self.state.leader_epoch,
            partition_epoch: self.state.partition_epoch,
            isr: proposal.isr,
            member_epochs: proposal.isr.iter().filter_map(fetched_with).collect(),
        })
    }

    pub(super) fn on_proposal_refused(&mut self, error: Error, env: &Env, cx: &mut Context) {
        // Any other refusal may answer a retry of a proposal that was committed, so it stays
        // pending until new metadata says what happened.
        if error == Error::IneligibleReplica {
            self.settle_proposal(env, cx);
        }
    }

    /// The committed state is known again.
    pub(super) fn settle_proposal(&mut self, env: &Env, cx: &mut Context) {
        let Role::Leader(lead) = &mut self.role else { return };
        lead.proposal = None;
        self.raise_high_watermark(env, cx.now);
        let isr = self.state.isr;
        self.trace(env, cx, || format!("{} leads with ISR {isr}", env.me));
    }
}
