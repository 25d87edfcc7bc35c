//! Reads the user's own settings files: Java properties, or a flat YAML map.
//! They hold secrets, so no error repeats a value, and only checked values of known settings are kept.

use std::path::{Path, PathBuf};

use java_properties::{LineContent, PropertiesIter};

use super::{Choices, Key, Origin, Scope, Setting, near_miss, table::REFRESH};
use crate::plan::{
    Error, Result,
    error::quote,
    load::{has_extension, read_text},
    yaml::{Content, Secrecy, Yaml},
};

/// Keys that chaos skips, but that show what a file describes.
const BROKER_SIGNS: [&str; 7] =
    ["listeners", "process.roles", "node.id", "broker.id", "log.dirs", "log.dir", "zookeeper.connect"];
const PRODUCER_SIGNS: [&str; 2] = ["key.serializer", "value.serializer"];
const CONSUMER_SIGNS: [&str; 4] = ["group.id", "auto.offset.reset", "key.deserializer", "value.deserializer"];

const FLAT: &str = "copy the Kafka settings into a .properties file or a flat YAML map, one `name: value` a line";

/// What all the `--settings` files say together.
#[derive(Clone, Debug, Default)]
pub struct Files {
    pub values: Choices,
    brokers: bool,
    producer: bool,
    /// Where a producer's setting has librdkafka's spelling.
    librdkafka: Option<String>,
}

struct Entry {
    key: String,
    /// None for a list.
    value: Option<String>,
    place: String,
}

impl Files {
    pub fn read(paths: &[PathBuf]) -> Result<Files> {
        let mut files = Files::default();
        paths.iter().try_for_each(|path| files.add(path))?;
        Ok(files)
    }

    /// Whether a file describes the part of the system that has this setting, and so answers for it.
    pub fn cover(&self, setting: &Setting) -> bool {
        self.brokers && setting.scope.is_server_side() || self.producer && setting.scope.reaches_producer()
    }

    /// Unset values take the Java client's defaults, and this one is safer than librdkafka's.
    pub fn caveat(&self) -> Option<String> {
        let place = self.librdkafka.as_ref().filter(|_| !self.values.contains_key(&Key::EnableIdempotence))?;
        Some(format!(
            "{place} is written for librdkafka, where enable.idempotence is off by default. chaos takes Java's \
             default, which is on: state it in the file, or the duplicates that retries make go untested"
        ))
    }

    fn add(&mut self, path: &Path) -> Result<()> {
        let (file, text) = (path.display().to_string(), read_text(path)?);
        let is_yaml = has_extension(path, &["yaml", "yml", "json"]);
        let entries = if is_yaml { yaml_entries(&file, &text)? } else { properties_entries(&file, &text)? };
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
            return Err(Error::new(file, "this file holds no setting that chaos knows", help));
        }
        let in_librdkafkas_words = |(key, entry): &&(Key, &Entry)| is_producers_alone(*key) && entry.key != key.name();
        self.librdkafka =
            known.iter().find(in_librdkafkas_words).map(|(_, entry)| entry.place.clone()).or(self.librdkafka.take());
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

fn properties_entries(file: &str, text: &str) -> Result<Vec<Entry>> {
    // The library drops a last line that ends in a backslash, unless a line break follows.
    let text = format!("{text}\n");
    let lines: Vec<_> = text.lines().collect();
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut entries = Vec::new();
    let mut heading = None;
    for line in PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8) {
        let line = line.map_err(|error| {
            let place = error.line_number().map_or(file.to_owned(), |number| format!("{file}:{number}"));
            Error::new(place, "this line has a `\\u` escape that cannot be read", "write a backslash as `\\\\`")
        })?;
        let place = format!("{file}:{}", line.line_number());
        let written = lines.get(line.line_number() - 1).copied().unwrap_or_default();
        let LineContent::KVPair(key, value) = line.consume_content() else { continue };
        // Nested YAML under another extension would read as properties, with its structure lost.
        if heading.is_some_and(|heading| indent(written) > heading) {
            return Err(Error::new(place, "this file is nested YAML, which chaos cannot read", FLAT));
        }
        heading = (value.is_empty() && written.trim_end().ends_with(':')).then(|| indent(written));
        entries.push(Entry { key, value: Some(value), place });
    }
    Ok(entries)
}

fn yaml_entries(file: &str, text: &str) -> Result<Vec<Entry>> {
    let root = Yaml::parse(file, text, Secrecy::HoldsSecrets)?;
    let pairs = match &root.content {
        Content::Map(pairs) => pairs.as_slice(),
        Content::Null => &[],
        _ => return Err(root.error("this file is not a flat YAML map", FLAT)),
    };
    let entry = |(key, value): &(Yaml, Yaml)| {
        if value.one_or_many().iter().any(|item| item.scalar().is_none()) {
            let shape = match key.word() {
                "spring" => " (a Spring configuration, under `spring`)",
                "services" => " (a compose file, under `services`)",
                _ => "",
            };
            return Err(key.error(format!("this file is nested YAML{shape}, which chaos cannot read"), FLAT));
        }
        let place = format!("{file}:{}", key.line);
        Ok(Entry { key: key.word().to_owned(), value: value.scalar().map(str::to_owned), place })
    };
    pairs.iter().map(entry).collect()
}
