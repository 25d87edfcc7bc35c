//! Runs one cell once: launches the cluster, plays the steps under load, heals, and reads back.
//! It knows a target only as a [`Cluster`](cluster::Cluster) and a [`Client`](cluster::Client), and bounds every wait on them.

mod ending;
mod final_read;
mod health;
mod limits;
mod panics;
mod recorder;
mod select;
mod stage;
mod steps;
#[cfg(test)]
mod tests;
mod wait;
mod workload;

use std::{
    cell::RefCell,
    fmt::Display,
    panic::{AssertUnwindSafe, catch_unwind},
    path::PathBuf,
    rc::Rc,
};

use anyhow::Context;
use futures_util::FutureExt;
use tokio::{task::LocalSet, time::timeout};
use tokio_util::sync::CancellationToken;

use self::{limits::Limits, panics::Panics, recorder::Recorder, stage::Stage, steps::Player, workload::Sender};
use crate::{
    audit::{Audit, Auditor},
    cluster::{self, Launch},
    history::{Entry, Event, FORMAT, HISTORY_FILE, Header, Journal, Problem, ProblemKind, View},
    plan::{Cell, Step},
};

/// Gives the next step, knowing the state that the last one left; `None` begins the ending.
pub type Script<'a> = &'a mut dyn FnMut(&View) -> Option<Step>;

pub struct Run<'a> {
    pub cell: &'a Cell,
    pub options: &'a cluster::Options,
    /// Counts from 1.
    pub repeat: u32,
    pub seed: u64,
    /// An empty folder for the history and the nodes' logs. With none, nothing is saved.
    pub folder: Option<PathBuf>,
    /// Ends the run early, as inconclusive.
    pub interrupt: CancellationToken,
    /// Sees each entry as it is recorded.
    pub watch: Box<dyn FnMut(&Entry)>,
}

impl Run<'_> {
    /// Blocks the calling thread. Only a failure to save the history or to get a runtime is an error;
    /// whatever else goes wrong, panics included, is a problem in the audit.
    pub fn execute(self) -> anyhow::Result<Audit> {
        let mut steps = self.cell.steps.iter();
        self.execute_script(&mut |_| steps.next().cloned())
    }

    /// Like [`Run::execute`], with the script's steps in place of the cell's.
    pub fn execute_script(self, script: Script<'_>) -> anyhow::Result<Audit> {
        let header = self.header();
        let Run { cell, options, seed, folder, interrupt, watch, .. } = self;
        let interrupt = interrupt.child_token();
        let runtime = cluster::runtime(cell.target).context("cannot set up a run")?;
        let file = folder.as_ref().map(|folder| folder.join(HISTORY_FILE));
        let recorder =
            Rc::new(RefCell::new(Some(Recorder::new(header.clone(), file.as_deref(), watch, interrupt.clone())?)));

        let panics = Panics::collect();
        let recorded = catch_unwind(AssertUnwindSafe(|| {
            let _clock = runtime.enter();
            let sink = Rc::clone(&recorder);
            let journal = Journal::new(move |entry| sink.borrow_mut().iter_mut().for_each(|sink| sink.take(&entry)));
            let launch = Launch { cell, options, seed, folder, journal: journal.clone() };
            LocalSet::new().block_on(&runtime, conduct(launch, script, &interrupt));
            for message in panics.take() {
                journal.problem(ProblemKind::Sick, message);
            }
            journal.record(Event::End);
        }));
        let audit = recorder.take().expect("only this line takes it").close()?;
        Ok(recorded.and_then(|()| catch_unwind(AssertUnwindSafe(audit))).unwrap_or_else(|_| {
            let mut audit = Auditor::new(header).finish();
            audit.problems = vec![sick(panics.take().join("; "))];
            audit
        }))
    }

    fn header(&self) -> Header {
        let cell = self.cell;
        Header {
            format: FORMAT,
            plan: cell.plan.clone(),
            target: cell.target.to_string(),
            cell: cell.labels.clone(),
            repeat: self.repeat,
            repeats: cell.repeat,
            seed: self.seed,
            brokers: cell.cluster.brokers,
            partitions: cell.cluster.partitions,
            settings: cell.settings.effective(),
            expect: cell.expect.clone(),
            external_producer: cell.workload.command.is_some(),
        }
    }
}

/// Whatever happens once the cluster is up, it is shut down.
async fn conduct(launch: Launch<'_>, script: Script<'_>, interrupt: &CancellationToken) {
    let (cell, seed, journal) = (launch.cell, launch.seed, launch.journal.clone());
    let (limits, folder) = (Limits::new(&cell.settings), launch.folder.clone());
    let launching = async {
        let cluster = bounded(limits.launch(), cluster::launch(launch)).await;
        cluster.map_err(|problem| within("the launch", problem))
    };
    let Some(cluster) = guarded(&journal, interrupt, launching).await else { return };
    let stage = Stage::new(cell, &journal, &*cluster, folder);
    guarded(&journal, interrupt, perform(&stage, script, seed)).await;
    let shut_down =
        async { timeout(limits::SHUT_DOWN, cluster.shut_down()).await.map_err(|_| sick("the shutdown hung")) };
    guarded(&journal, &CancellationToken::new(), shut_down).await;
}

async fn perform(stage: &Stage<'_>, script: Script<'_>, seed: u64) -> Outcome {
    let journal = stage.journal;
    let client = bounded(stage.limits.launch(), stage.cluster.connect()).await;
    let client = client.map_err(|problem| within("starting the clients", problem))?;
    stage.health.check_start(&journal.view())?;
    let steps_and_ending = async {
        // The first step begins before the first send, so a wait on a count sees every record.
        let steps = alongside(Player::new(stage, seed).play(script), Sender::new(stage.cell, journal, &*client).run());
        tokio::select! {
            biased;
            () = journal.until_cluster(View::is_sick) => {}
            played = steps => played.unwrap_or_else(|problem| journal.record(Event::Problem(problem))),
        }
        journal.record(Event::Ending);
        if stage.in_doubt.get() {
            return;
        }
        // A sick cluster gets no verdict, so its ending is worth only a short try.
        let hopeless = async {
            journal.until_cluster(View::is_sick).await;
            tokio::time::sleep(stage.limits.sick_ending()).await;
        };
        tokio::select! {
            biased;
            () = ending::end(stage, &*client) => {}
            () = hopeless => {}
        }
    };
    alongside(steps_and_ending, stage.health.watch(journal)).await;
    Ok(())
}

/// Runs one part of a run. It gives `None` after a problem or an interrupt, which it records, and after a panic.
async fn guarded<T>(
    journal: &Journal,
    interrupt: &CancellationToken,
    part: impl Future<Output = Outcome<T>>,
) -> Option<T> {
    let outcome = tokio::select! {
        biased;
        () = interrupt.cancelled() => Err(sick("the run was interrupted")),
        outcome = AssertUnwindSafe(part).catch_unwind() => outcome.ok()?,
    };
    outcome.map_err(|problem| journal.record(Event::Problem(problem))).ok()
}

async fn bounded<T>(limit: std::time::Duration, call: impl Future<Output = anyhow::Result<T>>) -> Outcome<T> {
    timeout(limit, call).await.map_err(|_| stuck(format!("it had not finished after {limit:?}")))?.map_err(sick)
}

/// Runs `side` too, for as long as `main` lasts.
async fn alongside<T>(main: impl Future<Output = T>, side: impl Future<Output = ()>) -> T {
    tokio::select! {
        biased;
        result = main => result,
        never = side.then(|()| std::future::pending()) => never,
    }
}

type Outcome<T = ()> = Result<T, Problem>;

fn stuck(message: impl Into<String>) -> Problem {
    Problem { kind: ProblemKind::Stuck, message: message.into() }
}

fn sick(cause: impl Display) -> Problem {
    Problem { kind: ProblemKind::Sick, message: format!("{cause:#}") }
}

fn within(part: impl Display, problem: Problem) -> Problem {
    Problem { message: format!("{part}: {}", problem.message), ..problem }
}
