//! Races that a real target shows only now and then, staged on a cluster of one broker that does as it is told.

use std::{cell::Cell as Shared, time::Duration};

use anyhow::Result;
use async_trait::async_trait;
use tokio::time::sleep;

use super::*;
use crate::{
    action::Action,
    cluster::{Client, Cluster, Offsets},
    history::{PartitionState, Span},
    node::Node,
    plan::{Overrides, Plan, Target},
};

#[derive(Clone, Copy, PartialEq)]
enum Moment {
    Sentinel,
    Read,
}

#[derive(Clone, Copy)]
enum Surprise {
    LateRecord,
    NewEpoch,
}

struct Staged {
    cell: Cell,
    journal: Journal,
    events: Rc<RefCell<Vec<Event>>>,
    log_end: Shared<u64>,
    surprise: Shared<Option<(Moment, Surprise)>>,
}

impl Staged {
    fn new() -> Staged {
        let plan = Plan::parse("staged", "{cluster: {brokers: 1}, workload: {consumers: 0}, steps: [heal]}").unwrap();
        let cell = plan.cells(&[Target::Sim], &Overrides::default()).unwrap().remove(0).unwrap();
        let events = Rc::new(RefCell::new(Vec::new()));
        let sink = Rc::clone(&events);
        let journal = Journal::new(move |entry| sink.borrow_mut().push(entry.event));
        let staged = Staged { cell, journal, events, log_end: 0.into(), surprise: None.into() };
        staged.register(1, false);
        staged.lead(0);
        staged
    }

    fn stage(&self) -> Stage<'_> {
        Stage::new(&self.cell, &self.journal, self, None)
    }

    fn register(&self, epoch: u64, fenced: bool) {
        self.journal.record(Event::Registration { broker: Node::new(1), epoch, fenced });
    }

    fn lead(&self, epoch: u32) {
        let (leader, replicas) = (Some(Node::new(1)), vec![Node::new(1)]);
        let state = PartitionState { leader, epoch, isr: replicas.clone(), replicas, ..PartitionState::default() };
        self.journal.record(Event::Partition(state));
    }

    fn reach(&self, moment: Moment) {
        let Some((_, surprise)) = self.surprise.get().filter(|(planned, _)| *planned == moment) else { return };
        self.surprise.set(None);
        match surprise {
            Surprise::LateRecord => self.log_end.update(|end| end + 1),
            Surprise::NewEpoch => self.lead(1),
        }
    }
}

#[async_trait(?Send)]
impl Cluster for Staged {
    async fn apply(&self, _: &Action) -> Result<()> {
        Ok(())
    }

    async fn probe(&self, _: Node, _: u32) -> Result<Offsets> {
        Ok(Offsets { log_end: self.log_end.get(), high_watermark: self.log_end.get() })
    }

    async fn connect(&self) -> Result<Rc<dyn Client>> {
        anyhow::bail!("it is its own client")
    }

    async fn shut_down(&self) {}
}

#[async_trait(?Send)]
impl Client for Staged {
    fn send(&self, _: Span) {}

    async fn settle(&self) -> Result<()> {
        Ok(())
    }

    async fn write_sentinel(&self, _: u32, _: u64) -> Result<u64> {
        let offset = self.log_end.replace(self.log_end.get() + 1);
        self.reach(Moment::Sentinel);
        Ok(offset)
    }

    async fn read_replica(&self, _: Node, _: u32, _: u64) -> Result<()> {
        self.reach(Moment::Read);
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn a_late_record_or_a_new_epoch_makes_the_final_read_begin_again() {
    let cases = [
        (None, 1),
        (Some((Moment::Sentinel, Surprise::LateRecord)), 3),
        (Some((Moment::Read, Surprise::LateRecord)), 3),
        (Some((Moment::Sentinel, Surprise::NewEpoch)), 2),
        (Some((Moment::Read, Surprise::NewEpoch)), 2),
    ];
    for (surprise, expected) in cases {
        let staged = Staged::new();
        staged.surprise.set(surprise);
        final_read::read(&staged.stage(), &staged, true).await.unwrap();
        let end = |event| if let Event::FinalReadEnded { end, .. } = event { Some(end) } else { None };
        assert_eq!(staged.events.take().into_iter().filter_map(end).collect::<Vec<_>>(), [expected]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_fault_explains_a_fencing_only_until_shortly_after_it_ends() {
    for (fenced_after_ms, is_sick) in [(600, false), (2500, true)] {
        let staged = Staged::new();
        let stage = staged.stage();
        let story = async {
            stage.act(Action::Pause(vec![Node::CONTROLLER])).await.unwrap();
            sleep(Duration::from_secs(60)).await;
            stage.act(Action::Resume(vec![Node::CONTROLLER])).await.unwrap();
            sleep(Duration::from_millis(fenced_after_ms)).await;
            staged.register(1, true);
            sleep(Duration::from_millis(1)).await;
        };
        alongside(story, stage.health.watch(&staged.journal)).await;
        assert_eq!(staged.journal.view().is_sick(), is_sick, "fenced after {fenced_after_ms} ms");
    }
}

#[tokio::test(start_paused = true)]
async fn no_step_is_played_if_a_broker_was_fenced_during_the_start() {
    let staged = Staged::new();
    let check = || staged.stage().health.check_start(&staged.journal.view()).map_err(|problem| problem.kind);
    assert_eq!(check(), Ok(()));
    staged.register(1, true);
    assert_eq!(check(), Err(ProblemKind::Sick));
}
