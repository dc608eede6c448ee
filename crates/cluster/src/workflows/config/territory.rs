//! Which workflows a controller runs, be it ours or Argo's.

use super::{Settings, settings, text};
use crate::seam::Object;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Territory {
    /// `None` for all.
    pub namespace: Option<String>,
    pub instance_id: Option<String>,
}

impl Territory {
    /// Reads nothing else, since Argo's config may hold what ours refuses.
    pub fn configured_by(config_map: &Object) -> Self {
        let mut all = settings(config_map).unwrap_or_default();
        let mut read = |key| text(key, all.remove(key)?).ok()?;
        Self { namespace: read("namespace"), instance_id: read("instanceID") }
    }

    /// Whether it has every workflow that `other` has.
    pub fn covers(&self, other: &Self) -> bool {
        self.instance_id == other.instance_id && (self.namespace.is_none() || self.namespace == other.namespace)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.covers(other) || other.covers(self)
    }
}

impl Settings {
    pub fn territory(&self) -> Territory {
        Territory { namespace: self.managed_namespace.clone(), instance_id: self.instance_id.clone() }
    }
}
