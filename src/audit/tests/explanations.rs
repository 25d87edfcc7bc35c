//! Explanations of histories that the simulator does not write: sparse and late events as Kafka's are,
//! settings from files, and brokers that break the rules.

use insta::assert_snapshot;

use super::{Script, UNCLEAN, b, nodes, records};
use crate::{
    action::{Action, Elect},
    history::{Election, Event, PartitionState, Reader, Span},
    node::Peer,
};

fn told(run: &Script) -> String {
    let findings = run.audit().findings.into_iter();
    findings.map(|finding| format!("[{}] {}", finding.cause, finding.explanation)).collect::<Vec<_>>().join("\n")
}

/// b1 takes ten records alone and dies. The last ack before the ISR shrinks is in fact after it.
fn lone_leader_dies(settings: &[(&str, &str)]) -> Script {
    let mut run = Script::new(settings);
    run.write(records(0..10), 0).step(Action::Pause(nodes(&[2, 3]))).isr(&[1, 3], &[]);
    run.write(records(10..15), 10).isr(&[1], &[]).write(records(15..20), 15);
    run.step(Action::Kill(nodes(&[1]))).leaderless(&[], &[1]).step(Action::Resume(nodes(&[2, 3])));
    run
}

fn b2_takes_over(run: &mut Script) -> String {
    run.at(2000).elect(&[2], Election::Unclean, None).write(records(20..30), 10);
    told(run.end(&[records(0..10), records(20..30)]))
}

#[test]
fn late_and_missing_events_still_lead_to_the_election_and_the_line_to_change() {
    let mut run = lone_leader_dies(&[(UNCLEAN, "true")]);
    run.header.settings["min.insync.replicas"].from = "server.properties:7".into();
    assert_snapshot!(b2_takes_over(run.read(records(0..12), 0)));
}

#[test]
fn no_setting_undoes_a_step() {
    let set = |key: &str, value: &str| Action::Set([(key.into(), value.into())].into());
    let mut run = lone_leader_dies(&[("acks", "1")]);
    let forced = b2_takes_over(run.step(Action::Elect(Elect::Unclean)));
    let mut run = lone_leader_dies(&[]);
    let allowed = b2_takes_over(run.step(set("min.insync.replicas", "1")).step(set(UNCLEAN, "true")));
    assert_snapshot!([forced, allowed].join("\n"));
}

#[test]
fn syncing_helps_against_a_power_loss_and_not_against_a_wipe() {
    let all_fail = |fault: fn(_) -> Action| {
        let mut run = Script::new(&[("acks", "1")]);
        run.write(records(0..10), 0).step(fault(nodes(&[1, 2, 3]))).elect(&[2, 3], Election::Clean, None);
        run.leaderless(&[], &[2]).step(Action::Start(nodes(&[1, 2, 3]))).elect(&[2], Election::LastKnown, Some(0));
        told(run.end(&[]))
    };
    assert_snapshot!([Action::PowerLoss, Action::Wipe].map(all_fail).join("\n"));
}

#[test]
fn a_loss_that_the_events_do_not_explain_gets_no_advice() {
    let mut run = Script::new(&[]);
    run.write(records(0..10), 0).end(&[records(0..4), records(5..10)]);
    let without_a_fault = told(&run);
    assert!(run.audit().findings.iter().all(|finding| finding.advice.is_none()));

    let mut run = Script::new(&[]);
    run.write(records(0..10), 0).step(Action::Kill(nodes(&[1]))).elect(&[2, 3], Election::Clean, Some(9));
    assert_snapshot!([without_a_fault, told(run.end(&[records(0..9)]))].join("\n"));
}

#[test]
fn a_write_to_a_socket_may_never_have_been_appended() {
    let mut run = Script::new(&[("acks", "0")]);
    run.add(Event::Sent(records(0..10))).step(Action::Cut(vec![(Peer::Clients, Peer::Node(b(1)))]));
    assert_snapshot!(told(run.ack(records(0..10), None).end(&[records(0..4)])));
}

#[test]
fn a_leader_that_was_shutting_down_is_known_by_its_acks() {
    let mut run = Script::new(&[("acks", "1")]);
    run.write(records(0..10), 0).step(Action::Stop(nodes(&[1, 2, 3]))).elect(&[2], Election::Clean, None);
    run.write(records(10..20), 7).leaderless(&[], &[2]).step(Action::Start(nodes(&[2])));
    run.at(2000).elect(&[2], Election::Eligible, Some(17));
    assert_snapshot!(told(run.end(&[records(0..7), records(10..20)])));
}

#[test]
fn retries_duplicate_and_reorder() {
    let mut run = Script::new(&[("acks", "1"), ("enable.idempotence", "false")]);
    run.step(Action::Reset(vec![(Peer::Clients, Peer::Node(b(1)))])).write(records(5..8), 3).write(records(0..5), 6);
    assert_snapshot!(told(run.end(&[records(5..8), records(5..8), records(0..5)])));
}

#[test]
fn phantoms_skips_and_divergence_say_who_saw_what() {
    let mut run = Script::new(&[("log.truncation", "high-watermark")]);
    run.write(records(0..6), 0)
        .add(Event::Sent(records(6..7)))
        .add(Event::Failed { records: records(6..7), error: String::new() });
    run.read(records(0..2), 0).read(records(3..8), 3);
    run.add(Event::Garbled { reader: Reader::Consumer(0), partition: 0, offset: 2, digest: 1 });
    run.step(Action::Kill(nodes(&[1]))).elect(&[2], Election::Clean, Some(6));
    assert_snapshot!(told(run.end_with(&[(2, &[records(0..8)]), (1, &[records(0..6), records(0..2)])])));
}

/// At each turn the leader takes nine records and dies with two of them.
fn storm(turns: u64) -> Script {
    let (mut run, mut log) = (Script::new(&[("acks", "1")]), Vec::<Span>::new());
    for turn in 0..turns {
        let (leader, next) = (1 + turn as u8 % 2, 2 - turn as u8 % 2);
        run.write(records(turn * 9..turn * 9 + 9), turn * 7).step(Action::Kill(nodes(&[leader])));
        run.elect(&[next], Election::Clean, Some(turn * 7 + 7)).step(Action::Start(nodes(&[leader])));
        run.isr(&[next, leader], &[]);
        log.push(records(turn * 9..turn * 9 + 7));
    }
    run.end(&log);
    run
}

#[test]
fn a_storm_of_like_losses_is_one_finding_of_bounded_size() {
    assert_eq!([3, 4].map(|turns| storm(turns).audit().findings.len()), [3, 1]);
    assert_eq!([16, 17].map(|turns| storm(turns).audit().findings[0].records.len()), [16, 1]);
    let run = storm(40);
    let [finding] = &run.audit().findings[..] else { panic!("{}", told(&run)) };
    assert_eq!(
        (finding.count, &finding.offsets[..], &finding.records[..]),
        (80, &[(7, 281)][..], &[records(7..360)][..])
    );
    assert_eq!((finding.acked_ms, finding.acked_by.len()), (Some((6.0, 357.0)), 16));
    assert_snapshot!(finding.explanation);
}

#[test]
fn the_step_that_kept_the_winner_behind_is_the_one_on_its_link() {
    let link = |to| vec![(Peer::Node(b(1)), Peer::Node(b(to)))];
    let behind = |fault: fn(_) -> Action| {
        let mut run = Script::new(&[("acks", "1")]);
        run.step(fault(link(2))).step(fault(link(3))).write(records(0..10), 0).step(Action::Kill(nodes(&[1])));
        told(run.elect(&[2], Election::Clean, Some(0)).end(&[]))
    };
    assert_snapshot!([behind(Action::Cut), behind(|flows| Action::Delay { flows, by_us: 5000 })].join("\n"));
}

#[test]
fn nothing_is_said_of_the_log_of_a_winner_that_came_and_went_unseen() {
    let mut run = Script::new(&[("acks", "1")]);
    run.write(records(0..10), 0).add(Event::Sent(records(10..20))).add(Event::Ending);
    run.add(Event::Action(Action::Stop(nodes(&[1, 2])))).elect(&[2, 3], Election::Clean, None);
    assert_snapshot!(told(run.elect(&[3], Election::Clean, Some(10)).end(&[records(10..20)])));
}

#[test]
fn a_consumer_skips_what_replaced_the_records_that_it_read() {
    let mut run = Script::new(&[("acks", "1")]);
    run.add(Event::Sent(records(0..5))).read(records(0..5), 0).step(Action::Kill(nodes(&[1])));
    run.at(1000).elect(&[2], Election::Clean, Some(0)).write(records(5..15), 0).read(records(10..15), 5);
    assert_snapshot!(told(run.end(&[records(5..15)])));
}

#[test]
fn a_second_copy_is_laid_to_a_retry_only_after_a_fault_and_without_idempotence() {
    let twice = |idempotence, step| {
        let mut run = Script::new(&[("enable.idempotence", idempotence)]);
        told(run.step(step).write(records(0..5), 0).end(&[records(0..5), records(3..5)]))
    };
    assert_snapshot!([twice("true", Action::Kill(nodes(&[3]))), twice("false", Action::Heal)].join("\n"));
}

#[test]
fn changed_bytes_point_to_the_damage_of_their_broker() {
    let mut run = Script::new(&[]);
    run.step(Action::Corrupt(nodes(&[1]))).add(Event::FinalReadBegan { partition: 0 });
    run.add(Event::Garbled { reader: Reader::Replica(b(1)), partition: 0, offset: 0, digest: 1 });
    assert_snapshot!(told(run.add(Event::FinalReadEnded { partition: 0, leader: b(1), replicas: vec![b(1)], end: 1 })));
}

#[test]
fn a_program_of_the_users_may_ignore_the_acks_that_it_is_offered() {
    let mut run = Script::new(&[("acks", "0")]);
    run.header.external_producer = true;
    let told = told(run.ack(records(0..10), Some(0)).end(&[]));
    assert!(told.contains(". b1 acked them in epoch 0,"), "{told}");
}

#[test]
fn what_happens_to_another_partition_changes_nothing() {
    let told_beside = |noise: &[Event]| {
        let mut run = Script::new(&[("acks", "1"), ("log.truncation", "high-watermark")]);
        run.header.partitions = 2;
        run.add(Event::FinalReadEnded { partition: 1, leader: b(1), replicas: vec![b(1)], end: 0 });
        run.write(records(0..10), 0).step(Action::Kill(nodes(&[1])));
        noise.iter().for_each(|event| _ = run.add(event.clone()));
        run.elect(&[2], Election::Clean, Some(7));
        noise.iter().for_each(|event| _ = run.add(event.clone()));
        told(run.end(&[records(0..7)]))
    };
    let noise = [
        Event::Partition(PartitionState { partition: 1, leader: Some(b(3)), epoch: 1, ..Default::default() }),
        Event::TookLead { broker: b(3), partition: 1, epoch: 1, log_end: 0 },
        Event::TookLead { broker: b(2), partition: 1, epoch: 1, log_end: 0 },
        Event::Truncated { broker: b(2), partition: 1, to: 0 },
    ];
    assert_eq!(told_beside(&noise), told_beside(&[]));
    assert!(told_beside(&[]).contains("b2, whose log ended at 7,"));
}

#[test]
fn damage_outweighs_an_earlier_truncation() {
    let mut run = Script::new(&[("log.truncation", "high-watermark")]);
    run.write(records(0..10), 0).add(Event::Truncated { broker: b(2), partition: 0, to: 5 });
    run.step(Action::PowerLoss(nodes(&[1, 2, 3]))).elect(&[2], Election::LastKnown, Some(0));
    assert!(told(run.end(&[])).contains("b2, whose log ended at 0,"), "{}", told(&run));
}

#[test]
fn idempotence_ends_where_a_producer_gives_up_on_a_send() {
    let cause = |given_up: Span, own_program| {
        let mut run = Script::new(&[]);
        run.header.external_producer = own_program;
        run.add(Event::Sent(given_up)).add(Event::Unknown { records: given_up, error: "timed out".into() });
        run.write(records(2..5), 0).end(&[records(2..5), records(3..5)]).audit().findings.remove(0).cause
    };
    assert_eq!(cause(records(0..2), false), "retry");
    assert_eq!([cause(records(5..7), false), cause(records(0..2), true)], ["unexplained"; 2]);
}
