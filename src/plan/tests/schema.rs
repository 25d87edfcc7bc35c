use serde_json::Value;

use super::*;

fn validator() -> impl Fn(&str) -> Result<(), String> {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("urn:plan", crate::plan::schema()).unwrap();
    let index = compiler.compile("urn:plan", &mut schemas).unwrap();
    move |text| {
        let plan: Value = serde_saphyr::from_str(text).unwrap();
        schemas.validate(&plan, index).map_err(|error| format!("{error:#}"))
    }
}

#[test]
fn every_built_in_plan_and_every_default_is_valid() {
    let validate = validator();
    for name in builtin::names() {
        assert_eq!(validate(&builtin::text(&name).unwrap()), Ok(()), "{name}");
    }
    for example in super::manual::examples() {
        assert_eq!(validate(example), Ok(()), "{example}");
    }
    for setting in settings::TABLE {
        for name in setting.spellings() {
            let default = setting.kafkas_default;
            let text = format!("settings:\n  {name}: {default}\nmatrix: {{{name}: ['{default}']}}\n{STEPS}");
            assert_eq!(validate(&text), Ok(()), "{text}");
        }
    }
}

#[test]
fn the_schema_and_the_parser_refuse_the_same_slips() {
    let validate = validator();
    let steps = [
        "kil: leader",
        "kill",
        "kill: []",
        "kill: leader@x",
        "{kill: b1, stop: b2}",
        "cut: {from: b1}",
        "sleep: 200",
        "elect: nobody",
        "set: {acks: 1}",
        "wait: {timeout: 1s}",
        "wait: {acked: 1, sent: 1}",
        "repeat: {times: 2, steps: [hael]}",
    ];
    let lines = [
        "setings: {}",
        "cluster: {brokers: 10}",
        "workload: {rate: fast}",
        "settings: {ack: 1}",
        "settings: {acks: 2}",
        "matrix: {min.insync.replicas: [0]}",
        "expect: {lost: some}",
        "expect: [{loss: 0}]",
    ];
    let texts =
        steps.map(|step| format!("steps:\n- {step}")).into_iter().chain(lines.map(|line| format!("{line}\n{STEPS}")));
    for text in texts.chain(["name: no-steps".to_owned()]) {
        assert!(validate(&text).is_err(), "{text}");
        assert!(Plan::parse("bad.yaml", &text).is_err(), "{text}");
    }
}
