//! Tells a fault of the plan's from a sick machine. A broker that is fenced with no fault to explain
//! it has stalled, and what follows says nothing about the settings.

use std::{cell::RefCell, collections::BTreeMap, path::PathBuf, time::Duration};

use tokio::time::Instant;

use super::{Outcome, sick};
use crate::{
    action::Action,
    history::{Journal, PartitionState, ProblemKind, View},
    node::{Node, Peer},
    plan::Shape,
};

/// For how many session timeouts a fault that has ended still explains a fencing: the last session
/// must run out, and the broker must find the controller again.
const GRACE_SESSIONS: u32 = 4;

pub struct Health {
    shape: Shape,
    session: Duration,
    folder: Option<PathBuf>,
    /// Until when each broker may be fenced; `None` while an action on it is under way.
    excused: RefCell<BTreeMap<Node, Option<Instant>>>,
}

/// Excuses some brokers while it lives, and for a grace after.
pub struct Excuse<'a> {
    health: &'a Health,
    brokers: Vec<Node>,
    grace: Duration,
}

impl Drop for Excuse<'_> {
    fn drop(&mut self) {
        let until = Some(Instant::now() + self.grace);
        self.health.excused.borrow_mut().extend(self.brokers.iter().map(|&broker| (broker, until)));
    }
}

impl Health {
    pub fn new(shape: Shape, session: Duration, folder: Option<PathBuf>) -> Health {
        Health { shape, session, folder, excused: RefCell::default() }
    }

    /// Excuses the brokers whose heartbeats this action, which is about to begin, can disturb or restore.
    pub fn excuse(&self, action: &Action, view: &View) -> Excuse<'_> {
        let touches = |broker| match action {
            Action::Cut(flows) | Action::Delay { flows, .. } | Action::Reset(flows) => {
                heartbeat_flows(broker).iter().any(|flow| flows.contains(flow))
            }
            Action::Heal => is_hindered(broker, view),
            _ => action.nodes().iter().any(|&node| node == broker || node == Node::CONTROLLER),
        };
        let brokers: Vec<_> = self.shape.broker_nodes().filter(|&broker| touches(broker)).collect();
        self.excused.borrow_mut().extend(brokers.iter().map(|&broker| (broker, None)));
        Excuse { health: self, brokers, grace: GRACE_SESSIONS * self.session + 2 * view.links.longest_delay() }
    }

    /// A broker can also stall while the clients start, and the steps would then hit the wrong nodes.
    pub fn check_start(&self, view: &View) -> Outcome {
        let is_as_assigned = |state: &PartitionState| {
            view.isr_is_full(state.partition) && state.leader == state.replicas.first().copied()
        };
        if view.partitions.iter().all(is_as_assigned) {
            return Ok(());
        }
        Err(sick("a broker was fenced while the run started. If the machine is busy, lower --jobs"))
    }

    /// Records a problem at the first fencing that nothing explains, and returns.
    pub async fn watch(&self, journal: &Journal) {
        let lapses = |view: &View| self.shape.broker_nodes().map(|broker| view.node(broker).lapses).collect::<Vec<_>>();
        let mut known = lapses(&journal.view());
        let mut stalled = None;
        let found_stall = |view: &View| {
            let before = std::mem::replace(&mut known, lapses(view));
            stalled = self.shape.broker_nodes().zip(before).find_map(|(broker, before)| {
                (view.node(broker).lapses > before && !self.is_explained(broker, view)).then_some(broker)
            });
            stalled.is_some()
        };
        journal.until_cluster(found_stall).await;
        if let Some(broker) = stalled {
            let (session, log) = (self.session, self.see_log(broker));
            let message = format!(
                "{broker} was fenced with no fault to explain it: no heartbeat arrived for {session:?}. \
                 If the machine is busy, lower --jobs{log}"
            );
            journal.problem(ProblemKind::Sick, message);
        }
    }

    fn is_explained(&self, broker: Node, view: &View) -> bool {
        let excused = self.excused.borrow().get(&broker).copied();
        is_hindered(broker, view) || excused.is_some_and(|until| until.is_none_or(|until| Instant::now() <= until))
    }

    /// The end of a message about this node.
    pub fn see_log(&self, node: Node) -> String {
        let log = self.folder.as_ref().map(|folder| folder.join(format!("{node}.log"))).filter(|log| log.exists());
        log.map(|log| format!("; see {}", log.display())).unwrap_or_default()
    }
}

fn heartbeat_flows(broker: Node) -> [(Peer, Peer); 2] {
    let (broker, controller) = (Peer::Node(broker), Peer::Node(Node::CONTROLLER));
    [(broker, controller), (controller, broker)]
}

fn is_hindered(broker: Node, view: &View) -> bool {
    !view.reaches_controller(broker) || heartbeat_flows(broker).iter().any(|&flow| !view.links.delay(flow).is_zero())
}
