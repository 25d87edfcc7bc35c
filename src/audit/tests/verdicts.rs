//! What makes a run pass, fail or stay undecided.

use crate::{
    audit::{
        Counts, Figures, Judgement,
        Verdict::{self, Fail, Inconclusive, Pass},
        verdict,
    },
    expect::{Anomaly, Bound, Measure},
    history::{
        Problem,
        ProblemKind::{self, Invariant, Outage, Sick, Stuck},
    },
};

const LOST: Measure = Measure::Anomaly(Anomaly::Lost);
const MISPLACED: Measure = Measure::Anomaly(Anomaly::Misplaced);

/// A run with 100 acked, 2 failed, 40 ms unavailable, a p99 of 7.5 ms, and `misplaced` not measured.
fn run(lost: impl Into<Option<u64>>, problems: &[ProblemKind]) -> (Counts, Vec<Problem>) {
    let problems = problems.iter().map(|&kind| Problem { kind, message: format!("{kind:?}") });
    (Counts { acked: 100, failed: 2, lost: lost.into(), phantom: Some(0), ..Counts::default() }, problems.collect())
}

fn judge(expect: &[(Measure, Bound)], runs: &[(Counts, Vec<Problem>)]) -> Vec<Judgement> {
    let figures = runs.iter().map(|(counts, problems)| Figures {
        counts,
        unavailable_ms: Some(40.0),
        p99_ms: Some(7.5),
        problems,
        repeats: runs.len() as u32,
    });
    verdict(&expect.iter().copied().collect(), &figures.collect::<Vec<_>>())
}

fn verdicts(expect: &[(Measure, Bound)], runs: &[(Counts, Vec<Problem>)]) -> Vec<Verdict> {
    judge(expect, runs).iter().map(|judgement| judgement.verdict).collect()
}

fn reasons(expect: &[(Measure, Bound)], runs: &[(Counts, Vec<Problem>)]) -> Vec<String> {
    judge(expect, runs).remove(0).reasons
}

#[test]
fn an_anomaly_fails_unless_it_is_permitted() {
    let runs = [run(0, &[]), run(1, &[])];
    assert_eq!(verdicts(&[], &runs), [Pass, Fail]);
    assert_eq!(verdicts(&[(LOST, Bound::Any), (MISPLACED, Bound::Any)], &runs), [Pass, Pass]);
    assert_eq!(reasons(&[], &[run(1200, &[])]), ["lost is 1,200, and must be 0"]);
    assert_eq!(reasons(&[], &runs), [""; 0]);
}

#[test]
fn each_bound_holds_up_to_its_edge() {
    for (measure, value) in [
        (LOST, 5.0),
        (Measure::Acked, 100.0),
        (Measure::Failed, 2.0),
        (Measure::Unavailable, 40.0),
        (Measure::P99, 7.5),
    ] {
        let at = |bound: fn(f64) -> Bound| {
            let other = (LOST, Bound::Any);
            [value - 1.0, value, value + 1.0]
                .map(|limit| verdicts(&[other, (measure, bound(limit))], &[run(5, &[])])[0])
        };
        assert_eq!(at(Bound::Exactly), [Fail, Pass, Fail], "{measure}");
        assert_eq!(at(Bound::Above), [Pass, Fail, Fail], "{measure}");
        assert_eq!(at(Bound::AtLeast), [Pass, Pass, Fail], "{measure}");
        assert_eq!(at(Bound::Below), [Fail, Fail, Pass], "{measure}");
        assert_eq!(at(Bound::AtMost), [Fail, Pass, Pass], "{measure}");
    }
    assert_eq!(
        reasons(&[(Measure::P99, Bound::Below(5.0))], &[run(0, &[])]),
        ["p99 is 7.5 ms, and must be below 5 ms"]
    );
}

#[test]
fn a_lower_bound_on_an_anomaly_needs_one_conclusive_repeat() {
    let some = [(LOST, Bound::Above(0.0))];
    assert_eq!(verdicts(&some, &[run(0, &[]), run(3, &[])]), [Pass, Pass]);
    assert_eq!(verdicts(&some, &[run(0, &[]), run(3, &[Outage])]), [Pass, Fail]);
    assert_eq!(verdicts(&some, &[run(0, &[]), run(0, &[]), run(0, &[Stuck])]), [Fail, Fail, Inconclusive]);
    assert_eq!(verdicts(&some, &[run(0, &[]), run(3, &[Stuck])]), [Inconclusive, Inconclusive]);
    assert_eq!(verdicts(&[(LOST, Bound::Exactly(3.0))], &[run(2, &[]), run(3, &[]), run(4, &[])]), [Pass, Pass, Fail]);
    assert_eq!(reasons(&some, &[run(0, &[])]), ["lost is 0, and must be above 0"]);
    assert_eq!(
        reasons(&some, &[run(0, &[]), run(0, &[])]),
        ["lost must be above 0 in one of the 2 repeats, and never was"]
    );
}

#[test]
fn any_other_lower_bound_holds_in_every_repeat() {
    let few = (Counts { acked: 10, ..run(0, &[]).0 }, vec![]);
    assert_eq!(verdicts(&[(Measure::Acked, Bound::AtLeast(50.0))], &[few, run(0, &[])]), [Fail, Pass]);
}

#[test]
fn a_count_that_was_not_measured_meets_no_bound() {
    for bound in [Bound::Exactly(0.0), Bound::Exactly(2.0), Bound::AtMost(9.0), Bound::AtLeast(0.0), Bound::Above(0.0)]
    {
        assert_eq!(verdicts(&[(MISPLACED, bound)], &[run(0, &[]), run(0, &[Stuck])]), [Fail, Inconclusive], "{bound}");
    }
    assert_eq!(
        reasons(&[(MISPLACED, Bound::Exactly(2.0))], &[run(0, &[])]),
        ["misplaced was not measured, and must be 2"]
    );
    let measured = (Counts { misplaced: Some(2), ..run(0, &[]).0 }, vec![]);
    let runs = [run(0, &[]), measured];
    assert_eq!(verdicts(&[(MISPLACED, Bound::Exactly(2.0))], &runs), [Fail, Pass]);
    assert_eq!(verdicts(&[(MISPLACED, Bound::Above(0.0))], &runs), [Fail, Pass]);
}

#[test]
fn sickness_outranks_an_outage_which_outranks_being_stuck() {
    let runs = [
        run(None, &[Stuck, Outage]),
        run(9, &[Outage, Sick]),
        run(9, &[Invariant]),
        run(9, &[Stuck]),
        run(0, &[Stuck]),
    ];
    assert_eq!(verdicts(&[], &runs), [Fail, Inconclusive, Inconclusive, Fail, Inconclusive]);
    assert_eq!(reasons(&[], &runs), ["Outage", "Stuck"]);
    assert_eq!(reasons(&[], &runs[1..]), ["Sick", "Outage", "lost is 9, and must be 0"]);
    assert_eq!(reasons(&[], &runs[2..])[0], "a bug in chaos, not in your settings: Invariant");
}

#[test]
fn figures_without_an_ack_or_a_final_read_never_pass() {
    let silent = |problems| (Counts { acked: 0, ..run(0, &[]).0 }, run(0, problems).1);
    assert_eq!(verdicts(&[], &[silent(&[]), silent(&[Outage]), run(None, &[])]), [Inconclusive; 3]);
}

#[test]
fn a_missing_repeat_may_be_the_one_that_meets_a_lower_bound() {
    let one_of_two = |bound, lost| {
        let (counts, _) = run(lost, &[]);
        let figures = Figures { counts: &counts, unavailable_ms: None, p99_ms: None, problems: &[], repeats: 2 };
        verdict(&[(LOST, bound)].into_iter().collect(), &[figures])[0].verdict
    };
    assert_eq!([0, 1, 2].map(|lost| one_of_two(Bound::Exactly(1.0), lost)), [Inconclusive, Pass, Fail]);
}

#[test]
fn a_kind_follows_from_another_only_where_that_is_seen() {
    let follows = |lost, kind| run(lost, &[]).0.follows_from_another(kind);
    assert!(follows(1, Anomaly::Vanished) && !follows(0, Anomaly::Vanished) && !follows(1, Anomaly::Phantom));
}
