//! A power loss on Kafka. Kafka does not say what it has synced, so this works it out from its files and settings.

use std::{collections::BTreeMap, path::Path};

use anyhow::Result;

use super::{
    admin::Properties,
    disk::{self, Log},
};
use crate::{node::Node, plan::settings::Key};

/// A broker, and one of its partitions.
pub type Replica = (Node, u32);

pub struct Syncs {
    flush_messages: u64,
    /// How each replica stood when `flush.messages` last changed.
    marks: BTreeMap<Replica, Mark>,
}

#[derive(Clone, Copy, Default)]
struct Mark {
    synced: u64,
    log_end: u64,
}

impl Syncs {
    pub fn new(topic: &Properties) -> Result<Syncs> {
        let mut syncs = Syncs { flush_messages: u64::MAX, marks: BTreeMap::new() };
        syncs.follow(topic)?;
        Ok(syncs)
    }

    /// Takes these topic settings from now on. [`Syncs::mark`] every replica first.
    pub fn follow(&mut self, settings: &Properties) -> Result<()> {
        if let Some(value) = settings.get(Key::FlushMessages.name()) {
            self.flush_messages = value.parse()?;
        }
        Ok(())
    }

    pub fn mark(&mut self, replica: Replica, data: &Path) -> Result<()> {
        let now = self.reckon(replica, data, &Log::open(data, replica.1)?)?;
        self.marks.insert(replica, now);
        Ok(())
    }

    /// Their disks were wiped.
    pub fn forget(&mut self, brokers: &[Node]) {
        self.marks.retain(|(broker, _), _| !brokers.contains(broker));
    }

    pub fn lose_power(&mut self, replica: Replica, data: &Path) -> Result<()> {
        let log = Log::open(data, replica.1)?;
        let synced = self.reckon(replica, data, &log)?.synced;
        self.marks.entry(replica).and_modify(|mark| *mark = Mark { synced, log_end: synced });
        log.cut_to(synced)
    }

    /// Kafka has synced up to its recovery point, and past the last mark each time that `flush.messages` records had gathered.
    fn reckon(&self, replica: Replica, data: &Path, log: &Log) -> Result<Mark> {
        let earlier = self.marks.get(&replica).copied().unwrap_or_default();
        let mut now = Mark { synced: earlier.synced.max(disk::recovery_point(data, replica.1)?), log_end: 0 };
        for end in log.batch_ends() {
            now.log_end = end;
            if end > earlier.log_end && end.saturating_sub(now.synced) >= self.flush_messages {
                now.synced = end;
            }
        }
        Ok(now)
    }
}

#[cfg(test)]
mod tests {
    use super::{
        disk::tests::{inspect, replica},
        *,
    };

    const REPLICA: Replica = (Node::new(1), 0);

    #[test]
    fn a_power_loss_keeps_what_was_synced_and_a_torn_tail() {
        for (recovery_point, flush_messages, kept, torn) in
            [(0, u64::MAX, 0, 7), (4, u64::MAX, 2, 7), (10, u64::MAX, 5, 0), (0, 1, 5, 0), (0, 3, 4, 7), (2, 3, 5, 0)]
        {
            let (data, segment) = replica(recovery_point);
            Syncs { flush_messages, marks: BTreeMap::new() }.lose_power(REPLICA, data.path()).unwrap();
            assert_eq!(inspect(&segment), (vec![true; kept], torn), "{recovery_point}, {flush_messages}");
        }
    }

    #[test]
    fn a_change_of_flush_messages_does_not_reach_into_the_past() {
        let (data, _) = replica(0);
        let synced = |synced, log_end, flush_messages| {
            let syncs = Syncs { flush_messages, marks: [(REPLICA, Mark { synced, log_end })].into() };
            syncs.reckon(REPLICA, data.path(), &Log::open(data.path(), 0).unwrap()).unwrap().synced
        };
        assert_eq!([synced(0, 10, 1), synced(0, 8, 1), synced(6, 6, u64::MAX)], [0, 10, 6]);
    }
}
