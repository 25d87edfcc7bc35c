//! One node of our broker, as a process: its command line, its log and its signals.

use std::{
    io::{self, Write},
    path::PathBuf,
    sync::Arc,
};

use anyhow::{Context, Result, anyhow, ensure};
use broker::{
    http::{Driver, Network, Server},
    machine::{Input, Machine, Note},
    replication::{Broker, Controller},
    storage::FileDisk,
};
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    cluster::ours::{config, id},
    node::Node,
    plan::{Cell, Overrides, Plan, Shape, Target, limits},
};

/// What a Rust program exits with after a panic.
const PANICKED: i32 = 101;

/// Runs one node of chaos's broker on 127.0.0.1
///
/// Give every node of a cluster the same --ports, --partitions and --set. The topic is created once
/// all brokers have joined. Then try: curl 127.0.0.1:7001/partitions/0
#[derive(clap::Parser)]
#[command(name = "chaos-broker", version)]
pub struct Args {
    /// `controller`, or `b1` to `b9`
    pub node: Node,
    /// The node's own folder
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    /// Where the controller is reached, then each broker
    #[arg(long, value_delimiter = ',', default_value = "7000,7001,7002,7003")]
    ports: Vec<u16>,
    /// Listen here instead, behind a relay
    #[arg(long, value_name = "PORT")]
    listen: Option<u16>,
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=i64::from(limits::PARTITIONS)))]
    partitions: u32,
    /// Give a setting a value, as in `chaos run`
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Print what happens on stdout, as the JSON lines that chaos reads
    #[arg(long)]
    notes: bool,
    /// Also tell of every append, fetch and answer
    #[arg(long)]
    trace: bool,
}

impl Args {
    /// Returns once the node has stopped.
    pub fn serve(self) -> Result<()> {
        self.serve_wrapped(|machine| machine)
    }

    /// Like [`Args::serve`], for a program that changes how the node behaves.
    pub fn serve_wrapped(self, wrap: impl FnOnce(Box<dyn Machine>) -> Box<dyn Machine>) -> Result<()> {
        // A panic in a task would otherwise pass for a dropped connection.
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            report(panic);
            std::process::exit(PANICKED)
        }));
        let config = Arc::new(config::cluster(&self.cell()?, self.trace));
        let me = id(self.node);
        let port = self.listen.unwrap_or(self.ports[me.index()]);
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let mut terminate = signal(SignalKind::terminate())?;
            let server = Server::bind(port).with_context(|| format!("cannot listen on port {port}"))?;
            self.log(&format!("starting on 127.0.0.1:{port}, with its data in {}", self.data.display()));
            let open = || -> io::Result<Box<dyn Machine>> {
                let disk = Box::new(FileDisk::open(self.data.clone())?);
                Ok(match self.node {
                    Node::CONTROLLER => Box::new(Controller::open(config, disk)?),
                    _ => Box::new(Broker::open(me, rand::random(), config, disk)?),
                })
            };
            let machine = open().with_context(|| format!("cannot open {}", self.data.display()))?;
            let driver = Driver::new(wrap(machine), Network::new(Some(me), &self.ports)?, Some(server));
            let handle = driver.handle();
            tokio::spawn(async move {
                terminate.recv().await;
                handle.input(Input::Stop);
            });
            driver.run(|note| self.tell(&note)).await?;
            self.log("stopped");
            Ok(())
        })
    }

    /// The settings go through the same table as a plan's.
    fn cell(&self) -> Result<Cell> {
        let brokers = self.ports.len() - 1;
        let most = usize::from(Node::MAX_BROKERS);
        ensure!(
            (1..=most).contains(&brokers),
            "--ports takes the controller's port, then those of 1 to {most} brokers"
        );
        ensure!(id(self.node).index() <= brokers, "--ports has no port for {}: add one", self.node);
        let mut plan = Plan::blank("chaos-broker");
        plan.cluster = Shape { brokers: brokers as u8, partitions: self.partitions };
        let cell = plan.cells(&[Target::Local], &Overrides::new(&self.set, &[], &[])?)?.swap_remove(0);
        cell.map_err(|impossible| anyhow!(impossible.reason))
    }

    fn tell(&self, note: &Note) -> io::Result<()> {
        if let Some(line) = in_words(note) {
            self.log(&line);
        }
        if self.notes {
            // One write for the whole line, since other nodes share the pipe.
            io::stdout().write_all((serde_json::to_string(note)? + "\n").as_bytes())?;
        }
        Ok(())
    }

    fn log(&self, line: &str) {
        _ = io::stderr().write_all(format!("{:.3} {}: {line}\n", jiff::Timestamp::now(), self.node).as_bytes());
    }
}

fn in_words(note: &Note) -> Option<String> {
    Some(match note {
        Note::Registration { broker, state } => {
            let standing = if state.fenced {
                "fenced"
            } else if state.stopping {
                "stopping"
            } else {
                "unfenced"
            };
            format!("{broker} is {standing}, in broker epoch {}", state.epoch)
        }
        Note::Partition { partition, state } => {
            let leader = state.leader.map_or("nobody".into(), |leader| leader.to_string());
            format!(
                "partition {partition}: {leader} leads epoch {}, ISR {}, ELR {}",
                state.leader_epoch, state.isr, state.elr
            )
        }
        Note::TookLead { partition, epoch, log_end, .. } => {
            format!("partition {partition}: leading epoch {epoch} from offset {log_end}")
        }
        Note::Truncated { partition, to, .. } => format!("partition {partition}: truncated to offset {to}"),
        Note::Trace { partition, text } => format!("partition {partition}: {text}"),
        _ => return None,
    })
}
