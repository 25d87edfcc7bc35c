//! A machine's connection to one node: it reconnects with backoff, matches responses to requests,
//! and is given up whole when one of them takes too long.

use std::{collections::VecDeque, time::Duration};

use crate::{
    ids::{NodeId, Time},
    machine::{ConnectionEvent, ConnectionId, Context, Output, Purpose},
    protocol::{Request, Response},
};

/// A pause that doubles with each failure in a row.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    pub first: Duration,
    pub max: Duration,
}

impl Backoff {
    pub fn fixed(pause: Duration) -> Backoff {
        Backoff { first: pause, max: pause }
    }

    pub fn after(self, earlier_failures: u32) -> Duration {
        self.first.saturating_mul(2u32.saturating_pow(earlier_failures)).min(self.max)
    }
}

/// `T` is what the owner wants to remember about each request.
pub struct Channel<T> {
    id: ConnectionId,
    state: State,
    in_flight: VecDeque<(Time, T)>,
    timeout: Duration,
    backoff: Backoff,
    failures: u32,
}

#[derive(Clone, Copy)]
enum State {
    Closed { until: Time },
    Opening { deadline: Time },
    Open,
}

pub enum Arrival<T> {
    Answer(T, Response),
    /// The connection is gone. Each of these requests may have been carried out.
    Lost(Vec<T>),
}

impl<T> Channel<T> {
    pub fn new(to: NodeId, purpose: Purpose, timeout: Duration, backoff: Backoff) -> Channel<T> {
        let id = ConnectionId { to, purpose, serial: 0 };
        let state = State::Closed { until: Time::ZERO };
        Channel { id, state, in_flight: VecDeque::new(), timeout, backoff, failures: 0 }
    }

    pub fn node(&self) -> NodeId {
        self.id.to
    }

    pub fn in_flight(&self) -> usize {
        self.in_flight.len()
    }

    /// Whether requests can be sent. If not, this works towards it.
    pub fn connect(&mut self, cx: &mut Context) -> bool {
        if let State::Closed { until } = self.state
            && cx.due(until)
        {
            self.id.serial += 1;
            let deadline = cx.now + self.timeout;
            self.state = State::Opening { deadline };
            cx.wake_at(deadline);
            cx.outputs.push(Output::Open(self.id));
        }
        matches!(self.state, State::Open)
    }

    pub fn send(&mut self, request: Request, memo: T, cx: &mut Context) {
        assert!(matches!(self.state, State::Open), "sent on a channel that is not open");
        let held_for = if let Request::Fetch(fetch) = &request { fetch.max_wait } else { Duration::ZERO };
        let deadline = cx.now + self.timeout + held_for;
        cx.wake_at(deadline);
        self.in_flight.push_back((deadline, memo));
        cx.outputs.push(Output::Send(self.id, request));
    }

    pub fn receive(&mut self, id: ConnectionId, event: ConnectionEvent, cx: &mut Context) -> Option<Arrival<T>> {
        if id != self.id || matches!(self.state, State::Closed { .. }) {
            return None;
        }
        match event {
            ConnectionEvent::Opened => {
                (self.state, self.failures) = (State::Open, 0);
                None
            }
            ConnectionEvent::Response(response) => {
                self.in_flight.pop_front().map(|(_, memo)| Arrival::Answer(memo, response))
            }
            ConnectionEvent::Closed => Some(self.fail(cx)),
        }
    }

    /// To be called on every tick.
    pub fn expire(&mut self, cx: &mut Context) -> Option<Arrival<T>> {
        let deadline = match self.state {
            State::Closed { .. } => return None,
            State::Opening { deadline } => deadline,
            State::Open => self.in_flight.front()?.0,
        };
        cx.due(deadline).then(|| self.fail(cx))
    }

    /// Drops the connection and its requests. The next one opens without a pause.
    pub fn close(&mut self, cx: &mut Context) {
        if !matches!(self.state, State::Closed { .. }) {
            cx.outputs.push(Output::Close(self.id));
        }
        self.state = State::Closed { until: Time::ZERO };
        self.in_flight.clear();
    }

    fn fail(&mut self, cx: &mut Context) -> Arrival<T> {
        let lost = self.in_flight.drain(..).map(|(_, memo)| memo).collect();
        self.close(cx);
        self.state = State::Closed { until: cx.now + self.backoff.after(self.failures) };
        self.failures += 1;
        Arrival::Lost(lost)
    }
}
