//! The requests that make a live object what git says.
//!
//! They leave the records that Argo CD's do, so that either product can apply after the other.

mod migration;
mod patch;

use serde_json::Value;
use tiphys_api::cd::names::FIELD_MANAGER;
use tiphys_api::cd::names::annotation::LAST_APPLIED;
use tiphys_template::go;

use crate::compare::Context;
use crate::diff::{self, Manner, Prediction, Rules};
use crate::managers::Entry;
use crate::resource::Resource;
use crate::shape::Shape;
use crate::value::{members, object_at, take, text};

/// The manager of `kubectl apply`, whose fields a server-side apply takes over unless it is told otherwise.
pub const KUBECTL_MANAGER: &str = "kubectl-client-side-apply";
/// The API server's limit on all of an object's annotations together.
const MAX_ANNOTATION_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// Becomes server-side for an object that is too big for the last applied configuration.
    #[default]
    ClientSide,
    ServerSide,
    Replace,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    pub mode: Mode,
    /// `RespectIgnoreDifferences`: ignored fields keep their live values.
    pub respect_ignored: bool,
    /// The manager whose fields a server-side apply takes over.
    pub migrate_from: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Create,
    Replace,
    MergePatch,
    StrategicPatch,
    /// Server-side, forcing conflicts.
    Apply,
}

impl Verb {
    pub fn content_type(self) -> &'static str {
        match self {
            Self::Create | Self::Replace => "application/json",
            Self::MergePatch => "application/merge-patch+json",
            Self::StrategicPatch => "application/strategic-merge-patch+json",
            Self::Apply => "application/apply-patch+yaml",
        }
    }
}

/// It has no `Debug`, since the body may be a Secret's.
#[derive(Clone, PartialEq, Eq)]
pub struct Write {
    pub verb: Verb,
    pub body: Value,
}

impl Write {
    /// The one of an object's writes that a dry run should try. Each of the others assumes that the earlier were made.
    pub fn previewed(writes: Vec<Self>) -> Option<Self> {
        writes.into_iter().find(|write| write.body["metadata"]["managedFields"].is_null())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Diff(#[from] diff::Error),
    #[error("{field}.{key} of the Secret must be {expected}")]
    SecretValue { field: &'static str, key: String, expected: &'static str },
}

impl Context<'_> {
    /// The writes, in order, that make `live` what `target` says. On a conflict, read the object again and ask again.
    pub fn writes(&self, target: &Resource, live: Option<&Resource>, options: &Options) -> Result<Vec<Write>, Error> {
        let (manifest, live) = (target.to_json(), live.map(Resource::to_json));
        if target.key().is_secret() {
            check_secret(&manifest)?;
        }
        let record = (options.mode != Mode::ServerSide).then(|| last_applied(&manifest, live.as_ref())).flatten();
        let is_server_side = record.is_none() && options.mode != Mode::Replace;
        let rules = Rules::of(self, target);
        let Some(live) = live else {
            return Ok(vec![if is_server_side {
                apply(&rules, manifest)
            } else {
                Write { verb: Verb::Create, body: whole_body(manifest, record) }
            }]);
        };

        let includes_status = rules.is_custom() && !is_server_side && options.mode != Mode::Replace;
        let manner = Manner { is_server_side, respects_ignored: options.respect_ignored, includes_status };
        let mut prediction = rules.predict(manifest.clone(), &live, manner)?;
        let manifest = prediction.respectful.take().unwrap_or(manifest);
        Ok(match record {
            _ if options.mode == Mode::Replace => {
                let mut body = whole_body(manifest, record);
                body["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
                vec![Write { verb: Verb::Replace, body }]
            }
            Some(record) => Vec::from_iter(client_side(&rules, prediction, &live, record)),
            None => server_side(&rules, &prediction, &live, manifest, options),
        })
    }
}

fn client_side(rules: &Rules, mut prediction: Prediction, live: &Value, record: String) -> Option<Write> {
    if live["metadata"]["annotations"][LAST_APPLIED] != record {
        // Both sides get the map, so that the patch cannot replace or remove it.
        object_at(&mut prediction.live, &["metadata", "annotations"]);
        object_at(&mut prediction.predicted, &["metadata", "annotations"]).insert(LAST_APPLIED.into(), record.into());
    }
    (prediction.live != prediction.predicted).then(|| patch(rules, &prediction))
}

fn patch(rules: &Rules, prediction: &Prediction) -> Write {
    let (verb, shape) =
        if rules.is_custom() { (Verb::MergePatch, Shape::unknown()) } else { (Verb::StrategicPatch, rules.shape()) };
    Write { verb, body: patch::between(&prediction.live, &prediction.predicted, shape) }
}

fn server_side(rules: &Rules, prediction: &Prediction, live: &Value, manifest: Value, options: &Options) -> Vec<Write> {
    let was_applied = Entry::all_of(live).any(|entry| entry.is_applied_by(FIELD_MANAGER));
    let has_drifted = prediction.live != prediction.predicted;
    let migration = migration::patch(live, options.migrate_from.as_deref(), has_drifted || !was_applied);
    // Nobody owns the keys that a Secret got through `stringData`, so no apply removes them.
    let drops_a_key = live["kind"] == "Secret"
        && members(&prediction.live["data"]).any(|(key, _)| prediction.predicted["data"].get(key).is_none());

    let mut writes = Vec::from_iter(migration.map(|body| Write { verb: Verb::MergePatch, body }));
    writes.extend((prediction.needs_patch || drops_a_key).then(|| patch(rules, prediction)));
    writes.push(apply(rules, manifest));
    writes
}

fn apply(rules: &Rules, manifest: Value) -> Write {
    let mut body = whole_body(manifest, None);
    if !rules.is_custom() {
        drop_nulls(&mut body);
    }
    if diff::is_aggregated_role(&body) {
        take(&mut body, &["rules"]);
    }
    Write { verb: Verb::Apply, body }
}

/// We would own the default that takes a null's place, and mistake it for something that git has dropped.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.retain(|_, field| {
            drop_nulls(field);
            !field.is_null()
        }),
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

fn whole_body(mut manifest: Value, record: Option<String>) -> Value {
    diff::strip_bookkeeping(&mut manifest);
    if let Some(record) = record {
        object_at(&mut manifest, &["metadata", "annotations"]).insert(LAST_APPLIED.into(), record.into());
    }
    manifest
}

/// The annotation's value, byte for byte as kubectl writes it, if there is room for it.
fn last_applied(manifest: &Value, live: Option<&Value>) -> Option<String> {
    let mut recorded = manifest.clone();
    object_at(&mut recorded, &["metadata", "annotations"]).remove(LAST_APPLIED);
    let record = go::to_json(&recorded) + "\n";

    let own = &recorded["metadata"]["annotations"];
    let others = live.into_iter().flat_map(|live| members(&live["metadata"]["annotations"]));
    let others = others.filter(|(key, _)| *key != LAST_APPLIED && own.get(key).is_none());
    let taken: usize = members(own).chain(others).map(|(key, value)| key.len() + text(value).len()).sum();
    (taken + LAST_APPLIED.len() + record.len() <= MAX_ANNOTATION_BYTES).then_some(record)
}

/// The server's own complaint about these would quote the value.
fn check_secret(secret: &Value) -> Result<(), Error> {
    let is_base64: fn(&str) -> bool = |value| diff::decode(value).is_some();
    for (field, expected, is_valid) in [("data", "text in base64", is_base64), ("stringData", "text", |_| true)] {
        let is_wrong = |value: &Value| !value.is_null() && !value.as_str().is_some_and(is_valid);
        if let Some((key, _)) = members(&secret[field]).find(|(_, value)| is_wrong(value)) {
            return Err(Error::SecretValue { field, key: key.clone(), expected });
        }
    }
    Ok(())
}
