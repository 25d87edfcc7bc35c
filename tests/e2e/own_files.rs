//! The user's own settings files and logs.

use crate::support::{Sandbox, runs};

fn lines(name: &str, values: &[u64]) -> String {
    let line = |(offset, value)| {
        format!(r#"{{"name":"{name}","key":null,"value":"{value}","topic":"t","partition":0,"offset":{offset}}}"#)
            + "\n"
    };
    values.iter().enumerate().map(line).collect()
}

#[test]
fn verifiable_logs_audit_to_a_report_with_one_run() {
    let sandbox = Sandbox::new();
    sandbox.write("producer.log", lines("producer_send_success", &[0, 1, 2]));
    sandbox.write("whole.log", lines("record_data", &[0, 1, 2]));
    sandbox.write("short.log", lines("record_data", &[0, 1]));
    sandbox.chaos("audit producer.log whole.log --final whole.log").exits(0);
    sandbox.chaos("audit producer.log short.log").exits(3);
    sandbox.chaos("audit producer.log short.log --final short.log --out o").exits(1).says("lost is 1");
    let report = sandbox.json("o/report.json");
    assert_eq!(runs(&report).iter().map(|run| &run["counts"]["lost"]).collect::<Vec<_>>(), [1]);
}
