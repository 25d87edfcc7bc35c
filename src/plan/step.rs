//! The steps of a checked plan. `Display` writes each on one line, as it would stand in a plan.

use std::{collections::BTreeMap, time::Duration};

use crate::{action::Elect, node::Node};

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// `kill: leader` and the other steps that take only a selector.
    On(Verb, Selector),
    Cut {
        from: Selector,
        to: Selector,
        one_way: bool,
    },
    Delay {
        from: Selector,
        to: Selector,
        by: Duration,
    },
    Reset {
        from: Selector,
        to: Selector,
    },
    Heal,
    /// Topic settings: Kafka's names, and values in their one spelling.
    Set(BTreeMap<String, String>),
    Elect(Elect),
    Let(Vec<(String, Selector)>),
    Repeat {
        times: u32,
        steps: Vec<Step>,
    },
    Sleep(Duration),
    Wait(Wait),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumIter, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Verb {
    Kill,
    Stop,
    Start,
    Restart,
    Pause,
    Resume,
    PowerLoss,
    Wipe,
    Corrupt,
    Isolate,
}

/// The union of its terms, resolved when the step runs.
#[derive(Clone, Debug, PartialEq)]
pub struct Selector(pub Vec<Term>);

#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    Node(Node),
    /// A role in the partition with this number.
    Role(Role, u32),
    Brokers,
    Random,
    All,
    Clients,
    /// A name given by `let`.
    Named(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumIter, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    Leader,
    Followers,
    Follower,
    Isr,
    Osr,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Wait {
    pub condition: Condition,
    /// The partition of an `isr` or `leader` condition (0 if none), or the only one whose records count.
    pub partition: Option<u32>,
    pub timeout: Option<Duration>,
    pub optional: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    Sent(u64),
    Acked(u64),
    Consumed(u64),
    IsrAtMost(u8),
    IsrFull,
    IsrHolds(Selector),
    LeaderAny,
    LeaderNone,
    LeaderChanged,
    LeaderIs(Selector),
}
