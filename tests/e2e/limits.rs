//! Input past a limit is refused by the real program, with too little memory to have taken it in.

use crate::support::Sandbox;

/// In KiB of address space, which also counts the program itself.
const MEMORY_CAP: &str = "-v 262144";

#[test]
fn input_past_a_limit_is_refused_under_a_cap_on_memory() {
    let numbers = (0..5000).map(|number| number.to_string()).collect::<Vec<_>>().join(",");
    let aliases: String = (1..30).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(10))).collect();
    let looped = (0..5).fold("heal".to_owned(), |inner, _| format!("{{repeat: {{times: 1000, steps: [{inner}]}}}}"));
    let sandbox = Sandbox::new();
    for (plan, cause) in [
        (format!("steps: {}", "[".repeat(1_000_000)), "limit of 32 levels"),
        (format!("a0: &a0 x\n{aliases}"), "aliases expanded"),
        (format!("steps: [{looped}]"), "limit of 100000 steps"),
        (format!("steps: [heal]\nmatrix: {{retries: [{numbers}], batch.size: [{numbers}]}}"), "limit of 4096 cells"),
        ("steps: [heal]\ncluster: {brokers: 1000000}".into(), "from 1 to 9"),
        ("steps: [heal]\ncluster: {partitions: 1000000000}".into(), "from 1 to 512"),
        ("steps: [heal]\nworkload: {record_size: 4000000000}".into(), "from 16 to 1000000"),
    ] {
        sandbox.write("big.yaml", plan);
        sandbox.under_limit(MEMORY_CAP, "run big.yaml").exits(2).says(cause);
    }
    for (command, cause) in [
        ("run /dev/zero", "limit of 1 MiB"),
        ("run zombie --settings /dev/zero", "limit of 1 MiB"),
        ("run acks-table --repeat 10000", "limit of 100000 runs"),
        ("audit /dev/zero", "longer than 16 MB"),
        ("report /dev/zero", "is not a report"),
    ] {
        sandbox.under_limit(MEMORY_CAP, command).exits(2).says(cause);
    }
    assert!(!sandbox.path("reports").exists());
}
