//! Sources, against the real programs and real servers on loopback.
#![expect(clippy::unwrap_used, reason = "a test's helpers fail as its body does")]

mod cache;
mod charts;
mod credentials;
mod directories;
mod generators;
mod harness;
mod helm;
mod jsonnet;
mod kustomize;
mod plugins;
mod programs;
mod registry;
mod revisions;
mod servers;
