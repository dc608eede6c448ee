//! Applications on a real cluster.

mod beside;
mod clusters;
mod copies;
mod failures;
mod harness;
mod health;
mod monorepo;
mod process;
mod proj;
mod projects;
mod registry;
mod rights;
mod sync;
mod verbs;

pub(super) use self::harness::{Repo, config_map};
