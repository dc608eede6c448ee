//! Tracking, diff, health, sync plans and project rules.

pub mod actions;
pub mod announcement;
pub mod apply;
pub mod automation;
pub mod compare;
pub mod deletion;
pub mod destination;
pub mod diff;
pub mod discovery;
pub mod effect;
pub mod glob;
pub mod health;
pub mod history;
pub mod hook;
pub mod leftovers;
pub mod links;
pub mod lua;
mod managers;
pub mod marks;
mod namespaces;
pub mod project;
pub mod rbac;
pub mod render;
pub mod repository;
pub mod resource;
pub mod selector;
pub mod sets;
pub mod settings;
mod shape;
pub mod sync;
pub mod tracking;
pub mod tree;
mod value;
pub mod why;

/// The targets of `crates/fuzz` whose parsers are private to this crate.
pub mod fuzz {
    pub use crate::tracking::fuzz::tracking_id;
}
