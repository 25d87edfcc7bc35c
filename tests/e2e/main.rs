//! End-to-end tests, as modules of one binary.

mod advice;
mod commands;
mod explore;
mod own_files;
mod process;
mod relay;
mod steps;
mod support;
