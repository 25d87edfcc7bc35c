//! A broker's copy of one partition, and the role that the broker has in it.

use std::io;

use super::{Env, leader::Leadership};
use crate::{
    config::Truncation,
    ids::{NodeId, Offset, Time},
    machine::{Context, Note},
    metadata::Partition,
    protocol::ReplicaState,
    storage::Log,
};

pub struct Replica {
    pub(super) partition: usize,
    pub(super) log: Log,
    pub(super) high_watermark: Offset,
    /// The newest state that the controller has committed, as far as this broker knows.
    pub(super) state: Partition,
    pub(super) role: Role,
    /// The last leader that this process knew of.
    last_leader: Option<NodeId>,
    synced_at: Time,
    sampled: Option<(Offset, Offset)>,
}

pub(super) enum Role {
    /// No metadata yet, or no leader.
    Idle,
    Leader(Box<Leadership>),
    Follower {
        leader: NodeId,
        paused_until: Time,
    },
}

impl Replica {
    /// The checkpoint is written apart from the log, so it may be behind the log or ahead of it.
    pub(super) fn new(partition: usize, log: Log, checkpoint: Offset) -> Replica {
        let high_watermark = checkpoint.min(log.end());
        let (state, role) = (Partition::default(), Role::Idle);
        Replica { partition, log, high_watermark, state, role, last_leader: None, synced_at: Time::ZERO, sampled: None }
    }

    pub fn partition(&self) -> usize {
        self.partition
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    pub fn high_watermark(&self) -> Offset {
        self.high_watermark
    }

    pub fn state(&self) -> &Partition {
        &self.state
    }

    pub(super) fn describe(&self) -> ReplicaState {
        ReplicaState { log_end: self.log.end(), high_watermark: self.high_watermark, partition: self.state.clone() }
    }

    pub(super) fn update(&mut self, state: &Partition, env: &Env, cx: &mut Context) -> io::Result<()> {
        let is_first = self.state.replicas.is_empty();
        if !is_first && state.partition_epoch <= self.state.partition_epoch {
            return Ok(());
        }
        let is_new_epoch = is_first || state.leader_epoch != self.state.leader_epoch;
        self.state = state.clone();
        if is_new_epoch {
            self.take_role(env, cx)?;
        }
        self.settle_proposal(env, cx);
        Ok(())
    }

    fn take_role(&mut self, env: &Env, cx: &mut Context) -> io::Result<()> {
        self.role = match self.state.leader {
            None => Role::Idle,
            Some(leader) if leader == env.me => {
                let (epoch, log_end) = (self.state.leader_epoch, self.log.end());
                self.log.begin_epoch(epoch);
                cx.note(Note::TookLead { broker: env.me, partition: self.partition, epoch, log_end });
                Role::Leader(Box::new(Leadership::new(log_end, self.state.isr, cx.now)))
            }
            Some(leader) => {
                if env.config.truncation == Truncation::HighWatermark && self.last_leader != Some(leader) {
                    self.truncate(self.high_watermark, env, cx)?;
                }
                Role::Follower { leader, paused_until: Time::ZERO }
            }
        };
        self.last_leader = self.state.leader.or(self.last_leader);
        Ok(())
    }

    /// This may cut below the high watermark.
    pub(super) fn truncate(&mut self, end: Offset, env: &Env, cx: &mut Context) -> io::Result<()> {
        let before = self.log.end();
        self.sample(env, cx);
        self.log.truncate(end)?;
        let to = self.log.end();
        self.high_watermark = self.high_watermark.min(to);
        if to < before {
            cx.note(Note::Truncated { broker: env.me, partition: self.partition, to });
            self.trace(env, cx, || format!("{} truncates from {before} to {to}", env.me));
        }
        Ok(())
    }

    /// `flush.messages`, which is checked inside each append, on followers too.
    pub(super) fn sync_if_full(&mut self, env: &Env, now: Time) -> io::Result<()> {
        let limit = env.metadata.topic.flush_messages;
        if self.log.end().0 >= limit && self.log.unsynced_records() >= limit { self.sync(now) } else { Ok(()) }
    }

    /// `flush.ms`, which is checked only as often as the flush scheduler runs.
    pub(super) fn sync_if_old(&mut self, env: &Env, now: Time) -> io::Result<()> {
        let knows_topic = !self.state.replicas.is_empty();
        if knows_topic && self.synced_at + env.metadata.topic.flush_interval <= now { self.sync(now) } else { Ok(()) }
    }

    fn sync(&mut self, now: Time) -> io::Result<()> {
        self.synced_at = now;
        self.log.sync()
    }

    pub(super) fn sample(&mut self, env: &Env, cx: &mut Context) {
        let (log_end, high_watermark) = (self.log.end(), self.high_watermark);
        if self.sampled.replace((log_end, high_watermark)) != self.sampled {
            cx.note(Note::Replica { broker: env.me, partition: self.partition, log_end, high_watermark });
        }
    }

    pub(super) fn trace(&mut self, env: &Env, cx: &mut Context, text: impl FnOnce() -> String) {
        if env.config.trace {
            self.sample(env, cx);
            cx.note(Note::Trace { partition: self.partition, text: text() });
        }
    }
}
