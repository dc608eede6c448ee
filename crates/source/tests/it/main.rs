//! Sources, against the real programs and real servers on loopback.
#![expect(clippy::unwrap_used, reason = "a test's helpers fail as its body does")]

mod directories;
mod harness;
