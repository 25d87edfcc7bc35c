//! The state of a cluster and its workload, as far as the events up to now show it.

use std::collections::BTreeMap;

use super::{Event, PartitionState, Problem, ProblemKind, Reader, Span};
use crate::{
    action::{Action, Links},
    node::{Node, Peer},
};

#[derive(Clone, Debug, Default)]
pub struct View {
    /// The controller's last word on each partition, by number.
    pub partitions: Vec<PartitionState>,
    nodes: [NodeView; Node::MAX_BROKERS as usize + 1],
    pub links: Links,
    pub sent: u64,
    pub acked: u64,
    /// Sends that have ended: acked, failed or unknown.
    pub settled: u64,
    pub problems: Vec<Problem>,
    /// `min.insync.replicas`, once a step has set it.
    min_isr: Option<usize>,
    consumed: u64,
    traffic: BTreeMap<u32, Traffic>,
    /// By partition and consumer.
    readings: BTreeMap<(u32, u32), Reading>,
}

/// How many records have come how far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub sent: u64,
    pub acked: u64,
    /// In each partition, by the consumer that has read the most.
    pub consumed: u64,
}

#[derive(Clone, Copy, Debug, Default)]
struct Reading {
    records: u64,
    sentinel: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct NodeView {
    pub process: Process,
    /// The epoch of the broker's latest registration.
    pub epoch: Option<u64>,
    pub fenced: bool,
    /// How often the controller has fenced the broker while it was serving.
    pub lapses: u32,
    /// It has not been started since a `corrupt`.
    pub corrupted: bool,
    /// `epoch` when the process was last started.
    epoch_at_start: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Process {
    #[default]
    Running,
    Paused,
    Down,
}

impl NodeView {
    /// Running, unpaused, and unfenced under a registration that it made since its last start.
    pub fn is_serving(&self) -> bool {
        self.process == Process::Running && self.epoch > self.epoch_at_start && !self.fenced
    }

    /// Running and unpaused, with no registration since its last start.
    pub fn is_starting(&self) -> bool {
        self.process == Process::Running && self.epoch <= self.epoch_at_start
    }
}

impl View {
    pub fn node(&self, node: Node) -> &NodeView {
        &self.nodes[usize::from(node.id())]
    }

    /// Whether the controller runs, and bytes pass between it and this broker.
    pub fn reaches_controller(&self, broker: Node) -> bool {
        self.node(Node::CONTROLLER).process == Process::Running
            && self.links.connects(Peer::Node(broker), Peer::Node(Node::CONTROLLER))
    }

    /// The controller's choice of leader, if that broker is serving.
    pub fn serving_leader(&self, partition: u32) -> Option<Node> {
        self.partitions.get(partition as usize)?.leader.filter(|&leader| self.node(leader).is_serving())
    }

    /// Whether the ISR holds each of these brokers, and each is serving.
    pub fn in_sync(&self, partition: u32, brokers: &[Node]) -> bool {
        self.partitions.get(partition as usize).is_some_and(|state| {
            brokers.iter().all(|broker| state.isr.contains(broker) && self.node(*broker).is_serving())
        })
    }

    pub fn isr_is_full(&self, partition: u32) -> bool {
        self.partitions.get(partition as usize).is_some_and(|state| self.in_sync(partition, &state.replicas))
    }

    /// `min.insync.replicas`, as the steps have left it.
    pub fn min_isr(&self, at_start: u64) -> usize {
        self.min_isr.unwrap_or(at_start as usize)
    }

    /// The traffic of one partition, or of all.
    pub fn traffic(&self, partition: Option<u32>) -> Traffic {
        match partition {
            Some(partition) => self.traffic.get(&partition).copied().unwrap_or_default(),
            None => Traffic { sent: self.sent, acked: self.acked, consumed: self.consumed },
        }
    }

    /// The number of the last sentinel that this consumer read.
    pub fn sentinel_read(&self, partition: u32, consumer: u32) -> Option<u64> {
        self.readings.get(&(partition, consumer))?.sentinel
    }

    pub fn is_sick(&self) -> bool {
        self.problems.iter().any(|problem| problem.kind == ProblemKind::Sick)
    }

    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::Action(action) => self.act(action),
            Event::Problem(problem) => self.problems.push(problem.clone()),
            Event::Sent(records) => {
                self.traffic.entry(records.partition).or_default().sent += records.count;
                self.sent += records.count;
            }
            Event::Read { reader: Reader::Consumer(consumer), records, .. } => self.read(*consumer, records),
            Event::Acked { records, .. } => {
                self.traffic.entry(records.partition).or_default().acked += records.count;
                self.acked += records.count;
                self.settled += records.count;
            }
            Event::Failed { records, .. } | Event::Unknown { records, .. } => self.settled += records.count,
            Event::Partition(state) => {
                let index = state.partition as usize;
                if self.partitions.len() <= index {
                    self.partitions.resize_with(index + 1, PartitionState::default);
                }
                self.partitions[index] = state.clone();
            }
            Event::Registration { broker, epoch, fenced } => {
                let node = &mut self.nodes[usize::from(broker.id())];
                node.lapses += u32::from(*fenced && node.is_serving() && node.epoch == Some(*epoch));
                (node.epoch, node.fenced) = (Some(*epoch), *fenced);
            }
            _ => {}
        }
    }

    fn read(&mut self, consumer: u32, records: &Span) {
        let reading = self.readings.entry((records.partition, consumer)).or_default();
        if records.producer == Span::SENTINEL {
            reading.sentinel = records.end().checked_sub(1);
            return;
        }
        reading.records += records.count;
        let traffic = self.traffic.entry(records.partition).or_default();
        let further = reading.records.saturating_sub(traffic.consumed);
        traffic.consumed += further;
        self.consumed += further;
    }

    fn act(&mut self, action: &Action) {
        self.links.apply(action);
        if let Action::Set(settings) = action {
            self.min_isr = settings.get("min.insync.replicas").and_then(|new| new.parse().ok()).or(self.min_isr);
        }
        for node in action.nodes() {
            let node = &mut self.nodes[usize::from(node.id())];
            node.process = match action {
                Action::Pause(_) => Process::Paused,
                _ if action.ends() => Process::Down,
                _ => Process::Running,
            };
            node.corrupted |= matches!(action, Action::Corrupt(_));
            if matches!(action, Action::Start(_)) {
                (node.epoch_at_start, node.corrupted) = (node.epoch, false);
            }
        }
    }
}
