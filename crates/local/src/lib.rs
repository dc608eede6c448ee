//! Runs Pods on this machine.
//!
//! A [`Machine`] takes Pods and reports on them as a cluster would. One interpreter (`pod`) plays the kubelet and Argo's
//! `init` and `wait` containers. Under it, one of three runtimes (`runtime`) runs each container.

mod config;
mod error;
mod files;
mod helper;
mod machine;
mod options;
mod pod;
mod report;
mod runtime;
mod view;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use crate::error::Error;
pub use crate::files::{artifact_dir, log_path};
pub use crate::helper::reenter_if_asked;
pub use crate::machine::Machine;
pub use crate::options::{Options, RuntimeChoice, SharedPath};
pub use crate::report::Report;

/// Every lock here guards data that is whole between statements, and processes must be ended even after a panic.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The targets of `crates/fuzz` whose parsers are private to this crate.
pub mod fuzz {
    pub use crate::pod::fuzz::pod_variables;
}
