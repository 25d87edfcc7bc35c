//! Results go to stdout, and everything else to stderr. Neither may panic when its reader has gone,
//! and a result that did not arrive is never a pass.

use std::io::{self, Write};

use anyhow::{Context, Result};

use crate::{
    audit::Verdict,
    report::{Batch, Folder, Format, Report, text},
};

/// Marks an error that came after the work began. It exits 3, where any other exits 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unfinished(pub &'static str);

pub fn print(result: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(result.as_ref()).and_then(|()| stdout.flush()).context(Unfinished("cannot write to stdout"))
}

/// One line of progress.
pub fn tell(line: &str) {
    let _ = io::stderr().write_all((text::printable(line) + "\n").as_bytes());
}

pub fn complain(error: &anyhow::Error) {
    let _ = writeln!(io::stderr(), "error: {}", text::printable_lines(&format!("{error:#}")));
}

/// Saves and prints a report, each even if the other fails.
pub fn deliver(report: &Report, folder: Option<&Folder>, format: Format) -> Verdict {
    let saved = folder.map(|folder| folder.save(report).map(|()| folder.path().join("report.html")));
    let printed = print(report.render(format));
    if format != Format::Table {
        report.problems.iter().for_each(|problem| tell(&format!("Incomplete: {problem}")));
    }
    if let Some(Ok(page)) = &saved {
        tell(&format!("Timelines and details: {}", page.display()));
    }
    unless_undelivered(report.verdict, [saved.and_then(Result::err), printed.err()])
}

/// Tells of any failure to save or to print a result, which then cannot be a pass.
pub fn unless_undelivered(verdict: Verdict, failures: [Option<anyhow::Error>; 2]) -> Verdict {
    failures
        .iter()
        .flatten()
        .inspect(|error| complain(error))
        .fold(verdict, |so_far, _| so_far.max(Verdict::Inconclusive))
}

/// The batch of the command that is running now.
pub fn batch(fingerprint: String, planned_runs: usize) -> Batch {
    let arguments = std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
    let command = text::command(["chaos".to_owned()].into_iter().chain(arguments));
    let version = env!("CARGO_PKG_VERSION").into();
    Batch { command, version, seed: None, shard: None, fingerprint, planned_runs, stopped: None }
}
