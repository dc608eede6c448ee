//! Validation, the run state machine and pod building.

pub mod depends;
pub mod pod;
pub mod retry;
pub mod run;
pub mod validate;
mod library;

pub use library::{Library, Reach};
