//! Explains the records that left the log: the lost, the vanished and the misplaced, and those that
//! a consumer skipped because they took such records' offsets.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Case, Draft,
    episode::Episode,
    phrases::{self, share},
    story::{Deed, NEWS_DELAY_US, Write},
};
use crate::{
    audit::{
        Share,
        ledger::Ack,
        log::Run,
        ranges::{Ranges, length},
        timing::millis,
        words::{capital, list, members},
    },
    expect::Anomaly,
    node::Peer,
};

/// The records of one kind that one election dropped, or that none is known to have.
#[derive(Default)]
struct Group {
    acks: Vec<Ack>,
    /// The same records, where the story shows who took them.
    writes: Vec<Write>,
}

impl Case<'_> {
    pub(super) fn dropped(&self) -> Vec<Draft> {
        let groups = self.groups();
        let mut writes = BTreeMap::<usize, Vec<Write>>::new();
        for ((_, reign), group) in &groups {
            reign.iter().for_each(|&reign| writes.entry(reign).or_default().extend(&group.writes));
        }
        let cuts_blindly = self.adviser.value("log.truncation") == "high-watermark";
        let episodes: BTreeMap<_, _> = writes
            .into_iter()
            .map(|(reign, writes)| (reign, Episode::new(&self.story, reign, writes, cuts_blindly)))
            .collect();
        let mut drafts = Vec::new();
        for ((kind, reign), group) in &groups {
            let mut draft = self.open(*kind, group);
            match reign {
                Some(reign) => self.blame(&mut draft, &episodes[reign]),
                None if *kind == Anomaly::Lost && !group.acks.iter().any(|ack| ack.placed) => {
                    self.unanswered(&mut draft)
                }
                None => {}
            }
            if *kind == Anomaly::Lost {
                draft.sentences.extend(self.late_acks(&group.writes, draft.count));
            }
            draft.sentences.extend(self.fate(*kind, group, reign.is_some()));
            drafts.push(draft);
        }
        drafts.extend(self.skipped(&groups, &episodes));
        drafts
    }

    fn groups(&self) -> BTreeMap<(Anomaly, Option<usize>), Group> {
        // What a consumer read has an offset and a time, even if its ack had none, or never came.
        let read = self.found.vanished.iter().flat_map(|seen| self.as_written(seen));
        let lost = self.found.lost.iter().flat_map(|ack| self.placed_by_readers(*ack)).map(|ack| (Anomaly::Lost, ack));
        let misplaced = self.found.misplaced.iter().map(|ack| (Anomaly::Misplaced, *ack));
        let mut groups = BTreeMap::<_, Group>::new();
        for (kind, ack) in lost.chain(read.map(|ack| (Anomaly::Vanished, ack))).chain(misplaced) {
            let Some(write) = self.story.locate(ack) else {
                groups.entry((kind, None)).or_default().acks.push(ack);
                continue;
            };
            for (reign, part) in self.divide(write) {
                let group = groups.entry((kind, reign)).or_default();
                group.acks.push(part.ack);
                group.writes.push(part);
            }
        }
        groups
    }

    /// The records, and who took them.
    fn open(&self, kind: Anomaly, group: &Group) -> Draft {
        let mut draft = Draft::new(kind, group.acks.iter().map(|ack| (ack.run, ack.placed)));
        draft.broker = group.writes.last().map(|write| self.story.reigns[write.reign].leader);
        draft.broker = draft.broker.or(group.acks[0].broker);
        if kind != Anomaly::Vanished {
            let times = || group.acks.iter().map(|ack| ack.us);
            draft.acked_us = times().min().zip(times().max());
            draft.sentences.extend(self.acked_by(&group.writes, "them"));
        }
        if kind == Anomaly::Lost {
            draft.acked_by = self.shares(&group.writes);
        }
        draft
    }

    fn shares(&self, writes: &[Write]) -> Vec<Share> {
        let mut shares = BTreeMap::new();
        for &Write { ack, reign, .. } in writes {
            let (broker, ms) = (self.story.reigns[reign].leader, millis(ack.us));
            let share = shares.entry(reign).or_insert(Share { broker, count: 0, acked_ms: (ms, ms) });
            share.count += ack.run.count;
            share.acked_ms = (share.acked_ms.0.min(ms), share.acked_ms.1.max(ms));
        }
        shares.into_values().collect()
    }

    /// `b1 acked them in epoch 0 while the ISR was [b1].`
    pub(super) fn acked_by(&self, writes: &[Write], which: &str) -> Option<String> {
        let brokers = self.leaders(writes);
        let epochs: BTreeSet<_> = writes.iter().map(|write| u64::from(self.story.epoch_of(write))).collect();
        let epochs = phrases::numbered("epoch", &epochs.into_iter().map(|epoch| (epoch, epoch)).collect::<Vec<_>>());
        let isr = |write: &Write| &self.story.scenes[write.scene].state.isr;
        let (first, last) =
            (isr(writes.iter().min_by_key(|write| write.scene)?), isr(writes.iter().max_by_key(|write| write.scene)?));
        let isr = match (members(first), members(last)) {
            (first, last) if first != last => format!("while the ISR went from {first} to {last}"),
            (only, _) if writes.iter().all(|write| isr(write) == first) => {
                format!("while the ISR was {only}")
            }
            (_, last) => format!("the last of them while the ISR was {last}"),
        };
        Some(match self.adviser.value("acks") {
            "0" if !self.header.external_producer => {
                format!("They counted as acked once sent to {brokers}, in {epochs}, {isr}.")
            }
            _ => format!("{brokers} acked {which} in {epochs}, {isr}."),
        })
    }

    fn blame(&self, draft: &mut Draft, episode: &Episode) {
        draft.sentences.push(episode.tell());
        draft.broker.get_or_insert(episode.writer.leader);
        (draft.cause, draft.step, draft.advice) = (episode.cause(), episode.step(), self.adviser.dropped(episode));
    }

    /// `The acks for 12 of them came after b1 had been deposed.`
    fn late_acks(&self, writes: &[Write], total: u64) -> Option<String> {
        let late: Vec<_> = writes.iter().filter(|write| self.story.is_after_its_reign(write)).copied().collect();
        let (count, deposed) = (late.iter().map(|write| write.ack.run.count).sum(), self.leaders(&late));
        (count != 0).then(|| format!("The acks for {} came after {deposed} had been deposed.", share(count, total)))
    }

    fn leaders(&self, writes: &[Write]) -> String {
        let leaders: BTreeSet<_> = writes.iter().map(|write| self.story.reigns[write.reign].leader).collect();
        list(&Vec::from_iter(leaders))
    }

    /// Under `acks: 0` a record counts as acked once it is written to a socket, whatever is at the other end.
    fn unanswered(&self, draft: &mut Draft) {
        let Some((broker, (first_us, last_us))) = draft.broker.zip(draft.acked_us) else { return };
        let hits = |deed: &Deed| deed.halts(broker) || deed.disturbs(Peer::Clients, Peer::Node(broker));
        // A fault that is over by then counts only if none follows soon.
        let scene = self.story.scenes.get(self.story.scene_at(first_us));
        let is_over = scene.is_some_and(|scene| scene.is_running(broker) && !scene.holds_writes_to(broker));
        let soon = first_us..=last_us.saturating_add(NEWS_DELAY_US);
        let next = self.story.deeds_within(soon).filter(hits).last().filter(|_| is_over);
        let fault = next.or_else(|| self.story.deeds_within(0..=first_us).find(hits));
        draft.sentences.extend(fault.map(|deed| format!("{}.", capital(&phrases::deed(&deed)))));
        draft.sentences.push("Nothing shows that they were ever appended.".into());
        (draft.cause, draft.advice) = ("unanswered", self.adviser.unanswered());
        draft.step = fault.or_else(|| self.story.last_fault(last_us)).and_then(|deed| deed.step);
    }

    /// What became of the records, and of their offsets.
    fn fate(&self, kind: Anomaly, group: &Group, is_explained: bool) -> Vec<String> {
        let total = group.acks.iter().map(|ack| ack.run.count).sum();
        let among =
            |set: &Ranges| group.acks.iter().flat_map(|ack| set.inside(ack.run.ids())).map(|ids| length(&ids)).sum();
        let mut sentences = Vec::new();
        let lowest = group.acks.iter().filter(|ack| ack.placed).map(|ack| ack.run.offset).min();
        if let Some((lowest, read)) = lowest.zip(self.ledger.final_read.as_ref()).filter(|_| !is_explained) {
            let end = read.log.runs().last().map_or(0, Run::end);
            sentences.push(match read.log.within(lowest..lowest + 1).next() {
                Some(_) => format!("The final log holds another record at {lowest}."),
                None if end <= lowest => format!("The final log ends at {end}."),
                None => format!("The final log holds nothing at {lowest}."),
            });
        }
        match (kind, if kind == Anomaly::Lost { among(&self.read) } else { among(&self.found.kept) }) {
            (Anomaly::Lost, 0) if self.ledger.consumers.is_empty() => {}
            (Anomaly::Lost, 0) => sentences.push("No consumer had read them.".into()),
            (Anomaly::Lost, read) => sentences.push(format!("A consumer had read {}.", share(read, total))),
            (_, 0) => {}
            (_, kept) => sentences.push(format!("The final log holds {} at other offsets.", share(kept, total))),
        }
        sentences
    }

    fn skipped(
        &self,
        groups: &BTreeMap<(Anomaly, Option<usize>), Group>,
        episodes: &BTreeMap<usize, Episode>,
    ) -> Vec<Draft> {
        let reread = groups.iter().filter(|((kind, _), _)| *kind == Anomaly::Vanished);
        let reread: Vec<(usize, Ranges)> = reread
            .filter_map(|((_, reign), group)| {
                Some(((*reign)?, group.acks.iter().map(|ack| ack.run.offsets()).collect()))
            })
            .collect();
        let mut by_reign = BTreeMap::<_, Vec<_>>::new();
        for &(consumer, run) in &self.found.skipped {
            let reign = reread.iter().rfind(|(_, offsets)| offsets.inside(run.offsets()).next().is_some());
            by_reign.entry(reign.map(|(reign, _)| *reign)).or_default().push((consumer, run));
        }
        let drafts = by_reign.into_iter().map(|(reign, runs)| {
            let mut draft = Draft::new(Anomaly::Skipped, runs.iter().map(|&(_, run)| (run, true)));
            let who = if self.header.brokers == 0 { "The consumers".into() } else { format!("Consumer {}", runs[0].0) };
            match reign {
                Some(reign) => {
                    draft.sentences.push(format!(
                        "{who} had read other records at those offsets, and did not go back once they were dropped."
                    ));
                    self.blame(&mut draft, &episodes[&reign]);
                }
                None => draft.sentences.push(format!("{who} read on past them.")),
            }
            draft
        });
        drafts.collect()
    }
}
