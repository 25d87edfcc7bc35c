//! Joins the reports of several commands. A missing, repeated or mismatched shard is never a pass.

use std::collections::{BTreeMap, HashMap, HashSet};

use indexmap::IndexMap;

use super::{Batch, Report, text};

const MAX_LISTED: usize = 10;

pub fn merge(reports: Vec<Report>) -> Report {
    let (mut batches, mut runs, mut not_applicable) = (Vec::new(), Vec::new(), Vec::new());
    let mut descriptions = IndexMap::new();
    let mut wholes = HashMap::new();
    let mut seen = HashSet::new();
    for report in reports {
        let fingerprints: Vec<_> = report.batches.iter().map(|batch| batch.fingerprint.clone()).collect();
        // An earlier merge has already put its runs in order.
        let in_order = fingerprints.len() > 1;
        let next = wholes.len();
        let whole = *wholes.entry(fingerprints).or_insert(next);
        runs.extend(report.runs.into_iter().map(|run| ((whole, if in_order { 0 } else { run.position }), run)));
        batches.extend(report.batches);
        descriptions.extend(report.descriptions);
        let fresh = report.not_applicable.into_iter();
        not_applicable.extend(fresh.filter(|na| seen.insert(text::cell_name(&na.plan, &na.cell, &na.target))));
    }
    runs.sort_by_key(|(order, _)| *order);

    let mut problems = gaps(&batches);
    if runs.is_empty() {
        problems.push("these reports hold no run".into());
    }
    let mut report = Report::new(batches, descriptions, runs.into_iter().map(|(_, run)| run).collect(), not_applicable);
    report.doubt(problems);
    report
}

/// Says how these batches fall short of making up whole commands, each once.
fn gaps(batches: &[Batch]) -> Vec<String> {
    let mut problems = Vec::new();
    let mut unsplit = HashSet::new();
    let mut wholes: IndexMap<_, (&str, BTreeMap<u32, usize>)> = IndexMap::new();
    for batch in batches {
        match batch.shard {
            Some(shard) => {
                let (_, given) =
                    wholes.entry((&batch.fingerprint, shard.of)).or_insert((&batch.command, BTreeMap::new()));
                *given.entry(shard.index).or_default() += 1;
            }
            None if unsplit.insert((&batch.fingerprint, batch.seed)) => {}
            None => problems.push(format!("the runs of `{}` are repeated: name each folder once", batch.command)),
        }
    }

    let mut incomplete = false;
    for ((_, of), (command, given)) in &wholes {
        for (index, times) in given.iter().filter(|(_, times)| **times > 1) {
            problems.push(format!("shard {index}/{of} is repeated: it was given {times} times"));
        }
        let missing: Vec<_> = (1..=*of).filter(|index| !given.contains_key(index)).take(MAX_LISTED + 1).collect();
        if !missing.is_empty() {
            incomplete = true;
            let listed: Vec<_> = missing.iter().take(MAX_LISTED).map(|index| format!("{index}/{of}")).collect();
            let more = if missing.len() > MAX_LISTED { " and more" } else { "" };
            problems.push(format!("missing shard {}{more}, to go with `{command}`", listed.join(", ")));
        }
    }
    if incomplete && wholes.len() > 1 {
        problems.push(
            "mismatched shards: they differ in plans, settings, targets, repeats, --seed, number of shards or version \
             of chaos"
                .into(),
        );
    }
    problems
}
