//! End-to-end tests, as modules of one binary.

mod advice;
mod commands;
mod explore;
mod out_folder;
mod own_files;
mod process;
mod relay;
mod reports;
mod steps;
mod support;
