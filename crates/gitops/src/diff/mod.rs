//! Whether a live object is what git says, as a pure function of the two.

mod changes;
mod ignore;
mod lists;
mod manifests;
mod merge;
mod past;
mod secret;
mod spelling;

use std::cell::Cell;
use std::sync::{Arc, LazyLock};

use serde_json::Value;
use tiphys_api::FieldPath;
use tiphys_api::cd::names::FIELD_MANAGER;
use tiphys_api::cd::names::annotation::LAST_APPLIED;
use tiphys_template::jq;

pub(crate) use self::ignore::with_ignored;
use self::ignore::{Ignored, Sides};
use self::merge::{Merge, Place};
use self::past::Records;
pub use self::secret::scrub;
pub(crate) use self::spelling::decode;
use crate::compare::{Compared, Context, State};
use crate::managers::Entry;
use crate::marks;
use crate::resource::{Resource, ResourceKey};
use crate::settings::IgnoreStatus;
use crate::shape::Shape;
use crate::tracking::Tracking;
use crate::value::{members, object_at, take};

/// Metadata that only the server sets. A manifest that was exported from a cluster may have it all the same.
const SERVER_METADATA: [&str; 8] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("ignoreDifferences: {0:?} is not a valid jq path expression")]
    InvalidJq(String),
    #[error("ignoreDifferences: jq path expression {expression:?}: {cause}")]
    Jq { expression: String, cause: jq::Error },
}

/// An object as it is and as a sync would leave it, fit to be shown.
#[derive(Clone, Debug, PartialEq)]
pub struct Diff {
    /// Null if it does not exist.
    pub live: Value,
    /// Null if it would be pruned.
    pub predicted: Value,
    /// Where the two differ, if both exist.
    pub paths: Vec<FieldPath>,
}

impl Diff {
    pub fn between(live: Value, predicted: Value) -> Self {
        let paths =
            if live.is_null() || predicted.is_null() { Vec::new() } else { changes::between(&live, &predicted) };
        Self { live, predicted, paths }
    }
}

/// All that a diff depends on beside the two objects, so that it can be kept until one of the three changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Rules {
    schema: Schema,
    ignored: Ignored,
    ignores_status: bool,
    is_server_side: bool,
    tracking: Tracking,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Schema {
    BuiltIn(&'static Shape),
    Custom(Arc<Shape>),
}

/// How a manifest is to be merged into a live object.
#[derive(Clone, Copy)]
pub(crate) struct Manner {
    pub(crate) is_server_side: bool,
    pub(crate) respects_ignored: bool,
    pub(crate) includes_status: bool,
}

/// Both sides in the form in which they are compared, and the merge of the two.
pub(crate) struct Prediction {
    pub(crate) live: Value,
    pub(crate) predicted: Value,
    /// The manifest with the live values of ignored fields, if any of those differ.
    pub(crate) respectful: Option<Value>,
    /// A server-side apply alone would not lead to `predicted`.
    pub(crate) needs_patch: bool,
}

impl Rules {
    pub(crate) fn of(context: &Context, target: &Resource) -> Self {
        static NO_SCHEMA: LazyLock<Arc<Shape>> = LazyLock::new(|| Arc::new(Shape::of_custom(&Value::Null)));
        let (key, spec, settings) = (target.key(), &context.app.spec, context.settings);
        let custom = || context.discovery.shape(target.api_version(), &key.kind).unwrap_or(&NO_SCHEMA);
        Self {
            schema: Shape::of_built_in(target.api_version(), &key.kind)
                .map_or_else(|| Schema::Custom(Arc::clone(custom())), Schema::BuiltIn),
            ignored: Ignored::of(key, spec, settings),
            ignores_status: match settings.compare.ignore_status {
                IgnoreStatus::All => true,
                IgnoreStatus::Crd => key.is_definition(),
                IgnoreStatus::None => false,
            },
            is_server_side: marks::sync_options(target).server_side_apply.or(spec.sync_options().server_side_apply)
                == Some(true),
            tracking: settings.tracking.clone(),
        }
    }

    pub(crate) fn shape(&self) -> &Shape {
        match &self.schema {
            Schema::BuiltIn(shape) => shape,
            Schema::Custom(shape) => shape,
        }
    }

    pub(crate) fn is_custom(&self) -> bool {
        matches!(self.schema, Schema::Custom(_))
    }

    pub(crate) fn has_drifted(&self, target: &Resource, live: &Resource) -> Result<bool, Error> {
        self.compare(target, live).map(|prediction| prediction.predicted != prediction.live)
    }

    fn compare(&self, target: &Resource, live: &Resource) -> Result<Prediction, Error> {
        let (desired, mut live) = (target.to_json(), live.to_json());
        self.tracking.forgive_earlier_method(&desired, &mut live);
        // An object may have been applied server-side for its size, or by one operation's option.
        let was_server_side = live["metadata"]["annotations"][LAST_APPLIED].is_null()
            && Entry::all_of(&live).any(|entry| entry.is_applied_by(FIELD_MANAGER));
        let is_server_side = self.is_server_side || was_server_side;
        let includes_status = !self.ignores_status && self.is_custom();
        self.predict(desired, &live, Manner { is_server_side, respects_ignored: true, includes_status })
    }

    pub(crate) fn predict(&self, desired: Value, whole_live: &Value, manner: Manner) -> Result<Prediction, Error> {
        let (shape, is_custom) = (self.shape(), self.is_custom());
        let (mut desired, mut live) = (normalized(desired), normalized(whole_live.clone()));
        if !manner.includes_status {
            take(&mut desired, &["status"]);
            take(&mut live, &["status"]);
        }
        // The version is how the object was asked for, and no part of it.
        desired["apiVersion"] = live["apiVersion"].clone();
        let sides = Sides { desired: &desired, live: &live, whole_live, shape, is_custom };
        let respectful = if manner.respects_ignored { self.ignored.overlay(&sides)? } else { None };
        let respectful = respectful.filter(|respectful| *respectful != desired);

        let records = Records::of(whole_live, is_custom);
        let merge = Merge { is_custom, is_server_side: manner.is_server_side, needs_patch: Cell::new(false) };
        let root = Place::root(shape, records.past(manner.is_server_side));
        let mut predicted = merge.value(respectful.as_ref().or(Some(&desired)), Some(&live), root).unwrap_or_default();
        if is_aggregated_role(&desired) {
            take(&mut predicted, &["rules"]);
            if let Some(rules) = live.get("rules") {
                predicted["rules"] = rules.clone();
            }
        }
        Ok(Prediction { live, predicted, respectful, needs_patch: merge.needs_patch.get() })
    }
}

/// A controller writes the rules of such a role, whatever git says.
pub(crate) fn is_aggregated_role(object: &Value) -> bool {
    object["aggregationRule"].is_object() && ResourceKey::of(object).is("rbac.authorization.k8s.io", "ClusterRole")
}

/// Removes the metadata that is the server's or a record of an apply.
pub(crate) fn strip_bookkeeping(object: &mut Value) {
    for name in SERVER_METADATA {
        take(object, &["metadata", name]);
    }
    take(object, &["metadata", "annotations", LAST_APPLIED]);
}

fn normalized(mut object: Value) -> Value {
    strip_bookkeeping(&mut object);
    let key = ResourceKey::of(&object);
    if key.is_secret() {
        secret::fold_string_data(&mut object);
    } else if key.is("", "LimitRange") {
        let limits = object.pointer_mut("/spec/limits").and_then(Value::as_array_mut).into_iter().flatten();
        limits.filter(|limit| limit["type"] == "Container").for_each(derive_limits);
    }
    object
}

/// The server derives the defaults that a limit on containers leaves out from its other values.
fn derive_limits(limit: &mut Value) {
    for (source, derived) in [("max", "default"), ("default", "defaultRequest"), ("min", "defaultRequest")] {
        for (resource, quantity) in members(&limit[source].clone()) {
            object_at(limit, &[derived]).entry(resource).or_insert_with(|| quantity.clone());
        }
    }
}

impl Context<'_> {
    pub fn diff(&self, resource: &Compared) -> Result<Diff, Error> {
        let alone = |object: &Resource| {
            let mut object = normalized(object.to_json());
            take(&mut object, &["status"]);
            object
        };
        let (mut live, mut predicted) = match (&resource.target, &resource.live) {
            (Some(target), Some(live)) if resource.state != State::Skipped => {
                let Prediction { live, predicted, .. } = Rules::of(self, target).compare(target, live)?;
                (live, predicted)
            }
            (_, Some(live)) if resource.state == State::Extraneous => (alone(live), Value::Null),
            (_, Some(live)) => (alone(live), alone(live)),
            (Some(target), None) if resource.state != State::Skipped => (Value::Null, alone(target)),
            (_, None) => (Value::Null, Value::Null),
        };
        if resource.key.is_secret() {
            secret::mask(&mut [&mut predicted, &mut live], &self.settings.sensitive_annotations);
        }
        Ok(Diff::between(live, predicted))
    }

    /// The object as it may be shown: a Secret's values are masked.
    pub fn masked(&self, object: &Resource) -> Value {
        let mut json = object.to_json();
        if object.key().is_secret() {
            secret::mask(&mut [&mut json], &self.settings.sensitive_annotations);
        }
        json
    }
}
