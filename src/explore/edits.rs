//! The small changes to a list of steps that shrinking tries. None touches the first step, the wait
//! for acks without which a real cluster may not have begun to work.

use super::steps::{RECORDS_PER_SESSION, wait};
use crate::plan::{Condition, Selector, Step, Verb, Wait};

/// Lower is plainer: fewer steps, then more waits on state and fewer nodes named.
pub fn clutter(steps: &[Step]) -> (usize, usize) {
    let of = |step: &Step| match step {
        Step::Sleep(_) => 4,
        Step::Wait(Wait { optional: true, timeout, .. }) => 2 + usize::from(timeout.is_some()),
        Step::Wait(Wait { condition: Condition::Sent(_), .. }) => 1,
        Step::On(_, nodes) => nodes.0.len(),
        Step::Cut { from, to, one_way } => from.0.len() + to.0.len() + usize::from(*one_way),
        Step::Delay { from, to, .. } | Step::Reset { from, to } => from.0.len() + to.0.len(),
        _ => 0,
    };
    (steps.len(), steps.iter().map(of).sum())
}

/// Lists with less clutter, the boldest cuts first.
pub fn plainer(steps: &[Step], partition: Option<u32>) -> Vec<Vec<Step>> {
    let mut lists = Vec::new();
    for width in [8, 4] {
        lists.extend((1..steps.len()).rev().step_by(width / 2).filter_map(|at| spliced(steps, at, width, None)));
    }
    for width in [2, 1, 3] {
        lists.extend((1..steps.len()).rev().filter_map(|at| spliced(steps, at, width, None)));
    }
    for at in 1..steps.len() {
        lists.extend(merged(&steps[at..]).and_then(|step| spliced(steps, at, 2, Some(step))));
        lists.extend(variants(&steps[at], partition).into_iter().filter_map(|step| spliced(steps, at, 1, Some(step))));
    }
    lists.retain(|list| clutter(list) < clutter(steps));
    lists
}

/// Lists that may leave less to chance: with one step changed, or one wait more.
pub fn firmer(steps: &[Step], partition: Option<u32>) -> Vec<Vec<Step>> {
    let changed = (1..steps.len()).flat_map(|at| {
        variants(&steps[at], partition).into_iter().filter_map(move |step| spliced(steps, at, 1, Some(step)))
    });
    let longer =
        (2..=steps.len()).flat_map(|at| waits(partition).filter_map(move |step| spliced(steps, at, 0, Some(step))));
    changed.chain(longer).collect()
}

fn spliced(steps: &[Step], at: usize, width: usize, new: Option<Step>) -> Option<Vec<Step>> {
    Some([&steps[..at], new.as_slice(), steps.get(at + width..)?].concat())
}

/// The first two steps as one, if they do the same thing to different nodes.
fn merged(steps: &[Step]) -> Option<Step> {
    let [Step::On(verb, first), Step::On(same, second), ..] = steps else { return None };
    (verb == same && *verb != Verb::Isolate).then(|| Step::On(*verb, Selector([&first.0[..], &second.0[..]].concat())))
}

fn waits(partition: Option<u32>) -> impl Iterator<Item = Step> {
    let records = RECORDS_PER_SESSION * 2 / 5;
    let conditions = [
        Condition::Acked(records),
        Condition::LeaderChanged,
        Condition::LeaderAny,
        Condition::IsrAtMost(2),
        Condition::IsrAtMost(1),
        Condition::Sent(records),
    ];
    conditions.into_iter().map(move |condition| wait(condition, partition))
}

fn variants(step: &Step, partition: Option<u32>) -> Vec<Step> {
    let mut variants = Vec::new();
    match step.clone() {
        Step::Sleep(_) => variants.extend(waits(partition)),
        Step::Wait(old) => {
            if let Condition::Sent(count) = old.condition {
                variants.push(wait(Condition::Sent(count * 2), partition));
            }
            variants.extend(old.timeout.map(|_| Step::Wait(Wait { timeout: None, ..old })));
            variants.extend(waits(partition).filter(|new| new != step));
        }
        Step::On(verb, nodes) => variants.extend(fewer(&nodes).map(|nodes| Step::On(verb, nodes))),
        Step::Cut { from, to, one_way } => {
            variants.extend(narrower(&from, &to).map(|(from, to)| Step::Cut { from, to, one_way }));
            variants.push(Step::Cut { from, to, one_way: !one_way });
        }
        Step::Delay { from, to, by } => {
            variants.extend(narrower(&from, &to).map(|(from, to)| Step::Delay { from, to, by }));
            variants.push(Step::Delay { from, to, by: by * 3 });
        }
        Step::Reset { from, to } => variants.extend(narrower(&from, &to).map(|(from, to)| Step::Reset { from, to })),
        _ => {}
    }
    variants
}

fn fewer(selector: &Selector) -> impl Iterator<Item = Selector> {
    let terms = &selector.0;
    (0..terms.len()).filter(|_| terms.len() > 1).map(|at| Selector([&terms[..at], &terms[at + 1..]].concat()))
}

fn narrower(from: &Selector, to: &Selector) -> impl Iterator<Item = (Selector, Selector)> {
    fewer(from).map(|from| (from, to.clone())).chain(fewer(to).map(|to| (from.clone(), to)))
}
