//! However chaos ends, its nodes and their data end with it.

use std::{fs, process::Stdio};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::{
    process::{eventually, state},
    support::Sandbox,
};

fn children(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    let lists: String = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    lists.split_whitespace().map(|child| child.parse().unwrap()).collect()
}

#[test]
fn frozen_brokers_do_not_outlive_a_signal_or_a_crash() {
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGKILL, Signal::SIGABRT] {
        let sandbox = Sandbox::new();
        sandbox.write("frozen.yaml", "steps: [{pause: followers}, {sleep: 10m}]");
        fs::create_dir(sandbox.path("tmp")).unwrap();
        let mut command = sandbox.command("run frozen.yaml");
        let mut chaos =
            command.env("TMPDIR", sandbox.path("tmp")).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let frozen = || children(chaos.id()).into_iter().filter(|&child| state(child) == Some('T')).count();
        eventually("two frozen brokers", || frozen() == 2);
        let family = children(chaos.id());
        assert_eq!(family.len(), 5, "four nodes, and the process that cleans up");

        kill(Pid::from_raw(chaos.id() as i32), signal).unwrap();
        assert!(!chaos.wait().unwrap().success());
        eventually("the end of every child", || family.iter().all(|&child| state(child).is_none()));
        assert_eq!(fs::read_dir(sandbox.path("tmp")).unwrap().count(), 0, "after {signal}");
    }
}
