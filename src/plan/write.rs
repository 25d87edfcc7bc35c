//! Writes steps as plan YAML, which reads back to the same thing.

use std::{
    fmt::{self, Display},
    time::Duration,
};

use super::{Condition, Rate, Selector, Step, Term, Wait};

impl Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Step::On(verb, selector) => write!(f, "{verb}: {selector}"),
            Step::Cut { from, to, one_way: false } => write!(f, "cut: {{from: {from}, to: {to}}}"),
            Step::Cut { from, to, one_way: true } => write!(f, "cut: {{from: {from}, to: {to}, one_way: true}}"),
            Step::Delay { from, to, by } => write!(f, "delay: {{from: {from}, to: {to}, by: {}}}", time(*by)),
            Step::Reset { from, to } => write!(f, "reset: {{from: {from}, to: {to}}}"),
            Step::Heal => f.write_str("heal"),
            Step::Set(values) => write!(f, "set: {}", map(values)),
            Step::Elect(election) => write!(f, "elect: {election}"),
            Step::Let(names) => write!(f, "let: {}", map(names.iter().map(|(name, selector)| (name, selector)))),
            Step::Repeat { times, steps } => {
                let braced = |step: &Step| if *step == Step::Heal { step.to_string() } else { format!("{{{step}}}") };
                write!(f, "repeat: {{times: {times}, steps: {}}}", list(steps.iter().map(braced)))
            }
            Step::Sleep(duration) => write!(f, "sleep: {}", time(*duration)),
            Step::Wait(wait) => write!(f, "wait: {wait}"),
        }
    }
}

impl Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let partition = self.partition.map(|number| format!(", partition: {number}")).unwrap_or_default();
        let timeout = self.timeout.map(|timeout| format!(", timeout: {}", time(timeout))).unwrap_or_default();
        let optional = if self.optional { ", optional: true" } else { "" };
        write!(f, "{{{}{partition}{timeout}{optional}}}", self.condition)
    }
}

impl Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Condition::Sent(count) => write!(f, "sent: {count}"),
            Condition::Acked(count) => write!(f, "acked: {count}"),
            Condition::Consumed(count) => write!(f, "consumed: {count}"),
            Condition::IsrAtMost(size) => write!(f, "isr: {size}"),
            Condition::IsrFull => f.write_str("isr: full"),
            Condition::IsrHolds(selector) => write!(f, "isr: {selector}"),
            Condition::LeaderAny => f.write_str("leader: any"),
            Condition::LeaderNone => f.write_str("leader: none"),
            Condition::LeaderChanged => f.write_str("leader: changed"),
            Condition::LeaderIs(selector) => write!(f, "leader: {selector}"),
        }
    }
}

impl Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_slice() {
            [term] => term.fmt(f),
            terms => f.write_str(&list(terms)),
        }
    }
}

impl Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Term::Node(node) => node.fmt(f),
            Term::Role(role, 0) => role.fmt(f),
            Term::Role(role, partition) => write!(f, "{role}@{partition}"),
            Term::Brokers => f.write_str("brokers"),
            Term::Random => f.write_str("random"),
            Term::All => f.write_str("all"),
            Term::Clients => f.write_str("clients"),
            Term::Named(name) => f.write_str(name),
        }
    }
}

impl Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Rate::PerSecond(rate) => rate.fmt(f),
            Rate::Max => f.write_str("max"),
        }
    }
}

pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    format!("[{}]", joined(items))
}

pub fn map(pairs: impl IntoIterator<Item = (impl Display, impl Display)>) -> String {
    format!("{{{}}}", joined(pairs.into_iter().map(|(key, value)| format!("{key}: {value}"))))
}

fn joined(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// In the largest unit that loses nothing.
fn time(duration: Duration) -> String {
    let nanos = duration.as_nanos();
    let units = [(1_000_000_000, "s"), (1_000_000, "ms"), (1_000, "us")];
    let (size, unit) = units.into_iter().find(|&(size, _)| nanos.is_multiple_of(size)).unwrap_or((1, "ns"));
    format!("{}{unit}", nanos / size)
}
