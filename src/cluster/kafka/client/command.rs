//! The user's own producer: a program that prints the lines of Kafka's verifiable producer.
//! One that crashes, hangs, or prints what cannot be trusted makes the run inconclusive.

use std::{
    cell::Cell,
    fs::{self, File},
    path::PathBuf,
    process::{Command, Stdio},
    rc::Rc,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use nix::sys::signal::Signal;
use rustc_hash::FxHashSet;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::ChildStdout,
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use super::{
    Naming,
    stall::{Help, Progress, Watched},
};
use crate::{
    cluster::{
        group::{self, Group},
        kafka::{TOPIC, tool},
    },
    history::{Event, Journal, Span, verifiable::Line},
};

/// On top of the delivery timeout: how long the program gets to report a first outcome, and to exit.
const GRACE: Duration = Duration::from_secs(20);
/// Room for a record of the greatest size, escaped.
const LONGEST_LINE: u64 = 16 << 20;

pub struct Program {
    group: Group,
    stderr: PathBuf,
    patience: Duration,
    outcomes: Cell<u64>,
    asked_to_end: Cell<bool>,
    /// It has exited, and all that it printed has been recorded.
    ended: CancellationToken,
    journal: Journal,
}

impl Program {
    /// The variables are also expanded in the arguments. The future records what the program prints.
    pub fn start(
        words: &[String],
        variables: &[(&str, String)],
        stderr: PathBuf,
        delivery_timeout: Duration,
        naming: Naming,
        journal: Journal,
    ) -> Result<(Rc<Program>, impl Future<Output = Result<()>> + use<>)> {
        let expand = |word: &String| {
            variables.iter().fold(word.clone(), |word, (name, value)| word.replace(&format!("${{{name}}}"), value))
        };
        let mut command = Command::new(expand(&words[0]));
        command.args(words[1..].iter().map(expand)).envs(variables.iter().cloned());
        // Python would hold its lines back, since they go to a pipe.
        command.env("PYTHONUNBUFFERED", "1");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(File::create(&stderr)?);
        let (group, stdout) = Group::spawn(command)?;
        let stdout = ChildStdout::from_std(stdout.expect("stdout is piped"))?;
        let (patience, ended) = (delivery_timeout + GRACE, CancellationToken::new());
        let program =
            Program { group, stderr, patience, outcomes: 0.into(), asked_to_end: false.into(), ended, journal };
        let program = Rc::new(program);
        Ok((program.clone(), async move {
            let _ended = program.ended.clone().drop_guard();
            let result = tokio::try_join!(program.record_outcomes(stdout, naming), program.await_exit());
            result.map(drop).map_err(|error| program.with_stderr(&format!("{error:#}")))
        }))
    }

    /// Returns once the program is at work, so that the first step finds the cluster under load.
    pub async fn await_first_outcome(&self) -> Result<()> {
        let printed = timeout(self.patience, self.journal.until(|_| self.outcomes.get() > 0));
        match self.ended.run_until_cancelled(printed).await {
            None => bail!("workload.command has ended"),
            Some(printed) => printed.map_err(|_| {
                let waited = self.patience.as_secs();
                self.with_stderr(&format!(
                    "workload.command printed no producer_send_success or producer_send_error line in {waited} s"
                ))
            }),
        }
    }

    pub async fn stop(&self) -> Result<()> {
        self.asked_to_end.set(self.group.exit_status()?.is_none());
        self.group.signal(Signal::SIGTERM);
        timeout(self.patience, self.ended.cancelled()).await.map_err(|_| {
            self.with_stderr(&format!("workload.command was still running {} s after SIGTERM", self.patience.as_secs()))
        })
    }

    async fn await_exit(&self) -> Result<()> {
        let status = self.group.exited().await?;
        ensure!(self.asked_to_end.get(), "it exited ({status}), and should have sent until SIGTERM");
        ensure!(group::obeyed(status, Signal::SIGTERM), "it crashed after SIGTERM ({status})");
        Ok(())
    }

    async fn record_outcomes(&self, stdout: ChildStdout, naming: Naming) -> Result<()> {
        let (mut stdout, mut line) = (BufReader::with_capacity(64 << 10, stdout), Vec::new());
        let mut ledger = Ledger::new(naming, self.journal.view().partitions.len() as u32);
        loop {
            line.clear();
            let length = (&mut stdout).take(LONGEST_LINE).read_until(b'\n', &mut line).await?;
            ensure!((length as u64) < LONGEST_LINE, "it printed a line of more than {LONGEST_LINE} bytes");
            let is_last = !line.ends_with(b"\n");
            match Line::parse(&String::from_utf8_lossy(&line)) {
                Ok(line) => ledger.note(&line)?,
                // Its end may have cut the last line short.
                Err(why) => ensure!(is_last, "it printed a line about a record, but {why}"),
            }
            if is_last || memchr::memchr(b'\n', stdout.buffer()).is_none() {
                for event in ledger.events.drain(..) {
                    self.outcomes.update(|count| count + 1);
                    self.journal.record(event);
                }
            }
            if is_last {
                return Ok(());
            }
        }
    }

    fn with_stderr(&self, problem: &str) -> anyhow::Error {
        anyhow!("{problem}{}", self.see())
    }
}

impl Watched for Program {
    fn name(&self) -> &str {
        "workload.command"
    }

    fn progress(&self, _: u32, _: Option<u64>) -> Progress {
        Progress { done: self.outcomes.get(), has_work: !self.asked_to_end.get() && !self.ended.is_cancelled() }
    }

    fn nudge(&self, _: Help) -> Result<()> {
        Ok(())
    }

    fn see(&self) -> String {
        match tool::excerpt(&String::from_utf8_lossy(&fs::read(&self.stderr).unwrap_or_default())) {
            nothing if nothing.is_empty() => ". Its stderr is empty".into(),
            excerpt => format!(". Its stderr, in {}, says:{excerpt}", self.stderr.display()),
        }
    }
}

/// Turns the program's lines into outcomes, joined into spans.
struct Ledger {
    naming: Naming,
    partitions: u32,
    acked: FxHashSet<(u32, u64)>,
    events: Vec<Event>,
}

impl Ledger {
    fn new(naming: Naming, partitions: u32) -> Ledger {
        Ledger { naming, partitions, acked: FxHashSet::default(), events: Vec::new() }
    }

    fn note(&mut self, line: &Line) -> Result<()> {
        let Some(event) = self.naming.names().context("its values have no names")?.outcome(line) else { return Ok(()) };
        if let (Line::Acked(record), Event::Acked { records: name, offset: at, .. }) = (line, &event) {
            let (topic, partition, value) = (&record.topic, record.partition, &record.value);
            ensure!(
                (topic == TOPIC || topic.is_empty()) && partition < self.partitions,
                "it reported a write to partition {partition} of {topic:?}: send to CHAOS_TOPIC alone"
            );
            ensure!(
                self.acked.insert((name.producer, name.first)),
                "it reported two successes for the value \"{value:.60}\": give each record a value of its own"
            );
            if let Some(Event::Acked { records, offset, .. }) = self.events.last_mut()
                && (Span { first: records.end(), count: 1, ..*records }, offset.map(|it| it + records.count))
                    == (*name, *at)
            {
                records.count += 1;
                return Ok(());
            }
        }
        self.events.push(event);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn note(ledger: &mut Ledger, topic: &str, partition: u32, value: u64) -> Result<()> {
        let line = serde_json::json!(
            {"name": "producer_send_success", "topic": topic, "partition": partition, "offset": value, "value": value}
        );
        ledger.note(&Line::parse(&line.to_string()).unwrap())
    }

    #[test]
    fn acks_are_joined_and_those_that_cannot_be_audited_are_refused() {
        let mut ledger = Ledger::new(Naming::by_value(), 1);
        [0, 1, 2, 4].into_iter().try_for_each(|value| note(&mut ledger, TOPIC, 0, value)).unwrap();
        assert_eq!(ledger.events.len(), 2);
        assert!(note(&mut ledger, TOPIC, 0, 1).unwrap_err().to_string().contains("two successes"));
        assert!(note(&mut ledger, TOPIC, 1, 5).is_err());
        assert!(note(&mut ledger, "orders", 0, 6).is_err());
    }
}
