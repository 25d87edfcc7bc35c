//! The conditions under which a change of settings is offered.

use super::{Script, UNCLEAN, b, nodes, records};
use crate::{
    action::{Action, Elect},
    history::{Election, Event},
};

fn advice(run: &Script) -> String {
    serde_json::to_string(&run.audit().findings[0].advice).unwrap()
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
    assert_eq!(advice_after(Action::Heal, "let: {rest: followers}"), "null");
    assert_eq!(advice_after(Action::Heal, "let: {disrupted: b2}"), r#"{"replication.factor":"2"}"#);
    assert_eq!(advice(Action::Heal), r#"{"replication.factor":"2"}"#);
    assert_eq!(advice(Action::Kill(nodes(&[2]))), r#"{"replication.factor":"3"}"#);
    assert_eq!(advice(Action::Pause(nodes(&[2, 3]))), r#"{"replication.factor":"2","min.insync.replicas":"2"}"#);
    assert_eq!(advice(Action::Kill(nodes(&[2, 3]))), "null");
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

#[test]
fn a_step_that_set_the_value_before_the_writes_leaves_one_change_fewer() {
    let set_at = |ms| {
        let mut run = Script::new(&[("acks", "1"), (UNCLEAN, "true")]);
        run.step(Action::Pause(nodes(&[2, 3]))).isr(&[1], &[]).add(Event::Sent(records(0..10)));
        run.at(ms).add(Event::Action(Action::Set([("min.insync.replicas".into(), "2".into())].into())));
        run.at(100).ack(records(0..10), Some(0)).step(Action::Kill(nodes(&[1])));
        advice(run.elect(&[2], Election::Unclean, Some(0)).end(&[]))
    };
    assert_eq!(set_at(50), r#"{"acks":"all"}"#);
    assert_eq!(set_at(100), r#"{"unclean.leader.election.enable":"false"}"#);
}

#[test]
fn refusing_takes_one_replica_more_than_could_copy_the_writes() {
    let written_with = |isr| {
        let mut run = Script::new(&[("acks", "1")]);
        run.isr(isr, &[]).write(records(0..10), 0).isr(&[1], &[]).step(Action::Kill(nodes(&[1])));
        advice(
            run.leaderless(&[], &[1])
                .step(Action::Elect(Elect::Unclean))
                .elect(&[2], Election::Unclean, Some(0))
                .end(&[]),
        )
    };
    assert_eq!(written_with(&[1, 3]), r#"{"acks":"all","min.insync.replicas":"3"}"#);
    // The winner would have held these up until it left the ISR.
    assert_eq!(written_with(&[1, 2, 3]), r#"{"acks":"all","min.insync.replicas":"2"}"#);
}

#[test]
fn a_setting_that_was_only_offered_to_a_program_is_the_first_suspect() {
    let mut run = Script::new(&[]);
    run.header.settings["acks"].offered = true;
    run.write(records(0..10), 0).step(Action::Kill(nodes(&[1]))).elect(&[2, 3], Election::Clean, Some(8));
    let finding = run.end(&[records(0..8)]).audit().findings.remove(0);
    let doubt =
        "Check that your program uses `acks: all`: with that, they would not have been acked until b2 had them.";
    assert!(finding.explanation.ends_with(doubt) && finding.advice.is_none(), "{finding:?}");
}
