//! Which election and which step a loss is blamed on.

use super::{Script, b, nodes, records};
use crate::{
    action::{Action, Elect},
    expect::Anomaly,
    history::{Election, Event, PartitionState},
    node::{Node, Peer},
};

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
fn a_long_log_clears_an_unclean_winner_only_if_it_could_have_copied_the_records() {
    let blamed = |first: Action| {
        let mut run = Script::new(&[]);
        run.isr(&[1], &[]).step(first).write(records(0..10), 0).step(Action::Kill(nodes(&[1])));
        run.leaderless(&[], &[1]).step(Action::Resume(nodes(&[2]))).elect(&[2], Election::Unclean, Some(20));
        losses(
            run.step(Action::Wipe(nodes(&[2])))
                .leaderless(&[], &[2])
                .elect(&[2], Election::LastKnown, Some(0))
                .end(&[]),
        )
    };
    let cut = Action::Cut(vec![(Peer::Node(b(1)), Peer::Node(b(2)))]);
    assert_eq!(blamed(Action::Pause(nodes(&[2]))), [loss("unclean-election", 2, 10)]);
    assert_eq!(blamed(cut), [loss("unclean-election", 2, 10)]);
    assert_eq!(blamed(Action::Heal), [loss("wiped-disk", 4, 10)]);
}

#[test]
fn an_ack_is_late_only_after_the_moment_of_the_election() {
    let acked_at = |ms| {
        let mut run = Script::new(&[("acks", "1")]);
        run.add(Event::Sent(records(0..5))).step(Action::Cut(vec![(Peer::Node(b(1)), Peer::Node(Node::CONTROLLER))]));
        run.at(100).elect(&[2], Election::Clean, None).at(ms);
        run.add(Event::Acked { records: records(0..5), offset: Some(0), broker: Some(b(1)), epoch: Some(0) });
        losses(run.end(&[]))
    };
    assert_eq!(acked_at(100), [loss("unreplicated-tail", 1, 5)]);
    assert_eq!(acked_at(101), [loss("deposed-leader", 1, 5)]);
}

#[test]
fn a_winner_that_was_out_of_sync_may_have_filled_its_log_with_other_records() {
    let mut run = Script::new(&[("acks", "1")]);
    run.step(Action::Pause(nodes(&[1]))).elect(&[2], Election::Clean, Some(0)).write(records(0..10), 0);
    run.step(Action::Kill(nodes(&[2]))).step(Action::Resume(nodes(&[1]))).add(Event::Sent(records(10..14)));
    run.elect(&[1], Election::Eligible, Some(4));
    assert_eq!(losses(run.end(&[records(10..14)])), [loss("unreplicated-tail", 2, 10)]);
}

#[test]
fn what_the_ending_does_is_not_blamed_on_the_last_step() {
    let mut run = Script::new(&[("acks", "1")]);
    run.step(Action::Heal).write(records(0..10), 0).add(Event::Ending).add(Event::Action(Action::Kill(nodes(&[1]))));
    assert_eq!(losses(run.elect(&[2], Election::Clean, Some(0)).end(&[])), [("unreplicated-tail".into(), None, 10)]);
}

#[test]
fn the_state_of_another_partition_explains_nothing() {
    let mut run = Script::new(&[("acks", "1")]);
    run.header.partitions = 2;
    let other = PartitionState { partition: 1, leader: Some(b(1)), isr: nodes(&[1]), ..Default::default() };
    run.add(Event::Partition(other)).write(records(0..10), 0).step(Action::Kill(nodes(&[1])));
    run.elect(&[2], Election::Clean, Some(0)).add(Event::FinalReadBegan { partition: 1 });
    run.add(Event::FinalReadEnded { partition: 1, leader: b(1), replicas: nodes(&[1]), end: 0 });
    let explanation = run.end(&[]).audit().findings.remove(0).explanation;
    assert!(explanation.contains("while the ISR was [b1, b2, b3]"), "{explanation}");
}
