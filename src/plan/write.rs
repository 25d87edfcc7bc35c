//! Writes steps and cells as plan YAML, which reads back to the same thing.

use std::{
    fmt::{self, Display},
    time::Duration,
};

use super::{
    Cell, Condition, Rate, Selector, Shape, Step, Term, Wait, Workload, rule,
    settings::{Choices, Context, Key, Origin, TABLE},
};
use crate::{action::Elect, expect::Bound};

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
            Step::Elect(Elect::Preferred) => f.write_str("elect: preferred"),
            Step::Elect(Elect::Unclean) => f.write_str("elect: unclean"),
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

impl Cell {
    /// An ordinary plan with this one cell, in which nothing stands that a default would give.
    ///
    /// A time from a settings file is left out if the targets scale it, since no one number is right
    /// for them all. To get it back, run the plan with the same `--settings`.
    pub fn to_yaml(&self) -> String {
        let sections = [
            ("cluster", changed(shape_fields(self.cluster), shape_fields(Shape::default()))),
            ("workload", changed(workload_fields(&self.workload), workload_fields(&Workload::default()))),
            ("settings", self.chosen_settings()),
        ];
        let mut lines = vec![format!("name: {}", scalar(&self.plan))];
        lines.extend((!self.description.is_empty()).then(|| format!("description: {}", scalar(&self.description))));
        let filled = sections.into_iter().filter(|(_, fields)| !fields.is_empty());
        lines.extend(filled.map(|(name, fields)| format!("{name}: {}", map(fields))));
        lines.extend((self.repeat != 1).then(|| format!("repeat: {}", self.repeat)));
        lines.push("steps:".to_owned());
        lines.extend(self.steps.iter().map(|step| format!("  - {step}")));
        lines.extend((!self.expect.is_empty()).then(|| format!("expect: {}", self.rule())));
        lines.join("\n") + "\n"
    }

    fn chosen_settings(&self) -> Fields {
        let settings = &self.settings;
        let (scaled, others): (Vec<Key>, Vec<Key>) =
            TABLE.iter().map(|setting| setting.key).partition(|key| key.setting().is_scaled());
        let by_hand = |key: &&Key| !matches!(settings.origin(**key), Origin::Default | Origin::File(_));
        let kept = scaled.iter().filter(by_hand).chain(&others);
        let mut choices: Choices = kept.map(|&key| (key, (settings.text(key), Origin::Plan))).collect();
        // Some defaults follow from other values, so the way to know a default is to try it.
        let context =
            Context { target: self.target, brokers: self.cluster.brokers, from_files: false, own_producer: false };
        for key in others {
            let choice = choices.remove(&key).expect("all were chosen");
            if context.resolve(&choices).0.value(key) != choice.0 {
                choices.insert(key, choice);
            }
        }
        choices.into_iter().map(|(key, (value, _))| (key.name(), scalar(&value))).collect()
    }

    fn rule(&self) -> String {
        let mut bounds = self.expect.clone();
        for measure in rule::implied(&self.expect) {
            if *bounds.entry(measure).or_insert(Bound::Exactly(0.0)) == Bound::Any {
                bounds.remove(&measure);
            }
        }
        map(bounds.into_iter().map(|(measure, bound)| (measure, scalar(&measure.show(bound)))))
    }
}

type Fields = Vec<(&'static str, String)>;

fn changed(mut fields: Fields, defaults: Fields) -> Fields {
    fields.retain(|field| !defaults.contains(field));
    fields
}

fn shape_fields(shape: Shape) -> Fields {
    vec![("brokers", shape.brokers.to_string()), ("partitions", shape.partitions.to_string())]
}

fn workload_fields(workload: &Workload) -> Fields {
    let mut fields = vec![
        ("producers", workload.producers.to_string()),
        ("consumers", workload.consumers.to_string()),
        ("rate", workload.rate.to_string()),
        ("record_size", workload.record_size.to_string()),
    ];
    fields.extend(workload.records.map(|records| ("records", records.to_string())));
    fields.extend(workload.command.as_ref().map(|words| ("command", list(words.iter().map(|word| scalar(word))))));
    fields
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    format!("[{}]", joined(items))
}

fn map(pairs: impl IntoIterator<Item = (impl Display, impl Display)>) -> String {
    format!("{{{}}}", joined(pairs.into_iter().map(|(key, value)| format!("{key}: {value}"))))
}

fn joined(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// Any text as one scalar on one line.
fn scalar(text: &str) -> String {
    let is_word = text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        && !text.eq_ignore_ascii_case("null");
    if is_word {
        return text.to_owned();
    }
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}') => {
            format!("\\u{:04x}", u32::from(c))
        }
        _ => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

/// In the largest unit that loses nothing.
fn time(duration: Duration) -> String {
    let nanos = duration.as_nanos();
    let units = [(1_000_000_000, "s"), (1_000_000, "ms"), (1_000, "us")];
    let (size, unit) = units.into_iter().find(|&(size, _)| nanos.is_multiple_of(size)).unwrap_or((1, "ns"));
    format!("{}{unit}", nanos / size)
}
