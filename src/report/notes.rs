//! Chooses what to say under a table: which cells are safe, one example of each cause, and why
//! any cell did not pass.

use std::{cmp::Reverse, collections::HashSet};

use indexmap::{IndexMap, IndexSet};

use super::{
    RunResult,
    comparison::{Cell, Comparison, Standing},
    text,
};
use crate::{
    audit::{Finding, Verdict, words::capital},
    expect::Anomaly,
    history::Effective,
};

/// Among more plans than this, anomalies that were expected go unexplained.
const MAX_PLANS_IN_FULL: usize = 3;
const MAX_CAUSES: usize = 8;
const MAX_OTHER_ADVICE: usize = 4;
const MAX_SAFE_NAMED: usize = 4;

pub struct Notes<'a> {
    pub causes: IndexMap<(Anomaly, &'a str), Cause<'a>>,
    /// Causes that there was no room for.
    pub causes_left_out: usize,
    /// Empty unless the plan sets safe settings beside unsafe ones.
    pub safe: Vec<String>,
    pub complaints: Vec<Complaint<'a>>,
    pub not_applicable: IndexSet<&'a str>,
}

pub struct Cause<'a> {
    pub letter: char,
    /// Names the cell that the example comes from, and that its advice is for, if there is a choice.
    pub cell: String,
    pub example: &'a Finding,
    /// The changes of settings that the same cause calls for in other runs.
    other_advice: IndexSet<String>,
}

impl Cause<'_> {
    pub fn explanation(&self) -> String {
        let others =
            self.other_advice.iter().take(MAX_OTHER_ADVICE).map(String::as_str).collect::<Vec<_>>().join("; or ");
        let others = if others.is_empty() { others } else { format!("Other runs with this cause need {others}.") };
        text::words(&[&self.example.explanation, &others])
    }

    /// `Lost: unclean election.`
    pub fn title(&self) -> String {
        capital(&format!("{}: {}.", self.example.kind, self.example.cause.replace('-', " ")))
    }
}

/// A cell that failed or was inconclusive.
pub struct Complaint<'a> {
    pub standing: Standing,
    pub cell: String,
    /// Why its worst run did not pass.
    pub reasons: String,
    /// `acks=1 from producer.properties:3`
    pub from_files: Vec<String>,
    pub run: &'a RunResult,
}

impl<'a> Notes<'a> {
    /// For one of this many plans that are read together.
    pub fn new(comparison: &Comparison<'a>, plans: usize) -> Notes<'a> {
        let mut causes = causes(comparison, plans > MAX_PLANS_IN_FULL);
        let causes_left_out = causes.len().saturating_sub(MAX_CAUSES);
        causes.truncate(MAX_CAUSES);
        Notes {
            causes,
            causes_left_out,
            safe: safe(comparison),
            complaints: comparison.cells().filter_map(|cell| Complaint::new(comparison, cell)).collect(),
            not_applicable: comparison.cells().filter_map(|cell| cell.not_applicable).collect(),
        }
    }

    pub fn letters_of(&self, cell: &Cell<'a>) -> String {
        self.letters(std::slice::from_ref(cell))
    }

    /// The letters of the causes at work in these cells.
    pub fn letters(&self, cells: &[Cell<'a>]) -> String {
        let present: HashSet<_> = cells.iter().flat_map(telling).map(key).collect();
        self.causes.iter().filter(|(key, _)| present.contains(key)).map(|(_, cause)| cause.letter).collect()
    }
}

fn key(finding: &Finding) -> (Anomaly, &str) {
    (finding.kind, &finding.cause)
}

/// A cell's findings, less those that merely come with a loss or a duplicate in the same run.
fn telling<'a>(cell: &Cell<'a>) -> impl Iterator<Item = &'a Finding> {
    cell.runs.iter().flat_map(|&run| run.findings.iter().filter(|found| !run.counts.follows_from_another(found.kind)))
}

/// Each cause's example comes from a failing cell if there is one, and then from where the cause
/// stands out best: the cell that is fewest settings away from a safe one, with the fewest other causes.
fn causes<'a>(comparison: &Comparison<'a>, brief: bool) -> IndexMap<(Anomaly, &'a str), Cause<'a>> {
    let mut best = IndexMap::new();
    let safe = comparison.rows.iter().find(|row| row.is_safe()).map_or(&[][..], |row| &row.values);
    for (row, cell) in comparison.rows.iter().flat_map(|row| row.cells.iter().map(move |cell| (row, cell))) {
        let expected = cell.standing() == Standing::Expected;
        if brief && expected {
            continue;
        }
        let distance = safe.iter().zip(&row.values).filter(|(safe, value)| safe != value).count();
        let variety = telling(cell).map(key).collect::<HashSet<_>>().len();
        for finding in telling(cell) {
            let rank = (expected, distance, variety, finding.offsets.is_empty(), Reverse(finding.count));
            let held = best.entry(key(finding)).or_insert((rank, cell, finding));
            if rank < held.0 {
                *held = (rank, cell, finding);
            }
        }
    }
    best.sort_by_cached_key(|(kind, _), ((expected, ..), ..)| (*expected, *kind));
    let several = comparison.cells().nth(1).is_some();
    let name = |cell| if several { format!("For example, {}:", comparison.name(cell)) } else { String::new() };
    let lettered = best.into_iter().zip(('A'..='Z').cycle());
    let advice = |finding: &Finding| finding.advice.as_ref().map(text::labels).filter(|words| !words.is_empty());
    let cause = |((same, (_, cell, example)), letter)| {
        let alike = comparison.cells().flat_map(telling).filter(|finding| key(finding) == same);
        let other_advice = alike.filter_map(advice).filter(|words| advice(example).as_ref() != Some(words)).collect();
        (same, Cause { letter, cell: name(cell), example, other_advice })
    };
    lettered.map(cause).collect()
}

fn safe(comparison: &Comparison) -> Vec<String> {
    let (safe, others): (Vec<_>, Vec<_>) =
        comparison.rows.iter().filter(|row| row.ran()).partition(|row| row.is_safe());
    if others.is_empty() {
        return Vec::new();
    }
    let mut names: Vec<_> = safe.iter().take(MAX_SAFE_NAMED).map(|row| row.cells[0].settings.clone()).collect();
    if safe.len() > MAX_SAFE_NAMED {
        names.push(format!("and {} more, marked ✓", safe.len() - MAX_SAFE_NAMED));
    }
    names
}

impl<'a> Complaint<'a> {
    pub fn new(comparison: &Comparison, cell: &Cell<'a>) -> Option<Complaint<'a>> {
        let worst = cell.runs.iter().map(|run| run.verdict).max().filter(|verdict| *verdict != Verdict::Pass)?;
        let alike: Vec<_> = cell.runs.iter().filter(|run| run.verdict == worst).collect();
        let run = *alike[0];
        let mut reasons = run.reasons.join("; ");
        if cell.runs.len() > 1 {
            reasons += &format!(" (repeat {}; {} of {} runs)", run.repeat, alike.len(), cell.runs.len());
        }
        let from_files = from_files(run);
        Some(Complaint { standing: cell.standing(), cell: comparison.name(cell), reasons, from_files, run })
    }
}

/// The user's lines, and the defaults that matter because their files leave them unset. Those to edit come first.
fn from_files(run: &RunResult) -> Vec<String> {
    if !run.settings.values().any(|setting| setting.place_in_file().is_some()) {
        return Vec::new();
    }
    let advised = |key: &str| run.findings.iter().flat_map(|finding| &finding.advice).any(|to| to.contains_key(key));
    let mut lines = Vec::new();
    for (key, setting @ Effective { value, from, .. }) in run.settings.iter() {
        // With one copy, a plan's first step on a follower finds none, so there is no finding to give advice.
        let to_edit = advised(key) || key == "replication.factor" && value == "1";
        let hint = if to_edit { " (change this)" } else { "" };
        if setting.place_in_file().is_some() {
            lines.push((!to_edit, format!("{key}={value} from {from}{hint}")));
        } else if to_edit && setting.is_default() {
            lines.push((false, format!("{key}={value} by default, since no file sets it{hint}")));
        } else if to_edit && from != "--set" {
            lines.push((false, format!("{key}={value} from the {from}, since no file sets it (set it, or use --set)")));
        }
    }
    lines.sort_by_key(|(later, _)| *later);
    lines.into_iter().map(|(_, line)| line).collect()
}
