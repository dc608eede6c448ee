//! ApplicationSets.

pub mod generation;
pub mod plan;
pub mod status;
