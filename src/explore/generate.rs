//! Makes up a schedule while it is being played, so that each fault is aimed at whoever holds a role
//! at that moment, and each wait is for something that can come. What it writes down is an ordinary
//! list of steps, which gives the same history again under the same seed.

use std::time::Duration;

use rand::{
    RngExt,
    seq::{IndexedRandom, IteratorRandom},
};
use rand_chacha::ChaCha8Rng;
use tokio::time::Instant;

use super::{
    fault::Fault,
    situation::Situation,
    steps::{RECORDS_PER_SESSION, part_of, selector, wait},
};
use crate::{
    action::Elect,
    history::{Process, View},
    node::Node,
    plan::{Cell, Condition, Selector, Step, Term, Verb, Wait, settings::Key},
};

pub const FEWEST_FAULTS: usize = 3;
const MOST_FAULTS: usize = 12;
/// Draws for a fault that suits the situation, before something is repaired instead.
const DRAWS: usize = 12;

#[derive(Clone, Debug, Default)]
pub struct Schedule {
    pub seed: u64,
    /// The partition that it aims at.
    pub partition: u32,
    pub steps: Vec<Step>,
}

impl Schedule {
    pub fn faults(&self) -> impl Iterator<Item = Fault> {
        self.steps.iter().filter_map(Fault::of)
    }

    /// What its waits name: nothing, where there is only one partition.
    pub fn focus(&self, cell: &Cell) -> Option<u32> {
        (cell.cluster.partitions > 1).then_some(self.partition)
    }
}

/// What sets one schedule apart. Leaving kinds out lets the others build on each other.
struct Style {
    faults: Vec<(Fault, u32)>,
    /// The chances of a repair in place of a fault, of no wait at all, and of a wait on time.
    repair: f64,
    haste: f64,
    timed: f64,
}

pub struct Generator<'a> {
    cell: &'a Cell,
    random: ChaCha8Rng,
    style: Style,
    session: Duration,
    faults_left: usize,
    waits_left: usize,
    /// How many of the schedule's steps have been handed out.
    played: usize,
    step_began: Option<Instant>,
    pub schedule: Schedule,
    /// For each step, the fingerprint of the situation that it left.
    pub reached: Vec<u64>,
}

impl<'a> Generator<'a> {
    /// Plays `opening` as it stands, and goes on from there.
    pub fn new(cell: &'a Cell, faults: &[Fault], opening: Schedule, mut random: ChaCha8Rng) -> Generator<'a> {
        let kinds = random.random_range(faults.len().min(2)..=faults.len());
        let chosen: Vec<_> = faults.sample(&mut random, kinds).copied().collect();
        let style = Style {
            faults: chosen.into_iter().map(|fault| (fault, weight(fault) * random.random_range(1..=4))).collect(),
            repair: random.random_range(0.1..0.5),
            haste: random.random_range(0.0..0.5),
            timed: random.random_range(0.1..0.6),
        };
        let had = opening.faults().count();
        let mut faults_left = FEWEST_FAULTS.saturating_sub(had).max(1);
        while had + faults_left < MOST_FAULTS && random.random_bool(0.55) {
            faults_left += 1;
        }
        let session = cell.settings.duration(Key::BrokerSessionTimeoutMs);
        let (schedule, reached) = (opening, Vec::new());
        Generator {
            cell,
            random,
            style,
            session,
            faults_left,
            waits_left: 0,
            played: 0,
            step_began: None,
            schedule,
            reached,
        }
    }

    pub fn next(&mut self, view: &View) -> Option<Step> {
        let state = &view.partitions[self.schedule.partition as usize];
        let now = Situation { view, shape: self.cell.cluster, state };
        if let Some(began) = self.step_began.replace(Instant::now()) {
            self.reached.push(now.fingerprint());
            // A wait that held is written down as required, and so takes the time that its target needs.
            if let Step::Wait(wait @ Wait { optional: true, .. }) = &mut self.schedule.steps[self.played - 1]
                && Some(began.elapsed()) < wait.timeout
            {
                (wait.optional, wait.timeout) = (false, None);
            }
        }
        if self.played == self.schedule.steps.len() {
            let step = self.make_up(now)?;
            self.schedule.steps.push(step);
        }
        self.played += 1;
        Some(self.schedule.steps[self.played - 1].clone())
    }

    fn make_up(&mut self, now: Situation) -> Option<Step> {
        if self.played == 0 {
            return Some(wait(Condition::Acked(RECORDS_PER_SESSION / 5), self.schedule.focus(self.cell)));
        }
        if self.waits_left > 0 {
            self.waits_left -= 1;
            return Some(self.pause(now));
        }
        if self.faults_left == 0 {
            return None;
        }
        if !self.random.random_bool(self.style.haste) {
            self.waits_left = *[1, 1, 1, 2, 2, 3].choose(&mut self.random)?;
        }
        let is_dead = !now.controller_runs() || !now.state.replicas.iter().any(|&broker| now.is_heard(broker));
        let repair = self.repair(now);
        if repair.is_some() && self.random.random_bool(if is_dead { 0.75 } else { self.style.repair }) {
            return repair;
        }
        let fault = (0..DRAWS).find_map(|_| self.fault(now));
        self.faults_left -= usize::from(fault.is_some());
        // With nothing to repair, every kind of fault suits some node.
        fault.or(repair).or_else(|| self.make_up(now))
    }

    fn fault(&mut self, now: Situation) -> Option<Step> {
        let (kind, _) = *self.style.faults.choose_weighted(&mut self.random, |(_, weight)| *weight).ok()?;
        let mut victims = self.aim(now);
        let mut on = |verb, suits: &dyn Fn(Node) -> bool| {
            victims.retain(|&node| suits(node));
            (!victims.is_empty()).then(|| Step::On(verb, selector(&victims)))
        };
        match kind {
            Fault::Kill => on(Verb::Kill, &|node| now.process(node) != Process::Down),
            // A controlled shutdown hangs without the controller.
            Fault::Stop => on(Verb::Stop, &|node| now.is_heard(node)),
            Fault::Pause => on(Verb::Pause, &|node| now.process(node) == Process::Running),
            Fault::PowerLoss => on(Verb::PowerLoss, &|_| true),
            Fault::Wipe => on(Verb::Wipe, &Node::is_broker),
            Fault::Corrupt => on(Verb::Corrupt, &Node::is_broker),
            Fault::Isolate => on(Verb::Isolate, &|_| true),
            Fault::PreferredElection => now.controller_runs().then_some(Step::Elect(Elect::Preferred)),
            Fault::UncleanElection => now.controller_runs().then_some(Step::Elect(Elect::Unclean)),
            Fault::Cut | Fault::Delay | Fault::Reset => {
                let (from, to) = self.link(now)?;
                Some(match kind {
                    Fault::Cut => Step::Cut { from, to, one_way: self.random.random_bool(0.5) },
                    Fault::Delay => {
                        Step::Delay { from, to, by: self.some_of_a_session(&[0.02, 0.04, 0.1, 0.2, 0.4, 0.7]) }
                    }
                    _ => Step::Reset { from, to },
                })
            }
        }
    }

    /// Whoever holds a role now. It may be nobody.
    fn aim(&mut self, now: Situation) -> Vec<Node> {
        let (state, random) = (now.state, &mut self.random);
        match random.random_range(0..20) {
            0..=5 => state.leader.into_iter().collect(),
            6..=7 => now.heir().into_iter().collect(),
            8..=10 => now.followers().choose(random).copied().into_iter().collect(),
            11 => now.followers(),
            12 => state.leader.into_iter().chain(now.heir()).collect(),
            13 => now.replicas(|broker| state.isr.contains(&broker) || state.elr.contains(&broker)),
            14 => now.replicas(|broker| !state.isr.contains(&broker)),
            15 => now.shape.broker_nodes().collect(),
            16..=17 => now.shape.broker_nodes().choose(random).into_iter().collect(),
            _ => vec![Node::CONTROLLER],
        }
    }

    fn link(&mut self, now: Situation) -> Option<(Selector, Selector)> {
        let mut brokers = self.aim(now);
        brokers.retain(|node| node.is_broker());
        let others = now.replicas(|broker| !brokers.contains(&broker));
        let far = match self.random.random_range(0..8) {
            0..=2 => selector(&[*others.choose(&mut self.random)?]),
            3..=4 => selector(&others),
            5..=6 => selector(&[Node::CONTROLLER]),
            _ => Selector(vec![Term::Clients]),
        };
        let near = selector(&brokers);
        let both_exist = !near.0.is_empty() && !far.0.is_empty();
        both_exist.then(|| if self.random.random_bool(0.6) { (near, far) } else { (far, near) })
    }

    fn repair(&mut self, now: Situation) -> Option<Step> {
        let mut repairs: Vec<_> = (!now.view.links.are_whole()).then_some(Step::Heal).into_iter().collect();
        for (verb, process) in [(Verb::Start, Process::Down), (Verb::Resume, Process::Paused)] {
            let nodes = now.nodes_that_are(process);
            if let Some(&one) = nodes.choose(&mut self.random) {
                let alone = [one];
                repairs.push(Step::On(verb, selector(if self.random.random_bool(0.7) { &alone } else { &nodes })));
            }
        }
        repairs.into_iter().choose(&mut self.random)
    }

    /// A wait for a change that the situation has made due, or else for a little time.
    fn pause(&mut self, now: Situation) -> Step {
        let due = self.due(now);
        let Some((condition, sessions)) =
            due.choose(&mut self.random).filter(|_| !self.random.random_bool(self.style.timed))
        else {
            return match self.random.random_range(0..3) {
                0 => Step::Sleep(self.some_of_a_session(&[0.002, 0.004, 0.006, 0.01, 0.02])),
                _ => wait(
                    Condition::Sent(self.records(&[0.08, 0.08, 0.2, 0.2, 0.4, 0.8, 1.2])),
                    self.schedule.focus(self.cell),
                ),
            };
        };
        let timeout = Some(part_of(self.session, *sessions));
        Step::Wait(Wait {
            condition: condition.clone(),
            partition: self.schedule.focus(self.cell),
            timeout,
            optional: true,
        })
    }

    /// Each with the session timeouts that it is given.
    fn due(&mut self, now: Situation) -> Vec<(Condition, f64)> {
        let (state, settings) = (now.state, &self.cell.settings);
        let eviction = 0.5 + 1.5 * settings.duration(Key::ReplicaLagTimeMaxMs).div_duration_f64(self.session);
        let staying = now.replicas(|broker| state.isr.contains(&broker) && now.can_follow(broker));
        let joining = now.replicas(|broker| !state.isr.contains(&broker) && now.can_follow(broker));
        let min_isr = now.view.min_isr(settings.number(Key::MinInsyncReplicas));
        let commits = staying.len() == state.isr.len() && state.commits_with(staying.len() + joining.len(), min_isr);
        let mut due = Vec::new();
        match state.leader {
            _ if !now.controller_runs() => {}
            None if state.replicas.iter().any(|&broker| now.is_heard(broker)) => due.push((Condition::LeaderAny, 0.6)),
            None => {}
            Some(leader) if !now.is_heard(leader) => due.push((Condition::LeaderChanged, 2.0)),
            Some(_) => {
                if staying.len() < state.isr.len() {
                    due.push((Condition::IsrAtMost(staying.len() as u8), eviction.clamp(2.0, 12.0)));
                }
                due.extend(joining.iter().map(|&broker| (Condition::IsrHolds(selector(&[broker])), 1.0)));
            }
        }
        if now.takes_writes() && (commits || settings.value(Key::Acks) != "all") {
            due.push((Condition::Acked(self.records(&[0.04, 0.2, 0.2, 0.4])), 1.5));
        }
        due
    }

    fn some_of_a_session(&mut self, parts: &[f64]) -> Duration {
        part_of(self.session, parts[self.random.random_range(..parts.len())])
    }

    /// The records that are sent in one of these parts of a session timeout.
    fn records(&mut self, parts: &[f64]) -> u64 {
        (parts[self.random.random_range(..parts.len())] * RECORDS_PER_SESSION as f64).ceil() as u64
    }
}

/// Kinds that come in many forms, or that change roles, are drawn more often.
fn weight(fault: Fault) -> u32 {
    match fault {
        Fault::Cut => 4,
        Fault::Kill | Fault::Pause | Fault::Stop | Fault::PowerLoss => 3,
        Fault::Isolate | Fault::Delay | Fault::Wipe | Fault::Corrupt => 2,
        Fault::Reset | Fault::PreferredElection | Fault::UncleanElection => 1,
    }
}
