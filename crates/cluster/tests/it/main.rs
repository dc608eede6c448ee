//! The controllers on a model of the API server, and the clients of registries and other clusters on loopback servers.

#![expect(clippy::unwrap_used, reason = "the helpers of tests fail as the tests do")]

mod apps;
mod clean_up;
mod commons;
mod compatibility;
mod config;
mod costs;
mod crashes;
mod cron;
mod destination;
mod edits;
mod health_scripts;
mod kubelet;
mod model;
mod persistence;
mod pods;
mod policy;
mod registry;
mod sets;
mod simulator;
mod stale_watches;
mod starting;
mod stragglers;
mod telemetry;
mod world;

/// The model keeps every object as JSON, so a simulation is mostly allocation.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
