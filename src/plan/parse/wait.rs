//! Reads a `wait`. One that the workload can never meet is refused, or it would pass for an outage.

use super::selector::{Names, Reach};
use crate::plan::{Condition, Result, Wait, Workload, error::either, limits, yaml::Yaml};

const KEYS: [&str; 8] = ["sent", "acked", "consumed", "isr", "leader", "partition", "timeout", "optional"];

pub fn read(node: &Yaml, subject: &str, names: &Names, workload: &Workload) -> Result<Wait> {
    if node.duration(subject).is_ok() {
        return Err(
            node.error(format!("{subject} waits for a condition, not a time"), "to let time pass, write `sleep`")
        );
    }
    let [conditions @ .., partition, timeout, optional] = node.fields(subject, "wait: {acked: 200}", KEYS)?;
    let mut given = KEYS.into_iter().zip(conditions).filter_map(|(key, value)| Some((key, value?)));
    let Some((key, value)) = given.next() else {
        let help = format!("add one of {}", either(&KEYS[..conditions.len()]));
        return Err(node.error(format!("{subject} has no condition"), help));
    };
    if let Some((other, value)) = given.next() {
        return Err(
            value.error(format!("{subject} has both `{key}` and `{other}`"), "give each condition a wait of its own")
        );
    }

    let last_partition = names.cluster.partitions - 1;
    let wait = Wait {
        condition: condition(key, value, subject, names)?,
        partition: partition.map(|number| number.number("`partition`", 0..=last_partition)).transpose()?,
        timeout: timeout.map(|time| time.duration("`timeout`")).transpose()?,
        optional: optional.map_or(Ok(false), |flag| flag.flag("`optional`"))?,
    };
    match wait.condition {
        _ if wait.optional => Ok(wait),
        Condition::Consumed(_) if workload.consumers == 0 => {
            Err(value.error(format!("{subject} waits for reads, but there is no consumer"), "raise workload.consumers"))
        }
        Condition::Sent(count) | Condition::Acked(count) if workload.records.is_some_and(|records| count > records) => {
            let what = format!("{subject} waits for more records than the workload sends");
            Err(value.error(what, "wait for fewer, or raise workload.records"))
        }
        _ => Ok(wait),
    }
}

fn condition(key: &str, value: &Yaml, subject: &str, names: &Names) -> Result<Condition> {
    let count = || value.number(&format!("`{key}`"), 1..=limits::RECORDS);
    let brokers = || names.selector(value, subject, Reach::Brokers);
    match (key, value.word()) {
        ("sent", _) => count().map(Condition::Sent),
        ("acked", _) => count().map(Condition::Acked),
        ("consumed", _) => count().map(Condition::Consumed),
        ("isr", "full") => Ok(Condition::IsrFull),
        ("isr", word) if word.starts_with(|c: char| c.is_ascii_digit() || c == '-') => {
            value.number("`isr`", 0..=names.cluster.brokers).map(Condition::IsrAtMost)
        }
        ("isr", _) => brokers().map(Condition::IsrHolds),
        (_, "any") => Ok(Condition::LeaderAny),
        (_, "none") => Ok(Condition::LeaderNone),
        (_, "changed") => Ok(Condition::LeaderChanged),
        _ => brokers().map(Condition::LeaderIs),
    }
}
