//! Short searches, bounded by a number of schedules so that they do not depend on the machine's speed.

use serde_json::Value;

use crate::support::{Sandbox, runs};

const SAFE: &str = "--set min.insync.replicas=2 --seed 1 --format json";

#[test]
fn safe_settings_give_no_finding_and_say_what_was_covered() {
    let found = Sandbox::new().chaos(&format!("explore {SAFE} --schedules 60")).exits(0).json();
    assert_eq!(
        (&found["schedules"], &found["findings"], &found["bugs"]),
        (&60.into(), &Value::Array(vec![]), &Value::Array(vec![]))
    );
    let faults = found["faults"].as_object().unwrap();
    assert!(faults.len() == 8 && faults.values().all(|count| count.as_u64() > Some(0)), "{faults:?}");
    assert!(faults.values().filter_map(Value::as_u64).sum::<u64>() >= 3 * 60);
    assert!(found["elections"]["clean"].as_u64() > Some(0) && found["elections"]["unclean"] == 0);
}

#[test]
fn a_loss_is_shrunk_to_a_plan_that_fails_on_real_processes() {
    let sandbox = Sandbox::new();
    let found = sandbox.chaos(&format!("explore {SAFE} --faults power_loss --schedules 4 --out found")).exits(1).json();
    let finding = &found["findings"][0];
    assert_eq!((&finding["kind"], &finding["cause"]), (&"lost".into(), &"power-loss".into()));
    assert!(finding["steps"].as_array().unwrap().len() <= 4, "{finding:#}");
    assert!(sandbox.read(&format!("found/{}", finding["plan"].as_str().unwrap())).contains("in 20 of 20"));

    sandbox.chaos("run found --target sim --out found").exits(2).says("is earlier output in --out");
    sandbox.chaos("explore found --schedules 1 --out found").exits(2).says("is earlier output in --out");
    let command = finding["confirm"][0].as_str().unwrap().strip_prefix("chaos ").unwrap();
    let report = sandbox.chaos(&format!("{command} --format json")).exits(1).json();
    assert!(runs(&report)[0]["target"] == "local" && runs(&report)[0]["counts"]["lost"].as_u64() > Some(0));
}

#[test]
fn the_result_does_not_depend_on_the_threads_and_an_edited_plan_is_kept() {
    let sandbox = Sandbox::new();
    let search = |jobs| {
        let command = format!("explore {SAFE} --faults power_loss --schedules 4 --out found --jobs {jobs}");
        sandbox.chaos(&command).exits(1).json()
    };
    let first = search(1);
    let plan = format!("found/{}", first["findings"][0]["plan"].as_str().unwrap());
    sandbox.write(&plan, "mine");
    let second = search(3);
    for key in ["faults", "elections", "states", "acked"] {
        assert_eq!(first[key], second[key]);
    }
    assert_eq!(first["findings"][0]["steps"], second["findings"][0]["steps"]);
    assert_eq!(sandbox.read(&plan), "mine");
    assert!(sandbox.read(&format!("found/{}", second["findings"][0]["plan"].as_str().unwrap())).contains("steps:"));
}

#[test]
fn what_cannot_be_searched_is_refused_before_anything_is_written() {
    let sandbox = Sandbox::new();
    sandbox.chaos("explore acks-table").exits(2).says("12 cells").says("--set acks=0");
    sandbox.chaos("explore --set acks=1 --set enable.idempotence=true").exits(2).says("idempotence");
    sandbox.chaos("explore --budget 60").exits(2).says("with its unit");
    sandbox.chaos("explore --faults kil").exits(2).says("'kill'");
    assert!(!sandbox.path("reports").exists());
}
