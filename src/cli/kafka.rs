//! `chaos kafka`: what the kafka target needs on this machine.

use anyhow::Result;

use super::output;
use crate::{cluster::kafka, plan::settings::Key};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Put Apache Kafka's jars in your cache folder, and print where. Needs Java and Maven
    Install {
        #[arg(default_value = Key::KafkaVersion.setting().kafkas_default, value_parser = version)]
        version: String,
    },
}

impl Command {
    pub fn execute(self) -> Result<()> {
        let Command::Install { version } = self;
        let home = kafka::install(&version, &output::tell)?;
        output::tell(&format!("Kafka {version} is ready for `chaos run PLAN --target kafka`"));
        output::print(format!("{}\n", home.display()))
    }
}

fn version(written: &str) -> Result<String, String> {
    Key::KafkaVersion.read(written).map_err(|(_, help)| help)
}
