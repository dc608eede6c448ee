//! The Pod that runs a template: its name, how it is built, and what its status means for its node.

mod assess;
mod build;
mod collector;
mod config;
mod containers;
mod credentials;
mod deadline;
pub mod entrypoint;
mod environment;
mod error;
mod http;
mod launcher;
mod metadata;
mod mounts;
mod naming;
mod patch;
mod plugin;
mod repository;
mod settings;
mod volumes;

pub use self::assess::{Assessment, ContainerAssessment, Expectation, assess, has_reported};
pub use self::build::{Built, PodRequest, Substitute, build};
pub use self::collector::{CLEAN_UP_LABEL, COLLECTOR};
pub(crate) use self::collector::{CollectorRequest, build_collector};
pub use self::config::PodConfig;
pub use self::error::BuildError;
pub use self::http::{HttpPodRequest, build_http};
pub use self::metadata::{initial_progress, owner_reference};
pub(crate) use self::naming::fnv1a;
pub use self::naming::{name, node_id};
pub use self::patch::{PatchError, PatchWarning, PatchWarningKind, check_patch};
pub use self::plugin::build_plugin;
pub use self::repository::repository_location;

#[cfg(test)]
mod tests;
