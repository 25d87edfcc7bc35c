//! Arranges a report's runs for reading: by plan, then by settings, then by target.
//! A cell is as bad as its worst run.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use strum::IntoEnumIterator;

use super::{NotApplicable, Report, RunResult, text};
use crate::{audit::Verdict, expect::Anomaly};

type Labels = IndexMap<String, String>;

/// One plan's results.
pub struct Comparison<'a> {
    pub plan: &'a str,
    pub description: &'a str,
    /// The settings that tell its rows apart.
    pub keys: Vec<&'a str>,
    pub targets: Vec<&'a str>,
    pub rows: Vec<Row<'a>>,
}

pub struct Row<'a> {
    /// A value for each key.
    pub values: Vec<&'a str>,
    /// A cell for each target.
    pub cells: Vec<Cell<'a>>,
}

pub struct Cell<'a> {
    pub target: &'a str,
    /// `acks=all min.insync.replicas=2`, or empty if the plan has one row.
    pub settings: String,
    pub runs: Vec<&'a RunResult>,
    pub not_applicable: Option<&'a str>,
}

/// A cell's verdict, as people read it: a run that lost data is never just a pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Standing {
    Safe,
    Expected,
    Fail,
    Inconclusive,
    NotApplicable,
    NotRun,
}

impl Standing {
    pub fn of(runs: &[&RunResult]) -> Standing {
        let clean = |run: &&RunResult| Anomaly::iter().all(|kind| run.counts.anomaly(kind).unwrap_or(0) == 0);
        match runs.iter().map(|run| run.verdict).max() {
            None => Standing::NotRun,
            Some(Verdict::Fail) => Standing::Fail,
            Some(Verdict::Inconclusive) => Standing::Inconclusive,
            Some(Verdict::Pass) if runs.iter().all(clean) => Standing::Safe,
            Some(Verdict::Pass) => Standing::Expected,
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Standing::Safe => "✓ pass",
            Standing::Expected => "as expected",
            Standing::Fail => "✗ FAIL",
            Standing::Inconclusive => "inconclusive",
            Standing::NotApplicable => "n/a",
            Standing::NotRun => "not run",
        }
    }
}

impl Report {
    pub(super) fn comparisons(&self) -> Vec<Comparison<'_>> {
        let mut plans: IndexMap<&str, (Vec<_>, Vec<_>)> = IndexMap::new();
        for run in &self.runs {
            plans.entry(&run.plan).or_default().0.push(run);
        }
        for cell in &self.not_applicable {
            plans.entry(&cell.plan).or_default().1.push(cell);
        }
        let targets = self.runs.iter().map(|run| &*run.target);
        let targets: IndexSet<_> = targets.chain(self.not_applicable.iter().map(|cell| &*cell.target)).collect();
        let describe = |plan| self.descriptions.get(plan).map_or("", String::as_str);
        plans
            .into_iter()
            .map(|(plan, (runs, na))| Comparison::new(plan, describe(plan), &targets, &runs, &na))
            .collect()
    }
}

impl<'a> Comparison<'a> {
    fn new(
        plan: &'a str,
        description: &'a str,
        targets: &IndexSet<&'a str>,
        runs: &[&'a RunResult],
        not_applicable: &[&'a NotApplicable],
    ) -> Comparison<'a> {
        let labels = runs.iter().map(|run| &run.cell).chain(not_applicable.iter().map(|cell| &cell.cell));
        let mut keys: IndexSet<&str> = labels.flat_map(Labels::keys).map(String::as_str).collect();
        keys.extend(unlabelled_differences(runs));

        let blank_row = |values: &Vec<&str>| {
            let pairs = keys.iter().zip(values).map(|(key, value)| format!("{key}={value}"));
            let settings = pairs.collect::<Vec<_>>().join(" ");
            let blank = |&target| Cell { target, settings: settings.clone(), runs: Vec::new(), not_applicable: None };
            targets.iter().map(blank).collect::<Vec<_>>()
        };
        let column = |target: &str| targets.get_index_of(target).expect("the targets came from these cells");
        let mut rows = IndexMap::new();
        for &run in runs {
            let value = |&key: &&str| run.cell.get(key).or(run.settings.get(key).map(|setting| &setting.value));
            let values = keys.iter().map(|key| value(key).map_or("-", String::as_str)).collect();
            rows.entry(values).or_insert_with_key(blank_row)[column(&run.target)].runs.push(run);
        }
        for &cell in not_applicable {
            let values = keys.iter().map(|&key| cell.cell.get(key).map_or("-", String::as_str)).collect();
            rows.entry(values).or_insert_with_key(blank_row)[column(&cell.target)].not_applicable = Some(&cell.reason);
        }
        Comparison {
            plan,
            description,
            keys: keys.into_iter().collect(),
            targets: targets.iter().copied().collect(),
            rows: rows.into_iter().map(|(values, cells)| Row { values, cells }).collect(),
        }
    }

    pub fn cells(&self) -> impl Iterator<Item = &Cell<'a>> {
        self.rows.iter().flat_map(|row| &row.cells)
    }

    /// The cell's settings, and its target where there is a choice.
    pub fn name(&self, cell: &Cell) -> String {
        match (cell.settings.as_str(), self.targets.len()) {
            ("", _) => format!("on {}", cell.target),
            (settings, 1) => settings.into(),
            (settings, _) => format!("{settings} on {}", cell.target),
        }
    }
}

/// Runs of separate commands can share a cell's name and differ in a setting. They must not share a row.
fn unlabelled_differences<'a>(runs: &[&'a RunResult]) -> Vec<&'a str> {
    let mut firsts = HashMap::new();
    let mut keys = Vec::new();
    for &run in runs {
        let first = *firsts.entry((&run.target, text::labels(&run.cell))).or_insert(run);
        let differs = |key: &&String| first.settings.get(*key).is_some_and(|was| was.value != run.settings[*key].value);
        keys.extend(run.settings.keys().filter(differs).map(String::as_str));
    }
    keys
}

impl Row<'_> {
    pub fn ran(&self) -> bool {
        self.cells.iter().any(|cell| !cell.runs.is_empty())
    }

    /// On every target where it ran.
    pub fn is_safe(&self) -> bool {
        self.ran() && self.cells.iter().all(|cell| cell.runs.is_empty() || cell.standing() == Standing::Safe)
    }

    /// What the targets differ on, or `None` if fewer than two of them measured anything.
    pub fn disagreements(&self) -> Option<Vec<Anomaly>> {
        let measured: Vec<_> = self.cells.iter().filter(|cell| cell.worst(Anomaly::Lost).is_some()).collect();
        let shows = |kind| measured.iter().filter_map(move |cell| cell.worst(kind)).map(|count| count > 0);
        // A loss can take a duplicate with it, so duplicates are compared only where nothing was lost.
        let comparable = |&kind: &Anomaly| kind != Anomaly::Duplicated || !shows(Anomaly::Lost).any(|lost| lost);
        let differs = |&kind: &Anomaly| shows(kind).any(|yes| yes) && shows(kind).any(|yes| !yes);
        let kinds = [Anomaly::Lost, Anomaly::Duplicated, Anomaly::Diverged];
        (measured.len() > 1).then(|| kinds.into_iter().filter(comparable).filter(differs).collect())
    }
}

impl Cell<'_> {
    pub fn standing(&self) -> Standing {
        match self.not_applicable {
            Some(_) if self.runs.is_empty() => Standing::NotApplicable,
            _ => Standing::of(&self.runs),
        }
    }

    pub fn worst(&self, kind: Anomaly) -> Option<u64> {
        self.runs.iter().filter_map(|run| run.counts.anomaly(kind)).max()
    }

    /// The anomalies that any run showed, each with its worst count.
    pub fn anomalies(&self) -> impl Iterator<Item = (Anomaly, u64)> {
        Anomaly::iter().filter_map(|kind| Some((kind, self.worst(kind).filter(|&count| count > 0)?)))
    }

    pub fn runs_with(&self, kind: Anomaly) -> usize {
        self.runs.iter().filter(|run| run.counts.anomaly(kind) > Some(0)).count()
    }

    pub fn refused(&self) -> u64 {
        self.runs.iter().map(|run| run.counts.failed).max().unwrap_or(0)
    }

    pub fn unknown(&self) -> u64 {
        self.runs.iter().map(|run| run.counts.unknown).max().unwrap_or(0)
    }

    pub fn unavailable_ms(&self) -> Option<f64> {
        self.runs.iter().filter_map(|run| run.unavailable_ms).reduce(f64::max)
    }

    pub fn acked_per_s(&self) -> Option<f64> {
        self.runs.iter().filter_map(|run| run.acked_per_s).reduce(f64::min)
    }

    pub fn p99_ms(&self) -> Option<f64> {
        self.runs.iter().filter_map(|run| run.latency_ms.p99).reduce(f64::max)
    }
}
