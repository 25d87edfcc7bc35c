//! Spreads runs over threads. Targets take turns, so that the load of one cannot disturb the timers of another.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{
        atomic::{AtomicUsize, Ordering},
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;

use super::{open_files::OpenFiles, trace::Trace};
use crate::{
    audit::Audit,
    cli::work::{self, Work},
    cluster,
    history::HISTORY_FILE,
    report::Folder,
    run::Run,
};

const TICK: Duration = Duration::from_millis(50);
/// As much as a main thread has: a simulated run keeps a whole cluster on one stack.
const STACK: usize = 8 << 20;

pub struct Schedule<'a> {
    pub work: &'a Work,
    pub options: &'a cluster::Options,
    pub folder: &'a Folder,
    pub seed: u64,
    pub jobs: Option<usize>,
    pub open_files: OpenFiles,
    pub trace: Option<Trace>,
    pub interrupt: CancellationToken,
}

pub struct Finished {
    /// An index into [`Work::cells`].
    pub cell: usize,
    pub audit: Audit,
    /// Relative to the folder.
    pub history: PathBuf,
}

/// An index into [`Work::cells`], and a repeat.
type Task = (usize, u32);

impl Schedule<'_> {
    /// Calls `observe` on this thread with each run's result, and with `None` when there has been none for a moment.
    pub fn run(&self, mut observe: impl FnMut(Option<Result<Finished>>)) {
        for &target in &self.work.targets {
            let cells = self.work.cells.iter().enumerate().filter(|(_, (_, cell))| cell.target == target);
            let tasks = cells.flat_map(|(index, (_, cell))| (1..=cell.repeat).map(move |repeat| (index, repeat)));
            let tasks = Vec::from_iter(tasks);
            let usual = if self.jobs.is_none() && tasks.len() > 1 { cluster::default_jobs(target) } else { 1 };
            let mut by_jobs = BTreeMap::<usize, Vec<Task>>::new();
            for task in tasks {
                let cell = &self.work.cells[task.0].1;
                let jobs = self.jobs.unwrap_or(usual / cluster::weight(cell));
                by_jobs.entry(if cluster::runs_alone(cell) { 1 } else { jobs.max(1) }).or_default().push(task);
            }
            by_jobs.iter().rev().for_each(|(&jobs, tasks)| self.share(tasks, jobs, &mut observe));
        }
    }

    fn share(&self, tasks: &[Task], jobs: usize, observe: &mut impl FnMut(Option<Result<Finished>>)) {
        let room = tasks.iter().map(|&(index, _)| self.open_files.runs_at_once(&self.work.cells[index].1));
        let jobs = room.fold(jobs, usize::min);
        let next = &AtomicUsize::new(0);
        let (sender, receiver) = mpsc::channel();
        thread::scope(|scope| {
            for _ in 0..jobs.min(tasks.len()) {
                let sender = sender.clone();
                let worker = move || {
                    while let Some(&task) = tasks.get(next.fetch_add(1, Ordering::Relaxed))
                        && !self.interrupt.is_cancelled()
                    {
                        let result = self.execute(task);
                        // A run that was cut off shows nothing about its settings.
                        if !self.interrupt.is_cancelled() {
                            let _ = sender.send(result);
                        }
                    }
                };
                if let Err(error) = thread::Builder::new().stack_size(STACK).spawn_scoped(scope, worker) {
                    observe(Some(Err(error).context("cannot start a thread; try fewer --jobs")));
                    break;
                }
            }
            drop(sender);
            loop {
                match receiver.recv_timeout(TICK) {
                    Ok(result) => observe(Some(result)),
                    Err(RecvTimeoutError::Timeout) => observe(None),
                    Err(RecvTimeoutError::Disconnected) => break,
                }
            }
        });
    }

    fn execute(&self, (index, repeat): Task) -> Result<Finished> {
        let (position, cell) = &self.work.cells[index];
        let seed = self.seed.wrapping_add(u64::from(repeat) - 1);
        let title = work::name(cell);
        let name = self.folder.begin_run(*position, repeat, &title)?;
        let audit = Run {
            cell,
            options: self.options,
            repeat,
            seed,
            folder: Some(self.folder.path().join(&name)),
            interrupt: self.interrupt.clone(),
            watch: match self.trace {
                Some(trace) => trace.watch(&format!("{title}, seed {seed}"), self.interrupt.clone()),
                None => Box::new(|_| {}),
            },
        }
        .execute();
        let listed = self.folder.end_run(&name);
        let audit = audit?;
        listed.map(|()| Finished { cell: index, audit, history: name.join(HISTORY_FILE) })
    }
}
