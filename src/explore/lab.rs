//! Plays one schedule in the simulator, under one kind of timing, and sorts what came of it into
//! what the settings permit and what is a bug in chaos. Outages and expired waits are neither.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc, time::Duration};

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::steps::RECORDS_PER_SESSION;
use crate::{
    audit::Audit,
    cluster,
    expect::Anomaly,
    history::{Election, Entry, Event, Problem, ProblemKind},
    plan::{self, Cell, Overrides, Plan, Rate, Target, settings::Key},
    run::{Run, Script},
};

/// What findings are grouped by.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Symptom {
    /// With the audit's name for its cause.
    Anomaly(Anomaly, String),
    /// The opening words of its message, without their numbers.
    Bug(String),
}

impl Symptom {
    pub fn anomaly(&self) -> Option<Anomaly> {
        if let Symptom::Anomaly(kind, _) = self { Some(*kind) } else { None }
    }
}

#[derive(Clone, Debug)]
pub struct Evidence {
    pub records: u64,
    pub explanation: String,
}

#[derive(Debug, Default)]
pub struct Played {
    pub symptoms: BTreeMap<Symptom, Evidence>,
    /// A step had a problem, so those after it were not played.
    pub derailed: bool,
    /// Its log was read back, so that any anomaly would have been seen.
    pub judged: bool,
    pub elections: Vec<Election>,
    pub acked: u64,
    pub simulated: Duration,
}

/// One cell three times over, each on the simulator and with no expectation.
pub struct Lab {
    /// As `--target sim` runs it.
    pub sim: Cell,
    /// With the timeouts of the `local` target. Saved plans are written for these.
    pub local: Cell,
    /// With the timeouts of the `kafka` target, if the cell exists there.
    pub kafka: Option<Cell>,
}

impl Lab {
    pub fn new(plan: &Plan, overrides: &Overrides) -> plan::Result<Lab> {
        let mut plan = plan.clone();
        (plan.workload.command, plan.workload.records) = (None, None);
        let on = |target| -> plan::Result<_> {
            let (cells, refused): (Vec<_>, Vec<_>) =
                plan.cells(&[target], overrides)?.into_iter().partition(Result::is_ok);
            let refuse = |what, help: String| Err(plan::Error { place: plan.name.clone(), what, help });
            match (&cells[..], &refused[..]) {
                ([Ok(cell)], _) => {
                    Ok(Cell { target: Target::Sim, expect: Default::default(), repeat: 1, ..cell.clone() })
                }
                ([Ok(first), ..], _) => {
                    let choice: Vec<_> =
                        first.labels.iter().map(|(key, value)| format!("--set {key}={value}")).collect();
                    let what = format!("the matrix has {} cells, and a search takes one", cells.len());
                    refuse(what, format!("choose one, as in `{}`", choice.join(" ")))
                }
                (_, [Err(cell), ..]) => refuse(cell.reason.clone(), "change one of these settings".into()),
                _ => unreachable!("a plan has at least one cell"),
            }
        };
        let (sim, local) = (paced(on(Target::Sim)?), paced(on(Target::Local)?));
        let kafka = on(Target::Kafka).ok().map(|cell| Cell { workload: local.workload.clone(), ..cell });
        Ok(Lab { sim, local, kafka })
    }
}

pub fn session(cell: &Cell) -> Duration {
    cell.settings.duration(Key::BrokerSessionTimeoutMs)
}

fn paced(mut cell: Cell) -> Cell {
    let each_partition = (RECORDS_PER_SESSION as f64 / session(&cell).as_secs_f64()).ceil();
    cell.workload.rate = Rate::PerSecond(each_partition * f64::from(cell.cluster.partitions));
    cell
}

pub fn play(cell: &Cell, seed: u64, script: Script) -> Result<Played> {
    let watcher = Rc::new(RefCell::new(Watcher::default()));
    let watch = Box::new({
        let watcher = Rc::clone(&watcher);
        move |entry: &Entry| watcher.borrow_mut().see(entry)
    });
    let (options, interrupt) = (&cluster::Options::default(), CancellationToken::new());
    let audit = Run { cell, options, repeat: 1, seed, folder: None, interrupt, watch }.execute_script(script)?;
    Ok(watcher.take().conclude(audit))
}

#[derive(Default)]
struct Watcher {
    in_steps: bool,
    began: bool,
    acked: bool,
    played: Played,
}

impl Watcher {
    fn see(&mut self, entry: &Entry) {
        match &entry.event {
            Event::Step { .. } => (self.began, self.in_steps) = (true, true),
            Event::Acked { .. } => self.acked = true,
            Event::Ending => self.in_steps = false,
            Event::Partition(state) if self.began => self.played.elections.extend(state.election),
            Event::Problem(Problem { kind: ProblemKind::Stuck | ProblemKind::Outage, .. }) if self.in_steps => {
                self.played.derailed = true;
            }
            // A healed cluster that does not converge is as much our bug as a broken invariant or a panic.
            Event::Problem(problem) => self.bug(problem),
            Event::End => self.played.simulated = Duration::from_micros(entry.us),
            _ => {}
        }
    }

    /// Only the first counts: the others most likely follow from it.
    fn bug(&mut self, problem: &Problem) {
        let words = problem.message.split_whitespace().filter(|word| !word.contains(|c: char| c.is_ascii_digit()));
        let symptom = Symptom::Bug(words.take(10).collect::<Vec<_>>().join(" "));
        if self.played.symptoms.is_empty() {
            self.played.symptoms.insert(symptom, Evidence { records: 0, explanation: problem.message.clone() });
        }
    }

    fn conclude(mut self, audit: Audit) -> Played {
        // The audit's own problems, a panic among them, are in no history.
        let is_ours = |problem: &&Problem| match problem.kind {
            ProblemKind::Invariant => true,
            ProblemKind::Sick if self.acked => true,
            _ => !self.played.derailed,
        };
        if let Some(problem) = audit.problems.iter().find(is_ours) {
            self.bug(problem);
        }
        let mut played = Played { acked: audit.counts.acked, judged: audit.counts.lost.is_some(), ..self.played };
        if played.symptoms.is_empty() {
            for finding in audit.findings.into_iter().filter(|finding| !audit.counts.follows_from_another(finding.kind))
            {
                let evidence = Evidence { records: finding.count, explanation: finding.explanation };
                played.symptoms.entry(Symptom::Anomaly(finding.kind, finding.cause)).or_insert(evidence);
            }
        }
        played
    }
}
