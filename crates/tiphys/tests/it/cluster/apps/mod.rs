//! Applications on a real cluster.

mod clusters;
mod failures;
mod harness;
mod health;
mod monorepo;
mod process;
mod projects;
mod sync;
mod verbs;
