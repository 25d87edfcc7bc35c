//! The `local` target: our broker as real processes, with real signals, files and sockets.

mod pipe;

use std::{
    path::Path,
    process::{Command, Stdio},
    rc::Rc,
};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use broker::{
    config::Config,
    http::{self, Driver, SENDER_HEADER},
    machine::{Input, Machine, Note},
    protocol::{Request, Response},
    storage::FileDisk,
};
use pipe::NotePipe;
use tokio::sync::Semaphore;

use super::{
    Cluster, Launch, Options,
    addresses::{self, Addresses},
    data::DataFolder,
    ours::{self, Host, Notes, config, id},
    process::Processes,
    reaper,
    tasks::Tasks,
};
use crate::{
    action::Action,
    node::{Node, Peer},
    plan::{Cell, settings::TABLE},
};

/// The hidden subcommand by which `chaos` runs itself as a node.
pub const NODE_SUBCOMMAND: &str = "node";
/// Each takes a socket, and the ending has one to make for every replica.
const CALLS_AT_ONCE: usize = 16;

pub fn prepare(options: &Options) -> Result<()> {
    let Some(program) = &options.broker_bin else { return Ok(()) };
    ensure!(
        which::which(std::path::absolute(program)?).is_ok(),
        "--broker-bin {} is not an executable file\nhelp: give the path of a program that takes the arguments of chaos-broker",
        program.display()
    );
    Ok(())
}

pub async fn launch(Launch { cell, options, folder, journal, .. }: Launch<'_>) -> Result<Box<dyn Cluster>> {
    let folder = folder.context("a local run needs a folder for its logs")?;
    let addresses =
        Addresses::new(&journal, cell.cluster.nodes(), addresses::need_relays(&cell.steps).then_some(identify))?;
    let direct: Vec<u16> = cell.cluster.nodes().map(|node| addresses.direct(node).port()).collect();
    let advertised: Vec<u16> = cell.cluster.nodes().map(|node| addresses.advertised(node).port()).collect();
    let data = DataFolder::new(options, &folder)?;
    let (notes, writer) = NotePipe::open(Notes::new(&journal, cell.cluster.partitions))?;

    let processes = {
        let shared = cluster_arguments(cell, &advertised, options.trace);
        let (program, data, direct) = (options.broker_bin.clone(), data.path().to_owned(), direct.clone());
        Processes::new(&journal, &folder, move |node, log| {
            let mut command = node_command(program.as_deref())?;
            command.arg(node.to_string()).args(&shared).arg("--data").arg(data.join(node.to_string()));
            command.arg(format!("--listen={}", direct[id(node).index()]));
            command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(log);
            Ok(command)
        })
    };
    let tasks = Tasks::new(&journal);
    tasks.spawn("the reader of the nodes' notes", notes.clone().follow());
    let host = Local {
        tasks,
        processes,
        addresses,
        data,
        notes,
        config: config::cluster(cell, false),
        probes: http::Network::new(None, &direct)?,
        clients: http::Network::new(None, &advertised)?,
        calls: Semaphore::new(CALLS_AT_ONCE),
    };
    ours::launch(Rc::new(host), cell, &journal).await
}

/// The arguments that all nodes of a cell share.
fn cluster_arguments(cell: &Cell, ports: &[u16], trace: bool) -> Vec<String> {
    let ports: Vec<String> = ports.iter().map(u16::to_string).collect();
    let mut arguments = vec![
        "--notes".into(),
        format!("--ports={}", ports.join(",")),
        format!("--partitions={}", cell.cluster.partitions),
    ];
    arguments.extend(trace.then(|| "--trace".into()));
    let settings = TABLE.iter().filter(|setting| setting.scope.is_server_side());
    arguments.extend(settings.map(|setting| format!("--set={}={}", setting.name, cell.settings.value(setting.key))));
    arguments
}

fn node_command(broker_bin: Option<&Path>) -> Result<Command> {
    if let Some(program) = broker_bin {
        return Ok(Command::new(std::path::absolute(program)?));
    }
    let mut command = Command::new(reaper::program()?);
    command.arg(NODE_SUBCOMMAND);
    Ok(command)
}

/// Reads who is calling from the head of a connection's first request.
fn identify(opening: &[u8]) -> Option<Peer> {
    let head = String::from_utf8_lossy(&opening[..memchr::memmem::find(opening, b"\r\n\r\n")?]);
    let sender = head.lines().find_map(|line| line.strip_prefix(SENDER_HEADER)?.strip_prefix(": ")?.parse().ok());
    Some(sender.map_or(Peer::Clients, |id| Peer::Node(Node::new(id))))
}

/// Dropped in this order, so that the data goes only after the processes.
struct Local {
    tasks: Tasks,
    processes: Processes,
    addresses: Addresses,
    data: DataFolder,
    notes: Rc<NotePipe>,
    config: Config,
    probes: http::Network,
    clients: http::Network,
    calls: Semaphore,
}

#[async_trait(?Send)]
impl Host for Local {
    async fn apply(&self, action: &Action) -> Result<()> {
        self.processes.apply(action).await?;
        self.addresses.apply(action).await?;
        if let Some((nodes, fault)) = ours::disk_fault(action) {
            for &node in nodes {
                let disk = FileDisk::open(self.data.of(node))?;
                fault
                    .strike(&disk, self.config.partitions_of(id(node)))
                    .with_context(|| format!("the disk of {node}"))?;
            }
        }
        self.notes.drain()
    }

    async fn ask(&self, node: Node, request: Request) -> Result<Response> {
        let _turn = self.calls.acquire().await?;
        let response = self.probes.call(id(node), request).await.with_context(|| format!("{node} does not answer"))?;
        self.notes.drain()?;
        Ok(response)
    }

    fn add_client(&self, machine: Box<dyn Machine>, mut on_note: Box<dyn FnMut(Note)>) -> Box<dyn Fn(Input)> {
        let driver = Driver::new(machine, self.clients.clone(), None);
        let handle = driver.handle();
        self.tasks.spawn(
            "a client",
            driver.run(move |note| {
                on_note(note);
                Ok(())
            }),
        );
        Box::new(move |input| handle.input(input))
    }

    async fn shut_down(&self) {
        self.tasks.clear();
        self.processes.shut_down().await;
    }
}
