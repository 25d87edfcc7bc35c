//! Progress, on stderr: a bar on a terminal, and a line for each run anywhere else.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::{
    audit::Audit,
    cli::{output, work::Work},
    report::text,
};

pub struct Progress {
    bar: ProgressBar,
    total: usize,
}

impl Progress {
    /// `plain` asks for lines even on a terminal, where something else is being printed too.
    pub fn new(work: &Work, seed: u64, plain: bool) -> Progress {
        let total = work.runs();
        output::tell(&format!("Starting {} with seed {seed}", text::plural(total, "run")));
        let bar = if plain { ProgressBar::hidden() } else { ProgressBar::new(total as u64) };
        let style = ProgressStyle::with_template("{spinner} {pos}/{len} {bar:20} {elapsed} {wide_msg}");
        let bar = bar.with_style(style.expect("the template is valid")).with_finish(ProgressFinish::AndClear);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        Progress { bar, total }
    }

    pub fn advance(&self, audit: &Audit) {
        self.bar.inc(1);
        let header = &audit.header;
        let outcome = match (audit.problems.first(), audit.counts.lost) {
            (Some(problem), _) => problem.message.lines().next().unwrap_or_default().to_owned(),
            (None, lost) => format!("{} lost", lost.map_or("-".into(), text::count)),
        };
        let repeat = if header.repeat > 1 { format!(", repeat {}", header.repeat) } else { String::new() };
        let line = format!("{}{repeat}: {outcome}", text::cell_name(&header.plan, &header.cell, &header.target));
        if self.bar.is_hidden() {
            output::tell(&format!("[{}/{}] {line}", self.bar.position(), self.total));
        } else {
            self.bar.set_message(text::printable(&line));
        }
    }

    pub fn say(&self, line: &str) {
        self.bar.suspend(|| output::tell(line));
    }
}
