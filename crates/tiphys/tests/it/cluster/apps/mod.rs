//! Applications on a real cluster.

mod beside;
mod clusters;
mod copies;
mod failures;
pub(crate) mod harness;
mod health;
mod monorepo;
mod preview;
mod process;
mod proj;
mod projects;
mod registry;
mod rights;
mod set_controller;
mod sync;
mod verbs;
mod webhooks;

pub(super) use self::harness::{Repo, config_map};
