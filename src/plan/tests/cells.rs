use std::time::Duration;

use super::*;
use crate::plan::settings::{Side, TABLE};

fn labels(plan: &Plan, targets: &[Target], overrides: &Overrides) -> Vec<String> {
    let show = |labels: &IndexMap<String, String>| labels.values().cloned().collect::<Vec<_>>().join(" ");
    let describe = |slot: Result<Cell, NotApplicable>| match slot {
        Ok(cell) => format!("{} {}", show(&cell.labels), cell.target),
        Err(absent) => format!("{} {} n/a", show(&absent.labels), absent.target),
    };
    plan.cells(targets, overrides).unwrap().into_iter().map(describe).collect()
}

#[test]
fn each_row_of_the_table_is_at_its_key_and_has_legal_defaults() {
    assert_eq!(TABLE.len(), Key::ClientRack as usize + 1);
    for setting in TABLE {
        assert_eq!(setting.key.name(), setting.name);
        assert!(setting.spellings().all(|name| Key::named(name) == Some(setting.key)), "{}", setting.name);
        for default in [setting.kafkas_default, setting.default_on(Target::Kafka), setting.default_on(Target::Sim)] {
            assert_eq!(setting.key.read(default).as_deref(), Ok(default));
        }
    }
}

#[test]
fn the_table_agrees_with_kafka_on_defaults_and_names() {
    for (name, default) in include_str!("kafka-defaults.properties").lines().filter_map(|line| line.split_once('=')) {
        assert_eq!(Key::named(name).unwrap().setting().kafkas_default, default, "{name}");
    }
    let real: Vec<_> = include_str!("kafka-keys.txt").lines().collect();
    for setting in TABLE {
        let mapped = setting.mappings.iter().map(|mapping| mapping.name.unwrap_or(setting.name));
        for name in mapped.chain(setting.aliases.iter().copied()) {
            assert!(real.contains(&name), "{name}");
        }
    }
}

#[test]
fn values_are_read_as_people_write_them() {
    for (name, written, value) in [
        ("acks", "-1", "all"),
        ("request.required.acks", "\"-1\"", "all"),
        ("acks", "ALL", "all"),
        ("acks", "' 1 '", "1"),
        ("enable.idempotence", "FALSE", "false"),
        ("unclean.leader.election.enable", "yes", "true"),
        ("min.insync.replicas", "'2'", "2"),
        ("log.flush.interval.messages", "10_000", "10000"),
        ("linger.ms", "2s", "2000"),
        ("linger.ms", "010", "10"),
        ("leader.imbalance.check.interval.seconds", "2m", "120"),
        ("log.truncation", "HIGH_WATERMARK", "high-watermark"),
        ("kafka.version", "4.10", "4.10.0"),
        ("client.rack", "~", ""),
    ] {
        let key = Key::named(name).unwrap();
        assert_eq!(
            only_cell(&format!("settings:\n  {name}: {written}")).settings.value(key),
            value,
            "{name}: {written}"
        );
    }
    for (key, written) in [
        (Key::Acks, "2"),
        (Key::Acks, ""),
        (Key::MinInsyncReplicas, "0"),
        (Key::BatchSize, "16.384"),
        (Key::BatchSize, "16,384"),
        (Key::LingerMs, "500us"),
        (Key::FlushMessages, "9223372036854775808"),
        (Key::KafkaVersion, "3.9.1"),
        (Key::KafkaVersion, "4.0.0/../x"),
        (Key::ClientRack, "controller"),
    ] {
        assert!(key.read(written).is_err(), "{key}: {written}");
    }
}

#[test]
fn the_last_key_varies_fastest_and_each_combination_runs_on_every_target() {
    let plan = plan("matrix: {acks: [1, -1], log.truncation: [leader-epoch, high-watermark]}");
    assert_eq!(
        labels(&plan, &[Target::Sim, Target::Kafka, Target::Sim], &Overrides::default()),
        [
            "1 leader-epoch sim",
            "1 leader-epoch kafka",
            "1 high-watermark sim",
            "1 high-watermark kafka n/a",
            "all leader-epoch sim",
            "all leader-epoch kafka",
            "all high-watermark sim",
            "all high-watermark kafka n/a"
        ]
    );
}

#[test]
fn set_narrows_the_matrix_and_matrix_replaces_or_adds_an_axis() {
    let plan = built_in("lagging-followers");
    let on_sim = |set, matrix| labels(&plan, &[Target::Sim], &flags(set, matrix));
    assert_eq!(on_sim(&["acks=-1"], &[]), ["all 1 sim", "all 2 sim"]);
    assert_eq!(on_sim(&["acks=0"], &["acks=1,all", "min.insync.replicas=3"]), ["0 3 sim"]);
    assert_eq!(on_sim(&["min.insync.replicas=2"], &["linger.ms=0, 1s", "acks=1"]), ["1 2 0 sim", "1 2 1000 sim"]);

    let cell = only_slot(&plan, Target::Sim, &flags(&["acks=1"], &["min.insync.replicas=2"])).unwrap();
    assert_eq!(effective(&cell, "acks"), "1 from --set");
    assert_eq!(effective(&cell, "min.insync.replicas"), "2 from matrix");
    assert_eq!(effective(&cell, "unclean.leader.election.enable"), "true from plan");
    assert_eq!(effective(&cell, "replication.factor"), "3 from default");
}

#[test]
fn some_defaults_follow_from_other_values() {
    for (lines, name, value) in [
        ("", "enable.idempotence", "true"),
        ("settings: {acks: 1}", "enable.idempotence", "false"),
        ("settings: {retries: 0}", "enable.idempotence", "false"),
        ("cluster: {brokers: 2}", "replication.factor", "2"),
        ("cluster: {brokers: 9}", "replication.factor", "3"),
        ("settings: {kafka.version: 4.0.2}", "eligible.leader.replicas.version", "0"),
        ("settings: {kafka.version: 4.1}", "eligible.leader.replicas.version", "1"),
        ("settings: {log.flush.scheduler.interval.ms: 70}", "flush.ms", "70"),
        ("settings: {request.timeout.ms: 9000}", "delivery.timeout.ms", "9005"),
        ("settings: {delivery.timeout.ms: 500}", "request.timeout.ms", "495"),
        ("settings: {retry.backoff.ms: 300}", "retry.backoff.max.ms", "300"),
    ] {
        assert_eq!(effective(&only_cell(lines), name), format!("{value} from default"), "{lines}");
    }
    let chosen = only_cell("settings: {kafka.version: 4.0.2, eligible.leader.replicas.version: 1}");
    assert!(chosen.settings.flag(Key::EligibleLeaderReplicasVersion));
    assert_eq!(chosen.settings.duration(Key::LeaderImbalanceCheckIntervalSeconds), Duration::from_secs(300));
    assert_eq!(chosen.settings.duration(Key::BrokerSessionTimeoutMs), Duration::from_millis(500));
}

#[test]
fn a_cell_that_cannot_exist_says_why() {
    for (set, reason) in [
        (&["acks=1", "enable.idempotence=true"][..], "enable.idempotence=true needs acks=all, not acks=1"),
        (&["retries=0", "enable.idempotence=true"], "needs retries above 0"),
        (&["max.in.flight=6"], "at most 5 requests in flight"),
        (&["replication.factor=4"], "needs more brokers than the plan's 3"),
        (&["client.rack=b4"], "none of the plan's 3 brokers"),
        (&["replica.lag.time.max.ms=49"], "must not exceed replica.lag.time.max.ms=49"),
        (&["replica.socket.timeout.ms=49"], "must not exceed replica.socket.timeout.ms=49"),
        (&["broker.heartbeat.interval.ms=500"], "must be below broker.session.timeout.ms=500"),
        (&["delivery.timeout.ms=1004", "request.timeout.ms=1000"], "must cover linger.ms=5 plus"),
    ] {
        let absent = only_slot(&plan(""), Target::Local, &flags(set, &[])).unwrap_err();
        assert!(absent.contains(reason), "{absent}");
    }
    let at_the_edge =
        ["replica.lag.time.max.ms=50", "delivery.timeout.ms=1005", "request.timeout.ms=1000", "client.rack=b3"];
    assert!(only_slot(&plan(""), Target::Local, &flags(&at_the_edge, &[])).is_ok());
    assert!(only_slot(&plan(""), Target::Local, &flags(&["max.in.flight=6", "enable.idempotence=false"], &[])).is_ok());
}

#[test]
fn the_users_own_producer_runs_only_on_kafka_and_is_offered_its_settings() {
    let plan = plan("workload: {command: [java, 1.10, 007, \"${CHAOS_TOPIC}\"]}");
    assert!(only_slot(&plan, Target::Sim, &Overrides::default()).is_err());
    let cell = only_slot(&plan, Target::Kafka, &Overrides::default()).unwrap();
    assert_eq!(cell.workload.command, Some(strings(&["java", "1.10", "007", "${CHAOS_TOPIC}"])));
    let settings = cell.settings.effective();
    assert!(settings["acks"].offered && !settings["min.insync.replicas"].offered);
    assert!(!only_cell("").settings.effective()["acks"].offered);
}

#[test]
fn each_side_of_a_kafka_run_gets_its_own_names_and_ranges() {
    let cell = only_slot(&plan("settings: {batch.size: 0}"), Target::Kafka, &Overrides::default()).unwrap();
    let told = |side, name| cell.settings.properties(side).find(|found| found.0 == name).map(|found| found.1);
    for (side, name, value) in [
        (Side::Topic, "min.insync.replicas", Some("1")),
        (Side::Controller, "broker.session.timeout.ms", Some("1500")),
        (Side::Broker, "request.timeout.ms", Some("3000")),
        (Side::Broker, "acks", None),
        (Side::JavaProducer, "batch.size", Some("0")),
        (Side::RdkafkaProducer, "batch.size", Some("1")),
        (Side::RdkafkaProducer, "message.timeout.ms", Some("30000")),
        (Side::RdkafkaConsumer, "fetch.wait.max.ms", Some("50")),
        (Side::RdkafkaConsumer, "client.rack", None),
    ] {
        assert_eq!(told(side, name).as_deref(), value, "{side:?} {name}");
    }
}

#[test]
fn the_last_matching_rule_applies_alone_with_the_allowances_that_it_implies() {
    let plan = plan(
        "matrix: {acks: [0, 1, all]}\nexpect:\n- {lost: '>0', skipped: 0, duplicated: '<=10', p99: < 1.5s}\n\
         - {when: {request.required.acks: -1}, lost: 0, acked: '>=5'}\n- {when: {acks: [0]}, lost: '<1'}",
    );
    let all_bounds = |strict| -> Vec<_> {
        let overrides = Overrides { strict, ..Overrides::default() };
        plan.cells(&[Target::Sim], &overrides).unwrap().iter().map(|cell| bounds(cell.as_ref().unwrap())).collect()
    };
    let lossy = "p99 <1500ms, lost >0, duplicated <=10, reordered any, vanished any, skipped 0, misplaced any";
    assert_eq!(all_bounds(false), ["lost <1", lossy, "acked >=5, lost 0"]);
    assert_eq!(all_bounds(true), ["lost <1", "p99 <1500ms, skipped 0", "acked >=5, lost 0"]);
}

#[test]
fn a_when_is_held_against_the_plan_as_written_and_not_against_the_flags() {
    let cell = only_slot(&built_in("zombie"), Target::Sim, &flags(&["acks=all"], &[])).unwrap();
    assert_eq!(bounds(&cell), "");
    assert_eq!(bounds(&only_cell("expect: {when: {acks: -1}, failed: 0}")), "failed 0");
}

#[test]
fn repeat_comes_from_the_flag_or_else_the_plan() {
    let plan = plan("repeat: 3");
    let repeats = |repeat| plan.cells(&[Target::Sim], &Overrides { repeat, ..Overrides::default() });
    assert_eq!(repeats(None).unwrap()[0].as_ref().unwrap().repeat, 3);
    assert_eq!(repeats(Some(7)).unwrap()[0].as_ref().unwrap().repeat, 7);
    assert_eq!(repeats(Some(0)).unwrap_err().place, "--repeat");
}
