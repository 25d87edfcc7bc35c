//! The safety properties of Kafka's replication, checked after every input of a simulated run.
//!
//! Those about the ISR and ELR always hold. Those about committed records hold under `acks=all` with
//! truncation by leader epoch, until something happens that Kafka does not promise to survive.
//! An offset and an epoch name a record, so two logs are compared by their epochs.

use std::sync::Arc;

use crate::{
    batch,
    config::{Config, Truncation},
    ids::{BrokerSet, NodeId, Offset},
    machine::{Note, Outcome, Output},
    metadata::{Election, Metadata},
    replication::{Broker, Replica},
    storage::Epochs,
};

type Checked = Result<(), String>;

pub struct Invariants {
    elr_enabled: bool,
    starting_min_isr: usize,
    /// A leader and the controller may disagree about a changed minimum for a while.
    min_isr_changed: bool,
    records_are_safe: bool,
    /// The first breach says it all.
    breached: bool,
    metadata: Arc<Metadata>,
    partitions: Vec<Copies>,
}

#[derive(Clone, Default)]
struct Copies {
    /// Everything that was ever below a high watermark.
    committed: Contents,
    /// By node id. A broker that is down keeps its log.
    logs: [Contents; NodeId::COUNT],
}

#[derive(Clone, Default)]
struct Contents {
    end: Offset,
    epochs: Epochs,
}

impl Contents {
    fn set(&mut self, end: Offset, epochs: &Epochs) {
        self.end = end;
        if self.epochs != *epochs {
            self.epochs.clone_from(epochs);
        }
    }

    fn agrees(&self, other: &Contents, end: Offset) -> bool {
        end <= self.end.min(other.end) && self.epochs.before(end) == other.epochs.before(end)
    }
}

macro_rules! require {
    ($holds:expr, $($message:tt)+) => {
        if !$holds {
            return Err(format!($($message)+));
        }
    };
}

impl Invariants {
    pub fn new(config: &Config) -> Invariants {
        Invariants {
            elr_enabled: config.eligible_leader_replicas,
            starting_min_isr: config.topic.min_insync_replicas,
            min_isr_changed: false,
            records_are_safe: false,
            breached: false,
            metadata: Arc::default(),
            partitions: vec![Copies::default(); config.assignment.len()],
        }
    }

    pub fn assume_acks_all(&mut self, config: &Config) {
        self.records_are_safe = config.truncation == Truncation::LeaderEpoch;
    }

    pub fn data_may_be_lost(&mut self) {
        self.records_are_safe = false;
    }

    pub fn check_controller(&mut self, metadata: &Arc<Metadata>, outputs: &[Output]) -> Checked {
        if Arc::ptr_eq(metadata, &self.metadata) {
            return Ok(());
        }
        self.metadata = metadata.clone();
        self.min_isr_changed |= metadata.topic.min_insync_replicas != self.starting_min_isr;
        // One input can elect a leader and depose it again, which only the notes show.
        let gambled = outputs.iter().any(|output| {
            matches!(output, Output::Note(Note::Partition { state, .. })
                if matches!(state.election, Some(Election::Unclean | Election::LastKnown)))
        });
        self.records_are_safe &= !gambled && !self.min_isr_changed;
        let checked = (0..metadata.partitions.len()).try_for_each(|partition| {
            in_partition(partition, self.check_sets(partition).and_then(|()| self.check_candidates(partition)))
        });
        self.first_only(checked)
    }

    pub fn check_broker(&mut self, node: NodeId, broker: &Broker) -> Checked {
        let checked = broker.replicas().try_for_each(|replica| {
            in_partition(
                replica.partition(),
                self.check_quorum(node, replica).and_then(|()| self.check_log(node, replica)),
            )
        });
        self.first_only(checked)
    }

    /// Nothing is acknowledged or read before it is committed.
    pub fn check_client(&mut self, outputs: &[Output]) -> Checked {
        let checked = outputs.iter().filter(|_| self.records_are_safe).try_for_each(|output| {
            let (partition, end, verb) = match output {
                Output::Note(Note::Settled {
                    partition, count, outcome: Outcome::Acked { at: Some(at), .. }, ..
                }) => (*partition, at.offset + *count, "acknowledged"),
                Output::Note(Note::Consumed { partition, from, batches }) => {
                    (*partition, *from + batch::records(batches, *from).count() as u64, "read")
                }
                _ => return Ok(()),
            };
            let committed = self.partitions[partition].committed.end;
            require!(
                end <= committed,
                "partition {partition}: records up to {end} were {verb}, but committed only up to {committed}"
            );
            Ok(())
        });
        self.first_only(checked)
    }

    fn check_sets(&self, partition: usize) -> Checked {
        let state = &self.metadata.partitions[partition];
        let (isr, elr) = (state.isr, state.elr);
        require!(
            state.assigned().covers(isr | elr) && isr - elr == isr,
            "ISR {isr} and ELR {elr} are not disjoint sets of replicas"
        );
        require!(
            elr.is_empty() || isr.len() < self.metadata.min_isr(state),
            "ELR {elr} stands beside a sufficient ISR {isr}"
        );
        require!(state.leader.is_none_or(|leader| isr.contains(leader)), "the leader is not in ISR {isr}");
        let keeps_last_member = !self.elr_enabled && isr.len() == 1 && state.leader.is_none();
        require!(
            keeps_last_member || isr.iter().all(|member| self.metadata.is_active(member)),
            "ISR {isr} holds a fenced broker"
        );
        Ok(())
    }

    /// Whoever the controller could elect cleanly holds all that was committed, and somebody does.
    fn check_candidates(&self, partition: usize) -> Checked {
        let Some(state) = self.metadata.partitions.get(partition).filter(|_| self.records_are_safe) else {
            return Ok(());
        };
        let Copies { committed, logs } = &self.partitions[partition];
        let is_complete = |broker: NodeId| logs[broker.index()].agrees(committed, committed.end);
        let lacking: BrokerSet = (state.isr | state.elr).iter().filter(|&broker| !is_complete(broker)).collect();
        require!(lacking.is_empty(), "{lacking} may be elected, but lacks committed records below {}", committed.end);
        require!(
            state.replicas.iter().copied().any(is_complete),
            "no replica holds the committed records below {}",
            committed.end
        );
        Ok(())
    }

    /// While the current leader can commit, it waits for everyone whom the controller might elect.
    fn check_quorum(&self, node: NodeId, replica: &Replica) -> Checked {
        require!(replica.leader() != Some(node), "{node} fetches from itself");
        let own = replica.state();
        if let Some(counted) = replica.maximal_isr()
            && let Some(current) = self.metadata.partitions.get(replica.partition())
            && current.leader_epoch == own.leader_epoch
            && own.isr.len() >= self.metadata.min_isr(current)
            && !self.min_isr_changed
        {
            let candidates = current.isr | current.elr;
            require!(
                counted.covers(candidates),
                "{node} commits with {counted}, but any of {candidates} may be elected"
            );
        }
        Ok(())
    }

    /// Replicas agree below their high watermarks, and with everything that was committed before.
    fn check_log(&mut self, node: NodeId, replica: &Replica) -> Checked {
        if !self.records_are_safe {
            return Ok(());
        }
        let Copies { committed, logs } = &mut self.partitions[replica.partition()];
        let (log, high_watermark) = (&mut logs[node.index()], replica.high_watermark());
        let shrank = replica.log().end() < log.end;
        log.set(replica.log().end(), replica.log().epochs());
        let shared = high_watermark.min(committed.end);
        require!(
            log.agrees(committed, shared),
            "{node} differs from the committed log below its high watermark {high_watermark}"
        );
        let advanced = high_watermark > committed.end;
        if advanced {
            committed.set(high_watermark, &log.epochs);
        }
        if advanced || shrank { self.check_candidates(replica.partition()) } else { Ok(()) }
    }

    fn first_only(&mut self, checked: Checked) -> Checked {
        if checked.is_err() && std::mem::replace(&mut self.breached, true) { Ok(()) } else { checked }
    }
}

fn in_partition(partition: usize, checked: Checked) -> Checked {
    checked.map_err(|breach| format!("partition {partition}: {breach}"))
}
