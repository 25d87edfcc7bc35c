//! Finds the election that dropped a record: the first, after its write, whose winner did not hold it.

use super::{
    Case,
    story::{Deed, Reign, Scene, Write},
};
use crate::{
    action::Action,
    audit::{ledger::Ack, log::rest_of_producer, ranges::Ranges},
    history::Election,
};

impl Case<'_> {
    /// Splits the write by the index of the reign that dropped each part, if the events show one.
    pub(super) fn divide(&self, write: Write) -> Vec<(Option<usize>, Write)> {
        if !write.ack.placed {
            return vec![(self.dropper_without_offset(&write), write)];
        }
        let (mut parts, mut left) = (Vec::new(), Some(write.ack.run));
        let with = |run| Write { ack: Ack { run, ..write.ack }, ..write };
        for (index, reign) in self.successors(&write) {
            let Some(run) = left else { break };
            let held_below = self.held_below(&write, reign);
            parts.extend(run.within(held_below..u64::MAX).map(|run| (Some(index), with(run))));
            left = run.within(0..held_below);
        }
        // A leader may have written over them unseen. And a log that is long enough proves little
        // if it won an unclean election, won before they were acked, or was out of sync then.
        let isr = &self.story.scenes[write.scene].state.isr;
        let is_suspect = |(_, reign): &(_, &Reign)| {
            reign.log_end.is_none()
                || reign.election == Some(Election::Unclean)
                || reign.us <= write.ack.us
                || !isr.contains(&reign.leader)
        };
        let mut later = self.successors(&write).chain(self.story.reigns.iter().enumerate().skip(write.reign + 1));
        parts.extend(left.map(|run| (later.find(is_suspect).map(|(index, _)| index), with(run))));
        parts
    }

    /// Under `acks: 0`, what became of the producer's next records shows what became of these.
    fn dropper_without_offset(&self, write: &Write) -> Option<usize> {
        let writer = &self.story.reigns[write.reign];
        let was_held =
            self.story.scenes[write.scene..writer.scenes.end].iter().all(|scene| scene.holds_writes_to(writer.leader));
        // A broker that has restarted leads nothing, and turns writes away.
        let restarts = |deed: Deed| matches!(deed.action, Action::Start(nodes) if nodes.contains(&writer.leader));
        if was_held || self.story.deeds_within(writer.us..=write.ack.us).any(restarts) {
            return None;
        }
        let next_among = |records: &Ranges| {
            let next = records.inside(rest_of_producer(write.ack.run.id)).next()?;
            self.story.locate(*self.acks.at_or_after(next.start)?).map(|next| next.reign)
        };
        let (next_read, next_kept) = (next_among(&self.read), next_among(&self.found.kept));
        if [next_read, next_kept].contains(&Some(write.reign)) {
            return None;
        }
        // Had they outlasted an election, the consumer that read on would have met them.
        let drops = |reign| next_read.is_some() || self.held_below(write, reign) < self.written_below(write);
        let (index, winner) = self.successors(write).find(|&(_, reign)| drops(reign))?;
        let was_damaged = self.story.deeds_within(writer.us..=winner.us).any(|deed| deed.damages(winner.leader));
        (winner.leader != writer.leader || was_damaged).then_some(index)
    }

    fn successors(&self, write: &Write) -> impl Iterator<Item = (usize, &Reign)> {
        self.story.reigns.iter().enumerate().skip(write.reign + 1).filter(|(_, reign)| self.story.was_awake(reign))
    }

    /// The offset from which this reign surely began without the writer's records.
    fn held_below(&self, write: &Write, winner: &Reign) -> u64 {
        let could_copy = |scene: &Scene| {
            let from = |leader| scene.is_running(leader) && scene.can_copy(winner.leader, leader);
            scene.state.isr.contains(&winner.leader)
                || scene.hears_news(winner.leader) && scene.state.leader.is_some_and(from)
        };
        // An unclean winner's log may be long enough, and hold other records.
        if winner.election == Some(Election::Unclean)
            && winner.leader != self.story.reigns[write.reign].leader
            && !self.story.scenes[write.scene..winner.scenes.start].iter().any(could_copy)
        {
            return 0;
        }
        let sampled =
            || self.samples.log_end_within(self.partition, winner.leader, winner.us..self.story.end_of(winner));
        winner.log_end.or_else(|| sampled().into_iter().chain(winner.lowest_acked).min()).unwrap_or(u64::MAX)
    }

    /// An offset below which the records lay, if they were appended at all.
    fn written_below(&self, write: &Write) -> u64 {
        let reign = &self.story.reigns[write.reign];
        let halt = self.story.deeds.iter().find(|deed| deed.us >= write.ack.us && deed.halts(reign.leader));
        let until = halt.map_or(u64::MAX, |deed| deed.us).min(self.story.end_of(reign));
        let sampled = self.samples.log_end_within(self.partition, reign.leader, write.ack.us.saturating_add(1)..until);
        sampled.filter(|_| self.story.scenes[write.scene].is_running(reign.leader)).unwrap_or(u64::MAX)
    }
}
