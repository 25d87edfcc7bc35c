//! `chaos validate`

use anyhow::Result;

use super::{
    output,
    work::{self, WorkFlags},
};
use crate::report::text::{self, plural, printable};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    work: WorkFlags,
}

impl Args {
    pub fn execute(self) -> Result<()> {
        let work = self.work.load()?;
        let mut lines: Vec<_> = work.cells.iter().map(|(_, cell)| work::name(cell)).collect();
        for cell in &work.not_applicable {
            lines.push(format!("{}: n/a, {}", text::cell_name(&cell.plan, &cell.cell, &cell.target), cell.reason));
        }
        let (plans, cells) = (plural(work.plans.len(), "plan"), plural(work.cells.len(), "cell"));
        lines.push(format!("Valid: {plans}, {cells}, {}.", plural(work.runs(), "run")));
        output::print(lines.iter().map(|line| printable(line) + "\n").collect::<String>())
    }
}
