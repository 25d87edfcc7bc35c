//! The JVMs of one run: their files and flags, their start, and what each action does to them.

use std::{
    cell::RefCell,
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
    rc::Rc,
    sync::LazyLock,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::try_join_all;
use tokio::{sync::Semaphore, time::Instant};

use super::{
    admin::Admin,
    cache,
    config::{self, Config},
    disk::{self, Log},
    java,
    metadata::Metadata,
    power::{Replica, Syncs},
    release::Release,
    tool,
    wire::{self, Wire},
};
use crate::{
    action::Action,
    cluster::{addresses::Addresses, data::DataFolder, process::Processes, tasks::Tasks},
    history::Journal,
    node::Node,
    plan::{Shape, settings::Key},
};

const POLL: Duration = Duration::from_millis(10);
/// How long a running node gets to do what takes it milliseconds.
const PATIENCE: Duration = Duration::from_secs(60);

/// Starting JVMs take all the processor time that they can get. Clusters take turns at it, so that
/// the heartbeats of those already running stay on time.
static STARTING: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(super::cores().div_ceil(2)));

pub struct Blueprint {
    pub release: Release,
    pub shape: Shape,
    pub config: Config,
    pub relays: bool,
    /// List the classes that each node loads, instead of taking them from the archive.
    pub training: bool,
}

/// The fields are dropped in this order, and the data must go last.
pub struct Nodes {
    tasks: Tasks,
    pub processes: Processes,
    pub addresses: Addresses,
    pub admin: Rc<Admin>,
    pub metadata: Rc<Metadata>,
    pub blueprint: Rc<Blueprint>,
    journal: Journal,
    syncs: RefCell<Syncs>,
    pub data: DataFolder,
}

impl Nodes {
    /// Returns once every replica of the topic is in place, and every setting has been read back.
    pub async fn launch(blueprint: Blueprint, journal: &Journal, logs: &Path, data: DataFolder) -> Result<Nodes> {
        let nodes = Nodes::lay_out(Rc::new(blueprint), journal, logs, data)?;
        tokio::select! {
            started = nodes.start() => started?,
            () = journal.until_cluster(|view| !view.problems.is_empty()) => bail!("Kafka did not start{}", nodes.last_words()),
        }
        Ok(nodes)
    }

    fn lay_out(blueprint: Rc<Blueprint>, journal: &Journal, logs: &Path, data: DataFolder) -> Result<Nodes> {
        let Blueprint { release, shape, config, .. } = &*blueprint;
        let addresses = Addresses::new(journal, shape.nodes(), blueprint.relays.then_some(wire::identify))?;
        cache::copy_folder(&release.formatted(config.elr), &data.of(Node::CONTROLLER))?;
        shape.broker_nodes().try_for_each(|broker| disk::format(&data.of(broker), broker))?;
        for node in shape.nodes() {
            let properties = config.of_node(node, addresses.direct(node), |it| addresses.advertised(it));
            config::write(&data.path().join(format!("{node}.properties")), &properties)?;
        }
        fs::write(data.path().join("logging.properties"), include_str!("logging.properties"))?;

        let (jvm, folder) = (blueprint.clone(), data.path().to_owned());
        Ok(Nodes {
            tasks: Tasks::new(journal),
            processes: Processes::new(journal, logs, move |node, log| jvm.command(node, &folder, log)),
            admin: Rc::new(Admin(Wire::new(shape.nodes().map(|node| (node, addresses.direct(node))).collect()))),
            addresses,
            metadata: Rc::new(Metadata::new(journal, &data.of(Node::CONTROLLER))),
            journal: journal.clone(),
            syncs: Syncs::new(&config.topic)?.into(),
            blueprint,
            data,
        })
    }

    async fn start(&self) -> Result<()> {
        let Blueprint { shape, config, .. } = &*self.blueprint;
        let metadata = self.metadata.clone();
        self.tasks.spawn("reading the controller's log", async move {
            loop {
                metadata.catch_up()?;
                tokio::time::sleep(POLL).await;
            }
        });
        let turn = STARTING.acquire().await?;
        self.apply(&Action::Start(shape.nodes().collect())).await?;
        self.journal.until_cluster(|view| shape.broker_nodes().all(|broker| view.node(broker).is_serving())).await;
        drop(turn);

        let assignments: Vec<_> = (0..shape.partitions).map(|it| shape.assignment(it, config.replicas)).collect();
        self.admin.create_topic(&assignments, &config.topic).await?;
        self.metadata.catch_up()?;
        try_join_all(shape.broker_nodes().map(|broker| self.await_ready(broker))).await?;
        self.read_back(Node::CONTROLLER).await?;
        let feature = Key::EligibleLeaderReplicasVersion;
        let level = self.metadata.feature_level(feature.name());
        ensure!(level == config.elr, "{feature} did not take effect: it is {level}, not {}", config.elr);
        Ok(())
    }

    async fn await_ready(&self, broker: Node) -> Result<()> {
        let held = self.partitions_of(broker);
        // Otherwise an idempotent producer is refused an id, and waits half a second to ask again.
        retry(async || self.admin.take_producer_id(broker).await).await?;
        if !held.is_empty() {
            retry(async || self.admin.offsets(broker, &held).await).await?;
        }
        let topic = retry(async || self.admin.topic_settings(broker).await).await?;
        config::compare(broker, &self.blueprint.config.topic, &topic)?;
        self.read_back(broker).await
    }

    async fn read_back(&self, node: Node) -> Result<()> {
        config::compare(node, self.blueprint.config.chosen(node), &self.admin.node_settings(node).await?)
    }

    pub fn partitions_of(&self, broker: Node) -> Vec<u32> {
        let view = self.journal.view();
        view.partitions.iter().filter(|state| state.replicas.contains(&broker)).map(|state| state.partition).collect()
    }

    pub async fn apply(&self, action: &Action) -> Result<()> {
        if let Action::Wipe(nodes) | Action::Corrupt(nodes) = action {
            ensure!(
                !nodes.contains(&Node::CONTROLLER),
                "Kafka's only controller cannot recover from damage to its disk: aim the step at brokers"
            );
        }
        self.processes.apply(action).await?;
        self.addresses.apply(action).await?;
        match action {
            // The controller syncs its log before it acts on it, so it has nothing to lose.
            Action::PowerLoss(nodes) => {
                self.each_replica(nodes, |replica, data| self.syncs.borrow_mut().lose_power(replica, data))?
            }
            Action::Corrupt(nodes) => {
                self.each_replica(nodes, |(_, partition), data| Log::open(data, partition)?.flip_bit())?
            }
            Action::Wipe(nodes) => {
                self.syncs.borrow_mut().forget(nodes);
                nodes.iter().try_for_each(|&broker| disk::format(&self.data.of(broker), broker))?;
            }
            Action::Start(nodes) if nodes.contains(&Node::CONTROLLER) => {
                retry(async || self.admin.ping_controller().await).await?;
            }
            Action::Set(settings) => {
                self.admin.alter_topic(settings).await?;
                if settings.contains_key(Key::FlushMessages.name()) {
                    let brokers = Vec::from_iter(self.blueprint.shape.broker_nodes());
                    self.each_replica(&brokers, |replica, data| self.syncs.borrow_mut().mark(replica, data))?;
                    self.syncs.borrow_mut().follow(settings)?;
                }
                let controller = Node::CONTROLLER;
                retry(async || config::compare(controller, settings, &self.admin.topic_settings(controller).await?))
                    .await?;
            }
            Action::Elect(election) => self.admin.elect(*election, self.blueprint.shape.partitions).await?,
            _ => {}
        }
        self.metadata.catch_up()
    }

    fn each_replica(&self, nodes: &[Node], visit: impl Fn(Replica, &Path) -> Result<()>) -> Result<()> {
        for &node in nodes {
            let data = self.data.of(node);
            let visited = self.partitions_of(node).into_iter().try_for_each(|number| visit((node, number), &data));
            visited.with_context(|| format!("cannot use the files in {}", data.display()))?;
        }
        Ok(())
    }

    pub async fn shut_down(&self) {
        self.tasks.clear();
        self.processes.shut_down().await;
    }

    /// Why the nodes that are gone say that they went.
    fn last_words(&self) -> String {
        let gone = self.blueprint.shape.nodes().find(|&node| self.processes.id(node).is_none());
        let log = gone.and_then(|node| Some((node, fs::read(self.processes.log(node)).ok()?)));
        log.map(|(node, log)| format!(". {node} says:{}", tool::excerpt(&String::from_utf8_lossy(&log))))
            .unwrap_or_default()
    }
}

impl Blueprint {
    fn command(&self, node: Node, folder: &Path, log: File) -> Result<Command> {
        let mut command = self.release.command(folder);
        command.args(self.config.tuning.flags());
        if self.training {
            command.arg(format!("-XX:DumpLoadedClassList={}", class_list(node).display()));
        } else {
            command.arg(java::archive_flag(&self.release.archive_folder()));
        }
        // Our jars log through slf4j-simple; those of Apache's archives through Log4j.
        command.args([
            "-Dorg.slf4j.simpleLogger.showDateTime=true",
            "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
            "-Dorg.slf4j.simpleLogger.showShortLogName=true",
            "-Dlog4j2.configurationFile=logging.properties",
        ]);
        command.args(["kafka.Kafka", &format!("{node}.properties")]).stdout(log.try_clone()?).stderr(log);
        Ok(command)
    }
}

/// Relative to the data folder.
pub fn class_list(node: Node) -> PathBuf {
    format!("{node}.classes").into()
}

async fn retry<T>(attempt: impl AsyncFn() -> Result<T>) -> Result<T> {
    let began = Instant::now();
    loop {
        match attempt().await {
            Err(_) if began.elapsed() < PATIENCE => tokio::time::sleep(POLL).await,
            result => return result,
        }
    }
}
