//! What Kafka's nodes are told: the cell's settings, from the one table, and the plumbing around them.

use std::{fs::File, net::SocketAddr, path::Path};

use anyhow::{Context, Result, bail};

use super::{admin::Properties, java::Tuning};
use crate::{
    node::Node,
    plan::settings::{Key, Settings, Side},
};

pub struct Config {
    pub topic: Properties,
    controller: Properties,
    broker: Properties,
    pub replicas: usize,
    /// The level of eligible leader replicas, which is fixed when the controller's folder is formatted.
    pub elr: i16,
    pub tuning: Tuning,
}

impl Config {
    pub fn new(settings: &Settings, tuning: Tuning) -> Config {
        let mut broker = side(settings, Side::Broker);
        if !settings.value(Key::ClientRack).is_empty() {
            let selector = "org.apache.kafka.common.replica.RackAwareReplicaSelector";
            broker.insert("replica.selector.class".into(), selector.into());
        }
        // A power loss learns from this checkpoint what a timer has synced.
        let syncs_by_timer = settings.number(Key::LogFlushSchedulerIntervalMs) < i64::MAX as u64;
        broker
            .insert("log.flush.offset.checkpoint.interval.ms".into(), if syncs_by_timer { "20" } else { "500" }.into());
        let mut topic = side(settings, Side::Topic);
        // A program of the user's may compress, and our readers do not decompress.
        topic.insert("compression.type".into(), "uncompressed".into());
        Config {
            topic,
            controller: side(settings, Side::Controller),
            broker,
            replicas: settings.number(Key::ReplicationFactor) as usize,
            elr: elr(settings),
            tuning,
        }
    }

    /// Kafka's defaults on two brokers, but for a quicker heartbeat.
    pub fn plain(elr: i16) -> Config {
        let broker = properties([("broker.heartbeat.interval.ms", "200")]);
        let (topic, controller) = Default::default();
        Config { topic, controller, broker, replicas: 2, elr, tuning: Tuning::QuickStart }
    }

    /// The settings that this node must confirm.
    pub fn chosen(&self, node: Node) -> &Properties {
        if node.is_broker() { &self.broker } else { &self.controller }
    }

    /// The node's whole file. Its data goes in a folder of its name, where it is started.
    pub fn of_node(&self, node: Node, listens: SocketAddr, advertised: impl Fn(Node) -> SocketAddr) -> Properties {
        let (role, listener) = if node.is_broker() { ("broker", "PLAINTEXT") } else { ("controller", "CONTROLLER") };
        let mut file = properties([
            ("node.id", &*node.id().to_string()),
            ("process.roles", role),
            ("log.dirs", &node.to_string()),
            ("listeners", &format!("{listener}://{listens}")),
            ("advertised.listeners", &format!("{listener}://{}", advertised(node))),
            ("controller.listener.names", "CONTROLLER"),
            ("controller.quorum.voters", &format!("0@{}", advertised(Node::CONTROLLER))),
            ("controller.quorum.append.linger.ms", "5"),
            // A broker that starts while it is cut off must wait, and not exit.
            ("initial.broker.registration.timeout.ms", "2147483647"),
            ("auto.create.topics.enable", "false"),
            // Our consumers join no group, but librdkafka looks for its coordinator all the same.
            ("offsets.topic.num.partitions", "1"),
            ("offsets.topic.replication.factor", "1"),
        ]);
        if node.is_broker() {
            file.insert("broker.rack".into(), node.to_string());
        }
        if self.tuning == Tuning::QuickStart {
            file.extend(properties([
                ("num.network.threads", "2"),
                ("num.io.threads", "3"),
                ("background.threads", "4"),
            ]));
        }
        file.insert("log.cleaner.dedupe.buffer.size".into(), "2097152".into());
        file.extend(self.chosen(node).clone());
        file
    }
}

pub fn elr(settings: &Settings) -> i16 {
    settings.flag(Key::EligibleLeaderReplicasVersion).into()
}

pub fn side(settings: &Settings, side: Side) -> Properties {
    settings.properties(side).map(|(name, value)| (name.to_owned(), value)).collect()
}

pub fn properties<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Properties {
    pairs.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

pub fn write(path: &Path, properties: &Properties) -> Result<()> {
    let write = || -> Result<()> {
        let mut writer = java_properties::PropertiesWriter::new(File::create(path)?);
        properties.iter().try_for_each(|(name, value)| writer.write(name, value))?;
        Ok(writer.finish()?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Fails unless the node has every wanted value, so that a report shows only settings in force.
pub fn compare(node: Node, wanted: &Properties, found: &Properties) -> Result<()> {
    for (name, value) in wanted {
        match found.get(name) {
            Some(found) if found == value => {}
            Some(found) => bail!("{name} did not take effect: {node} has {found}, not {value}"),
            None => bail!("{name} did not take effect: {node} does not know it"),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_that_differs_or_is_unknown_is_an_error() {
        let compare = |found| compare(Node::new(1), &properties([("a", "1")]), &found).map_err(|it| it.to_string());
        assert_eq!(compare(properties([("a", "1"), ("b", "2")])), Ok(()));
        assert_eq!(compare(properties([("a", "2")])).unwrap_err(), "a did not take effect: b1 has 2, not 1");
        assert_eq!(compare(properties([])).unwrap_err(), "a did not take effect: b1 does not know it");
    }
}
