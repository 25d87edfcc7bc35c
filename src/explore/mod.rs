//! Searches fault schedules in the simulator, and shrinks whatever harm it finds to a small plan.
//! It knows no built-in plan, and keeps what the settings permit apart from bugs in chaos itself.

mod edits;
mod fault;
mod generate;
mod lab;
mod outcome;
mod search;
mod shrink;
mod situation;
mod steps;
mod trial;

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use anyhow::Result;
use tokio_util::sync::CancellationToken;

pub use self::{
    fault::Fault,
    lab::Lab,
    outcome::{Coverage, Discovery, Outcome},
};
use self::{
    lab::Symptom,
    search::{ROUND, Search},
    shrink::{Shrinker, Shrunk},
};

/// The part of the budget that passes before anything is shrunk, so that there are specimens to choose from.
const SEARCH_FIRST: f64 = 0.35;
/// The part of the budget that shrinking gets even when the budget is spent.
const OVERTIME: f64 = 0.05;

pub struct Explore<'a> {
    pub lab: &'a Lab,
    pub faults: &'a [Fault],
    pub seed: u64,
    pub jobs: usize,
    /// Without one, the result depends on nothing but the seed, and `schedules` must be given.
    pub budget: Option<Duration>,
    pub schedules: Option<u64>,
    /// Ends the search. What it has found is kept, shrunk or not.
    pub interrupt: &'a CancellationToken,
    pub progress: &'a (dyn Fn(Progress) + Sync),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    pub schedules: u64,
    pub states: u64,
    pub found: usize,
    pub shrunk: usize,
    /// The time spent on playing those schedules.
    pub searched: Duration,
    /// When the first finding or bug was seen.
    pub first_found: Option<Duration>,
}

#[derive(Clone, Copy)]
struct Deadline<'a> {
    at: Option<Instant>,
    interrupt: &'a CancellationToken,
}

impl Deadline<'_> {
    fn has_passed(&self) -> bool {
        self.interrupt.is_cancelled() || self.at.is_some_and(|at| Instant::now() >= at)
    }
}

impl Explore<'_> {
    pub fn execute(&self) -> Result<Outcome> {
        rayon::ThreadPoolBuilder::new().num_threads(self.jobs).build()?.install(|| self.search_and_shrink())
    }

    fn search_and_shrink(&self) -> Result<Outcome> {
        let began = Instant::now();
        let after =
            |part| Deadline { at: self.budget.map(|budget| began + budget.mul_f64(part)), interrupt: self.interrupt };
        let mut search = Search::new(self.lab, self.faults, self.seed);
        let mut shrunk = BTreeMap::new();
        let mut progress = Progress::default();
        loop {
            let left = self.schedules.map_or(ROUND, |most| most - search.coverage.schedules);
            let is_over = left == 0 || after(1.0).has_passed();
            if is_over || after(SEARCH_FIRST).has_passed() {
                while shrunk.len() < search.cases.len() {
                    self.shrink_next(&search, &mut shrunk, after(1.0))?;
                    progress.shrunk = shrunk.len();
                    (self.progress)(progress);
                }
            }
            if is_over {
                break;
            }
            let round_began = Instant::now();
            search.round(left.min(ROUND), after(1.0))?;
            progress.searched += round_began.elapsed();
            (progress.schedules, progress.states) = (search.coverage.schedules, search.coverage.states);
            progress.found = search.cases.len();
            progress.first_found = progress.first_found.or((progress.found > 0).then(|| began.elapsed()));
            (self.progress)(progress);
        }
        let cases =
            shrunk.into_iter().zip(search.cases.values()).map(|((symptom, it), case)| (symptom, case.schedules, it));
        let cases = cases.collect();
        Ok(Outcome::new(self.lab, search.coverage, cases))
    }

    /// Takes the gravest case that is left, and of those the commonest. It may use two even shares of
    /// the time, since those after it matter less and many need little.
    fn shrink_next(&self, search: &Search, shrunk: &mut BTreeMap<Symptom, Shrunk>, end: Deadline) -> Result<()> {
        let waiting: Vec<_> = search.cases.iter().filter(|(symptom, _)| !shrunk.contains_key(*symptom)).collect();
        let next = waiting.iter().min_by_key(|(symptom, case)| (symptom.anomaly(), std::cmp::Reverse(case.schedules)));
        let Some(&(symptom, case)) = next else { return Ok(()) };
        let at = end.at.zip(self.budget).map(|(end, budget)| {
            let left = end.saturating_duration_since(Instant::now()).max(budget.mul_f64(OVERTIME));
            Instant::now() + left * 2 / (waiting.len() as u32 + 1)
        });
        let shrinker = Shrinker { lab: self.lab, symptom, deadline: Deadline { at, ..end } };
        let specimens: Vec<_> = case.specimens.iter().map(|(schedule, _)| schedule).collect();
        shrunk.insert(symptom.clone(), shrinker.shrink(&specimens, &case.specimens[0].1.explanation)?);
        Ok(())
    }
}
