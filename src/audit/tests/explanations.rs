//! Explanations of histories that the simulator does not write: sparse and late events as Kafka's are,
//! settings from files, and brokers that break the rules.

use insta::assert_snapshot;

use super::{Script, b, nodes, records};
use crate::{
    action::{Action, Elect},
    expect::Anomaly,
    history::{Election, Event, Reader, Span},
    node::{Node, Peer},
};

const UNCLEAN: &str = "unclean.leader.election.enable";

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
fn only_another_replica_outlasts_the_wipe_of_the_only_one() {
    let advice_after = |other_fault: Action, text: &str| {
        let mut run = Script::new(&[("replication.factor", "1")]);
        run.replicas = nodes(&[1]);
        run.isr(&[1], &[])
            .add(Event::Step { number: 1, text: text.into() })
            .add(Event::Action(other_fault))
            .write(records(0..10), 0)
            .step(Action::Wipe(nodes(&[1])))
            .leaderless(&[], &[1]);
        let finding = run.elect(&[1], Election::LastKnown, Some(0)).end(&[]).audit().findings.remove(0);
        serde_json::to_string(&finding.advice).unwrap()
    };
    let advice = |other_fault| advice_after(other_fault, "a step");
    assert_eq!(advice_after(Action::Pause(nodes(&[1])), "pause: isr"), "null");
    assert_eq!(advice(Action::Heal), r#"{"replication.factor":"2"}"#);
    assert_eq!(advice(Action::Kill(nodes(&[2]))), r#"{"replication.factor":"3"}"#);
    assert_eq!(advice(Action::Pause(nodes(&[2, 3]))), r#"{"replication.factor":"2","min.insync.replicas":"2"}"#);
    assert_eq!(advice(Action::Kill(nodes(&[2, 3]))), "null");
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

fn sample(broker: u8, log_end: u64) -> Event {
    Event::Replica { broker: b(broker), partition: 0, log_end, high_watermark: 0 }
}

/// The cause, step and count of each loss.
fn losses(run: &Script) -> Vec<(String, Option<u32>, u64)> {
    let lost = run.audit().findings.into_iter().filter(|finding| finding.kind == Anomaly::Lost);
    lost.map(|finding| (finding.cause, finding.step, finding.count)).collect()
}

fn loss(cause: &str, step: u32, count: u64) -> (String, Option<u32>, u64) {
    (cause.into(), Some(step), count)
}

#[test]
fn a_sample_from_its_reign_stands_in_for_a_winner_that_says_nothing() {
    let sampled_at = |ms| {
        let mut run = Script::new(&[("acks", "1")]);
        run.write(records(0..10), 0).step(Action::Kill(nodes(&[1]))).add(sample(2, 1));
        run.at(100).elect(&[2], Election::Clean, None);
        if ms < 1000 {
            run.at(ms).add(sample(2, 7));
        }
        run.at(900).step(Action::Wipe(nodes(&[2]))).at(1000).leaderless(&[], &[2]).at(ms.max(1000)).add(sample(2, 0));
        losses(run.elect(&[2], Election::LastKnown, Some(0)).end(&[]))
    };
    let both = [loss("unreplicated-tail", 1, 3), loss("wiped-disk", 2, 7)];
    assert_eq!(sampled_at(100), both);
    assert_eq!(sampled_at(500), both);
    assert_eq!(sampled_at(1000), [loss("wiped-disk", 2, 10)]);
}

#[test]
fn a_sample_shows_that_writes_without_offsets_outlasted_an_election() {
    let with_first_winner_at = |log_end| {
        let mut run = Script::new(&[("acks", "0")]);
        run.add(sample(1, 0)).add(Event::Sent(records(0..10))).ack(records(0..10), None).at(50).add(sample(1, 10));
        run.step(Action::Kill(nodes(&[1]))).elect(&[2, 3], Election::Clean, Some(log_end));
        run.step(Action::Wipe(nodes(&[2, 3]))).elect(&[3], Election::Clean, Some(0));
        losses(run.end(&[]))
    };
    assert_eq!(with_first_winner_at(10), [loss("wiped-disk", 2, 10)]);
    assert_eq!(with_first_winner_at(0), [loss("unreplicated-tail", 1, 10)]);
}

#[test]
fn a_leader_falls_by_what_could_have_deposed_it() {
    let link = || vec![(Peer::Node(b(1)), Peer::Node(Node::CONTROLLER))];
    let (kill, preferred) = (Action::Kill(nodes(&[1])), Action::Elect(Elect::Preferred));
    let (cut, reset, pause) = (Action::Cut(link()), Action::Reset(link()), Action::Pause(vec![Node::CONTROLLER]));
    let aside = Action::Cut(vec![(Peer::Node(b(3)), Peer::Clients)]);
    for (steps, isr, blamed) in [
        ([&kill, &preferred], &[2, 3][..], 1),
        ([&preferred, &cut], &[2, 1], 1),
        ([&cut, &reset], &[2, 3], 1),
        ([&reset, &aside], &[2, 3], 1),
        ([&pause, &aside], &[2, 3], 1),
        ([&kill, &pause], &[2, 3], 1),
        ([&cut, &kill], &[2, 3], 2),
    ] {
        let mut run = Script::new(&[("acks", "1")]);
        run.write(records(0..10), 0).step(steps[0].clone()).step(steps[1].clone());
        run.elect(isr, Election::Clean, Some(7)).end(&[records(0..7)]);
        assert_eq!(losses(&run), [loss("unreplicated-tail", blamed, 3)], "{steps:?}");
    }
}

#[test]
fn the_controller_waits_for_a_holder_only_if_no_later_step_makes_it_gamble() {
    let advice = |later: Action| {
        let mut run = Script::new(&[(UNCLEAN, "true"), ("replication.factor", "2"), ("min.insync.replicas", "2")]);
        run.replicas = nodes(&[1, 2]);
        run.isr(&[1, 2], &[]).write(records(0..10), 0).step(Action::Stop(nodes(&[1])));
        run.step(Action::Wipe(nodes(&[2, 3]))).leaderless(&[], &[1]).step(Action::Start(nodes(&[2])));
        run.at(100).elect(&[2], Election::Unclean, None).add(Event::Action(later));
        run.at(500).add(Event::TookLead { broker: b(2), partition: 0, epoch: 2, log_end: 0 });
        run.end(&[]).audit().findings.remove(0).advice.map(|advice| advice.into_keys().collect::<Vec<_>>())
    };
    let set = |value: &str| Action::Set([(UNCLEAN.into(), value.into())].into());
    assert_eq!(advice(set("false")), Some(vec![UNCLEAN.into()]));
    assert_eq!(advice(set("true")), None);
    assert_eq!(advice(Action::Elect(Elect::Unclean)), None);
}
