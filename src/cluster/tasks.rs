//! Background tasks of one run. None fails unnoticed, and none outlives its owner.

use std::{cell::RefCell, fmt::Display, panic::AssertUnwindSafe, rc::Rc};

use anyhow::Result;
use futures_util::{FutureExt, future::LocalBoxFuture};

use crate::history::{Journal, ProblemKind};

pub struct Tasks {
    journal: Journal,
    tasks: RefCell<Vec<Task>>,
}

impl Tasks {
    pub fn new(journal: &Journal) -> Tasks {
        Tasks { journal: journal.clone(), tasks: RefCell::default() }
    }

    /// Runs `work` until it ends or this set is dropped. An error or a panic makes the run sick.
    pub fn spawn(&self, name: impl Display + 'static, work: impl Future<Output = Result<()>> + 'static) {
        let mut tasks = self.tasks.borrow_mut();
        tasks.retain(|task| !task.is_finished());
        tasks.push(Task::spawn(&self.journal, name, work));
    }

    /// Ends every task now.
    pub fn clear(&self) {
        drop(self.tasks.take());
    }
}

/// One task. Dropping it drops its future there and then, with the sockets and processes that it
/// holds; tokio's `abort` would leave that for later.
pub struct Task {
    work: Rc<RefCell<Option<LocalBoxFuture<'static, ()>>>>,
    handle: tokio::task::JoinHandle<()>,
}

impl Task {
    pub fn spawn(
        journal: &Journal,
        name: impl Display + 'static,
        work: impl Future<Output = Result<()>> + 'static,
    ) -> Task {
        let journal = journal.clone();
        let watched = async move {
            let failure = match AssertUnwindSafe(work).catch_unwind().await {
                Ok(Ok(())) => return,
                Ok(Err(error)) => format!("failed: {error:#}"),
                Err(panic) => {
                    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
                    format!("panicked: {}", text.unwrap_or("no message"))
                }
            };
            journal.problem(ProblemKind::Sick, format!("{name} {failure}"));
        };
        let work = Rc::new(RefCell::new(Some(watched.boxed_local())));
        let shared = work.clone();
        let handle = tokio::task::spawn_local(std::future::poll_fn(move |context| {
            shared.borrow_mut().as_mut().map_or(std::task::Poll::Ready(()), |work| work.poll_unpin(context))
        }));
        Task { work, handle }
    }

    pub fn is_finished(&self) -> bool {
        self.handle.is_finished()
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.handle.abort();
        // It is borrowed only if the task is dropping itself, and then the abort ends it.
        if let Ok(mut work) = self.work.try_borrow_mut() {
            *work = None;
        }
    }
}
