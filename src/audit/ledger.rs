//! What a history says of one partition's records: who sent them, who acked them, who read them.

use std::{collections::BTreeMap, ops::Range};

use super::{
    log::{Id, Log, Run},
    ranges::Ranges,
};
use crate::{history::Reader, node::Node};

#[derive(Clone, Copy, Debug)]
pub struct Ack {
    /// Its offset means nothing unless `placed`.
    pub run: Run,
    pub placed: bool,
    pub us: u64,
    pub broker: Option<Node>,
    pub epoch: Option<u32>,
}

/// Records that a consumer read, and when it read the first of them.
#[derive(Clone, Copy, Debug)]
pub struct Seen {
    pub run: Run,
    pub us: u64,
}

#[derive(Default)]
pub struct Ledger {
    pub sent: Ranges,
    pub acked: Ranges,
    pub failed: Ranges,
    pub unknown: Ranges,
    /// In order of time.
    pub acks: Vec<Ack>,
    /// Each consumer's reads, in order of time.
    pub consumers: BTreeMap<u32, Vec<Seen>>,
    /// The final read, until it ends.
    pub reading: BTreeMap<Reader, Vec<Run>>,
    pub final_read: Option<FinalRead>,
}

pub struct FinalRead {
    pub log: Log,
    /// The replica whose copy `log` is. Imported logs do not tell, and have no `followers`.
    pub leader: Option<Node>,
    pub followers: Vec<(Node, Log)>,
    /// The offsets at which a record that is absent from `log` is known to be gone.
    pub covers: Range<u64>,
}

impl Ledger {
    pub fn was_used(&self) -> bool {
        self.sent.iter().chain(self.acked.iter()).next().is_some()
    }

    pub fn ack(&mut self, ack: Ack) {
        self.acked.insert(ack.run.ids());
        self.acks.push(ack);
    }

    pub fn read(&mut self, reader: Reader, run: Run, us: u64) {
        match reader {
            Reader::Consumer(consumer) => self.consumers.entry(consumer).or_default().push(Seen { run, us }),
            _ => self.reading.entry(reader).or_default().push(run),
        }
    }

    pub fn begin_final_read(&mut self) {
        self.reading.clear();
        self.final_read = None;
    }

    pub fn end_final_read(&mut self, leader: Node, replicas: &[Node], end: u64) {
        let mut copy = |node| Log::new(self.reading.remove(&Reader::Replica(node)).unwrap_or_default(), end);
        let log = copy(leader);
        let followers = replicas.iter().filter(|&&node| node != leader).map(|&node| (node, copy(node))).collect();
        self.final_read = Some(FinalRead { log, leader: Some(leader), followers, covers: 0..u64::MAX });
    }

    pub fn end_log_read(&mut self, covers: Range<u64>) {
        let log = Log::new(self.reading.remove(&Reader::Log).unwrap_or_default(), u64::MAX);
        self.final_read = Some(FinalRead { log, leader: None, followers: Vec::new(), covers });
    }

    /// A send that was given up on can land after the sentinel, where the final read does not look.
    /// What a consumer read from there has not vanished.
    pub fn forget_reads_past_the_sentinel(&mut self) {
        let last = self.final_read.as_ref().and_then(|read| read.log.runs().last());
        let Some(sentinel) = last.filter(|run| run.is_sentinel()) else { return };
        for reads in self.consumers.values_mut() {
            let mut arrived = false;
            reads.retain(|Seen { run, .. }| {
                let past = arrived && run.offset >= sentinel.end();
                arrived |= (run.ids().end, run.end()) == (sentinel.ids().end, sentinel.end());
                !past
            });
        }
    }

    /// Sends with neither an ack nor a certain failure, whether or not their client gave up.
    pub fn undecided(&self) -> impl Iterator<Item = Range<Id>> {
        let all: Ranges = self.sent.iter().chain(self.unknown.iter()).collect();
        let unacked: Vec<_> = all.iter().flat_map(|ids| self.acked.outside(ids)).collect();
        unacked.into_iter().flat_map(|ids| self.failed.outside(ids))
    }
}
