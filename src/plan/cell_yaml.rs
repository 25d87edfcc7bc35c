//! Writes a cell as a plan, which reads back to the same cell.

use super::{
    Cell, Shape, Workload, rule,
    settings::{Choices, Context, Key, Origin, TABLE},
    write::{list, map},
};
use crate::expect::Bound;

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
