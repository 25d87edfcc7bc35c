//! Node processes obey their actions, and never outlive their owner.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use chaos::{
    action::Action,
    cluster::{Options, data::DataFolder, process::Processes, reaper, tasks::Tasks},
    history::{Journal, ProblemKind},
    node::Node,
};

/// Runs a test the way a run is run, with a bound on its time.
pub fn in_a_run(test: impl AsyncFnOnce(Journal)) {
    reaper::use_program(env!("CARGO_BIN_EXE_chaos"));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    tokio::task::LocalSet::new().block_on(&runtime, async {
        tokio::time::timeout(Duration::from_secs(30), test(Journal::new(drop))).await.expect("the test hung");
    });
}

/// The first letter of the process's state, unless it has exited.
pub fn state(pid: u32) -> Option<char> {
    let listing = Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap();
    String::from_utf8_lossy(&listing.stdout).trim().chars().next().filter(|&state| state != 'Z')
}

pub fn eventually(what: &str, holds: impl Fn() -> bool) {
    let began = std::time::Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(30), "never happened: {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn shells(journal: &Journal, folder: &Path, script: &'static str) -> Processes {
    Processes::new(journal, folder, move |_, log| {
        let mut command = Command::new("sh");
        command.args(["-c", script]).stdout(log);
        Ok(command)
    })
}

/// Starts b1, and returns the first line that it prints.
async fn start(processes: &Processes) -> String {
    let log = processes.log(Node::new(1));
    fs::write(&log, "").unwrap();
    processes.apply(&Action::Start(b1())).await.unwrap();
    eventually("b1 prints a line", || fs::read_to_string(&log).unwrap().contains('\n'));
    fs::read_to_string(&log).unwrap().lines().next().unwrap().into()
}

fn b1() -> Vec<Node> {
    vec![Node::new(1)]
}

#[test]
fn each_action_has_taken_effect_when_it_returns() {
    in_a_run(async |journal| {
        let folder = tempfile::tempdir().unwrap();
        let processes = shells(&journal, folder.path(), "echo $$; exec sleep 600");
        for end in [Action::Kill(b1()), Action::Stop(b1()), Action::Wipe(b1())] {
            let pid = start(&processes).await.parse().unwrap();
            processes.apply(&Action::Pause(b1())).await.unwrap();
            assert_eq!(state(pid), Some('T'));
            processes.apply(&Action::Resume(b1())).await.unwrap();
            assert_ne!(state(pid), Some('T'));
            processes.apply(&end).await.unwrap();
            assert_eq!(state(pid), None);
        }
        processes.shut_down().await;
        assert_eq!(journal.view().problems, []);
    });
}

#[test]
fn an_unplanned_exit_is_sick_and_points_at_the_log() {
    in_a_run(async |journal| {
        let folder = tempfile::tempdir().unwrap();
        let processes = shells(&journal, folder.path(), "echo why");
        start(&processes).await;
        journal.until(|view| !view.problems.is_empty()).await;
        let (problem, log) = (journal.view().problems[0].clone(), folder.path().join("b1.log"));
        assert_eq!(problem.kind, ProblemKind::Sick);
        assert!(problem.message.ends_with(log.to_str().unwrap()), "{problem:?}");
        assert_eq!(fs::read_to_string(log).unwrap(), "why\n");
    });
}

#[test]
fn a_kill_does_not_hide_a_death_that_came_first() {
    in_a_run(async |journal| {
        let folder = tempfile::tempdir().unwrap();
        let processes = shells(&journal, folder.path(), "echo $$; kill -9 $$");
        let pid = start(&processes).await.parse().unwrap();
        eventually("the death", || state(pid).is_none());
        processes.apply(&Action::Kill(b1())).await.unwrap();
        assert_eq!(journal.view().problems.len(), 1);
    });
}

#[test]
fn dropping_the_set_ends_frozen_nodes_and_their_children() {
    in_a_run(async |journal| {
        let folder = tempfile::tempdir().unwrap();
        let processes = shells(&journal, folder.path(), "sleep 600 & echo $!; wait");
        let grandchild = start(&processes).await.parse().unwrap();
        let child = processes.id(Node::new(1)).unwrap();
        processes.apply(&Action::Pause(b1())).await.unwrap();
        drop(processes);
        assert_eq!(state(child), None);
        eventually("the grandchild's end", || state(grandchild).is_none());
    });
}

#[test]
fn a_task_that_panics_or_fails_is_sick() {
    in_a_run(async |journal| {
        let tasks = Tasks::new(&journal);
        tasks.spawn("one", async { panic!("boom") });
        tasks.spawn("two", async { anyhow::bail!("bust") });
        journal.until(|view| view.problems.len() == 2).await;
        let messages: Vec<_> = journal.view().problems.iter().map(|problem| problem.message.clone()).collect();
        assert_eq!(messages, ["one panicked: boom", "two failed: bust"]);
    });
}

/// Runs itself again as the owner, which it then kills.
#[test]
fn nothing_outlives_an_owner_that_is_killed() {
    const LOGS: &str = "CHAOS_TEST_OWNER_LOGS";
    if let Some(logs) = std::env::var_os(LOGS) {
        return in_a_run(async |journal| {
            let data = DataFolder::new(&Options::default(), logs.as_ref()).unwrap();
            let processes = shells(&journal, logs.as_ref(), "trap '' HUP; echo $$; exec sleep 600");
            let pid = start(&processes).await;
            processes.apply(&Action::Pause(b1())).await.unwrap();
            println!("\nowns {pid} {}", data.path().display());
            std::future::pending().await
        });
    }
    let logs = tempfile::tempdir().unwrap();
    let mut owner = Command::new(std::env::current_exe().unwrap());
    owner.args(["nothing_outlives_an_owner_that_is_killed", "--nocapture"]).env(LOGS, logs.path());
    let mut owner = owner.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(owner.stdout.take().unwrap()).lines();
    let owned = lines.find_map(|line| Some(line.unwrap().strip_prefix("owns ")?.to_owned())).unwrap();
    let (pid, data) = owned.split_once(' ').unwrap();
    let (pid, scratch) = (pid.parse().unwrap(), Path::new(data).parent().unwrap());
    assert!(state(pid) == Some('T') && scratch.exists());

    owner.kill().unwrap();
    owner.wait().unwrap();
    eventually("the clean-up", || state(pid).is_none() && !scratch.exists());
}
