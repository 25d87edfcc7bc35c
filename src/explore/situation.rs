//! What a schedule can see of one partition when it chooses its next step.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use crate::{
    history::{PartitionState, Process, View},
    node::{Node, Peer},
    plan::Shape,
};

#[derive(Clone, Copy)]
pub struct Situation<'a> {
    pub view: &'a View,
    pub shape: Shape,
    pub state: &'a PartitionState,
}

impl Situation<'_> {
    pub fn process(&self, node: Node) -> Process {
        self.view.node(node).process
    }

    pub fn nodes_that_are(&self, process: Process) -> Vec<Node> {
        self.shape.nodes().filter(|&node| self.process(node) == process).collect()
    }

    pub fn replicas(&self, keep: impl Fn(Node) -> bool) -> Vec<Node> {
        self.state.replicas.iter().copied().filter(|&broker| keep(broker)).collect()
    }

    pub fn followers(&self) -> Vec<Node> {
        self.replicas(|broker| Some(broker) != self.state.leader)
    }

    /// The follower that a clean election would choose.
    pub fn heir(&self) -> Option<Node> {
        self.followers().into_iter().find(|broker| self.state.isr.contains(broker) || self.state.elr.contains(broker))
    }

    pub fn controller_runs(&self) -> bool {
        self.process(Node::CONTROLLER) == Process::Running
    }

    /// Whether its heartbeats arrive.
    pub fn is_heard(&self, broker: Node) -> bool {
        self.process(broker) == Process::Running && self.view.reaches_controller(broker)
    }

    /// Whether it is heard, and can copy from a leader that is heard too.
    pub fn can_follow(&self, broker: Node) -> bool {
        let reaches =
            |leader| self.is_heard(leader) && self.view.links.connects(Peer::Node(broker), Peer::Node(leader));
        self.is_heard(broker) && self.state.leader.is_some_and(reaches)
    }

    /// Whether a leader runs that the clients can reach, whatever the controller thinks of it.
    pub fn takes_writes(&self) -> bool {
        self.state.leader.is_some_and(|leader| {
            self.process(leader) == Process::Running && self.view.links.connects(Peer::Clients, Peer::Node(leader))
        })
    }

    /// Equal for two situations that differ only in the brokers' names, or in how many records there are.
    pub fn fingerprint(&self) -> u64 {
        let state = self.state;
        let describe = |broker: Node| {
            let reaches_leader =
                state.leader.is_some_and(|leader| self.view.links.connects(Peer::Node(broker), Peer::Node(leader)));
            let roles = [state.leader == Some(broker), state.isr.contains(&broker), state.elr.contains(&broker)];
            let health = [self.view.node(broker).fenced, self.view.reaches_controller(broker), reaches_leader];
            (self.process(broker) as u8, roles, health)
        };
        let mut replicas: Vec<_> = state.replicas.iter().copied().map(describe).collect();
        replicas.sort_unstable();
        FxBuildHasher.hash_one((replicas, self.controller_runs(), state.epoch.min(4), state.election))
    }
}
