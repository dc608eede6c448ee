//! ApplicationSets.

pub mod generation;
