//! Tests of the audit as a whole: histories go in, counts and findings come out.

mod advice;
mod blame;
mod counts;
mod explanations;
mod files;
mod imports;
mod model;
mod random;
mod runs;
mod timelines;
mod verdicts;

use std::path::{Path, PathBuf};

use strum::IntoEnumIterator;

use super::{Audit, Auditor};
use crate::{
    action::Action,
    expect::Anomaly,
    history::{Effective, Election, Entry, Event, FORMAT, Header, PartitionState, Reader, Span},
    node::Node,
};

const UNCLEAN: &str = "unclean.leader.election.enable";

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn b(id: u8) -> Node {
    Node::new(id)
}

fn nodes(ids: &[u8]) -> Vec<Node> {
    ids.iter().map(|&id| b(id)).collect()
}

/// Records of producer 0 in partition 0.
fn records(range: std::ops::Range<u64>) -> Span {
    Span { producer: 0, partition: 0, first: range.start, count: range.end - range.start }
}

fn sentinel(attempt: u64) -> Span {
    Span { producer: Span::SENTINEL, ..records(attempt..attempt + 1) }
}

fn assert_findings_add_up(audit: &Audit) {
    for kind in Anomaly::iter() {
        let found: u64 =
            audit.findings.iter().filter(|finding| finding.kind == kind).map(|finding| finding.count).sum();
        assert_eq!(found, audit.counts.anomaly(kind).unwrap_or(0), "{kind} in {:#?}", audit.findings);
    }
}

/// A history written by hand, one millisecond to an event.
struct Script {
    header: Header,
    entries: Vec<Entry>,
    ms: u64,
    steps: u32,
    epoch: u32,
    leader: Option<Node>,
    replicas: Vec<Node>,
}

impl Script {
    /// Three brokers in sync, with b1 leading.
    fn new(settings: &[(&str, &str)]) -> Script {
        let defaults = [
            ("acks", "all"),
            ("min.insync.replicas", "1"),
            ("replication.factor", "3"),
            (UNCLEAN, "false"),
            ("eligible.leader.replicas.version", "1"),
            ("flush.messages", "9223372036854775807"),
            ("log.truncation", "leader-epoch"),
            ("enable.idempotence", "true"),
            ("max.in.flight.requests.per.connection", "5"),
        ];
        let settings = defaults.iter().chain(settings).map(|&(key, value)| {
            (key.to_owned(), Effective { value: value.into(), from: "plan".into(), offered: false })
        });
        let header =
            Header { format: FORMAT, brokers: 3, partitions: 1, settings: settings.collect(), ..Header::default() };
        let mut script = Script {
            header,
            entries: Vec::new(),
            ms: 0,
            steps: 0,
            epoch: 0,
            leader: Some(b(1)),
            replicas: nodes(&[1, 2, 3]),
        };
        for id in 1..=3 {
            script.add(Event::Registration { broker: b(id), epoch: 1, fenced: false });
        }
        script.isr(&[1, 2, 3], &[]);
        script
    }

    fn add(&mut self, event: Event) -> &mut Script {
        self.ms += 1;
        self.entries.push(Entry { us: self.ms * 1000, event });
        self
    }

    /// The next event comes at this time.
    fn at(&mut self, ms: u64) -> &mut Script {
        self.ms = ms - 1;
        self
    }

    fn step(&mut self, action: Action) -> &mut Script {
        self.steps += 1;
        self.add(Event::Step { number: self.steps, text: "a step".into() }).add(Event::Action(action))
    }

    fn state(&mut self, isr: &[u8], elr: &[u8], election: Option<Election>) -> &mut Script {
        let (leader, epoch, replicas) = (self.leader, self.epoch, self.replicas.clone());
        self.add(Event::Partition(PartitionState {
            partition: 0,
            leader,
            epoch,
            replicas,
            isr: nodes(isr),
            elr: nodes(elr),
            election,
        }))
    }

    fn isr(&mut self, isr: &[u8], elr: &[u8]) -> &mut Script {
        self.state(isr, elr, None)
    }

    fn leaderless(&mut self, isr: &[u8], elr: &[u8]) -> &mut Script {
        (self.leader, self.epoch) = (None, self.epoch + 1);
        self.isr(isr, elr)
    }

    /// Elects the first of `isr`.
    fn elect(&mut self, isr: &[u8], election: Election, log_end: Option<u64>) -> &mut Script {
        let (broker, epoch) = (b(isr[0]), self.epoch + 1);
        (self.leader, self.epoch) = (Some(broker), epoch);
        self.state(isr, &[], Some(election));
        match log_end {
            Some(log_end) => self.add(Event::TookLead { broker, partition: 0, epoch, log_end }),
            None => self,
        }
    }

    fn ack(&mut self, records: Span, offset: Option<u64>) -> &mut Script {
        self.add(Event::Acked { records, offset, broker: self.leader, epoch: None })
    }

    /// Sent, and acked by the leader.
    fn write(&mut self, records: Span, offset: u64) -> &mut Script {
        self.add(Event::Sent(records)).ack(records, Some(offset))
    }

    fn read(&mut self, records: Span, offset: u64) -> &mut Script {
        self.add(Event::Read { reader: Reader::Consumer(0), offset, records })
    }

    /// A final read of each of these logs, the leader's first.
    fn end_with(&mut self, logs: &[(u8, &[Span])]) -> &mut Script {
        self.add(Event::Ending).add(Event::FinalReadBegan { partition: 0 });
        for &(broker, log) in logs {
            let mut offset = 0;
            for &records in log {
                self.add(Event::Read { reader: Reader::Replica(b(broker)), offset, records });
                offset += records.count;
            }
        }
        let (replicas, end) =
            (logs.iter().map(|log| b(log.0)).collect(), logs[0].1.iter().map(|span| span.count).sum());
        self.add(Event::FinalReadEnded { partition: 0, leader: b(logs[0].0), replicas, end }).add(Event::End)
    }

    fn end(&mut self, log: &[Span]) -> &mut Script {
        self.end_with(&[(self.leader.map_or(1, Node::id), log)])
    }

    fn audit(&self) -> Audit {
        audit(&self.header, &self.entries)
    }
}

fn audit(header: &Header, entries: &[Entry]) -> Audit {
    let mut auditor = Auditor::new(header.clone());
    entries.iter().for_each(|entry| auditor.observe(entry));
    let audit = auditor.finish();
    assert_findings_add_up(&audit);
    audit
}
