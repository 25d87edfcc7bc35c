//! The relays that put faults on the links between nodes, and between them and the clients.
//! Each listens while its node is up, and learns who is calling from a connection's first bytes.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, VecDeque},
    net::SocketAddr,
    rc::Rc,
};

use anyhow::{Context, Result};
use bytes::{Buf, Bytes};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
    sync::Notify,
    time::{Instant, sleep_until},
};

use super::{port::Port, tasks::Task};
use crate::{
    action::{Action, Flow, Links},
    history::Journal,
    node::{Node, Peer},
};

const CHUNK: usize = 64 << 10;
/// The most that one direction of a connection holds before it stops reading.
const MOST_HELD: usize = 32 << 20;

/// Tells the source of a connection from its first bytes, or `None` if it needs more of them.
pub type Identify = fn(&[u8]) -> Option<Peer>;

pub struct Relays {
    journal: Journal,
    identify: Identify,
    ports: BTreeMap<Node, Port>,
    links: RefCell<Links>,
    changed: Notify,
    listeners: RefCell<BTreeMap<Node, Task>>,
    connections: RefCell<Vec<(Rc<Connection>, Task)>>,
}

struct Connection {
    source: Cell<Option<Peer>>,
    destination: Peer,
    /// For each of `flows`: its sender died, and what it had sent is not to arrive.
    orphaned: [Cell<bool>; 2],
}

impl Connection {
    /// The flow of requests, then the flow of answers.
    fn flows(&self) -> Option<[Flow; 2]> {
        self.source.get().map(|source| [(source, self.destination), (self.destination, source)])
    }
}

impl Relays {
    pub fn new(journal: &Journal, identify: Identify, ports: BTreeMap<Node, Port>) -> Relays {
        let (links, changed, listeners, connections) = Default::default();
        Relays { journal: journal.clone(), identify, ports, links, changed, listeners, connections }
    }

    pub fn address(&self, node: Node) -> SocketAddr {
        self.ports[&node].address
    }

    /// `direct` tells where a node itself listens.
    pub async fn apply(self: &Rc<Self>, action: &Action, direct: impl Fn(Node) -> SocketAddr) -> Result<()> {
        self.links.borrow_mut().apply(action);
        match action {
            Action::Start(nodes) => {
                for &node in nodes {
                    self.listeners.borrow_mut().remove(&node);
                    let listener = self.ports[&node].listen().await.context("cannot open a relay")?;
                    let accept = self.clone().accept(listener, node, direct(node));
                    let task = Task::spawn(&self.journal, format!("the relay of {node}"), accept);
                    self.listeners.borrow_mut().insert(node, task);
                }
            }
            Action::Reset(flows) => self.connections.borrow_mut().retain(|(connection, _)| {
                !connection.flows().is_some_and(|both| both.iter().any(|flow| flows.contains(flow)))
            }),
            _ if action.ends() => action.nodes().iter().for_each(|&node| self.bury(node)),
            _ => {}
        }
        self.changed.notify_waiters();
        Ok(())
    }

    /// Ends the tasks, each of which keeps the relays alive.
    pub fn close(&self) {
        drop((self.listeners.take(), self.connections.take()));
    }

    /// Refuses connections to a dead node, and drops those of its bytes that a fault holds up.
    fn bury(&self, node: Node) {
        self.listeners.borrow_mut().remove(&node);
        let (links, dead) = (self.links.borrow(), Peer::Node(node));
        self.connections.borrow_mut().retain(|(connection, _)| {
            // A caller that has yet to speak must not reach the node's next process.
            let Some(flows) = connection.flows() else { return connection.destination != dead };
            for (flow, orphaned) in flows.into_iter().zip(&connection.orphaned) {
                if flow.0 == dead && (links.holds(flow) || !links.delay(flow).is_zero()) {
                    orphaned.set(true);
                }
            }
            true
        });
    }

    async fn accept(self: Rc<Self>, listener: TcpListener, node: Node, address: SocketAddr) -> Result<()> {
        loop {
            let caller = match listener.accept().await {
                Err(error) if hung_up(&error) => continue,
                accepted => accepted?.0,
            };
            let destination = Peer::Node(node);
            let connection = Rc::new(Connection { source: Cell::new(None), destination, orphaned: Default::default() });
            let serve = self.clone().serve(connection.clone(), caller, address);
            let task = Task::spawn(&self.journal, format!("the relay of {node}"), serve);
            let mut connections = self.connections.borrow_mut();
            connections.retain(|(_, task)| !task.is_finished());
            connections.push((connection, task));
        }
    }

    async fn serve(self: Rc<Self>, connection: Rc<Connection>, mut caller: TcpStream, to: SocketAddr) -> Result<()> {
        let mut opening = Vec::with_capacity(1024);
        let source = loop {
            if opening.len() > CHUNK || !matches!(caller.read_buf(&mut opening).await, Ok(1..)) {
                return Ok(());
            }
            if let Some(source) = (self.identify)(&opening) {
                break source;
            }
        };
        connection.source.set(Some(source));
        let [requests, answers] = connection.flows().expect("the source is known");
        if !self.links.borrow().connects(source, connection.destination) {
            self.ignore(caller, requests).await;
            return Ok(());
        }
        let mut callee = match TcpStream::connect(to).await {
            Err(error) if hung_up(&error) => return Ok(()),
            connected => connected?,
        };
        if caller.set_nodelay(true).and(callee.set_nodelay(true)).is_err() {
            return Ok(());
        }
        let ((from_caller, to_caller), (from_callee, to_callee)) = (caller.split(), callee.split());
        tokio::join!(
            self.pump(requests, &connection.orphaned[0], Held::starting_with(&opening), from_caller, to_callee),
            self.pump(answers, &connection.orphaned[1], Held::default(), from_callee, to_caller),
        );
        Ok(())
    }

    /// Across a real cut this connection would never have opened, so none of it may arrive later.
    async fn ignore(&self, mut caller: TcpStream, (source, destination): Flow) {
        let healed = async {
            while !self.links.borrow().connects(source, destination) {
                self.changed.notified().await;
            }
        };
        let mut nowhere = tokio::io::sink();
        tokio::select! {
            () = healed => {}
            _ = tokio::io::copy(&mut caller, &mut nowhere) => {}
        }
    }

    /// Carries one direction of a connection, up to and including its end.
    async fn pump(
        &self,
        flow: Flow,
        orphaned: &Cell<bool>,
        mut held: Held,
        mut from: ReadHalf<'_>,
        mut to: WriteHalf<'_>,
    ) {
        let mut buffer = Vec::with_capacity(CHUNK);
        loop {
            if orphaned.take() {
                held = Held::starting_with(&[]);
            }
            let (cut, delay) = (self.links.borrow().holds(flow), self.links.borrow().delay(flow));
            let next = held.chunks.front().filter(|_| !cut).map(|(read_at, bytes)| (*read_at + delay, bytes.clone()));
            let deliver = async {
                let Some((due, bytes)) = next else { return std::future::pending().await };
                if due > Instant::now() {
                    sleep_until(due).await;
                }
                if bytes.is_empty() { to.shutdown().await.map(|()| 0) } else { to.write(&bytes).await }
            };
            // A change comes first, so that no byte passes once `apply` has cut its link.
            tokio::select! {
                biased;
                () = self.changed.notified() => {}
                written = deliver => match written {
                    Ok(count @ 1..) => held.advance(count),
                    // If the receiver is gone, the other direction brings the sender that news.
                    _ => return,
                },
                _ = from.read_buf(&mut buffer), if held.has_room() => {
                    held.push(&buffer);
                    buffer.clear();
                }
            }
        }
    }
}

fn hung_up(error: &std::io::Error) -> bool {
    use std::io::ErrorKind::{ConnectionAborted, ConnectionRefused, ConnectionReset};
    matches!(error.kind(), ConnectionAborted | ConnectionRefused | ConnectionReset)
}

/// Bytes on their way, each chunk with the time at which it was read. An empty chunk is the end.
#[derive(Default)]
struct Held {
    chunks: VecDeque<(Instant, Bytes)>,
    size: usize,
}

impl Held {
    fn starting_with(bytes: &[u8]) -> Held {
        let mut held = Held::default();
        held.push(bytes);
        held
    }

    fn has_room(&self) -> bool {
        self.size < MOST_HELD && self.chunks.back().is_none_or(|(_, bytes)| !bytes.is_empty())
    }

    fn push(&mut self, bytes: &[u8]) {
        self.size += bytes.len();
        self.chunks.push_back((Instant::now(), Bytes::copy_from_slice(bytes)));
    }

    fn advance(&mut self, count: usize) {
        self.size -= count;
        self.chunks[0].1.advance(count);
        self.chunks.pop_front_if(|(_, bytes)| bytes.is_empty());
    }
}
