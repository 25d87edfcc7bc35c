//! What is written as a plan reads back as the same thing.

use std::time::Duration;

use proptest::{collection::vec, option, prelude::*, sample::select, test_runner::RngSeed};
use strum::IntoEnumIterator;

use super::*;
use crate::{action::Elect, node::Node};

pub fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// Some of them mean something else to YAML.
const NAMES: [&str; 4] = ["old", "yes", "inf", "é-2"];

fn brokers() -> impl Strategy<Value = Selector> {
    let term = prop_oneof![
        (1..=9u8).prop_map(|id| Term::Node(Node::new(id))),
        (select(Role::iter().collect::<Vec<_>>()), 0..4u32).prop_map(|(role, partition)| Term::Role(role, partition)),
        select(vec![Term::Brokers, Term::Random]),
        select(&NAMES[..]).prop_map(|name| Term::Named(name.to_owned())),
    ];
    vec(term, 1..4).prop_map(Selector)
}

fn far_end() -> impl Strategy<Value = Selector> {
    select(vec![Term::Clients, Term::All, Term::Node(Node::CONTROLLER)]).prop_map(|term| Selector(vec![term]))
}

fn time() -> impl Strategy<Value = Duration> {
    (0..80_000u64, select(vec![1, 1_000, 1_000_000, 1_000_000_000]))
        .prop_map(|(n, unit)| Duration::from_nanos(n * unit))
}

fn wait() -> impl Strategy<Value = Wait> {
    use Condition::*;
    let condition = prop_oneof![
        (1..1_000_000u64).prop_flat_map(|count| select(vec![Sent(count), Acked(count), Consumed(count)])),
        (0..=9u8).prop_map(IsrAtMost),
        select(vec![IsrFull, LeaderAny, LeaderNone, LeaderChanged]),
        brokers().prop_map(IsrHolds),
        brokers().prop_map(LeaderIs),
    ];
    (condition, option::of(0..4u32), option::of(time()), any::<bool>())
        .prop_map(|(condition, partition, timeout, optional)| Wait { condition, partition, timeout, optional })
}

fn step() -> impl Strategy<Value = Step> {
    let topic = |(copies, unclean): (u8, bool)| {
        let values =
            [(Key::MinInsyncReplicas, copies.to_string()), (Key::UncleanLeaderElectionEnable, unclean.to_string())];
        Step::Set(values.map(|(key, value)| (key.to_string(), value)).into())
    };
    let simple = prop_oneof![
        (select(Verb::iter().collect::<Vec<_>>()), brokers()).prop_map(|(verb, nodes)| Step::On(verb, nodes)),
        (brokers(), far_end(), any::<bool>()).prop_map(|(from, to, one_way)| Step::Cut { from, to, one_way }),
        (far_end(), brokers(), time()).prop_map(|(from, to, by)| Step::Delay { from, to, by }),
        (brokers(), far_end()).prop_map(|(from, to)| Step::Reset { from, to }),
        select(vec![Step::Heal, Step::Elect(Elect::Preferred), Step::Elect(Elect::Unclean)]),
        (1..9u8, any::<bool>()).prop_map(topic),
        (select(&NAMES[..]), brokers()).prop_map(|(name, nodes)| Step::Let(vec![(name.to_owned(), nodes)])),
        time().prop_map(Step::Sleep),
        wait().prop_map(Step::Wait),
    ];
    simple.prop_recursive(3, 12, 3, |inner| {
        (1..5u32, vec(inner, 1..4)).prop_map(|(times, steps)| Step::Repeat { times, steps })
    })
}

fn read_back(cell: &Cell) -> Cell {
    let text = cell.to_yaml();
    let plan = Plan::parse("written.yaml", &text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    only_slot(&plan, cell.target, &Overrides::default()).unwrap()
}

fn essentials(cell: &Cell) -> impl PartialEq + std::fmt::Debug {
    let values: Vec<_> = cell.settings.effective().into_iter().map(|(name, setting)| (name, setting.value)).collect();
    (&cell.plan, &cell.description, cell.cluster, &cell.workload, values, &cell.steps, &cell.expect, cell.repeat)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_step_is_one_line_that_parses_back(step in step()) {
        let names = NAMES.map(|name| format!("{name}: b1")).join(", ");
        let text = format!("cluster: {{brokers: 9, partitions: 4}}\nsteps:\n- let: {{{names}}}\n- {step}");
        prop_assert_eq!(text.lines().count(), 4);
        prop_assert_eq!(Plan::parse("step.yaml", &text).map(|plan| plan.steps[1].clone()), Ok(step));
    }

    #[test]
    fn any_text_in_a_cell_stays_text(text in prop_oneof!["(?s).{0,40}", "[ -~]{0,6}", "null|NULL|true|1e3|0x1F"]) {
        let mut cell = only_slot(&plan(""), Target::Kafka, &Overrides::default()).unwrap();
        cell.description = text.trim().to_owned();
        cell.workload.command = Some(vec!["program".to_owned(), text.replace('\0', "")]);
        let again = read_back(&cell);
        prop_assert_eq!(essentials(&again), essentials(&cell));
    }
}

#[test]
fn every_built_in_cell_reads_back() {
    for plan in builtin::list() {
        for cell in plan.cells(&[Target::Kafka, Target::Sim], &Overrides::default()).unwrap().iter().flatten() {
            assert_eq!(essentials(&read_back(cell)), essentials(cell));
        }
    }
}

#[test]
fn a_written_cell_holds_nothing_that_a_default_gives() {
    let cell = only_cell(
        "cluster: {brokers: 2, partitions: 1}\nworkload: {rate: max}\nexpect: {lost: '>0', skipped: 0, p99: <1s}\n\
         settings: {acks: 1, enable.idempotence: false, min.insync.replicas: 1, kafka.version: 4.0, request.timeout.ms: 1s}",
    );
    let expected = "name: test\ncluster: {brokers: 2}\nworkload: {rate: max}\n\
                    settings: {kafka.version: 4.0.0, acks: 1, request.timeout.ms: 1000}\n\
                    steps:\n  - wait: {acked: 1}\nexpect: {p99: \"<1000ms\", lost: \">0\", skipped: 0}\n";
    assert_eq!(cell.to_yaml(), expected);
}
