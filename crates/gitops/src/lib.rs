//! Tracking, diff, health, sync plans and project rules.

pub mod destination;
pub mod discovery;
pub mod glob;
pub mod marks;
mod namespaces;
pub mod project;
pub mod render;
pub mod repository;
pub mod resource;
mod selector;
pub mod settings;
mod shape;
pub mod tracking;
mod value;
