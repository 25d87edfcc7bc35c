//! Turns the schedules that showed a symptom into one small plan. A change is kept only if the plan
//! then shows the symptom in at least as many trials, so a shorter plan is never a luckier one.
//! Unless time runs out, the result does not depend on the number of threads.

use anyhow::Result;
use rayon::prelude::*;

use super::{
    Deadline, edits,
    generate::Schedule,
    lab::{Lab, Symptom, session},
    steps::stretched,
    trial::{Timing, Trial},
};
use crate::plan::Step;

/// The trials that rank the specimens, and that every change must face.
const SCREEN: usize = 6;
/// The fresh trials that a plan must pass before it is trusted. Those that it fails join the screen.
const EXAM: usize = 24;
const EXAMS: usize = 4;
/// How many specimens are shrunk, at most, in search of a plan that is both short and sturdy.
const ATTEMPTS: usize = 6;
/// A sturdy plan of this many steps ends the attempts.
const SHORT: usize = 4;
/// The trials behind the figure that is reported. None of them has shaped the plan.
pub const MEASURE: usize = 20;
const MEASURE_SEEDS: u64 = 1 << 32;

pub struct Shrunk {
    pub steps: Vec<Step>,
    pub explanation: String,
    /// Of [`MEASURE`] disturbed trials.
    pub reproduced: usize,
    /// If the steps are written for the simulator's exact timing: the seed under which they work.
    pub seed: Option<u64>,
}

pub struct Shrinker<'a> {
    pub lab: &'a Lab,
    pub symptom: &'a Symptom,
    pub deadline: Deadline<'a>,
}

struct Candidate {
    steps: Vec<Step>,
    partition: Option<u32>,
    trials: Vec<Trial>,
    misses: usize,
}

impl Shrinker<'_> {
    /// `specimens` come best first, and `explanation` is that of the first.
    pub fn shrink(&self, specimens: &[&Schedule], explanation: &str) -> Result<Shrunk> {
        if matches!(self.symptom, Symptom::Anomaly(..))
            && let Some(steps) = self.sturdiest(specimens)?
        {
            // Disturbing a plan adds steps, so only an undisturbed run numbers them as the plan does.
            for seed in 0..MEASURE as u64 {
                if let Some(explanation) = self.explain(Trial { timing: Timing::Steady, seed }, &steps)? {
                    return Ok(Shrunk { reproduced: self.measure(&steps)?, steps, explanation, seed: None });
                }
            }
        }
        let first = specimens[0];
        let trial = Trial { timing: Timing::Exact, seed: first.seed };
        let mut exact = self.candidate(first.steps.clone(), first, vec![trial])?;
        self.descend(&mut exact)?;
        let explanation = self.explain(trial, &exact.steps)?.unwrap_or_else(|| explanation.to_owned());
        Ok(Shrunk { reproduced: self.measure(&exact.steps)?, steps: exact.steps, explanation, seed: Some(first.seed) })
    }

    /// A plan for real time, if there is one that works at least half of the time.
    fn sturdiest(&self, specimens: &[&Schedule]) -> Result<Option<Vec<Step>>> {
        let factor = session(&self.lab.local).div_duration_f64(session(&self.lab.sim));
        let screened = specimens.par_iter().enumerate().filter(|&(rank, _)| rank == 0 || !self.deadline.has_passed());
        let screened = screened.map(|(_, specimen)| {
            let steps = specimen.steps.iter().map(|step| stretched(step, factor)).collect();
            self.candidate(steps, specimen, Trial::disturbed(self.lab, 0).take(SCREEN).collect())
        });
        let mut candidates: Vec<_> = screened.collect::<Result<_>>()?;
        candidates.retain(|candidate| candidate.misses < 2 * SCREEN);
        candidates.sort_by_key(|candidate| (candidate.misses, candidate.steps.len()));
        let mut results = Vec::new();
        for mut candidate in candidates.into_iter().take(ATTEMPTS) {
            let failed = self.harden(&mut candidate)?;
            let is_ideal = failed == 0 && candidate.steps.len() <= SHORT;
            results.push((failed, candidate.steps));
            if is_ideal || self.deadline.has_passed() {
                break;
            }
        }
        let best = results.into_iter().min_by_key(|(failed, steps)| 2 * failed + steps.len());
        Ok(best.filter(|(failed, _)| *failed <= EXAM / 2).map(|(_, steps)| steps))
    }

    /// Returns how many trials of its last exam the candidate failed.
    fn harden(&self, candidate: &mut Candidate) -> Result<usize> {
        let mut fresh = Trial::disturbed(self.lab, SCREEN as u64);
        for exams_left in (0..EXAMS).rev() {
            self.descend(candidate)?;
            let failed = self.failed(&candidate.steps, fresh.by_ref().take(EXAM).collect())?;
            if failed.is_empty() || candidate.misses > 0 || exams_left == 0 || self.deadline.has_passed() {
                return Ok(failed.len());
            }
            // In front, where they end a bad change's trials soonest.
            candidate.trials.splice(..0, failed.into_iter().take(3));
            candidate.misses = self.misses(&candidate.steps, &candidate.trials, usize::MAX)?;
        }
        unreachable!("the last exam returns")
    }

    /// Applies changes until none makes the candidate better.
    fn descend(&self, candidate: &mut Candidate) -> Result<()> {
        loop {
            self.improve(candidate, edits::plainer)?;
            if candidate.misses == 0 || !self.improve(candidate, edits::firmer)? {
                return Ok(());
            }
        }
    }

    fn improve(&self, candidate: &mut Candidate, edit: fn(&[Step], Option<u32>) -> Vec<Vec<Step>>) -> Result<bool> {
        let (mut improved, mut next) = (false, 0);
        'changed: loop {
            // Going on from the last change's place spares the edits before it, which have just failed.
            let mut lists: Vec<_> = edit(&candidate.steps, candidate.partition).into_iter().enumerate().collect();
            let next_place = next.min(lists.len());
            lists.rotate_left(next_place);
            for chunk in lists.chunks(2 * rayon::current_num_threads()) {
                if self.deadline.has_passed() {
                    break;
                }
                let better = chunk.par_iter().find_map_first(|(place, steps)| {
                    let is_plainer = edits::clutter(steps) < edits::clutter(&candidate.steps);
                    let allowed = if is_plainer { candidate.misses } else { candidate.misses.checked_sub(1)? };
                    let misses = self.misses(steps, &candidate.trials, allowed);
                    misses.map(|misses| (misses <= allowed).then(|| (*place, steps.clone(), misses))).transpose()
                });
                if let Some(better) = better {
                    (next, candidate.steps, candidate.misses) = better?;
                    improved = true;
                    continue 'changed;
                }
            }
            return Ok(improved);
        }
    }

    fn candidate(&self, steps: Vec<Step>, of: &Schedule, trials: Vec<Trial>) -> Result<Candidate> {
        let misses = self.misses(&steps, &trials, usize::MAX)?;
        Ok(Candidate { steps, partition: of.focus(&self.lab.sim), trials, misses })
    }

    /// Two for each trial without the symptom, and one for each that has it but left a step unfinished.
    /// It stops counting once past `allowed`.
    fn misses(&self, steps: &[Step], trials: &[Trial], allowed: usize) -> Result<usize> {
        let mut misses = 0;
        for trial in trials {
            let played = trial.play(self.lab, steps)?;
            misses += if played.symptoms.contains_key(self.symptom) { usize::from(played.derailed) } else { 2 };
            if misses > allowed {
                break;
            }
        }
        Ok(misses)
    }

    fn failed(&self, steps: &[Step], trials: Vec<Trial>) -> Result<Vec<Trial>> {
        let failed = |trial| self.misses(steps, &[trial], 0).map(|misses| (misses > 0).then_some(trial)).transpose();
        trials.into_par_iter().filter_map(failed).collect()
    }

    fn measure(&self, steps: &[Step]) -> Result<usize> {
        Ok(MEASURE - self.failed(steps, Trial::disturbed(self.lab, MEASURE_SEEDS).take(MEASURE).collect())?.len())
    }

    fn explain(&self, trial: Trial, steps: &[Step]) -> Result<Option<String>> {
        Ok(trial.play(self.lab, steps)?.symptoms.remove(self.symptom).map(|evidence| evidence.explanation))
    }
}
