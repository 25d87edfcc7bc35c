//! Keeps our own clients going, and tells a stall of theirs from an outage of Kafka's: a client
//! that gets nowhere with a partition that is fit to serve it makes the run inconclusive.

use std::{rc::Rc, time::Duration};

use anyhow::Result;
use tokio::time::Instant;

use crate::{
    cluster::kafka::replicas::Samples,
    history::{Journal, PartitionState, ProblemKind, Process, View},
    node::{Node, Peer},
    plan::settings::{Key, Settings},
};

const TICK: Duration = Duration::from_millis(50);
const REMIND_AFTER: Duration = Duration::from_millis(500);

pub trait Watched {
    fn name(&self) -> &str;
    /// `high_watermark` is the leader's, as last sampled.
    fn progress(&self, partition: u32, high_watermark: Option<u64>) -> Progress;
    /// Called now and then while the client gets nowhere. It must harm no healthy client.
    fn nudge(&self, help: Help) -> Result<()>;
    /// The end of a message about this client: where to learn more.
    fn see(&self) -> String;
}

#[derive(Clone, Copy)]
pub enum Help<'a> {
    /// librdkafka forgets every broker that a Metadata answer leaves out, as it does the fenced
    /// ones. If the rest then die, it never finds the cluster again unless it is reminded.
    Addresses(&'a str),
    /// If one answer both names a new leader and leaves out the old, librdkafka can lose track of
    /// the new one too, until its next scan a second later.
    Refresh,
}

pub struct Progress {
    /// Changes whenever the client gets something done.
    pub done: u64,
    pub has_work: bool,
}

#[derive(Clone)]
pub struct Watch {
    pub journal: Journal,
    pub samples: Samples,
    pub bootstrap: String,
    /// `min.insync.replicas` at the start.
    pub min_isr: u64,
    pub timers: Timers,
}

#[derive(Clone, Copy)]
pub struct Timers {
    request: Duration,
    /// The longest that a client waits of its own accord, before it sends or tries again.
    backoff: Duration,
    /// A client may rightly lose this long on one request to a broker that has been replaced.
    one_attempt: Duration,
    /// By now it has also refreshed its metadata, and had bad luck twice more.
    every_attempt: Duration,
}

impl Timers {
    pub fn new(settings: &Settings) -> Timers {
        let time = |key| settings.duration(key).min(Duration::from_secs(3600));
        let backoff = time(Key::LingerMs) + time(Key::RetryBackoffMaxMs).max(time(Key::ReconnectBackoffMaxMs));
        let one_attempt = time(Key::RequestTimeoutMs) + 2 * backoff + REMIND_AFTER;
        let every_attempt = 3 * one_attempt + time(Key::MetadataMaxAgeMs);
        Timers { request: time(Key::RequestTimeoutMs), backoff, one_attempt, every_attempt }
    }
}

impl Watch {
    /// A producer's stall would count as time unavailable, so a long one matters even if no wait expires.
    pub async fn over(self, client: Rc<dyn Watched>, is_producer: bool) -> Result<()> {
        let partitions = self.journal.view().partitions.len();
        let mut idle: Vec<Idle> = (0..partitions).map(|_| Idle::new()).collect();
        let mut reminded = Instant::now();
        let mut outage_seen = false;
        loop {
            let is_new_outage =
                |view: &View| !outage_seen && view.problems.iter().any(|it| it.kind == ProblemKind::Outage);
            let outage = tokio::time::timeout(TICK, self.journal.until_cluster(is_new_outage)).await.is_ok();
            outage_seen |= outage;
            let Timers { one_attempt, every_attempt, .. } = self.timers;
            let allowed = if outage { Some(one_attempt) } else { is_producer.then_some(every_attempt) };
            let longest = idle.iter().map(|idle| idle.while_fit.elapsed()).zip(0..).max();
            if let Some((stalled, partition)) = longest.filter(|(stalled, _)| allowed.is_some_and(|it| *stalled > it)) {
                let message = format!(
                    "{} stalled for {:.1} s although partition {partition} was healthy, which is no outage of Kafka's{}",
                    client.name(),
                    stalled.as_secs_f64(),
                    client.see()
                );
                self.journal.problem(ProblemKind::Sick, message);
                return Ok(());
            }

            for (idle, state) in idle.iter_mut().zip(&self.journal.view().partitions) {
                let sample =
                    state.leader.and_then(|leader| self.samples.borrow().get(&(leader, state.partition)).copied());
                let progress = client.progress(state.partition, sample.map(|sample| sample.high_watermark));
                idle.update(progress, self.is_fit(state, is_producer));
            }
            if reminded.elapsed() > REMIND_AFTER && idle.iter().any(|idle| idle.since.elapsed() > REMIND_AFTER) {
                client.nudge(Help::Addresses(&self.bootstrap))?;
                reminded = Instant::now();
            }
            if idle.iter().any(|idle| idle.while_fit.elapsed() > self.timers.backoff + TICK) && self.nothing_hangs() {
                client.nudge(Help::Refresh)?;
            }
        }
    }

    /// A client that waits on a frozen or cut-off broker gets no hint that a user's would not.
    fn nothing_hangs(&self) -> bool {
        let view = self.journal.view();
        view.links.are_whole() && (0..=Node::MAX_BROKERS).all(|id| view.node(Node::new(id)).process != Process::Paused)
    }

    /// Whether nothing that the plan has done stands between a client and this partition.
    fn is_fit(&self, state: &PartitionState, is_producer: bool) -> bool {
        let (view, Some(leader)) = (self.journal.view(), state.leader.map(Peer::Node)) else { return false };
        let is_clear = |a: Peer, b: Peer| {
            view.links.connects(a, b) && (view.links.delay((a, b)) + view.links.delay((b, a))) * 4 < self.timers.request
        };
        let is_in_step = |&member: &Node| {
            view.node(member).is_serving()
                && [leader, Peer::Clients, Peer::Node(Node::CONTROLLER)]
                    .into_iter()
                    .all(|it| is_clear(Peer::Node(member), it))
        };
        // A consumer may rightly stay with any replica that answers it, in sync or not.
        let holds_no_consumer = |replica: &Node| view.node(*replica).process == Process::Down || is_in_step(replica);
        state.commits_with(state.isr.len(), view.min_isr(self.min_isr))
            && state.isr.iter().all(is_in_step)
            && (is_producer || state.replicas.iter().all(holds_no_consumer))
    }
}

/// Since when a client has had work on one partition, and got none of it done.
struct Idle {
    done: u64,
    since: Instant,
    while_fit: Instant,
}

impl Idle {
    fn new() -> Idle {
        Idle { done: 0, since: Instant::now(), while_fit: Instant::now() }
    }

    fn update(&mut self, Progress { done, has_work }: Progress, is_fit: bool) {
        if done != self.done || !has_work {
            *self = Idle { done, ..Idle::new() };
        } else if !is_fit {
            self.while_fit = Instant::now();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::{action::Action, history::Event};

    const SECOND: Duration = Duration::from_secs(1);

    struct Stuck(Cell<u32>);

    impl Watched for Stuck {
        fn name(&self) -> &str {
            "producer 0"
        }

        fn progress(&self, _: u32, _: Option<u64>) -> Progress {
            Progress { done: 0, has_work: true }
        }

        fn nudge(&self, _: Help) -> Result<()> {
            self.0.update(|count| count + 1);
            Ok(())
        }

        fn see(&self) -> String {
            String::new()
        }
    }

    /// The problems after a wait for a stuck client expires, with b1 alone in sync, after this fault.
    async fn problems(fault: Action) -> Vec<ProblemKind> {
        let (journal, b1) = (Journal::new(drop), Node::new(1));
        journal.record(Event::Registration { broker: b1, epoch: 1, fenced: false });
        journal.record(Event::Registration { broker: Node::new(2), epoch: 1, fenced: false });
        let state =
            PartitionState { leader: Some(b1), replicas: vec![b1, Node::new(2)], isr: vec![b1], ..Default::default() };
        journal.record(Event::Partition(state));
        journal.record(Event::Action(fault));
        let watch = Watch {
            journal: journal.clone(),
            samples: Samples::default(),
            bootstrap: String::new(),
            min_isr: 1,
            timers: Timers {
                request: 3 * SECOND,
                backoff: SECOND,
                one_attempt: 4 * SECOND,
                every_attempt: 20 * SECOND,
            },
        };
        let client = Rc::new(Stuck(Cell::new(0)));
        let _ = tokio::join!(tokio::time::timeout(Duration::from_secs(20), watch.over(client.clone(), false)), async {
            tokio::time::sleep(Duration::from_secs(10)).await;
            journal.problem(ProblemKind::Outage, "no acks");
        });
        assert!(client.0.get() > 0);
        journal.view().problems.iter().map(|problem| problem.kind).collect()
    }

    #[tokio::test(start_paused = true)]
    async fn an_outage_is_blamed_on_our_client_only_if_the_partition_was_fit() {
        let b1 = Node::new(1);
        assert_eq!(problems(Action::Heal).await, [ProblemKind::Outage, ProblemKind::Sick]);
        assert_eq!(problems(Action::Kill(vec![Node::new(2)])).await, [ProblemKind::Outage, ProblemKind::Sick]);
        assert_eq!(problems(Action::Pause(vec![Node::new(2)])).await, [ProblemKind::Outage]);
        assert_eq!(problems(Action::Pause(vec![b1])).await, [ProblemKind::Outage]);
        assert_eq!(problems(Action::Cut(vec![(Peer::Node(b1), Peer::Clients)])).await, [ProblemKind::Outage]);
    }
}
