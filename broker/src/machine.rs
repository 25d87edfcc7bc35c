//! What a state machine takes in and gives out. It never sees a clock, a socket or a thread.

use std::{io, time::Duration};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{
    ids::{LeaderEpoch, NodeId, Offset, Time},
    metadata::{Partition, Registration},
    protocol::{Appended, Request, Response},
};

const SHORTEST_PAUSE: Duration = Duration::from_millis(1);

pub trait Machine {
    /// The first input is always a tick. An error is a failed disk, and ends the machine.
    fn handle(&mut self, input: Input, cx: &mut Context) -> io::Result<()>;
}

#[derive(Debug)]
pub enum Input {
    /// All earlier calls to [`Context::wake_at`] are forgotten: ask again for what is still to come.
    Tick,
    /// As in Kafka, a connection's next request is not read until this one has been answered.
    Request(Ticket, Request),
    Connection(ConnectionId, ConnectionEvent),
    /// To a node: SIGTERM.
    Stop,
    /// To a producer: send the next `count` records of this partition.
    Records {
        partition: usize,
        count: u64,
    },
}

#[derive(Debug)]
pub enum ConnectionEvent {
    Opened,
    /// Responses come in the order of their requests.
    Response(Response),
    Closed,
}

#[derive(Debug)]
pub enum Output {
    Open(ConnectionId),
    Send(ConnectionId, Request),
    Close(ConnectionId),
    Reply(Ticket, Response),
    /// Closes the connection that a request came on, without an answer.
    HangUp(Ticket),
    Note(Note),
    /// Until this, connections to the node are refused.
    Listen,
    Exit,
}

/// Names a request that awaits its reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ConnectionId {
    pub to: NodeId,
    pub purpose: Purpose,
    /// Tells a connection from its predecessors.
    pub serial: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    Heartbeats,
    Metadata,
    IsrChanges,
    Records,
}

/// What a machine tells whoever runs it. Nothing in the protocol depends on notes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Note {
    // From the controller, which repeats its whole state when it starts.
    Registration {
        broker: NodeId,
        state: Registration,
    },
    Partition {
        partition: usize,
        state: Partition,
    },

    // From a broker.
    Replica {
        broker: NodeId,
        partition: usize,
        log_end: Offset,
        high_watermark: Offset,
    },
    TookLead {
        broker: NodeId,
        partition: usize,
        epoch: LeaderEpoch,
        log_end: Offset,
    },
    Truncated {
        broker: NodeId,
        partition: usize,
        to: Offset,
    },
    Trace {
        partition: usize,
        text: String,
    },

    // From a client.
    /// It knows every partition's leader.
    Ready,
    /// The fate of `count` records, numbered from `first` in the order in which they were handed over.
    Settled {
        partition: usize,
        first: u64,
        count: u64,
        outcome: Outcome,
    },
    /// Checked batches, whose records are new from `from` on.
    Consumed {
        partition: usize,
        from: Offset,
        batches: Bytes,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    /// Under `acks=0` nobody says where the records went.
    Acked {
        broker: NodeId,
        at: Option<Appended>,
    },
    /// No attempt can have been appended.
    Failed(String),
    Unknown(String),
}

/// The time of one input, and everything that the machine does about it.
#[derive(Debug, Default)]
pub struct Context {
    pub now: Time,
    /// When the next tick is due.
    pub wake: Time,
    pub outputs: Vec<Output>,
}

impl Context {
    /// How a driver hands a machine its input.
    pub fn feed(&mut self, machine: &mut dyn Machine, now: Time, input: Input) -> io::Result<()> {
        self.now = now;
        if matches!(input, Input::Tick) {
            self.wake = Time::NEVER;
        }
        machine.handle(input, self)
    }

    /// A tick is never due at once, or a timer set to 0 would keep a virtual clock from moving.
    pub fn wake_at(&mut self, time: Time) {
        self.wake = self.wake.min(if time > self.now { time } else { self.now + SHORTEST_PAUSE });
    }

    /// Whether the time has come. If it has not, a tick will arrive when it does.
    pub fn due(&mut self, time: Time) -> bool {
        if time > self.now {
            self.wake_at(time);
        }
        time <= self.now
    }

    /// Whether a periodic job is due. If it is, `next` moves on.
    pub fn every(&mut self, period: Duration, next: &mut Time) -> bool {
        let due = *next <= self.now;
        if due {
            *next = self.now + period.max(SHORTEST_PAUSE);
        }
        self.wake_at(*next);
        due
    }

    pub fn reply(&mut self, ticket: Ticket, response: Response) {
        self.outputs.push(Output::Reply(ticket, response));
    }

    pub fn note(&mut self, note: Note) {
        self.outputs.push(Output::Note(note));
    }
}
