//! Replays a schedule the way a real target might: each step a little late, each stretch of time a
//! little off, and a JVM slow to start. A plan that survives this does not depend on exact timing.

use std::{collections::VecDeque, time::Duration};

use anyhow::Result;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{
    lab::{self, Lab, Played},
    steps::{part_of, selector, stretched},
};
use crate::{
    history::{Process, View},
    plan::{Cell, Condition, Rate, Selector, Step, Term, Verb, Wait, settings::Key},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// Just as `--target sim` plays it.
    Exact,
    /// The timeouts of `local`, undisturbed.
    Steady,
    Local,
    Kafka,
}

#[derive(Clone, Copy, Debug)]
pub struct Trial {
    pub timing: Timing,
    pub seed: u64,
}

impl Trial {
    /// An endless series, in which the real targets that have this cell take turns.
    pub fn disturbed(lab: &Lab, first_seed: u64) -> impl Iterator<Item = Trial> {
        let timings = [Timing::Local, if lab.kafka.is_some() { Timing::Kafka } else { Timing::Local }];
        (first_seed..).zip(timings.into_iter().cycle()).map(|(seed, timing)| Trial { timing, seed })
    }

    pub fn play(self, lab: &Lab, steps: &[Step]) -> Result<Played> {
        let (cell, slack) = match (self.timing, &lab.kafka) {
            (Timing::Exact, _) => (&lab.sim, None),
            (Timing::Steady, _) => (&lab.local, None),
            (Timing::Kafka, Some(kafka)) => (kafka, Some(&KAFKA)),
            (Timing::Local | Timing::Kafka, _) => (&lab.local, Some(&LOCAL)),
        };
        let mut steps = steps.iter().cloned();
        let Some(slack) = slack else { return lab::play(cell, self.seed, &mut |_| steps.next()) };
        let mut random = ChaCha8Rng::seed_from_u64(self.seed);
        // The ending repairs everything at once. Half of the trials do its work first, at a target's pace.
        let starts = cell.cluster.nodes().map(|node| Step::On(Verb::Start, selector(&[node])));
        let repairs = [Step::Heal, Step::On(Verb::Resume, Selector(vec![Term::All]))].into_iter().chain(starts);
        let mut steps = steps.chain(random.random_bool(0.5).then_some(repairs).into_iter().flatten());
        let mut queue = VecDeque::new();
        lab::play(cell, self.seed, &mut |view| {
            while queue.is_empty() {
                queue.extend(slack.disturb(steps.next()?, cell, view, &mut random));
            }
            queue.pop_front()
        })
    }
}

/// How far a real target strays from the simulator, in milliseconds.
struct Slack {
    /// The most by which a step is late, or by which the cluster lags behind a step.
    late: u64,
    start: (u64, u64),
}

const LOCAL: Slack = Slack { late: 30, start: (1, 40) };
const KAFKA: Slack = Slack { late: 120, start: (800, 3000) };

impl Slack {
    fn disturb(&self, step: Step, cell: &Cell, view: &View, random: &mut ChaCha8Rng) -> Vec<Step> {
        let those = |nodes: &Selector, process| -> Vec<_> {
            let is_named = |node| nodes.0.contains(&Term::Node(node)) || nodes.0.contains(&Term::All);
            cell.cluster.nodes().filter(|&node| is_named(node) && view.node(node).process == process).collect()
        };
        let mut steps = Vec::new();
        match &step {
            Step::On(Verb::Start, nodes) if those(nodes, Process::Down).is_empty() => return steps,
            // A real broker that thaws may hear that it was deposed before it reads the writes that queued up.
            Step::On(Verb::Resume, nodes) if random.random_bool(0.5) => {
                let thawing = those(nodes, Process::Paused);
                let reset = Step::Reset { from: Selector(vec![Term::Clients]), to: selector(&thawing) };
                steps.extend((!thawing.is_empty()).then_some(reset));
            }
            _ => {}
        }
        let late = match &step {
            Step::On(Verb::Start, _) => random.random_range(self.start.0..=self.start.1),
            _ if random.random_bool(0.6) => random.random_range(..=self.late),
            _ => 0,
        };
        let lag = Duration::from_millis(random.random_range(..=self.late));
        let step = match step {
            Step::Sleep(time) => Step::Sleep(time.saturating_sub(lag)),
            Step::Delay { .. } => stretched(&step, random.random_range(0.7..1.3)),
            Step::Wait(mut wait) => {
                if let (Condition::Sent(count), Rate::PerSecond(rate)) = (&mut wait.condition, cell.workload.rate) {
                    let rate = rate / f64::from(cell.cluster.partitions);
                    *count = count.saturating_sub((lag.as_secs_f64() * rate) as u64);
                }
                // Far less than a real run allows, which leaves a margin and makes a miss cheap.
                let patience = part_of(lab::session(cell), 3.0) + 2 * cell.settings.duration(Key::ReplicaLagTimeMaxMs);
                Step::Wait(Wait { timeout: wait.timeout.or((!wait.optional).then_some(patience)), ..wait })
            }
            step => step,
        };
        (late > 0).then(|| Step::Sleep(Duration::from_millis(late))).into_iter().chain(steps).chain([step]).collect()
    }
}
