//! Who leads each partition, as far as a client knows. It asks again only after an error or when
//! its answer has grown old, which is why a client can stay with a deposed leader.

use super::ClientConfig;
use crate::{
    channel::{Arrival, Channel},
    ids::{BrokerSet, LeaderEpoch, NodeId, Time},
    machine::{ConnectionEvent, ConnectionId, Context, Note, Purpose},
    protocol::{Request, Response},
};

pub struct Directory {
    config: ClientConfig,
    channels: Vec<Channel<()>>,
    /// Every broker is asked, so that one that hangs delays nothing.
    to_ask: BrokerSet,
    leaders: Vec<(LeaderEpoch, Option<NodeId>)>,
    asked_at: Time,
    refresh_at: Time,
    refreshes_without_news: u32,
    announced: bool,
}

impl Directory {
    pub fn new(config: ClientConfig) -> Directory {
        Directory {
            config,
            channels: config.channels(Purpose::Metadata),
            to_ask: BrokerSet::EMPTY,
            leaders: vec![Default::default(); config.partitions],
            asked_at: Time::ZERO,
            refresh_at: Time::ZERO,
            refreshes_without_news: 0,
            announced: false,
        }
    }

    pub fn leader(&self, partition: usize) -> Option<NodeId> {
        self.leaders[partition].1
    }

    pub fn epoch(&self, partition: usize) -> LeaderEpoch {
        self.leaders[partition].0
    }

    /// Something suggests that a leader has moved.
    pub fn doubt(&mut self) {
        let pause = self.config.retry_backoff.after(self.refreshes_without_news);
        self.refresh_at = self.refresh_at.min(self.asked_at + pause);
    }

    pub fn tick(&mut self, cx: &mut Context) {
        for channel in &mut self.channels {
            if channel.expire(cx).is_some() {
                self.to_ask = self.to_ask - BrokerSet::of(channel.node());
            }
        }
    }

    pub fn receive(&mut self, id: ConnectionId, event: ConnectionEvent, cx: &mut Context) {
        let Some(arrival) = self.channels[id.to.index() - 1].receive(id, event, cx) else { return };
        self.to_ask = self.to_ask - BrokerSet::of(id.to);
        let Arrival::Answer((), Response::Metadata(metadata)) = arrival else { return };
        for (known, partition) in self.leaders.iter_mut().zip(&metadata.partitions) {
            let heard = (partition.leader_epoch, partition.leader);
            if heard > *known {
                *known = heard;
                self.refreshes_without_news = 0;
            }
        }
        if self.knows_every_leader() && !std::mem::replace(&mut self.announced, true) {
            self.refresh_at = cx.now + self.config.metadata_max_age;
            cx.note(Note::Ready);
        }
    }

    /// To be called after every input.
    pub fn refresh(&mut self, cx: &mut Context) {
        if !self.knows_every_leader() {
            self.doubt();
        }
        if cx.due(self.refresh_at) {
            self.to_ask = self.channels.iter().map(Channel::node).collect();
            self.refreshes_without_news += 1;
            self.asked_at = cx.now;
            self.refresh_at = cx.now + self.config.metadata_max_age.max(self.config.retry_backoff.first);
            cx.wake_at(self.refresh_at);
        }
        for channel in self.channels.iter_mut().filter(|channel| self.to_ask.contains(channel.node())) {
            if channel.in_flight() == 0 && channel.connect(cx) {
                channel.send(Request::Metadata, (), cx);
            }
        }
    }

    fn knows_every_leader(&self) -> bool {
        self.leaders.iter().all(|(_, leader)| leader.is_some())
    }
}
