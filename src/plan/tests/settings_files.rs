use std::fs;

use proptest::prelude::*;

use super::*;
use crate::plan::settings::{Kind, TABLE};

const BROKER: &str = "# Brokers\nnode.id=1\ndefault.replication.factor=3\nmin.insync.replicas=2\n\
                      offsets.topic.replication.factor=1\nssl.key.password=hunter2\n";

/// Reads these files from a scratch folder, whose path is then cut from any error.
fn read(files: &[(&str, &[u8])], set: &[&str], matrix: &[&str]) -> Result<Overrides, String> {
    let folder = tempfile::tempdir().unwrap();
    let paths: Vec<_> = files.iter().map(|(name, _)| folder.path().join(name)).collect();
    paths.iter().zip(files).for_each(|(path, (_, bytes))| fs::write(path, bytes).unwrap());
    let prefix = format!("{}/", folder.path().display());
    Overrides::new(&strings(set), &strings(matrix), &paths).map_err(|error| error.to_string().replace(&prefix, ""))
}

fn one_file(name: &str, text: &str) -> Result<Overrides, String> {
    read(&[(name, text.as_bytes())], &[], &[])
}

fn cell_with(text: &str, lines: &str, target: Target) -> Cell {
    only_slot(&plan(lines), target, &one_file("k.properties", text).unwrap()).unwrap()
}

#[track_caller]
fn assert_settings(cell: &Cell, expected: &[(&str, &str, &str)]) {
    for (name, value, from) in expected {
        let found = effective(cell, name);
        assert!(found.starts_with(&format!("{value} from ")) && found.ends_with(from), "{name} is {found}");
    }
}

#[test]
fn a_broker_file_and_a_producer_file_leave_one_strict_cell() {
    let files = [("server.properties", BROKER.as_bytes()), ("producer.yaml", b"servers: [a, b]\nacks: 1")];
    let overrides = read(&files, &[], &[]).unwrap();
    let cell = only_slot(&built_in("acks-table"), Target::Local, &overrides).unwrap();
    assert_eq!(cell.labels.values().collect::<Vec<_>>(), ["1", "2", "false"]);
    assert_eq!(bounds(&cell), "");
    assert_settings(
        &cell,
        &[
            ("acks", "1", "/producer.yaml:2"),
            ("min.insync.replicas", "2", "/server.properties:4"),
            ("unclean.leader.election.enable", "false", "default"),
            ("enable.idempotence", "false", "default"),
        ],
    );
    assert!(!format!("{overrides:?}{cell:?}").contains("hunter2"));
}

#[test]
fn what_a_file_leaves_unset_takes_kafkas_default_in_its_own_scope_only() {
    let lines =
        "settings: {replication.factor: 3, acks: 0, replica.lag.time.max.ms: 700, log.truncation: high-watermark}";
    assert_settings(
        &cell_with("min.insync.replicas=2", lines, Target::Local),
        &[
            ("replication.factor", "1", "default"),
            ("auto.leader.rebalance.enable", "true", "default"),
            ("log.truncation", "leader-epoch", "default"),
            ("replica.lag.time.max.ms", "1000", "default"),
            ("acks", "0", "plan"),
        ],
    );
    assert_settings(
        &cell_with("linger.ms=7", lines, Target::Local),
        &[("acks", "all", "default"), ("replication.factor", "3", "plan"), ("linger.ms", "7", ":1")],
    );
}

#[test]
fn flags_override_files() {
    let overrides = read(&[("k.properties", BROKER.as_bytes())], &["replication.factor=2"], &["min.insync.replicas=1"]);
    let cell = only_slot(&plan(""), Target::Sim, &overrides.unwrap()).unwrap();
    assert_settings(&cell, &[("replication.factor", "2", "--set"), ("min.insync.replicas", "1", "matrix")]);
}

#[test]
fn a_key_that_several_programs_share_belongs_to_the_one_that_the_file_describes() {
    let files: [(_, &[u8]); 3] = [
        ("server.properties", b"node.id=1\nrequest.timeout.ms=60000"),
        ("producer.properties", b"request.timeout.ms=15000\nretry.backoff.ms=200"),
        ("consumer.properties", b"request.timeout.ms=1\nretry.backoff.ms=1\nfetch.max.wait.ms=100\nclient.rack=eu-1a"),
    ];
    assert_settings(
        &only_slot(&plan(""), Target::Sim, &read(&files, &[], &[]).unwrap()).unwrap(),
        &[
            ("replica.socket.timeout.ms", "60000", "server.properties:2"),
            ("request.timeout.ms", "15000", "producer.properties:1"),
            ("retry.backoff.ms", "200", "producer.properties:2"),
            ("fetch.max.wait.ms", "100", "consumer.properties:3"),
            ("client.rack", "", "default"),
        ],
    );
    let cell = cell_with("min.insync.replicas=2\nrequest.timeout.ms=60000", "settings: {acks: 1}", Target::Sim);
    assert_settings(&cell, &[("acks", "1", "plan")]);
}

#[test]
fn times_are_scaled_for_each_target_and_real_in_simulation() {
    for (target, lag, session, request) in [
        (Target::Local, "333", "500", "1000"),
        (Target::Kafka, "1000", "1500", "3000"),
        (Target::Sim, "10000", "9000", "30000"),
    ] {
        assert_settings(
            &cell_with("replica.lag.time.max.ms=10000", "", target),
            &[
                ("replica.lag.time.max.ms", lag, ":1"),
                ("broker.session.timeout.ms", session, "default"),
                ("request.timeout.ms", request, "default"),
            ],
        );
    }
    let cell = cell_with("retry.backoff.ms=1\nreconnect.backoff.ms=0", "", Target::Local);
    assert_settings(&cell, &[("retry.backoff.ms", "1", ":1"), ("reconnect.backoff.ms", "0", ":2")]);
}

#[test]
fn times_that_kafka_refuses_stay_refused() {
    let overrides = one_file("k.properties", "replica.fetch.wait.max.ms=40000").unwrap();
    for target in [Target::Local, Target::Kafka, Target::Sim] {
        assert!(only_slot(&plan(""), target, &overrides).unwrap_err().contains("k.properties:1) must not exceed"));
    }
}

#[test]
fn librdkafkas_spellings_and_habits_are_understood() {
    let text = "request.required.acks=-1\nmessage.timeout.ms=5000\nqueue.buffering.max.ms=50\n\
                metadata.max.age.ms=900000\ntopic.metadata.refresh.interval.ms=1000";
    assert_settings(
        &cell_with(text, "", Target::Sim),
        &[
            ("acks", "all", ":1"),
            ("delivery.timeout.ms", "5000", ":2"),
            ("request.timeout.ms", "4950", "default"),
            ("metadata.max.age.ms", "1000", ":5"),
        ],
    );
    assert_settings(
        &cell_with("message.timeout.ms=0", "", Target::Sim),
        &[("delivery.timeout.ms", "2147483647", ":1")],
    );
}

#[test]
fn properties_are_read_as_java_reads_them_however_they_were_saved() {
    let text = "! comment\n  acks : \"-1\"\nsasl.jaas.config=login\n\nenable.idempotence TRUE\nbatch.size\t=\t9\n";
    for bytes in super::loading::saved_forms(text) {
        let cell = only_slot(&plan(""), Target::Sim, &read(&[("p.conf", &bytes)], &[], &[]).unwrap()).unwrap();
        assert_settings(&cell, &[("acks", "all", ":2"), ("batch.size", "9", ":6")]);
    }
    let cell = cell_with("linger.ms=1\\\n   2\njaas=x \\\n  acks=0;\nretries=3\\", "", Target::Sim);
    assert_settings(&cell, &[("linger.ms", "12", ":1"), ("acks", "all", "default"), ("retries", "3", ":5")]);
}

#[test]
fn no_real_key_of_kafka_or_librdkafka_is_a_near_miss() {
    let unknown = include_str!("kafka-keys.txt").lines().skip(1).filter(|key| Key::named(key).is_none());
    let others = ["confluent.license.topic.replication.factor", "config.storage.replication.factor", "acls", "tasks"];
    let text: String = unknown.chain(others).map(|key| format!("{key}=1\n")).collect();
    assert!(text.lines().count() > 500);
    assert_eq!(one_file("all.properties", &format!("{text}acks=1")).err(), None);
}

#[test]
fn a_near_miss_is_refused_with_the_right_name() {
    for (key, name) in [
        ("min.insync.replica", "min.insync.replicas"),
        ("min.in.sync.replicas", "min.insync.replicas"),
        ("minInsyncReplicas", "min.insync.replicas"),
        ("KAFKA_CFG_MIN_INSYNC_REPLICAS", "min.insync.replicas"),
        ("unclean.leader.election", "unclean.leader.election.enable"),
        ("enable.idempotent", "enable.idempotence"),
        ("ack", "acks"),
        ("Acks", "acks"),
        ("spring.kafka.producer.acks", "acks"),
    ] {
        let error = one_file("k.properties", &format!("retries=1\n{key}=1")).unwrap_err();
        assert!(
            error.starts_with("k.properties:2: ") && error.ends_with(&format!("did you mean `{name}`?")),
            "{error}"
        );
    }
}

#[test]
fn files_must_agree_however_they_spell_it() {
    let with = |second: &'static [u8]| read(&[("a.properties", b"acks=all"), ("b.properties", second)], &[], &[]);
    assert!(with(b"request.required.acks=-1").is_ok());
    let error = with(b"\nacks=1").unwrap_err();
    assert!(error.starts_with("b.properties:2: acks is 1 here, which disagrees with all at a.properties:1"), "{error}");
}

#[test]
fn a_bad_file_is_refused_for_its_cause_without_a_word_of_its_secrets() {
    for (name, text, cause) in [
        ("k.properties", "password=hunter2", "k.properties: this file holds no setting that chaos knows"),
        ("k.properties", "", "no setting that chaos knows"),
        ("k.properties", "acks=hunter2", "k.properties:1: acks has a value that it cannot take"),
        ("k.properties", "acks=all\\\npassword=hunter2", "k.properties:1: acks has a value"),
        ("k.properties", "acks=${ACKS:hunter2}", "unresolved `${...}`"),
        ("k.properties", "acks=1 # hunter2", "a line of its own"),
        ("k.properties", "acks=1\nacks=1", "k.properties:2: duplicate key `acks`"),
        ("k.properties", "acks=1\npassword=\\uhunter2", "k.properties:2: this line has a `\\u` escape"),
        ("k.properties", "ack=hunter2", "did you mean `acks`?"),
        (
            "k.properties",
            "node.id=1\nacks=all",
            "k.properties:2: `acks` has no effect on your topic in a broker's file",
        ),
        (
            "k.properties",
            "key.serializer=hunter2\nmin.insync.replicas=2",
            "has no effect on your topic in a client's file",
        ),
        (
            "k.properties",
            "bootstrap.servers=hunter2\nacks=all\nmin.insync.replicas=2",
            "has no effect on your topic in a client's",
        ),
        ("k.properties", "node.id=1\nreplication.factor=3", "a broker knows it as `default.replication.factor`"),
        ("k.properties", "log.dirs=hunter2\nflush.messages=1", "a broker knows it as `log.flush.interval.messages`"),
        ("k.conf", "kafka:\n  password: hunter2\n  acks: 1", "k.conf:2: this file is nested YAML"),
        ("k.yml", "acks: 1\nspring:\n  password: hunter2", "k.yml:2:1: this file is nested YAML (a Spring"),
        ("k.yml", "services:\n  kafka: {password: hunter2}", "a compose file"),
        ("k.yml", "acks: 1\nusers: [{hunter2: x}]", "nested YAML"),
        ("k.yml", "acks=1\npassword=hunter2", "not a flat YAML map"),
        ("k.yml", "acks: [hunter2]", "acks holds a list"),
        ("k.yml", "acks: 1\npassword: *hunter2", "k.yml:2:11: not valid YAML"),
        ("k.yml", "acks: 1\npassword: \"hunter2", "not valid YAML"),
        ("k.yml", "acks: 1\npassword: !!int hunter2", "not valid YAML"),
        ("k.yml", "hunter2: 1\nhunter2: 2", "k.yml:2:1: duplicate key"),
        ("k.yml", "acks: 1\n---\npassword: hunter2", "a second YAML document"),
    ] {
        let error = one_file(name, text).unwrap_err();
        assert!(error.contains(cause) && !error.contains("hunter"), "{text:?}: {error}");
    }
    assert!(one_file("k.yml", "acks: 1\npassword: !vault ${SECRET}").is_ok());
}

#[test]
fn a_written_cell_keeps_what_the_files_decided_except_scaled_times() {
    let text = cell_with("min.insync.replicas=2\nreplica.lag.time.max.ms=10000", "", Target::Sim).to_yaml();
    let settings = "settings: {replication.factor: 1, min.insync.replicas: 2, auto.leader.rebalance.enable: true}\n";
    assert!(text.contains(settings), "{text}");
}

proptest! {
    #![proptest_config(super::round_trip::seeded())]

    #[test]
    fn times_that_kafka_accepts_stay_legal_on_every_target(
        times in prop::collection::vec(prop_oneof![2..100u64, 100..100_000u64], 7),
        backoffs in prop::collection::vec(0..5000u64, 2),
    ) {
        let [wait, lag, socket, heartbeat, session, linger, request] = times[..] else { unreachable!() };
        let text = format!(
            "replica.fetch.wait.max.ms={wait}\nreplica.lag.time.max.ms={}\nreplica.socket.timeout.ms={}\n\
             broker.heartbeat.interval.ms={heartbeat}\nbroker.session.timeout.ms={}\n\
             linger.ms={linger}\nrequest.timeout.ms={request}\ndelivery.timeout.ms={}\n\
             reconnect.backoff.ms={}\nreconnect.backoff.max.ms={}",
            wait + lag, wait + socket, heartbeat + session, linger + request, backoffs[0], backoffs[1],
        );
        let targets = [Target::Local, Target::Kafka, Target::Sim];
        for slot in plan("").cells(&targets, &one_file("k.properties", &text).unwrap()).unwrap() {
            let settings = slot.unwrap().settings;
            prop_assert!(settings.number(Key::ReconnectBackoffMs) <= settings.number(Key::ReconnectBackoffMaxMs));
            for time in TABLE.iter().filter(|setting| matches!(setting.kind, Kind::Time { .. })) {
                prop_assert!(time.key.read(settings.value(time.key)).is_ok(), "{}", time.name);
            }
        }
    }
}
