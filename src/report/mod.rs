//! One result type, [`Report`], with its renderings and the folder that they are saved in.
//! Whatever a user wrote stays text in every one of them.

mod comparison;
mod csv;
mod folder;
mod grid;
mod html;
mod junit;
mod ledger;
mod load;
mod markdown;
mod merge;
mod notes;
mod rejudge;
mod result;
mod summary;
mod terminal;
pub mod text;

pub use folder::{Folder, REPORT_FILE};
pub use merge::merge;
pub use rejudge::rejudge;
pub use result::{Batch, NotApplicable, Report, RunResult, Shard};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// A comparison for people, 100 columns wide
    #[default]
    Table,
    /// The same as report.json
    Json,
    /// The same as report.md
    Markdown,
    /// One line for each run
    Csv,
}

impl Report {
    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Table => terminal::render(self),
            Format::Json => serde_json::to_string_pretty(self).expect("every key is a string") + "\n",
            Format::Markdown => markdown::render(self),
            Format::Csv => csv::render(self),
        }
    }
}
