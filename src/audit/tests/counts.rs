//! The edges of each figure's definition, and what is left unmeasured.

use super::{Script, b, records, sentinel};
use crate::{
    audit::{Audit, Counts, Latency},
    history::{Event, Problem, ProblemKind, Reader, Span},
};

fn problems(audit: &Audit) -> Vec<(ProblemKind, &str)> {
    audit.problems.iter().map(|problem| (problem.kind, problem.message.as_str())).collect()
}

fn clean(sent: u64) -> Counts {
    let zero = Some(0);
    Counts {
        sent: Some(sent),
        acked: sent,
        failed: 0,
        unknown: 0,
        lost: zero,
        duplicated: zero,
        reordered: zero,
        vanished: zero,
        skipped: zero,
        misplaced: zero,
        phantom: zero,
        diverged: zero,
    }
}

#[test]
fn sentinels_and_empty_spans_count_as_nothing() {
    let mut run = Script::new(&[]);
    run.write(records(0..5), 0).read(records(0..5), 0).read(sentinel(7), 5).read(sentinel(1), 7);
    for records in [sentinel(3), records(9..9)] {
        run.write(records, 9).add(Event::Failed { records, error: String::new() });
        run.add(Event::Unknown { records, error: String::new() });
    }
    let audit = run.end(&[records(0..5), sentinel(0), sentinel(0), sentinel(1)]).audit();
    assert_eq!((&audit.counts, problems(&audit)), (&clean(5), vec![]));
}

#[test]
fn without_a_consumer_nothing_is_said_of_consumers() {
    let audit = Script::new(&[]).write(records(0..5), 0).read(records(0..0), 0).end(&[records(0..5)]).audit();
    assert_eq!(audit.counts, Counts { vanished: None, skipped: None, ..clean(5) });
}

#[test]
fn a_read_beyond_the_log_has_vanished_only_if_it_came_before_the_sentinel() {
    let vanished = |reads: [(Span, u64); 2]| {
        let mut run = Script::new(&[]);
        run.write(records(0..5), 0).add(Event::Sent(records(5..8))).read(records(0..5), 0);
        reads.iter().for_each(|&(records, offset)| _ = run.read(records, offset));
        run.end(&[records(0..5), sentinel(0)]).audit().counts.vanished
    };
    assert_eq!(vanished([(records(5..8), 6), (sentinel(0), 5)]), Some(3));
    assert_eq!(vanished([(sentinel(0), 5), (records(5..8), 6)]), Some(0));
    assert_eq!(vanished([(sentinel(0), 5), (records(5..8), 2)]), Some(3));
    assert_eq!(vanished([(sentinel(1), 5), (records(5..8), 6)]), Some(3));
}

#[test]
fn an_incomplete_final_read_leaves_all_but_phantoms_unmeasured() {
    let mut run = Script::new(&[]);
    run.header.partitions = 3;
    run.write(records(0..5), 0).read(records(3..7), 0).end(&[records(0..2)]);
    let audit = run.audit();
    assert_eq!(audit.counts, Counts { sent: Some(5), acked: 5, phantom: Some(2), ..Counts::default() });
    assert_eq!(audit.unavailable_ms, None);
    assert_eq!(problems(&audit), [(ProblemKind::Stuck, "the final read of partitions 1 and 2 is incomplete")]);

    run.header.partitions = 1;
    let audit = run.add(Event::FinalReadBegan { partition: 0 }).audit();
    assert_eq!(problems(&audit), [(ProblemKind::Stuck, "the final read of partition 0 is incomplete")]);
}

#[test]
fn a_history_without_an_end_or_an_ack_is_sick() {
    let mut run = Script::new(&[]);
    run.end(&[sentinel(0)]).entries.pop();
    let audit = run.audit();
    assert_eq!(
        problems(&audit),
        [(ProblemKind::Sick, "the history was cut short"), (ProblemKind::Sick, "nothing was acked")]
    );
    assert_eq!((audit.unavailable_ms, audit.acked_per_s, audit.latency_ms), (None, None, Latency::default()));
}

#[test]
fn a_problem_of_the_run_is_one_of_its_audit() {
    let mut run = Script::new(&[]);
    run.write(records(0..5), 0).add(Event::Problem(Problem { kind: ProblemKind::Outage, message: "no acks".into() }));
    assert_eq!(problems(&run.end(&[records(0..5)]).audit()), [(ProblemKind::Outage, "no acks")]);
}

#[test]
fn an_outcome_that_no_send_awaits_is_our_bug() {
    let mut run = Script::new(&[]);
    run.write(records(0..5), 0).add(Event::Sent(records(7..9))).ack(records(3..7), Some(3)).end(&[records(0..7)]);
    let message = "4 records had a second outcome, or an outcome and no send";
    assert_eq!(problems(&run.audit()), [(ProblemKind::Invariant, message)]);
}

#[test]
fn a_program_of_the_users_shows_no_sends() {
    let mut run = Script::new(&[]);
    run.header.external_producer = true;
    run.add(Event::Unknown { records: records(2..7), error: String::new() });
    run.at(100).ack(records(0..5), Some(0)).read(records(0..9), 0).at(400).end(&[records(0..9)]);
    let audit = run.audit();
    assert_eq!(
        (&audit.counts, problems(&audit)),
        (&Counts { sent: None, unknown: 2, phantom: None, ..clean(5) }, vec![])
    );
    assert_eq!((audit.unavailable_ms, audit.latency_ms), (Some(300.0), Latency::default()));
}

#[test]
fn values_that_tell_no_order_cannot_be_out_of_it() {
    let unordered = |range| Span { producer: Span::UNORDERED, ..records(range) };
    let mut run = Script::new(&[]);
    run.write(unordered(1..2), 0).write(unordered(0..1), 1);
    assert_eq!(run.end(&[unordered(1..2), unordered(0..1)]).audit().counts.reordered, None);
    run.write(records(0..1), 2);
    assert_eq!(run.end(&[unordered(1..2), unordered(0..1), records(0..1)]).audit().counts.reordered, Some(0));
}

#[test]
fn garbled_records_differ_by_their_bytes_and_by_their_offset() {
    let mut run = Script::new(&[]);
    for (consumer, offset, digest) in [(0, 0, u64::MAX), (1, 0, u64::MAX), (1, 1, u64::MAX), (1, 0, 1), (1, 1, 0)] {
        run.add(Event::Garbled { reader: Reader::Consumer(consumer), partition: 0, offset, digest });
    }
    let audit = run.audit();
    assert_eq!(audit.counts.phantom, Some(4));
    assert!(audit.findings.iter().all(|finding| finding.cause == "changed-bytes"));
}

#[test]
fn a_lost_ack_does_not_end_an_outage_and_an_idle_partition_has_none() {
    let mut run = Script::new(&[]);
    run.header.partitions = 2;
    run.at(100).write(records(0..10), 0).at(300).write(records(10..20), 10).at(600).write(records(20..40), 10);
    run.add(Event::FinalReadEnded { partition: 1, leader: b(1), replicas: vec![b(1)], end: 0 });
    run.at(700).write(records(40..50), 30);
    let audit = run.at(9000).end(&[records(0..10), records(20..50)]).audit();
    assert_eq!(audit.unavailable_ms, Some(500.0));
    assert_eq!(audit.acked_per_s, Some(50.0 * 1e6 / 601e3));
}

#[test]
fn one_moment_has_no_throughput_and_a_trace_takes_no_time() {
    let mut run = Script::new(&[]);
    run.at(50).add(Event::Sent(records(0..1))).at(900).add(Event::Trace(String::new())).at(50).ack(records(0..1), None);
    let audit = run.audit();
    assert_eq!((audit.acked_per_s, audit.latency_ms.p99), (None, Some(0.0)));
}

#[test]
fn the_cost_follows_the_spans_and_not_the_records() {
    let (all, half) = (records(0..1 << 40), records(0..1 << 39));
    let audit = Script::new(&[]).write(all, 0).read(all, 0).end(&[half, half]).audit();
    let Counts { lost, duplicated, vanished, .. } = audit.counts;
    assert_eq!([lost, duplicated, vanished], [Some(1 << 39); 3]);
}
