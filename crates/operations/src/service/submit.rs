//! Checking a manifest, and starting a workflow from one or from a stored resource.

use std::collections::BTreeMap;

use serde_json::Value;
use tiphys_api::k8s::OwnerReference;
use tiphys_api::names::{API_VERSION, label};
use tiphys_api::workflow::Workflow;

use super::shelf::Shelf;
use super::{Resource, Service};
use crate::access::Login;
use crate::cluster::{Delivery, Kind, Stored, workflow_from_template};
use crate::inputs::batch::Batch;
use crate::inputs::resource::Kind as InputKind;
use crate::inputs::{Adjustments, Diagnostic, Refused};
use crate::workflows::{Liveness, Record};
use crate::{Caller, Code, Error, names};

const ACTOR: &str = "workflows.argoproj.io/actor";
const ACTION: &str = "workflows.argoproj.io/action";
const MAX_LABEL_LENGTH: usize = 63;
/// How many of the faults of a manifest an error names.
const MAX_FAULTS_TOLD: usize = 20;

/// One resource. Its `apiVersion` and `kind` may be left out of JSON.
#[derive(Clone, Debug)]
pub enum Manifest {
    Json(Value),
    /// YAML or JSON, in which a diagnostic has a line and a column.
    Text(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linted {
    Workflow,
    Resource(Resource),
}

#[derive(Clone, Debug, Default)]
pub struct SubmitOptions {
    pub adjustments: Adjustments,
    pub annotations: Vec<(String, String)>,
    /// Each artifact argument with the key that its upload was given.
    pub artifacts: Vec<(String, String)>,
    pub owner: Option<OwnerReference>,
    pub pod_priority_class: Option<String>,
    pub delivery: Delivery,
}

impl Manifest {
    pub(super) fn into_batch(self, linted: Linted, namespace: &str) -> Result<Batch, Error> {
        let kind = match linted {
            Linted::Workflow => InputKind::Workflow,
            Linted::Resource(resource) => resource.input_kind()?,
        };
        let batch = match self {
            Self::Text(text) => Batch::of_text(text, kind, namespace),
            Self::Json(Value::Object(mut fields)) => {
                for (field, default) in [("apiVersion", API_VERSION), ("kind", kind.as_str())] {
                    let value = fields.entry(field).or_insert(Value::Null);
                    if value.is_null() || *value == "" {
                        *value = default.into();
                    }
                }
                Batch::of_json(fields.into(), kind, namespace)
            }
            Self::Json(_) => return Err(invalid(format!("the request has no {}", kind.as_str()))),
        };
        let is_global = linted == Linted::Resource(Resource::ClusterTemplate);
        // References are looked up, and rights checked, in the namespace of the request alone.
        match batch.references().into_keys().find(|named| named != namespace && !is_global) {
            Some(named) => Err(invalid(format!("the manifest names namespace {named}, and the request {namespace}"))),
            None if batch.len() > 1 => Err(invalid(format!("there may be only one {}", kind.as_str()))),
            None => Ok(batch),
        }
    }
}

impl Service {
    /// Errors and warnings.
    pub async fn lint(
        &self,
        caller: &Caller,
        namespace: &str,
        linted: Linted,
        manifest: Manifest,
    ) -> Result<Vec<Diagnostic>, Error> {
        let namespace = match linted {
            Linted::Resource(resource) => self.home_of(resource, namespace)?.to_owned(),
            Linted::Workflow => self.namespace(namespace)?.to_owned(),
        };
        self.carry_out(caller, async move |service, caller| {
            let shelf = service.shelf(caller, Some(&namespace)).await?;
            let batch = manifest.into_batch(linted, &namespace)?;
            Ok(batch.lint(&shelf.look_up(&batch).await?).diagnostics)
        })
        .await
    }

    pub async fn create(
        &self,
        caller: &Caller,
        namespace: &str,
        manifest: Manifest,
        options: &SubmitOptions,
    ) -> Result<Record, Error> {
        let (namespace, options) = (self.namespace(namespace)?.to_owned(), options.clone());
        self.carry_out(caller, async move |service, caller| {
            caller.review("create", "workflows", Some(&namespace), None).await?;
            let shelf = service.shelf(caller, Some(&namespace)).await?;
            service.submit(caller, &shelf, &manifest.into_batch(Linted::Workflow, &namespace)?, options).await
        })
        .await
    }

    pub async fn submit_from(
        &self,
        caller: &Caller,
        namespace: &str,
        Stored { kind, name }: Stored,
        options: &SubmitOptions,
    ) -> Result<Record, Error> {
        let (namespace, options) = (self.namespace(namespace)?.to_owned(), options.clone());
        self.carry_out(caller, async move |service, caller| {
            caller.review("create", "workflows", Some(&namespace), None).await?;
            let shelf = service.shelf(caller, Some(&namespace)).await?;
            let object = match kind {
                Kind::Template(reach) => {
                    let mut object = workflow_from_template(reach, &name);
                    match shelf.get(kind, &namespace, &name).await {
                        Ok(template) if !options.artifacts.is_empty() => {
                            object["spec"]["arguments"]["artifacts"] =
                                service.uploaded(&namespace, template, &options.artifacts).await?;
                        }
                        // One may run a template without the right to read it.
                        Err(error) if error.code() == Code::PermissionDenied && options.artifacts.is_empty() => {}
                        outcome => drop(outcome?),
                    }
                    object
                }
                _ if options.artifacts.is_empty() => shelf.get(kind, &namespace, &name).await?,
                _ => return Err(invalid("submitOptions.artifacts works only with a template")),
            };
            service.submit(caller, &shelf, &Batch::of(&name, object, &namespace), options).await
        })
        .await
    }

    pub(super) async fn submit(
        &self,
        caller: &Caller,
        shelf: &Shelf,
        batch: &Batch,
        options: SubmitOptions,
    ) -> Result<Record, Error> {
        let found = shelf.look_up(batch).await?;
        let (mut workflows, _) = batch.workflows(&found, &options.adjustments).map_err(refusal)?;
        let mut workflow = workflows.pop().ok_or_else(|| invalid("the request has no Workflow"))?;
        let delivery = options.delivery;
        complete(&mut workflow, options, caller)?;
        let record = match shelf {
            Shelf::Cluster(cluster, _) => cluster.submit(&workflow, delivery).await?,
            Shelf::Local(runs, host) if delivery == Delivery::Create => host.submit(runs, workflow, &found).await?,
            Shelf::Local(..) => Record::new(workflow, Liveness::Running),
        };
        if delivery == Delivery::Create { self.created(caller, record).await } else { Ok(record) }
    }
}

fn complete(
    Workflow { metadata, spec, .. }: &mut Workflow,
    options: SubmitOptions,
    caller: &Caller,
) -> Result<(), Error> {
    let labels = metadata.labels.get_or_insert_default();
    labels.retain(|key, _| !key.starts_with(label::CREATOR));
    labels.extend(creator_labels(caller));
    labels.iter().try_for_each(|(key, value)| check_label(key, value))?;
    metadata.labels.take_if(|labels| labels.is_empty());
    for (key, value) in options.annotations {
        metadata.annotations.get_or_insert_default().insert(key, value);
    }
    if let Some(owner) = options.owner {
        metadata.owner_references.get_or_insert_default().push(owner);
    }
    if let Some(class) = options.pod_priority_class {
        spec.pod_priority_class_name = class;
    }
    Ok(())
}

/// A cluster would refuse it too, and this machine is to be no more lenient.
pub(super) fn check_label(key: &str, value: &str) -> Result<(), Error> {
    if names::is_label_key(key) && names::is_label_value(value) {
        return Ok(());
    }
    Err(invalid(format!("metadata.labels: {key}={value} is not valid as a label")))
}

/// Who made an object, under Argo's labels.
pub(super) fn creator_labels(caller: &Caller) -> BTreeMap<String, String> {
    identity_labels(caller, label::CREATOR).filter_map(|(key, value)| Some((key, value?))).collect()
}

/// A merge patch of labels that says who did `action` last, and leaves nothing of who acted before.
pub(super) fn actor_labels(caller: &Caller, action: &str) -> Value {
    let mut labels: BTreeMap<_, _> = identity_labels(caller, ACTOR).collect();
    labels.insert(ACTION.to_owned(), labels.values().any(Option::is_some).then(|| action.to_owned()));
    labels.into_iter().collect()
}

fn identity_labels(caller: &Caller, start: &str) -> impl Iterator<Item = (String, Option<String>)> {
    let identity = caller.identity();
    let is_known = !matches!(identity.login, Login::Unbound | Login::Anonymous);
    let facts = [
        ("", is_known.then(|| identity.subject.clone())),
        ("-email", identity.email.as_ref().map(|email| email.replacen('@', ".at.", 1))),
        ("-preferred-username", identity.preferred_username.clone()),
    ];
    facts.into_iter().map(move |(suffix, fact)| {
        (format!("{start}{suffix}"), fact.map(|fact| as_label(&fact)).filter(|value| !value.is_empty()))
    })
}

/// The end of a long name tells more than its start.
fn as_label(text: &str) -> String {
    let plain = text.replace(|character: char| !character.is_ascii_alphanumeric() && !"_.".contains(character), "-");
    plain[plain.len().saturating_sub(MAX_LABEL_LENGTH)..].trim_matches(['-', '_', '.']).to_owned()
}

/// Names each fault by its field, since a caller who sent JSON has no lines.
pub fn refusal(Refused { diagnostics }: Refused) -> Error {
    let describe = |Diagnostic { path, message, suggestion, .. }: &Diagnostic| {
        let field = if path.segments().is_empty() { String::new() } else { format!("{path}: ") };
        let hint = suggestion.as_ref().map(|name| format!(" (did you mean '{name}'?)")).unwrap_or_default();
        format!("{field}{message}{hint}")
    };
    let faults = diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).take(MAX_FAULTS_TOLD).map(describe);
    invalid(faults.collect::<Vec<_>>().join("; "))
}

pub(super) fn invalid(why: impl Into<String>) -> Error {
    Code::InvalidArgument.error(why.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_becomes_a_label() {
        assert_eq!(as_label("system:serviceaccount:argo:ci"), "system-serviceaccount-argo-ci");
        assert_eq!(as_label("(é)"), "");
        assert!(names::is_label_value(&as_label(&"é:x".repeat(100))));
    }
}
