//! Reads, by followers and consumers. A fetch with nothing to send is held until there is something.
//! A move of the high watermark alone does not release a follower, who thus hears of it a round late.

use std::{cmp::Ordering, io, ops::Range};

use bytes::Bytes;

use super::{Broker, Env, Replica, Replicas, replica::Role};
use crate::{
    ids::{Offset, Time},
    machine::{Context, Ticket},
    protocol::{Error, Fetch, Fetched, Fetcher, Position, Response},
};

/// Partitions get no more records once a response is this large.
const RESPONSE_BYTES: u64 = 10 << 20;

pub struct HeldFetch {
    ticket: Ticket,
    deadline: Time,
    fetch: Fetch,
}

/// What a position calls for.
enum Finding {
    Readable(Range<Offset>),
    /// An answer without records, which is never held back.
    Redirect(Fetched),
}

impl Broker {
    pub(super) fn fetch(&mut self, ticket: Ticket, fetch: Fetch, cx: &mut Context) -> io::Result<()> {
        // A follower's progress counts once, on arrival, and only if its log agrees with this one.
        if let Fetcher::Follower { broker, epoch } = fetch.by {
            for position in &fetch.positions {
                let Ok(replica) = self.replicas.get(position.partition) else { continue };
                if let Ok(Finding::Readable(_)) = replica.examine(fetch.by, position, &self.env) {
                    replica.on_fetch(broker, epoch, position.offset, &self.env, cx.now);
                }
                replica.trace(&self.env, cx, || format!("{broker} fetches from {}", position.offset));
            }
        }
        self.fetches.push(HeldFetch { ticket, deadline: cx.now + fetch.max_wait, fetch });
        Ok(())
    }

    pub(super) fn release_fetches(&mut self, cx: &mut Context) -> io::Result<()> {
        let (replicas, env) = (&mut self.replicas, &self.env);
        let ready = |held: &mut HeldFetch| is_satisfied(&held.fetch, replicas, env) || cx.due(held.deadline);
        let released: Vec<_> = self.fetches.extract_if(.., ready).collect();
        for HeldFetch { ticket, fetch, .. } in released {
            let mut room = RESPONSE_BYTES;
            let mut answers = Vec::with_capacity(fetch.positions.len());
            for position in &fetch.positions {
                answers.push(match replicas.get(position.partition) {
                    Ok(replica) => replica.answer(&fetch, position, &mut room, env, cx)?,
                    Err(error) => Err(error),
                });
            }
            cx.reply(ticket, Response::Fetched(answers));
        }
        Ok(())
    }
}

fn is_satisfied(fetch: &Fetch, replicas: &mut Replicas, env: &Env) -> bool {
    let mut bytes = 0;
    for position in &fetch.positions {
        let Ok(replica) = replicas.get(position.partition) else { return true };
        let Ok(Finding::Readable(offsets)) = replica.examine(fetch.by, position, env) else { return true };
        bytes += replica.log.bytes_in(offsets).min(fetch.max_bytes);
    }
    bytes >= fetch.min_bytes
}

impl Replica {
    fn examine(&self, by: Fetcher, position: &Position, env: &Env) -> Result<Finding, Error> {
        match position.leader_epoch.map(|epoch| epoch.cmp(&self.state.leader_epoch)) {
            Some(Ordering::Less) => return Err(Error::FencedLeaderEpoch),
            Some(Ordering::Greater) => return Err(Error::UnknownLeaderEpoch),
            _ => {}
        }
        let end = match (by, &self.role) {
            (Fetcher::Consumer { .. }, Role::Leader(_) | Role::Follower { .. }) => self.high_watermark,
            (Fetcher::Follower { broker, epoch }, Role::Leader(_))
                if self.state.replicas.contains(&broker) && env.metadata.epoch_of(broker) <= Some(epoch) =>
            {
                self.log.end()
            }
            _ => return Err(Error::NotLeaderOrFollower),
        };
        let out_of_range = Finding::Redirect(Fetched::OutOfRange(self.log.end()));
        if let Some(last_epoch) = position.last_epoch {
            match self.log.end_of(last_epoch) {
                None => return Ok(out_of_range),
                Some(shared) if shared.epoch < last_epoch || shared.end < position.offset => {
                    return Ok(Finding::Redirect(Fetched::Diverged(shared)));
                }
                Some(_) => {}
            }
        }
        if position.offset > self.log.end() {
            return Ok(out_of_range);
        }
        if let (Fetcher::Consumer { rack: Some(near) }, Role::Leader(lead)) = (by, &self.role)
            && self.state.isr.contains(near)
            && lead.log_end_of(near) >= Some(position.offset)
        {
            return Ok(Finding::Redirect(Fetched::ReadFrom(near)));
        }
        Ok(Finding::Readable(position.offset..end))
    }

    fn answer(
        &mut self,
        fetch: &Fetch,
        position: &Position,
        room: &mut u64,
        env: &Env,
        cx: &mut Context,
    ) -> io::Result<Result<Fetched, Error>> {
        let answer = match self.examine(fetch.by, position, env) {
            Ok(Finding::Readable(offsets)) => {
                let batches =
                    if *room == 0 { Bytes::new() } else { self.log.read(offsets, fetch.max_bytes.min(*room))? };
                *room = room.saturating_sub(batches.len() as u64);
                Ok(Fetched::Records { high_watermark: self.high_watermark, batches })
            }
            Ok(Finding::Redirect(answer)) => Ok(answer),
            Err(error) => Err(error),
        };
        if let Fetcher::Follower { broker, .. } = fetch.by {
            self.trace(env, cx, || {
                format!("{} answers {broker}'s fetch from {}: {}", env.me, position.offset, in_words(&answer))
            });
        }
        Ok(answer)
    }
}

pub(super) fn in_words(answer: &Result<Fetched, Error>) -> String {
    match answer {
        Ok(Fetched::Records { high_watermark, batches }) => match crate::batch::records(batches, Offset(0)).count() {
            1 => format!("1 record, HW {high_watermark}"),
            count => format!("{count} records, HW {high_watermark}"),
        },
        Ok(Fetched::Diverged(shared)) => format!("epoch {} ends at {}", shared.epoch, shared.end),
        Ok(Fetched::OutOfRange(end)) => format!("the log ends at {end}"),
        Ok(Fetched::ReadFrom(broker)) => format!("read from {broker}"),
        Err(error) => error.name().to_owned(),
    }
}
