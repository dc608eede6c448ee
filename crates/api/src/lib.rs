//! Resource types, and manifests read as Kubernetes reads them.

pub mod cd;
pub mod crd;
pub mod cron;
pub mod duration;
mod field_path;
pub mod json;
pub mod manifest;
pub mod names;
pub mod patch;
pub mod quantity;
mod suggest;
mod wire;
pub mod workflow;

pub use field_path::{FieldPath, Segment};
pub use k8s_openapi;
pub use suggest::suggest;

/// The Kubernetes types that Argo's resources embed.
pub mod k8s {
    pub use k8s_openapi::ByteString;
    pub use k8s_openapi::api::core::v1::*;
    pub use k8s_openapi::api::policy::v1::PodDisruptionBudgetSpec;
    pub use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
    pub use k8s_openapi::apimachinery::pkg::apis::meta::v1::*;
    pub use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
}
