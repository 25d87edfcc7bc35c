//! The time to a verdict on each target, beside Kafka running one cell after another.

use anyhow::Result;

use crate::{
    Bench, kafka,
    process::Folder,
    table::{Table, against, time},
};

const BASELINE: &str = "--target kafka --jobs 1";
const GOALS: [(&str, f64); 3] = [("--target kafka", 2.0), ("--target local", 30.0), ("--target sim", 1000.0)];

pub fn run(bench: &Bench) -> Result<()> {
    let name = |flags| format!("`chaos run {} {flags}`", bench.plan);
    if !GOALS.iter().any(|(flags, _)| bench.wants(&name(*flags))) {
        return Ok(());
    }
    kafka::install()?;
    let seconds =
        |flags| Ok::<_, anyhow::Error>(Folder::new()?.chaos(&format!("run {} {flags} --out out", bench.plan))?.seconds);
    let baseline = seconds(BASELINE)?;
    let beside = format!("With `{BASELINE}`");
    let columns = ["Command", "Time", &beside, "Goal", "Sooner"];
    let table = Table::new(bench, "Time to a verdict", &columns);
    for (flags, goal) in GOALS {
        table.row(&name(flags), || {
            let seconds = seconds(flags)?;
            Ok(vec![time(seconds), time(baseline), format!("{goal}x"), against(baseline / seconds, goal)])
        });
    }
    Ok(())
}
