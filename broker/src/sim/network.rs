//! Connections in memory, which behave like TCP through chaos's relays: packets keep their order,
//! a cut holds them, and a connection that is opened during a cut hangs until it ends.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use rand::RngExt;

use super::{
    ActorId,
    agenda::{Agenda, Happening},
};
use crate::{
    ids::{BrokerSet, NodeId, Time},
    machine::{ConnectionEvent, ConnectionId, Input, Ticket},
    protocol::{Request, Response},
};

const LATENCY_US: std::ops::Range<u64> = 100..700;
/// 100 MB/s on each connection.
const NANOS_PER_BYTE: u64 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endpoint {
    Node(NodeId),
    Clients,
}

impl Endpoint {
    fn index(self) -> usize {
        if let Endpoint::Node(node) = self { node.index() } else { NodeId::COUNT }
    }
}

/// One direction between two endpoints.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Link {
    pub held: bool,
    pub delay: Duration,
}

#[derive(Clone, Copy)]
pub struct Party {
    pub actor: ActorId,
    pub endpoint: Endpoint,
}

pub enum Event {
    /// The next packets in one direction of a connection may have arrived.
    Arrival(u64, Way),
    /// A request that gets no answer has left its sender.
    Written(u64),
    /// One end finds the connection closed, whatever the links do.
    Severed(u64, Way),
}

pub enum Delivery {
    Input(ActorId, Input),
    Answer(u64, Option<Response>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    ToServer,
    ToClient,
}

enum Packet {
    Hello,
    Request(Request),
    Response(Response),
    Goodbye,
}

struct Connection {
    /// `None` for a probe, which crosses no link.
    client: Option<(Party, ConnectionId)>,
    server: NodeId,
    /// By [`Way`]: packets under way, and when each would arrive over a link with no delay.
    lanes: [VecDeque<(Time, Packet)>; 2],
    /// By [`Way`]: whether that end still reads.
    open: [bool; 2],
    /// Opened during a cut.
    stranded: bool,
    /// Received by the server, the first of them being served.
    unanswered: usize,
    unread: VecDeque<Request>,
}

impl Connection {
    fn flow(&self, way: Way) -> Option<(Endpoint, Endpoint)> {
        let (client, server) = (self.client?.0.endpoint, Endpoint::Node(self.server));
        Some(if way == Way::ToServer { (client, server) } else { (server, client) })
    }

    fn link(&self, way: Way, links: &Links) -> Link {
        self.flow(way).map_or_else(Link::default, |(from, to)| links[from.index()][to.index()])
    }

    fn is_knocking(&self) -> bool {
        matches!(self.lanes[Way::ToServer as usize].front(), Some((_, Packet::Hello)))
    }

    fn is_cut(&self, links: &Links) -> bool {
        self.link(Way::ToServer, links).held || self.link(Way::ToClient, links).held
    }
}

type Links = [[Link; NodeId::COUNT + 1]; NodeId::COUNT + 1];

#[derive(Default)]
pub struct Network {
    links: Links,
    listening: BrokerSet,
    /// These accept no connection, since that takes an answer from the process.
    frozen: BrokerSet,
    /// A connection's number is also the ticket of its requests, since it has one at a time.
    connections: BTreeMap<u64, Connection>,
    numbers: BTreeMap<(ActorId, ConnectionId), u64>,
    opened: u64,
    pub deliveries: VecDeque<Delivery>,
}

impl Network {
    pub fn listen(&mut self, node: NodeId) {
        self.listening = self.listening | BrokerSet::of(node);
    }

    pub fn freeze(&mut self, node: NodeId) {
        self.frozen = self.frozen | BrokerSet::of(node);
    }

    pub fn thaw(&mut self, node: NodeId, agenda: &mut Agenda) {
        self.frozen = self.frozen - BrokerSet::of(node);
        for (&number, _) in self.connections.iter().filter(|(_, it)| it.server == node && it.is_knocking()) {
            agenda.add(agenda.now, Happening::Network(Event::Arrival(number, Way::ToServer)));
        }
    }

    pub fn open(&mut self, client: Party, id: ConnectionId, agenda: &mut Agenda) {
        let number = self.connect(Some((client, id)), id.to, agenda);
        self.numbers.insert((client.actor, id), number);
    }

    pub fn probe(&mut self, node: NodeId, request: Request, agenda: &mut Agenda) -> u64 {
        let number = self.connect(None, node, agenda);
        self.transmit(number, Way::ToServer, Packet::Request(request), agenda);
        number
    }

    fn connect(&mut self, client: Option<(Party, ConnectionId)>, server: NodeId, agenda: &mut Agenda) -> u64 {
        self.opened += 1;
        let (lanes, unread) = Default::default();
        let mut connection =
            Connection { client, server, lanes, open: [true; 2], stranded: false, unanswered: 0, unread };
        connection.stranded = connection.is_cut(&self.links);
        connection.open[Way::ToServer as usize] = !connection.stranded;
        self.connections.insert(self.opened, connection);
        self.transmit(self.opened, Way::ToServer, Packet::Hello, agenda);
        self.opened
    }

    pub fn send(&mut self, client: ActorId, id: ConnectionId, request: Request, agenda: &mut Agenda) {
        let Some(&number) = self.numbers.get(&(client, id)) else { return };
        let silent = !request.gets_answer();
        let packet = Packet::Request(request);
        if silent {
            agenda.add(
                agenda.now + Duration::from_micros(LATENCY_US.start) + packet.time_on_wire(),
                Happening::Network(Event::Written(number)),
            );
        }
        self.transmit(number, Way::ToServer, packet, agenda);
    }

    pub fn close(&mut self, client: ActorId, id: ConnectionId, agenda: &mut Agenda) {
        if let Some(number) = self.numbers.remove(&(client, id)) {
            self.hang_up(number, Way::ToClient, agenda);
        }
    }

    /// With no response, the server hangs up.
    pub fn reply(&mut self, Ticket(number): Ticket, response: Option<Response>, agenda: &mut Agenda) {
        let Some(connection) = self.connections.get_mut(&number) else { return };
        let client_is_gone = !connection.open[Way::ToClient as usize];
        match response {
            Some(Response::Silence) => {}
            Some(response) if !client_is_gone => {
                self.transmit(number, Way::ToClient, Packet::Response(response), agenda)
            }
            // A write to a closed socket ends the connection, with whatever it had not read.
            _ => return self.hang_up(number, Way::ToServer, agenda),
        }
        if let Some(connection) = self.connections.get_mut(&number) {
            connection.unanswered -= 1;
            if let Some(request) = connection.unread.pop_front() {
                self.deliveries
                    .push_back(Delivery::Input(connection.server.into(), Input::Request(Ticket(number), request)));
            }
        }
    }

    pub fn node_died(&mut self, node: NodeId, agenda: &mut Agenda) {
        self.listening = self.listening - BrokerSet::of(node);
        self.frozen = self.frozen - BrokerSet::of(node);
        self.numbers.retain(|&(actor, _), _| actor != node.into());
        self.deliveries.retain(|delivery| !matches!(delivery, Delivery::Input(actor, _) if *actor == node.into()));
        let mut ends = Vec::new();
        for (&number, connection) in &mut self.connections {
            for way in [Way::ToServer, Way::ToClient] {
                let reader = if way == Way::ToServer {
                    Some(connection.server.into())
                } else {
                    connection.client.map(|(party, _)| party.actor)
                };
                if reader == Some(node.into()) {
                    // What a relay still held dies with its sender.
                    if connection.link(way.back(), &self.links) != Link::default() {
                        connection.lanes[way.back() as usize].clear();
                    }
                    ends.push((number, way));
                }
            }
        }
        ends.into_iter().for_each(|(number, way)| self.hang_up(number, way, agenda));
    }

    pub fn set_link(&mut self, from: Endpoint, to: Endpoint, link: Link, agenda: &mut Agenda) {
        let old = std::mem::replace(&mut self.links[from.index()][to.index()], link);
        if old == link || link.held {
            return;
        }
        for (&number, connection) in &self.connections {
            let Some(way) =
                [Way::ToServer, Way::ToClient].into_iter().find(|&way| connection.flow(way) == Some((from, to)))
            else {
                continue;
            };
            if connection.stranded && connection.is_cut(&self.links) {
                continue;
            }
            let soon = agenda.now + latency(agenda);
            if connection.stranded {
                agenda.add(soon, Happening::Network(Event::Severed(number, Way::ToClient)));
            }
            for &(at, _) in &connection.lanes[way as usize] {
                agenda.add(soon.max(at + link.delay), Happening::Network(Event::Arrival(number, way)));
            }
        }
    }

    pub fn reset(&mut self, one: Endpoint, other: Endpoint, agenda: &mut Agenda) {
        for (&number, connection) in &mut self.connections {
            if [Some((one, other)), Some((other, one))].contains(&connection.flow(Way::ToServer)) {
                connection.lanes = Default::default();
                agenda.add(agenda.now, Happening::Network(Event::Severed(number, Way::ToClient)));
                agenda.add(agenda.now, Happening::Network(Event::Severed(number, Way::ToServer)));
            }
        }
    }

    pub fn handle(&mut self, event: Event, agenda: &mut Agenda) {
        match event {
            Event::Written(number) => self.receive(number, Way::ToClient, Packet::Response(Response::Silence), agenda),
            Event::Severed(number, Way::ToServer) => self.hang_up(number, Way::ToServer, agenda),
            Event::Severed(number, Way::ToClient) => self.receive(number, Way::ToClient, Packet::Goodbye, agenda),
            Event::Arrival(number, way) => {
                while let Some(connection) = self.connections.get_mut(&number)
                    && let Link { held: false, delay } = connection.link(way, &self.links)
                    && !(way == Way::ToServer && connection.is_knocking() && self.frozen.contains(connection.server))
                    && let Some((_, packet)) =
                        connection.lanes[way as usize].pop_front_if(|(at, _)| *at + delay <= agenda.now)
                {
                    self.receive(number, way, packet, agenda);
                }
            }
        }
    }

    fn transmit(&mut self, number: u64, way: Way, packet: Packet, agenda: &mut Agenda) {
        let Some(connection) = self.connections.get_mut(&number).filter(|to| to.open[way as usize]) else { return };
        let (earliest, delay) = (agenda.now + latency(agenda), connection.link(way, &self.links).delay);
        let lane = &mut connection.lanes[way as usize];
        let at = lane.back().map_or(earliest, |&(ahead, _)| earliest.max(ahead)) + packet.time_on_wire();
        lane.push_back((at, packet));
        agenda.add(at + delay, Happening::Network(Event::Arrival(number, way)));
    }

    fn receive(&mut self, number: u64, way: Way, packet: Packet, agenda: &mut Agenda) {
        let Some(connection) = self.connections.get_mut(&number).filter(|to| to.open[way as usize]) else { return };
        let event = match (way, packet) {
            (Way::ToServer, Packet::Hello) if self.listening.contains(connection.server) => {
                return self.transmit(number, Way::ToClient, Packet::Hello, agenda);
            }
            (Way::ToServer, Packet::Request(request)) => {
                connection.unanswered += 1;
                if connection.unanswered > 1 {
                    return connection.unread.push_back(request);
                }
                let input = Input::Request(Ticket(number), request);
                return self.deliveries.push_back(Delivery::Input(connection.server.into(), input));
            }
            // The server reads what came before it sees the end.
            (Way::ToServer, Packet::Goodbye) if connection.unanswered > 0 => return,
            (Way::ToServer, _) => return self.hang_up(number, way, agenda),
            (Way::ToClient, Packet::Hello) => ConnectionEvent::Opened,
            (Way::ToClient, Packet::Response(response)) => ConnectionEvent::Response(response),
            (Way::ToClient, _) => ConnectionEvent::Closed,
        };
        let answer = match (connection.client, event) {
            (Some((client, id)), event) => {
                return self.deliveries.push_back(Delivery::Input(client.actor, Input::Connection(id, event)));
            }
            (None, ConnectionEvent::Opened) => return,
            (None, ConnectionEvent::Response(response)) => Some(response),
            (None, ConnectionEvent::Closed) => None,
        };
        self.connections.remove(&number);
        self.deliveries.push_back(Delivery::Answer(number, answer));
    }

    /// The end that reads `way` closes its socket.
    fn hang_up(&mut self, number: u64, way: Way, agenda: &mut Agenda) {
        let Some(connection) = self.connections.get_mut(&number) else { return };
        connection.open[way as usize] = false;
        connection.lanes[way as usize].clear();
        if connection.open == [false; 2] {
            self.connections.remove(&number);
        } else {
            self.transmit(number, way.back(), Packet::Goodbye, agenda);
        }
    }
}

impl Way {
    fn back(self) -> Way {
        if self == Way::ToServer { Way::ToClient } else { Way::ToServer }
    }
}

impl Packet {
    /// Only writes are paced, which bounds everything that follows from them.
    fn time_on_wire(&self) -> Duration {
        let Packet::Request(Request::Produce(produce)) = self else { return Duration::ZERO };
        Duration::from_nanos(produce.batches.iter().map(|entry| entry.batch.len() as u64 * NANOS_PER_BYTE).sum())
    }
}

fn latency(agenda: &mut Agenda) -> Duration {
    Duration::from_micros(agenda.rng.random_range(LATENCY_US))
}
