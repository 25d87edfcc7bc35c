//! Advice is put to the test: each lossy built-in cell is simulated again with the change that its findings name.

use std::collections::BTreeMap;

use chaos::{
    audit::{Audit, Finding},
    cluster::Options,
    expect::Anomaly,
    plan::{Cell, Overrides, Plan, Target, builtin},
    run::Run,
};

type Changes = BTreeMap<String, String>;

fn cells(plan: &Plan, set: &Changes) -> Vec<Cell> {
    let set: Vec<_> = set.iter().map(|(key, value)| format!("{key}={value}")).collect();
    let cells = plan.cells(&[Target::Sim], &Overrides::new(&set, &[], &[]).unwrap()).unwrap();
    cells.into_iter().flatten().collect()
}

fn simulate(cell: &Cell, seed: u64) -> Audit {
    let (options, interrupt, watch) = (&Options::default(), Default::default(), Box::new(|_: &_| ()));
    Run { cell, options, repeat: 1, seed, folder: None, interrupt, watch }.execute().unwrap()
}

fn matters(finding: &&Finding) -> bool {
    matches!(finding.kind, Anomaly::Lost | Anomaly::Diverged) || finding.cause == "retry"
}

fn follow_the_advice(plan: &Plan, cell: &Cell, seed: u64) -> usize {
    let name = format!("{} {:?}, seed {seed}", plan.name, cell.labels);
    let mut reruns = BTreeMap::new();
    let mut with = |changes: Changes| -> Audit {
        let set: Changes = cell.labels.clone().into_iter().chain(changes).collect();
        let rerun = reruns.entry(set).or_insert_with_key(|set| simulate(&cells(plan, set)[0], seed));
        assert!(rerun.counts.lost.is_some(), "{name}: the advice left no final read: {:?}", rerun.problems);
        rerun.clone()
    };
    let (mut together, mut curable, mut followed) = (Changes::new(), true, 0);
    for finding in simulate(cell, seed).findings.iter().filter(matters) {
        let told = format!("{name}: {}", finding.explanation);
        assert!(finding.broker.is_some() && finding.step.is_some(), "no broker or step in {told}");
        let advice: Changes =
            finding.advice.clone().unwrap_or_else(|| panic!("no advice in {told}")).into_iter().collect();
        if advice.is_empty() {
            curable = false;
            continue;
        }
        let is_same =
            |again: &&Finding| (again.kind, again.step, &again.cause) == (finding.kind, finding.step, &finding.cause);
        let rerun = with(advice.clone());
        assert_eq!(rerun.findings.iter().find(is_same).map(|again| &again.explanation), None, "after {told}");
        for (key, value) in advice {
            // Only numbers can differ, and of those advice asks for at least so much.
            together.entry(key).and_modify(|held| *held = value.clone().max(held.clone())).or_insert(value);
        }
        followed += 1;
    }
    if curable && followed > 0 {
        let left: Vec<_> =
            with(together.clone()).findings.iter().filter(matters).map(|left| left.explanation.clone()).collect();
        assert_eq!(left, [""; 0], "{name}, with {together:?}");
    }
    followed
}

#[test]
fn each_loss_names_its_broker_and_step_and_its_advice_ends_it() {
    let mut followed = 0;
    for plan in builtin::list() {
        followed += cells(&plan, &Changes::new()).iter().map(|cell| follow_the_advice(&plan, cell, 1)).sum::<usize>();
    }
    assert!(followed >= 30, "only {followed} findings had advice");
}
