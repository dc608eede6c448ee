//! Each user verb, once.

pub mod access;
pub mod apps;
pub mod archive;
mod aside;
pub mod cluster;
mod code;
mod error;
mod filter;
mod identity;
pub mod inputs;
pub mod install;
pub mod lint;
pub mod local;
pub mod names;
pub mod nodes;
mod plane;
pub mod preview;
pub mod projects;
pub mod registry;
pub mod remote;
pub mod roll;
mod rules;
mod selector;
pub mod sets;
pub mod suspension;
mod update;
pub mod webhooks;
pub mod workflows;

pub use access::Caller;
pub use aside::aside;
pub use code::Code;
pub use error::Error;
pub use filter::Filter;
pub use plane::ControlPlane;
pub use selector::{Selector, SelectorError};
pub use update::Update;
