//! The geometry of one run's timeline, in whole units of a picture 1,000 wide.

use std::fmt::Write;

use askama::Template;

use crate::{
    audit::{
        Timeline,
        timeline::{self, Sample},
    },
    expect::Anomaly,
    report::{RunResult, text},
};

const LEFT: i32 = 28;
const RIGHT: i32 = 996;
/// The steps' labels take turns in this many rows above the lanes.
const LABEL_ROWS: usize = 3;
const LINE: i32 = 12;
const CHARACTER: i32 = 6;
const TOP: i32 = LABEL_ROWS as i32 * LINE + 6;
const LANE: i32 = 58;
const GAP: i32 = 4;
const MAX_LOSSES: usize = 40;

#[derive(Template)]
#[template(path = "chart.html", config = "src/report/html/askama.toml")]
pub struct Chart {
    partition: u32,
    bottom: i32,
    highest_offset: u64,
    lanes: Vec<Lane>,
    /// The path of the upright lines at the steps.
    rules: String,
    labels: Vec<Label>,
    ticks: Vec<Label>,
    losses: Vec<Loss>,
}

struct Lane {
    name: String,
    y: i32,
    /// Left edge, width and state.
    bands: Vec<(i32, i32, &'static str)>,
    log_end: String,
    high_watermark: String,
}

struct Label {
    x: i32,
    y: i32,
    text: String,
}

struct Loss {
    x: i32,
    y: i32,
    width: i32,
    height: i32,
    label: Option<Label>,
}

impl Chart {
    pub fn of(run: &RunResult) -> Option<Chart> {
        let line = run.timeline.as_deref().filter(|line| !line.lanes.is_empty() && line.to_ms > line.from_ms)?;
        let samples = line.lanes.iter().flat_map(|lane| &lane.samples);
        let highest_offset = samples.map(|sample| sample.1).fold(1, u64::max);
        let bottom = lane_top(line.lanes.len()) - GAP;
        let (rules, labels) = steps(line, bottom);
        Some(Chart {
            partition: line.partition,
            bottom,
            highest_offset,
            lanes: line
                .lanes
                .iter()
                .enumerate()
                .map(|(index, lane)| Lane::new(line, lane, index, highest_offset))
                .collect(),
            rules,
            labels,
            ticks: ticks(line, bottom + LINE + 2),
            losses: losses(line, run, bottom),
        })
    }
}

fn x(line: &Timeline, ms: f64) -> i32 {
    let share = ((ms - line.from_ms) / (line.to_ms - line.from_ms)).clamp(0.0, 1.0);
    LEFT + (share * f64::from(RIGHT - LEFT)).round() as i32
}

fn lane_top(index: usize) -> i32 {
    TOP + index as i32 * (LANE + GAP)
}

fn text_width(text: &str) -> i32 {
    text.len() as i32 * CHARACTER
}

impl Lane {
    fn new(line: &Timeline, lane: &timeline::Lane, index: usize, highest_offset: u64) -> Lane {
        let y = lane_top(index);
        let starts = || lane.segments.iter().map(|segment| x(line, segment.from_ms));
        let bands = starts().zip(starts().skip(1).chain([RIGHT])).zip(&lane.segments);
        let bands = bands.map(|((from, to), segment)| (from, to - from, segment.state.into()));
        let height = |offset: u64| (offset as f64 / highest_offset as f64 * f64::from(LANE - LINE - 4)).round() as i32;
        let curve = |offset: fn(&Sample) -> u64| {
            staircase(lane.samples.iter().map(|sample| (x(line, sample.0), y + LANE - 2 - height(offset(sample)))))
        };
        Lane {
            name: lane.broker.to_string(),
            y,
            bands: bands.filter(|(_, width, _)| *width > 0).collect(),
            log_end: curve(|sample| sample.1),
            high_watermark: curve(|sample| sample.2),
        }
    }
}

/// An SVG path that holds each value until the next, since nothing is known in between.
fn staircase(mut points: impl Iterator<Item = (i32, i32)>) -> String {
    let Some(mut at) = points.next() else { return String::new() };
    let mut path = format!("M{} {}", at.0, at.1);
    for next in points {
        if next.1 != at.1 {
            let _ = write!(path, "h{}v{}", next.0 - at.0, next.1 - at.1);
            at = next;
        }
    }
    path + &format!("H{RIGHT}")
}

/// A line for each step that acts, labelled where there is room.
fn steps(line: &Timeline, bottom: i32) -> (String, Vec<Label>) {
    let verb = |text: &str| text.split(|c: char| !c.is_ascii_alphabetic() && c != '_').next().unwrap_or("").to_owned();
    let acts = line.steps.iter().filter(|step| step.acts);
    let marks = acts.map(|step| (step.ms, format!("{} {}", step.number, verb(&step.text))));
    let (mut rules, mut labels) = (String::new(), Vec::new());
    let mut free_from = [0; LABEL_ROWS];
    for (ms, text) in marks.chain(line.ending_ms.map(|ms| (ms, "ending".into()))) {
        let at = x(line, ms);
        let left = (at + 2).min(RIGHT - text_width(&text));
        let row = free_from.iter().position(|&free| free <= left);
        let top = row.map_or(TOP, |row| row as i32 * LINE + 2);
        let _ = write!(rules, "M{at} {top}V{bottom}");
        if let Some(row) = row {
            free_from[row] = left + text_width(&text) + 2;
            labels.push(Label { x: left, y: top + LINE - 3, text });
        }
    }
    (rules, labels)
}

/// Round times since the first step, at most ten of them.
fn ticks(line: &Timeline, y: i32) -> Vec<Label> {
    let span = line.to_ms - line.from_ms;
    let mut strides = (0..16).flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10f64.powi(power)));
    let stride = strides.find(|stride| span / stride < 10.0).unwrap_or(span);
    let times = (0..10).map(|index| f64::from(index) * stride).take_while(|ms| *ms < span * 0.97);
    times.map(|ms| Label { x: x(line, line.from_ms + ms), y, text: format!("{} s", ms / 1000.0) }).collect()
}

/// Lost writes, in the lane of the broker that acknowledged them; across all lanes if none did.
fn losses(line: &Timeline, run: &RunResult, bottom: i32) -> Vec<Loss> {
    let lost =
        run.findings.iter().filter(|finding| finding.kind == Anomaly::Lost && finding.partition == line.partition);
    let shares = lost.flat_map(|finding| {
        let whole = finding.acked_ms.filter(|_| finding.acked_by.is_empty());
        let parts = finding.acked_by.iter().map(|share| (Some(share.broker), share.count, share.acked_ms));
        parts.chain(whole.map(|acked_ms| (finding.broker, finding.count, acked_ms)))
    });
    let mut losses: Vec<Loss> = Vec::new();
    for (broker, count, (first, last)) in shares.take(MAX_LOSSES) {
        let lane = line.lanes.iter().position(|lane| Some(lane.broker) == broker);
        let (y, height) = lane.map_or((TOP, bottom - TOP), |index| (lane_top(index), LANE));
        let (left, text) = (x(line, first), format!("{} lost", text::count(count)));
        let mut label = Label { x: (left + 2).min(RIGHT - text_width(&text)), y: y + 2 * LINE, text };
        while losses.iter().flat_map(|loss| &loss.label).any(|other| overlap(other, &label)) {
            label.y += LINE;
        }
        let label = Some(label).filter(|label| label.y < y + height);
        losses.push(Loss { x: left, y, width: (x(line, last) - left).max(2), height, label });
    }
    losses
}

fn overlap(a: &Label, b: &Label) -> bool {
    a.y == b.y && a.x < b.x + text_width(&b.text) && b.x < a.x + text_width(&a.text)
}
