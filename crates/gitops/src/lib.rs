//! Tracking, diff, health, sync plans and project rules.

pub mod apply;
pub mod compare;
pub mod destination;
pub mod diff;
pub mod discovery;
pub mod glob;
pub mod health;
pub mod lua;
mod managers;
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
pub mod tree;
mod value;
