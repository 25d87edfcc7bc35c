//! A search's result, for a terminal: each plan with the way to confirm it, then what was covered.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Exploration;
use crate::{
    audit::Verdict,
    explore::{Discovery, Outcome},
    report::text::{self, count, paragraph, plural},
};

pub fn render(result: &Exploration) -> String {
    let outcome = &result.outcome;
    let mut parts: Vec<_> = outcome.findings.iter().chain(&outcome.bugs).map(in_full).collect();
    if !outcome.fragile.is_empty() {
        let lines: String = outcome.fragile.iter().map(in_brief).collect();
        parts.push(format!("Also seen, but with no plan that is reliable in real time:\n{lines}"));
    }
    parts.push(coverage(result));
    parts.push(paragraph("", &conclusion(outcome, result.interrupted)));
    parts.join("\n")
}

fn title(found: &Discovery) -> String {
    let what = found.kind.map_or("A bug in chaos".into(), |kind| format!("{kind} ({})", found.cause));
    format!("{what}, in {}", plural(found.schedules as usize, "schedule"))
}

fn in_full(found: &Discovery) -> String {
    let steps: String = found.steps.iter().zip(1..).map(|(step, number)| format!("  {number:>3}. {step}\n")).collect();
    let Discovery { reproduced, trials, .. } = found;
    let how = match found.seed {
        Some(_) => "Replay it in the simulator",
        None => "Confirm it in real time, where it exits 1",
    };
    let odds = format!("It reproduced in {reproduced} of {trials} simulated runs with disturbed timing. {how}:");
    [paragraph("", &title(found)), paragraph("  ", &found.explanation), steps, paragraph("  ", &odds), commands(found)]
        .concat()
}

fn in_brief(found: &Discovery) -> String {
    paragraph("  ", &format!("{}; reproduced in {} of {}:", title(found), found.reproduced, found.trials))
        + &commands(found)
}

fn commands(found: &Discovery) -> String {
    found.confirm.iter().map(|command| format!("    {}\n", text::printable(command))).collect()
}

fn coverage(result: &Exploration) -> String {
    let covered = &result.outcome.coverage;
    let (seconds, rate) = (result.search_s, covered.schedules as f64 / result.search_s.max(1e-3));
    let schedules = format!(
        "{} in {} s, {} a second on {}, seed {}; {} ended early, and {} could not be judged",
        count(covered.schedules),
        text::figure(Some(seconds)),
        text::figure(Some(rate)),
        plural(result.jobs, "thread"),
        result.seed,
        count(covered.cut_short),
        count(covered.unjudged),
    );
    let (states, acked, simulated) = (count(covered.states), count(covered.acked), count(covered.simulated_s as u64));
    [
        paragraph("Schedules  ", &schedules),
        paragraph("Faults     ", &tally(&covered.faults)),
        paragraph("Elections  ", &tally(&covered.elections)),
        paragraph(
            "Reached    ",
            &format!("{states} states, with {acked} acked writes in {simulated} simulated seconds"),
        ),
    ]
    .concat()
}

/// Under the names that the JSON gives them.
fn tally(counts: &BTreeMap<impl Serialize, u64>) -> String {
    let name = |kind| serde_json::json!(kind).as_str().unwrap_or_default().to_owned();
    counts.iter().map(|(kind, number)| format!("{} {}", name(kind), count(*number))).collect::<Vec<_>>().join(", ")
}

fn conclusion(outcome: &Outcome, interrupted: bool) -> String {
    let mut sentences = vec![match outcome.verdict(interrupted) {
        Verdict::Inconclusive => "Inconclusive.".into(),
        Verdict::Pass => "No anomaly in these schedules. That does not prove that no other schedule has one.".into(),
        Verdict::Fail => format!("{} that these settings permit.", plural(outcome.findings.len(), "finding")),
    }];
    if !outcome.bugs.is_empty() {
        let bugs = plural(outcome.bugs.len(), "bug");
        sentences.push(format!("The search met {bugs} in chaos itself, and judged no schedule that had one."));
    }
    sentences.extend(interrupted.then(|| "It was interrupted.".into()));
    sentences.join(" ")
}
