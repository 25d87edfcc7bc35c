//! `report.html`: one file, with no script and no request. Each run's details stay folded until
//! they are asked for, which keeps a page of hundreds of runs quick.

mod chart;
mod heat;

use std::collections::BTreeMap;

use askama::Template;

use self::{chart::Chart, heat::HeatMap};
use super::{
    Report, RunResult,
    comparison::{Cell, Comparison, Standing},
    grid::{self, Grid},
    notes::Notes,
    summary,
    text::{self, printable},
};

/// `report.json` has the rest.
const MAX_FINDINGS: usize = 6;

#[derive(Template)]
#[template(path = "page.html", config = "src/report/html/askama.toml")]
struct Page<'a> {
    report: &'a Report,
    agreement: Option<String>,
    sections: Vec<Section<'a>>,
}

struct Section<'a> {
    comparison: &'a Comparison<'a>,
    heat: HeatMap<'a>,
    notes: Notes<'a>,
    /// For each target.
    figures: Vec<(&'a str, Grid)>,
    steps: BTreeMap<u32, &'a str>,
}

pub fn render(report: &Report) -> String {
    let comparisons = report.comparisons();
    let sections = comparisons.iter().map(Section::new).collect();
    Page { report, agreement: summary::agreement(&comparisons), sections }.render().expect("memory takes any write")
}

impl<'a> Section<'a> {
    fn new(comparison: &'a Comparison<'a>) -> Section<'a> {
        let notes = Notes::new(comparison, 1);
        let figures = Grid::by_target(comparison, &notes);
        let mut steps = BTreeMap::new();
        let timelines = comparison.cells().flat_map(|cell| &cell.runs).filter_map(|run| run.timeline.as_deref());
        for step in timelines.flat_map(|timeline| &timeline.steps) {
            steps.entry(step.number).or_insert(step.text.as_str());
        }
        Section { comparison, heat: HeatMap::new(comparison), notes, figures, steps }
    }
}

/// One run, said the way a cell is.
fn outcome(run: &RunResult) -> String {
    grid::outcome(&Cell { target: &run.target, settings: String::new(), runs: vec![run], not_applicable: None })
}

fn standing(run: &RunResult) -> Standing {
    Standing::of(&[run])
}

/// A cell's settings by where they came from, the defaults last.
fn settings(run: &RunResult) -> Vec<(String, String)> {
    let mut sources = BTreeMap::<_, Vec<_>>::new();
    for (key, setting) in run.settings.iter() {
        let offered = if setting.offered { " (offered, not confirmed)" } else { "" };
        let source = (setting.is_default(), &setting.from);
        sources.entry(source).or_default().push(format!("{key}={}{offered}", setting.value));
    }
    sources.into_iter().map(|((_, from), values)| (printable(from), printable(&values.join(", ")))).collect()
}
