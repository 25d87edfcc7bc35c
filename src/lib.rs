//! Finds out whether a set of Kafka settings can lose data.
//!
//! Data flows one way: plan -> cells -> run -> history -> audit -> report.

pub mod action;
pub mod audit;
pub mod cli;
pub mod cluster;
pub mod expect;
pub mod explore;
pub mod history;
pub mod node;
pub mod plan;
pub mod report;
pub mod run;
mod text_file;
