//! Carries a leader's ISR proposals to the controller, one request at a time, until each is answered.

use super::{Env, Replicas, membership::controller_channel};
use crate::{
    channel::{Arrival, Channel},
    config::Config,
    ids::PartitionEpoch,
    machine::{ConnectionEvent, ConnectionId, Context, Purpose},
    protocol::{Request, Response},
};

/// Remembers each proposal's partition, and the state that it was made in.
pub struct IsrChanges(Channel<Vec<(usize, PartitionEpoch)>>);

impl IsrChanges {
    pub fn new(config: &Config) -> IsrChanges {
        IsrChanges(controller_channel(config, Purpose::IsrChanges))
    }

    pub fn send(&mut self, replicas: &mut Replicas, env: &Env, cx: &mut Context) {
        let any_unsent = replicas.each().any(|replica| replica.proposal().is_some_and(|proposal| !proposal.sent));
        if any_unsent
            && self.0.in_flight() == 0
            && self.0.connect(cx)
            && let Some(epoch) = env.metadata.epoch_of(env.me)
        {
            let proposals: Vec<_> = replicas.each().filter_map(|replica| replica.take_proposal()).collect();
            let asked = proposals.iter().map(|proposal| (proposal.partition, proposal.partition_epoch)).collect();
            self.0.send(Request::AlterIsr { broker: env.me, epoch, proposals }, asked, cx);
        }
    }

    pub fn tick(&mut self, replicas: &mut Replicas, cx: &mut Context) {
        if self.0.expire(cx).is_some() {
            resend(replicas);
        }
    }

    pub fn receive(
        &mut self,
        id: ConnectionId,
        event: ConnectionEvent,
        replicas: &mut Replicas,
        env: &Env,
        cx: &mut Context,
    ) {
        let (asked, answers) = match self.0.receive(id, event, cx) {
            Some(Arrival::Answer(asked, Response::IsrAltered(answers))) => (asked, answers),
            Some(_) => return resend(replicas),
            None => return,
        };
        for ((partition, made_in), answer) in asked.into_iter().zip(answers) {
            // Newer metadata has already settled this proposal, and another may be pending.
            let Some(replica) = replicas.get(partition).ok().filter(|now| now.state.partition_epoch == made_in) else {
                continue;
            };
            match answer {
                Ok(state) => {
                    replica.state = state;
                    replica.settle_proposal(env, cx);
                }
                Err(error) => replica.on_proposal_refused(error, env, cx),
            }
        }
    }
}

fn resend(replicas: &mut Replicas) {
    replicas.each().filter_map(|replica| replica.proposal()).for_each(|proposal| proposal.sent = false);
}
