//! The picture of a run.

use super::{Script, b, nodes, records};
use crate::{
    action::Action,
    audit::timeline::{Sample, State},
    history::{Election, Event, Reader},
};

fn sample(log_end: u64) -> Event {
    Event::Replica { broker: b(1), partition: 0, log_end, high_watermark: 0 }
}

#[test]
fn each_lane_follows_its_broker_from_the_first_step() {
    let mut run = Script::new(&[]);
    run.add(sample(1)).at(100).add(Event::Step { number: 1, text: "wait".into() }).add(sample(2)).steps = 1;
    run.at(200).step(Action::Pause(nodes(&[3]))).isr(&[1, 2], &[]).at(300).step(Action::Kill(nodes(&[1])));
    run.at(400)
        .elect(&[2], Election::Clean, None)
        .at(500)
        .end(&[])
        .at(600)
        .add(Event::Action(Action::Resume(nodes(&[3]))));
    let line = run.audit().timeline;
    assert_eq!((line.from_ms, line.ending_ms, line.to_ms), (100.0, Some(500.0), 600.0));
    let lane =
        |index: usize| line.lanes[index].segments.iter().map(|part| (part.from_ms, part.state)).collect::<Vec<_>>();
    assert_eq!(lane(0), [(100.0, State::Leader), (301.0, State::Down)]);
    assert_eq!(lane(1), [(100.0, State::InSync), (400.0, State::Leader)]);
    assert_eq!(lane(2), [(100.0, State::InSync), (201.0, State::Frozen), (600.0, State::Out)]);
    assert_eq!(line.lanes[0].samples, [Sample(101.0, 2, 0)]);
    let steps: Vec<_> = line.steps.iter().map(|step| (step.ms, step.number, step.acts)).collect();
    assert_eq!(steps, [(100.0, 1, false), (200.0, 2, true), (300.0, 3, true)]);
}

#[test]
fn a_long_run_stays_small_and_keeps_its_extremes() {
    let mut run = Script::new(&[]);
    for turn in 0..3000 {
        run.step(Action::Pause(nodes(&[1]))).step(Action::Resume(nodes(&[1])));
        run.add(sample(if turn == 1234 { 0 } else { 10 + turn }));
    }
    let line = run.end(&[records(0..1)]).audit().timeline;
    let lane = &line.lanes[0];
    assert_eq!((line.steps.len(), lane.segments.len(), lane.samples.len()), (200, 200, 80));
    assert!([0, 3009].iter().all(|&end| lane.samples.iter().any(|sample| sample.1 == end)));
    assert_eq!(lane.segments.last().unwrap().state, State::Leader);
}

fn wait(number: u32) -> Event {
    Event::Step { number, text: "wait".into() }
}

#[test]
fn waits_give_way_only_when_the_steps_are_too_many() {
    let shown = |waits: u32| {
        let mut run = Script::new(&[]);
        run.step(Action::Heal);
        (0..waits).for_each(|number| _ = run.add(wait(number)));
        let steps = run.end(&[]).add(Event::Action(Action::Heal)).audit().timeline.steps;
        (steps.len(), steps.iter().filter(|step| step.acts).count())
    };
    assert_eq!([shown(199), shown(200)], [(200, 1), (1, 1)]);
}

#[test]
fn each_fortieth_of_the_run_keeps_its_lowest_and_highest_sample() {
    let mut run = Script::new(&[]);
    run.at(1000).add(wait(1));
    (1000..=1160).for_each(|ms| _ = run.at(ms).add(sample(ms)));
    let kept: Vec<_> = run.audit().timeline.lanes[0].samples.iter().map(|sample| sample.1).collect();
    assert_eq!(
        (kept.len(), &kept[..4], &kept[76..]),
        (80, &[1000, 1003, 1004, 1007][..], &[1152, 1155, 1156, 1160][..])
    );
}

#[test]
fn the_partition_shown_is_that_of_the_first_finding() {
    let mut run = Script::new(&[]);
    run.header.partitions = 2;
    assert_eq!(run.audit().timeline.partition, 0);
    run.add(Event::Garbled { reader: Reader::Consumer(0), partition: 1, offset: 0, digest: 0 });
    assert_eq!(run.audit().timeline.partition, 1);
}
