//! A whole cluster and its clients on virtual time, with links and disks in memory.
//! The same seed and the same calls give the same reports, in the same order.

mod agenda;
mod invariants;
mod network;

use std::sync::Arc;

use agenda::{Agenda, Happening};
use invariants::Invariants;
use network::{Delivery, Network, Party};
pub use network::{Endpoint, Link};
use rand::RngExt;

use crate::{
    config::Config,
    ids::{NodeId, Time},
    machine::{Context, Input, Machine, Note, Output},
    protocol::{Request, Response},
    replication::{Broker, Controller},
    storage::{MemoryDisk, faults::DiskFault},
};

pub struct World {
    config: Arc<Config>,
    agenda: Agenda,
    network: Network,
    /// The nodes by id, then the clients.
    actors: Vec<Actor>,
    disks: Vec<MemoryDisk>,
    invariants: Invariants,
    /// What has happened, for the caller to take.
    pub reports: Vec<Report>,
}

#[derive(Debug)]
pub enum Report {
    Note(ActorId, Note),
    /// The answer to [`World::ask`], or `None` if its connection closed.
    Answer(u64, Option<Response>),
    /// A safety invariant is broken, which is a bug in this crate.
    Breach(String),
}

/// A node, or a client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ActorId(usize);

impl From<NodeId> for ActorId {
    fn from(node: NodeId) -> ActorId {
        ActorId(node.index())
    }
}

#[derive(Default)]
struct Actor {
    process: Option<Process>,
    cx: Context,
    /// The tick that is on the agenda. Any other is stale.
    tick_at: Option<Time>,
    /// While paused: what has piled up.
    backlog: Option<Vec<Input>>,
}

enum Process {
    Controller(Box<Controller>),
    Broker(Box<Broker>),
    Client(Box<dyn Machine>),
}

const NO_DISK_ERRORS: &str = "a disk in memory does not fail";

impl World {
    /// Every node is down, with an empty disk.
    pub fn new(config: Arc<Config>, seed: u64) -> World {
        let nodes = usize::from(config.brokers) + 1;
        World {
            agenda: Agenda::new(seed),
            network: Network::default(),
            actors: (0..nodes).map(|_| Actor::default()).collect(),
            disks: (0..nodes).map(|_| MemoryDisk::default()).collect(),
            invariants: Invariants::new(&config),
            reports: Vec::new(),
            config,
        }
    }

    pub fn now(&self) -> Time {
        self.agenda.now
    }

    pub fn next_event(&self) -> Time {
        self.agenda.next_time()
    }

    /// Moves the clock without running anything, so that the calls that follow happen at `time`.
    pub fn set_clock(&mut self, time: Time) {
        self.agenda.now = self.agenda.now.max(time);
    }

    pub fn run_until(&mut self, time: Time) {
        while let Some(happening) = self.agenda.pop(time) {
            match happening {
                Happening::Tick(actor, at) if self.actors[actor.0].tick_at != Some(at) => {}
                Happening::Tick(actor, _) => self.feed(actor, Input::Tick),
                Happening::Input(actor, input) => self.feed(actor, *input),
                Happening::Network(event) => {
                    self.network.handle(event, &mut self.agenda);
                }
            }
            self.deliver();
        }
        self.set_clock(time);
    }

    /// Checks the invariants that hold only if every producer uses `acks=all`, too.
    pub fn assume_acks_all(&mut self) {
        self.invariants.assume_acks_all(&self.config);
    }

    pub fn start(&mut self, node: NodeId) {
        self.kill(node);
        let (config, disk) = (self.config.clone(), Box::new(self.disks[node.index()].clone()));
        let process = if node == NodeId::CONTROLLER {
            Process::Controller(Box::new(Controller::open(config, disk).expect(NO_DISK_ERRORS)))
        } else {
            Process::Broker(Box::new(Broker::open(node, self.agenda.rng.random(), config, disk).expect(NO_DISK_ERRORS)))
        };
        self.actors[node.index()] = Actor { process: Some(process), ..Actor::default() };
        self.feed(node.into(), Input::Tick);
    }

    pub fn add_client(&mut self, machine: Box<dyn Machine>) -> ActorId {
        let client = ActorId(self.actors.len());
        self.actors.push(Actor { process: Some(Process::Client(machine)), ..Actor::default() });
        self.input(client, Input::Tick);
        client
    }

    pub fn input(&mut self, actor: ActorId, input: Input) {
        self.agenda.add(self.now(), Happening::Input(actor, Box::new(input)));
    }

    /// Sends a request over a link that no fault touches. The answer is reported under the returned number.
    pub fn ask(&mut self, node: NodeId, request: Request) -> u64 {
        self.network.probe(node, request, &mut self.agenda)
    }

    pub fn is_running(&self, node: NodeId) -> bool {
        self.actors[node.index()].process.is_some()
    }

    pub fn disk(&self, node: NodeId) -> &MemoryDisk {
        &self.disks[node.index()]
    }

    pub fn kill(&mut self, node: NodeId) {
        self.actors[node.index()] = Actor::default();
        self.network.node_died(node, &mut self.agenda);
    }

    /// The node must be down.
    pub fn damage(&mut self, node: NodeId, fault: DiskFault) {
        assert!(!self.is_running(node), "the disk of {node} is in use");
        self.invariants.data_may_be_lost();
        fault.strike(&self.disks[node.index()], self.config.partitions_of(node)).expect(NO_DISK_ERRORS);
    }

    pub fn pause(&mut self, node: NodeId) {
        self.actors[node.index()].backlog.get_or_insert_default();
        self.network.freeze(node);
    }

    /// The seed decides whether the node first sees how late it is, or its mail.
    pub fn resume(&mut self, node: NodeId) {
        let Some(mut backlog) = self.actors[node.index()].backlog.take() else { return };
        self.network.thaw(node, &mut self.agenda);
        backlog.retain(|input| !matches!(input, Input::Tick));
        backlog.insert(self.agenda.rng.random_range(0..=backlog.len()), Input::Tick);
        backlog.into_iter().for_each(|input| self.feed(node.into(), input));
    }

    pub fn set_link(&mut self, from: Endpoint, to: Endpoint, link: Link) {
        self.network.set_link(from, to, link, &mut self.agenda);
    }

    /// Closes the connections between the two, whoever opened them.
    pub fn reset(&mut self, one: Endpoint, other: Endpoint) {
        self.network.reset(one, other, &mut self.agenda);
    }

    fn deliver(&mut self) {
        while let Some(delivery) = self.network.deliveries.pop_front() {
            match delivery {
                Delivery::Input(actor, input) => self.feed(actor, input),
                Delivery::Answer(number, response) => self.reports.push(Report::Answer(number, response)),
            }
        }
    }

    fn feed(&mut self, id: ActorId, input: Input) {
        let (actor, now) = (&mut self.actors[id.0], self.agenda.now);
        let Some(process) = &mut actor.process else { return };
        if let Some(backlog) = &mut actor.backlog {
            return backlog.push(input);
        }
        if matches!(input, Input::Tick) {
            actor.tick_at = None;
        }
        let machine: &mut dyn Machine = match process {
            Process::Controller(controller) => &mut **controller,
            Process::Broker(broker) => &mut **broker,
            Process::Client(client) => &mut **client,
        };
        actor.cx.feed(machine, now, input).expect(NO_DISK_ERRORS);
        if actor.cx.wake < actor.tick_at.unwrap_or(Time::NEVER) {
            actor.tick_at = Some(actor.cx.wake);
            self.agenda.add(actor.cx.wake, Happening::Tick(id, actor.cx.wake));
        }

        let node = (id.0 < self.disks.len()).then(|| NodeId::new(id.0 as u8));
        let checked = match (process, node) {
            (Process::Controller(controller), _) => {
                self.invariants.check_controller(controller.metadata(), &actor.cx.outputs)
            }
            (Process::Broker(broker), Some(node)) => self.invariants.check_broker(node, broker),
            _ => self.invariants.check_client(&actor.cx.outputs),
        };
        self.reports.extend(checked.err().map(Report::Breach));
        self.carry_out(Party { actor: id, endpoint: node.map_or(Endpoint::Clients, Endpoint::Node) });
    }

    fn carry_out(&mut self, party: Party) {
        let mut outputs = std::mem::take(&mut self.actors[party.actor.0].cx.outputs);
        for output in outputs.drain(..) {
            let (network, agenda) = (&mut self.network, &mut self.agenda);
            match (output, party.endpoint) {
                (Output::Open(id), _) => network.open(party, id, agenda),
                (Output::Send(id, request), _) => network.send(party.actor, id, request, agenda),
                (Output::Close(id), _) => network.close(party.actor, id, agenda),
                (Output::Reply(ticket, response), _) => network.reply(ticket, Some(response), agenda),
                (Output::HangUp(ticket), _) => network.reply(ticket, None, agenda),
                (Output::Note(note), _) => self.reports.push(Report::Note(party.actor, note)),
                (Output::Listen, Endpoint::Node(node)) => network.listen(node),
                (Output::Exit, Endpoint::Node(node)) => return self.kill(node),
                (Output::Listen | Output::Exit, Endpoint::Clients) => {}
            }
        }
        self.actors[party.actor.0].cx.outputs = outputs;
    }
}
