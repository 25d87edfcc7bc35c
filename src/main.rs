use chaos::cluster::reaper;

fn main() -> anyhow::Result<()> {
    // The CLI must keep this as a hidden subcommand, and call `reaper::dismiss` before it exits.
    if std::env::args().nth(1).as_deref() == Some(reaper::SUBCOMMAND) {
        return reaper::serve();
    }
    Ok(())
}
