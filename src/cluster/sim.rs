//! The `sim` target: the broker's simulated world, kept in step with tokio's paused clock.

use std::{cell::RefCell, collections::BTreeMap, pin::pin, rc::Rc, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use async_trait::async_trait;
use broker::{
    ids::Time,
    machine::{Input, Machine, Note},
    protocol::{Acks, Request, Response},
    sim::{ActorId, Endpoint, Link, Report, World},
};
use tokio::{
    sync::{Notify, oneshot},
    time::{Instant, sleep, sleep_until},
};

use super::{
    Cluster, Launch,
    ours::{self, Host, Notes, config, id},
    tasks::Tasks,
};
use crate::{
    action::Action,
    history::{Journal, ProblemKind},
    node::{Node, Peer},
    plan::Shape,
};

/// Keeps a far-off wake-up within what a timer can hold.
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

pub async fn launch(Launch { cell, options, seed, journal, .. }: Launch<'_>) -> Result<Box<dyn Cluster>> {
    let mut world = World::new(Arc::new(config::cluster(cell, options.trace)), seed);
    if config::acks(cell) == Acks::All {
        world.assume_acks_all();
    }
    let shared = Rc::new(Shared {
        world: RefCell::new(world),
        began: Instant::now(),
        touched: Notify::new(),
        askers: RefCell::default(),
        clients: RefCell::default(),
    });
    let tasks = Tasks::new(&journal);
    let notes = Notes::new(&journal, cell.cluster.partitions);
    tasks.spawn("the simulator", shared.clone().turn(notes, journal.clone(), seed));
    ours::launch(Rc::new(Simulator { shared, tasks, shape: cell.cluster, journal: journal.clone() }), cell, &journal)
        .await
}

struct Simulator {
    shared: Rc<Shared>,
    tasks: Tasks,
    shape: Shape,
    journal: Journal,
}

type OnNote = Box<dyn FnMut(Note)>;

struct Shared {
    world: RefCell<World>,
    began: Instant,
    touched: Notify,
    askers: RefCell<BTreeMap<u64, oneshot::Sender<Option<Response>>>>,
    clients: RefCell<BTreeMap<ActorId, OnNote>>,
}

impl Shared {
    fn now(&self) -> Time {
        Time::ZERO + self.began.elapsed()
    }

    fn touch<T>(&self, change: impl FnOnce(&mut World) -> T) -> T {
        let mut world = self.world.borrow_mut();
        world.set_clock(self.now());
        self.touched.notify_one();
        change(&mut world)
    }

    async fn turn(self: Rc<Self>, mut notes: Notes, journal: Journal, seed: u64) -> Result<()> {
        let mut timer = pin!(sleep_until(self.began));
        loop {
            tokio::select! {
                biased;
                () = self.touched.notified() => {}
                () = &mut timer => {}
            }
            let mut world = self.world.borrow_mut();
            world.run_until(self.now());
            for report in world.reports.drain(..) {
                match report {
                    Report::Note(actor, note) => match self.clients.borrow_mut().get_mut(&actor) {
                        Some(on_note) => on_note(note),
                        None => notes.record(note),
                    },
                    Report::Answer(number, answer) => {
                        _ = self.askers.borrow_mut().remove(&number).map(|to| to.send(answer))
                    }
                    Report::Breach(breach) => {
                        journal.problem(ProblemKind::Invariant, format!("{breach} (seed {seed})"))
                    }
                }
            }
            timer.as_mut().reset(self.began + world.next_event().min(world.now() + LONGEST_SLEEP).since_zero());
        }
    }
}

fn endpoint(peer: Peer) -> Endpoint {
    match peer {
        Peer::Node(node) => Endpoint::Node(id(node)),
        Peer::Clients => Endpoint::Clients,
    }
}

impl Simulator {
    fn copy_links(&self, world: &mut World) {
        let links = &self.journal.view().links;
        let peers = self.shape.nodes().map(Peer::Node).chain([Peer::Clients]);
        for flow in peers.clone().flat_map(|from| peers.clone().map(move |to| (from, to))) {
            world.set_link(
                endpoint(flow.0),
                endpoint(flow.1),
                Link { held: links.holds(flow), delay: links.delay(flow) },
            );
        }
    }
}

#[async_trait(?Send)]
impl Host for Simulator {
    async fn apply(&self, action: &Action) -> Result<()> {
        self.shared.touch(|world| match action {
            Action::Kill(_) | Action::PowerLoss(_) | Action::Wipe(_) | Action::Corrupt(_) => {
                action.nodes().iter().for_each(|&node| world.kill(id(node)));
                if let Some((nodes, fault)) = ours::disk_fault(action) {
                    nodes.iter().for_each(|&node| world.damage(id(node), fault));
                }
            }
            Action::Stop(nodes) => nodes.iter().for_each(|&node| world.input(id(node).into(), Input::Stop)),
            Action::Start(nodes) => nodes.iter().for_each(|&node| world.start(id(node))),
            Action::Pause(nodes) => nodes.iter().for_each(|&node| world.pause(id(node))),
            Action::Resume(nodes) => nodes.iter().for_each(|&node| world.resume(id(node))),
            Action::Cut(_) | Action::Delay { .. } | Action::Heal => self.copy_links(world),
            Action::Reset(flows) => flows.iter().for_each(|&(from, to)| world.reset(endpoint(from), endpoint(to))),
            Action::Set(_) | Action::Elect(_) => {}
        });
        if let Action::Stop(nodes) = action {
            while nodes.iter().any(|&node| self.shared.world.borrow().is_running(id(node))) {
                sleep(ours::POLL).await;
            }
        }
        Ok(())
    }

    async fn ask(&self, node: Node, request: Request) -> Result<Response> {
        let (asker, answer) = oneshot::channel();
        let number = self.shared.touch(|world| world.ask(id(node), request));
        self.shared.askers.borrow_mut().insert(number, asker);
        answer.await?.with_context(|| format!("{node} does not answer"))
    }

    fn add_client(&self, machine: Box<dyn Machine>, on_note: OnNote) -> Box<dyn Fn(Input)> {
        let shared = self.shared.clone();
        let client = shared.touch(|world| world.add_client(machine));
        shared.clients.borrow_mut().insert(client, on_note);
        Box::new(move |input| shared.touch(|world| world.input(client, input)))
    }

    async fn shut_down(&self) {
        self.tasks.clear();
    }
}
