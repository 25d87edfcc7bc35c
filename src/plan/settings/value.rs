//! The types of settings, and values as people write them.

use std::{fmt, time::Duration};

use crate::{node::Node, plan::error::either};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Flag,
    Number {
        least: u64,
        most: u64,
    },
    /// A whole number of `unit`s, which may also be written like `2s`.
    Time {
        least: u64,
        most: u64,
        unit: Duration,
    },
    /// `0`, `1` or `all`, which is also `-1`.
    Acks,
    Word(&'static [&'static str]),
    /// A Kafka release, from 4.0.0.
    Version,
    /// A broker's name, or nothing.
    Rack,
}

impl Kind {
    /// The one spelling of a value, if it is one of this kind.
    pub fn read(self, written: &str) -> Option<String> {
        let text = written.trim();
        let unquoted = ['"', '\''].iter().find_map(|&mark| text.strip_prefix(mark)?.strip_suffix(mark));
        let text = unquoted.unwrap_or(text).trim().to_ascii_lowercase();
        let within = |number: u64, least, most| (least..=most).contains(&number).then(|| number.to_string());
        match self {
            Kind::Flag => flag(&text).map(|flag| flag.to_string()),
            Kind::Number { least, most } => within(whole_number(&text)?, least, most),
            Kind::Time { least, most, unit } => {
                within(whole_number(&text).or_else(|| units(&text, unit))?, least, most)
            }
            Kind::Acks if text == "all" || text == "-1" => Some("all".to_owned()),
            Kind::Acks => within(whole_number(&text)?, 0, 1),
            Kind::Word(words) => Some(text.replace('_', "-")).filter(|word| words.contains(&word.as_str())),
            Kind::Version => version(&text),
            Kind::Rack if text.is_empty() || text == "none" => Some(String::new()),
            Kind::Rack => text.parse::<Node>().is_ok_and(Node::is_broker).then_some(text),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Kind::Flag => f.write_str("true or false"),
            Kind::Number { least, most } => write!(f, "a whole number from {least} to {most}"),
            Kind::Time { least, most, unit } => {
                let unit = if unit.as_secs() == 1 { "seconds" } else { "milliseconds" };
                write!(f, "whole {unit} from {least} to {most}")
            }
            Kind::Acks => f.write_str("0, 1 or all"),
            Kind::Word(words) => f.write_str(&either(words)),
            Kind::Version => f.write_str("a Kafka release from 4.0.0"),
            Kind::Rack => f.write_str("a broker's name, or none"),
        }
    }
}

pub fn flag(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

/// `1000`, `1_000` or `1000.0`. `1.000` and `1,000` mean different things to different people.
pub fn whole_number(text: &str) -> Option<u64> {
    text.strip_suffix(".0").unwrap_or(text).replace('_', "").parse().ok()
}

fn units(text: &str, unit: Duration) -> Option<u64> {
    let nanos = humantime::parse_duration(text).ok()?.as_nanos();
    nanos.is_multiple_of(unit.as_nanos()).then(|| (nanos / unit.as_nanos()).try_into().ok())?
}

fn version(text: &str) -> Option<String> {
    let parts = text.strip_prefix('v').unwrap_or(text).split('.').map(|part| part.parse::<u16>().ok());
    match parts.collect::<Option<Vec<_>>>()?[..] {
        [major @ 4..=u16::MAX, minor] => Some(format!("{major}.{minor}.0")),
        [major @ 4..=u16::MAX, minor, patch] => Some(format!("{major}.{minor}.{patch}")),
        _ => None,
    }
}
