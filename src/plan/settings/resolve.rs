//! From the values that were chosen to a value for every setting, or the reason why no such cell exists.

use std::{borrow::Cow, collections::BTreeMap};

use super::{Key, Kind, Origin, Setting, Settings, TABLE};
use crate::{node::Node, plan::Target};

/// The values that someone chose. Times from a file are still as the file wrote them.
pub type Choices = BTreeMap<Key, (String, Origin)>;

/// What else a cell's settings depend on.
#[derive(Clone, Copy)]
pub struct Context {
    pub target: Target,
    pub brokers: u8,
    /// Some settings file was given.
    pub from_files: bool,
    pub own_producer: bool,
}

impl Context {
    /// The settings, and why Kafka or the target would refuse them, if it would.
    pub fn resolve(self, choices: &Choices) -> (Settings, Option<String>) {
        let mut draft = Draft(TABLE.iter().map(|setting| self.start(setting, choices)).collect());
        draft.derive_defaults(self.brokers, choices);
        draft.order_times(choices);
        let settings = Settings { values: draft.0.into(), offered: self.own_producer };
        let refusal = self.refusal(&settings);
        (settings, refusal)
    }

    /// Virtual time is free, so the user's own times need no shortening there.
    fn real_times(self) -> bool {
        self.from_files && self.target == Target::Sim
    }

    fn start(self, setting: &Setting, choices: &Choices) -> (Cow<'static, str>, Origin) {
        let default = if self.real_times() && setting.is_scaled() {
            setting.kafkas_default
        } else {
            setting.default_on(self.target)
        };
        match choices.get(&setting.key) {
            Some((value, from @ Origin::File(_))) => (scale(setting, value, default).into(), from.clone()),
            Some((value, from)) => (value.clone().into(), from.clone()),
            None => (default.into(), Origin::Default),
        }
    }

    fn refusal(self, settings: &Settings) -> Option<String> {
        use Key::*;
        let show = |key: Key| match settings.origin(key) {
            Origin::File(place) if key.setting().is_scaled() && !self.real_times() => {
                format!("{key}={} (scaled from {place})", settings.value(key))
            }
            Origin::File(place) => format!("{key}={} ({place})", settings.value(key)),
            _ => format!("{key}={}", settings.value(key)),
        };
        let number = |key| settings.number(key);
        let idempotent = settings.flag(EnableIdempotence);
        let unsupported = |setting: &&Setting| setting.not_on_kafka == Some(settings.value(setting.key));
        let too_short = |&key: &Key| number(key) < number(ReplicaFetchWaitMaxMs);
        Some(if let Some(setting) = TABLE.iter().find(unsupported).filter(|_| self.target == Target::Kafka) {
            format!("Kafka has no {}", show(setting.key))
        } else if self.own_producer && self.target != Target::Kafka {
            "workload.command runs only on the kafka target".to_owned()
        } else if number(ReplicationFactor) > self.brokers.into() {
            format!(
                "{} needs more brokers than the plan's {}: raise `cluster.brokers` in your copy of it",
                show(ReplicationFactor),
                self.brokers
            )
        } else if settings.value(ClientRack).parse().is_ok_and(|rack: Node| rack.id() > self.brokers) {
            format!("{} is none of the plan's {} brokers", show(ClientRack), self.brokers)
        } else if idempotent && settings.value(Acks) != "all" {
            format!("{} needs acks=all, not {}", show(EnableIdempotence), show(Acks))
        } else if idempotent && number(Retries) == 0 {
            format!("{} needs retries above 0, not {}", show(EnableIdempotence), show(Retries))
        } else if idempotent && number(MaxInFlightRequestsPerConnection) > 5 {
            let in_flight = show(MaxInFlightRequestsPerConnection);
            format!(
                "{} allows at most 5 requests in flight, not {in_flight}, so lower that or set enable.idempotence=false",
                show(EnableIdempotence)
            )
        } else if let Some(limit) = BOUND_THE_FETCH_WAIT.into_iter().find(too_short) {
            format!("{} must not exceed {}", show(ReplicaFetchWaitMaxMs), show(limit))
        } else if number(BrokerHeartbeatIntervalMs) >= number(BrokerSessionTimeoutMs) {
            format!("{} must be below {}", show(BrokerHeartbeatIntervalMs), show(BrokerSessionTimeoutMs))
        } else if number(DeliveryTimeoutMs) < number(LingerMs) + number(RequestTimeoutMs) {
            format!("{} must cover {} plus {}", show(DeliveryTimeoutMs), show(LingerMs), show(RequestTimeoutMs))
        } else {
            return None;
        })
    }
}

const BOUND_THE_FETCH_WAIT: [Key; 2] = [Key::ReplicaLagTimeMaxMs, Key::ReplicaSocketTimeoutMs];

fn numeric(value: &str) -> u64 {
    value.parse().expect("a checked number")
}

/// A time shrinks as its default does, to the nearest unit. It stays legal, and only 0 becomes 0.
fn scale(setting: &Setting, value: &str, default: &str) -> String {
    let Kind::Time { least, .. } = setting.kind else { return value.to_owned() };
    let [time, ours, kafkas] = [value, default, setting.kafkas_default].map(|text| u128::from(numeric(text)));
    ((time * ours + kafkas / 2) / kafkas).max(least.into()).max(time.min(1)).to_string()
}

struct Draft(Vec<(Cow<'static, str>, Origin)>);

impl Draft {
    fn text(&self, key: Key) -> &str {
        &self.0[key as usize].0
    }

    fn number(&self, key: Key) -> u64 {
        numeric(self.text(key))
    }

    fn put(&mut self, key: Key, value: impl ToString) {
        self.0[key as usize].0 = value.to_string().into();
    }

    /// The defaults that follow from other values.
    fn derive_defaults(&mut self, brokers: u8, choices: &Choices) {
        use Key::*;
        let derived = [
            (ReplicationFactor, self.number(ReplicationFactor).min(brokers.into()).to_string()),
            (EligibleLeaderReplicasVersion, u8::from(!self.text(KafkaVersion).starts_with("4.0.")).to_string()),
            (EnableIdempotence, (self.text(Acks) == "all" && self.number(Retries) > 0).to_string()),
            (FlushMs, self.text(LogFlushSchedulerIntervalMs).to_owned()),
        ];
        for (key, value) in derived.into_iter().filter(|(key, _)| !choices.contains_key(key)) {
            self.put(key, value);
        }
    }

    /// Restores the order of times where a client would, or where only scaling upset it.
    fn order_times(&mut self, choices: &Choices) {
        use Key::*;
        let unset = |key| !choices.contains_key(&key);
        let in_file = |key| matches!(choices.get(&key), Some((_, Origin::File(_))));
        let scaled = |a, b| (in_file(a) || in_file(b)) && [a, b].into_iter().all(|key| in_file(key) || unset(key));
        let real = |key: Key| numeric(choices.get(&key).map_or(key.setting().kafkas_default, |(value, _)| value));

        let fetch_wait = BOUND_THE_FETCH_WAIT.map(|limit| (ReplicaFetchWaitMaxMs, limit, 0));
        for (short, long, gap) in fetch_wait.into_iter().chain([(BrokerHeartbeatIntervalMs, BrokerSessionTimeoutMs, 1)])
        {
            if scaled(short, long) && real(short) + gap <= real(long) {
                self.put(short, self.number(short).min(self.number(long) - gap));
            }
        }

        for (first, longest) in [(RetryBackoffMs, RetryBackoffMaxMs), (ReconnectBackoffMs, ReconnectBackoffMaxMs)] {
            if self.number(first) > self.number(longest) {
                let (yields, to) = if unset(longest) { (longest, first) } else { (first, longest) };
                self.put(yields, self.number(to));
            }
        }

        let (linger, delivery) = (self.number(LingerMs), self.number(DeliveryTimeoutMs));
        let needed = linger + self.number(RequestTimeoutMs);
        if delivery >= needed {
            return;
        }
        let legal_in_file = in_file(DeliveryTimeoutMs) && real(DeliveryTimeoutMs) > linger;
        if unset(DeliveryTimeoutMs) || legal_in_file && real(DeliveryTimeoutMs) >= linger + real(RequestTimeoutMs) {
            // Java's producer lengthens an unset delivery timeout in the same way.
            self.put(DeliveryTimeoutMs, needed.min(i32::MAX as u64));
        } else if legal_in_file && scaled(DeliveryTimeoutMs, RequestTimeoutMs)
            || unset(RequestTimeoutMs) && delivery > linger
        {
            // librdkafka accepts these, and ends a request when its records' time is up.
            let request = delivery.saturating_sub(linger).max(1);
            self.put(RequestTimeoutMs, request);
            self.put(DeliveryTimeoutMs, linger + request);
        }
    }
}
