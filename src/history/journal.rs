//! The history of a run in progress. Everyone records into it, and every wait is a wait on it.

use std::{
    cell::{Ref, RefCell},
    rc::Rc,
};

use tokio::{sync::Notify, time::Instant};

use super::{Entry, Event, Problem, ProblemKind, View};

/// A cheap handle. A run lives on one thread, so it is not `Send`.
#[derive(Clone)]
pub struct Journal(Rc<Shared>);

struct Shared {
    began: Instant,
    view: RefCell<View>,
    sink: RefCell<Box<dyn FnMut(Entry)>>,
    changed: Notify,
    /// Like `changed`, but quiet while only records flow.
    cluster_changed: Notify,
}

impl Journal {
    pub fn new(sink: impl FnMut(Entry) + 'static) -> Journal {
        Journal(Rc::new(Shared {
            began: Instant::now(),
            view: RefCell::default(),
            sink: RefCell::new(Box::new(sink)),
            changed: Notify::new(),
            cluster_changed: Notify::new(),
        }))
    }

    pub fn record(&self, event: Event) {
        if matches!(event, Event::Action(_) | Event::Problem(_) | Event::Partition(_) | Event::Registration { .. }) {
            self.0.cluster_changed.notify_waiters();
        }
        let entry = Entry { us: self.0.began.elapsed().as_micros() as u64, event };
        self.0.view.borrow_mut().apply(&entry.event);
        self.0.sink.borrow_mut()(entry);
        self.0.changed.notify_waiters();
    }

    pub fn problem(&self, kind: ProblemKind, message: impl Into<String>) {
        self.record(Event::Problem(Problem { kind, message: message.into() }));
    }

    /// Do not hold this across an `await` or a call to [`Journal::record`].
    pub fn view(&self) -> Ref<'_, View> {
        self.0.view.borrow()
    }

    /// Returns once the condition holds. The caller bounds the time.
    pub async fn until(&self, holds: impl FnMut(&View) -> bool) {
        self.wait(&self.0.changed, holds).await;
    }

    /// A cheaper [`Journal::until`], for a condition on nodes, links, partitions and problems alone.
    pub async fn until_cluster(&self, holds: impl FnMut(&View) -> bool) {
        self.wait(&self.0.cluster_changed, holds).await;
    }

    async fn wait(&self, change: &Notify, mut holds: impl FnMut(&View) -> bool) {
        while !holds(&self.view()) {
            change.notified().await;
        }
    }
}
