//! Finds the election that dropped a record: the first, after its write, whose winner did not hold it.

use super::story::{Scene, Story};
use crate::{
    audit::{ledger::Ack, timeline::Samples},
    history::Election,
};

/// A client can hear from a new leader this long before the history hears of its election.
const NEWS_DELAY_US: u64 = 250_000;

/// Records that a leader took and that are no longer where it put them.
#[derive(Clone, Copy)]
pub struct Write {
    pub ack: Ack,
    /// The index of that leader's reign.
    pub reign: usize,
    /// The index of the scene in which it took them, or of its last, if it was deposed by then.
    pub scene: usize,
}

pub struct Blame<'a> {
    story: &'a Story<'a>,
    samples: &'a Samples,
    partition: u32,
    /// For each reign, an offset that its log had not passed when it began.
    began_by: Vec<u64>,
}

impl<'a> Blame<'a> {
    pub fn new(story: &'a Story<'a>, samples: &'a Samples, partition: u32, acks: &[Ack]) -> Blame<'a> {
        let mut blame = Blame { story, samples, partition, began_by: Vec::new() };
        let sampled = |leader, us| samples.log_end_within(partition, leader, us..u64::MAX).unwrap_or(u64::MAX);
        let mut began_by: Vec<_> = story.reigns.iter().map(|reign| sampled(reign.leader, reign.us)).collect();
        if story.reigns.iter().skip(1).any(|reign| reign.log_end.is_none()) {
            for write in acks.iter().filter(|ack| ack.placed).filter_map(|ack| blame.locate(*ack)) {
                began_by[write.reign] = began_by[write.reign].min(write.ack.run.offset);
            }
        }
        blame.began_by =
            story.reigns.iter().zip(began_by).map(|(reign, bound)| reign.log_end.unwrap_or(bound)).collect();
        blame
    }

    pub fn locate(&self, ack: Ack) -> Option<Write> {
        let reigns = &self.story.reigns;
        let begun = reigns.partition_point(|reign| reign.us <= ack.us);
        let took_it = |&index: &usize| {
            let reign = &reigns[index];
            ack.broker.is_none_or(|broker| broker == reign.leader) && ack.epoch.is_none_or(|epoch| epoch >= reign.epoch)
        };
        let soon = (begun..reigns.len()).take_while(|&index| reigns[index].us - ack.us <= NEWS_DELAY_US);
        let current = begun.checked_sub(1);
        let reign = current.into_iter().chain(soon).chain((0..begun).rev()).find(took_it)?;
        let scenes = &reigns[reign].scenes;
        Some(Write { ack, reign, scene: self.story.scene_at(ack.us).clamp(scenes.start, scenes.end - 1) })
    }

    /// Splits the write by the reign that dropped each part, if the events show one.
    pub fn divide(&self, write: Write) -> Vec<(Option<usize>, Write)> {
        let (mut parts, mut left) = (Vec::new(), Some(write.ack.run));
        let with = |run| Write { ack: Ack { run, ..write.ack }, ..write };
        let later = || {
            let indexes = write.reign + 1..self.story.reigns.len();
            indexes.filter(|&index| self.story.was_awake(&self.story.reigns[index]))
        };
        for index in later() {
            let Some(run) = left else { break };
            let began_by = if self.never_copied(&write, index) { 0 } else { self.began_by[index] };
            if write.ack.placed {
                parts.extend(run.within(began_by..u64::MAX).map(|run| (Some(index), with(run))));
                left = run.within(0..began_by);
            } else if self.written_by(&write) > began_by {
                parts.extend(left.take().map(|run| (Some(index), with(run))));
            }
        }
        // Where a leader did not say how long its log was, the bound on it may have been too high.
        let unmeasured = later().find(|&index| self.story.reigns[index].log_end.is_none());
        parts.extend(left.map(|run| (unmeasured, with(run))));
        parts
    }

    /// An unclean winner's log may be long enough, and hold other records.
    fn never_copied(&self, write: &Write, index: usize) -> bool {
        let (writer, winner) = (self.story.reigns[write.reign].leader, &self.story.reigns[index]);
        let scenes = &self.story.scenes[write.scene..winner.scenes.start];
        let could_copy = |scene: &Scene| {
            let from = |leader| scene.is_running(leader) && scene.can_copy(winner.leader, leader);
            scene.state.isr.contains(&winner.leader) || scene.state.leader.is_some_and(from)
        };
        winner.election == Some(Election::Unclean) && winner.leader != writer && !scenes.iter().any(could_copy)
    }

    /// An offset below which the records lay, if they were appended at all.
    fn written_by(&self, write: &Write) -> u64 {
        let reign = &self.story.reigns[write.reign];
        let until = self.story.deeds.iter().find(|deed| deed.us >= write.ack.us && deed.halts(reign.leader));
        let until = until.map_or(u64::MAX, |deed| deed.us).min(self.story.end_of(reign));
        let is_serving = self.story.scenes[write.scene].is_running(reign.leader);
        let sampled = self.samples.log_end_within(self.partition, reign.leader, write.ack.us.saturating_add(1)..until);
        sampled.filter(|_| is_serving).unwrap_or(u64::MAX)
    }
}
