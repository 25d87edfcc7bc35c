//! A broker's standing with the controller: it registers, catches up on metadata, sends heartbeats,
//! and asks for leave to stop. A request that fails is simply tried again.

use std::{sync::Arc, time::Duration};

use super::Env;
use crate::{
    channel::{Arrival, Backoff, Channel},
    config::Config,
    ids::{BrokerEpoch, NodeId, Time},
    machine::{ConnectionEvent, ConnectionId, Context, Output, Purpose},
    metadata::Metadata,
    protocol::{Error, Request, Response},
};

pub struct Membership {
    incarnation: u64,
    stopped_cleanly_in: Option<BrokerEpoch>,
    epoch: Option<BrokerEpoch>,
    phase: Phase,
    heartbeats: Channel<()>,
    next_heartbeat: Time,
    watch: Channel<()>,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// Not yet unfenced, and so not yet listening.
    Starting,
    Serving,
    Stopping,
}

pub enum News {
    Metadata(Arc<Metadata>),
    MayStop,
}

pub fn controller_channel<T>(config: &Config, purpose: Purpose) -> Channel<T> {
    Channel::new(NodeId::CONTROLLER, purpose, config.socket_timeout, Backoff::fixed(retry_pause(config)))
}

fn retry_pause(config: &Config) -> Duration {
    config.heartbeat_interval / 4
}

impl Membership {
    pub fn new(config: &Config, incarnation: u64, stopped_cleanly_in: Option<BrokerEpoch>) -> Membership {
        Membership {
            incarnation,
            stopped_cleanly_in,
            epoch: None,
            phase: Phase::Starting,
            heartbeats: controller_channel(config, Purpose::Heartbeats),
            next_heartbeat: Time::ZERO,
            watch: controller_channel(config, Purpose::Metadata),
        }
    }

    pub fn epoch(&self) -> Option<BrokerEpoch> {
        self.epoch
    }

    pub fn tick(&mut self, env: &Env, cx: &mut Context) {
        self.heartbeats.expire(cx);
        self.watch.expire(cx);
        self.send(env, cx);
    }

    pub fn send(&mut self, env: &Env, cx: &mut Context) {
        let (broker, metadata_version) = (env.me, env.metadata.version);
        if self.heartbeats.in_flight() == 0 && cx.due(self.next_heartbeat) && self.heartbeats.connect(cx) {
            let (incarnation, stopped_cleanly_in) = (self.incarnation, self.stopped_cleanly_in);
            let stopping = self.phase == Phase::Stopping;
            let request = match self.epoch {
                None => Request::Register { broker, incarnation, stopped_cleanly_in },
                Some(epoch) => Request::Heartbeat { broker, epoch, metadata_version, stopping },
            };
            self.heartbeats.send(request, (), cx);
        }
        // Metadata from before the registration would describe an earlier life of this broker.
        if self.watch.in_flight() == 0
            && let Some(epoch) = self.epoch
            && self.watch.connect(cx)
        {
            self.watch.send(Request::Watch { after: metadata_version.max(epoch.0 - 1) }, (), cx);
        }
    }

    pub fn receive(&mut self, id: ConnectionId, event: ConnectionEvent, env: &Env, cx: &mut Context) -> Option<News> {
        let channel = if id.purpose == Purpose::Metadata { &mut self.watch } else { &mut self.heartbeats };
        let Arrival::Answer((), response) = channel.receive(id, event, cx)? else { return None };
        match response {
            Response::Metadata(metadata) => {
                if self.phase == Phase::Starting {
                    self.next_heartbeat = cx.now;
                }
                return Some(News::Metadata(metadata));
            }
            Response::Registered(epoch) => {
                self.epoch = Some(epoch);
                self.next_heartbeat = cx.now + env.config.heartbeat_interval;
            }
            Response::Heartbeat { may_stop: true, .. } => return Some(News::MayStop),
            Response::Heartbeat { fenced, .. } => {
                if self.phase == Phase::Starting && !fenced {
                    self.phase = Phase::Serving;
                    cx.outputs.push(Output::Listen);
                }
                let is_serving = self.phase == Phase::Serving;
                self.next_heartbeat =
                    cx.now + if is_serving { env.config.heartbeat_interval } else { retry_pause(&env.config) };
            }
            Response::Refused(error) => {
                // A late registration from a dead predecessor has displaced this one.
                if error == Error::StaleBrokerEpoch {
                    self.epoch = None;
                }
                self.next_heartbeat = cx.now + retry_pause(&env.config);
            }
            _ => {}
        }
        None
    }

    pub fn stop(&mut self, env: &Env, cx: &mut Context) -> Option<News> {
        if self.phase == Phase::Starting || !env.config.controlled_shutdown {
            return Some(News::MayStop);
        }
        (self.phase, self.next_heartbeat) = (Phase::Stopping, cx.now);
        self.send(env, cx);
        None
    }
}
