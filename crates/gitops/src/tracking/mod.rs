//! The marks that tie a live object to its app, and what they prove.

use tiphys_api::cd::TrackingMethod;
use tiphys_api::cd::names::label;

/// How one installation marks its objects.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tracking {
    pub method: TrackingMethod,
    pub label_key: String,
    /// Empty if none is set.
    pub installation_id: String,
}

impl Default for Tracking {
    fn default() -> Self {
        Self { method: TrackingMethod::Annotation, label_key: label::INSTANCE.into(), installation_id: String::new() }
    }
}
