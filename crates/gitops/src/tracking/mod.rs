//! The marks that tie a live object to its app, and what they prove.

pub(crate) mod fuzz;
mod id;
mod proof;

use serde_json::Value;
use tiphys_api::cd::TrackingMethod;
use tiphys_api::cd::names::annotation::{INSTALLATION_ID, TRACKING_ID};
use tiphys_api::cd::names::label;

use self::id::TrackingId;
pub use self::proof::{Proof, Purpose, Unproven};
use crate::compare::Context;
use crate::resource::{Resource, ResourceKey};
use crate::value::{items, members, object_at, take, text};

const MAX_LABEL_LENGTH: usize = 63;
/// Under this key, which Argo CD's first versions used, pod templates are labelled too.
const LEGACY_LABEL_KEY: &str = "applications.argoproj.io/app-name";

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

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{kind} {name:?}: metadata.{field} must {expected}")]
pub struct StampError {
    kind: String,
    name: String,
    field: String,
    expected: &'static str,
}

impl Tracking {
    /// The instance name of the app whose marks an object carries, be they copied or its own. An object with an owner
    /// belongs to that, and to no app.
    pub fn claimant(&self, object: &Value) -> Option<String> {
        let metadata = &object["metadata"];
        let named = self
            .app_named_by(|key| metadata["annotations"][key].as_str(), metadata["labels"][&self.label_key].as_str());
        named.filter(|_| items(&metadata["ownerReferences"]).is_empty())
    }

    /// The app that an object's marks name, even if it has an owner.
    pub(crate) fn marked_app(&self, object: &Resource) -> Option<String> {
        self.app_named_by(|key| object.annotation(key), object.label(&self.label_key))
    }

    fn app_named_by<'a>(&self, annotation: impl Fn(&str) -> Option<&'a str>, label: Option<&str>) -> Option<String> {
        if self.method == TrackingMethod::Label {
            return label.filter(|app| !app.is_empty()).map(str::to_owned);
        }
        let is_this_installation = annotation(INSTALLATION_ID).unwrap_or_default() == self.installation_id;
        TrackingId::parse(annotation(TRACKING_ID).filter(|_| is_this_installation)?).map(|id| id.app)
    }

    fn stamp(&self, object: &mut Value, app: &str, destination_namespace: &str) -> Result<(), StampError> {
        let mut key = ResourceKey::of(object);
        if self.method != TrackingMethod::Annotation {
            // A label that alone names the app cannot be cut short. The server refuses it if it is too long.
            let value = if self.method == TrackingMethod::Label { app } else { as_label(app) };
            check_texts(object, &key, "labels")?;
            object_at(object, &["metadata", "labels"]).insert(self.label_key.clone(), value.into());
            if self.label_key == LEGACY_LABEL_KEY && has_pod_template(&key) {
                object_at(object, &["spec", "template", "metadata", "labels"])
                    .insert(LEGACY_LABEL_KEY.into(), value.into());
            }
        }
        if self.method != TrackingMethod::Label {
            check_texts(object, &key, "annotations")?;
            if key.namespace.is_empty() {
                key.namespace = destination_namespace.into();
            }
            let annotations = object_at(object, &["metadata", "annotations"]);
            annotations.insert(TRACKING_ID.into(), TrackingId { app: app.into(), key }.to_string().into());
            match self.installation_id.as_str() {
                "" => annotations.remove(INSTALLATION_ID),
                id => annotations.insert(INSTALLATION_ID.into(), id.into()),
            };
        }
        Ok(())
    }

    /// Keeps a change from `label` to another method from showing every object as drifted.
    pub(crate) fn forgive_earlier_method(&self, desired: &Value, live: &mut Value) {
        let has_label = |object: &Value| !text(&object["metadata"]["labels"][&self.label_key]).is_empty();
        let id = &desired["metadata"]["annotations"][TRACKING_ID];
        if self.method == TrackingMethod::Label || id.is_null() || !has_label(live) {
            return;
        }
        object_at(live, &["metadata", "annotations"]).entry(TRACKING_ID).or_insert_with(|| id.clone());
        if !has_label(desired) {
            take(live, &["metadata", "labels", &self.label_key]);
        }
    }
}

impl Context<'_> {
    /// Puts the app's marks on a manifest, exactly as Argo CD does.
    pub fn stamp(&self, object: &mut Value) -> Result<(), StampError> {
        self.settings.tracking.stamp(object, &self.instance_name(), &self.app.spec.destination.namespace)
    }
}

fn as_label(app: &str) -> &str {
    if app.len() <= MAX_LABEL_LENGTH {
        return app;
    }
    app[..app.floor_char_boundary(MAX_LABEL_LENGTH)].trim_end_matches(|c: char| !c.is_ascii_alphanumeric())
}

fn has_pod_template(key: &ResourceKey) -> bool {
    key.is("batch", "Job")
        || ["DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"].iter().any(|kind| key.is("apps", kind))
}

fn check_texts(object: &Value, key: &ResourceKey, map: &str) -> Result<(), StampError> {
    let fault = |field, expected| Err(StampError { kind: key.kind.clone(), name: key.name.clone(), field, expected });
    let entries = &object["metadata"][map];
    match members(entries).find(|(_, value)| !value.is_string() && !value.is_null()) {
        Some((name, _)) => fault(format!("{map}[{name:?}]"), "be text: put it in quotes"),
        None if entries.is_object() || entries.is_null() => Ok(()),
        None => fault(map.into(), "be a map"),
    }
}
