//! Each bad plan beside the message that it gets. Review a change with `cargo insta review`.

use std::fmt::Write;

use proptest::prelude::*;

use super::*;

fn transcript(plans: impl IntoIterator<Item = String>) -> String {
    plans.into_iter().fold(String::new(), |mut all, text| {
        let error = Plan::parse("bad.yaml", &text).expect_err(&text);
        writeln!(all, "{}\n=> {error}\n", text.trim_end()).unwrap();
        all
    })
}

#[test]
fn bad_steps() {
    let steps = [
        "kil: leader",
        "power-loss: b1",
        "explode: b1",
        "kill:leader",
        "kill leader",
        "kill",
        "heal: b1",
        "[kill, b1]",
        "wait: {acked: 1}\n    timeout: 5s",
        "kill: b4",
        "kill: b10",
        "kill: laeder",
        "kill: b1, b2",
        "kill: []",
        "kill: {b1: 1}",
        "kill: leader@1",
        "kill: b1@0",
        "kill: clients",
        "isolate: all",
        "wipe: [b1, controller]",
        "let: {boss: controller}\n  - corrupt: boss",
        "kill: old\n  - let: {old: leader}",
        "let: {leader: b1}",
        "let: {b7: b1}",
        "let: {two words: b1}",
        "cut: {from: b1}",
        "cut: {from: b1, to: b1}",
        "cut: {from: leader, to: leader}",
        "cut: {from: b1, to: b2, oneway: true}",
        "reset: {from: clients, to: controller}",
        "delay: {from: b1, to: b2}",
        "sleep: 200",
        "sleep: 2days",
        "elect: prefered",
        "set: {acks: 1}",
        "set: {}",
        "repeat: {times: 0, steps: [heal]}",
        "repeat: {times: 2, steps: [heal, {stop: b5}]}",
        "wait: 200",
        "wait: {timeout: 1s}",
        "wait: {acked: 1, isr: full}",
        "wait: {acked: -1}",
        "wait: {isr: 4}",
        "wait: {isr: ful}",
        "wait: {leader: controller}",
        "wait: {leader: any, partition: 1}",
    ];
    insta::assert_snapshot!(transcript(steps.map(|step| format!("steps:\n  - {step}\n"))));
}

#[test]
fn bad_plans() {
    let whole = [
        "",
        "steps: []",
        "steps: {kill: b1}",
        "acks=all\nssl.key.password=hunter2",
        "steps:\n\t- heal",
        "steps: [heal]\nsteps: [heal]",
        "steps: [heal]\n---\nsteps: [heal]",
        "steps: [heal",
        "workload: {consumers: 0}\nsteps: [{wait: {consumed: 1}}]",
        "workload: {records: 3}\nsteps: [{wait: {acked: 4}}]",
    ];
    let lines = [
        "setings: {}",
        "name: ''",
        "\"\\e[31m\": 1",
        "cluster: {brokers: 10}",
        "cluster: {partitions: 513}",
        "workload: {record_size: 15}",
        "workload: {rate: .nan}",
        "workload: {command: python3 producer.py}",
        "workload: {command: [x], rate: max}",
        "workload: {command: [x], records: 1}",
        "settings: {min.insync.replica: 2}",
        "settings: {compression.type: lz4}",
        "settings: {acks: 2}",
        "settings: {acks: [1, all]}",
        "settings: {acks: 1, request.required.acks: 1}",
        "settings: {replication.factor: 4}",
        "settings: {kafka.version: 3.9.1}",
        "matrix: {acks: []}",
        "matrix: {acks: [all, -1]}",
        "repeat: 0",
        "expect: {loss: 0}",
        "expect: {lost: '<0'}",
        "expect: {lost: >0}",
        "expect:\n  lost: >1",
        "expect: {when: {acks: 1}, lost: any}",
    ];
    let plans = whole.map(String::from).into_iter().chain(lines.map(|line| format!("{line}\nsteps: [heal]")));
    insta::assert_snapshot!(transcript(plans));
}

#[test]
fn text_pasted_from_a_page_is_refused_for_its_cause() {
    let help = |text| Plan::parse("pasted.yaml", text).unwrap_err().help;
    assert!(help("name:\u{a0}x\nsteps: [heal]").contains("no-break space"));
    assert!(help("name: x\nrepeat:\u{a0}2\nsteps: [heal]").contains("no-break space"));
    assert!(help("```yaml\nsteps: [heal]\n```").contains("Markdown fence"));
}

#[test]
fn bad_flags() {
    let complaint = |set, matrix| Overrides::new(&strings(set), &strings(matrix), &[]).unwrap_err().to_string();
    assert_eq!(complaint(&["acks"], &[]), "--set: `acks` has no `=`\nhelp: write it like `acks=all`");
    assert_eq!(complaint(&["acks=2"], &[]), "--set: acks cannot be `2`\nhelp: give it 0, 1 or all");
    assert!(complaint(&[], &["ack=1"]).ends_with("did you mean `acks`?"));
    assert!(complaint(&[], &["acks=all,-1"]).contains("twice"));
}

proptest! {
    #![proptest_config(super::round_trip::seeded())]

    #[test]
    fn a_damaged_plan_is_read_or_refused_and_never_panics(
        name in prop::sample::select(builtin::names()),
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..4usize, "[-:,{}\\[\\]&*!|>'\"#@ \t\n0-9a-zé]{0,3}"), 1..4),
    ) {
        let mut text: Vec<char> = builtin::text(&name).unwrap().chars().collect();
        for (at, length, insert) in edits {
            let at = at.index(text.len());
            text.splice(at..text.len().min(at + length), insert.chars());
        }
        match Plan::parse("damaged.yaml", &String::from_iter(text)) {
            Ok(plan) => prop_assert!(!plan.cells(&[Target::Sim], &Overrides::default()).unwrap().is_empty()),
            Err(error) => prop_assert!(error.place.starts_with("damaged.yaml:") && !error.help.is_empty(), "{}", error),
        }
    }
}
