//! What each node did over a run, for one partition, in a form that is ready to draw.
//! Its size is bounded, however long the run.

use std::{collections::BTreeMap, ops::Range};

use serde::{Deserialize, Serialize};

use super::timing::millis;
use crate::{
    history::{Entry, Event, Process, View},
    node::Node,
};

const MAX_SEGMENTS: usize = 200;
const MAX_STEPS: usize = 200;
/// A lane's samples are sorted into this many slices of time, and two are kept from each.
const SLICES: u64 = 40;

/// Times are milliseconds since the cluster was launched, as in [`Finding::acked_ms`](super::Finding::acked_ms).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    /// That of the first finding, or else 0.
    pub partition: u32,
    /// When the first step began.
    pub from_ms: f64,
    pub to_ms: f64,
    /// When the steps were over.
    pub ending_ms: Option<f64>,
    /// One for each replica, by broker.
    pub lanes: Vec<Lane>,
    pub steps: Vec<Mark>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lane {
    pub broker: Node,
    /// Each lasts until the next, and the last until `to_ms`.
    pub segments: Vec<Segment>,
    pub samples: Vec<Sample>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Segment {
    pub from_ms: f64,
    pub state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "kebab-case")]
pub enum State {
    Leader,
    InSync,
    Out,
    Frozen,
    Down,
}

/// Milliseconds, log end offset, high watermark.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample(pub f64, pub u64, pub u64);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub ms: f64,
    pub number: u32,
    pub text: String,
    /// It did something to the cluster, unlike a `wait`, `sleep` or `let`.
    pub acts: bool,
}

/// Every replica's samples, by partition and broker.
#[derive(Default)]
pub(super) struct Samples(BTreeMap<(u32, Node), Vec<Sample>>);

impl Samples {
    pub fn add(&mut self, partition: u32, broker: Node, us: u64, log_end: u64, high_watermark: u64) {
        self.0.entry((partition, broker)).or_default().push(Sample(millis(us), log_end, high_watermark));
    }

    /// From the first sample at one of these times.
    pub fn log_end_within(&self, partition: u32, broker: Node, us: Range<u64>) -> Option<u64> {
        let samples = self.0.get(&(partition, broker))?;
        let first = samples.get(samples.partition_point(|sample| sample.0 < millis(us.start)))?;
        (first.0 < millis(us.end)).then_some(first.1)
    }
}

impl Timeline {
    pub(super) fn draw(story: &[Entry], samples: &Samples, partition: u32, end_us: u64) -> Timeline {
        let first_step = story.iter().find(|entry| matches!(entry.event, Event::Step { .. }));
        let from_us = first_step.map_or(0, |entry| entry.us);
        let mut line = Timeline { partition, from_ms: millis(from_us), to_ms: millis(end_us), ..Timeline::default() };
        let (mut view, mut lanes) = (View::default(), BTreeMap::<Node, Vec<Segment>>::new());
        for Entry { us, event } in story {
            let ms = millis(from_us.max(*us));
            match event {
                Event::Step { number, text } => {
                    line.steps.push(Mark { ms, number: *number, text: text.clone(), acts: false });
                }
                Event::Ending => line.ending_ms = Some(ms),
                Event::Action(_) if line.ending_ms.is_none() => {
                    line.steps.last_mut().into_iter().for_each(|step| step.acts = true);
                }
                _ => {}
            }
            view.apply(event);
            for (broker, state) in states(&view, partition) {
                let segments = lanes.entry(broker).or_default();
                segments.pop_if(|last| last.from_ms == ms);
                if segments.last().is_none_or(|last| last.state != state) {
                    segments.push(Segment { from_ms: ms, state });
                }
            }
        }
        if line.steps.len() > MAX_STEPS {
            line.steps.retain(|step| step.acts);
        }
        line.steps = evenly(line.steps, MAX_STEPS);
        for (broker, segments) in lanes {
            let samples = line.thin(samples.0.get(&(partition, broker)).map_or(&[], Vec::as_slice));
            line.lanes.push(Lane { broker, segments: line.coarsen(segments), samples });
        }
        line
    }

    /// Which of `slices` equal slices of the run holds this moment.
    fn slice(&self, ms: f64, slices: u64) -> u64 {
        (((ms - self.from_ms) / (self.to_ms - self.from_ms) * slices as f64) as u64).min(slices - 1)
    }

    /// Keeps the lowest and highest log end of each slice, so that a truncation still shows.
    fn thin(&self, samples: &[Sample]) -> Vec<Sample> {
        let shown = &samples[samples.partition_point(|sample| sample.0 < self.from_ms)..];
        let mut kept = Vec::new();
        for slice in shown.chunk_by(|a, b| self.slice(a.0, SLICES) == self.slice(b.0, SLICES)) {
            let extremes = [slice.iter().min_by_key(|sample| sample.1), slice.iter().max_by_key(|sample| sample.1)];
            kept.extend(extremes.into_iter().flatten());
        }
        kept.sort_by(|a: &Sample, b| a.0.total_cmp(&b.0));
        kept.dedup();
        kept
    }

    /// In a crowded lane, each slice shows the state in which it ended.
    fn coarsen(&self, segments: Vec<Segment>) -> Vec<Segment> {
        if segments.len() <= MAX_SEGMENTS {
            return segments;
        }
        let slice = |segment: &Segment| self.slice(segment.from_ms, MAX_SEGMENTS as u64);
        let crowds = segments.chunk_by(|a, b| slice(a) == slice(b));
        crowds.map(|crowd| Segment { state: crowd[crowd.len() - 1].state, ..crowd[0] }).collect()
    }
}

fn states(view: &View, partition: u32) -> impl Iterator<Item = (Node, State)> {
    view.partitions.get(partition as usize).into_iter().flat_map(move |now| {
        now.replicas.iter().map(move |&broker| {
            let state = match view.node(broker).process {
                Process::Down => State::Down,
                Process::Paused => State::Frozen,
                Process::Running if now.leader == Some(broker) => State::Leader,
                Process::Running if now.isr.contains(&broker) => State::InSync,
                Process::Running => State::Out,
            };
            (broker, state)
        })
    })
}

fn evenly<T>(items: Vec<T>, most: usize) -> Vec<T> {
    let stride = items.len().div_ceil(most).max(1);
    items.into_iter().step_by(stride).collect()
}
