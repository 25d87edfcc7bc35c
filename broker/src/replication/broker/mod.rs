//! A broker: it leads some partitions and follows others, as the last metadata that reached it says.
//! It never doubts that metadata, so a deposed leader that is cut off goes on serving.

mod fetch;
mod follower;
mod isr_changes;
mod leader;
mod membership;
mod produce;
mod replica;

use std::{io, sync::Arc};

use fetch::HeldFetch;
use follower::Fetchers;
use isr_changes::IsrChanges;
use membership::{Membership, News};
use produce::WaitingProduce;
pub use replica::Replica;

use crate::{
    config::Config,
    ids::{BrokerEpoch, NodeId, Offset, Time},
    machine::{Context, Input, Machine, Output, Purpose, Ticket},
    metadata::Metadata,
    protocol::{Error, Request, Response},
    storage::{Disk, Log},
};

/// Holds the broker epoch of a clean stop, and nothing while the broker runs.
const CLEAN_STOP_FILE: &str = "clean-stop";
const HIGH_WATERMARKS_FILE: &str = "high-watermarks";

pub struct Broker {
    env: Env,
    disk: Box<dyn Disk>,
    replicas: Replicas,
    membership: Membership,
    fetchers: Fetchers,
    isr_changes: IsrChanges,
    produces: Vec<WaitingProduce>,
    fetches: Vec<HeldFetch>,
    checkpointed: Vec<Offset>,
    timers: Timers,
}

/// What every part of a broker needs to know.
struct Env {
    me: NodeId,
    config: Arc<Config>,
    /// Empty until it includes this process's registration.
    metadata: Arc<Metadata>,
}

#[derive(Default)]
struct Timers {
    shrink: Time,
    checkpoint: Time,
    flush: Time,
    sample: Time,
}

/// By partition; `None` where this broker has no replica.
struct Replicas(Vec<Option<Replica>>);

impl Replicas {
    fn get(&mut self, partition: usize) -> Result<&mut Replica, Error> {
        self.0.get_mut(partition).ok_or(Error::UnknownTopicOrPartition)?.as_mut().ok_or(Error::NotLeaderOrFollower)
    }

    fn each(&mut self) -> impl Iterator<Item = &mut Replica> {
        self.0.iter_mut().flatten()
    }
}

impl Broker {
    /// Recovers the logs. `incarnation` must differ from that of every earlier start.
    pub fn open(me: NodeId, incarnation: u64, config: Arc<Config>, disk: Box<dyn Disk>) -> io::Result<Broker> {
        let checkpointed: Vec<Offset> = disk.load(HIGH_WATERMARKS_FILE)?.unwrap_or_default();
        let stopped_cleanly_in = disk.load::<Option<BrokerEpoch>>(CLEAN_STOP_FILE)?.flatten();
        if stopped_cleanly_in.is_some() {
            disk.save(CLEAN_STOP_FILE, &None::<BrokerEpoch>)?;
        }
        let mut replicas = Vec::new();
        for (partition, assigned) in config.assignment.iter().enumerate() {
            let log = assigned.contains(&me).then(|| Log::recover(disk.log(partition)?)).transpose()?;
            let high_watermark = checkpointed.get(partition).copied().unwrap_or_default();
            replicas.push(log.map(|log| Replica::new(partition, log, high_watermark)));
        }
        Ok(Broker {
            disk,
            replicas: Replicas(replicas),
            membership: Membership::new(&config, incarnation, stopped_cleanly_in),
            fetchers: Fetchers::new(&config),
            isr_changes: IsrChanges::new(&config),
            produces: Vec::new(),
            fetches: Vec::new(),
            checkpointed,
            timers: Timers::default(),
            env: Env { me, config, metadata: Arc::default() },
        })
    }

    pub fn replicas(&self) -> impl Iterator<Item = &Replica> {
        self.replicas.0.iter().flatten()
    }

    fn serve(&mut self, ticket: Ticket, request: Request, cx: &mut Context) -> io::Result<()> {
        let response = match request {
            Request::Produce(produce) => return self.produce(ticket, produce, cx),
            Request::Fetch(fetch) => return self.fetch(ticket, fetch, cx),
            Request::Metadata => Response::Metadata(self.env.metadata.clone()),
            Request::Describe { partition } => self
                .replicas
                .get(partition)
                .map_or_else(Response::Refused, |replica| Response::Replica(replica.describe())),
            _ => Response::Refused(Error::InvalidRequest),
        };
        cx.reply(ticket, response);
        Ok(())
    }

    fn hear(&mut self, news: Option<News>, cx: &mut Context) -> io::Result<()> {
        match news {
            Some(News::Metadata(metadata)) => {
                self.env.metadata = metadata;
                for replica in self.replicas.each() {
                    if let Some(state) = self.env.metadata.partitions.get(replica.partition) {
                        replica.update(state, &self.env, cx)?;
                    }
                }
                self.fetchers.assign(&mut self.replicas, &self.env, cx);
            }
            Some(News::MayStop) => {
                self.replicas.each().try_for_each(|replica| replica.log.sync())?;
                self.checkpoint()?;
                self.disk.save(CLEAN_STOP_FILE, &self.membership.epoch())?;
                cx.outputs.push(Output::Exit);
            }
            None => {}
        }
        Ok(())
    }

    fn tick(&mut self, cx: &mut Context) -> io::Result<()> {
        let (env, config) = (&self.env, &self.env.config);
        self.membership.tick(env, cx);
        self.isr_changes.tick(&mut self.replicas, cx);
        self.fetchers.tick(&mut self.replicas, env, cx);
        if cx.every(config.max_lag / 2, &mut self.timers.shrink) {
            self.replicas.each().for_each(|replica| replica.propose_shrink(env, cx.now));
        }
        if cx.every(config.flush_check_interval, &mut self.timers.flush) {
            self.replicas.each().try_for_each(|replica| replica.sync_if_old(env, cx.now))?;
        }
        if cx.every(config.heartbeat_interval, &mut self.timers.sample) {
            self.replicas.each().for_each(|replica| replica.sample(env, cx));
        }
        if cx.every(config.checkpoint_interval, &mut self.timers.checkpoint) {
            self.checkpoint()?;
        }
        Ok(())
    }

    fn checkpoint(&mut self) -> io::Result<()> {
        let marks = self.replicas.0.iter().map(|replica| replica.as_ref().map_or(Offset(0), Replica::high_watermark));
        if !marks.clone().eq(self.checkpointed.iter().copied()) {
            self.checkpointed = marks.collect();
            self.disk.save(HIGH_WATERMARKS_FILE, &self.checkpointed)?;
        }
        Ok(())
    }
}

impl Machine for Broker {
    fn handle(&mut self, input: Input, cx: &mut Context) -> io::Result<()> {
        match input {
            Input::Tick => self.tick(cx)?,
            Input::Request(ticket, request) => self.serve(ticket, request, cx)?,
            Input::Connection(id, event) => match id.purpose {
                Purpose::Records => self.fetchers.receive(id, event, &mut self.replicas, &self.env, cx)?,
                Purpose::IsrChanges => self.isr_changes.receive(id, event, &mut self.replicas, &self.env, cx),
                Purpose::Heartbeats | Purpose::Metadata => {
                    let news = self.membership.receive(id, event, &self.env, cx);
                    self.hear(news, cx)?;
                    self.membership.send(&self.env, cx);
                }
            },
            Input::Stop => {
                let news = self.membership.stop(&self.env, cx);
                self.hear(news, cx)?;
            }
            Input::Records { .. } => {}
        }
        // Followers first: they are on the path to every acknowledgement.
        self.release_fetches(cx)?;
        self.release_produces(cx);
        self.isr_changes.send(&mut self.replicas, &self.env, cx);
        Ok(())
    }
}
