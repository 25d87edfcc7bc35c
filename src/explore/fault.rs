//! The kinds of fault that a search can be given.

use serde::Serialize;

use crate::{
    action::Elect,
    plan::{Step, Verb},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Fault {
    Kill,
    #[value(alias = "restart")]
    Stop,
    Pause,
    Cut,
    Isolate,
    Delay,
    Reset,
    #[value(alias = "elect")]
    PreferredElection,
    PowerLoss,
    Wipe,
    Corrupt,
    UncleanElection,
}

impl Fault {
    /// Those that destroy no stored data and override no setting.
    pub const DEFAULT: [Fault; 8] = {
        use Fault::*;
        [Kill, Stop, Pause, Cut, Isolate, Delay, Reset, PreferredElection]
    };

    pub fn of(step: &Step) -> Option<Fault> {
        Some(match step {
            Step::On(Verb::Kill, _) => Fault::Kill,
            Step::On(Verb::Stop, _) => Fault::Stop,
            Step::On(Verb::Pause, _) => Fault::Pause,
            Step::On(Verb::Isolate, _) => Fault::Isolate,
            Step::On(Verb::PowerLoss, _) => Fault::PowerLoss,
            Step::On(Verb::Wipe, _) => Fault::Wipe,
            Step::On(Verb::Corrupt, _) => Fault::Corrupt,
            Step::Cut { .. } => Fault::Cut,
            Step::Delay { .. } => Fault::Delay,
            Step::Reset { .. } => Fault::Reset,
            Step::Elect(Elect::Preferred) => Fault::PreferredElection,
            Step::Elect(Elect::Unclean) => Fault::UncleanElection,
            _ => return None,
        })
    }
}
