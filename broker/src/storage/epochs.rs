//! Where each leader epoch begins in a log. Two logs agree for as long as their epochs do.

use crate::{
    ids::{LeaderEpoch, Offset},
    protocol::EpochEnd,
};

/// Epochs and their first offsets, both strictly rising.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Epochs(Vec<(LeaderEpoch, Offset)>);

impl Epochs {
    pub fn latest(&self) -> Option<LeaderEpoch> {
        self.0.last().map(|&(epoch, _)| epoch)
    }

    pub fn begin(&mut self, epoch: LeaderEpoch, offset: Offset) {
        if self.latest() != Some(epoch) {
            self.0.retain(|&(earlier, start)| earlier < epoch && start < offset);
            self.0.push((epoch, offset));
        }
    }

    pub fn truncate(&mut self, end: Offset) {
        self.0.truncate(self.before(end).len());
    }

    /// The epochs of the records before `end`.
    pub fn before(&self, end: Offset) -> &[(LeaderEpoch, Offset)] {
        &self.0[..self.0.partition_point(|&(_, start)| start < end)]
    }

    /// The last epoch here that is not above `epoch`, and its end. `None` if `epoch` is above them all.
    pub fn end_of(&self, epoch: LeaderEpoch, log_end: Offset) -> Option<EpochEnd> {
        if self.latest() == Some(epoch) {
            return Some(EpochEnd { epoch, end: log_end });
        }
        let (earlier, later) = self.0.split_at(self.0.partition_point(|&(known, _)| known <= epoch));
        let &(_, end) = later.first()?;
        Some(EpochEnd { epoch: earlier.last().map_or(epoch, |&(known, _)| known), end })
    }
}
