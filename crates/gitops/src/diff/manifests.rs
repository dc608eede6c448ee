//! Two manifests of one object, where there is no live one.

use serde_json::Value;
use tiphys_api::cd::names::annotation::LAST_APPLIED;

use super::{Rules, normalized, secret};
use crate::compare::Context;
use crate::resource::Resource;
use crate::value::object_at;

impl Context<'_> {
    /// Fit to be shown side by side: only equal values of a Secret get equal masks. Null for one that is absent.
    pub fn masked_pair(&self, pair: [Option<&Resource>; 2]) -> [Value; 2] {
        let [mut old, mut new] = pair.map(|object| object.map_or(Value::Null, |object| normalized(object.to_json())));
        if pair.iter().flatten().any(|object| object.key().is_secret()) {
            secret::mask(&mut [&mut old, &mut new], &self.settings.sensitive_annotations);
        }
        [old, new]
    }

    /// Whether an object that was synced from `old` is out of sync with `new`.
    pub fn would_drift(&self, old: &Resource, new: &Resource) -> bool {
        let mut live = old.to_json();
        object_at(&mut live, &["metadata", "annotations"]).insert(LAST_APPLIED.into(), old.text().into());
        Resource::new(&live).map_or(true, |live| Rules::of(self, new).has_drifted(new, &live) != Ok(false))
    }
}
