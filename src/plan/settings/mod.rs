//! The one table of settings, and a cell's effective values.
//! A value is always held as text in its one spelling, so equal settings compare equal.

mod entries;
mod file;
mod near_miss;
mod resolve;
mod table;
mod value;

use std::{borrow::Cow, fmt, sync::Arc, time::Duration};

use indexmap::IndexMap;

pub(super) use self::{
    file::Files,
    resolve::{Choices, Context},
    value::{flag, whole_number},
};
pub use self::{
    table::{Mapping, Scope, Setting, Side, TABLE},
    value::Kind,
};
use super::error::{closest, quote};
use crate::history::Effective;

/// One for each row of [`TABLE`], in its order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    ReplicationFactor,
    MinInsyncReplicas,
    UncleanLeaderElectionEnable,
    FlushMessages,
    FlushMs,
    EligibleLeaderReplicasVersion,
    AutoLeaderRebalanceEnable,
    LeaderImbalanceCheckIntervalSeconds,
    UncleanLeaderElectionIntervalMs,
    BrokerSessionTimeoutMs,
    BrokerHeartbeatIntervalMs,
    ControlledShutdownEnable,
    ReplicaLagTimeMaxMs,
    ReplicaFetchWaitMaxMs,
    ReplicaFetchMinBytes,
    ReplicaFetchMaxBytes,
    ReplicaFetchBackoffMs,
    ReplicaSocketTimeoutMs,
    ReplicaHighWatermarkCheckpointIntervalMs,
    LogFlushSchedulerIntervalMs,
    LogTruncation,
    KafkaVersion,
    Acks,
    EnableIdempotence,
    Retries,
    MaxInFlightRequestsPerConnection,
    BatchSize,
    LingerMs,
    RequestTimeoutMs,
    DeliveryTimeoutMs,
    RetryBackoffMs,
    RetryBackoffMaxMs,
    ReconnectBackoffMs,
    ReconnectBackoffMaxMs,
    MetadataMaxAgeMs,
    FetchMaxWaitMs,
    ClientRack,
}

impl Key {
    pub fn setting(self) -> &'static Setting {
        &TABLE[self as usize]
    }

    pub fn name(self) -> &'static str {
        self.setting().name
    }

    /// The setting with this name or alias.
    pub fn named(name: &str) -> Option<Key> {
        TABLE.iter().find(|setting| setting.spellings().any(|spelling| spelling == name)).map(|setting| setting.key)
    }

    /// Like [`Key::named`], or else what is wrong and the way out.
    pub(super) fn find(name: &str) -> Result<Key, (String, String)> {
        Key::named(name).ok_or_else(|| {
            let help = match near_miss::of(name).or_else(|| closest(name, TABLE.iter().flat_map(Setting::spellings))) {
                Some(known) => format!("did you mean `{known}`?"),
                None => "leave it out, or choose one of those in docs/settings.md, such as `acks`".into(),
            };
            (format!("{} is not a setting that chaos knows", quote(name)), help)
        })
    }

    /// A value as people write it, in its one spelling; or else what is wrong and the way out.
    pub fn read(self, written: &str) -> Result<String, (String, String)> {
        let kind = self.setting().kind;
        kind.read(written).ok_or_else(|| (format!("{self} cannot be {}", quote(written)), format!("give it {kind}")))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Where a value came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Default,
    Plan,
    Matrix,
    Set,
    /// `FILE:LINE`.
    File(Arc<str>),
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Origin::Default => "default",
            Origin::Plan => "plan",
            Origin::Matrix => "matrix",
            Origin::Set => "--set",
            Origin::File(place) => place,
        })
    }
}

/// A value for every setting.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// In the order of [`TABLE`].
    values: Arc<[(Cow<'static, str>, Origin)]>,
    /// The producer is a program of the user's, which may ignore its settings.
    offered: bool,
}

impl Settings {
    /// The value in its one spelling: `all`, `true`, `leader-epoch`; empty for an unset `client.rack`.
    pub fn text(&self, key: Key) -> String {
        self.value(key).to_owned()
    }

    pub fn value(&self, key: Key) -> &str {
        &self.values[key as usize].0
    }

    pub fn origin(&self, key: Key) -> &Origin {
        &self.values[key as usize].1
    }

    pub fn number(&self, key: Key) -> u64 {
        self.value(key).parse().unwrap_or_else(|_| panic!("{key} is not a number"))
    }

    /// Also reads the level of a feature.
    pub fn flag(&self, key: Key) -> bool {
        self.value(key) != "false" && (self.value(key) == "true" || self.number(key) > 0)
    }

    pub fn duration(&self, key: Key) -> Duration {
        let Kind::Time { unit, .. } = key.setting().kind else { panic!("{key} is not a time") };
        Duration::from_millis(self.number(key) * unit.as_millis() as u64)
    }

    /// Every value by name, with where it came from.
    pub fn effective(&self) -> IndexMap<String, Effective> {
        let describe = |setting: &Setting| Effective {
            value: self.text(setting.key),
            from: self.origin(setting.key).to_string(),
            offered: self.offered && setting.scope.reaches_producer(),
        };
        TABLE.iter().map(|setting| (setting.name.to_owned(), describe(setting))).collect()
    }

    /// What one side of a real Kafka run is to be told, under its own names. An unset `client.rack` is left out.
    pub fn properties(&self, side: Side) -> impl Iterator<Item = (&'static str, String)> {
        TABLE.iter().filter(|setting| !self.value(setting.key).is_empty()).flat_map(move |setting| {
            setting.mappings.iter().filter(move |mapping| mapping.side == side).map(|mapping| {
                let value = match mapping.range {
                    Some((least, most)) => self.number(setting.key).clamp(least, most).to_string(),
                    None => self.text(setting.key),
                };
                (mapping.name.unwrap_or(setting.name), value)
            })
        })
    }
}
