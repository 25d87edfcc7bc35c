//! `chaos explore`. It exits 1 on a finding, and 0 only after a whole search that met no bug of ours.

mod summary;

use std::{
    path::PathBuf,
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::{
    flags::{PaceFlags, SettingFlags},
    output::{self, Unfinished},
    signals::Signals,
};
use crate::{
    audit::Verdict,
    cluster,
    explore::{Discovery, Explore, Fault, Lab, Outcome, Progress},
    history::Effective,
    plan::{self, Plan, Target},
    report::{Folder, text},
};

const RESULT_FILE: &str = "explore.json";
const DEFAULT_BUDGET: Duration = Duration::from_secs(60);
const LONGEST_BUDGET: Duration = Duration::from_secs(365 * 24 * 3600);
/// How often a signal is looked for, and how often progress is printed where there is no terminal.
const TICK: Duration = Duration::from_millis(20);
const LINE_EVERY: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    /// A plan to take the cluster and settings from; its steps are not used
    plan: Option<String>,
    /// How long to search and shrink [default: 60s, or no limit with --schedules]
    #[arg(long, value_name = "TIME", value_parser = budget)]
    budget: Option<Duration>,
    /// Stop searching after this many schedules
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    schedules: Option<u64>,
    /// The kinds of fault, with commas between them
    #[arg(long, value_enum, value_delimiter = ',', value_name = "KINDS", default_values_t = Fault::DEFAULT)]
    faults: Vec<Fault>,
    #[command(flatten)]
    settings: SettingFlags,
    #[command(flatten)]
    pace: PaceFlags,
    /// The folder for the plans that it finds [default: a new one under reports/runs/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// What to print
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
}

/// What `explore.json` holds.
#[derive(Serialize)]
struct Exploration {
    format: u32,
    verdict: Verdict,
    interrupted: bool,
    seed: u64,
    jobs: usize,
    /// The time spent on the schedules, without that spent on shrinking.
    search_s: f64,
    first_found_s: Option<f64>,
    #[serde(flatten)]
    outcome: Outcome,
    settings: indexmap::IndexMap<String, Effective>,
}

impl Args {
    pub fn execute(mut self) -> Result<Verdict> {
        let (source, plan) = self.load()?;
        let lab = Lab::new(&plan, &self.settings.overrides(&[])?)?;
        self.faults.sort();
        self.faults.dedup();
        let signals = Signals::catch()?;
        let mut folder = Folder::open(self.out.as_deref())?;
        folder.spare(source)?;

        let seed = self.pace.draw_seed();
        let jobs = self.pace.jobs.map_or_else(|| cluster::default_jobs(Target::Sim), usize::from);
        let (interrupt, latest) = (CancellationToken::new(), Mutex::new(Progress::default()));
        let explore = Explore {
            lab: &lab,
            faults: &self.faults,
            seed,
            jobs,
            budget: self.budget.or(self.schedules.is_none().then_some(DEFAULT_BUDGET)),
            schedules: self.schedules,
            interrupt: &interrupt,
            progress: &|progress| *latest.lock().expect("no holder panics") = progress,
        };
        let outcome = supervise(&explore, &signals, &latest).context(Unfinished("the search failed"))?;
        let progress = *latest.lock().expect("no holder panics");

        let interrupted = interrupt.is_cancelled();
        let verdict = outcome.verdict(interrupted);
        let mut result = Exploration {
            format: 1,
            verdict,
            interrupted,
            seed,
            jobs,
            search_s: progress.searched.as_secs_f64(),
            first_found_s: progress.first_found.map(|time| time.as_secs_f64()),
            outcome,
            settings: lab.sim.settings.effective(),
        };
        // What was found is printed even if it cannot be saved, and the other way round.
        let saved = self.save(&mut result, &mut folder);
        let printed = output::print(match self.format {
            Format::Table => summary::render(&result),
            Format::Json => result.json(),
        });
        Ok(output::unless_undelivered(verdict, [saved.err(), printed.err()]))
    }

    /// The plan, and the argument that loads it alone.
    fn load(&self) -> Result<(Option<String>, Plan)> {
        let Some(name) = &self.plan else { return Ok((None, Plan::blank("explore"))) };
        match <[_; 1]>::try_from(plan::load(std::slice::from_ref(name))?) {
            Ok([(source, plan)]) => Ok((Some(source), plan)),
            Err(plans) => {
                bail!("{name} holds {} plans, and a search takes one\nhelp: name one of its files", plans.len())
            }
        }
    }

    fn save(&self, result: &mut Exploration, folder: &mut Folder) -> Result<()> {
        folder.clear()?;
        for found in result.outcome.discoveries_mut() {
            found.plan = folder.add_file(&found.plan, &found.yaml)?;
            found.confirm = found.targets.iter().map(|&target| self.confirm(found, folder, target)).collect();
        }
        folder.add_file(RESULT_FILE.as_ref(), &result.json()).map(drop)
    }

    fn confirm(&self, found: &Discovery, folder: &Folder, target: Target) -> String {
        let plan = folder.path().join(&found.plan).display().to_string();
        let mut words = vec!["chaos".into(), "run".into(), plan, "--target".into(), target.to_string()];
        words.extend(found.seed.iter().flat_map(|seed| ["--seed".into(), seed.to_string()]));
        // The plan holds every value but the times from a file, and a file would override the `--set` ones.
        if !self.settings.settings.is_empty() {
            words.extend(self.settings.words());
        }
        text::command(words)
    }
}

impl Exploration {
    fn json(&self) -> String {
        serde_json::to_string_pretty(self).expect("every key is text") + "\n"
    }
}

fn budget(written: &str) -> Result<Duration, String> {
    let budget =
        humantime::parse_duration(written).ok().filter(|budget| !budget.is_zero() && *budget <= LONGEST_BUDGET);
    budget.ok_or_else(|| "give a time with its unit, such as 60s or 10m, above zero and at most a year".into())
}

/// Runs the search, shows its progress, and stops it at a signal.
fn supervise(explore: &Explore, signals: &Signals, latest: &Mutex<Progress>) -> Result<Outcome> {
    let limit = explore.budget.map(|budget| format!(" for {}", humantime::format_duration(budget))).unwrap_or_default();
    output::tell(&format!("Searching{limit} on {} with seed {}", text::plural(explore.jobs, "thread"), explore.seed));
    let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}").expect("the template is valid");
    let bar = ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear);
    let mut next_line = Instant::now() + LINE_EVERY;
    thread::scope(|scope| {
        let search = thread::Builder::new().spawn_scoped(scope, || explore.execute())?;
        while !search.is_finished() {
            thread::sleep(TICK);
            let Progress { schedules, states, found, shrunk, .. } = *latest.lock().expect("no holder panics");
            let (schedules, states) = (text::count(schedules), text::count(states));
            bar.set_message(format!("{schedules} schedules, {states} states, {found} found, {shrunk} shrunk"));
            bar.tick();
            if bar.is_hidden() && Instant::now() >= next_line {
                output::tell(&bar.message());
                next_line += LINE_EVERY;
            }
            if signals.newly_received() {
                bar.suspend(|| output::tell("Interrupted: saving what was found. Ctrl-C again ends at once."));
                explore.interrupt.cancel();
            }
        }
        search.join().unwrap_or_else(|_| bail!("chaos panicked"))
    })
}
