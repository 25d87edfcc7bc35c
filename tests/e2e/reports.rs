//! What the reports say, and that saved runs say it again.

use serde_json::{Value, json};

use crate::support::{Sandbox, runs};

const ANOMALIES: [&str; 8] =
    ["lost", "duplicated", "reordered", "vanished", "skipped", "misplaced", "phantom", "diverged"];
const RUN: &str = "run lagging-followers --target sim --seed 7 --repeat 2";

fn essentials(report: &Value) -> Vec<Value> {
    let fields = ["plan", "cell", "repeat", "seed", "verdict", "counts", "findings"];
    runs(report).iter().map(|run| json!(fields.map(|field| &run[field]))).collect()
}

#[test]
fn in_every_built_in_plan_findings_add_up_and_a_loss_names_its_broker_and_step() {
    let plans = chaos::plan::builtin::names().join(" ");
    let report = Sandbox::new().chaos(&format!("run {plans} --target sim --seed 1 --repeat 1 --format json")).json();
    assert!(runs(&report).iter().any(|run| run["counts"]["lost"].as_u64() > Some(0)));
    for run in runs(&report) {
        let of = |kind| run["findings"].as_array().unwrap().iter().filter(move |finding| finding["kind"] == kind);
        for kind in ANOMALIES {
            let sum: u64 = of(kind).map(|finding| finding["count"].as_u64().unwrap()).sum();
            assert_eq!(sum, run["counts"][kind].as_u64().unwrap_or(0), "{kind} in {}", run["reproduce"]);
        }
        for loss in of("lost") {
            let explanation = loss["explanation"].as_str().unwrap().to_lowercase();
            let named = loss["broker"].as_str().is_some_and(|broker| explanation.contains(broker))
                && explanation.contains(&format!("step {}", loss["step"]));
            assert!(named, "{}: {loss}", run["reproduce"]);
        }
    }
}

#[test]
fn the_table_fits_100_columns_and_marks_only_the_safe_cell() {
    let table = Sandbox::new().chaos("run acks-table --target sim --seed 1 --repeat 2").exits(0).stdout;
    assert!(table.lines().all(|line| line.chars().count() <= 100), "{table}");
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().collect()).collect();
    let cells =
        |verdict| rows.iter().filter(move |row| row.len() > 8 && row[4].ends_with("/2") && row.contains(&verdict));
    assert_eq!(cells("pass").map(|row| &row[..4]).collect::<Vec<_>>(), [["all", "2", "false", "0"]], "{table}");
    assert_eq!(cells("expected").count(), 11, "{table}");
    assert!(!table.contains('\x1b'));
    assert!(table.replace("\n  ", "").contains("with this cause need acks=all min.insync.replicas=2"), "{table}");
}

#[test]
fn shards_merge_to_the_whole_and_histories_audit_to_the_same() {
    let sandbox = Sandbox::new();
    let whole = sandbox.chaos(&format!("{RUN} --out whole --format json")).exits(0).json();
    assert_eq!(whole, sandbox.json("whole/report.json"));
    sandbox.chaos(&format!("{RUN} --shard 1/2 --out one")).exits(0);
    sandbox.chaos(&format!("{RUN} --shard 2/2 --out two")).exits(0);
    let merged = sandbox.chaos("report two one --out both --format json").exits(0).json();
    assert_eq!(essentials(&merged), essentials(&whole));
    assert_eq!(sandbox.read("both/report.html").matches("<svg").count(), 12);

    for folder in ["whole", "both"] {
        assert_eq!(
            essentials(&sandbox.chaos(&format!("audit {folder} --format json")).exits(0).json()),
            essentials(&whole)
        );
    }
    let first = &runs(&whole)[0];
    let audited = sandbox.chaos(&format!("audit whole/{} --format json", first["history"].as_str().unwrap())).json();
    assert_eq!(runs(&audited)[0]["counts"], first["counts"]);

    sandbox.chaos("report whole --out whole").exits(0);
    assert_eq!(sandbox.json("whole/report.json"), whole);
    sandbox.chaos("audit whole").exits(0);
}

#[test]
fn a_missing_repeated_or_mismatched_shard_is_never_a_pass() {
    let sandbox = Sandbox::new();
    for (out, flags) in [
        ("one", "--seed 1 --shard 1/2"),
        ("two", "--seed 1 --shard 2/2"),
        ("of-three", "--seed 1 --shard 2/3"),
        ("other-setting", "--seed 1 --shard 2/2 --set linger.ms=9"),
        ("other-seed", "--seed 2 --shard 2/2"),
        ("unsplit", "--seed 1"),
    ] {
        // With one cell, every second shard is empty: it is missed all the same.
        sandbox.chaos(&format!("run kill-leader --target sim --set acks=all {flags} --out {out}")).exits(0);
    }
    sandbox.chaos("report one two").exits(0);
    sandbox.chaos("report one --out merged").exits(3).says("missing shard 2/2");
    assert!(sandbox.read("merged/junit.xml").contains("<error"));
    sandbox.chaos("report merged").exits(3);
    sandbox.chaos("report merged two").exits(0);
    sandbox.chaos("report one two two").exits(3).says("shard 2/2 is repeated");
    sandbox.chaos("report unsplit unsplit").exits(3).says("repeated");
    for stranger in ["of-three", "other-setting", "other-seed"] {
        sandbox.chaos(&format!("report one {stranger}")).exits(3).says("mismatched");
    }
}

#[test]
fn merged_runs_that_differ_in_a_setting_keep_their_own_rows() {
    let sandbox = Sandbox::new();
    sandbox.write("p.yaml", "steps: [{wait: {acked: 10}}]");
    sandbox.chaos("run p.yaml --target sim --set acks=1 --out a").exits(0);
    sandbox.chaos("run p.yaml --target sim --set acks=all --out b").exits(0);
    sandbox.chaos("report a b --format markdown").exits(0).says("| acks |").says("| 1 |").says("| all |");
}

#[test]
fn targets_stand_side_by_side_and_a_disagreement_is_named() {
    let sandbox = Sandbox::new();
    sandbox.chaos("run lagging-followers --target sim --seed 1 --repeat 1 --out sim").exits(0);
    let mut other = sandbox.json("sim/report.json");
    other["batches"][0]["fingerprint"] = "other".into();
    other["runs"].as_array_mut().unwrap().iter_mut().for_each(|run| run["target"] = "kafka".into());
    sandbox.write("same/report.json", other.to_string());
    other["runs"][0]["counts"]["lost"] = 0.into();
    sandbox.write("differs/report.json", other.to_string());

    sandbox.chaos("report same sim --format markdown").says("| kafka | sim | agree |").says("the targets agree");
    sandbox.chaos("report same sim --out both").exits(0);
    for file in ["both/report.md", "both/report.html"] {
        let page = sandbox.read(file);
        assert!(page.contains("cost on kafka") && page.contains("cost on sim"), "{page}");
        assert_eq!(page.matches("p99 ms").count(), 2);
    }
    sandbox.chaos("report differs sim").says("NO: lost").says("disagree in 1 of 6 cells");
}

#[test]
fn a_hostile_name_stays_text_everywhere() {
    let sandbox = Sandbox::new();
    let plan = r#"{name: "=1+1 <script> | ]]> ../x", description: "\e[2J\a\n# <b>", steps: [{wait: {acked: 10}}], expect: {lost: 1}}"#;
    sandbox.write("p.yaml", plan);
    let run = sandbox.chaos("run p.yaml --target sim --out deep/o").exits(1).says("=1+1 <script> | ]]> ../x");
    assert_eq!(
        sandbox.files(".").iter().filter(|file| !file.starts_with("./deep/o/")).collect::<Vec<_>>(),
        ["./p.yaml"]
    );
    assert_eq!(sandbox.json("deep/o/report.json")["runs"][0]["plan"], "=1+1 <script> | ]]> ../x");

    let csv = sandbox.chaos("report deep/o --format csv").stdout;
    assert!(csv.lines().nth(1).unwrap().starts_with("'=1+1 <script> | ]]> ../x,sim,"), "{csv}");
    let [html, xml, markdown] =
        ["report.html", "junit.xml", "report.md"].map(|name| sandbox.read(&format!("deep/o/{name}")));
    assert!(markdown.contains(r"## =1+1 &lt;script&gt; \| \]\]&gt; ../x"), "{markdown}");
    assert!(!html.contains("# <b>") && !markdown.contains("\n# &lt;b"));
    for page in [&html, &xml, &markdown] {
        assert!(page.contains("=1+1 &") && !page.contains("<script") && !page.contains("]]>"), "{page}");
    }
    for text in [&html, &xml, &markdown, &csv, &run.stdout, &run.stderr] {
        assert!(!text.contains(['\x1b', '\x07']), "{text}");
    }
}

#[test]
fn a_report_cannot_point_outside_its_folder() {
    let sandbox = Sandbox::new();
    let mut report = sandbox.chaos("run kill-leader --target sim --out o --format json").json();
    report["runs"][0]["history"] = "../private.txt".into();
    sandbox.write("o/report.json", report.to_string());
    sandbox.chaos("report o --out copy").exits(2).says("outside its folder");
}

#[test]
fn a_loss_that_two_leaders_acknowledged_is_marked_in_both_lanes() {
    let sandbox = Sandbox::new();
    let cell = "--set acks=all --set min.insync.replicas=1 --set unclean.leader.election.enable=false";
    sandbox.chaos(&format!("run acks-table --target sim --seed 1 {cell} --out o")).exits(0);
    let finding = &sandbox.json("o/report.json")["runs"][0]["findings"][0];
    let shares = finding["acked_by"].as_array().unwrap();
    assert_eq!(shares.iter().map(|share| &share["broker"]).collect::<Vec<_>>(), ["b2", "b1"]);
    assert_eq!(finding["count"], shares.iter().map(|share| share["count"].as_u64().unwrap()).sum::<u64>());
    let times = |share: &Value| [0, 1].map(|end| share["acked_ms"][end].as_f64().unwrap());
    let ([b1_first, b1_last], [b2_first, b2_last]) = (times(&shares[1]), times(&shares[0]));
    assert!(b1_first < b1_last && b1_last < b2_first && b2_first < b2_last);

    let page = sandbox.read("o/report.html");
    let lanes: Vec<_> = page.split(r#"<rect class="loss""#).skip(1).map(|mark| mark.split('"').nth(3)).collect();
    assert!(matches!(lanes[..], [one, other] if one != other), "{lanes:?}");
}

#[test]
fn a_send_that_may_have_been_appended_is_not_called_refused() {
    let sandbox = Sandbox::new();
    let steps = "[{wait: {acked: 10}}, {pause: brokers}, {sleep: 8s}]";
    sandbox.write("p.yaml", format!("{{steps: {steps}, expect: {{duplicated: any}}}}"));
    sandbox.chaos("run p.yaml --target sim --seed 1 --out o");
    let counts = &sandbox.json("o/report.json")["runs"][0]["counts"];
    assert!(counts["unknown"].as_u64() > Some(0), "{counts}");
    let page = sandbox.read("o/report.md").replace(',', "");
    assert!(page.contains("| refused | unknown |"), "{page}");
    assert!(page.contains(&format!("| {} | {} |", counts["failed"], counts["unknown"])), "{counts}\n{page}");
}

/// Never regenerate this fixture: it stands for what users have saved.
#[test]
fn a_report_and_a_history_of_format_1_still_open() {
    let sandbox = Sandbox::with_fixture("format-1");
    let saved = sandbox.json("report.json");
    assert!(runs(&saved)[0]["counts"]["lost"].as_u64() > Some(0));
    for command in ["report", "audit"] {
        let again = sandbox.chaos(&format!("{command} . --out {command} --format json")).exits(0).json();
        for field in ["plan", "cell", "seed", "verdict", "settings"] {
            assert_eq!(runs(&again)[0][field], runs(&saved)[0][field], "{command}: {field}");
        }
        for (count, value) in runs(&saved)[0]["counts"].as_object().unwrap() {
            assert_eq!(runs(&again)[0]["counts"][count], *value, "{command}: {count}");
        }
        assert!(sandbox.read(&format!("{command}/report.html")).contains(r#"<rect class="loss""#));
    }
    sandbox.write("report.json", format!("\u{feff}{saved:#}").replace('\n', "\r\n"));
    sandbox.chaos("report .").exits(0);
}

#[test]
fn an_audit_takes_one_shard_but_no_merge_that_lacks_one() {
    let sandbox = Sandbox::new();
    for shard in [1, 2] {
        sandbox.chaos(&format!("run lagging-followers --target sim --seed 1 --shard {shard}/3 --out {shard}")).exits(0);
    }
    sandbox.chaos("audit 1").exits(0);
    sandbox.chaos("report 1 2 --out merged").exits(3);
    for paths in ["1 2", "merged"] {
        sandbox.chaos(&format!("audit {paths}")).exits(3).says("missing shard 3/3");
    }
}
