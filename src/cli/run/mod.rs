//! `chaos run`. Whatever can be refused is refused before anything starts or is replaced; from
//! then on, however the command ends, the runs that finished are saved.

mod open_files;
mod progress;
mod results;
mod schedule;
mod trace;

use std::{
    fs,
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use self::{open_files::OpenFiles, progress::Progress, results::Results, schedule::Schedule, trace::Trace};
use super::{
    flags::PaceFlags,
    output,
    signals::Signals,
    work::{Work, WorkFlags},
};
use crate::{
    audit::Verdict,
    cluster,
    plan::Cell,
    report::{Batch, Folder, Format, text},
};

/// The reports are saved this often on the way, in case chaos is killed outright.
const SAVE_EVERY: Duration = Duration::from_secs(2);
/// Or less often, so that saving takes at most one part in this many of the time.
const SAVE_SHARE: u32 = 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    work: WorkFlags,
    #[command(flatten)]
    pace: PaceFlags,
    /// The folder for reports, histories and logs [default: a new one under reports/runs/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Another program in place of our broker, for the local target
    #[arg(long, value_name = "PATH")]
    broker_bin: Option<PathBuf>,
    /// Keep the nodes' data in each run's folder
    #[arg(long)]
    keep_data: bool,
    /// Print the protocol as it happens, one run at a time
    #[arg(long)]
    trace: bool,
}

impl Args {
    pub fn execute(self) -> Result<Verdict> {
        let open_files = OpenFiles::raise()?;
        let options = cluster::Options {
            broker_bin: self.broker_bin.clone(),
            kafka_home: self.work.kafka_home(),
            keep_data: self.keep_data,
            trace: self.trace,
        };
        let work = self.work.load()?;
        open_files.check(&work)?;
        cluster::prepare(&work.cells.iter().map(|(_, cell)| cell).collect::<Vec<_>>(), &options)?;
        let signals = Signals::catch()?;
        let mut folder = Folder::open(self.out.as_deref())?;
        folder.spare(work.plans.values().map(|(source, _)| source.as_str()))?;
        folder.clear()?;

        let seed = self.pace.draw_seed();
        let schedule = Schedule {
            work: &work,
            options: &options,
            folder: &folder,
            seed,
            jobs: if self.trace { Some(1) } else { self.pace.jobs.map(usize::from) },
            open_files,
            trace: self.trace.then_some(if self.format == Format::Table { Trace::Stdout } else { Trace::Stderr }),
            interrupt: CancellationToken::new(),
        };
        let reproduce = |cell: &Cell| self.reproduce(&work, cell);
        let mut results = Results::new(&work, self.batch(&work, seed), &reproduce);
        // Without it the runs may still fit, and if not they say so.
        let reserve = folder.reserve(work.runs()).ok();
        supervise(&schedule, &signals, &mut results);
        drop(reserve);
        Ok(output::deliver(&results.report(), Some(&folder), self.format))
    }

    fn batch(&self, work: &Work, seed: u64) -> Batch {
        // Shards may each draw their own seed, but those that were given different ones do not belong together.
        let broker = self.broker_bin.as_ref().map(|program| text::digest(&fs::read(program).unwrap_or_default()));
        let fingerprint = text::digest(format!("{} {:?} {broker:?}", work.fingerprint, self.pace.seed).as_bytes());
        Batch { seed: Some(seed), shard: self.work.shard, ..output::batch(fingerprint, work.runs()) }
    }

    /// The command that runs this cell once, but for its seed.
    fn reproduce(&self, work: &Work, cell: &Cell) -> String {
        let mut words = vec!["chaos".into(), "run".into()];
        words.extend(self.work.select(work, cell));
        words.extend(self.broker_bin.iter().flat_map(|path| ["--broker-bin".into(), path.display().to_string()]));
        words.extend(["--repeat".into(), "1".into()]);
        text::command(words)
    }
}

/// Gathers the runs as they finish, and stops them all at a signal or at the first failure to save.
fn supervise(schedule: &Schedule, signals: &Signals, results: &mut Results) {
    let progress = Progress::new(schedule.work, schedule.seed, schedule.trace.is_some());
    let mut next_save = Instant::now() + SAVE_EVERY;
    let mut unsaved = false;
    schedule.run(|news| {
        let mut trouble = None;
        match news {
            Some(Ok(finished)) => {
                progress.advance(&finished.audit);
                results.add(finished);
                unsaved = true;
            }
            Some(Err(error)) => trouble = Some(format!("{error:#}")),
            None => {}
        }
        if signals.newly_received() {
            progress.say("Interrupted: stopping, and saving the finished runs. Ctrl-C again ends at once.");
            trouble = Some("chaos was interrupted".into());
        }
        let now = Instant::now();
        if unsaved && now >= next_save && !results.is_complete() && trouble.is_none() {
            trouble = schedule.folder.save(&results.report()).err().map(|error| format!("{error:#}"));
            (unsaved, next_save) = (false, Instant::now() + SAVE_EVERY.max(now.elapsed() * SAVE_SHARE));
        }
        if let Some(trouble) = trouble {
            results.stop(trouble);
            schedule.interrupt.cancel();
        }
    });
}
