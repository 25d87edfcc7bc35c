//! Names for the processes of a cluster and for the two ends of a link.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// One process: the controller, or one of the brokers `b1` to `b9`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Node(u8);

impl Node {
    pub const CONTROLLER: Node = Node(0);
    pub const MAX_BROKERS: u8 = 9;

    /// The node with this id: 0 is the controller, and brokers count from 1.
    pub const fn new(id: u8) -> Node {
        Node(id)
    }

    pub fn id(self) -> u8 {
        self.0
    }

    pub fn is_broker(self) -> bool {
        self != Node::CONTROLLER
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            0 => f.pad("controller"),
            id => f.pad(&format!("b{id}")),
        }
    }
}

impl FromStr for Node {
    type Err = String;

    fn from_str(name: &str) -> Result<Node, String> {
        match name.as_bytes() {
            b"controller" => Ok(Node::CONTROLLER),
            [b'b', digit @ b'1'..=b'9'] => Ok(Node(digit - b'0')),
            _ => Err(format!("`{name}` is not a node: use controller or b1 to b9")),
        }
    }
}

impl From<Node> for String {
    fn from(node: Node) -> String {
        node.to_string()
    }
}

impl TryFrom<String> for Node {
    type Error = String;

    fn try_from(name: String) -> Result<Node, String> {
        name.parse()
    }
}

/// One end of a link: a node, or all the workload's clients together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Peer {
    Clients,
    #[serde(untagged)]
    Node(Node),
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Peer::Clients => f.pad("clients"),
            Peer::Node(node) => node.fmt(f),
        }
    }
}
