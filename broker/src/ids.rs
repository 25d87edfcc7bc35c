//! The protocol's numbers, as types that cannot be passed for one another.

use std::{
    fmt,
    ops::{Add, BitOr, Sub},
    time::Duration,
};

use serde::{Deserialize, Serialize};

/// The controller is node 0, and brokers count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "u8")]
pub struct NodeId(u8);

impl NodeId {
    pub const CONTROLLER: NodeId = NodeId(0);
    /// The controller and nine brokers.
    pub const COUNT: usize = 10;

    pub fn new(id: u8) -> NodeId {
        NodeId::try_from(id).expect("a node id")
    }

    pub fn number(self) -> u8 {
        self.0
    }

    pub fn index(self) -> usize {
        usize::from(self.0)
    }
}

impl TryFrom<u8> for NodeId {
    type Error = &'static str;

    fn try_from(id: u8) -> Result<NodeId, Self::Error> {
        if usize::from(id) < NodeId::COUNT { Ok(NodeId(id)) } else { Err("node ids go from 0 to 9") }
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == NodeId::CONTROLLER { f.write_str("controller") } else { write!(f, "b{}", self.0) }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<NodeId>", into = "Vec<NodeId>")]
pub struct BrokerSet(u16);

impl BrokerSet {
    pub const EMPTY: BrokerSet = BrokerSet(0);

    pub fn of(broker: NodeId) -> BrokerSet {
        BrokerSet(1 << broker.0)
    }

    pub fn contains(self, broker: NodeId) -> bool {
        self.0 & BrokerSet::of(broker).0 != 0
    }

    pub fn covers(self, other: BrokerSet) -> bool {
        (other - self).is_empty()
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn is_empty(self) -> bool {
        self == BrokerSet::EMPTY
    }

    pub fn iter(self) -> impl Iterator<Item = NodeId> {
        (0..NodeId::COUNT as u8).map(NodeId).filter(move |&broker| self.contains(broker))
    }
}

impl BitOr for BrokerSet {
    type Output = BrokerSet;

    fn bitor(self, other: BrokerSet) -> BrokerSet {
        BrokerSet(self.0 | other.0)
    }
}

impl Sub for BrokerSet {
    type Output = BrokerSet;

    fn sub(self, other: BrokerSet) -> BrokerSet {
        BrokerSet(self.0 & !other.0)
    }
}

impl FromIterator<NodeId> for BrokerSet {
    fn from_iter<I: IntoIterator<Item = NodeId>>(brokers: I) -> BrokerSet {
        brokers.into_iter().map(BrokerSet::of).fold(BrokerSet::EMPTY, BitOr::bitor)
    }
}

impl From<Vec<NodeId>> for BrokerSet {
    fn from(brokers: Vec<NodeId>) -> BrokerSet {
        brokers.into_iter().collect()
    }
}

impl From<BrokerSet> for Vec<NodeId> {
    fn from(set: BrokerSet) -> Vec<NodeId> {
        set.iter().collect()
    }
}

impl fmt::Display for BrokerSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}]", self.iter().map(|broker| broker.to_string()).collect::<Vec<_>>().join(", "))
    }
}

macro_rules! counter {
    ($(#[$doc:meta])* $name:ident($inner:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub struct $name(pub $inner);

        impl Add<$inner> for $name {
            type Output = $name;

            fn add(self, more: $inner) -> $name {
                $name(self.0.saturating_add(more))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

counter! {
    /// A record's place in a partition. Log ends and high watermarks are exclusive.
    Offset(u64)
}
counter! {
    /// Rises whenever a partition's leader changes, also to or from nobody.
    LeaderEpoch(u32)
}
counter! {
    /// Rises with every change to a partition, so that the controller can refuse a stale proposal.
    PartitionEpoch(u32)
}
counter! {
    /// Tells one life of a broker from the next: the metadata version that registered it.
    BrokerEpoch(u64)
}

/// Microseconds on the driver's clock. Times of different nodes cannot be compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(u64);

impl Time {
    pub const ZERO: Time = Time(0);
    pub const NEVER: Time = Time(u64::MAX);

    pub fn since_zero(self) -> Duration {
        Duration::from_micros(self.0)
    }
}

impl Add<Duration> for Time {
    type Output = Time;

    fn add(self, span: Duration) -> Time {
        Time(self.0.saturating_add(span.as_micros().try_into().unwrap_or(u64::MAX)))
    }
}
