//! A second process that cleans up after chaos, however chaos ends.
//!
//! chaos holds one end of a pipe, and the reaper reads the other. When the pipe closes, the reaper
//! kills every process group that is still registered, and removes the scratch folder.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs,
    io::{self, BufRead, BufReader, Read, Write},
    os::unix::{ffi::OsStringExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, ChildStdin, Command, Stdio},
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicU32, Ordering},
    },
    thread,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use nix::{
    sys::signal::{SigSet, Signal, killpg},
    unistd::Pid,
};

/// The hidden subcommand of `chaos` that calls [`serve`].
pub const SUBCOMMAND: &str = "reap";

/// In place of a group's id: forget the group that has this ticket.
const RELEASE: u32 = 0;
/// In place of a ticket: clean up now.
const DISMISS: u32 = 0;

static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
static REAPER: OnceLock<Result<Reaper, String>> = OnceLock::new();

/// Names the `chaos` binary, for a test or benchmark that calls this library from another one.
pub fn use_program(chaos: impl Into<PathBuf>) {
    PROGRAM.get_or_init(|| chaos.into());
}

/// The `chaos` binary.
pub fn program() -> io::Result<PathBuf> {
    PROGRAM.get().cloned().map_or_else(std::env::current_exe, Ok)
}

/// Has the reaper, if there is one, clean up now, and waits for it. Call it last.
pub fn dismiss() {
    if let Some(Ok(reaper)) = REAPER.get()
        && reaper.tell(DISMISS, RELEASE).is_ok()
        && let Ok(mut process) = reaper.process.lock()
    {
        let _ = process.wait();
    }
}

/// A folder that is removed when chaos ends.
pub fn scratch() -> Result<&'static Path> {
    Ok(&Reaper::get()?.scratch)
}

/// While this lives, the reaper would kill a process group. Drop it before reaping the group's
/// leader, whose id may then go to a stranger.
pub struct Ticket(u32, &'static Reaper);

impl Drop for Ticket {
    fn drop(&mut self) {
        let _ = self.1.tell(self.0, RELEASE);
    }
}

/// Spawns the leader of a new process group that cannot outlive chaos.
pub fn spawn(mut command: Command) -> Result<(Child, Ticket)> {
    static TICKETS: AtomicU32 = AtomicU32::new(DISMISS + 1);
    let (number, reaper) = (TICKETS.fetch_add(1, Ordering::Relaxed), Reaper::get()?);
    let ticket = Ticket(number, reaper);
    // The child registers itself. It holds the pipe open until its `exec`, so the reaper hears of
    // it even if chaos dies in between.
    // SAFETY: the hook calls only `getpid` and `write`, which are async-signal-safe.
    unsafe { command.process_group(0).pre_exec(move || reaper.tell(number, std::process::id())) };
    let child = command.spawn().with_context(|| format!("cannot run {}", command.get_program().display()))?;
    Ok((child, ticket))
}

struct Reaper {
    process: Mutex<Child>,
    pipe: ChildStdin,
    scratch: PathBuf,
}

impl Reaper {
    fn get() -> Result<&'static Reaper> {
        let started = REAPER.get_or_init(|| Reaper::start().map_err(|error| format!("{error:#}")));
        started.as_ref().map_err(|error| anyhow!("cannot start the process that cleans up after chaos: {error}"))
    }

    fn start() -> Result<Reaper> {
        let mut command = Command::new(program()?);
        command.arg(SUBCOMMAND).process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn()?;
        let pipe = process.stdin.take().expect("stdin is piped");
        let mut scratch = Vec::new();
        BufReader::new(process.stdout.take().expect("stdout is piped")).read_until(0, &mut scratch)?;
        ensure!(scratch.pop() == Some(0), "it made no scratch folder in {}", std::env::temp_dir().display());
        Ok(Reaper { process: Mutex::new(process), pipe, scratch: OsString::from_vec(scratch).into() })
    }

    /// One write of eight bytes, which a pipe never interleaves with another.
    fn tell(&self, ticket: u32, group: u32) -> io::Result<()> {
        (&self.pipe).write_all(&(u64::from(ticket) << 32 | u64::from(group)).to_le_bytes())
    }
}

/// The reaper's whole life.
pub fn serve() -> Result<()> {
    // A supervisor may signal chaos and all its descendants together.
    SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT]).thread_block()?;
    // Made here, so that it never exists without someone to remove it.
    let scratch = tempfile::Builder::new().prefix("chaos-").tempdir().context("cannot make a scratch folder")?;
    let mut stdout = io::stdout();
    stdout.write_all(scratch.path().as_os_str().as_encoded_bytes())?;
    stdout.write_all(&[0])?;
    stdout.flush()?;

    let mut groups = BTreeMap::new();
    let mut message = [0; 8];
    while io::stdin().read_exact(&mut message).is_ok() {
        let message = u64::from_le_bytes(message);
        match ((message >> 32) as u32, message as u32) {
            (DISMISS, _) => break,
            (ticket, RELEASE) => groups.remove(&ticket),
            (ticket, group) => groups.insert(ticket, Pid::from_raw(group as i32)),
        };
    }
    for group in groups.into_values() {
        let _ = killpg(group, Signal::SIGKILL);
    }
    // A dying process may still finish creating a file.
    for _ in 0..100 {
        if fs::remove_dir_all(&scratch).is_ok() || !scratch.path().exists() {
            break;
        }
        thread::sleep(Duration::from_millis(10));
    }
    Ok(())
}
