//! Git, Helm, Kustomize, Jsonnet and OCI into manifests.
//!
//! [`Sources`] turns a revision into a [`tree`] of files, from [`git`] or from one of the [`packages`]. Then [`render`]
//! plans a job from that tree, and runs the job unless an equal one has run before.

mod about;
mod browse;
mod cache;
mod error;
mod generators;
mod git;
mod machine;
mod options;
mod origin;
mod packages;
mod polled;
mod render;
mod sources;
mod tree;
mod web;

pub use self::about::{About, CommitInfo};
pub use self::browse::Revisions;
pub use self::generators::Fetching;
pub use self::options::{GitObserver, JSONNET_VERB, Options};
pub use self::render::{Details, evaluate_jsonnet};
pub use self::sources::{Sources, Statistics};
pub use self::web::web_client;

/// The targets of `crates/fuzz` whose parsers are private to this crate.
pub mod fuzz {
    pub use crate::git::fuzz::{git_address, git_data};
    pub use crate::packages::fuzz::chart_index;
    pub use crate::render::plugin::fuzz::plugin_message;
}
