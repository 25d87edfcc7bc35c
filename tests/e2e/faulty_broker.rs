//! Each of the eight counts can fail, shown by a real broker process with a bug.

use std::path::Path;

use crate::support::{Sandbox, finish, runs};

/// Each fault, and the other counts that it cannot help raising.
const FAULTS: [(&str, &[&str]); 8] = [
    ("lost", &[]),
    ("duplicated", &[]),
    ("reordered", &["misplaced"]),
    ("vanished", &[]),
    ("skipped", &[]),
    ("misplaced", &[]),
    ("phantom", &[]),
    ("diverged", &[]),
];

#[test]
fn each_fault_raises_its_own_count_and_fails_the_run() {
    let broker = Path::new(env!("CARGO_BIN_EXE_chaos")).with_file_name("examples/faulty_broker");
    assert!(broker.exists(), "run `cargo build --example faulty_broker`, or a plain `cargo test`");
    let sandbox = Sandbox::new();
    sandbox.write("calm.yaml", "steps: [{wait: {acked: 200}}]");
    for (fault, side_effects) in FAULTS {
        let mut command = sandbox.command("run calm.yaml --format json --broker-bin");
        command.arg(&broker).env("FAULT", fault);
        let report = finish(command).exits(1).json();
        let counts = &runs(&report)[0]["counts"];
        for (count, _) in FAULTS {
            let expected = count == fault || side_effects.contains(&count);
            assert_eq!(counts[count].as_u64().unwrap() > 0, expected, "FAULT={fault}: {count} in {counts}");
        }
    }
}

#[test]
fn a_broker_that_cannot_run_gives_no_verdict() {
    let sandbox = Sandbox::new();
    sandbox.chaos("run kill-leader --broker-bin missing").exits(2).says("not an executable file");
    sandbox.chaos("run kill-leader --broker-bin /usr/bin/false").exits(3).says("controller died unplanned");
}

#[test]
fn a_broker_that_dies_is_quoted() {
    let sandbox = Sandbox::new();
    sandbox.write("broker", "#!/bin/sh\necho 'error: No space left on device' >&2\nexit 2\n");
    std::fs::set_permissions(sandbox.path("broker"), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    sandbox.chaos("run kill-leader --broker-bin ./broker").exits(3).says("died unplanned (No space left on device)");
}
