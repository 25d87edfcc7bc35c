//! The user's own settings files and logs.

use crate::support::{Sandbox, runs};

fn lines(name: &str, values: &[u64]) -> String {
    let line = |(offset, value)| {
        format!(r#"{{"name":"{name}","key":null,"value":"{value}","topic":"t","partition":0,"offset":{offset}}}"#)
            + "\n"
    };
    values.iter().enumerate().map(line).collect()
}

#[test]
fn verifiable_logs_audit_to_a_report_with_one_run() {
    let sandbox = Sandbox::new();
    sandbox.write("producer.log", lines("producer_send_success", &[0, 1, 2]));
    sandbox.write("whole.log", lines("record_data", &[0, 1, 2]));
    sandbox.write("short.log", lines("record_data", &[0, 1]));
    sandbox.chaos("audit producer.log whole.log --final whole.log").exits(0);
    sandbox.chaos("audit producer.log short.log").exits(3);
    sandbox.chaos("audit producer.log short.log --final short.log --out o").exits(1).says("lost is 1");
    let report = sandbox.json("o/report.json");
    assert_eq!(runs(&report).iter().map(|run| &run["counts"]["lost"]).collect::<Vec<_>>(), [1]);
}

#[test]
fn a_final_log_that_a_glob_names_too_hides_no_skipped_record() {
    let (sandbox, log) = (Sandbox::new(), lines("record_data", &[0, 1, 2]));
    sandbox.write("producer.log", lines("producer_send_success", &[0, 1, 2]));
    sandbox.write("consumer.log", log.lines().step_by(2).collect::<Vec<_>>().join("\n"));
    sandbox.write("final.log", log);
    sandbox.chaos("audit consumer.log final.log producer.log --final ./final.log").exits(1).says("skipped is 1");
}

const PASSWORD: &str = "hunter2-s3cret";
const BROKER: &str =
    "# brokers\ndefault.replication.factor=3\nmin.insync.replicas=2\nunclean.leader.election.enable=false\n";
const PRODUCER: &str = "bootstrap.servers=localhost:9092\nacks=all\n";
const GATE: &str = "run acks-table --target sim --seed 1 --settings server.properties --settings producer.properties";

/// A team's two files, each with a password, and with `from` changed to `to` in whichever holds it.
fn team(from: &str, to: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, content) in [("server.properties", BROKER), ("producer.properties", PRODUCER)] {
        sandbox.write(name, format!("{}ssl.key.password={PASSWORD}\n", content.replace(from, to)));
    }
    sandbox
}

#[test]
fn safe_files_run_one_cell_and_pass() {
    let report = team("acks=all", "acks = -1").chaos(&format!("{GATE} --format json")).exits(0).json();
    let [run] = runs(&report) else { panic!("{report:#}") };
    assert_eq!(run["settings"]["acks"], serde_json::json!({"value": "all", "from": "producer.properties:2"}));
}

#[test]
fn one_weakened_line_fails_and_is_named() {
    for (from, to, place) in [
        ("acks=all", "acks=1", "producer.properties:2"),
        ("min.insync.replicas=2", "min.insync.replicas=1", "server.properties:3"),
        ("unclean.leader.election.enable=false", "unclean.leader.election.enable=true", "server.properties:4"),
    ] {
        team(from, to).chaos(GATE).exits(1).says(&format!("{to} from {place} (change this)"));
    }
}

#[test]
fn a_password_is_in_no_output_and_no_saved_file() {
    for (to, code) in [("acks=all", 0), ("acks=1", 1), ("acks=some", 2), ("ack=1", 2), ("acks=${ACKS}", 2)] {
        let sandbox = team("acks=all", to);
        let outcome = sandbox.chaos(&format!("{GATE} --out o --trace")).exits(code);
        assert!(!outcome.stdout.contains(PASSWORD) && !outcome.stderr.contains(PASSWORD), "{outcome:#?}");
        let saved = sandbox.files("o");
        assert_eq!(saved.is_empty(), code == 2);
        for file in saved {
            assert!(!sandbox.read(&file).contains(PASSWORD), "{file}");
        }
    }
}

#[test]
fn a_default_that_the_files_leave_in_force_is_named() {
    let unset = |line| team(line, "").chaos(GATE);
    unset("min.insync.replicas=2").exits(1).says("min.insync.replicas=1 by default, since no file sets it");
    team("min.insync.replicas=2", "min.insync.replicas=3").chaos(GATE).exits(1).says("an outage and not a loss");
    unset("default.replication.factor=3")
        .exits(3)
        .says("one dead disk loses all")
        .says("replication.factor=1 by default, since no file sets it");
}

#[test]
fn a_fraction_of_a_millisecond_is_a_linger() {
    let sandbox = team("acks=all", "queue.buffering.max.ms=0.5\nenable.idempotence=true");
    let report = sandbox.chaos(&format!("{GATE} --format json")).exits(0).json();
    assert_eq!(runs(&report)[0]["settings"]["linger.ms"]["value"], "1");
}

#[test]
fn a_librdkafka_producer_is_not_idempotent_unless_it_says_so() {
    let run = |lines| team("acks=all", lines).chaos("run lost-answer --target sim --settings producer.properties");
    run("acks=all").exits(0);
    run("acks=all\nkey.serializer=Strings\ncompression.codec=lz4").exits(0);
    run("request.required.acks=-1\nenable.idempotence=true").exits(0);
    for lines in ["request.required.acks=-1", "acks=all\nsasl.username=me"] {
        run(lines).exits(1).says("is written for librdkafka").says("duplicated").says("`enable.idempotence: true`");
    }
}

#[test]
fn a_value_that_comes_from_the_plan_for_want_of_a_file_is_named() {
    let only_brokers = team("acks=all", "").chaos("run acks-table --target sim --settings server.properties");
    only_brokers.exits(1).says("acks=0 from the matrix, since no file sets it");
}

#[test]
fn a_plan_that_cannot_test_the_files_is_named_in_the_last_line() {
    let sandbox = team("factor=3", "factor=5");
    sandbox.write("five.yaml", "{cluster: {brokers: 5}, steps: [{wait: {acked: 10}}]}");
    let flags = "--target sim --settings server.properties";
    sandbox.chaos(&format!("run acks-table {flags}")).exits(2).says("raise `cluster.brokers`");
    sandbox.chaos(&format!("run five.yaml acks-table {flags}")).exits(0).says("No cell of acks-table could run.");
}

#[test]
fn an_empty_final_read_decides_nothing_and_of_two_the_last_counts() {
    let (sandbox, start) = (Sandbox::new(), "{\"name\":\"startup_complete\"}\n");
    let assigned = r#"{"name":"partitions_assigned","partitions":[{"topic":"t","partition":0}]}"#;
    let read =
        |values| format!("{start}{assigned}\n{}{{\"name\":\"shutdown_complete\"}}\n", lines("record_data", values));
    sandbox.write("producer.log", lines("producer_send_success", &[0, 1, 2]));
    let audit = |log: String| {
        sandbox.write("final.log", log);
        sandbox.chaos("audit producer.log --final final.log")
    };
    audit(read(&[])).exits(3);
    audit(read(&[]) + &read(&[0, 1])).exits(1);
    audit(read(&[0, 1, 2]) + &read(&[0, 1])).exits(1).says("lost is 1");
    audit(read(&[0]) + &read(&[0, 1, 2])).exits(0);
}
