//! Markdown tables, printed a row at a time. A row that fails says so, and the others go on.

use std::cell::Cell;

use anyhow::Result;
use chaos::report::text;

use crate::Bench;

pub struct Table<'a> {
    bench: &'a Bench,
    title: &'a str,
    columns: &'a [&'a str],
    begun: Cell<bool>,
}

impl<'a> Table<'a> {
    pub fn new(bench: &'a Bench, title: &'a str, columns: &'a [&'a str]) -> Table<'a> {
        Table { bench, title, columns, begun: Cell::new(false) }
    }

    /// Measures nothing unless the row is wanted.
    pub fn row(&self, name: &str, measure: impl FnOnce() -> Result<Vec<String>>) {
        if !self.bench.wants(name) {
            return;
        }
        let cells = measure().unwrap_or_else(|error| {
            self.bench.fail(&error.context(name.to_owned()));
            vec!["failed".into(); self.columns.len() - 1]
        });
        assert_eq!(cells.len() + 1, self.columns.len());
        if !self.begun.replace(true) {
            let (heads, rule) = (self.columns.join(" | "), "---:|".repeat(cells.len()));
            println!("\n### {}\n\n| {heads} |\n|---|{rule}", self.title);
        }
        println!("| {name} | {} |", cells.join(" | "));
    }
}

/// Three significant digits, or the whole number.
pub fn figure(value: f64) -> String {
    match value {
        100.0.. => text::count(value.round() as u64),
        10.0.. => format!("{value:.1}"),
        _ => format!("{value:.2}"),
    }
}

pub fn time(seconds: f64) -> String {
    if seconds < 1.0 { format!("{} ms", figure(seconds * 1e3)) } else { format!("{} s", figure(seconds)) }
}

pub fn megabytes(bytes: u64) -> String {
    format!("{} MB", figure(bytes as f64 / 1e6))
}

pub fn times(ratio: f64) -> String {
    format!("{}x", figure(ratio))
}

/// A ratio that should be at least `goal`.
pub fn against(ratio: f64, goal: f64) -> String {
    judged(times(ratio), ratio >= goal)
}

pub fn judged(figure: String, met: bool) -> String {
    if met { figure } else { format!("**{figure}, missed**") }
}
