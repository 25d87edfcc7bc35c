//! `chaos plans`

use anyhow::Result;

use super::output;
use crate::{plan::builtin, report::text};

#[derive(clap::Args)]
pub struct Args {
    /// The plan to print
    name: Option<String>,
}

impl Args {
    pub fn execute(self) -> Result<()> {
        if let Some(name) = self.name {
            return output::print(builtin::find(&name)?);
        }
        let plans = builtin::list();
        let width = plans.iter().map(|plan| plan.name.len()).max().unwrap_or(0);
        let entries = plans.iter().map(|plan| text::paragraph(&format!("{:width$}  ", plan.name), &plan.description));
        output::print(entries.collect::<String>())
    }
}
