//! Logs of Kafka's verifiable producer and consumer.

use std::{collections::BTreeSet, fs, ops::Range, path::PathBuf};

use rand::seq::SliceRandom;
use serde_json::{Value, json};

use super::{assert_findings_add_up, random::Dice};
use crate::{
    audit::{self, Audit, Verdict, verdict},
    history::{Event, Reader, Saved, Span, record, verifiable::Names},
};

const START: &str = "{\"timestamp\":1,\"name\":\"startup_complete\"}\n";
const STOP: &str = "{\"timestamp\":1,\"name\":\"shutdown_complete\"}\n";

fn fixture(name: &str) -> PathBuf {
    super::fixture("verifiable-logs").join(name)
}

fn line(name: &str, topic: &str, partition: u32, offset: i64, value: impl ToString) -> String {
    let value = value.to_string();
    format!(
        "{}\n",
        json!({"timestamp": 1, "name": name, "value": value, "topic": topic, "partition": partition, "offset": offset})
    )
}

/// These values, at offsets from `offset` on.
fn lines(name: &str, values: Range<i64>, offset: i64) -> String {
    values
        .zip(0..)
        .map(|(value, step)| line(name, "t", 0, if offset < 0 { -1 } else { offset + step }, value))
        .collect()
}

fn acked(values: Range<i64>, offset: i64) -> String {
    lines("producer_send_success", values, offset)
}

fn read(values: Range<i64>, offset: i64) -> String {
    lines("record_data", values, offset)
}

/// The logs are named `0`, `1` and so on, and the final one `final`.
fn import(logs: &[impl AsRef<[u8]>], final_log: Option<&str>) -> Result<Audit, String> {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, bytes: &[u8]| {
        fs::write(folder.path().join(name), bytes).unwrap();
        folder.path().join(name)
    };
    let paths: Vec<_> = logs.iter().enumerate().map(|(index, log)| write(&index.to_string(), log.as_ref())).collect();
    let final_log = final_log.map(|log| write("final", log.as_bytes()));
    let audit = audit::verifiable(&paths, final_log.as_deref()).inspect(assert_findings_add_up);
    audit.map_err(|error| error.to_string().replace(&format!("{}/", folder.path().display()), ""))
}

fn outcome(logs: &[String], final_log: Option<&str>) -> (Verdict, u64) {
    let audit = import(logs, final_log).unwrap();
    (verdict(&audit.header.expect, &[audit.figures()])[0].verdict, audit.counts.lost.unwrap())
}

#[test]
fn logs_from_real_kafka_give_the_counts_taken_from_its_disk() {
    for name in ["clean-failover", "read-then-truncated", "retried-writes", "zombie-acks-1"] {
        let folder = fixture(name);
        let logs = [folder.join("consumer.log"), folder.join("producer.log")];
        assert!(!Saved::is_at(&logs[0]).unwrap());
        let audit = audit::verifiable(&logs, Some(&folder.join("final.log"))).unwrap();
        assert_findings_add_up(&audit);
        assert_eq!(audit.problems, []);
        let counts = json!(audit.counts);
        let expected: Value = serde_json::from_slice(&fs::read(folder.join("counts.json")).unwrap()).unwrap();
        expected
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(key, count)| assert_eq!(counts[key], *count, "{key} in {name}"));
        assert_eq!([&counts["sent"], &counts["phantom"], &counts["diverged"]], [&Value::Null; 3]);
    }
}

#[test]
fn noise_prefixes_encodings_and_a_cut_last_line_change_nothing() {
    let text = |file: &str| fs::read_to_string(fixture("read-then-truncated").join(file)).unwrap();
    let logs = [text("producer.log"), text("consumer.log")];
    let clean = import(&logs, Some(&text("final.log"))).unwrap();
    let forms: [fn(&str) -> Vec<u8>; 5] = [
        |log| log.replace('\n', "\n[12:00] WARN {t-0=LEADER_NOT_AVAILABLE} {\"name\":[1]}\n\n").into(),
        |log| log.lines().flat_map(|line| [b"pod-1 {a} caf\xe9 | ", line.as_bytes(), b" \t\n"].concat()).collect(),
        |log| format!("\u{feff}{}", log.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_be_bytes).collect(),
        |log| log.replace("\":", "\": ").replace("\"value\": \"17\"", "\"value\": 17").into(),
        |log| format!("{log}{{\"timestamp\":9,\"name\":\"producer_send_success\",\"value\":\"9").into(),
    ];
    for form in forms {
        assert_eq!(import(&logs.each_ref().map(|log| form(log)), Some(&text("final.log"))).unwrap(), clean);
    }
}

#[test]
fn what_no_read_reached_is_not_called_lost() {
    let sent = || acked(0..10, 0);
    assert_eq!(outcome(&[sent(), read(0..10, 0)], None), (Verdict::Pass, 0));
    assert_eq!(outcome(&[sent(), read(0..9, 0)], None), (Verdict::Inconclusive, 0));
    assert_eq!(outcome(&[sent(), read(1..10, 1)], None), (Verdict::Inconclusive, 0));
    assert_eq!(outcome(&[sent(), read(0..8, 0) + &read(20..22, 6)], None), (Verdict::Fail, 2));
    assert_eq!(outcome(&[sent(), read(4..10, 4)], Some(&read(0..10, 0))), (Verdict::Pass, 0));

    let short = read(0..7, 0);
    assert_eq!(outcome(&[sent()], Some(&format!("{START}{short}{STOP}"))), (Verdict::Fail, 3));
    assert_eq!(outcome(&[sent(), read(0..10, 0)], Some(&format!("{START}{short}"))), (Verdict::Inconclusive, 0));
    assert_eq!(
        outcome(&[sent()], Some(&format!("{short}{{\"name\":\"record_data\",\"va"))),
        (Verdict::Inconclusive, 0)
    );
    assert_eq!(import(&[sent()], Some(&format!("{START}{short}"))).unwrap().unavailable_ms, None);

    let assigned = |topic| {
        format!("{}\n", json!({"name": "partitions_assigned", "partitions": [{"topic": topic, "partition": 0}]}))
    };
    let elsewhere = line("record_data", "t", 1, 0, 99);
    assert_eq!(outcome(&[sent()], Some(&(assigned("t") + &elsewhere))), (Verdict::Fail, 10));
    assert_eq!(outcome(&[sent()], Some(&(assigned("other") + &elsewhere))), (Verdict::Inconclusive, 0));
    // A group that has read the topic before finds nothing, whatever the log holds.
    assert_eq!(outcome(&[sent()], Some(&assigned("t"))), (Verdict::Inconclusive, 0));
    let resumed = line("record_data", "t", 1, 5, 99);
    assert_eq!(outcome(&[sent()], Some(&(assigned("t") + &resumed))), (Verdict::Inconclusive, 0));
}

#[test]
fn acks_without_offsets_are_lost_where_the_read_is_known_to_have_passed_them() {
    let sent = || acked(0..10, -1);
    assert_eq!(outcome(&[sent()], Some(&read(2..8, 0))), (Verdict::Fail, 4));
    assert_eq!(outcome(&[sent(), read(2..4, 5) + &read(5..8, 7)], None), (Verdict::Fail, 1));
    assert_eq!(outcome(&[sent(), read(2..8, 0)], None), (Verdict::Fail, 2));
    let logs = [sent(), acked(10..20, -1), read(0..10, 5) + &read(12..20, 15)];
    assert_eq!(outcome(&logs, None), (Verdict::Inconclusive, 0), "one producer's records say nothing of another's");
    let logs = [sent(), acked(10..20, -1), read(0..10, 0) + &read(10..12, 10) + &read(14..20, 12)];
    assert_eq!(outcome(&logs, None), (Verdict::Fail, 2));
    assert_eq!(import(&[sent()], Some(&read(0..10, 0))).unwrap().counts.misplaced, None);
}

#[test]
fn values_that_tell_no_order_do_not_show_that_a_read_passed_them() {
    let sent = ["a", "b", "c"].map(|value| line("producer_send_success", "t", 0, -1, value)).concat();
    let seen = line("record_data", "t", 0, 0, "a") + &line("record_data", "t", 0, 1, "c");
    for logs in [[sent.clone(), seen.clone()], [seen.clone(), sent.clone()]] {
        assert_eq!(outcome(&logs, None), (Verdict::Inconclusive, 0));
    }
    assert_eq!(outcome(&[sent], Some(&seen)), (Verdict::Fail, 1));
}

#[test]
fn a_producer_log_that_lacks_acks_by_its_own_count_is_no_pass() {
    let with_total = |total: u64| acked(0..5, 0) + &json!({"name": "tool_data", "acked": total}).to_string();
    assert_eq!(outcome(&[with_total(5)], Some(&read(0..5, 0))), (Verdict::Pass, 0));
    assert_eq!(outcome(&[with_total(6)], Some(&read(0..5, 0))), (Verdict::Inconclusive, 0));
    assert_eq!(outcome(&[with_total(6)], Some(&read(0..4, 0))), (Verdict::Fail, 1));
}

#[test]
fn a_send_error_is_unknown_and_its_record_may_be_there_or_not() {
    let error = |value: u32| {
        format!("{}\n", json!({"name": "producer_send_error", "topic": "t", "value": value, "message": null}))
    };
    let audit = import(&[acked(0..3, 0) + &error(3) + &error(4)], Some(&read(0..4, 0))).unwrap();
    assert_eq!((audit.counts.acked, audit.counts.unknown, audit.findings.len(), audit.unavailable_ms), (3, 2, 0, None));
    assert_eq!(outcome(&[error(0)], Some(STOP)), (Verdict::Inconclusive, 0));
}

#[test]
fn producers_that_share_values_are_told_apart_by_offset_or_refused() {
    let (first, second) = (acked(0..5, 0), acked(0..5, 5));
    let both = read(0..5, 0) + &read(0..5, 5);
    assert_eq!(outcome(&[first.clone(), second.clone()], Some(&both)), (Verdict::Pass, 0));
    assert_eq!(outcome(&[format!("{START}{first}{START}{second}")], Some(&both)), (Verdict::Pass, 0));
    assert_eq!(outcome(&[first.clone(), second.clone()], Some(&(read(0..5, 0) + &read(0..3, 5)))), (Verdict::Fail, 2));
    assert_eq!(
        outcome(&[acked(9..12, 0), acked(0..3, 3)], Some(&(read(9..12, 0) + &read(0..3, 3)))),
        (Verdict::Pass, 0)
    );

    let shared = "the logs are ambiguous: the producers that begin at 0:1 and 1:1 sent the same values. Give each";
    for (other, log) in [(&second, both.clone() + &read(4..5, 10)), (&first, both.clone())] {
        let error = import(&[&first, other], Some(&log)).unwrap_err();
        assert!(error.starts_with(shared), "{error}");
    }
    assert!(import(&[first + &second], Some(&both)).unwrap_err().contains("at 0:1 reports one value as acked twice"));
}

#[test]
fn producers_whose_values_only_interleave_share_none() {
    for values in [["0", "1", "2", "3"], ["a-0", "b-0", "a-1", "b-1"]] {
        let at = |name, offsets: &[usize]| -> String {
            offsets.iter().map(|&offset| line(name, "t", 0, offset as i64, values[offset % 4])).collect()
        };
        let log = at("record_data", &[0, 1, 2, 3, 4]);
        let logs = [log.clone(), at("producer_send_success", &[0, 2]), at("producer_send_success", &[1, 3])];
        let counts = import(&logs, Some(&log)).unwrap().counts;
        assert_eq!((counts.acked, counts.lost, counts.duplicated), (4, Some(0), Some(1)));
    }
}

#[test]
fn a_group_that_rebalances_and_reads_again_shows_nothing() {
    let keyed = |log: String| log.replace("{\"", "{\"key\":\"0\",\"");
    let (first, second) = (read(0..6, 0) + &read(8..10, 8), read(3..9, 3));
    let audit = import(&[acked(0..10, 0), first, second].map(keyed), Some(&keyed(read(0..10, 0)))).unwrap();
    assert_eq!((audit.counts.skipped, audit.findings, audit.problems), (Some(0), vec![], vec![]));
}

#[test]
fn logs_that_cannot_be_judged_are_refused_with_the_cause() {
    let (sent, log) = (acked(0..3, 0), read(0..3, 0));
    let quiet = "{\"name\":\"records_consumed\",\"count\":3}\n".to_owned();
    for (logs, final_log, error) in [
        (vec![&sent, &quiet], Some(&log), "1: this consumer ran without --verbose"),
        (vec![&sent], Some(&quiet), "final: this consumer ran without --verbose"),
        (vec![&sent], Some(&sent), "final:1: this is a producer's line"),
        (vec![&sent], None, "none of these logs reports a read"),
        (vec![&log], Some(&log), "none of these logs reports a send"),
        (vec![&sent, &"INFO started".to_owned()], Some(&log), "1: no line in it is from"),
        (
            vec![&sent],
            Some(&log.replacen("\"t\"", "\"tWARN\n\"", 1)),
            "final:1: this line is about a record, but it is not whole",
        ),
        (
            vec![&sent],
            Some(&log.replacen('\n', "", 1)),
            "final:1: this line is about a record, but it runs into the next",
        ),
    ] {
        let message = import(&logs, final_log.map(String::as_str)).unwrap_err();
        assert!(message.starts_with(error), "{message}");
    }
}

#[test]
fn a_finding_names_the_topic_the_partition_and_the_values_as_the_logs_do() {
    let sent: String =
        (0..9).map(|step| line("producer_send_success", "b", 7, step, format!("3.{}", step * 10))).collect();
    let log: String = (0..6).map(|step| line("record_data", "b", 7, step, format!("3.{}", step * 10))).collect();
    let finding = import(&[acked(0..2, 0) + &sent], Some(&(read(0..2, 0) + &log))).unwrap().findings.remove(0);
    assert_eq!(
        (finding.partition, finding.records),
        (7, vec![Span { producer: 3, partition: 7, first: 60, count: 21 }])
    );
    assert_eq!(
        finding.explanation,
        "3 acked writes lost: partition 7 of \"b\", offsets 6-8, values from \"3.60\" to \"3.80\". \
         The final log ends at 6. Clients' logs do not show the cause."
    );
}

#[test]
fn a_gap_in_the_final_log_and_a_second_copy_are_told_as_seen() {
    let audit = import(&[acked(0..3, 0)], Some(&(read(0..1, 0) + &read(2..3, 2) + &read(2..3, 3)))).unwrap();
    assert_eq!(
        audit.findings.into_iter().map(|finding| finding.explanation).collect::<Vec<_>>(),
        [
            "1 acked write lost: partition 0, offset 1, value \"1\". The final log holds nothing at 1. \
             Clients' logs do not show the cause.",
            "1 record duplicated: partition 0, offset 3, value \"2\". \
             A retry without idempotence does this, as does sending a value twice. Clients' logs do not show the cause."
        ]
    );
}

#[test]
fn values_scattered_over_producers_topics_and_partitions_count_as_sets_of_them_do() {
    for seed in 0..60 {
        let mut dice = Dice::new(seed);
        let mut places = [("a", 0), ("a", 1), ("b", 0)].map(|place| (place, Vec::<String>::new()));
        let (mut producers, mut acked) = ([(); 3].map(|()| START.to_owned()), BTreeSet::new());
        let mut turns: Vec<_> = (0..40).map(|turn| turn % 3).collect();
        turns.shuffle(&mut dice.0);
        let mut next = [0; 3];
        for producer in turns {
            let ((topic, partition), log) = &mut places[dice.below(3) as usize];
            for _ in 0..=dice.below(3) {
                let value = format!("{}{}", ["", "0.", "id-"][producer], next[producer]);
                next[producer] += 1;
                if !dice.one_in(10) {
                    producers[producer] += &line("producer_send_success", topic, *partition, log.len() as i64, &value);
                    acked.insert(value.clone());
                }
                log.extend(std::iter::repeat_n(value, dice.pick(&[0, 1, 1, 1, 1, 1, 1, 2])));
            }
        }
        let held: Vec<_> = places.iter().flat_map(|place| place.1.clone()).collect();
        let reads = places.iter().flat_map(|((topic, partition), log)| {
            (0..).zip(log).map(|(offset, value)| line("record_data", topic, *partition, offset, value))
        });
        let counts = import(&producers, Some(&reads.collect::<String>())).unwrap().counts;
        let distinct: BTreeSet<_> = held.iter().cloned().collect();
        let expected = [acked.len(), acked.difference(&distinct).count(), held.len() - distinct.len(), 0];
        let found = [Some(counts.acked), counts.lost, counts.duplicated, counts.reordered];
        assert_eq!(found, expected.map(|count| Some(count as u64)), "seed {seed}");
    }
}

#[test]
fn each_value_has_one_name_and_a_sentinel_keeps_its_own() {
    let values = ["7", "07", "+7", "0.7", "1.7", "1.07", "01.7", "7.", "", "é", "2147483647.7", "99999999999999999999"];
    let mut names = Names::default();
    for value in values.iter().chain(&values) {
        let Span { producer, first, .. } = names.name(0, value);
        assert_eq!(names.value(producer, first), *value);
    }
    let mut sentinel = [0; record::MIN_SIZE];
    record::write(Span::SENTINEL, 2, 0, &mut sentinel);
    let read = |offset, producer, first, count| Event::Read {
        reader: Reader::Log,
        offset,
        records: Span { producer, partition: 2, first, count },
    };
    let events = names.describe(Reader::Log, 2, [(4, &b"1.8"[..]), (5, b"1.9"), (6, &sentinel)]);
    assert_eq!(events, [read(4, 1, 8, 2), read(6, Span::SENTINEL, 0, 1)]);
}

#[test]
fn damage_gives_an_audit_or_an_error_and_never_a_panic() {
    let mut audited = 0;
    for seed in 0..400 {
        let mut dice = Dice::new(seed);
        let other = acked(dice.pick(&[0..9, 30..39]), dice.pick(&[-1, 12]));
        let mut logs = [acked(0..12, 0), other, read(0..12, 0), read(0..9, 0) + &read(7..9, 9)].map(String::into_bytes);
        let index = dice.below(4) as usize;
        dice.damage(&mut logs[index]);
        audited += import(&logs[..3], Some(&String::from_utf8_lossy(&logs[3]))).iter().count();
    }
    assert!((40..360).contains(&audited), "{audited} of the damaged logs were read");
}
