//! Groups anomalies by their cause, and tells each group's story with the change that prevents it.
//! An explanation states only what the events show, and says so where they show no cause.

mod advice;
mod blame;
mod draft;
mod dropped;
mod episode;
mod intruders;
mod phrases;
mod story;

use std::ops::Range;

use strum::IntoEnumIterator;

use self::{advice::Adviser, draft::Draft, story::Story};
use super::{
    Finding,
    anomalies::Anomalies,
    ledger::{Ack, Ledger, Seen},
    log::{Id, producer},
    ranges::Ranges,
    timeline::Samples,
};
use crate::{
    expect::Anomaly,
    history::{Entry, Header, verifiable::Legend},
};

/// More findings than this with one kind, partition, cause and advice become one.
const MAX_ALIKE: usize = 3;

/// What a history holds besides its records.
pub struct Evidence<'a> {
    pub header: &'a Header,
    pub story: &'a [Entry],
    pub samples: &'a Samples,
    pub legend: Option<&'a Legend>,
}

impl Evidence<'_> {
    /// By kind, then by partition, then by step.
    pub fn findings(&self, ledgers: &[Ledger], found: &[Anomalies]) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (partition, (ledger, found)) in (0..).zip(ledgers.iter().zip(found)) {
            if Anomaly::iter().any(|kind| found.count(kind) != 0) {
                let drafts = Case::new(self, partition, ledger, found).drafts();
                findings.extend(drafts.into_iter().map(|draft| draft.finish(partition, self.legend)));
            }
        }
        findings.sort_by_key(|finding| (finding.kind, finding.partition, finding.step));
        findings
    }
}

/// One partition in which something went wrong.
struct Case<'a> {
    header: &'a Header,
    adviser: Adviser<'a>,
    samples: &'a Samples,
    partition: u32,
    ledger: &'a Ledger,
    found: &'a Anomalies,
    story: Story<'a>,
    acks: ById<'a, Ack>,
    vanished: ById<'a, Seen>,
    /// What any consumer read.
    read: Ranges,
}

impl<'a> Case<'a> {
    fn new(evidence: &Evidence<'a>, partition: u32, ledger: &'a Ledger, found: &'a Anomalies) -> Case<'a> {
        Case {
            header: evidence.header,
            adviser: Adviser(evidence.header),
            samples: evidence.samples,
            partition,
            ledger,
            found,
            story: Story::of(evidence.story, partition, &ledger.acks),
            acks: ById::new(&ledger.acks, |ack| ack.run.ids()),
            vanished: ById::new(&found.vanished, |seen| seen.run.ids()),
            read: ledger.consumers.values().flatten().map(|seen| seen.run.ids()).collect(),
        }
    }

    fn drafts(&self) -> Vec<Draft> {
        let mut drafts = self.dropped();
        drafts.extend(self.retried(Anomaly::Duplicated, &self.found.duplicated));
        drafts.extend(self.retried(Anomaly::Reordered, &self.found.reordered));
        drafts.extend(self.phantoms());
        drafts.extend(self.diverged());
        let mut alike = indexmap::IndexMap::<_, Vec<_>>::new();
        for draft in drafts {
            let advice = draft.advice.changes.clone().map(|changes| changes.into_iter().collect::<Vec<_>>());
            alike.entry((draft.kind as u8, draft.cause, advice)).or_default().push(draft);
        }
        let few =
            |drafts: Vec<_>| if drafts.len() > MAX_ALIKE { Draft::fold(drafts).into_iter().collect() } else { drafts };
        alike.into_values().flat_map(few).collect()
    }

    /// An ack that has no offset takes one from a consumer that read the record.
    fn placed_by_readers(&self, ack: Ack) -> Vec<Ack> {
        if ack.placed {
            return vec![ack];
        }
        let parts = self.vanished.split(ack.run.ids());
        parts
            .map(|(ids, seen)| Ack {
                run: seen.map_or(ack.run, |seen| seen.run).part(ids),
                placed: seen.is_some(),
                ..ack
            })
            .collect()
    }

    /// Records that were read, with their ack if it was for that copy, and else the time of the read.
    fn as_written(&self, seen: &Seen) -> impl Iterator<Item = Ack> {
        self.acks.split(seen.run.ids()).map(|(ids, ack)| {
            let run = seen.run.part(ids.clone());
            match ack.filter(|ack| !ack.placed || ack.run.part(ids) == run) {
                Some(ack) => Ack { run, placed: true, ..*ack },
                None => Ack { run, placed: true, us: seen.us, broker: None, epoch: None },
            }
        })
    }
}

/// Finds the item that covers a record.
struct ById<'a, T> {
    /// In order, and without overlap.
    items: Vec<&'a T>,
    ids: fn(&T) -> Range<Id>,
}

impl<'a, T> ById<'a, T> {
    fn new(items: &'a [T], ids: fn(&T) -> Range<Id>) -> Self {
        let mut items: Vec<_> = items.iter().collect();
        items.sort_by_key(|item| ids(item).start);
        items.dedup_by(|next, last| ids(next).start < ids(last).end);
        ById { items, ids }
    }

    /// The item with this record, or with the next of its producer's.
    fn at_or_after(&self, id: Id) -> Option<&'a T> {
        let item = self.items.get(self.items.partition_point(|item| (self.ids)(item).end <= id))?;
        (producer((self.ids)(item).start) == producer(id)).then_some(item)
    }

    /// Cuts `ids` at the items' edges, and gives each part with the item that covers it.
    fn split(&self, mut ids: Range<Id>) -> impl Iterator<Item = (Range<Id>, Option<&'a T>)> {
        std::iter::from_fn(move || {
            let (edge, item) = match self.at_or_after(ids.start).map(|item| ((self.ids)(item), item)) {
                Some((covered, item)) if covered.start <= ids.start => (covered.end, Some(item)),
                Some((covered, _)) => (covered.start, None),
                None => (ids.end, None),
            };
            let part = ids.start..edge.min(ids.end);
            ids.start = part.end;
            (!part.is_empty()).then_some((part, item))
        })
    }
}
