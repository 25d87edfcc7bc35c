//! The virtual clock, what is still to happen on it, and the one source of chance.

use std::{cmp::Reverse, collections::BinaryHeap};

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::{ActorId, network::Event};
use crate::{ids::Time, machine::Input};

pub enum Happening {
    /// With the time that it was asked for.
    Tick(ActorId, Time),
    Input(ActorId, Box<Input>),
    Network(Event),
}

pub struct Agenda {
    pub now: Time,
    pub rng: ChaCha8Rng,
    /// Time, then order of arrival, then the slot that holds the happening.
    queue: BinaryHeap<Reverse<(Time, u64, usize)>>,
    added: u64,
    slots: slab::Slab<Happening>,
}

impl Agenda {
    pub fn new(seed: u64) -> Agenda {
        Agenda {
            now: Time::ZERO,
            rng: ChaCha8Rng::seed_from_u64(seed),
            queue: BinaryHeap::new(),
            added: 0,
            slots: slab::Slab::new(),
        }
    }

    pub fn add(&mut self, at: Time, happening: Happening) {
        self.added += 1;
        self.queue.push(Reverse((at, self.added, self.slots.insert(happening))));
    }

    pub fn next_time(&self) -> Time {
        self.queue.peek().map_or(Time::NEVER, |Reverse((at, ..))| *at)
    }

    /// Moves the clock to the next happening, unless that is after `limit`.
    pub fn pop(&mut self, limit: Time) -> Option<Happening> {
        if self.next_time() > limit {
            return None;
        }
        let Reverse((at, _, slot)) = self.queue.pop()?;
        self.now = self.now.max(at);
        Some(self.slots.remove(slot))
    }
}
