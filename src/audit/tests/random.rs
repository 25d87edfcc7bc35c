//! Small random histories in which every kind of anomaly is common.

use rand::{RngExt, SeedableRng, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;

use super::{Script, b, nodes};
use crate::{
    action::{Action, Elect},
    history::{Election, Entry, Event, Header, PartitionState, Reader, Span},
    node::Peer,
};

const SEQUENCES: u64 = 16;

pub struct Dice(pub ChaCha8Rng);

/// What stands at one offset: a record, or garbled bytes with this digest.
type Slot = Result<Span, u64>;

impl Dice {
    pub fn new(seed: u64) -> Dice {
        Dice(ChaCha8Rng::seed_from_u64(seed))
    }

    pub fn below(&mut self, limit: u64) -> u64 {
        self.0.random_range(0..limit)
    }

    pub fn one_in(&mut self, chances: u64) -> bool {
        self.below(chances) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize].clone()
    }

    /// Cuts, repeats or changes a few stretches.
    pub fn damage(&mut self, bytes: &mut Vec<u8>) {
        let numbers: [&[u8]; 6] = [b"0", b"-1", b"9", b"4294967295", b"4611686018427387904", b"18446744073709551615"];
        for _ in 0..=self.below(3) {
            let at = self.below(bytes.len() as u64 + 1) as usize;
            let end = bytes.len().min(at + self.below(200) as usize);
            let lines: Vec<_> = bytes.split_inclusive(|&byte| byte == b'\n').map(<[u8]>::to_vec).collect();
            match self.below(8) {
                0 => drop(bytes.drain(at..end)),
                1 => bytes.insert(at, self.below(256) as u8),
                2 | 3 if !lines.is_empty() => {
                    let (mut lines, line) = (lines.clone(), self.pick(&lines));
                    let index = self.below(lines.len() as u64) as usize;
                    lines[index] = line;
                    *bytes = lines.concat();
                }
                _ => {
                    let Some(colon) = (at..bytes.len()).find(|&at| matches!(bytes[at..], [b':', b'0'..=b'9', ..]))
                    else {
                        continue;
                    };
                    let digits = bytes[colon + 1..].iter().take_while(|byte| byte.is_ascii_digit()).count();
                    bytes.splice(colon + 1..colon + 1 + digits, self.pick(&numbers).iter().copied());
                }
            }
        }
    }

    /// All of a producer's records in a partition, in spans of random lengths.
    fn spans(&mut self, producer: u32, partition: u32) -> Vec<Span> {
        let (mut spans, mut first) = (Vec::new(), 0);
        while first < SEQUENCES {
            let count = (1 + self.below(5)).min(SEQUENCES - first);
            spans.push(Span { producer, partition, first, count });
            first += count;
        }
        spans
    }

    fn slots(&mut self, partition: u32) -> Vec<Slot> {
        let (first, count) = (self.below(SEQUENCES + 2), 1 + self.below(4));
        match self.pick(&[Some(0), Some(0), Some(1), Some(1), Some(2), Some(Span::SENTINEL), None]) {
            Some(producer) => singles(Span { producer, partition, first, count }).map(Ok).collect(),
            None => vec![Err(self.below(2))],
        }
    }

    fn mutate(&mut self, log: &[Slot], partition: u32) -> Vec<Slot> {
        let mut log = log.to_vec();
        for _ in 0..self.below(3) {
            let at = self.below(log.len() as u64 + 1) as usize;
            let new = self.slots(partition);
            let replaced = self.pick(&[0, new.len(), new.len(), 7]);
            log.splice(at..log.len().min(at + replaced), new);
        }
        log
    }

    /// Reads most of `log` from `from` on, in spans of random lengths.
    fn read(&mut self, reader: Reader, partition: u32, log: &[Slot], from: u64) -> Vec<Event> {
        let mut events = Vec::new();
        for (at, slot) in (0..).zip(log).skip(from as usize) {
            match (*slot, events.last_mut()) {
                _ if self.one_in(60) => {}
                (Err(digest), _) => events.push(Event::Garbled { reader, partition, offset: at, digest }),
                (Ok(next), Some(Event::Read { offset, records, .. }))
                    if (records.producer, records.end(), *offset + records.count)
                        == (next.producer, next.first, at)
                        && !self.one_in(4) =>
                {
                    records.count += 1;
                }
                (Ok(records), _) => events.push(Event::Read { reader, offset: at, records }),
            }
        }
        events
    }

    fn upheaval(&mut self, partition: u32) -> Event {
        let (broker, other) = (b(1 + self.below(3) as u8), b(self.below(4) as u8));
        let flows = vec![(Peer::Node(broker), self.pick(&[Peer::Node(other), Peer::Clients]))];
        let on: fn(_) -> Action =
            self.pick(&[Action::Kill, Action::Pause, Action::Start, Action::Wipe, Action::PowerLoss, Action::Stop]);
        let set = Action::Set([("unclean.leader.election.enable".into(), "true".into())].into());
        let (epoch, log_end) = (self.below(3) as u32, self.below(20));
        let mut members = || nodes(self.pick(&[&[][..], &[1], &[2], &[2, 3], &[1, 2, 3]]));
        let (isr, elr, replicas) = (members(), members(), nodes(&[1, 2, 3]));
        let election = self.pick(&[None, Some(Election::Clean), Some(Election::Unclean), Some(Election::LastKnown)]);
        let leader = self.pick(&[None, Some(broker), Some(broker)]);
        match self.below(9) {
            0 => Event::Step { number: 1 + epoch, text: "a step".into() },
            1 => Event::Action(on(vec![broker])),
            2 => Event::Action(self.pick(&[Action::Cut(flows), Action::Heal, Action::Elect(Elect::Unclean), set])),
            3 => Event::TookLead { broker, partition, epoch, log_end },
            4 => Event::Truncated { broker, partition, to: log_end },
            5 => Event::Replica { broker, partition, log_end, high_watermark: 0 },
            6 => Event::Registration { broker, epoch: log_end, fenced: self.one_in(2) },
            _ => Event::Partition(PartitionState { partition, leader, epoch, replicas, isr, elr, election }),
        }
    }

    /// The sends, what follows them, and the final read of one partition.
    fn partition(&mut self, partition: u32, placed: bool) -> [Vec<Event>; 3] {
        let sends = [self.spans(0, partition), self.spans(1, partition)].concat();
        let mut batches = [self.spans(0, partition), self.spans(1, partition)].concat();
        batches.sort_by_key(|batch| batch.first);
        for _ in 0..self.below(3) {
            let at = self.below(batches.len() as u64 - 1) as usize;
            batches[at..].rotate_left(1);
        }
        let (mut written, mut during) = (Vec::new(), Vec::new());
        for records in batches {
            let (offset, error) = (placed.then_some(written.len() as u64), String::new());
            let broker = self.pick(&[None, Some(b(1)), Some(b(2))]);
            during.extend(match self.below(16) {
                0 => Some(Event::Failed { records, error }),
                1 => Some(Event::Unknown { records, error }),
                2 => None,
                _ => Some(Event::Acked { records, offset, broker, epoch: None }),
            });
            written.extend(singles(records).map(Ok));
        }
        during.extend((0..self.below(30)).map(|_| self.upheaval(partition)));
        during.shuffle(&mut self.0);
        let log = self.mutate(&written, partition);
        for consumer in 0..self.below(3) as u32 {
            for _ in 0..=self.below(2) {
                let seen = self.pick(&[&written, &log, &log]).clone();
                let (mut seen, from) = (self.mutate(&seen, partition), self.below(3) * self.below(12));
                seen.truncate(10 + self.below(50) as usize);
                during.extend(self.read(Reader::Consumer(consumer), partition, &seen, from));
            }
        }
        let mut after = self.read(Reader::Replica(b(1)), partition, &written, 0);
        after.push(Event::FinalReadBegan { partition });
        for (broker, copy) in [(2, log.clone()), (1, self.mutate(&log, partition)), (3, self.mutate(&log, partition))] {
            if self.one_in(8) {
                after.extend(self.read(Reader::Replica(b(broker)), partition, &written, 5));
            }
            after.extend(self.read(Reader::Replica(b(broker)), partition, &copy, 0));
        }
        let end = log.len() as u64 - self.below(2);
        after.push(Event::FinalReadEnded { partition, leader: b(2), replicas: nodes(&[1, 2, 3]), end });
        [sends.into_iter().map(Event::Sent).collect(), during, after]
    }
}

pub fn singles(span: Span) -> impl Iterator<Item = Span> {
    (span.first..span.end()).map(move |first| Span { first, count: 1, ..span })
}

pub fn history(seed: u64) -> (Header, Vec<Entry>) {
    let mut dice = Dice::new(seed);
    let acks = dice.pick(&["0", "1", "all", "all"]);
    let header = Header { partitions: 1 + dice.below(2) as u32, ..Script::new(&[("acks", acks)]).header };
    let parts: Vec<_> = (0..header.partitions).map(|partition| dice.partition(partition, acks != "0")).collect();
    let mut events: Vec<_> = (0..3).flat_map(|phase| parts.iter().flat_map(move |part| part[phase].clone())).collect();
    let sending = parts.iter().map(|part| part[0].len() + part[1].len()).sum::<usize>();
    events.insert(sending - dice.below(sending as u64 / 2) as usize, Event::Ending);
    events.push(Event::End);
    let mut us = 0;
    let entries = events.into_iter().map(|event| {
        us += dice.below(4);
        Entry { us, event }
    });
    (header, entries.collect())
}
