//! The executor on real files and loopback servers.
#![expect(clippy::unwrap_used, reason = "a test's helpers fail as its body does")]

mod artifacts;
mod data;
mod http_artifacts;
mod http_templates;
mod server;
mod step;
mod values;
