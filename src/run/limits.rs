//! How long the runner waits for anything. Every limit is far above what a healthy cluster needs
//! under the cell's own timers, so that one which expires means something.

use std::time::Duration;

use crate::plan::settings::{Key, Settings};

/// What a JVM may take to start on a busy machine.
pub const START_UP: Duration = Duration::from_secs(30);
/// A first launch also formats storage, and may queue behind those of other runs.
const LAUNCH: Duration = Duration::from_secs(300);
pub const SHUT_DOWN: Duration = Duration::from_secs(60);
/// A timer that is longer than this was set to mean "never".
const NEVER: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub session: Duration,
    pub required: Duration,
    /// How much longer a wait for a certain leader may take, since the controller may hand back the lead.
    pub rebalance: Duration,
    /// For every pending send to get its outcome.
    pub settle: Duration,
    /// The longest pause between two looks at something that sends no event.
    pub poll: Duration,
}

impl Limits {
    pub fn new(settings: &Settings) -> Limits {
        let time = |key| settings.duration(key).min(NEVER);
        let session = time(Key::BrokerSessionTimeoutMs);
        let rebalance = match settings.flag(Key::AutoLeaderRebalanceEnable) {
            true => time(Key::LeaderImbalanceCheckIntervalSeconds),
            false => Duration::ZERO,
        };
        // A recovery can run through each timer of the first list several times, and of the second once.
        let repeated = [
            Key::ReplicaLagTimeMaxMs,
            Key::ReplicaFetchWaitMaxMs,
            Key::ReplicaFetchBackoffMs,
            Key::RequestTimeoutMs,
            Key::LingerMs,
            Key::RetryBackoffMaxMs,
            Key::ReconnectBackoffMaxMs,
            Key::FetchMaxWaitMs,
        ];
        let single = [Key::MetadataMaxAgeMs, Key::UncleanLeaderElectionIntervalMs];
        let slowest =
            repeated.map(|key| 4 * time(key)).into_iter().chain(single.map(time)).fold(Duration::ZERO, Ord::max);
        let required = (20 * session).max(slowest + 5 * session);
        let poll = (time(Key::ReplicaFetchWaitMaxMs) / 8).max(Duration::from_millis(1));
        Limits { session, required, rebalance, settle: required + time(Key::DeliveryTimeoutMs), poll }
    }

    pub fn optional(&self) -> Duration {
        2 * self.session
    }

    pub fn sick_ending(&self) -> Duration {
        8 * self.session
    }

    pub fn launch(&self) -> Duration {
        LAUNCH + self.required
    }
}
