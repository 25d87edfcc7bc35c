//! What a search found and what it covered. It claims nothing beyond the schedules that it played.

use std::{cmp::Reverse, collections::BTreeMap, path::PathBuf};

use serde::Serialize;

use super::{
    fault::Fault,
    generate::Schedule,
    lab::{Lab, Played, Symptom},
    shrink::{MEASURE, Shrunk},
};
use crate::{
    audit::Verdict,
    expect::Anomaly,
    history::Election,
    plan::{Cell, Target},
};

/// A longer plan has too many moments at which a real target can take another turn.
const MOST_STURDY_STEPS: usize = 8;

#[derive(Debug, Serialize)]
pub struct Outcome {
    #[serde(flatten)]
    pub coverage: Coverage,
    /// What the settings permit, the gravest first.
    pub findings: Vec<Discovery>,
    /// Other ways to harm that is no graver, for which no plan was found that works in real time.
    pub fragile: Vec<Discovery>,
    /// Broken invariants, panics, and healed clusters that did not converge.
    pub bugs: Vec<Discovery>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Coverage {
    pub schedules: u64,
    /// Those of them in which a step could not finish, so that the ending came early.
    pub cut_short: u64,
    /// Those of them whose log could not be read back.
    pub unjudged: u64,
    pub faults: BTreeMap<Fault, u64>,
    pub elections: BTreeMap<Election, u64>,
    /// Distinct combinations of roles, processes and links.
    pub states: u64,
    pub acked: u64,
    pub simulated_s: f64,
}

impl Coverage {
    /// Whatever could happen starts at 0, so that a result shows what never did.
    pub(super) fn new(faults: &[Fault]) -> Coverage {
        let elections = [Election::Clean, Election::Eligible, Election::LastKnown, Election::Unclean];
        Coverage {
            faults: faults.iter().map(|&fault| (fault, 0)).collect(),
            elections: elections.map(|election| (election, 0)).into(),
            ..Coverage::default()
        }
    }

    pub(super) fn add(&mut self, schedule: &Schedule, played: &Played) {
        self.schedules += 1;
        self.unjudged += u64::from(!played.judged);
        self.cut_short += u64::from(played.derailed);
        schedule.faults().for_each(|fault| *self.faults.entry(fault).or_default() += 1);
        played.elections.iter().for_each(|&election| *self.elections.entry(election).or_default() += 1);
        self.acked += played.acked;
        self.simulated_s += played.simulated.as_secs_f64();
    }
}

#[derive(Debug, Serialize)]
pub struct Discovery {
    /// `None` for a bug.
    pub kind: Option<Anomaly>,
    pub cause: String,
    /// How many schedules of the search showed it.
    pub schedules: u64,
    /// Where to save `yaml`, relative to the output folder.
    pub plan: PathBuf,
    pub steps: Vec<String>,
    pub explanation: String,
    /// In how many of `trials` simulated runs with disturbed timing the plan showed it.
    pub reproduced: usize,
    pub trials: usize,
    /// The seed of a plan that is known to work only in the simulator.
    pub seed: Option<u64>,
    /// The commands that confirm it, once it is saved.
    pub confirm: Vec<String>,
    /// Where it can be confirmed.
    #[serde(skip)]
    pub targets: Vec<Target>,
    #[serde(skip)]
    pub yaml: String,
}

impl Outcome {
    pub(super) fn new(lab: &Lab, coverage: Coverage, mut cases: Vec<(Symptom, u64, Shrunk)>) -> Outcome {
        let is_sturdy = |shrunk: &Shrunk| {
            shrunk.seed.is_none() && shrunk.reproduced == MEASURE && shrunk.steps.len() <= MOST_STURDY_STEPS
        };
        cases.sort_by_key(|(symptom, schedules, shrunk)| {
            (symptom.anomaly(), !is_sturdy(shrunk), MEASURE - shrunk.reproduced, Reverse(*schedules))
        });
        let mut outcome = Outcome { coverage, findings: Vec::new(), fragile: Vec::new(), bugs: Vec::new() };
        let mut has_sturdy = false;
        for (symptom, schedules, shrunk) in cases {
            let (list, folder) = match symptom.anomaly() {
                None => (&mut outcome.bugs, "bugs/"),
                Some(_) if has_sturdy && !is_sturdy(&shrunk) => (&mut outcome.fragile, "fragile/"),
                Some(_) => (&mut outcome.findings, ""),
            };
            has_sturdy |= symptom.anomaly().is_some() && is_sturdy(&shrunk);
            list.push(Discovery::new(lab, symptom, schedules, shrunk, folder, list.len() + 1));
        }
        outcome
    }

    /// A pass takes a whole search that judged some schedule and met no bug of ours.
    pub fn verdict(&self, interrupted: bool) -> Verdict {
        let judged_none = self.coverage.acked == 0 || self.coverage.unjudged == self.coverage.schedules;
        if !self.findings.is_empty() {
            Verdict::Fail
        } else if interrupted || judged_none || !self.bugs.is_empty() {
            Verdict::Inconclusive
        } else {
            Verdict::Pass
        }
    }

    pub fn discoveries_mut(&mut self) -> impl Iterator<Item = &mut Discovery> {
        self.findings.iter_mut().chain(&mut self.fragile).chain(&mut self.bugs)
    }
}

impl Discovery {
    fn new(lab: &Lab, symptom: Symptom, schedules: u64, shrunk: Shrunk, folder: &str, number: usize) -> Discovery {
        let Shrunk { steps, explanation, reproduced, seed } = shrunk;
        let (kind, cause, name) = match symptom {
            Symptom::Anomaly(kind, cause) => {
                let words: Vec<_> =
                    cause.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty()).collect();
                let name = format!("{kind}-{}", words.join("-"));
                (Some(kind), cause, name)
            }
            Symptom::Bug(cause) => (None, cause, format!("bug-{number}")),
        };
        let (cell, targets, replay) = match seed {
            Some(seed) => {
                (&lab.sim, vec![Target::Sim], format!(" It does so every time under --target sim --seed {seed}."))
            }
            None => {
                let kafka = lab.kafka.as_ref().map(|_| Target::Kafka);
                (&lab.local, [Target::Local].into_iter().chain(kafka).collect(), String::new())
            }
        };
        let description = format!(
            "{explanation} This plan showed it in {reproduced} of {MEASURE} simulated runs with disturbed timing.{replay}"
        );
        let note = match kind {
            Some(_) => "# Found by chaos explore. It expects no anomaly, so chaos run exits 1 when it reproduces.",
            None => "# A bug in chaos itself, found by chaos explore. It says nothing about Kafka or these settings.",
        };
        let cell = Cell { plan: name.clone(), description, steps: steps.into(), ..cell.clone() };
        Discovery {
            kind,
            cause,
            schedules,
            plan: format!("{folder}{name}.yaml").into(),
            steps: cell.steps.iter().map(ToString::to_string).collect(),
            explanation,
            reproduced,
            trials: MEASURE,
            seed,
            confirm: Vec::new(),
            targets,
            yaml: format!("{note}\n{}", cell.to_yaml()),
        }
    }
}
