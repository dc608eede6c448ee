//! The engine, driven by a simulated cluster on a simulated clock.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod cron;
mod generate;
mod invariants;
mod language;
mod metrics;
mod parameters;
mod rebuild;
mod rewind;
mod scale;
mod world;
