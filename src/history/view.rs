//! The state of a cluster and its workload, as far as the events up to now show it.

use super::{Event, PartitionState, Problem, Span};
use crate::{
    action::{Action, Links},
    node::Node,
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
}

#[derive(Clone, Copy, Debug, Default)]
pub struct NodeView {
    pub process: Process,
    /// The epoch of the broker's latest registration.
    pub epoch: Option<u64>,
    pub fenced: bool,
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
}

impl View {
    pub fn node(&self, node: Node) -> &NodeView {
        &self.nodes[usize::from(node.id())]
    }

    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::Action(action) => self.act(action),
            Event::Problem(problem) => self.problems.push(problem.clone()),
            Event::Sent(Span { count, .. }) => self.sent += count,
            Event::Acked { records, .. } => {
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
                (node.epoch, node.fenced) = (Some(*epoch), *fenced);
            }
            _ => {}
        }
    }

    fn act(&mut self, action: &Action) {
        self.links.apply(action);
        let (nodes, process) = match action {
            Action::Kill(nodes)
            | Action::Stop(nodes)
            | Action::PowerLoss(nodes)
            | Action::Wipe(nodes)
            | Action::Corrupt(nodes) => (nodes, Process::Down),
            Action::Start(nodes) | Action::Resume(nodes) => (nodes, Process::Running),
            Action::Pause(nodes) => (nodes, Process::Paused),
            _ => return,
        };
        for node in nodes {
            let node = &mut self.nodes[usize::from(node.id())];
            node.process = process;
            if matches!(action, Action::Start(_)) {
                node.epoch_at_start = node.epoch;
            }
        }
    }
}
