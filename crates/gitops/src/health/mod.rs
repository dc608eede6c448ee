//! Whether a live object works, and what that makes of its app.

mod app;
mod checks;
mod field;
mod rules;
mod scripts;

use serde_json::Value;
use tiphys_api::cd::{HealthStatus, HealthStatusCode};

pub use app::{Member, is_ignored, of_app, of_comparison};
pub use checks::{CheckError, Checks};
pub(crate) use field::Field;
pub use scripts::ScriptFolder;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Health {
    pub status: HealthStatusCode,
    /// May be empty.
    pub message: String,
}

impl Health {
    pub fn new(status: HealthStatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }
}

impl From<HealthStatusCode> for Health {
    fn from(status: HealthStatusCode) -> Self {
        Self::new(status, "")
    }
}

impl From<&Health> for HealthStatus {
    fn from(health: &Health) -> Self {
        Self::new(health.status, &health.message)
    }
}

/// The StorageClass of a pending PersistentVolumeClaim for which no pod has been scheduled.
///
/// If that class [`binds_on_first_use`], the claim stays Progressing until a pod mounts it, so nothing may wait for it.
pub fn pending_claim_class(object: &Value) -> Option<&str> {
    let claim = Field(object);
    let is_waiting = claim.group_and_kind() == ("", "PersistentVolumeClaim")
        && claim.text("status.phase") == "Pending"
        && !claim.has("metadata.deletionTimestamp")
        && claim.annotation("volume.kubernetes.io/selected-node").is_none();
    let class = claim.annotation("volume.beta.kubernetes.io/storage-class");
    Some(class.unwrap_or(claim.text("spec.storageClassName"))).filter(|class| is_waiting && !class.is_empty())
}

pub fn binds_on_first_use(storage_class: &Value) -> bool {
    storage_class["volumeBindingMode"] == "WaitForFirstConsumer"
}
