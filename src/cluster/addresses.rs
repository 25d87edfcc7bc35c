//! Where a run's nodes are reached. Each listens on one port and advertises another, where its
//! relay listens. A plan with no link step gets no relays.

use std::{collections::BTreeMap, net::SocketAddr, rc::Rc};

use anyhow::{Context, Result};

use super::{
    port::Port,
    relay::{Identify, Relays},
};
use crate::{
    action::Action,
    history::Journal,
    node::Node,
    plan::{Step, Verb},
};

/// Whether any of these steps faults a link.
pub fn need_relays(steps: &[Step]) -> bool {
    steps.iter().any(|step| match step {
        Step::Cut { .. } | Step::Delay { .. } | Step::Reset { .. } | Step::On(Verb::Isolate, _) => true,
        Step::Repeat { steps, .. } => need_relays(steps),
        Step::On(..) | Step::Heal | Step::Set(_) | Step::Elect(_) | Step::Let(_) | Step::Sleep(_) | Step::Wait(_) => {
            false
        }
    })
}

pub struct Addresses {
    ports: BTreeMap<Node, Port>,
    relays: Option<Rc<Relays>>,
}

impl Addresses {
    /// Reserves the ports. With `identify` there are relays.
    pub fn new(journal: &Journal, nodes: impl Iterator<Item = Node>, identify: Option<Identify>) -> Result<Addresses> {
        let nodes: Vec<Node> = nodes.collect();
        let reserve = || -> Result<BTreeMap<Node, Port>> {
            nodes.iter().map(|&node| Ok((node, Port::reserve().context("cannot reserve a loopback port")?))).collect()
        };
        let relays = identify.map(|identify| reserve().map(|ports| Rc::new(Relays::new(journal, identify, ports))));
        Ok(Addresses { relays: relays.transpose()?, ports: reserve()? })
    }

    /// Where the node itself listens. No fault applies here, so it is also where probes go.
    pub fn direct(&self, node: Node) -> SocketAddr {
        self.ports[&node].address
    }

    /// Where other nodes and the workload's clients reach the node.
    pub fn advertised(&self, node: Node) -> SocketAddr {
        self.relays.as_ref().map_or(self.direct(node), |relays| relays.address(node))
    }

    /// Call it with every action, the first `Start` included, once the processes have obeyed it.
    pub async fn apply(&self, action: &Action) -> Result<()> {
        let Some(relays) = &self.relays else { return Ok(()) };
        relays.apply(action, |node| self.direct(node)).await
    }
}

impl Drop for Addresses {
    fn drop(&mut self) {
        self.relays.iter().for_each(|relays| relays.close());
    }
}
