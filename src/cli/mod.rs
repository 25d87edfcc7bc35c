//! Turns arguments into calls, and their outcome into an exit code.
//! Nothing starts before the dispatch, since every node of a cluster begins here too.

mod audit;
mod explore;
mod flags;
mod kafka;
pub mod node;
mod output;
mod plans;
mod report;
mod run;
mod signals;
mod validate;
mod work;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use self::output::Unfinished;
use crate::{
    audit::Verdict,
    cluster::{local, reaper},
    plan,
};

const EXIT_CODES: &str = "\
Start with:  chaos run acks-table

Exit codes:
  0  every run met its expectations
  1  a run broke one
  2  bad usage or a bad plan; nothing was started
  3  inconclusive";

/// Finds out whether your Kafka settings can lose data
#[derive(Parser)]
#[command(name = "chaos", version, after_help = EXIT_CODES, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run plans, audit what happened, print the table and write the reports
    Run(run::Args),
    /// Check plans and list their cells, without starting anything
    Validate(validate::Args),
    /// List the built-in plans, or print one to start from
    Plans(plans::Args),
    /// Audit saved histories again, or logs from Kafka's verifiable producer and consumer
    Audit(audit::Args),
    /// Render saved runs again; several folders merge into one table
    Report(report::Args),
    /// Search fault schedules in simulation, and shrink each finding to a small plan
    Explore(explore::Args),
    /// Set up Apache Kafka for the kafka target
    #[command(subcommand)]
    Kafka(kafka::Command),
    /// Print the JSON Schema of a plan, for editors
    Schema,
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    #[command(name = reaper::SUBCOMMAND, hide = true)]
    Reap,
    #[command(name = local::NODE_SUBCOMMAND, hide = true)]
    Node(node::Args),
}

impl Command {
    /// A command that judges nothing gives `Pass` when it has done its job.
    fn execute(self) -> Result<Verdict> {
        let done = |()| Verdict::Pass;
        match self {
            Command::Run(args) => args.execute(),
            Command::Validate(args) => args.execute().map(done),
            Command::Plans(args) => args.execute().map(done),
            Command::Audit(args) => args.execute(),
            Command::Report(args) => args.execute(),
            Command::Explore(args) => args.execute(),
            Command::Kafka(command) => command.execute().map(done),
            Command::Schema => output::print(format!("{:#}\n", plan::schema())).map(done),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "chaos", &mut script);
                output::print(script).map(done)
            }
            Command::Node(args) => args.serve().map(done),
            Command::Reap => reaper::serve().map(done),
        }
    }
}

pub fn main() -> ExitCode {
    let outcome = Cli::parse().command.execute();
    reaper::dismiss();
    if let Err(error) = &outcome {
        output::complain(error);
    }
    ExitCode::from(match outcome {
        Ok(Verdict::Pass) => 0,
        Ok(Verdict::Fail) => 1,
        Ok(Verdict::Inconclusive) => 3,
        Err(error) if error.is::<Unfinished>() => 3,
        Err(_) => 2,
    })
}
