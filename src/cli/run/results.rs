//! Gathers runs in whatever order they finish, and gives a report of them at any moment.

use super::schedule::Finished;
use crate::{
    cli::work::Work,
    plan::Cell,
    report::{Batch, Report, RunResult},
};

pub struct Results<'a> {
    work: &'a Work,
    batch: Batch,
    /// The command that runs a cell once, but for its seed.
    reproduce: &'a dyn Fn(&Cell) -> String,
    /// For each cell, its runs until the last of them is in.
    waiting: Vec<Vec<Finished>>,
    judged: Vec<RunResult>,
}

impl<'a> Results<'a> {
    pub fn new(work: &'a Work, batch: Batch, reproduce: &'a dyn Fn(&Cell) -> String) -> Results<'a> {
        let waiting = work.cells.iter().map(|_| Vec::new()).collect();
        Results { work, batch, reproduce, waiting, judged: Vec::new() }
    }

    pub fn add(&mut self, finished: Finished) {
        let cell = finished.cell;
        self.waiting[cell].push(finished);
        if self.waiting[cell].len() == self.work.cells[cell].1.repeat as usize {
            let repeats = std::mem::take(&mut self.waiting[cell]);
            self.judged.extend(self.judge(&repeats));
        }
    }

    pub fn is_complete(&self) -> bool {
        self.judged.len() == self.batch.planned_runs
    }

    /// The first reason stands, since it causes the others.
    pub fn stop(&mut self, reason: String) {
        self.batch.stopped.get_or_insert(reason);
    }

    pub fn report(&self) -> Report {
        let mut runs = self.judged.clone();
        runs.extend(self.waiting.iter().flat_map(|repeats| self.judge(repeats)));
        runs.sort_by_key(|run| (run.position, run.repeat));
        let descriptions = self.work.plans.values().map(|(_, plan)| (plan.name.clone(), plan.description.clone()));
        Report::new(vec![self.batch.clone()], descriptions.collect(), runs, self.work.not_applicable.clone())
    }

    fn judge(&self, repeats: &[Finished]) -> Vec<RunResult> {
        let Some((position, cell)) = repeats.first().map(|first| &self.work.cells[first.cell]) else {
            return Vec::new();
        };
        let command = (self.reproduce)(cell);
        let audits: Vec<_> = repeats.iter().map(|finished| &finished.audit).collect();
        let place = |(run, finished): (RunResult, &Finished)| RunResult {
            position: *position,
            history: Some(finished.history.clone()),
            reproduce: Some(format!("{command} --seed {}", run.seed)),
            ..run
        };
        RunResult::judge(&audits).into_iter().zip(repeats).map(place).collect()
    }
}
