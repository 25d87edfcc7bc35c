//! What the steps and the ending both do to a cluster. Every action is recorded first, and bounded.

use std::{path::PathBuf, time::Duration};

use tokio::time::timeout;

use super::{
    Outcome, bounded,
    health::Health,
    limits::{Limits, START_UP},
    stuck,
};
use crate::{
    action::Action,
    cluster::Cluster,
    history::{Event, Journal, Process, View},
    node::Node,
    plan::Cell,
};

/// The crossings of a delayed link that one recovery may need, with room to spare.
const CROSSINGS: u32 = 40;

pub struct Stage<'a> {
    pub cell: &'a Cell,
    pub journal: &'a Journal,
    pub cluster: &'a dyn Cluster,
    pub limits: Limits,
    pub health: Health,
    /// An action began and did not finish, so the journal may be wrong about what is running.
    pub in_doubt: std::cell::Cell<bool>,
}

impl<'a> Stage<'a> {
    pub fn new(cell: &'a Cell, journal: &'a Journal, cluster: &'a dyn Cluster, folder: Option<PathBuf>) -> Stage<'a> {
        let limits = Limits::new(&cell.settings);
        let health = Health::new(cell.cluster, limits.session, folder);
        Stage { cell, journal, cluster, limits, health, in_doubt: false.into() }
    }

    /// The limit on a required wait that begins now.
    pub fn patience(&self) -> Duration {
        let view = self.journal.view();
        let starting = |broker| view.node(broker).is_starting() && view.reaches_controller(broker);
        let start_up = if self.cell.cluster.broker_nodes().any(starting) { START_UP } else { Duration::ZERO };
        self.limits.required + start_up + CROSSINGS * view.links.longest_delay()
    }

    /// Waits, with the usual patience, for a state of the cluster. Returns whether it came.
    pub async fn reaches(&self, holds: impl FnMut(&View) -> bool) -> bool {
        timeout(self.patience(), self.journal.until_cluster(holds)).await.is_ok()
    }

    pub async fn act(&self, action: Action) -> Outcome {
        let start_up = if matches!(action, Action::Start(_) | Action::Stop(_)) { START_UP } else { Duration::ZERO };
        let limit = self.patience() + start_up;
        let _excuse = self.health.excuse(&action, &self.journal.view());
        self.journal.record(Event::Action(action.clone()));
        self.in_doubt.set(true);
        bounded(limit, self.cluster.apply(&action)).await?;
        self.in_doubt.set(false);
        Ok(())
    }

    /// Acts on those of `nodes` that are in one of these states, if any is.
    pub async fn act_on(&self, action: fn(Vec<Node>) -> Action, nodes: &[Node], states: &[Process]) -> Outcome {
        let nodes = self.those_in(nodes, states);
        if nodes.is_empty() { Ok(()) } else { self.act(action(nodes)).await }
    }

    pub fn those_in(&self, nodes: &[Node], states: &[Process]) -> Vec<Node> {
        nodes.iter().copied().filter(|&node| states.contains(&self.journal.view().node(node).process)).collect()
    }

    /// A controlled shutdown needs a process that runs, and a controller that outlasts it.
    pub async fn stop(&self, nodes: &[Node]) -> Outcome {
        self.act_on(Action::Resume, nodes, &[Process::Paused]).await?;
        let (brokers, controller): (Vec<_>, Vec<_>) =
            self.those_in(nodes, &[Process::Running]).into_iter().partition(|node| node.is_broker());
        for group in [brokers, controller] {
            if let Err(problem) = self.act_on(Action::Stop, &group, &[Process::Running]).await {
                // The ending can start them again only once they are gone.
                self.act(Action::Kill(group)).await?;
                return Err(problem);
            }
        }
        Ok(())
    }

    /// Returns once each broker that can reach the controller is unfenced under a new registration.
    pub async fn start(&self, nodes: &[Node]) -> Outcome {
        let down = self.those_in(nodes, &[Process::Down]);
        self.act_on(Action::Start, &down, &[Process::Down]).await?;
        for broker in down.into_iter().filter(|node| node.is_broker()) {
            if !self.reaches(|view| view.node(broker).is_serving() || !view.reaches_controller(broker)).await {
                return Err(stuck(format!("{broker} was started but never unfenced{}", self.health.see_log(broker))));
            }
        }
        Ok(())
    }
}
