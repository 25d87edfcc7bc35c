//! Decides what the user's own settings files describe, and which of their values count.
//! They hold secrets, so no error repeats a value, and only checked values of known settings are kept.

use std::path::{Path, PathBuf};

use super::{
    Choices, Key, Origin, Scope, Setting,
    entries::{self, Entry},
    near_miss,
    table::REFRESH,
};
use crate::plan::{Error, Result, error::quote};

/// Keys that chaos skips, but that show what a file describes.
const BROKER_SIGNS: [&str; 7] =
    ["listeners", "process.roles", "node.id", "broker.id", "log.dirs", "log.dir", "zookeeper.connect"];
/// Only Java's producer has these.
const PRODUCER_SIGNS: [&str; 2] = ["key.serializer", "value.serializer"];
const CONSUMER_SIGNS: [&str; 4] = ["group.id", "auto.offset.reset", "key.deserializer", "value.deserializer"];
const LIBRDKAFKA_SIGNS: [&str; 10] = [
    "metadata.broker.list",
    "queue.buffering.max.messages",
    "queue.buffering.max.kbytes",
    "batch.num.messages",
    "compression.codec",
    "sasl.mechanisms",
    "sasl.username",
    "ssl.ca.location",
    "socket.keepalive.enable",
    "statistics.interval.ms",
];

/// What all the `--settings` files say together.
#[derive(Clone, Debug, Default)]
pub struct Files {
    pub values: Choices,
    brokers: bool,
    producer: bool,
    /// A line that shows a producer's file to be written for librdkafka.
    librdkafka: Option<String>,
}

impl Files {
    pub fn read(paths: &[PathBuf]) -> Result<Files> {
        let mut files = Files::default();
        paths.iter().try_for_each(|path| files.add(path))?;
        // The one default of librdkafka's that is less safe than Java's.
        if files.librdkafka.is_some() {
            files.values.entry(Key::EnableIdempotence).or_insert((false.to_string(), Origin::Default));
        }
        Ok(files)
    }

    /// Whether a file describes the part of the system that has this setting, and so answers for it.
    pub fn cover(&self, setting: &Setting) -> bool {
        self.brokers && setting.scope.is_server_side() || self.producer && setting.scope.reaches_producer()
    }

    /// What the user should know about how their files were read.
    pub fn remark(&self) -> Option<String> {
        let (place, (_, origin)) = self.librdkafka.as_ref().zip(self.values.get(&Key::EnableIdempotence))?;
        (*origin == Origin::Default)
            .then(|| format!("{place} is written for librdkafka, where enable.idempotence is off by default"))
    }

    fn add(&mut self, path: &Path) -> Result<()> {
        let entries = entries::read(path)?;
        let mut known = known_entries(&entries)?;
        refuse_strays(&entries, &known)?;

        let has = |names: &[&str]| holds_any(&entries, names);
        let sets = |wanted: fn(Key) -> bool| known.iter().any(|&(key, _)| wanted(key));
        let brokers = has(&BROKER_SIGNS) || sets(is_servers);
        let consumer = has(&CONSUMER_SIGNS) || sets(|key| key.setting().scope == Scope::Consumer);
        let producer = has(&PRODUCER_SIGNS)
            || sets(is_producers_alone)
            || !brokers && !consumer && sets(|key| key.setting().scope.reaches_producer());

        let names_socket_timeout = has(&[Key::ReplicaSocketTimeoutMs.name()]);
        known.retain_mut(|(key, entry)| match *key {
            Key::RequestTimeoutMs if !producer => {
                *key = Key::ReplicaSocketTimeoutMs;
                brokers && !names_socket_timeout
            }
            // The producer's and the consumers' are one setting here, and only the producer's decides a loss.
            _ if consumer && !producer && key.setting().scope == Scope::Clients => false,
            Key::MetadataMaxAgeMs => entry.key == REFRESH || !has(&[REFRESH]),
            // A real rack, such as a cloud's zone, says nothing about our brokers.
            Key::ClientRack => entry.value.as_ref().is_some_and(|rack| Key::ClientRack.read(rack).is_ok()),
            _ => true,
        });
        if known.is_empty() {
            let help = "give a broker's or a producer's file that sets at least one of the settings in \
                        docs/settings.md, such as `default.replication.factor` or `acks`";
            return Err(Error::new(path.display().to_string(), "this file holds no setting that chaos knows", help));
        }
        if producer && !has(&PRODUCER_SIGNS) {
            let spelled = known.iter().find(|(key, entry)| is_producers_alone(*key) && entry.key != key.name());
            let sign = || entries.iter().find(|entry| LIBRDKAFKA_SIGNS.contains(&entry.key.as_str()));
            let line = spelled.map(|(_, entry)| *entry).or_else(sign);
            self.librdkafka = line.map(|entry| entry.place.clone()).or(self.librdkafka.take());
        }
        self.brokers |= brokers;
        self.producer |= producer;
        known.into_iter().try_for_each(|(key, entry)| self.insert(key, entry))
    }

    fn insert(&mut self, key: Key, entry: &Entry) -> Result<()> {
        let value = checked_value(key, entry)?;
        let (first, origin) =
            self.values.entry(key).or_insert((value.clone(), Origin::File(entry.place.as_str().into())));
        if *first != value {
            let what = format!("{key} is {value} here, which disagrees with {first} at {origin}");
            return Err(Error::new(&entry.place, what, "make the two agree, or leave one out"));
        }
        Ok(())
    }
}

fn known_entries(entries: &[Entry]) -> Result<Vec<(Key, &Entry)>> {
    let mut known: Vec<(Key, &Entry)> = Vec::new();
    for entry in entries {
        if let Some(key) = Key::named(&entry.key) {
            if let Some((_, first)) = known.iter().find(|(_, first)| first.key == entry.key) {
                let what = format!("duplicate key `{}`, first set at {}", entry.key, first.place);
                return Err(Error::new(&entry.place, what, "keep one of the two"));
            }
            known.push((key, entry));
        } else if let Some(name) = near_miss::of(&entry.key) {
            let what = format!("{} is close to a setting, but chaos reads none by that name", quote(&entry.key));
            return Err(Error::new(&entry.place, what, format!("did you mean `{name}`?")));
        }
    }
    Ok(known)
}

fn holds_any(entries: &[Entry], names: &[&str]) -> bool {
    entries.iter().any(|entry| names.contains(&entry.key.as_str()))
}

/// Kafka ignores `min.insync.replicas` in a client's file, and `acks` or a topic's `flush.messages` in a broker's.
/// To honour them there would be to pass settings that are not in force.
fn refuse_strays(entries: &[Entry], known: &[(Key, &Entry)]) -> Result<()> {
    let has = |names: &[&str]| holds_any(entries, names);
    let (broker, client) = (has(&BROKER_SIGNS), has(&PRODUCER_SIGNS) || has(&["bootstrap.servers"]));
    for &(key, entry) in known {
        let (here, help) = match key.setting().aliases {
            [spelling] if broker && is_servers(key) && entry.key != *spelling => {
                ("broker", format!("a broker knows it as `{spelling}`"))
            }
            _ if broker && !client && is_producers_alone(key) => ("broker", "move it to the producer's file".into()),
            _ if client && !broker && is_servers(key) => {
                ("client", "give the topic's value in the broker's file, or with --set".into())
            }
            _ => continue,
        };
        return Err(Error::new(
            &entry.place,
            format!("`{}` has no effect on your topic in a {here}'s file", entry.key),
            help,
        ));
    }
    Ok(())
}

fn is_servers(key: Key) -> bool {
    key.setting().scope.is_server_side()
}

/// Brokers and consumers have a `request.timeout.ms` too, so it shows nothing by itself.
fn is_producers_alone(key: Key) -> bool {
    key.setting().scope == Scope::Producer && key != Key::RequestTimeoutMs
}

fn checked_value(key: Key, entry: &Entry) -> Result<String> {
    let kind = key.setting().kind;
    let refuse = |what: &str, help: String| Error::new(&entry.place, format!("{} {what}", entry.key), help);
    let written = entry.value.as_deref().ok_or_else(|| refuse("holds a list", format!("give it {kind}")))?;
    // To librdkafka these two mean "never".
    let endless = matches!((key, written.trim()), (Key::DeliveryTimeoutMs, "0") | (Key::MetadataMaxAgeMs, "-1"));
    if endless {
        return Ok(i32::MAX.to_string());
    }
    // librdkafka lingers for fractions of a millisecond too.
    let fraction = written.trim().parse::<f64>().ok().filter(|ms| key == Key::LingerMs && *ms > 0.0);
    kind.read(written).or_else(|| kind.read(&fraction?.ceil().to_string())).ok_or_else(|| {
        if written.contains("${") {
            refuse("holds an unresolved `${...}`", "fill in the file's variables first, as with `envsubst`".into())
        } else if written.contains('#') {
            refuse("has a `#` in its value", "a comment in a properties file needs a line of its own".into())
        } else {
            refuse("has a value that it cannot take", format!("give it {kind}"))
        }
    })
}
