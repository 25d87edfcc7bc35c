//! The history's format. A saved history is a [`Header`] line, then one [`Entry`] a line.
//! Later versions must go on reading it: add events and optional fields, and change none.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::{action::Action, expect::Expectation, node::Node};

pub const FORMAT: u32 = 1;

/// What was run, under which settings, and what was expected of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    pub plan: String,
    pub target: String,
    /// The matrix's keys, with this cell's values.
    pub cell: IndexMap<String, String>,
    /// Counts from 1.
    pub repeat: u32,
    /// How many runs its cell has in all.
    #[serde(default)]
    pub repeats: u32,
    pub seed: u64,
    pub brokers: u8,
    pub partitions: u32,
    pub settings: IndexMap<String, Effective>,
    pub expect: Expectation,
    /// The records came from a program of the user's, which reports outcomes but no sends.
    pub external_producer: bool,
}

/// A setting's starting value, and where it came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Effective {
    pub value: String,
    /// `default`, `plan`, `matrix`, `--set` or `FILE:LINE`.
    pub from: String,
    /// Handed to a program of the user's, which may have ignored it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub offered: bool,
}

impl Effective {
    pub fn is_default(&self) -> bool {
        self.from == "default"
    }

    /// `FILE:LINE`, if it came from a file of the user's.
    pub fn place_in_file(&self) -> Option<&str> {
        self.from.contains(':').then_some(&self.from)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Microseconds since the cluster was launched.
    pub us: u64,
    pub event: Event,
}

/// Records of one producer and partition, with consecutive sequence numbers from `first`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub producer: u32,
    pub partition: u32,
    pub first: u64,
    pub count: u64,
}

impl Span {
    /// The producer of the sentinels. They are read like any record, and count as none.
    pub const SENTINEL: u32 = u32::MAX;
    /// From this producer up, sequence numbers tell records apart, but not the order of their sending.
    pub const UNORDERED: u32 = 1 << 31;

    pub fn end(&self) -> u64 {
        self.first + self.count
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reader {
    /// One of the workload's consumers, counted from 0.
    Consumer(u32),
    /// The final read of this broker's copy.
    Replica(Node),
    /// The final log of imported logs, which name no broker.
    Log,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// A step begins. Steps inside `repeat` carry the number of the `repeat`, counted from 1.
    Step { number: u32, text: String },
    /// The current step, or the ending, is about to do this.
    Action(Action),
    /// The steps are over, and nothing more is sent.
    Ending,
    /// The run cannot be judged as usual.
    Problem(Problem),
    /// The last event of a whole history.
    End,

    /// Handed to a producer.
    Sent(Span),
    /// The client reported success. Under `acks: 0` there is no offset.
    Acked {
        records: Span,
        offset: Option<u64>,
        broker: Option<Node>,
        /// The leader epoch in which `broker` answered, if the client can tell.
        epoch: Option<u32>,
    },
    /// No attempt can have been appended.
    Failed { records: Span, error: String },
    /// The client gave up, and an attempt may have been appended.
    Unknown { records: Span, error: String },
    /// A client hit a fatal error and was replaced.
    ClientReplaced { client: String, error: String },

    /// Intact records, read at consecutive offsets from `offset`.
    Read { reader: Reader, offset: u64, records: Span },
    /// One record that no producer wrote to this partition in that form.
    Garbled { reader: Reader, partition: u32, offset: u64, digest: u64 },
    /// The final read of a partition begins, and replaces any earlier attempt.
    FinalReadBegan { partition: u32 },
    /// Each of `replicas` was read from 0 to just before `end`. The copy of `leader` is the final log.
    FinalReadEnded { partition: u32, leader: Node, replicas: Vec<Node>, end: u64 },
    /// The reads of [`Reader::Log`] are over. They show nothing of the offsets below `from`, nor,
    /// if they may have stopped before the log did, of those from `end` on.
    LogReadEnded { partition: u32, from: u64, end: Option<u64> },

    /// The controller's view of a partition changed.
    Partition(PartitionState),
    /// The controller registered, fenced or unfenced a broker. Each registration has a higher epoch.
    Registration { broker: Node, epoch: u64, fenced: bool },

    /// A sample of one replica's log.
    Replica { broker: Node, partition: u32, log_end: u64, high_watermark: u64 },
    /// A broker began to lead, with a log that ended at `log_end`.
    TookLead { broker: Node, partition: u32, epoch: u32, log_end: u64 },
    /// A follower cut its log.
    Truncated { broker: Node, partition: u32, to: u64 },
    /// A line of `--trace`. It is shown, and not saved.
    Trace(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PartitionState {
    pub partition: u32,
    pub leader: Option<Node>,
    pub epoch: u32,
    /// In assignment order.
    pub replicas: Vec<Node>,
    pub isr: Vec<Node>,
    pub elr: Vec<Node>,
    /// How `leader` was chosen, if this change chose it.
    pub election: Option<Election>,
}

impl PartitionState {
    /// Whether an ISR of this size commits records. Kafka never asks for more than there are replicas.
    pub fn commits_with(&self, in_sync: usize, min_isr: usize) -> bool {
        in_sync >= min_isr.min(self.replicas.len())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Election {
    /// From the ISR.
    Clean,
    /// From the eligible leader replicas, the ISR being empty.
    Eligible,
    /// The last known leader, the ISR and the eligible leader replicas being empty.
    LastKnown,
    Unclean,
}

impl Election {
    /// The words that follow "elected".
    pub fn how(self) -> &'static str {
        match self {
            Election::Clean => "from the ISR",
            Election::Eligible => "as an eligible leader replica",
            Election::LastKnown => "as the last known leader",
            Election::Unclean => "uncleanly",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    pub kind: ProblemKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProblemKind {
    /// A required `acked` or `consumed` wait expired.
    Outage,
    /// Another required wait expired, a selector was empty, or the ending did not finish.
    Stuck,
    /// A node, client or task died or stalled unplanned, or the run was interrupted. It outranks an outage.
    Sick,
    /// A bug in chaos: our own broker broke a safety invariant, or a client's outcomes do not match its sends.
    Invariant,
}
