//! Finds the records behind each of the eight counts, in one partition.
//! A record appears once in each list, however many acks or reads it had. Sentinels never do.

use std::collections::BTreeMap;

use super::{
    ledger::{Ack, FinalRead, Ledger, Seen},
    log::{Id, Log, Run, is_ordered, producer, rest_of_producer, start_of_producer},
    ranges::Ranges,
};
use crate::{expect::Anomaly, history::Reader, node::Node};

#[derive(Default)]
pub struct Anomalies {
    pub lost: Vec<Ack>,
    /// Each copy but the first.
    pub duplicated: Vec<Run>,
    pub reordered: Vec<Run>,
    pub vanished: Vec<Seen>,
    /// With the first consumer that missed them.
    pub skipped: Vec<(u32, Run)>,
    pub misplaced: Vec<Ack>,
    /// With the first reader that met them.
    pub phantom: Vec<(Reader, Run)>,
    /// With the first replica that differs from the final log there, and what one of the two holds.
    pub diverged: Vec<(Node, Run)>,
    /// The records of the final log.
    pub kept: Ranges,
    /// Acked records that are absent, but may lie where an imported read did not look.
    pub unjudged: u64,
}

impl Anomalies {
    /// Without a final read, only phantoms can be found.
    pub fn find(ledger: &Ledger, judge_phantoms: bool) -> Anomalies {
        let mut found = Anomalies::default();
        if judge_phantoms {
            found.phantom = phantom(ledger);
        }
        if let Some(read) = &ledger.final_read {
            found.walk_log(&read.log, &ledger.acked);
            found.check_acks(&ledger.acks, read);
            found.vanished = vanished(ledger, read);
            found.skipped = skipped(ledger, read);
            found.diverged = diverged(read);
        }
        found
    }

    pub fn count(&self, kind: Anomaly) -> u64 {
        match kind {
            Anomaly::Lost => self.lost.iter().map(|ack| ack.run.count).sum(),
            Anomaly::Duplicated => self.duplicated.iter().map(|run| run.count).sum(),
            Anomaly::Reordered => self.reordered.iter().map(|run| run.count).sum(),
            Anomaly::Vanished => self.vanished.iter().map(|seen| seen.run.count).sum(),
            Anomaly::Skipped => self.skipped.iter().map(|(_, run)| run.count).sum(),
            Anomaly::Misplaced => self.misplaced.iter().map(|ack| ack.run.count).sum(),
            Anomaly::Phantom => self.phantom.iter().map(|(_, run)| run.count).sum(),
            Anomaly::Diverged => self.diverged.iter().map(|(_, run)| run.count).sum(),
        }
    }

    fn walk_log(&mut self, log: &Log, acked: &Ranges) {
        // For each producer, the end of the latest acked records met so far.
        let mut latest = BTreeMap::<Option<u32>, Id>::new();
        for run in log.runs().iter().filter(|run| !run.is_sentinel()) {
            for (ids, met_before) in self.kept.split(run.ids()) {
                if met_before {
                    self.duplicated.push(run.part(ids));
                    continue;
                }
                for ids in acked.inside(ids).filter(|ids| is_ordered(ids.start)) {
                    let latest = latest.entry(producer(ids.start)).or_default();
                    if ids.start < *latest {
                        self.reordered.push(run.part(ids));
                    } else {
                        *latest = ids.end;
                    }
                }
            }
            self.kept.insert(run.ids());
        }
    }

    fn check_acks(&mut self, acks: &[Ack], read: &FinalRead) {
        let (mut absent, mut moved) = (Ranges::default(), Ranges::default());
        for ack in acks {
            for ids in self.kept.outside(ack.run.ids()).flat_map(|ids| absent.claim(ids)) {
                let run = ack.run.part(ids);
                let gone = match ack.placed {
                    true => run.within(read.covers.clone()),
                    false => is_surely_gone(&run, &self.kept, read).then_some(run),
                };
                self.unjudged += run.count - gone.map_or(0, |run| run.count);
                self.lost.extend(gone.map(|run| Ack { run, ..*ack }));
            }
            if ack.placed {
                let covered = ack.run.within(read.covers.clone());
                let elsewhere = covered.into_iter().flat_map(|run| read.log.lacking(run));
                let held = elsewhere.flat_map(|run| self.kept.inside(run.ids())).flat_map(|ids| moved.claim(ids));
                self.misplaced.extend(held.map(|ids| Ack { run: ack.run.part(ids), ..*ack }));
            }
        }
    }
}

/// Absent records that have no offset would lie between their producer's earlier and later ones.
fn is_surely_gone(run: &Run, kept: &Ranges, read: &FinalRead) -> bool {
    let holds_any = |ids| is_ordered(run.id) && kept.inside(ids).next().is_some();
    let (earlier, later) = (start_of_producer(run.id), rest_of_producer(run.id));
    (read.covers.start == 0 || holds_any(earlier)) && (read.covers.end == u64::MAX || holds_any(later))
}

fn vanished(ledger: &Ledger, read: &FinalRead) -> Vec<Seen> {
    let (mut found, mut counted) = (Vec::new(), Ranges::default());
    for seen in ledger.consumers.values().flatten().filter(|seen| !seen.run.is_sentinel()) {
        for gone in seen.run.within(read.covers.clone()).into_iter().flat_map(|run| read.log.lacking(run)) {
            found.extend(counted.claim(gone.ids()).into_iter().map(|ids| Seen { run: gone.part(ids), ..*seen }));
        }
    }
    found
}

fn skipped(ledger: &Ledger, read: &FinalRead) -> Vec<(u32, Run)> {
    let (mut found, mut counted) = (Vec::new(), Ranges::default());
    for (&consumer, reads) in &ledger.consumers {
        let runs = || reads.iter().map(|seen| seen.run);
        let saw: Ranges = runs().map(|run| run.ids()).collect();
        // Reading far into a log that was then cut says nothing of the records that replaced it.
        let reached = runs().flat_map(|run| read.log.matching(run)).map(|run| run.end()).max().unwrap_or(0);
        // Our own consumers start at 0. Those of imported logs start wherever their group was.
        let began = if read.leader.is_some() { 0 } else { runs().map(|run| run.offset).min().unwrap_or(0) };
        for run in read.log.within(began..reached).filter(|run| !run.is_sentinel()) {
            let missed = saw.outside(run.ids()).flat_map(|ids| counted.claim(ids));
            found.extend(missed.map(|ids| (consumer, run.part(ids))));
        }
    }
    found
}

fn phantom(ledger: &Ledger) -> Vec<(Reader, Run)> {
    let mut genuine: Ranges = ledger.sent.iter().flat_map(|ids| ledger.failed.outside(ids)).collect();
    let mut found = Vec::new();
    let mut check = |reader, run: &Run| {
        if !run.is_sentinel() && genuine.outside(run.ids()).next().is_some() {
            found.extend(genuine.claim(run.ids()).into_iter().map(|ids| (reader, run.part(ids))));
        }
    };
    if let Some(read) = &ledger.final_read {
        read.log.runs().iter().for_each(|run| check(read.leader.map_or(Reader::Log, Reader::Replica), run));
        for (node, log) in &read.followers {
            log.runs().iter().for_each(|run| check(Reader::Replica(*node), run));
        }
    }
    for (&consumer, reads) in &ledger.consumers {
        reads.iter().for_each(|seen| check(Reader::Consumer(consumer), &seen.run));
    }
    found
}

fn diverged(read: &FinalRead) -> Vec<(Node, Run)> {
    let (mut found, mut counted) = (Vec::new(), Ranges::default());
    for (node, copy) in read.followers.iter().filter(|(_, copy)| copy.runs() != read.log.runs()) {
        let extra = copy.runs().iter().flat_map(|&run| read.log.lacking(run));
        let missing = read.log.runs().iter().flat_map(|&run| copy.lacking(run));
        for run in extra.chain(missing) {
            let new = counted.claim(run.offsets()).into_iter();
            found.extend(new.filter_map(|at| run.within(at.start as u64..at.end as u64)).map(|run| (*node, run)));
        }
    }
    found
}
