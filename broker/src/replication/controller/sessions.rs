//! Brokers as the controller sees them. Only missing heartbeats reveal that one has failed.

use super::Controller;
use crate::{
    ids::{BrokerEpoch, BrokerSet, NodeId, Time},
    machine::Context,
    metadata::Registration,
    protocol::{Error, Response},
};

/// Kept in memory only.
#[derive(Clone, Copy, Default)]
pub struct Session {
    expires: Option<Time>,
    metadata_version: u64,
    /// The version that took a stopping broker's leaderships away.
    handed_over_in: u64,
}

impl Controller {
    pub(super) fn register(
        &mut self,
        broker: NodeId,
        incarnation: u64,
        stopped_cleanly_in: Option<BrokerEpoch>,
    ) -> Result<BrokerEpoch, Error> {
        if !self.config.broker_ids().any(|known| known == broker) {
            return Err(Error::InvalidRequest);
        }
        let previous = self.metadata.registration(broker);
        if let Some(same) = previous.filter(|previous| previous.incarnation == incarnation) {
            return Ok(same.epoch);
        }
        if self.sessions[broker.index()].expires.is_some() {
            return Err(Error::DuplicateBrokerRegistration);
        }
        let epoch = BrokerEpoch(self.next_version());
        self.set_registration(broker, Registration { epoch, incarnation, fenced: true, stopping: false });
        self.sessions[broker.index()] = Session::default();
        let clean = previous.map(|previous| previous.epoch) == stopped_cleanly_in;
        self.remove_from_partitions(broker, if clean { BrokerSet::EMPTY } else { BrokerSet::of(broker) });
        Ok(epoch)
    }

    pub(super) fn registered(&self, broker: NodeId, epoch: BrokerEpoch) -> Result<Registration, Error> {
        self.metadata.registration(broker).filter(|known| known.epoch == epoch).ok_or(Error::StaleBrokerEpoch)
    }

    pub(super) fn heartbeat(
        &mut self,
        broker: NodeId,
        epoch: BrokerEpoch,
        metadata_version: u64,
        stopping: bool,
        cx: &mut Context,
    ) -> Result<Response, Error> {
        let registration = self.registered(broker, epoch)?;
        self.renew_session(broker, cx);
        self.sessions[broker.index()].metadata_version = metadata_version;

        let may_stop = stopping && self.hand_over(broker, registration);
        if may_stop {
            self.end_session(broker);
        } else if registration.fenced && !registration.stopping && metadata_version >= epoch.0 {
            self.set_registration(broker, Registration { fenced: false, ..registration });
            self.on_unfenced();
        }
        Ok(Response::Heartbeat { fenced: self.registered(broker, epoch)?.fenced, may_stop })
    }

    /// Moves a stopping broker's leaderships. It may exit once every active broker has heard of that.
    fn hand_over(&mut self, broker: NodeId, registration: Registration) -> bool {
        if registration.fenced {
            return true;
        }
        if registration.stopping {
            let version = self.sessions[broker.index()].handed_over_in;
            let mut active = self.config.broker_ids().filter(|&other| self.metadata.is_active(other));
            return active.all(|other| self.sessions[other.index()].metadata_version >= version);
        }
        let leads = self.metadata.partitions.iter().any(|partition| partition.leader == Some(broker));
        self.sessions[broker.index()].handed_over_in = self.next_version();
        self.set_registration(broker, Registration { stopping: true, ..registration });
        self.remove_from_partitions(broker, BrokerSet::EMPTY);
        !leads
    }

    /// A controller that starts cannot know when it last heard from anyone.
    pub(super) fn renew_sessions(&mut self, cx: &mut Context) {
        for broker in self.config.broker_ids() {
            if self.metadata.registration(broker).is_some_and(|known| !known.fenced) {
                self.renew_session(broker, cx);
            }
        }
    }

    fn renew_session(&mut self, broker: NodeId, cx: &mut Context) {
        let expires = cx.now + self.config.session_timeout;
        self.sessions[broker.index()].expires = Some(expires);
        cx.wake_at(expires);
    }

    pub(super) fn first_expired(&self, cx: &mut Context) -> Option<NodeId> {
        let sessions = self.config.broker_ids().filter_map(|id| Some((self.sessions[id.index()].expires?, id)));
        let (expires, broker) = sessions.min()?;
        cx.due(expires).then_some(broker)
    }

    pub(super) fn end_session(&mut self, broker: NodeId) {
        self.sessions[broker.index()].expires = None;
        if let Some(registration) = self.metadata.registration(broker).filter(|known| !known.fenced) {
            self.set_registration(broker, Registration { fenced: true, ..registration });
            self.remove_from_partitions(broker, BrokerSet::EMPTY);
        }
    }

    fn set_registration(&mut self, broker: NodeId, registration: Registration) {
        self.metadata.brokers[broker.index()] = Some(registration);
        self.changed = true;
    }
}
