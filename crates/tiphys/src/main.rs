//! The command line.

mod allocator;
mod cli;
mod commands;
mod controller;
mod diagnostics;
mod display;
mod executor;
mod exit;
mod lint;
#[cfg(test)]
mod manual;
mod print;
mod server;
mod service;
mod signals;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    allocator::leave_huge_pages_to_steps();
    tiphys_local::reenter_if_asked();
    if std::env::args_os().nth(1).is_some_and(|verb| verb == tiphys_source::JSONNET_VERB) {
        return tiphys_source::evaluate_jsonnet();
    }
    cli::Cli::parse().execute()
}
