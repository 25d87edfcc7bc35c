//! Reads the YAML of a plan, and checks it.

mod expect;
mod selector;
mod steps;
mod wait;

use std::path::Path;

use indexmap::{IndexMap, IndexSet};

use super::{
    Plan, Rate, Result, Shape, Workload,
    error::quote,
    limits,
    load::check_text,
    matrix,
    settings::Key,
    yaml::{Content, Secrecy, Yaml},
};
use crate::{history::record, node::Node};

impl Plan {
    /// `file` names the text in errors, and its stem names a plan that has no `name`.
    pub fn parse(file: &str, text: &str) -> Result<Plan> {
        check_text(file, text)?;
        let root = Yaml::parse(file, text, Secrecy::Open)?;
        let example = "steps: [{wait: {acked: 200}}, {kill: leader}]";
        // Its text is not repeated: it may be a settings file, secrets and all, given as a plan by mistake.
        if !matches!(root.content, Content::Map(_) | Content::Null) {
            let help = format!("a plan is a YAML map, like `{example}`; a settings file goes after --settings");
            return Err(root.error("this is not a plan", help));
        }
        let keys = ["name", "description", "cluster", "workload", "settings", "matrix", "repeat", "steps", "expect"];
        let fields = root.fields("a plan", example, keys)?.map(|field| field.filter(|node| !node.is_null()));
        let [name, description, cluster, workload, settings, matrix, repeat, steps, expect] = fields;

        let mut plan = Plan::blank(&Path::new(file).file_stem().unwrap_or(file.as_ref()).to_string_lossy());
        update(&mut plan.name, name, |node| read_text(node, "name", 1, limits::NAME_CHARS))?;
        update(&mut plan.description, description, |node| {
            read_text(node, "description", 0, limits::DESCRIPTION_CHARS)
        })?;
        update(&mut plan.cluster, cluster, read_cluster)?;
        update(&mut plan.workload, workload, read_workload)?;
        update(&mut plan.settings, settings, |node| read_settings(node, plan.cluster))?;
        update(&mut plan.matrix, matrix, read_matrix)?;
        update(&mut plan.repeat, repeat, |node| node.number("repeat", 1..=limits::REPEATS))?;
        let steps =
            steps.ok_or_else(|| root.error("the plan has no `steps`", format!("add some, like `{example}`")))?;
        plan.steps = steps::read(steps, plan.cluster, &plan.workload)?.into();
        if let Some(expect) = expect {
            plan.rules = expect::read(expect, &plan)?;
        }
        Ok(plan)
    }
}

/// Replaces a default, if the plan has a value for it.
fn update<T>(slot: &mut T, node: Option<&Yaml>, read: impl FnOnce(&Yaml) -> Result<T>) -> Result<()> {
    if let Some(node) = node {
        *slot = read(node)?;
    }
    Ok(())
}

fn read_text(node: &Yaml, subject: &str, least: usize, most: usize) -> Result<String> {
    if node.scalar().is_none() || !(least..=most).contains(&node.word().chars().count()) {
        return Err(node.mismatch(
            subject,
            &format!("text of {least} to {most} characters"),
            "put short text in quotes",
        ));
    }
    Ok(node.word().to_owned())
}

fn read_cluster(node: &Yaml) -> Result<Shape> {
    let [brokers, partitions] = node.fields("`cluster`", "cluster: {brokers: 3}", ["brokers", "partitions"])?;
    let mut shape = Shape::default();
    update(&mut shape.brokers, brokers, |node| node.number("cluster.brokers", 1..=Node::MAX_BROKERS))?;
    update(&mut shape.partitions, partitions, |node| node.number("cluster.partitions", 1..=limits::PARTITIONS))?;
    Ok(shape)
}

fn read_workload(node: &Yaml) -> Result<Workload> {
    let keys = ["producers", "consumers", "rate", "record_size", "records", "command"];
    let [producers, consumers, rate, size, records, command] =
        node.fields("`workload`", "workload: {rate: 500}", keys)?;
    let mut load = Workload::default();
    update(&mut load.producers, producers, |node| node.number("workload.producers", 1..=limits::PRODUCERS))?;
    update(&mut load.consumers, consumers, |node| node.number("workload.consumers", 0..=limits::CONSUMERS))?;
    update(&mut load.rate, rate, read_rate)?;
    let sizes = record::MIN_SIZE..=limits::RECORD_BYTES;
    update(&mut load.record_size, size, |node| node.number("workload.record_size", sizes))?;
    update(&mut load.records, records, |node| node.number("workload.records", 1..=limits::RECORDS).map(Some))?;
    update(&mut load.command, command, |node| read_command(node).map(Some))?;
    if let (Some(_), Some(records)) = (command, records) {
        return Err(records.error("chaos cannot limit what workload.command sends", "remove `records`"));
    }
    if let (Some(_), Some(rate), Rate::Max) = (command, rate, load.rate) {
        let help = "give the rate at which your program sends: `wait: {sent: N}` is timed by it";
        return Err(rate.error("workload.rate cannot be max with workload.command", help));
    }
    Ok(load)
}

fn read_rate(node: &Yaml) -> Result<Rate> {
    if node.word().eq_ignore_ascii_case("max") {
        return Ok(Rate::Max);
    }
    let rate = node.word().replace('_', "").parse().ok().filter(|rate| limits::RATE.contains(rate));
    rate.map(Rate::PerSecond).ok_or_else(|| {
        let wanted = format!("records a second from {} to {}, or max", limits::RATE.start(), limits::RATE.end());
        node.mismatch("workload.rate", &wanted, "write it like `rate: 1000` or `rate: max`")
    })
}

fn read_command(node: &Yaml) -> Result<Vec<String>> {
    let help = "write it like `[python3, producer.py, \"${CHAOS_TOPIC}\"]`; no shell splits it";
    let refuse = |node: &Yaml| node.mismatch("workload.command", "a list of a program and its arguments", help);
    let argument = |node: &Yaml| match &node.content {
        Content::Text(text) if !text.contains('\0') => Ok(text.clone()),
        _ => Err(refuse(node)),
    };
    match &node.content {
        Content::List(words) if words.first().is_some_and(|program| !program.word().is_empty()) => {
            words.iter().map(argument).collect()
        }
        _ => Err(refuse(node)),
    }
}

/// Reads a map from settings, however they are spelled, to whatever `read` makes of each value.
fn by_setting<T>(
    node: &Yaml,
    subject: &str,
    example: &str,
    read: impl Fn(Key, &Yaml) -> Result<T>,
) -> Result<IndexMap<Key, T>> {
    let mut map = IndexMap::new();
    for (name, value) in node.pairs(subject, example)? {
        let key = Key::find(name.word()).map_err(|(what, help)| name.error(what, help))?;
        if map.insert(key, read(key, value)?).is_some() {
            let what = format!("{} names {key} a second time", quote(name.word()));
            return Err(name.error(what, "keep one of the two spellings"));
        }
    }
    Ok(map)
}

fn read_value(key: Key, node: &Yaml) -> Result<String> {
    let refuse = || node.mismatch(key.name(), "one value", "to try several values, list them under `matrix`");
    key.read(node.scalar().ok_or_else(refuse)?).map_err(|(what, help)| node.error(what, help))
}

fn read_values(key: Key, node: &Yaml) -> Result<IndexSet<String>> {
    let mut values = IndexSet::new();
    for item in node.one_or_many() {
        if !values.insert(read_value(key, item)?) {
            return Err(item.repeated());
        }
    }
    if values.is_empty() {
        return Err(node.error(format!("{key} has no values"), "list at least one, or remove the key"));
    }
    Ok(values)
}

fn read_settings(node: &Yaml, cluster: Shape) -> Result<IndexMap<Key, String>> {
    by_setting(node, "`settings`", "settings: {acks: all}", |key, node| {
        let value = read_value(key, node)?;
        let brokers_needed = match key {
            Key::ReplicationFactor => value.parse().ok(),
            Key::ClientRack => value.parse().map(Node::id).ok(),
            _ => None,
        };
        if brokers_needed > Some(cluster.brokers) {
            let help = format!("change it, or raise cluster.brokers (now {})", cluster.brokers);
            return Err(node.error(format!("{key} is {value}, but the cluster has too few brokers for that"), help));
        }
        Ok(value)
    })
}

fn read_matrix(node: &Yaml) -> Result<IndexMap<Key, Vec<String>>> {
    let axis = |key, node: &Yaml| read_values(key, node).map(Vec::from_iter);
    let axes = by_setting(node, "`matrix`", "matrix: {acks: [1, all]}", axis)?;
    matrix::check_size(axes.values()).map_err(|(what, help)| node.error(what, help))?;
    Ok(axes)
}
