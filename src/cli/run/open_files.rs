//! Keeps the runs within the limit on open files. A client that cannot open a socket looks just like
//! an outage, so a shortage is refused before anything starts.

use anyhow::{Result, ensure};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use crate::{
    cli::work::{self, Work},
    cluster,
    plan::Cell,
};

/// For the command itself: its streams, its reports and the process that cleans up.
const RESERVED: usize = 12;

#[derive(Clone, Copy)]
pub struct OpenFiles(usize);

impl OpenFiles {
    /// Takes all that the system allows, since a few clusters at once outgrow the usual soft limit.
    pub fn raise() -> Result<OpenFiles> {
        let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
        // macOS reports no hard limit, yet refuses a soft one above this.
        let wanted = if hard == nix::sys::resource::RLIM_INFINITY { 10_240 } else { hard };
        let limit = setrlimit(Resource::RLIMIT_NOFILE, wanted, hard).map_or(soft, |()| wanted);
        Ok(OpenFiles(limit.try_into().unwrap_or(usize::MAX)))
    }

    pub fn check(self, work: &Work) -> Result<()> {
        for (_, cell) in &work.cells {
            ensure!(
                self.runs_at_once(cell) > 0,
                "Too many open files: {} may need {}, and the limit is {}\nhelp: raise `ulimit -n`",
                work::name(cell),
                RESERVED + cluster::open_files(cell),
                self.0
            );
        }
        Ok(())
    }

    pub fn runs_at_once(self, cell: &Cell) -> usize {
        self.0.saturating_sub(RESERVED) / cluster::open_files(cell)
    }
}
