//! The built-in plans, on our own broker.

use crate::support::{Sandbox, runs};

#[test]
fn every_plan_meets_its_expectations_in_simulation() {
    let plans = chaos::plan::builtin::names().join(" ");
    let report = Sandbox::new().chaos(&format!("run {plans} --target sim --seed 1 --format json")).exits(0).json();
    let safe_cells: Vec<String> = runs(&report)
        .iter()
        .filter(|run| run["plan"] == "acks-table" && run["counts"]["lost"] == 0)
        .map(|run| run["cell"].to_string())
        .collect();
    assert_eq!(safe_cells, [r#"{"acks":"all","min.insync.replicas":"2","unclean.leader.election.enable":"false"}"#]);
}

/// Between them they hold every kind of step.
#[test]
fn real_processes_meet_them_too() {
    let plans = "toggle-unclean rolling-restart bit-flip blackout lost-answer planned-handover zombie controller-down";
    let sandbox = Sandbox::new();
    sandbox.chaos(&format!("run {plans} --jobs 4")).exits(0);
    sandbox.chaos("run acks-table --set min.insync.replicas=2 --set acks=all").exits(0);
}

#[test]
fn a_seed_gives_one_history_and_another_seed_other_counts() {
    let sandbox = Sandbox::new();
    let play = |seed: u64, out: &str| {
        let arguments = format!("run storm --set acks=1 --target sim --seed {seed} --out {out} --format json");
        let report = sandbox.chaos(&arguments).json();
        let run = &runs(&report)[0];
        (sandbox.read(&format!("{out}/{}", run["history"].as_str().unwrap())), run["counts"].clone())
    };
    let (first, again, other) = (play(1, "first"), play(1, "again"), play(2, "other"));
    assert!(first.0 == again.0, "the histories differ");
    assert_ne!(first.1, other.1);
}

#[test]
fn the_trace_of_one_batch_passes_through_both_rounds() {
    for target in ["local", "sim"] {
        let trace = Sandbox::new().chaos(&format!("run two-round-sync --trace --target {target}")).exits(0).stdout;
        let mut lines = trace.lines().take_while(|line| !line.to_lowercase().contains("ending"));
        for (event, state) in [
            ("b1 appends offsets 0-2", "b1 LEO 3 HW 0 | b2 LEO 0 HW 0"),
            ("b1 answers b2's fetch from 0: 3 records, HW 0", "b1 LEO 3 HW 0 | b2 LEO 0 HW 0"),
            ("b2 stores the answer: 3 records", "b1 LEO 3 HW 0 | b2 LEO 3 HW 0"),
            ("b2 fetches from 3", "b1 LEO 3 HW 3 | b2 LEO 3 HW 0"),
            ("b2 stores the answer: 0 records, HW 3", "b1 LEO 3 HW 3 | b2 LEO 3 HW 3"),
        ] {
            assert!(lines.any(|line| line.contains(event) && line.ends_with(state)), "no `{event}` in order:\n{trace}");
        }
    }
}

#[test]
fn nine_brokers_carry_many_partitions_through_a_storm() {
    let sandbox = Sandbox::new();
    let storm = chaos::plan::builtin::text("storm").unwrap();
    sandbox.write("wide.yaml", storm.replace("{partitions: 3}", "{brokers: 9, partitions: 20}"));
    sandbox.chaos("run wide.yaml --matrix replication.factor=1,2,5,9 --target sim --seed 1").exits(0);
}

#[test]
fn timers_set_to_zero_do_not_stop_the_virtual_clock() {
    let timers = ["metadata.max.age", "retry.backoff", "reconnect.backoff", "linger", "fetch.max.wait"];
    let timers = timers.into_iter().chain(["replica.fetch.wait.max", "replica.fetch.backoff"]);
    let flags: String = timers.map(|timer| format!(" --set {timer}.ms=0")).collect();
    Sandbox::new().chaos(&format!("run kill-leader --target sim --seed 1{flags}")).exits(0);
}
