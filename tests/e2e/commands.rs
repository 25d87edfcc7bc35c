//! Each command's output and exit code.

use crate::support::Sandbox;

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
