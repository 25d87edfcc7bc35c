//! What is made once for a release, and cached, so that its clusters start quickly: a formatted
//! folder for the controller, and an archive of the classes that the nodes load.

use std::{
    fs,
    net::{Ipv4Addr, SocketAddr},
    path::Path,
    time::Duration,
};

use anyhow::{Context, Result};
use indexmap::IndexSet;

use super::{
    CLUSTER_ID, cache,
    config::{self, Config},
    java::{self, Tuning},
    nodes::{self, Blueprint, Nodes},
    release::Release,
    tool,
};
use crate::{
    action::Action,
    cluster::{self, Options, data::DataFolder},
    history::Journal,
    node::Node,
    plan::{Shape, Target, settings::Key},
};

pub fn format(release: &Release, elr: i16) -> Result<()> {
    cache::build_once(&release.formatted(elr), |built, work| {
        // Formatting wants addresses, but neither opens nor keeps them.
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, 1));
        let properties = Config::plain(elr).of_node(Node::CONTROLLER, address, |_| address);
        config::write(&work.join("format.properties"), &properties)?;
        let mut storage_tool = release.command(work);
        storage_tool.args(Tuning::QuickStart.flags()).arg(java::archive_flag(&release.archive_folder()));
        storage_tool.args([
            "kafka.tools.StorageTool",
            "format",
            "--config",
            "format.properties",
            "--cluster-id",
            CLUSTER_ID,
        ]);
        storage_tool.args(["--feature", &format!("{}={elr}", Key::EligibleLeaderReplicasVersion)]);
        tool::run(storage_tool, |_| {}).context("cannot format the controller's folder")?;
        Ok(cache::copy_folder(&work.join(Node::CONTROLLER.to_string()), built)?)
    })
}

pub fn archive(release: &Release, progress: &dyn Fn(&str)) -> Result<()> {
    let elr = 1;
    format(release, elr)?;
    cache::build_once(&release.archive_folder(), |built, work| {
        progress(&format!("running Kafka {} once, so that it starts faster from now on", release.version));
        // On a thread of its own, as the caller's may be inside a runtime.
        let trained = std::thread::scope(|scope| {
            let train = || {
                let bounded = async { tokio::time::timeout(Duration::from_secs(300), train(release, elr, work)).await };
                tokio::task::LocalSet::new().block_on(&cluster::runtime(Target::Kafka)?, bounded)?
            };
            scope.spawn(train).join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        fs::write(work.join("classes"), trained.with_context(|| format!("cannot run Kafka {}", release.version))?)?;
        let mut dump = release.command(work);
        dump.args(["-Xshare:dump", "-XX:SharedClassListFile=classes"]).arg(java::archive_flag(built));
        if let Err(error) = tool::run(dump, |_| {}) {
            progress(&format!("this Java makes no class-data archive, so Kafka will start more slowly: {error:#}"));
        }
        Ok(())
    })
}

/// Takes a small cluster through its whole life, and lists the classes that it loaded.
async fn train(release: &Release, elr: i16, logs: &Path) -> Result<String> {
    let (journal, shape) = (Journal::new(drop), Shape { brokers: 2, partitions: 1 });
    let blueprint =
        Blueprint { release: release.clone(), shape, config: Config::plain(elr), relays: false, training: true };
    let nodes = Nodes::launch(blueprint, &journal, logs, DataFolder::new(&Options::default(), logs)?).await?;
    let (leader, follower) = (Node::new(1), Node::new(2));
    let mut classes = IndexSet::new();
    let mut collect = |node| -> Result<()> {
        let list = fs::read_to_string(nodes.data.path().join(nodes::class_list(node)))?;
        // Later JVMs number the classes, and those numbers clash between lists.
        let whole = list.split_inclusive('\n').filter(|line| line.ends_with('\n') && !line.contains(" source: "));
        classes.extend(whole.filter_map(|line| line.trim_end().split(" id: ").next()).map(|line| format!("{line}\n")));
        Ok(())
    };
    nodes.admin.write(leader, 0, "training".into(), 30_000).await?;
    nodes.admin.read(leader, 0, 0).await?;
    nodes.apply(&Action::Stop(vec![leader])).await?;
    collect(leader)?;
    nodes.apply(&Action::Start(vec![leader])).await?;
    journal.until(|view| view.partitions[0].isr.len() == 2 || !view.problems.is_empty()).await;
    nodes.shut_down().await;
    [leader, follower, Node::CONTROLLER].into_iter().try_for_each(collect)?;
    Ok(classes.into_iter().collect())
}
