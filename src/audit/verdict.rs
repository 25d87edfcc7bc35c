//! Judges the repeats of one cell against its expectation, from their figures alone.
//! A run passes only if nothing went wrong with it and every bound is known to hold.

use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use super::{Counts, words::number};
use crate::{
    expect::{Anomaly, Bound, Expectation, Measure},
    history::{Problem, ProblemKind},
};

/// In order of weight: the verdict on several runs is the greatest of theirs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Pass,
    Inconclusive,
    Fail,
}

/// All that a verdict needs to know of a run.
#[derive(Clone, Copy, Debug)]
pub struct Figures<'a> {
    pub counts: &'a Counts,
    pub unavailable_ms: Option<f64>,
    pub p99_ms: Option<f64>,
    pub problems: &'a [Problem],
    /// How many runs its cell has in all.
    pub repeats: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Judgement {
    pub verdict: Verdict,
    /// Why it is not a pass, the deciding reasons first.
    pub reasons: Vec<String>,
}

/// One judgement for each repeat, in order.
pub fn verdict(expect: &Expectation, repeats: &[Figures]) -> Vec<Judgement> {
    let unmet: Vec<_> = expect.iter().filter_map(|(&measure, &bound)| never_shown(measure, bound, repeats)).collect();
    repeats.iter().map(|run| judge(run, expect, &unmet)).collect()
}

type Reason = (Verdict, String);

/// A lower bound on an anomaly asks for a race to be won, so one conclusive repeat may meet it for all.
fn never_shown(measure: Measure, bound: Bound, repeats: &[Figures]) -> Option<Reason> {
    let shows = |run: &Figures| run.value(measure).is_some_and(|value| !is_under(value, bound));
    if !is_race(measure, bound) || repeats.iter().any(|run| run.is_conclusive() && shows(run)) {
        return None;
    }
    let wanted = wanted(measure, bound);
    Some(match repeats {
        [run, ..] if repeats.len() < run.repeats as usize => (
            Verdict::Inconclusive,
            format!("{measure} must be {wanted} in one of the {} repeats, and some are missing", run.repeats),
        ),
        [run] => (Verdict::Fail, missed(measure, run.value(measure), bound)),
        _ if repeats.iter().any(shows) => {
            (Verdict::Inconclusive, format!("{measure} was {wanted} only in an inconclusive repeat"))
        }
        _ => (
            Verdict::Fail,
            format!("{measure} must be {wanted} in one of the {} repeats, and never was", repeats.len()),
        ),
    })
}

fn judge(run: &Figures, expect: &Expectation, unmet: &[Reason]) -> Judgement {
    let mut reasons: Vec<Reason> = run.problems.iter().map(describe).collect();
    for kind in Anomaly::iter().filter(|&kind| !expect.contains_key(&Measure::Anomaly(kind))) {
        if let Some(count @ 1..) = run.counts.anomaly(kind) {
            reasons.push((Verdict::Fail, missed(Measure::Anomaly(kind), Some(count as f64), Bound::Exactly(0.0))));
        }
    }
    for (&measure, &bound) in expect.iter().filter(|(_, bound)| **bound != Bound::Any) {
        let value = run.value(measure);
        // A run that was cut off may fall short for that reason alone, but what it exceeded is real.
        let falls_short = value.is_none_or(|value| is_under(value, bound) && !is_race(measure, bound));
        if value.is_some_and(|value| is_over(value, bound)) || falls_short && run.is_whole() {
            reasons.push((Verdict::Fail, missed(measure, value, bound)));
        }
    }
    if run.is_whole() {
        reasons.extend_from_slice(unmet);
    } else if run.problems.is_empty() {
        reasons.push((Verdict::Inconclusive, "nothing was acked, or the final read is incomplete".into()));
    }
    reasons.dedup();
    let gravest = reasons.iter().map(|(verdict, _)| *verdict).max().unwrap_or(Verdict::Pass);
    let verdict = if run.is_sick() { Verdict::Inconclusive } else { gravest };
    reasons.sort_by_key(|(weight, _)| *weight != verdict);
    Judgement { verdict, reasons: reasons.into_iter().map(|(_, words)| words).collect() }
}

impl Figures<'_> {
    fn value(&self, measure: Measure) -> Option<f64> {
        match measure {
            Measure::Acked => Some(self.counts.acked as f64),
            Measure::Failed => Some(self.counts.failed as f64),
            Measure::Unavailable => self.unavailable_ms,
            Measure::P99 => self.p99_ms,
            Measure::Anomaly(kind) => self.counts.anomaly(kind).map(|count| count as f64),
        }
    }

    /// Nothing that it shows can be held against the settings.
    fn is_sick(&self) -> bool {
        let sickens = |problem: &Problem| matches!(problem.kind, ProblemKind::Sick | ProblemKind::Invariant);
        self.counts.acked == 0 || self.problems.iter().any(sickens)
    }

    fn is_conclusive(&self) -> bool {
        let outage = |problem: &Problem| problem.kind == ProblemKind::Outage;
        self.counts.acked != 0 && self.counts.lost.is_some() && self.problems.iter().all(outage)
    }

    /// Every step ran, and the log was read back.
    fn is_whole(&self) -> bool {
        self.is_conclusive() && self.problems.is_empty()
    }
}

fn describe(problem: &Problem) -> Reason {
    match problem.kind {
        ProblemKind::Outage => (Verdict::Fail, problem.message.clone()),
        ProblemKind::Stuck | ProblemKind::Sick => (Verdict::Inconclusive, problem.message.clone()),
        ProblemKind::Invariant => {
            (Verdict::Inconclusive, format!("a bug in chaos, not in your settings: {}", problem.message))
        }
    }
}

fn is_race(measure: Measure, bound: Bound) -> bool {
    matches!(measure, Measure::Anomaly(_)) && is_under(0.0, bound)
}

fn is_under(value: f64, bound: Bound) -> bool {
    match bound {
        Bound::Exactly(limit) | Bound::AtLeast(limit) => value < limit,
        Bound::Above(limit) => value <= limit,
        Bound::Any | Bound::Below(_) | Bound::AtMost(_) => false,
    }
}

fn is_over(value: f64, bound: Bound) -> bool {
    match bound {
        Bound::Exactly(limit) | Bound::AtMost(limit) => value > limit,
        Bound::Below(limit) => value >= limit,
        Bound::Any | Bound::Above(_) | Bound::AtLeast(_) => false,
    }
}

fn missed(measure: Measure, value: Option<f64>, bound: Bound) -> String {
    let found = value.map_or("was not measured".into(), |value| format!("is {}", amount(measure, value)));
    format!("{measure} {found}, and must be {}", wanted(measure, bound))
}

fn wanted(measure: Measure, bound: Bound) -> String {
    let (words, limit) = match bound {
        Bound::Any => return "anything".into(),
        Bound::Exactly(limit) => ("", limit),
        Bound::Above(limit) => ("above ", limit),
        Bound::AtLeast(limit) => ("at least ", limit),
        Bound::Below(limit) => ("below ", limit),
        Bound::AtMost(limit) => ("at most ", limit),
    };
    format!("{words}{}", amount(measure, limit))
}

fn amount(measure: Measure, value: f64) -> String {
    if measure.is_time() { format!("{value} ms") } else { number(value as u64) }
}
