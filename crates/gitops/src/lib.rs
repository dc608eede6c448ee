//! Tracking, diff, health, sync plans and project rules.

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
pub mod sync;
pub mod tracking;
pub mod tree;
mod value;
