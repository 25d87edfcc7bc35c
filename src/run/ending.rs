//! Undoes every fault and lets the cluster recover by itself, so that what it kept can be read.
//! It never forces an election or changes a setting.

use tokio::time::timeout;

use super::{Outcome, final_read, sick, stage::Stage, stuck, wait::describe, within};
use crate::{
    action::Action,
    cluster::Client,
    history::{Event, Process, View},
};

/// Goes on past a problem for as long as a final read may still come of it.
pub async fn end(stage: &Stage<'_>, client: &dyn Client) {
    let note = |outcome: Outcome| {
        if let Err(problem) = outcome {
            stage.journal.record(Event::Problem(within("the ending", problem)));
        }
    };
    // The clients begin to settle at once: a program of the user's goes on sending until then.
    let settled = async {
        let outcome = client.settle().await.map_err(sick);
        note(outcome);
    };
    let mut settled = std::pin::pin!(futures_util::future::maybe_done(settled));
    let recovered = super::alongside(recover(stage), &mut settled).await;
    if recovered.is_err() {
        return note(recovered);
    }
    if timeout(stage.limits.settle, settled).await.is_err() {
        let view = stage.journal.view().clone();
        let (pending, limit) = (view.sent.saturating_sub(view.settled), stage.limits.settle);
        note(Err(stuck(format!("{pending} sends still had no outcome after {limit:?}"))));
    }
    let full = every_partition(stage, "a full ISR", View::isr_is_full).await;
    let whole_isr = full.is_ok();
    note(full);
    note(final_read::read(stage, client, whole_isr).await);
}

/// Returns once everything runs, and every partition has a leader.
async fn recover(stage: &Stage<'_>) -> Outcome {
    if !stage.journal.view().links.are_whole() {
        stage.act(Action::Heal).await?;
    }
    let nodes: Vec<_> = stage.cell.cluster.nodes().collect();
    stage.act_on(Action::Resume, &nodes, &[Process::Paused]).await?;
    for node in nodes {
        stage.start(&[node]).await?;
    }
    every_partition(stage, "a leader", |view, partition| view.serving_leader(partition).is_some()).await
}

async fn every_partition(stage: &Stage<'_>, goal: &str, holds: fn(&View, u32) -> bool) -> Outcome {
    let laggard = |view: &View| (0..stage.cell.cluster.partitions).find(|&partition| !holds(view, partition));
    stage.reaches(|view| laggard(view).is_none()).await;
    let view = stage.journal.view();
    laggard(&view).map_or(Ok(()), |partition| {
        Err(stuck(format!("the healed cluster never reached {goal}: {}", describe(&view, partition))))
    })
}
