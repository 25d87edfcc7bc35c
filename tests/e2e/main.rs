//! End-to-end tests, as modules of one binary.

mod advice;
mod broker_http;
mod commands;
mod explore;
mod faulty_broker;
#[cfg(feature = "kafka")]
mod kafka;
mod library;
mod limits;
mod manual;
mod orphans;
mod out_folder;
mod own_files;
mod process;
mod proxy;
mod relay;
mod reports;
mod steps;
mod support;
