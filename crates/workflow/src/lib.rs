//! Validation, the run state machine and pod building.

pub mod depends;
pub mod pod;
