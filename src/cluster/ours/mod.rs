//! Our own broker as a [`Cluster`], whether its [`Host`] is this machine or the simulator.

mod client;
pub mod config;
mod notes;

use std::{rc::Rc, time::Duration};

use anyhow::{Result, bail};
use async_trait::async_trait;
use broker::{
    ids::NodeId,
    machine::{Input, Machine, Note},
    protocol::{Request, Response},
    storage::faults::DiskFault,
};
pub use notes::Notes;

use super::{Client, Cluster, Offsets};
use crate::{
    action::{Action, Elect},
    history::{Journal, View},
    node::Node,
    plan::Cell,
};

/// Between two looks at something that announces no change.
pub const POLL: Duration = Duration::from_millis(2);

/// Runs the broker's state machines, and hands the nodes' notes to [`Notes`].
#[async_trait(?Send)]
pub trait Host {
    /// Does what an action does to processes, disks and links.
    async fn apply(&self, action: &Action) -> Result<()>;

    /// Crosses no faulted link. By its return, the notes that preceded the answer are recorded.
    async fn ask(&self, node: Node, request: Request) -> Result<Response>;

    /// Starts a client, and returns the way to give it input.
    fn add_client(&self, machine: Box<dyn Machine>, on_note: Box<dyn FnMut(Note)>) -> Box<dyn Fn(Input)>;

    async fn shut_down(&self);
}

pub fn id(node: Node) -> NodeId {
    NodeId::new(node.id())
}

fn node(id: NodeId) -> Node {
    Node::new(id.number())
}

/// The nodes whose disks an action damages, and how.
pub fn disk_fault(action: &Action) -> Option<(&[Node], DiskFault)> {
    match action {
        Action::PowerLoss(nodes) => Some((nodes, DiskFault::PowerLoss)),
        Action::Wipe(nodes) => Some((nodes, DiskFault::Wipe)),
        Action::Corrupt(nodes) => Some((nodes, DiskFault::BitFlip)),
        _ => None,
    }
}

pub async fn launch(host: Rc<dyn Host>, cell: &Cell, journal: &Journal) -> Result<Box<dyn Cluster>> {
    let cluster = Ours { host, cell: cell.clone(), journal: journal.clone() };
    tokio::select! {
        biased;
        () = journal.until_cluster(View::is_sick) => bail!("the cluster did not come up"),
        started = cluster.start_all() => started?,
    }
    Ok(Box::new(cluster))
}

struct Ours {
    host: Rc<dyn Host>,
    cell: Cell,
    journal: Journal,
}

impl Ours {
    async fn start_all(&self) -> Result<()> {
        let shape = self.cell.cluster;
        self.apply(&Action::Start(vec![Node::CONTROLLER])).await?;
        self.apply(&Action::Start(shape.broker_nodes().collect())).await?;
        self.journal.until_cluster(|view| shape.broker_nodes().all(|broker| view.node(broker).is_serving())).await;
        for broker in shape.broker_nodes() {
            while !self.knows_topic(broker).await {
                tokio::time::sleep(POLL).await;
            }
        }
        Ok(())
    }

    async fn knows_topic(&self, broker: Node) -> bool {
        matches!(self.host.ask(broker, Request::Metadata).await, Ok(Response::Metadata(known)) if !known.partitions.is_empty())
    }

    async fn tell_controller(&self, request: Request) -> Result<()> {
        match self.host.ask(Node::CONTROLLER, request).await? {
            Response::Done => Ok(()),
            other => bail!("the controller answered {other:?}"),
        }
    }
}

#[async_trait(?Send)]
impl Cluster for Ours {
    async fn apply(&self, action: &Action) -> Result<()> {
        self.host.apply(action).await?;
        match action {
            Action::Set(settings) => self.tell_controller(Request::Configure(config::topic_change(settings)?)).await?,
            Action::Elect(Elect::Preferred) => self.tell_controller(Request::ElectPreferred).await?,
            Action::Elect(Elect::Unclean) => self.tell_controller(Request::ElectUnclean).await?,
            Action::Start(nodes) if nodes.contains(&Node::CONTROLLER) => {
                while self.host.ask(Node::CONTROLLER, Request::Metadata).await.is_err() {
                    tokio::time::sleep(POLL).await;
                }
            }
            _ => {}
        }
        Ok(())
    }

    async fn probe(&self, broker: Node, partition: u32) -> Result<Offsets> {
        match self.host.ask(broker, Request::Describe { partition: partition as usize }).await? {
            Response::Replica(replica) => {
                Ok(Offsets { log_end: replica.log_end.0, high_watermark: replica.high_watermark.0 })
            }
            other => bail!("{broker} answered {other:?}"),
        }
    }

    async fn connect(&self) -> Result<Rc<dyn Client>> {
        Ok(Rc::new(client::Clients::start(self.host.clone(), &self.cell, &self.journal).await))
    }

    async fn shut_down(&self) {
        self.host.shut_down().await;
    }
}
