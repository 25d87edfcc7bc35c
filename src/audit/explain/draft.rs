//! A finding in the making, and how it is put into its final, bounded form.

use std::{cmp::Reverse, ops::Range};

use super::{advice::Advice, phrases};
use crate::{
    audit::{
        Finding, Share,
        log::{Run, producer, span},
        ranges::Ranges,
        timing::millis,
        words::{count_of, list, number},
    },
    expect::Anomaly,
    history::{Span, verifiable::Legend},
    node::Node,
};

const UNEXPLAINED: &str = "unexplained";
/// Past this many, spans of records and ranges of offsets are joined across their smallest gaps.
const MAX_LISTED: usize = 16;
/// The sentences are written for several records, and mended where there is one.
const SINGULARS: [(&str, &str); 10] = [
    ("The acks for", "The ack for"),
    ("all of them", "it"),
    (" them ", " it "),
    (" them,", " it,"),
    (" them.", " it."),
    ("They counted", "It counted"),
    ("They follow", "It follows"),
    ("they were", "it was"),
    ("they would", "it would"),
    ("these writes", "this write"),
];

pub struct Draft {
    pub kind: Anomaly,
    pub count: u64,
    pub ids: Ranges,
    pub offsets: Ranges,
    /// How many of the records have no known offset.
    unplaced: u64,
    pub cause: &'static str,
    pub broker: Option<Node>,
    pub step: Option<u32>,
    pub acked_us: Option<(u64, u64)>,
    pub acked_by: Vec<Share>,
    /// What happened.
    pub sentences: Vec<String>,
    pub advice: Advice,
}

impl Draft {
    /// Each run comes with whether its offset is known.
    pub fn new(kind: Anomaly, runs: impl IntoIterator<Item = (Run, bool)>) -> Draft {
        let (mut count, mut ids, mut offsets) = (0, Ranges::default(), Ranges::default());
        let mut unplaced = 0;
        for (run, placed) in runs {
            count += run.count;
            ids.insert(run.ids());
            if placed {
                offsets.insert(run.offsets());
            } else {
                unplaced += run.count;
            }
        }
        let (broker, step, acked_us, acked_by, sentences, advice) = Default::default();
        let cause = UNEXPLAINED;
        Draft { kind, count, ids, offsets, unplaced, cause, broker, step, acked_us, acked_by, sentences, advice }
    }

    /// One draft for many with the same cause and advice, which tells the story of the largest.
    pub fn fold(mut drafts: Vec<Draft>) -> Option<Draft> {
        let times = drafts.len();
        drafts.sort_by_key(|draft| draft.count);
        let mut whole = drafts.pop()?;
        let largest = count_of(whole.count, "record");
        whole
            .sentences
            .insert(0, format!("This happened {times} times, and what follows is the worst, with {largest}."));
        for draft in drafts {
            whole.count += draft.count;
            whole.unplaced += draft.unplaced;
            whole.acked_by.extend(draft.acked_by);
            draft.ids.iter().for_each(|ids| whole.ids.insert(ids));
            draft.offsets.iter().for_each(|offsets| whole.offsets.insert(offsets));
            whole.acked_us =
                whole.acked_us.into_iter().chain(draft.acked_us).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        }
        Some(whole)
    }

    pub fn finish(mut self, partition: u32, legend: Option<&Legend>) -> Finding {
        let offsets: Vec<_> = coarsen(self.offsets.iter()).map(|at| (at.start as u64, at.end as u64 - 1)).collect();
        let sent = self.ids.iter().filter(|ids| producer(ids.start).is_some_and(|producer| producer != Span::SENTINEL));
        let records = coarsen(sent).filter_map(|ids| span(partition, &ids));
        let records: Vec<_> =
            records.map(|records| legend.map_or(records, |legend| legend.original(&records))).collect();
        let (partition, topic) = legend.map_or((partition, None), |legend| legend.place(partition));

        let mut place =
            vec![format!("partition {partition}{}", topic.map(|topic| format!(" of {topic:?}")).unwrap_or_default())];
        if !offsets.is_empty() {
            place.push(phrases::numbered("offset", &offsets));
            place.extend((self.unplaced > 0).then(|| format!("and {} with no known offset", number(self.unplaced))));
        }
        if legend.is_some() || offsets.is_empty() {
            place.extend(name_records(&records, legend));
        }
        if self.cause == UNEXPLAINED {
            let source = if legend.is_some() { "Clients' logs do" } else { "The events do" };
            self.sentences.push(format!("{source} not show the cause."));
        } else if self.advice.sentence.is_empty() && self.kind != Anomaly::Phantom {
            self.sentences
                .push("These settings should have prevented that, and the events do not show why they did not.".into());
        }
        self.sentences.extend(Some(self.advice.sentence).filter(|sentence| !sentence.is_empty()));
        let mut story = self.sentences.join(" ");
        if self.count == 1 {
            story = SINGULARS.iter().fold(story, |story, (plural, singular)| story.replace(plural, singular));
        }
        self.acked_by.sort_by_key(|share| Reverse(share.count));
        self.acked_by.truncate(MAX_LISTED);
        Finding {
            kind: self.kind,
            count: self.count,
            partition,
            records,
            offsets,
            cause: self.cause.into(),
            broker: self.broker,
            step: self.step,
            acked_ms: self.acked_us.map(|(first, last)| (millis(first), millis(last))),
            acked_by: self.acked_by,
            advice: self.advice.changes,
            explanation: format!("{}: {}. {story}", headline(self.kind, self.count), place.join(", ")),
        }
    }
}

fn headline(kind: Anomaly, count: u64) -> String {
    let noun = match kind {
        Anomaly::Lost | Anomaly::Reordered | Anomaly::Misplaced => "acked write",
        Anomaly::Duplicated | Anomaly::Vanished | Anomaly::Skipped => "record",
        Anomaly::Phantom => return count_of(count, "phantom record"),
        Anomaly::Diverged => "offset",
    };
    let after = if kind == Anomaly::Vanished { " after being read" } else { "" };
    format!("{} {kind}{after}", count_of(count, noun))
}

/// From the first to the last record of each of the first few producers.
fn name_records(records: &[Span], legend: Option<&Legend>) -> Option<String> {
    let name = |spans: &[Span]| {
        let (producer, first) = (spans[0].producer, spans[0].first);
        let last = spans.iter().map(|span| span.end() - 1).max().unwrap_or(first);
        let value = |sequence| {
            legend.map(|legend| format!("{:?}", legend.value(producer, sequence).chars().take(40).collect::<String>()))
        };
        match value(first).zip(value(last)) {
            Some((value, _)) if first == last => format!("value {value}"),
            Some((first, last)) => format!("values from {first} to {last}"),
            None => format!(
                "{} of producer {producer}",
                phrases::numbered("record", &spans.iter().map(|span| (span.first, span.end() - 1)).collect::<Vec<_>>())
            ),
        }
    };
    let names: Vec<_> = records.chunk_by(|a, b| a.producer == b.producer).map(name).collect();
    (!names.is_empty()).then(|| list(&names))
}

/// Ranges in order, joined until few are left. Those of two producers are never joined.
fn coarsen(ranges: impl Iterator<Item = Range<u128>>) -> impl Iterator<Item = Range<u128>> {
    let mut ranges: Vec<_> = ranges.collect();
    let mut gaps: Vec<_> = ranges.array_windows().map(|[a, b]| b.start - a.end).collect();
    gaps.sort_unstable();
    let widest_joined = ranges.len().checked_sub(MAX_LISTED + 1).map_or(0, |index| gaps[index]);
    ranges.dedup_by(|next, last| {
        let joins = next.start - last.end <= widest_joined && producer(next.start) == producer(last.start);
        if joins {
            last.end = next.end;
        }
        joins
    });
    ranges.into_iter()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_without_an_offset_add_up_over_folded_drafts() {
        let draft = |id| {
            let (placed, unplaced) = (Run { id, offset: 0, count: 2 }, Run { id: id + 2, offset: 0, count: 3 });
            Draft::new(Anomaly::Lost, [(placed, true), (unplaced, false)])
        };
        let told = Draft::fold(vec![draft(0), draft(10)]).unwrap().finish(0, None).explanation;
        assert!(
            told.starts_with("10 acked writes lost: partition 0, offsets 0-1, and 6 with no known offset."),
            "{told}"
        );
    }

    #[test]
    fn only_the_narrowest_gap_closes_to_make_room_for_one_more_range() {
        let ranges = (0..16).map(|index| index * 100..index * 100 + 10).chain(std::iter::once(1515..1520));
        let joined: Vec<_> = coarsen(ranges).collect();
        assert_eq!((joined.len(), joined.last()), (16, Some(&(1500..1520))));
    }
}
