//! Explains what the logs hold and should not: extra copies, records out of turn, phantoms, and
//! replicas that differ.

use std::collections::BTreeMap;

use super::{Case, Draft, phrases, story::Deed};
use crate::{
    audit::{
        ledger::Ack,
        log::{Run, producer, start_of_producer},
    },
    expect::Anomaly,
    history::Reader,
    node::Node,
};

impl<'a> Case<'a> {
    /// Duplicates or reordered records, by the fault after which they were acked.
    pub(super) fn retried(&self, kind: Anomaly, runs: &[Run]) -> Vec<Draft> {
        let mut groups = BTreeMap::<_, (Option<Deed>, Vec<_>)>::new();
        for &run in runs {
            // A record that was never acked was appended at about the time of the next that was.
            let fault = self.acks.at_or_after(run.id).and_then(|ack| self.interruption(ack.us));
            groups.entry(fault.map(|deed| deed.step)).or_insert((fault, Vec::new())).1.push(run);
        }
        let drafts = groups.into_values().map(|(fault, runs)| {
            let mut draft = Draft::new(kind, runs.iter().map(|&run| (run, true)));
            let parts = runs.iter().flat_map(|run| self.acks.split(run.ids()));
            let acks: Vec<_> = parts.filter_map(|(ids, ack)| Some(Ack { run: ack?.run.part(ids), ..*ack? })).collect();
            draft.acked_us = acks.iter().map(|ack| ack.us).min().zip(acks.iter().map(|ack| ack.us).max());
            if kind == Anomaly::Reordered {
                draft.sentences.push("They follow records that the same producer sent later.".into());
            }
            let writes: Vec<_> = acks.into_iter().filter_map(|ack| self.story.locate(ack)).collect();
            draft.broker = writes.last().map(|write| self.story.reigns[write.reign].leader);
            let acked = writes.iter().map(|write| write.ack.run.count).sum();
            let which = if acked == draft.count { "them".into() } else { phrases::share(acked, draft.count) };
            draft.sentences.extend(self.acked_by(&writes, &which));
            draft.sentences.extend(fault.map(|deed| format!("Earlier, {}.", phrases::deed(&deed))));
            draft.step = fault.and_then(|deed| deed.step);
            if self.header.external_producer && kind == Anomaly::Duplicated {
                draft.sentences.push("A retry without idempotence does this, as does sending a value twice.".into());
            }
            let is_idempotent = self.adviser.value("enable.idempotence") == "true";
            let follows_a_timeout = |run: &Run| self.ledger.unknown.inside(start_of_producer(run.id)).next().is_some();
            if is_idempotent && runs.iter().all(follows_a_timeout) && !self.header.external_producer {
                draft.cause = "retry";
                draft.sentences.push(
                    "Idempotence was on, but the producer had given up on earlier sends. It then begins a new epoch, \
                     in which the leader cannot recognise a retry."
                        .into(),
                );
                draft.advice.sentence =
                    "A `delivery.timeout.ms` that outlasts the outage keeps it from giving up.".into();
            } else if is_idempotent && !self.header.external_producer {
                draft.sentences.push("Idempotence was on.".into());
            } else if fault.is_some() && !is_idempotent {
                draft.cause = "retry";
                draft.advice =
                    if kind == Anomaly::Duplicated { self.adviser.duplicated() } else { self.adviser.reordered() };
            }
            draft
        });
        drafts.collect()
    }

    /// The last fault that could have left a request without its answer, or else the last of any kind.
    fn interruption(&self, until: u64) -> Option<Deed<'a>> {
        let hits_leader = |deed: &Deed| {
            let leader = self
                .story
                .scenes
                .get(self.story.scene_at(deed.us.saturating_sub(1)))
                .and_then(|scene| scene.state.leader);
            leader.is_some_and(|leader| deed.touches(leader))
        };
        self.story.deeds_within(0..=until).find(hits_leader).or_else(|| self.story.last_fault(until))
    }

    pub(super) fn phantoms(&self) -> Vec<Draft> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for &(reader, run) in &self.found.phantom {
            for (ids, had_failed) in self.ledger.failed.split(run.ids()) {
                let nature = match producer(run.id) {
                    None => ("changed-bytes", "the bytes are not those of any record sent to this partition"),
                    Some(_) if had_failed => {
                        ("failed-send", "the client had reported that the send failed for certain")
                    }
                    Some(_) => ("never-sent", "no producer sent them"),
                };
                groups.entry((nature, reader)).or_default().push((run.part(ids), true));
            }
        }
        let drafts = groups.into_iter().map(|(((cause, why), reader), runs)| {
            let mut draft = Draft::new(Anomaly::Phantom, runs);
            let who = match reader {
                Reader::Consumer(consumer) => format!("Consumer {consumer} read"),
                Reader::Replica(broker) => format!("The final read of {} returned", draft.broker.insert(broker)),
                Reader::Log => "The final read returned".into(),
            };
            draft.sentences.push(format!("{who} them, but {why}."));
            let damage = |broker| self.story.deeds_within(0..=u64::MAX).find(|deed| deed.damages(broker));
            if let Some(deed) = draft.broker.and_then(damage).filter(|_| cause == "changed-bytes") {
                draft.sentences.push(format!("Earlier, {}.", phrases::deed(&deed)));
                draft.step = deed.step;
            }
            draft.sentences.push("The events do not show how the broker came to serve them.".into());
            draft.cause = cause;
            draft
        });
        drafts.collect()
    }

    pub(super) fn diverged(&self) -> Vec<Draft> {
        let mut groups = BTreeMap::<Node, Vec<_>>::new();
        self.found.diverged.iter().for_each(|&(broker, run)| groups.entry(broker).or_default().push((run, true)));
        let leader = self.ledger.final_read.as_ref().and_then(|read| read.leader);
        let drafts = groups.into_iter().filter_map(|(broker, runs)| {
            let mut draft = Draft::new(Anomaly::Diverged, runs);
            draft.broker = Some(broker);
            draft.sentences.push(format!("There the log of {broker} differs from that of the leader, {}.", leader?));
            // The last election whose winner began to write at or below that offset.
            let lowest = draft.offsets.iter().next()?.start as u64;
            let parting = self
                .story
                .reigns
                .iter()
                .skip(1)
                .rfind(|reign| reign.leader != broker && reign.log_end.is_some_and(|end| end <= lowest));
            if let Some((reign, fault)) = parting.and_then(|reign| Some((reign, self.story.last_fault(reign.us)?))) {
                let (winner, epoch, end) = (reign.leader, reign.epoch, reign.log_end?);
                let after = phrases::deed(&fault);
                draft.sentences.push(format!(
                    "After {after}, {winner} was elected for epoch {epoch} with a log that ended at {end}."
                ));
                draft.step = fault.step;
            }
            draft.advice = self.adviser.diverged();
            if draft.advice.changes.is_some() {
                draft.sentences.push("Truncating to the high watermark never compares the records below it.".into());
                draft.cause = "truncation";
            }
            Some(draft)
        });
        drafts.collect()
    }
}
