//! The node processes of one run. None outlives the run, and a death that no
//! action asked for makes the run inconclusive.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Command, ExitStatus},
    rc::Rc,
};

use anyhow::{Context, Result};
use nix::sys::signal::Signal;

use super::{
    group::{Group, obeyed},
    tasks::Tasks,
};
use crate::{
    action::Action,
    history::{Journal, ProblemKind},
    node::Node,
};

/// Prepares a node's command at each start. It is handed the node's log, open for appending.
type Prepare = Box<dyn Fn(Node, File) -> Result<Command>>;

pub struct Processes {
    prepare: Prepare,
    folder: PathBuf,
    journal: Journal,
    running: RefCell<BTreeMap<Node, Rc<Running>>>,
    watchers: Tasks,
}

struct Running {
    node: Node,
    log: PathBuf,
    group: RefCell<Option<Rc<Group>>>,
    /// The signal with which an action asked it to end.
    asked: Cell<Option<Signal>>,
}

impl Processes {
    /// The logs go to `folder`, as `b1.log` and so on.
    pub fn new(journal: &Journal, folder: &Path, prepare: impl Fn(Node, File) -> Result<Command> + 'static) -> Self {
        Processes {
            prepare: Box::new(prepare),
            folder: folder.to_owned(),
            journal: journal.clone(),
            running: RefCell::default(),
            watchers: Tasks::new(journal),
        }
    }

    pub fn log(&self, node: Node) -> PathBuf {
        self.folder.join(format!("{node}.log"))
    }

    /// Does the part of an action that concerns processes: for a disk fault, that is the kill.
    pub async fn apply(&self, action: &Action) -> Result<()> {
        match action {
            _ if action.kills() => self.end(action.nodes(), Signal::SIGKILL).await?,
            Action::Stop(nodes) => self.end(nodes, Signal::SIGTERM).await?,
            Action::Start(nodes) => {
                // A `stop` that was given up on leaves its process behind.
                self.end(nodes, Signal::SIGKILL).await?;
                nodes.iter().try_for_each(|&node| self.start(node))?;
            }
            Action::Pause(nodes) => {
                for group in self.signal(nodes, Signal::SIGSTOP) {
                    group.frozen().await?;
                }
            }
            Action::Resume(nodes) => drop(self.signal(nodes, Signal::SIGCONT)),
            _ => {}
        }
        Ok(())
    }

    /// The id of the node's process, unless it is down.
    pub fn id(&self, node: Node) -> Option<u32> {
        Some(self.running.borrow().get(&node)?.group()?.id())
    }

    /// Kills and reaps every node. One that had already died is recorded.
    pub async fn shut_down(&self) {
        let nodes: Vec<Node> = self.running.borrow().keys().copied().collect();
        if let Err(error) = self.end(&nodes, Signal::SIGKILL).await {
            self.journal.problem(ProblemKind::Sick, format!("cannot end the nodes: {error:#}"));
        }
    }

    fn start(&self, node: Node) -> Result<()> {
        let log = self.log(node);
        let file = File::options().create(true).append(true).open(&log);
        let file = file.with_context(|| format!("cannot write {}", log.display()))?;
        let (group, _) = Group::spawn((self.prepare)(node, file)?).with_context(|| format!("starting {node}"))?;
        let group = Rc::new(group);
        let running = Rc::new(Running { node, log, group: RefCell::new(Some(group.clone())), asked: Cell::new(None) });
        self.running.borrow_mut().insert(node, running.clone());
        let journal = self.journal.clone();
        self.watchers.spawn(format!("the watch on {node}"), async move {
            running.bury(group.exited().await?, &journal);
            Ok(())
        });
        Ok(())
    }

    fn select(&self, nodes: &[Node]) -> Vec<(Rc<Running>, Rc<Group>)> {
        let running = self.running.borrow();
        nodes.iter().filter_map(|node| running.get(node)).filter_map(|it| Some((it.clone(), it.group()?))).collect()
    }

    /// Signals them all before anyone waits for one, so that none sees the others go first.
    fn signal(&self, nodes: &[Node], signal: Signal) -> Vec<Rc<Group>> {
        self.select(nodes).into_iter().map(|(_, group)| group).inspect(|group| group.signal(signal)).collect()
    }

    async fn end(&self, nodes: &[Node], signal: Signal) -> Result<()> {
        let victims = self.select(nodes);
        for (running, group) in &victims {
            if group.exit_status()?.is_none() {
                running.asked.set(Some(signal));
            }
        }
        self.signal(nodes, signal);
        for (running, group) in victims {
            running.bury(group.exited().await?, &self.journal);
        }
        Ok(())
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        // All die at once; each is then reaped as its `Group` is dropped.
        let nodes: Vec<Node> = self.running.borrow().keys().copied().collect();
        self.signal(&nodes, Signal::SIGKILL);
    }
}

impl Running {
    fn group(&self) -> Option<Rc<Group>> {
        self.group.borrow().clone()
    }

    fn bury(&self, status: ExitStatus, journal: &Journal) {
        let Some(group) = self.group.take() else { return };
        group.signal(Signal::SIGKILL);
        if !self.asked.get().is_some_and(|signal| obeyed(status, signal)) {
            let log = fs::read_to_string(&self.log).unwrap_or_default();
            let last_words = log.lines().next_back().and_then(|line| line.strip_prefix("error: "));
            let how = last_words.map_or(status.to_string(), str::to_owned);
            let message = format!("{} died unplanned ({how}): see {}", self.node, self.log.display());
            journal.problem(ProblemKind::Sick, message);
        }
    }
}
