//! The controllers: watches in, writes out.
//!
//! A controller is a synchronous [`Controller`](seam::Controller). It is told what changed and what its requests came
//! to, is given the time, and answers with more requests. The [`driver`] connects one to a real API server, and the
//! tests connect the same one to a seeded model.

pub mod apps;
pub mod driver;
mod events;
mod plane;
pub mod seam;
pub mod sets;
pub mod telemetry;
pub mod twin;
pub mod workflows;

/// The targets of `crates/fuzz` whose parsers are private to this crate.
pub mod fuzz {
    pub use crate::driver::registry::fuzz::image;
}
