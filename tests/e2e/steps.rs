//! What each step, selector and wait means, and what the ending does, seen in the histories of simulated runs.

use std::{cell::RefCell, rc::Rc};

use chaos::{
    action::Action,
    audit::Audit,
    history::{Entry, Event, ProblemKind, Span},
    plan::{Overrides, Plan, Target},
    run::Run,
};
use tokio_util::sync::CancellationToken;

struct Played {
    audit: Audit,
    history: Vec<Entry>,
}

fn play(plan: &str) -> Played {
    play_with(plan, 1, |_, _| {})
}

fn play_with(plan: &str, seed: u64, mut meddle: impl FnMut(&Event, &CancellationToken) + 'static) -> Played {
    let plan = Plan::parse("test.yaml", plan).unwrap();
    let cell = plan.cells(&[Target::Sim], &Overrides::default()).unwrap().remove(0).unwrap();
    let (history, interrupt) = (Rc::new(RefCell::new(Vec::new())), CancellationToken::new());
    let watch = Box::new({
        let (history, interrupt) = (Rc::clone(&history), interrupt.clone());
        move |entry: &Entry| {
            history.borrow_mut().push(entry.clone());
            meddle(&entry.event, &interrupt);
        }
    });
    let run = Run { cell: &cell, options: &Default::default(), repeat: 1, seed, folder: None, interrupt, watch };
    Played { audit: run.execute().unwrap(), history: history.take() }
}

/// These steps, after a first wait for acks, at a rate that keeps the run cheap.
fn plan(steps: &str) -> String {
    format!("workload: {{rate: 100}}\nsteps: [{{wait: {{acked: 5}}}}, {steps}]")
}

impl Played {
    #[track_caller]
    fn went_whole(self) -> Played {
        assert_eq!(self.audit.problems, []);
        assert_eq!(self.audit.counts.lost, Some(0));
        self
    }

    #[track_caller]
    fn has_problem(self, kind: ProblemKind, words: &str) -> Played {
        let problem = self.audit.problems.first().expect("a problem");
        assert!(problem.kind == kind && problem.message.contains(words), "{problem:?}");
        self
    }

    /// The actions on nodes, with `|` where the ending begins.
    fn actions(&self) -> String {
        let describe = |entry: &Entry| match &entry.event {
            Event::Ending => Some("|".to_owned()),
            Event::Action(action) => Some(serde_json::to_string(action).unwrap().replace(['"', '{', '}'], "")),
            _ => None,
        };
        self.history.iter().filter_map(describe).collect::<Vec<_>>().join(" ")
    }

    fn ms_of(&self, is: impl Fn(&Event) -> bool) -> u64 {
        self.history.iter().find(|entry| is(&entry.event)).expect("such an event").us / 1000
    }

    /// How long this step took.
    fn step_ms(&self, step: u32) -> u64 {
        let from = |step| {
            self.ms_of(|event| {
                matches!(event, Event::Step { number, .. } if *number == step) || *event == Event::Ending
            })
        };
        from(step + 1) - from(step)
    }

    fn sent(&self) -> Vec<Span> {
        self.history
            .iter()
            .filter_map(|entry| if let Event::Sent(span) = entry.event { Some(span) } else { None })
            .collect()
    }
}

#[test]
fn selectors_follow_the_roles_of_the_moment() {
    let steps = "{let: {old: leader}}, {stop: leader}, {start: osr}, {wait: {isr: old}}, \
                 {pause: follower}, {pause: followers}, {resume: isr}";
    let expected = "stop:[b1] start:[b1] pause:[b1] pause:[b3] resume:[b1,b3] |";
    assert_eq!(play(&plan(steps)).went_whole().actions(), expected);
}

#[test]
fn roles_and_waits_can_name_another_partition() {
    let played = play(
        "cluster: {partitions: 3}\nworkload: {rate: 300}\nsteps:
  - kill: leader@2
  - wait: {leader: changed, partition: 2}
  - wait: {acked: 10, partition: 2}
  - wait: {leader: b1, partition: 2}",
    );
    assert_eq!(played.went_whole().actions(), "kill:[b3] | start:[b3]");
}

#[test]
fn all_may_find_nobody_but_a_role_may_not() {
    assert_eq!(play(&plan("{start: all}, {resume: random}")).went_whole().actions(), "|");
    let played = play(&plan("{kill: brokers}, {wait: {leader: none}}, {kill: leader}, {pause: controller}"));
    let played = played.has_problem(ProblemKind::Stuck, "step 4 (kill: leader): its selector matched no node");
    assert_eq!(played.actions(), "kill:[b1,b2,b3] | start:[b1] start:[b2] start:[b3]");
    assert_eq!(played.audit.counts.lost, Some(0), "the ending still gives a final read");
}

#[test]
fn random_follows_the_seed_and_draws_only_nodes_that_suit() {
    let plan = plan("{pause: [b1, controller]}, {pause: random}, {resume: all}");
    let drawn = |seed| play_with(&plan, seed, |_, _| {}).actions().split(' ').nth(1).unwrap().to_owned();
    let draws: Vec<_> = (0..8).map(drawn).collect();
    assert_eq!(draws, (0..8).map(drawn).collect::<Vec<_>>());
    assert_eq!(Vec::from_iter(std::collections::BTreeSet::from_iter(draws)), ["pause:[b2]", "pause:[b3]"]);
}

#[test]
fn stop_resumes_first_and_takes_the_controller_last() {
    let played = play(&plan("{pause: b2}, {stop: all}")).went_whole();
    let ending = "start:[controller] start:[b1] start:[b2] start:[b3]";
    assert_eq!(played.actions(), format!("pause:[b2] resume:[b2] stop:[b1,b2,b3] stop:[controller] | {ending}"));
}

#[test]
fn restart_rolls_in_the_order_written() {
    let played = play(&plan("{restart: [b3, b1]}")).went_whole();
    assert_eq!(played.actions(), "stop:[b3] start:[b3] stop:[b1] start:[b1] |");
}

#[test]
fn disk_faults_on_all_spare_the_controller() {
    assert!(play(&plan("{wipe: all}")).actions().starts_with("wipe:[b1,b2,b3] |"));
}

#[test]
fn start_outwaits_the_old_session_unless_the_controller_is_out_of_reach() {
    assert!(play(&plan("{kill: b2}, {start: b2}")).went_whole().step_ms(3) >= 400);
    assert!(play(&plan("{kill: b2}, {isolate: b2}, {start: b2}")).went_whole().step_ms(4) < 50);
    assert!(play(&plan("{kill: [b2, controller]}, {start: b2}")).went_whole().step_ms(3) < 50);
}

#[test]
fn a_registration_from_a_killed_process_does_not_pass_for_its_successor() {
    let steps = "{stop: b2}, {pause: controller}, {start: b2}, {sleep: 50ms}, {kill: b2}, {start: b2}, \
                 {resume: controller}, {wait: {isr: full}}, {kill: b1}, {wait: {leader: b2}}, {wait: {acked: 5}}";
    play(&plan(steps)).went_whole();
}

#[test]
fn a_dead_member_does_not_make_an_isr_full() {
    let played = play(&plan("{kill: b3}, {wait: {isr: full, timeout: 100ms}}"));
    played.has_problem(ProblemKind::Stuck, "had leader b1 and ISR [b1, b2, b3]");
}

#[test]
fn leader_changed_compares_with_the_last_fault_and_not_with_a_repair() {
    play(&plan("{stop: b1}, {start: b1}, heal, {wait: {leader: changed, timeout: 10ms}}")).went_whole();
    let played = play(&plan("{stop: b1}, {pause: b3}, {wait: {leader: changed}}"));
    played.has_problem(ProblemKind::Stuck, "did not hold within 10s");
}

#[test]
fn only_a_required_wait_for_records_is_an_outage() {
    let dead = |wait: &str| play(&plan(&format!("{{kill: brokers}}, {{wait: {wait}}}")));
    dead("{acked: 50}").has_problem(ProblemKind::Outage, "of 50 records");
    dead("{consumed: 50}").has_problem(ProblemKind::Outage, "of 50 records");
    assert_eq!(dead("{acked: 50, optional: true}").went_whole().step_ms(3), 1000);
    assert!((490..=500).contains(&dead("{sent: 50}").went_whole().step_ms(3)), "sending is open-loop");
}

#[test]
fn slow_timers_delays_and_long_counts_do_not_expire_a_healthy_run() {
    let lag = "settings: {replica.lag.time.max.ms: 30000}\n".to_owned();
    assert!(play(&(lag + &plan("{cut: {from: b1, to: b3}}, {wait: {isr: 2}}"))).went_whole().step_ms(3) > 30_000);
    assert!(play("workload: {rate: 10}\nsteps: [{wait: {acked: 150}}]").went_whole().step_ms(1) > 14_000);
    play(&plan("{delay: {from: clients, to: brokers, by: 400ms}}, {wait: {consumed: 200}}")).went_whole();
}

#[test]
fn heal_releases_what_a_delay_was_holding() {
    let steps = "{delay: {from: clients, to: leader, by: 1h}}, {sleep: 200ms}, heal, {wait: {consumed: 50}}";
    let played = play(&("settings: {acks: 0}\n".to_owned() + &plan(steps))).went_whole();
    assert!(played.ms_of(|event| *event == Event::End) < 2000);
}

#[test]
fn a_second_blow_at_a_role_that_has_not_moved_is_no_pass() {
    for steps in ["{kill: leader}, {kill: leader}", "{pause: follower}, {pause: follower}"] {
        play(&plan(steps)).has_problem(ProblemKind::Stuck, "it would do nothing");
    }
    play(&plan("{kill: follower}, {kill: followers}, {kill: b2}")).went_whole();
}

#[test]
fn a_second_corrupt_does_not_flip_the_bit_back() {
    let played = play(&plan("{corrupt: b1}, {power_loss: b1}, {corrupt: brokers}"));
    assert!(played.actions().starts_with("corrupt:[b1] power_loss:[b1] corrupt:[b2,b3] |"));
}

#[test]
fn a_workload_that_has_run_out_is_no_outage() {
    let steps = "[{wait: {acked: 200}}, {kill: brokers}, {wait: {acked: 200}}]";
    play(&format!("workload: {{records: 300}}\nsteps: {steps}")).has_problem(ProblemKind::Stuck, "workload.records");
    play(&format!("workload: {{records: 200}}\nsteps: {steps}")).has_problem(ProblemKind::Stuck, "leaves only 0");
    let lossy = "[{cut: {from: b1, to: followers}}, {wait: {acked: 50}}, {kill: b1}, heal, {start: b1}, \
                 {wait: {consumed: 100}}]";
    play(&format!("settings: {{acks: 1}}\nworkload: {{records: 120}}\nsteps: {lossy}"))
        .has_problem(ProblemKind::Stuck, "leaves no more to send");
    let one_offline = "cluster: {partitions: 2}\nsettings: {replication.factor: 1}\nworkload: {records: 300}\n\
                       steps: [{wait: {acked: 50}}, {kill: b2}, {wait: {acked: 200}}]";
    play(one_offline).has_problem(ProblemKind::Outage, "partition 1 had no leader");
}

#[test]
fn a_few_records_go_out_as_one_span_and_every_count_sees_them() {
    let steps = "[{wait: {consumed: 3}}, {wait: {acked: 3}}, {wait: {sent: 3}}]";
    let played = play(&format!("workload: {{producers: 1, records: 3}}\nsteps: {steps}")).went_whole();
    assert_eq!(played.sent(), [Span { producer: 0, partition: 0, first: 0, count: 3 }]);
}

#[test]
fn a_high_rate_makes_one_span_a_millisecond_and_reaches_every_partition() {
    let played = play("cluster: {partitions: 12}\nworkload: {rate: 50000}\nsteps: [{sleep: 48ms}]").went_whole();
    let sent = played.sent();
    assert!(sent.len() <= 49 && sent[1..].iter().all(|span| span.count == 50), "{sent:?}");
    let lanes: std::collections::BTreeSet<_> = sent.iter().map(|span| (span.producer, span.partition)).collect();
    assert_eq!(lanes.len(), 24);
}

#[test]
fn the_highest_rate_keeps_its_window_small_and_the_clock_moving() {
    for acks in ["0", "all"] {
        let played = play(&format!("workload: {{rate: max}}\nsettings: {{acks: {acks}}}\nsteps: [{{sleep: 20ms}}]"))
            .went_whole();
        let (mut unsettled, mut most) = (0, 0);
        for entry in &played.history {
            match entry.event {
                Event::Sent(records) => unsettled += records.count,
                Event::Acked { records, .. } => unsettled -= records.count,
                _ => {}
            }
            most = most.max(unsettled);
        }
        assert!(played.audit.counts.acked > most && most * 100 <= 12 * 16384, "{most} of {:?}", played.audit.counts);
    }
}

#[test]
fn no_fault_that_explains_a_fencing_makes_a_run_sick() {
    let faults = [
        ("{pause: b1}", "{resume: b1}"),
        ("{pause: controller}", "{resume: controller}"),
        ("{kill: controller}", "{start: controller}"),
        ("{cut: {from: b1, to: controller, one_way: true}}", "heal"),
        ("{cut: {from: controller, to: brokers, one_way: true}}", "{reset: {from: controller, to: brokers}}, heal"),
        ("{delay: {from: b1, to: controller, by: 600ms}}", "heal"),
    ];
    for (fault, repair) in faults {
        for ms in [390, 450, 499, 510, 1100] {
            let steps = format!("{fault}, {{sleep: {ms}ms}}, {repair}, {{sleep: 2500ms}}");
            play(&plan(&steps).replace("rate: 100", "rate: 10")).went_whole();
        }
    }
}

#[test]
fn the_ending_heals_resumes_and_starts_in_order() {
    let played = play(&plan("{kill: [b3, controller, b1]}, {pause: b2}, {isolate: b2}")).went_whole();
    assert!(played.actions().ends_with("| heal resume:[b2] start:[controller] start:[b1] start:[b3]"));
    let ending = played.history.iter().skip_while(|entry| entry.event != Event::Ending);
    assert!(ending.clone().all(|entry| !matches!(entry.event, Event::Sent(_))));
    assert!(
        ending
            .clone()
            .any(|entry| matches!(&entry.event, Event::FinalReadEnded { replicas, .. } if replicas.len() == 3))
    );
}

#[test]
fn unanswered_writes_that_are_still_on_their_way_are_not_lost() {
    for hindrance in ["{delay: {from: clients, to: b1, by: 300ms}}", "{cut: {from: clients, to: b1, one_way: true}}"] {
        play(&("settings: {acks: 0}\n".to_owned() + &plan(&format!("{hindrance}, {{wait: {{sent: 10}}}}"))))
            .went_whole();
    }
}

#[test]
fn an_interrupt_ends_the_run_at_once_and_without_a_final_read() {
    let played = play_with(&plan("{pause: b1}, {sleep: 1h}"), 1, |event, interrupt| {
        if matches!(event, Event::Action(Action::Pause(_))) {
            interrupt.cancel();
        }
    });
    let played = played.has_problem(ProblemKind::Sick, "interrupted");
    assert_eq!(played.audit.counts.lost, None);
    assert!(played.ms_of(|event| *event == Event::End) < 1000);
}

#[test]
fn a_panic_is_never_a_pass() {
    let moments: [fn(&Event) -> bool; 3] =
        [|event| matches!(event, Event::Acked { .. }), |event| *event == Event::Ending, |event| *event == Event::End];
    for moment in moments {
        let mut armed = true;
        let played = play_with(&plan("{sleep: 10ms}"), 1, move |event, _| {
            assert!(!(moment(event) && std::mem::take(&mut armed)), "planted");
        });
        let problems = played.audit.problems;
        assert!(
            problems.iter().any(|it| it.kind == ProblemKind::Sick && it.message.contains("planted")),
            "{problems:?}"
        );
    }
}
