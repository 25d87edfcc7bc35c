//! One child process, with whatever it spawns. Its leader is reaped only on drop, so that its id
//! cannot pass to a stranger while anything could still signal it.

use std::{
    io,
    os::unix::process::ExitStatusExt,
    process::{Child, ChildStdout, Command, ExitStatus},
};

use anyhow::Result;
use nix::{
    libc,
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use tokio::signal::unix::{SignalKind, signal};

use super::reaper::{self, Ticket};

pub struct Group {
    leader: Child,
    ticket: Option<Ticket>,
}

impl Group {
    /// Also returns its stdout, if the command asked to have that piped.
    pub fn spawn(command: Command) -> Result<(Group, Option<ChildStdout>)> {
        let (mut leader, ticket) = reaper::spawn(command)?;
        let stdout = leader.stdout.take();
        Ok((Group { leader, ticket: Some(ticket) }, stdout))
    }

    pub fn id(&self) -> u32 {
        self.leader.id()
    }

    pub fn signal(&self, signal: Signal) {
        // It fails only if every member has exited.
        let _ = killpg(Pid::from_raw(self.id() as i32), signal);
    }

    /// Waits for the leader to exit.
    pub async fn exited(&self) -> io::Result<ExitStatus> {
        self.reached(libc::WEXITED).await
    }

    /// Waits for the leader to freeze, or to exit.
    pub async fn frozen(&self) -> io::Result<()> {
        self.reached(libc::WEXITED | libc::WSTOPPED).await.map(drop)
    }

    /// How the leader exited, if it has.
    pub fn exit_status(&self) -> io::Result<Option<ExitStatus>> {
        self.peek(libc::WEXITED | libc::WNOHANG)
    }

    /// Blocks the thread until the leader exits.
    pub fn wait(&self) -> io::Result<ExitStatus> {
        loop {
            match self.peek(libc::WEXITED) {
                Ok(Some(status)) => return Ok(status),
                Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
                _ => {}
            }
        }
    }

    async fn reached(&self, states: libc::c_int) -> io::Result<ExitStatus> {
        let mut changes = signal(SignalKind::child())?;
        loop {
            if let Some(status) = self.peek(states | libc::WNOHANG)? {
                return Ok(status);
            }
            changes.recv().await;
        }
    }

    /// Unlike `Child::try_wait`, this does not reap.
    fn peek(&self, flags: libc::c_int) -> io::Result<Option<ExitStatus>> {
        // SAFETY: all zeroes is a valid `siginfo_t`, and `waitid` fills in the fields read here.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            if libc::waitid(libc::P_PID, self.id(), &mut info, flags | libc::WNOWAIT) != 0 {
                return Err(io::Error::last_os_error());
            }
            let shift = if info.si_code == libc::CLD_EXITED { 8 } else { 0 };
            Ok((info.si_pid() != 0).then(|| ExitStatus::from_raw(info.si_status() << shift)))
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::SIGKILL);
        self.ticket = None;
        let _ = self.leader.wait();
    }
}

/// Whether a process that was sent this signal ended as it should. A JVM that shuts down in good
/// order exits with 128 plus the signal's number.
pub fn obeyed(status: ExitStatus, signal: Signal) -> bool {
    status.success() || status.signal() == Some(signal as i32) || status.code() == Some(128 + signal as i32)
}
