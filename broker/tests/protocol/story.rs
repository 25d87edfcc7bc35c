//! The language of the stories. A line holds commands, separated by `;`, and `=>` lines say what
//! followed. Only `wait`, `until` and requests pass time. `cluster` begins a new story.

use std::sync::Arc;

use broker::{
    batch::{self, Builder, Sequence},
    client::{Consumer, Producer},
    ids::{BrokerEpoch, LeaderEpoch, NodeId, Offset, PartitionEpoch},
    machine::Input,
    protocol::{Fetch, Fetcher, IsrProposal, PartitionBatch, Position, Produce, Request, TopicChange},
    sim::{ActorId, Endpoint, Link, World},
    storage::{Disk, faults::DiskFault},
};

use crate::{
    narrate::Narrator,
    setup::{Options, ms, node},
};

pub fn play(script: &str) -> String {
    let (mut stage, mut transcript) = (None, String::new());
    for line in script.lines().filter(|line| !line.trim_start().starts_with("=>")) {
        transcript += &format!("{line}\n");
        for command in line.split(';').filter(|_| !line.starts_with('#')) {
            match command.split_whitespace().collect::<Vec<_>>()[..] {
                [] => {}
                ["cluster", ref options @ ..] => stage = Some(Stage::new(&Options(options))),
                [verb, ref words @ ..] => stage.as_mut().expect("a story begins with `cluster`").run(verb, words),
            }
        }
        for said in stage.iter_mut().flat_map(|stage| stage.said.drain(..)) {
            transcript += &format!("    => {said}\n");
        }
    }
    transcript
}

struct Stage {
    world: World,
    brokers: u8,
    narrator: Narrator,
    producer: Option<ActorId>,
    said: Vec<String>,
}

impl Stage {
    fn new(options: &Options) -> Stage {
        let config = options.cluster();
        let (brokers, mut world) = (config.brokers, World::new(Arc::new(config), 1));
        world.assume_acks_all();
        let mut stage = Stage { world, brokers, narrator: Narrator::default(), producer: None, said: Vec::new() };
        // One by one, so that broker epochs do not depend on chance: b1 has 2, b2 has 4, and so on.
        for id in 0..=brokers {
            stage.world.start(NodeId::new(id));
            stage.wait(10);
        }
        stage.wait(100);
        stage.said.clear();
        stage
    }

    fn run(&mut self, verb: &str, words: &[&str]) {
        let (options, nodes) = (Options(words), words.iter().map(|name| node(name)));
        match verb {
            "wait" => self.wait(words[0].trim_end_matches("ms").parse().unwrap()),
            "until" => self.until(&words.join(" ")),
            "start" => nodes.for_each(|node| self.world.start(node)),
            "kill" => nodes.for_each(|node| self.world.kill(node)),
            "stop" => nodes.for_each(|node| self.world.input(node.into(), Input::Stop)),
            "pause" => nodes.for_each(|node| self.world.pause(node)),
            "resume" => nodes.for_each(|node| self.world.resume(node)),
            "power-loss" => nodes.for_each(|node| self.damage(node, DiskFault::PowerLoss)),
            "wipe" => nodes.for_each(|node| self.damage(node, DiskFault::Wipe)),
            "flip" => nodes.for_each(|node| self.damage(node, DiskFault::BitFlip)),
            "hold" | "release" | "cut" | "isolate" | "reset" | "heal" => self.link(verb, words),
            "trace" => self.narrator.tracing = words == ["on"],
            "forge" => self.narrator.expects_breach = true,
            "logs" => self.logs(),
            "producer" => {
                let letter = |_, record, value: &mut [u8]| value[0] = b'a' + record as u8;
                let producer = Producer::new(options.producer(self.brokers), Box::new(letter));
                self.producer = Some(self.world.add_client(Box::new(producer)));
            }
            "send" => self
                .world
                .input(self.producer.unwrap(), Input::Records { partition: 0, count: words[0].parse().unwrap() }),
            "consumer" => _ = self.world.add_client(Box::new(Consumer::new(options.consumer(self.brokers)))),
            _ => {
                let (to, request) = request(verb, words);
                let values: Vec<_> = words.iter().skip(1).filter(|word| !word.contains('=')).copied().collect();
                let subject = if verb == "produce" { values.join(" ") } else { verb.into() };
                self.narrator.questions.insert(self.world.ask(to, request), subject);
                self.wait(8);
            }
        }
    }

    fn wait(&mut self, millis: u64) {
        self.world.run_until(self.world.now() + ms(millis));
        self.listen();
    }

    /// Stops at the very moment when a line with these words is said.
    fn until(&mut self, words: &str) {
        let (from, deadline) = (self.said.len(), self.world.now() + ms(20_000));
        while !self.said[from..].iter().any(|line| line.contains(words)) {
            assert!(self.world.now() < deadline, "never `{words}`, only {:#?}", self.said);
            self.world.run_until(self.world.next_event());
            self.listen();
        }
    }

    fn listen(&mut self) {
        self.said.extend(self.world.reports.drain(..).filter_map(|report| self.narrator.tell(report)));
    }

    fn damage(&mut self, node: NodeId, fault: DiskFault) {
        self.world.kill(node);
        self.world.damage(node, fault);
    }

    fn link(&mut self, verb: &str, words: &[&str]) {
        let named: Vec<Endpoint> = words
            .iter()
            .map(|&name| if name == "clients" { Endpoint::Clients } else { Endpoint::Node(node(name)) })
            .collect();
        if verb == "reset" {
            return self.world.reset(named[0], named[1]);
        }
        let everyone: Vec<_> =
            (0..=self.brokers).map(|id| Endpoint::Node(NodeId::new(id))).chain([Endpoint::Clients]).collect();
        for (&from, &to) in everyone.iter().flat_map(|from| everyone.iter().map(move |to| (from, to))) {
            let from_first = |from, to| from == named[0] && named[1..].contains(&to);
            let affected = match verb {
                "hold" | "release" => from_first(from, to),
                "cut" => from_first(from, to) || from_first(to, from),
                "isolate" => named.contains(&from) != named.contains(&to) && ![from, to].contains(&Endpoint::Clients),
                _ => true,
            };
            if affected {
                self.world.set_link(from, to, Link { held: !["release", "heal"].contains(&verb), ..Link::default() });
            }
        }
    }

    /// Each record with its epoch, and a bar at the last high watermark that the broker reported.
    fn logs(&mut self) {
        for broker in (1..=self.brokers).map(NodeId::new) {
            let file = self.world.disk(broker).log(0).unwrap();
            let bytes = file.read(0, file.size() as usize).unwrap();
            let mut words = Vec::new();
            for batch in batch::intact(&bytes) {
                words.extend(
                    batch
                        .records()
                        .map(|(_, value)| format!("{}{}", String::from_utf8_lossy(value), batch.header.epoch)),
                );
            }
            words.insert(words.len().min(self.narrator.high_watermark(broker).0 as usize), "|".into());
            self.said.push(format!("{broker}: {}", words.join(" ")));
        }
    }
}

fn request(verb: &str, words: &[&str]) -> (NodeId, Request) {
    let options = Options(words);
    let leader_epoch = options.get("epoch").map(LeaderEpoch);
    let broker_epoch = BrokerEpoch(options.get("broker-epoch").unwrap_or_default());
    let request = match (verb, words) {
        ("produce", [_, rest @ ..]) => {
            let mut builder = Builder::with_capacity(0);
            rest.iter().filter(|word| !word.contains('=')).for_each(|value| builder.push(value.as_bytes()));
            let epoch = options.get("producer-epoch").unwrap_or(0);
            let batch = builder.finish(options.get("seq").map(|first| Sequence { producer: 1, epoch, first }));
            let batch = [&batch[..], &vec![0; options.get("stray-bytes").unwrap_or(0)]].concat().into();
            Request::Produce(Produce {
                acks: options.acks(),
                timeout: ms(1000),
                batches: vec![PartitionBatch { partition: 0, batch }],
            })
        }
        ("read", _) => {
            let offset = Offset(options.get("from").unwrap_or(0));
            let by = match options.get::<String>("as") {
                Some(follower) => Fetcher::Follower { broker: node(&follower), epoch: broker_epoch },
                None => Fetcher::Consumer { rack: options.get::<String>("rack").map(|name| node(&name)) },
            };
            let positions = vec![Position {
                partition: 0,
                offset,
                leader_epoch,
                last_epoch: options.get("last-epoch").map(LeaderEpoch),
            }];
            Request::Fetch(Fetch { by, max_wait: ms(0), min_bytes: 1, max_bytes: 1 << 20, positions })
        }
        ("propose", [sender, rest @ ..]) => {
            let proposal = IsrProposal {
                partition: 0,
                leader_epoch: leader_epoch.unwrap_or_default(),
                partition_epoch: PartitionEpoch(options.get("version").unwrap_or(0)),
                isr: rest.iter().filter(|word| !word.contains('=')).map(|name| node(name)).collect(),
                member_epochs: options
                    .get("b3-epoch")
                    .map(|epoch| (node("b3"), BrokerEpoch(epoch)))
                    .into_iter()
                    .collect(),
            };
            let request = Request::AlterIsr { broker: node(sender), epoch: broker_epoch, proposals: vec![proposal] };
            return (NodeId::CONTROLLER, request);
        }
        ("describe", _) => Request::Describe { partition: 0 },
        ("register", [broker]) => {
            let request = Request::Register { broker: node(broker), incarnation: 0, stopped_cleanly_in: None };
            return (NodeId::CONTROLLER, request);
        }
        ("set", _) => Request::Configure(TopicChange {
            min_insync_replicas: options.get("min-isr"),
            unclean_election: options.get("unclean"),
            flush_messages: options.get("flush-messages"),
            flush_interval: options.time("flush-ms"),
        }),
        ("elect", ["preferred"]) => Request::ElectPreferred,
        ("elect", ["unclean"]) => Request::ElectUnclean,
        _ => panic!("`{verb}` is no command"),
    };
    (node(words[0]), request)
}
