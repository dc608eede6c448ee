//! Tracking, diff, health, sync plans and project rules.

pub mod discovery;
pub mod marks;
pub mod render;
pub mod repository;
pub mod resource;
mod shape;
pub mod tracking;
mod value;
