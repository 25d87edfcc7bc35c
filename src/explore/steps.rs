//! Short ways to write the steps that schedules are made of, and to stretch their times.

use std::time::Duration;

use crate::{
    node::Node,
    plan::{Condition, Selector, Step, Term, Wait},
};

/// The records that each partition is sent in one session timeout. It is about the fewest that keep
/// a record above the followers' high watermark at all times, and each costs simulated messages.
pub const RECORDS_PER_SESSION: u64 = 25;

pub fn selector(nodes: &[Node]) -> Selector {
    Selector(nodes.iter().copied().map(Term::Node).collect())
}

pub fn wait(condition: Condition, partition: Option<u32>) -> Step {
    Step::Wait(Wait { condition, partition, timeout: None, optional: false })
}

/// The same step, for a cluster whose timers are `factor` times as long.
pub fn stretched(step: &Step, factor: f64) -> Step {
    let mut step = step.clone();
    if let Step::Sleep(time) | Step::Delay { by: time, .. } | Step::Wait(Wait { timeout: Some(time), .. }) = &mut step {
        *time = part_of(*time, factor);
    }
    step
}

/// In whole milliseconds, and at least one.
pub fn part_of(time: Duration, factor: f64) -> Duration {
    Duration::from_millis((time.as_secs_f64() * factor * 1e3).round().max(1.0) as u64)
}
