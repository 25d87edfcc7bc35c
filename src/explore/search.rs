//! Plays rounds of schedules on every thread. Half begin afresh, and half carry on from the way to a
//! state that few have reached. A round depends only on the seed and the rounds before it.

use std::collections::BTreeMap;

use anyhow::Result;
use indexmap::IndexMap;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::{
    Coverage, Deadline,
    fault::Fault,
    generate::{Generator, Schedule},
    lab::{self, Evidence, Lab, Played, Symptom},
};

pub const ROUND: u64 = 256;
const SPECIMENS: usize = 16;
/// A state that takes more steps to reach is counted, but not built on.
const LONGEST_OPENING: usize = 16;
/// Of this many states drawn at random, a schedule carries on from the rarest.
const TOURNAMENT: usize = 3;

pub struct Search<'a> {
    lab: &'a Lab,
    faults: &'a [Fault],
    seed: u64,
    /// How many schedules have been given a number. One whose turn came too late was not played.
    numbered: u64,
    states: IndexMap<u64, State>,
    pub cases: BTreeMap<Symptom, Case>,
    pub coverage: Coverage,
}

struct State {
    visits: u64,
    /// The shortest known way there.
    opening: Option<Schedule>,
}

#[derive(Default)]
pub struct Case {
    /// How many schedules showed it.
    pub schedules: u64,
    /// The most promising of them, best first.
    pub specimens: Vec<(Schedule, Evidence)>,
}

impl<'a> Search<'a> {
    pub fn new(lab: &'a Lab, faults: &'a [Fault], seed: u64) -> Search<'a> {
        let coverage = Coverage::new(faults);
        Search { lab, faults, seed, numbered: 0, states: IndexMap::new(), cases: BTreeMap::new(), coverage }
    }

    pub fn round(&mut self, schedules: u64, deadline: Deadline) -> Result<()> {
        let numbers = (0..schedules as usize).into_par_iter().with_max_len(1).filter(|_| !deadline.has_passed());
        let results: Vec<_> = numbers.map(|index| self.play(self.numbered + index as u64)).collect::<Result<_>>()?;
        self.numbered += schedules;
        for (schedule, reached, played) in results {
            self.remember(&schedule, &reached);
            self.coverage.add(&schedule, &played);
            for (symptom, evidence) in played.symptoms {
                self.cases.entry(symptom).or_default().add(&schedule, evidence);
            }
        }
        self.coverage.states = self.states.len() as u64;
        Ok(())
    }

    fn play(&self, number: u64) -> Result<(Schedule, Vec<u64>, Played)> {
        let cell = &self.lab.sim;
        let mut random = ChaCha8Rng::seed_from_u64(self.seed);
        random.set_stream(number);
        let opening = self.rare_opening(&mut random).cloned().unwrap_or_else(|| Schedule {
            seed: random.random::<u32>().into(),
            partition: random.random_range(..cell.cluster.partitions),
            steps: Vec::new(),
        });
        let seed = opening.seed;
        let mut generator = Generator::new(cell, self.faults, opening, random);
        let played = lab::play(cell, seed, &mut |view| generator.next(view))?;
        Ok((generator.schedule, generator.reached, played))
    }

    fn rare_opening(&self, random: &mut ChaCha8Rng) -> Option<&Schedule> {
        if self.states.is_empty() || random.random_bool(0.5) {
            return None;
        }
        let drawn = (0..TOURNAMENT).map(|_| &self.states[random.random_range(..self.states.len())]);
        drawn.filter(|state| state.opening.is_some()).min_by_key(|state| state.visits)?.opening.as_ref()
    }

    fn remember(&mut self, schedule: &Schedule, reached: &[u64]) {
        for (length, fingerprint) in (1..).zip(reached) {
            let state = self.states.entry(*fingerprint).or_insert(State { visits: 0, opening: None });
            state.visits += 1;
            if length <= state.opening.as_ref().map_or(LONGEST_OPENING, |opening| opening.steps.len()) {
                state.opening = Some(Schedule { steps: schedule.steps[..length].to_vec(), ..*schedule });
            }
        }
    }
}

impl Case {
    /// A short schedule shrinks fast, and one that harmed many records had time to spare.
    fn add(&mut self, schedule: &Schedule, evidence: Evidence) {
        self.schedules += 1;
        self.specimens.push((schedule.clone(), evidence));
        self.specimens.sort_by_key(|(schedule, evidence)| {
            schedule.steps.len() as i64 - 2 * i64::from(evidence.records.clamp(1, 16).ilog2())
        });
        self.specimens.truncate(SPECIMENS);
    }
}
