//! The `kafka` target. Most of these need a real one: `chaos kafka install`, then
//! `cargo test --test e2e kafka -- --include-ignored`.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    process::{Command, Stdio},
    sync::{Mutex, MutexGuard},
};

use serde_json::{Value, json};

use crate::{
    process::{eventually, state},
    support::{Outcome, Sandbox, finish, runs},
};

/// Several commands at once would each think that they had the machine to themselves.
fn machine() -> MutexGuard<'static, ()> {
    static MACHINE: Mutex<()> = Mutex::new(());
    MACHINE.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

fn on_kafka(sandbox: &Sandbox, arguments: &str) -> Outcome {
    let _turn = machine();
    sandbox.chaos(&format!("run {arguments} --target kafka --out out"))
}

/// One count of each run, in the order of the cells.
fn counts(sandbox: &Sandbox, name: &str) -> Vec<u64> {
    runs(&sandbox.json("out/report.json")).iter().map(|run| run["counts"][name].as_u64().unwrap()).collect()
}

/// The events of this kind in the first run's history.
fn events(sandbox: &Sandbox, kind: &str) -> Vec<Value> {
    let history =
        sandbox.read(&format!("out/{}", sandbox.json("out/report.json")["runs"][0]["history"].as_str().unwrap()));
    history
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).unwrap()["event"].get(kind).cloned())
        .collect()
}

/// Runs chaos with an empty cache, and with nothing on the PATH but a `java` that claims this version.
fn with_java(sandbox: &Sandbox, version: Option<&str>, arguments: &str) -> Outcome {
    if let Some(version) = version {
        sandbox.write("bin/java", format!("#!/bin/sh\necho 'openjdk version \"{version}\"' >&2\n"));
        fs::set_permissions(sandbox.path("bin/java"), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let mut command = sandbox.command(arguments);
    command.env("PATH", sandbox.path("bin")).env("HOME", sandbox.path("home"));
    command.env_remove("XDG_CACHE_HOME").env_remove("JAVA_HOME").env_remove("KAFKA_HOME");
    finish(command)
}

#[test]
fn whatever_is_missing_is_named_before_anything_starts() {
    let (sandbox, run) = (Sandbox::new(), "run kill-leader --target kafka --out out");
    with_java(&sandbox, None, run).exits(2).says("needs Java 17 or later");
    with_java(&sandbox, Some("11.0.2"), run).exits(2).says("is Java 11");
    with_java(&sandbox, Some("21"), run).exits(2).says("run `chaos kafka install 4.4.0`");
    with_java(&sandbox, None, "kafka install").exits(2).says("needs Maven");
    with_java(&sandbox, None, "kafka install ../latest").exits(2).says("give it a Kafka release");
    with_java(&sandbox, None, &format!("{run} --kafka-home bin")).exits(2).says("bin is not a release of Kafka");
    sandbox.write("old/libs/kafka_2.13-3.9.1.jar", "");
    with_java(&sandbox, None, &format!("{run} --kafka-home old")).exits(2).says("Kafka 3.9.1 is too old");
    assert!(!sandbox.path("out").exists());
}

#[test]
#[ignore = "needs Java and Kafka: run `chaos kafka install`, then pass --include-ignored"]
fn a_lost_answer_duplicates_records_unless_the_producer_is_idempotent() {
    let sandbox = Sandbox::new();
    on_kafka(&sandbox, "lost-answer").exits(0);
    assert!(matches!(counts(&sandbox, "duplicated")[..], [(1..), 0]));
}

#[test]
#[ignore = "needs Java and Kafka: run `chaos kafka install`, then pass --include-ignored"]
fn an_unclean_election_loses_writes_and_the_history_shows_how() {
    let sandbox = Sandbox::new();
    on_kafka(&sandbox, "toggle-unclean --strict").exits(1);
    assert!(counts(&sandbox, "lost")[0] >= 200);
    let elected = events(&sandbox, "partition").into_iter().find(|state| state["election"] == "unclean").unwrap();
    let took_lead = events(&sandbox, "took_lead").pop().unwrap();
    assert_eq!((&took_lead["broker"], &took_lead["epoch"]), (&elected["leader"], &elected["epoch"]));
    assert!(
        events(&sandbox, "truncated").contains(&json!({"broker": "b1", "partition": 0, "to": took_lead["log_end"]}))
    );
    assert_eq!(events(&sandbox, "acked")[0]["broker"], "b1");
}

#[test]
#[ignore = "needs Java and Kafka: run `chaos kafka install`, then pass --include-ignored"]
fn the_java_producer_loses_writes_with_acks_1_and_none_with_acks_all() {
    let sandbox = Sandbox::new();
    sandbox.write("java.yaml", include_str!("../../examples/own-producer/java.yaml"));
    on_kafka(&sandbox, "java.yaml").exits(0);
    assert!(matches!(counts(&sandbox, "lost")[..], [(1..), 0]));
}

#[test]
#[ignore = "needs Java and Kafka: run `chaos kafka install`, then pass --include-ignored"]
fn a_producer_that_crashes_is_inconclusive_and_its_stderr_is_shown() {
    let sandbox = Sandbox::new();
    let plan = "cluster: {brokers: 1}\nworkload: {command: [sh, -c, 'echo cannot find $CHAOS_TOPIC >&2; exit 7']}\n";
    sandbox.write("crash.yaml", format!("{plan}steps: [wait: {{acked: 1}}]\n"));
    on_kafka(&sandbox, "crash.yaml").exits(3).says("cannot find chaos");
}

#[test]
#[ignore = "needs Java and Kafka: run `chaos kafka install`, then pass --include-ignored"]
fn no_jvm_and_no_scratch_folder_outlives_a_sigkill() {
    let (sandbox, _turn) = (Sandbox::new(), machine());
    sandbox.write("frozen.yaml", "steps: [pause: b2, sleep: 10m]\n");
    fs::create_dir(sandbox.path("tmp")).unwrap();
    let mut chaos = sandbox.command("run frozen.yaml --target kafka --out out");
    let mut chaos = chaos.env("TMPDIR", sandbox.path("tmp")).stderr(Stdio::null()).spawn().unwrap();
    let children = || -> Vec<u32> {
        let listing = Command::new("pgrep").args(["-P", &chaos.id().to_string()]).output().unwrap();
        String::from_utf8_lossy(&listing.stdout).lines().map(|pid| pid.parse().unwrap()).collect()
    };
    eventually("the pause", || children().into_iter().any(|pid| state(pid) == Some('T')));
    let children = children();
    chaos.kill().unwrap();
    chaos.wait().unwrap();
    assert_eq!(children.len(), 5, "four JVMs and the reaper");
    eventually("their end", || children.iter().all(|&pid| state(pid).is_none()));
    assert_eq!(fs::read_dir(sandbox.path("tmp")).unwrap().count(), 0);
}
