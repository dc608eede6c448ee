//! Each user verb, once.

pub mod access;
pub mod apps;
pub mod archive;
mod aside;
pub mod cluster;
mod code;
pub mod doctor;
mod duration;
mod error;
mod filter;
mod identity;
pub mod inputs;
pub mod install;
pub mod limits;
pub mod lint;
pub mod local;
pub mod nodes;
mod plane;
pub mod preview;
pub mod projects;
pub mod registry;
pub mod remote;
pub mod roll;
mod rules;
mod selector;
pub mod service;
pub mod sets;
pub mod suspension;
mod update;
pub mod webhooks;
pub mod why;
pub mod workflows;

pub use access::Caller;
pub use aside::aside;
pub use code::Code;
pub use duration::short_duration;
pub use error::Error;
pub use filter::Filter;
pub use plane::ControlPlane;
pub use selector::{Selector, SelectorError};
pub use tiphys_workflow::names;
pub use update::Update;

/// The targets of `crates/fuzz` whose parsers are private to this crate.
pub mod fuzz {
    pub use crate::access::fuzz::jwt;
}
