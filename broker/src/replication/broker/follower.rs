//! Followers pull: one long poll to each leader, for all the partitions that it leads.

use std::io;

use super::{Env, Replica, Replicas, fetch::in_words, replica::Role};
use crate::{
    channel::{Arrival, Backoff, Channel},
    config::{Config, Truncation},
    ids::{NodeId, Offset, Time},
    machine::{ConnectionEvent, ConnectionId, Context, Purpose},
    protocol::{EpochEnd, Error, Fetch, Fetched, Fetcher, Position, Request, Response},
};

/// One for each broker, from b1.
pub struct Fetchers(Vec<Puller>);

struct Puller {
    channel: Channel<Vec<Position>>,
    partitions: Vec<usize>,
}

impl Fetchers {
    pub fn new(config: &Config) -> Fetchers {
        let channel =
            |to| Channel::new(to, Purpose::Records, config.socket_timeout, Backoff::fixed(config.fetch_backoff));
        Fetchers(config.broker_ids().map(|to| Puller { channel: channel(to), partitions: Vec::new() }).collect())
    }

    /// Follows a change of leaders.
    pub fn assign(&mut self, replicas: &mut Replicas, env: &Env, cx: &mut Context) {
        for puller in &mut self.0 {
            let led_there = |replica: &&mut Replica| replica.leader() == Some(puller.channel.node());
            puller.partitions = replicas.each().filter(led_there).map(|replica| replica.partition).collect();
            if puller.partitions.is_empty() {
                puller.channel.close(cx);
            }
            puller.send(replicas, env, cx);
        }
    }

    pub fn tick(&mut self, replicas: &mut Replicas, env: &Env, cx: &mut Context) {
        for puller in &mut self.0 {
            puller.channel.expire(cx);
            puller.send(replicas, env, cx);
        }
    }

    pub fn receive(
        &mut self,
        id: ConnectionId,
        event: ConnectionEvent,
        replicas: &mut Replicas,
        env: &Env,
        cx: &mut Context,
    ) -> io::Result<()> {
        let puller = &mut self.0[id.to.index() - 1];
        if let Some(Arrival::Answer(asked, Response::Fetched(answers))) = puller.channel.receive(id, event, cx) {
            for (position, answer) in asked.into_iter().zip(answers) {
                // Obeying an answer from an earlier epoch could delete committed records.
                if let Ok(replica) = replicas.get(position.partition)
                    && replica.position(env) == position
                {
                    replica.obey(answer, env, cx)?;
                }
            }
        }
        puller.send(replicas, env, cx);
        Ok(())
    }
}

impl Puller {
    fn send(&mut self, replicas: &mut Replicas, env: &Env, cx: &mut Context) {
        if self.partitions.is_empty() || self.channel.in_flight() > 0 || !self.channel.connect(cx) {
            return;
        }
        // Each partition in turn comes first, in case a response fills up.
        self.partitions.rotate_left(1);
        let unpaused = |&partition: &usize| {
            let replica = replicas.get(partition).ok()?;
            matches!(replica.role, Role::Follower { paused_until, .. } if cx.due(paused_until))
                .then(|| replica.position(env))
        };
        let positions: Vec<Position> = self.partitions.iter().filter_map(unpaused).collect();
        if !positions.is_empty()
            && let Some(epoch) = env.metadata.epoch_of(env.me)
        {
            let fetch = Fetch {
                by: Fetcher::Follower { broker: env.me, epoch },
                max_wait: env.config.fetch_wait,
                min_bytes: env.config.fetch_min_bytes,
                max_bytes: env.config.fetch_max_bytes,
                positions: positions.clone(),
            };
            self.channel.send(Request::Fetch(fetch), positions, cx);
        }
    }
}

impl Replica {
    /// The broker that this replica follows.
    pub fn leader(&self) -> Option<NodeId> {
        if let Role::Follower { leader, .. } = self.role { Some(leader) } else { None }
    }

    fn position(&self, env: &Env) -> Position {
        Position {
            partition: self.partition,
            offset: self.log.end(),
            leader_epoch: Some(self.state.leader_epoch),
            last_epoch: self.log.epochs().latest().filter(|_| env.config.truncation == Truncation::LeaderEpoch),
        }
    }

    fn obey(&mut self, answer: Result<Fetched, Error>, env: &Env, cx: &mut Context) -> io::Result<()> {
        match &answer {
            Ok(Fetched::Records { high_watermark, batches }) => {
                self.log.copy(batches)?;
                self.sync_if_full(env, cx.now)?;
                self.high_watermark = self.log.end().min(*high_watermark);
                self.trace(env, cx, || format!("{} stores the answer: {}", env.me, in_words(&answer)));
            }
            Ok(Fetched::Diverged(leaders)) => self.truncate(self.last_shared(*leaders), env, cx)?,
            Ok(Fetched::OutOfRange(leader_end)) if *leader_end < self.log.end() => {
                self.truncate(*leader_end, env, cx)?
            }
            // Only new metadata helps here.
            Err(Error::FencedLeaderEpoch) => self.pause(Time::NEVER),
            _ => self.pause(cx.now + env.config.fetch_backoff),
        }
        Ok(())
    }

    /// Where to cut. If this log never had the leader's epoch, it takes another round to find out more.
    fn last_shared(&self, leaders: EpochEnd) -> Offset {
        match self.log.end_of(leaders.epoch) {
            Some(own) if own.epoch == leaders.epoch => own.end.min(leaders.end),
            Some(own) => own.end,
            None => leaders.end,
        }
    }

    fn pause(&mut self, until: Time) {
        if let Role::Follower { paused_until, .. } = &mut self.role {
            *paused_until = until;
        }
    }
}
