//! One node of the broker on its own: for `curl`, and as the model for `--broker-bin`.

use chaos::cli::node::Args;
use clap::Parser;

fn main() -> anyhow::Result<()> {
    Args::parse().serve()
}
