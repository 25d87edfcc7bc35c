//! Writes. Under `acks=all` the answer waits for the high watermark, and so for the whole ISR.
//! No answer undoes an append: a write that timed out may still be committed.

use std::io;

use super::{Broker, Env, Replica, Replicas};
use crate::{
    batch::Batch,
    ids::{Offset, Time},
    machine::{Context, Output, Ticket},
    protocol::{Acks, Appended, Error, PartitionBatch, Produce, Response},
};

pub struct WaitingProduce {
    ticket: Ticket,
    deadline: Time,
    writes: Vec<Write>,
}

struct Write {
    partition: usize,
    result: Result<Appended, Error>,
    /// The high watermark that the answer still waits for.
    awaits: Option<Offset>,
}

impl Broker {
    pub(super) fn produce(&mut self, ticket: Ticket, produce: Produce, cx: &mut Context) -> io::Result<()> {
        let mut writes = Vec::with_capacity(produce.batches.len());
        for PartitionBatch { partition, batch } in produce.batches {
            let appended = match self.replicas.get(partition) {
                Ok(replica) => replica.append(&batch, produce.acks, &self.env, cx)?,
                Err(error) => Err(error),
            };
            let awaits = appended.ok().filter(|_| produce.acks == Acks::All).map(|(_, end)| end);
            writes.push(Write { partition, result: appended.map(|(appended, _)| appended), awaits });
        }
        match produce.acks {
            // With no answer to carry an error, a closed connection is what sends the client for new metadata.
            Acks::None if writes.iter().any(|write| write.result.is_err()) => cx.outputs.push(Output::HangUp(ticket)),
            Acks::None => cx.reply(ticket, Response::Silence),
            Acks::Leader | Acks::All => {
                self.produces.push(WaitingProduce { ticket, deadline: cx.now + produce.timeout, writes })
            }
        }
        Ok(())
    }

    pub(super) fn release_produces(&mut self, cx: &mut Context) {
        self.produces.retain_mut(|waiting| {
            waiting.writes.iter_mut().for_each(|write| write.check(&mut self.replicas, &self.env));
            let waits = waiting.writes.iter().any(|write| write.awaits.is_some()) && !cx.due(waiting.deadline);
            if !waits {
                let answer = |write: &Write| write.awaits.map_or(write.result, |_| Err(Error::RequestTimedOut));
                cx.reply(waiting.ticket, Response::Produced(waiting.writes.iter().map(answer).collect()));
            }
            waits
        });
    }
}

impl Write {
    fn check(&mut self, replicas: &mut Replicas, env: &Env) {
        let (Some(end), Ok(appended), Ok(replica)) = (self.awaits, self.result, replicas.get(self.partition)) else {
            return;
        };
        self.result = match replica.maximal_isr().filter(|_| replica.state.leader_epoch == appended.epoch) {
            None => Err(Error::NotLeaderOrFollower),
            Some(_) if replica.high_watermark < end => return,
            Some(isr) if isr.len() < env.metadata.min_isr(&replica.state) => Err(Error::NotEnoughReplicasAfterAppend),
            Some(_) => Ok(appended),
        };
        self.awaits = None;
    }
}

impl Replica {
    /// Returns where the batch stands, and its end. Nothing is written unless every check passes.
    fn append(
        &mut self,
        bytes: &[u8],
        acks: Acks,
        env: &Env,
        cx: &mut Context,
    ) -> io::Result<Result<(Appended, Offset), Error>> {
        if self.maximal_isr().is_none() {
            return Ok(Err(Error::NotLeaderOrFollower));
        }
        if acks == Acks::All && self.is_under_min_isr(env) {
            return Ok(Err(Error::NotEnoughReplicas));
        }
        let Some(batch) =
            Batch::parse(bytes).filter(|batch| batch.header.bytes == bytes.len() && batch.is_well_formed())
        else {
            return Ok(Err(Error::CorruptMessage));
        };
        let (epoch, count, log_end) = (self.state.leader_epoch, batch.header.count, self.log.end());
        let offset = match self.log.append(batch, epoch)? {
            Ok(offset) => offset,
            Err(error) => return Ok(Err(error)),
        };
        self.sync_if_full(env, cx.now)?;
        self.raise_high_watermark(env, cx.now);
        let verb = if offset == log_end { "appends" } else { "already holds" };
        self.trace(env, cx, || format!("{} {verb} offsets {offset}-{}", env.me, offset + u64::from(count - 1)));
        Ok(Ok((Appended { offset, epoch }, offset + u64::from(count))))
    }
}
