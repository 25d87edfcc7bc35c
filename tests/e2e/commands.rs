//! Each command's output and exit code.

use crate::support::{Sandbox, runs};

#[test]
fn a_misspelt_step_exits_2_with_file_line_and_the_right_word() {
    let sandbox = Sandbox::new();
    sandbox.write("p.yaml", "steps:\n  - wait: {acked: 10}\n  - kil: leader\n");
    for command in ["validate p.yaml", "run p.yaml --target sim"] {
        assert_eq!(sandbox.chaos(command).exits(2).says("p.yaml:3").says("`kill`").stdout, "");
    }
    assert!(!sandbox.path("reports").exists());
}

#[test]
fn bad_usage_exits_2() {
    let sandbox = Sandbox::new();
    for flag in ["--shard 0/2", "--shard 3/2", "--shard 2", "--jobs 0", "--repeat 0", "--target moon", "--set acks=2"] {
        sandbox.chaos(&format!("run kill-leader {flag}")).exits(2).says(flag.split(' ').next().unwrap());
    }
    sandbox.chaos("run kill-leader --set acks=1 --set enable.idempotence=true").exits(2).says("no cell is left");
    sandbox.chaos("run acks-table --repeat 10000").exits(2).says("limit of 100000 runs");
    sandbox.chaos("report nowhere").exits(2).says("nowhere");
    sandbox.chaos("audit nowhere").exits(2).says("nowhere");
}

#[test]
fn a_printed_plan_is_valid_and_lists_its_cells() {
    let sandbox = Sandbox::new();
    sandbox.chaos("plans").exits(0).says("acks-table Three failures in a row");
    sandbox.chaos("plans acks-tabel").exits(2).says("`acks-table`");
    sandbox.write("mine.yaml", sandbox.chaos("plans acks-table").exits(0).stdout);
    sandbox.chaos("validate mine.yaml --repeat 2").exits(0).says("acks=all").says("1 plan, 12 cells, 24 runs");
}

#[test]
fn the_schema_and_completions_name_what_can_be_typed() {
    let sandbox = Sandbox::new();
    assert!(sandbox.chaos("schema").exits(0).json()["properties"]["steps"].is_object());
    sandbox.chaos("completions bash").exits(0).says("--keep-data");
}

#[test]
fn an_expected_loss_exits_0_and_under_strict_1() {
    let sandbox = Sandbox::new();
    sandbox.chaos("run lagging-followers --target sim --seed 1").exits(0).says("as expected");
    sandbox.chaos("run lagging-followers --target sim --seed 1 --strict").exits(1).says("FAIL").says("and must be 0");
}

#[test]
fn a_wait_that_never_holds_exits_3_or_if_it_waits_for_acks_1() {
    let sandbox = Sandbox::new();
    sandbox.write("stuck.yaml", "steps: [{wait: {acked: 10}}, {wait: {leader: none, timeout: 1s}}]");
    sandbox.write("outage.yaml", "steps: [{wait: {acked: 10}}, {kill: brokers}, {wait: {acked: 500, timeout: 1s}}]");
    sandbox.chaos("run stuck.yaml --target sim").exits(3).says("inconclusive").says("step 2");
    sandbox.chaos("run outage.yaml --target sim").exits(1).says("FAIL").says("step 3");
    sandbox.chaos("run stuck.yaml outage.yaml --target sim").exits(1);
}

#[test]
fn a_cell_that_cannot_exist_is_shown_and_not_run() {
    let sandbox = Sandbox::new();
    let command = "run kill-leader --target sim --matrix acks=1,all --set enable.idempotence=true --out o";
    sandbox.chaos(command).exits(0).says("n/a");
    let report = sandbox.json("o/report.json");
    assert!(runs(&report).iter().all(|run| run["cell"]["acks"] == "all"));
    assert_eq!(report["not_applicable"][0]["cell"]["acks"], "1");
    assert!(sandbox.read("o/junit.xml").contains("<skipped"));
}

#[test]
fn the_command_in_a_report_makes_the_same_run_again() {
    let sandbox = Sandbox::new();
    sandbox.write("mine/p.yaml", sandbox.chaos("plans lagging-followers").stdout);
    let report = sandbox.chaos("run mine --target sim --repeat 2 --seed 5 --set linger.ms=3 --format json").json();
    let run = &runs(&report)[3];
    let command = run["reproduce"].as_str().unwrap().strip_prefix("chaos ").unwrap();
    let again = sandbox.chaos(&format!("{command} --format json")).json();
    assert_eq!((runs(&again).len(), &run["seed"]), (1, &6.into()));
    for field in ["cell", "seed", "settings", "counts", "findings", "latency_ms"] {
        assert_eq!(runs(&again)[0][field], run[field], "{field}");
    }
}

#[test]
fn a_trace_goes_to_stdout_unless_a_program_reads_that() {
    let sandbox = Sandbox::new();
    let command = "run kill-leader --target sim --seed 1 --trace";
    let traced = |text: &str| text.contains("kill: leader") && text.contains("partition 0: leader b2");
    assert!(traced(&sandbox.chaos(command).exits(0).stdout));
    let as_json = sandbox.chaos(&format!("{command} --format json")).exits(0);
    assert!(traced(&as_json.stderr));
    assert_eq!(as_json.json()["verdict"], "pass");
}
