//! The controller: the only one that commits a change of leader or ISR. Each change is saved
//! before anyone hears of it.

mod election;
mod partitions;
mod sessions;

use std::{io, sync::Arc};

use election::Goal;
use sessions::Session;

use crate::{
    config::Config,
    ids::{NodeId, Time},
    machine::{Context, Input, Machine, Note, Output, Ticket},
    metadata::Metadata,
    protocol::{Error, Request, Response},
    storage::Disk,
};

const METADATA_FILE: &str = "metadata";

pub struct Controller {
    config: Arc<Config>,
    disk: Box<dyn Disk>,
    /// What the input at hand has made of `published` so far.
    metadata: Metadata,
    changed: bool,
    published: Arc<Metadata>,
    sessions: [Session; NodeId::COUNT],
    /// Long polls for metadata, and when each is answered without news.
    watchers: Vec<(Ticket, Time)>,
    next_unclean_check: Time,
    next_rebalance: Time,
    started: bool,
}

impl Controller {
    pub fn open(config: Arc<Config>, disk: Box<dyn Disk>) -> io::Result<Controller> {
        let saved = disk.load(METADATA_FILE)?;
        let metadata = saved.unwrap_or(Metadata { topic: config.topic, ..Metadata::default() });
        Ok(Controller {
            config,
            disk,
            metadata,
            changed: true,
            published: Arc::default(),
            sessions: Default::default(),
            watchers: Vec::new(),
            next_unclean_check: Time::NEVER,
            next_rebalance: Time::NEVER,
            started: false,
        })
    }

    pub fn metadata(&self) -> &Arc<Metadata> {
        &self.published
    }

    fn tick(&mut self, cx: &mut Context) -> io::Result<()> {
        if !std::mem::replace(&mut self.started, true) {
            self.renew_sessions(cx);
            self.next_unclean_check = cx.now + self.config.unclean_election_interval;
            self.next_rebalance = self.config.rebalance_interval.map_or(Time::NEVER, |interval| cx.now + interval);
            cx.outputs.push(Output::Listen);
        }
        // One at a time: after a joint crash, a dead broker can be elected before its own turn comes.
        while let Some(broker) = self.first_expired(cx) {
            self.end_session(broker);
            self.publish(cx)?;
        }
        if self.metadata.topic.unclean_election
            && cx.every(self.config.unclean_election_interval, &mut self.next_unclean_check)
        {
            self.elect_leaderless(Goal::Unclean);
        }
        if let Some(interval) = self.config.rebalance_interval
            && cx.every(interval, &mut self.next_rebalance)
        {
            self.elect_preferred();
        }
        self.watchers.retain(|&(ticket, deadline)| {
            let due = cx.due(deadline);
            if due {
                cx.reply(ticket, Response::Done);
            }
            !due
        });
        Ok(())
    }

    /// `None` is an answer for later.
    fn serve(&mut self, ticket: Ticket, request: Request, cx: &mut Context) -> Result<Option<Response>, Error> {
        Ok(Some(match request {
            Request::Watch { after } if after >= self.published.version => {
                let deadline = cx.now + self.config.socket_timeout / 2;
                cx.wake_at(deadline);
                self.watchers.push((ticket, deadline));
                return Ok(None);
            }
            Request::Watch { .. } | Request::Metadata => Response::Metadata(self.published.clone()),
            Request::Register { broker, incarnation, stopped_cleanly_in } => {
                Response::Registered(self.register(broker, incarnation, stopped_cleanly_in)?)
            }
            Request::Heartbeat { broker, epoch, metadata_version, stopping } => {
                self.heartbeat(broker, epoch, metadata_version, stopping, cx)?
            }
            Request::AlterIsr { broker, epoch, proposals } => {
                self.registered(broker, epoch)?;
                Response::IsrAltered(proposals.iter().map(|proposal| self.alter_isr(broker, proposal)).collect())
            }
            Request::Configure(change) => {
                self.configure(change);
                // The setting elects nobody by itself: the next check does.
                if self.next_unclean_check <= cx.now {
                    self.next_unclean_check = cx.now + self.config.unclean_election_interval;
                }
                cx.wake_at(self.next_unclean_check);
                Response::Done
            }
            Request::ElectPreferred => {
                self.elect_preferred();
                Response::Done
            }
            Request::ElectUnclean => {
                self.elect_leaderless(Goal::Unclean);
                Response::Done
            }
            Request::Produce(_) | Request::Fetch(_) | Request::Describe { .. } => return Err(Error::InvalidRequest),
        }))
    }

    /// The version that the changes made so far will be published as.
    fn next_version(&self) -> u64 {
        self.metadata.version + 1
    }

    fn publish(&mut self, cx: &mut Context) -> io::Result<()> {
        if !std::mem::take(&mut self.changed) {
            return Ok(());
        }
        self.metadata.version = self.next_version();
        self.disk.save(METADATA_FILE, &self.metadata)?;
        let old = std::mem::replace(&mut self.published, Arc::new(self.metadata.clone()));

        for (partition, state) in self.metadata.partitions.iter().enumerate() {
            if old.partitions.get(partition) != Some(state) {
                cx.note(Note::Partition { partition, state: state.clone() });
            }
        }
        // After the partitions, so that whoever sees a broker unfenced also sees what it now leads.
        for broker in self.config.broker_ids() {
            if let Some(state) = self.metadata.registration(broker).filter(|new| old.registration(broker) != Some(*new))
            {
                cx.note(Note::Registration { broker, state });
            }
        }
        for (ticket, _) in self.watchers.drain(..) {
            cx.reply(ticket, Response::Metadata(self.published.clone()));
        }
        Ok(())
    }
}

impl Machine for Controller {
    fn handle(&mut self, input: Input, cx: &mut Context) -> io::Result<()> {
        match input {
            Input::Tick => {
                self.tick(cx)?;
                self.publish(cx)?;
            }
            Input::Request(ticket, request) => {
                let response = self.serve(ticket, request, cx).unwrap_or_else(|error| Some(Response::Refused(error)));
                self.publish(cx)?;
                if let Some(response) = response {
                    cx.reply(ticket, response);
                }
            }
            Input::Stop => cx.outputs.push(Output::Exit),
            Input::Connection(..) | Input::Records { .. } => {}
        }
        Ok(())
    }
}
