//! Turns selectors into nodes, by the controller's view at the moment that their step runs.

use std::collections::BTreeMap;

use rand::{SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;

use super::{Outcome, stuck};
use crate::{
    history::View,
    node::{Node, Peer},
    plan::{Role, Selector, Shape, Term},
};

/// Keeps these draws apart from those that a target makes from the same seed.
const RANDOM_STREAM: u64 = 0x5e1ec7;

pub struct Resolver {
    shape: Shape,
    names: BTreeMap<String, Vec<Peer>>,
    random: ChaCha8Rng,
}

impl Resolver {
    pub fn new(shape: Shape, seed: u64) -> Resolver {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        random.set_stream(RANDOM_STREAM);
        Resolver { shape, names: BTreeMap::new(), random }
    }

    pub fn name(&mut self, name: &str, selector: &Selector, view: &View) -> Outcome {
        let peers = self.peers(selector, view, |_| true)?;
        self.names.insert(name.to_owned(), peers);
        Ok(())
    }

    /// The peers in the order written. `all` and `random` draw on the nodes that `suit`, and may
    /// find none; a selector that is empty in any other way is a problem.
    pub fn peers(&mut self, selector: &Selector, view: &View, suits: impl Fn(Node) -> bool) -> Outcome<Vec<Peer>> {
        let mut chosen = Vec::new();
        for term in &selector.0 {
            let suitable = self.shape.nodes().filter(|&node| suits(node)).map(Peer::Node);
            let mut found = match term {
                Term::Node(node) => vec![Peer::Node(*node)],
                Term::Role(role, partition) => holders(*role, *partition, view).into_iter().map(Peer::Node).collect(),
                Term::Brokers => self.shape.broker_nodes().map(Peer::Node).collect(),
                Term::All | Term::Random => suitable.collect(),
                Term::Clients => vec![Peer::Clients],
                Term::Named(name) => self.names.get(name).cloned().unwrap_or_default(),
            };
            found.retain(|peer| !chosen.contains(peer));
            match term {
                Term::Random => chosen.extend(found.choose(&mut self.random)),
                _ => chosen.extend(found),
            }
        }
        if chosen.is_empty() && !selector.0.iter().any(|term| matches!(term, Term::All | Term::Random)) {
            let is_alone = view.partitions.iter().all(|state| state.replicas.len() == 1);
            let why = if is_alone {
                ". With replication.factor=1 there is no follower, and one dead disk loses all"
            } else if selector.0.iter().any(|term| matches!(term, Term::Role(Role::Leader, _))) {
                ", since there was no leader. Put `wait: {leader: any}` before it"
            } else {
                ""
            };
            return Err(stuck(format!("its selector matched no node{why}")));
        }
        Ok(chosen)
    }

    /// Like [`Resolver::peers`], without the clients.
    pub fn nodes(&mut self, selector: &Selector, view: &View, suits: impl Fn(Node) -> bool) -> Outcome<Vec<Node>> {
        let node = |peer| if let Peer::Node(node) = peer { Some(node) } else { None };
        Ok(self.peers(selector, view, suits)?.into_iter().filter_map(node).collect())
    }
}

fn holders(role: Role, partition: u32, view: &View) -> Vec<Node> {
    let state = &view.partitions[partition as usize];
    let replicas = state.replicas.iter().copied();
    let followers = replicas.clone().filter(|&broker| Some(broker) != state.leader);
    match role {
        Role::Leader => state.leader.into_iter().collect(),
        Role::Followers => followers.collect(),
        Role::Follower => followers.take(1).collect(),
        Role::Isr => replicas.filter(|broker| state.isr.contains(broker)).collect(),
        Role::Osr => replicas.filter(|broker| !state.isr.contains(broker)).collect(),
    }
}
