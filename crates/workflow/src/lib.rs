//! Validation, the run state machine and pod building.

pub mod artifact_gc;
pub mod cron;
pub mod depends;
mod library;
pub mod locks;
pub mod names;
pub mod pod;
pub mod policy;
pub mod retry;
pub mod run;
pub mod validate;

pub use library::{Library, Reach};
