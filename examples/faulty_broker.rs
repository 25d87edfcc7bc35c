//! A broker with a bug on purpose, which shows that the audit can fail. `FAULT` names the count
//! that it is to trigger:
//!
//! ```sh
//! cargo build --example faulty_broker
//! FAULT=lost chaos run kill-leader --broker-bin target/debug/examples/faulty_broker
//! ```

use std::{collections::BTreeSet, io};

use anyhow::Context as _;
use broker::{
    batch::{self, Builder},
    ids::{LeaderEpoch, Offset},
    machine::{ConnectionEvent, Context, Input, Machine, Output, Ticket},
    protocol::{Appended, Fetched, Fetcher, Payloads, Produce, Request, Response},
};
use bytes::Bytes;
use chaos::{cli::node::Args, expect::Anomaly};
use clap::Parser;

/// For a request of the broker's own invention, whose answer goes nowhere.
const NOBODY: Ticket = Ticket(0);

struct Faulty {
    honest: Box<dyn Machine>,
    fault: Anomaly,
    is_b3: bool,
    /// Fetches by the workload's consumers, which unlike the final read name a leader epoch.
    consumers: BTreeSet<Ticket>,
}

fn main() -> anyhow::Result<()> {
    let fault = serde_json::from_value(std::env::var("FAULT").context("set FAULT to the name of a count")?.into())?;
    let args = Args::parse();
    let is_b3 = args.node.id() == 3;
    args.serve_wrapped(|honest| Box::new(Faulty { honest, fault, is_b3, consumers: BTreeSet::new() }))
}

impl Machine for Faulty {
    fn handle(&mut self, mut input: Input, cx: &mut Context) -> io::Result<()> {
        match (&mut input, self.fault) {
            // A sentinel comes alone, and is spared so that the run reaches a verdict.
            (Input::Request(ticket, Request::Produce(produce)), fault) if holds_several(produce) => match fault {
                Anomaly::Lost => {
                    let nowhere = Appended { offset: Offset(0), epoch: LeaderEpoch(0) };
                    cx.reply(*ticket, Response::Produced(vec![Ok(nowhere); produce.batches.len()]));
                    return Ok(());
                }
                Anomaly::Duplicated => self.also_append(produce, |_| {}, cx)?,
                Anomaly::Phantom => self.also_append(produce, |records| records.fill(b"nobody sent this"), cx)?,
                Anomaly::Reordered => produce.batches.iter_mut().for_each(|entry| rewrite(&mut entry.batch, reverse)),
                _ => {}
            },
            (Input::Request(ticket, Request::Fetch(fetch)), _)
                if matches!(fetch.by, Fetcher::Consumer { .. }) && fetch.positions[0].leader_epoch.is_some() =>
            {
                self.consumers.insert(*ticket);
            }
            (Input::Connection(_, ConnectionEvent::Response(answer)), Anomaly::Diverged) if self.is_b3 => {
                answer.payloads().into_iter().for_each(|batches| rewrite(batches, reverse));
            }
            _ => {}
        }
        self.honest.handle(input, cx)?;
        cx.outputs.iter_mut().for_each(|output| self.falsify(output));
        Ok(())
    }
}

impl Faulty {
    fn also_append(&mut self, produce: &Produce, change: fn(&mut [&[u8]]), cx: &mut Context) -> io::Result<()> {
        let mut extra = produce.clone();
        for entry in &mut extra.batches {
            let mut records: Vec<&[u8]> = batch::records(&entry.batch, Offset(0)).map(|(_, value)| value).collect();
            change(&mut records);
            entry.batch = builder(&records).finish(None);
        }
        self.honest.handle(Input::Request(NOBODY, Request::Produce(extra)), cx)
    }

    fn falsify(&mut self, output: &mut Output) {
        let Output::Reply(ticket, response) = output else { return };
        let to_consumer = self.consumers.remove(ticket);
        match (response, self.fault) {
            (Response::Produced(results), Anomaly::Misplaced) => {
                results.iter_mut().flatten().for_each(|at| at.offset = Offset(at.offset.0.max(100)));
            }
            (response, Anomaly::Vanished) if to_consumer => {
                response.payloads().into_iter().for_each(|batches| rewrite(batches, reverse));
            }
            (Response::Fetched(answers), Anomaly::Skipped) if to_consumer => {
                if let [Ok(Fetched::Records { batches, .. })] = &mut answers[..]
                    && let Some(tail) = without_first_record(batches)
                {
                    *batches = tail;
                }
            }
            _ => {}
        }
    }
}

fn holds_several(produce: &Produce) -> bool {
    produce.batches.iter().flat_map(|entry| batch::records(&entry.batch, Offset(0))).nth(1).is_some()
}

fn without_first_record(batches: &[u8]) -> Option<Bytes> {
    batch::intact(batches)
        .next()
        .filter(|first| first.header.count > 1)
        .map(|first| first.tail(first.header.offset + 1))
}

fn reverse(records: &mut [&[u8]]) {
    records.reverse();
}

fn builder(records: &[&[u8]]) -> Builder {
    let mut builder = Builder::with_capacity(0);
    records.iter().for_each(|record| builder.push(record));
    builder
}

/// Changes the records of each batch, and mends its checksums.
fn rewrite(batches: &mut Bytes, change: fn(&mut [&[u8]])) {
    let rebuild = |batch: batch::Batch| {
        let mut records: Vec<&[u8]> = batch.records().map(|(_, value)| value).collect();
        change(&mut records);
        builder(&records).finish_at(batch.header.offset, batch.header.epoch, batch.header.sequence)
    };
    *batches = batch::intact(batches).flat_map(rebuild).collect();
}
