//! `--trace`: the protocol, the steps, and each change of leader or ISR, as they happen.

use tokio_util::sync::CancellationToken;

use crate::{
    audit::words::members,
    cli::output,
    history::{Entry, Event, PartitionState},
    report::text,
};

/// Where the lines go: stdout is theirs unless a program is to read it.
#[derive(Clone, Copy)]
pub enum Trace {
    Stdout,
    Stderr,
}

impl Trace {
    /// Follows one run. When the trace has lost its reader, there is no point in going on.
    pub fn watch(self, title: &str, interrupt: CancellationToken) -> Box<dyn FnMut(&Entry)> {
        let write = move |line: &str| match self {
            Trace::Stdout if output::print(text::printable(line) + "\n").is_err() => interrupt.cancel(),
            Trace::Stdout => {}
            Trace::Stderr => output::tell(line),
        };
        write(&format!("Trace of {title}"));
        Box::new(move |entry| {
            if let Some(line) = describe(&entry.event) {
                write(&format!("{:>10.3} ms  {line}", entry.us as f64 / 1000.0));
            }
        })
    }
}

fn describe(event: &Event) -> Option<String> {
    match event {
        Event::Trace(line) => Some(line.clone()),
        Event::Step { number, text } => Some(format!("-- step {number}: {text}")),
        Event::Ending => Some("-- the ending: heal, and read back".into()),
        Event::Problem(problem) => Some(format!("-- problem: {}", problem.message)),
        Event::Partition(state) => Some(partition(state)),
        _ => None,
    }
}

fn partition(state: &PartitionState) -> String {
    let leader = state.leader.map_or("none".into(), |leader| leader.to_string());
    let how = state.election.map(|election| format!(" (elected {})", election.how())).unwrap_or_default();
    let eligible = if state.elr.is_empty() { String::new() } else { format!(", eligible {}", members(&state.elr)) };
    format!(
        "partition {}: leader {leader}{how}, epoch {}, ISR {}{eligible}",
        state.partition,
        state.epoch,
        members(&state.isr)
    )
}
