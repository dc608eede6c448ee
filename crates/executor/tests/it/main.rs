//! The executor on real files and loopback servers.
#![expect(clippy::unwrap_used, reason = "a test's helpers fail as its body does")]

mod artifacts;
mod azure;
mod bucket_mock;
mod data;
mod gcs;
mod git;
mod http_artifacts;
mod http_templates;
mod odd_archives;
mod s3;
mod s3_faults;
mod s3_identity;
mod server;
mod step;
mod tools;
mod values;
