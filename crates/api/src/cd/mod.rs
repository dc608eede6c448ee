//! The resources of Argo CD.
//!
//! Go's zero values are kept: an empty string, list or map is unset. Fields that Argo CD's own CRDs require are
//! written even when empty, so that what Tiphys writes is valid under them.

mod application;
mod cluster;
mod hydrator;
pub mod names;
mod operation;
mod project;
mod set;
mod settings;
mod source;
mod status;
mod sync_options;

pub use application::*;
pub use cluster::*;
pub use hydrator::*;
pub use operation::*;
pub use project::*;
pub use set::*;
pub use settings::*;
pub use source::*;
pub use status::*;
pub use sync_options::*;

fn qualify(namespace: &str, name: &str) -> String {
    if namespace.is_empty() { name.to_owned() } else { format!("{namespace}/{name}") }
}
