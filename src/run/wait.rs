//! The `wait` step. Only a required wait for acks or reads that expires is an outage.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::{Outcome, select::Resolver, stage::Stage, stuck};
use crate::{
    audit::words::members,
    history::{PartitionState, Problem, ProblemKind, Traffic, View},
    node::Node,
    plan::{Condition, Rate, Wait, settings::Key},
};

/// How things stood just before the last fault or election.
pub struct BeforeFault {
    leaders: Vec<Option<Node>>,
    sent: u64,
}

impl BeforeFault {
    pub fn new(view: &View) -> BeforeFault {
        BeforeFault { leaders: view.partitions.iter().map(|state| state.leader).collect(), sent: view.sent }
    }
}

pub async fn wait(stage: &Stage<'_>, wait: &Wait, resolver: &mut Resolver, before_fault: &BeforeFault) -> Outcome {
    let partition = wait.partition.unwrap_or(0);
    let mut resolve = |selector| {
        let view = stage.journal.view();
        resolver.nodes(selector, &view, |node| state(&view, partition).replicas.contains(&node))
    };
    let leader = |view: &View| state(view, partition).leader;
    let records = |count: &u64, of, kind| records(stage, wait, before_fault, *count, of, kind);
    let result = match &wait.condition {
        Condition::Sent(count) if stage.cell.workload.command.is_some() => {
            sleep(sending_time(stage, wait, *count)).await;
            Ok(())
        }
        Condition::Sent(count) => records(count, |traffic| traffic.sent, ProblemKind::Stuck).await,
        Condition::Acked(count) => records(count, |traffic| traffic.acked, ProblemKind::Outage).await,
        Condition::Consumed(count) => records(count, |traffic| traffic.consumed, ProblemKind::Outage).await,
        Condition::IsrAtMost(size) => {
            cluster(stage, wait, |view| state(view, partition).isr.len() <= usize::from(*size)).await
        }
        Condition::IsrFull => cluster(stage, wait, |view| view.isr_is_full(partition)).await,
        Condition::IsrHolds(selector) => {
            let brokers = resolve(selector)?;
            cluster(stage, wait, |view| view.in_sync(partition, &brokers)).await
        }
        Condition::LeaderAny => cluster(stage, wait, |view| view.serving_leader(partition).is_some()).await,
        Condition::LeaderNone => cluster(stage, wait, |view| leader(view).is_none()).await,
        Condition::LeaderChanged => {
            cluster(stage, wait, |view| leader(view) != before_fault.leaders[partition as usize]).await
        }
        Condition::LeaderIs(selector) => {
            let brokers = resolve(selector)?;
            cluster(stage, wait, |view| view.serving_leader(partition).is_some_and(|it| brokers.contains(&it))).await
        }
    };
    if wait.optional { Ok(()) } else { result }
}

fn state(view: &View, partition: u32) -> &PartitionState {
    &view.partitions[partition as usize]
}

/// The limit that the plan sets, outright or by making the wait optional.
fn own_limit(stage: &Stage<'_>, wait: &Wait) -> Option<Duration> {
    wait.timeout.or(wait.optional.then(|| stage.limits.optional()))
}

async fn cluster(stage: &Stage<'_>, wait: &Wait, holds: impl FnMut(&View) -> bool) -> Outcome {
    let awaits_move = matches!(wait.condition, Condition::LeaderIs(_) | Condition::LeaderChanged);
    let rebalance = if awaits_move { stage.limits.rebalance } else { Duration::ZERO };
    let limit = own_limit(stage, wait).unwrap_or_else(|| stage.patience() + rebalance);
    timeout(limit, stage.journal.until_cluster(holds)).await.map_err(|_| {
        stuck(format!(
            "it did not hold within {limit:?}: {}",
            describe(&stage.journal.view(), wait.partition.unwrap_or(0))
        ))
    })
}

/// The state of a partition, for a message about a wait that expired.
pub fn describe(view: &View, partition: u32) -> String {
    let state = state(view, partition);
    let leader = state.leader.map_or("no leader".into(), |leader| format!("leader {leader}"));
    format!("partition {partition} had {leader} and ISR {}", members(&state.isr))
}

/// How long the workload takes to send this many of the records that the wait counts.
fn sending_time(stage: &Stage<'_>, wait: &Wait, count: u64) -> Duration {
    let Rate::PerSecond(rate) = stage.cell.workload.rate else { return Duration::ZERO };
    let share = wait.partition.map_or(1, |_| stage.cell.cluster.partitions);
    Duration::from_secs_f64((count as f64 * f64::from(share) / rate).min(f64::from(u32::MAX)))
}

async fn records(
    stage: &Stage<'_>,
    wait: &Wait,
    before_fault: &BeforeFault,
    count: u64,
    of: fn(Traffic) -> u64,
    kind: ProblemKind,
) -> Outcome {
    let (workload, journal) = (&stage.cell.workload, stage.journal);
    let counted = |view: &View| of(view.traffic(wait.partition));
    let before = counted(&journal.view());
    // A workload that has ended has no more to give than it sent.
    let all_there_is = |view: &View| {
        workload.records.is_some_and(|total| view.sent >= total).then(|| view.traffic(wait.partition).sent)
    };
    // Records that all came before a fault show nothing of how the cluster took it.
    let ran_out = |view: &View| {
        view.sent > before_fault.sent && all_there_is(view).is_some_and(|all| count <= all && all <= counted(view))
    };
    let holds = |view: &View| counted(view) - before >= count || ran_out(view);
    let own = own_limit(stage, wait);
    let limit = own.unwrap_or_else(|| match workload.rate {
        Rate::PerSecond(_) => stage.patience() + sending_time(stage, wait, count),
        // A full window opens again only once its sends have their outcomes.
        Rate::Max => stage.patience().max(stage.limits.settle),
    });
    // With no rate to go by, only a whole limit without progress shows an outage.
    let renews = own.is_none() && (workload.rate == Rate::Max || workload.command.is_some());
    let mut reached = before;
    while timeout(limit, journal.until(holds)).await.is_err() {
        let view = journal.view();
        if renews && counted(&view) > reached {
            reached = counted(&view);
            continue;
        }
        if let Some(left) = all_there_is(&view).map(|all| all.saturating_sub(before)).filter(|&left| left < count) {
            return Err(stuck(format!("it waits for {count} records, but workload.records leaves only {left}")));
        }
        let watched = wait.partition.map_or(0..stage.cell.cluster.partitions, |only| only..only + 1);
        let ailing = watched.clone().find(|&partition| !view.isr_is_full(partition));
        let partition = ailing.unwrap_or(watched.start);
        let (got, state) = (counted(&view) - before, describe(&view, partition));
        let message = format!("only {got} of {count} records came within {limit:?}: {state}");
        if ailing.is_none() && view.links.are_whole() && all_there_is(&view).is_some() && view.settled >= view.sent {
            return Err(stuck(format!("{message}, and workload.records leaves no more to send")));
        }
        return Err(Problem { kind, message: message + &below_minimum(stage, &view, partition) });
    }
    Ok(())
}

/// The end of a message about an outage, if a short ISR explains it.
fn below_minimum(stage: &Stage<'_>, view: &View, partition: u32) -> String {
    let (state, minimum) = (state(view, partition), view.min_isr(stage.cell.settings.number(Key::MinInsyncReplicas)));
    if state.leader.is_none() || state.commits_with(state.isr.len(), minimum) {
        return String::new();
    }
    format!(
        ". Below min.insync.replicas={minimum} nothing is committed, which is an outage and not a loss. \
         A higher replication.factor leaves room for more failures"
    )
}
