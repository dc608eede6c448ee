//! The verbs for templates, CronWorkflows and event bindings. They pass JSON, so that unknown fields are kept.

use serde_json::{Value, json};
use tiphys_api::json::Json;
use tiphys_api::names::label;
use tiphys_api::workflow::CronWorkflow;
use tiphys_workflow::{Reach, cron};

use super::shelf::Shelf;
use super::submit::{check_label, creator_labels, invalid, refusal};
use super::{Linted, Manifest, Service};
use crate::cluster::{Dependents, Kind, carry_over, despite_conflicts, document};
use crate::inputs::refuse_errors;
use crate::inputs::resource::Kind as InputKind;
use crate::{Caller, Code, Error, Selector};

/// What a caller may set of an object's metadata, besides its name.
const OWN_METADATA: [&str; 4] = ["labels", "annotations", "ownerReferences", "finalizers"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Template,
    ClusterTemplate,
    CronWorkflow,
    EventBinding,
}

impl Resource {
    pub fn name(self) -> &'static str {
        self.kind().name()
    }

    pub(super) fn kind(self) -> Kind {
        match self {
            Self::Template => Kind::Template(Reach::Namespace),
            Self::ClusterTemplate => Kind::Template(Reach::Cluster),
            Self::CronWorkflow => Kind::CronWorkflow,
            Self::EventBinding => Kind::EventBinding,
        }
    }

    pub(super) fn input_kind(self) -> Result<InputKind, Error> {
        match self {
            Self::Template => Ok(InputKind::Template(Reach::Namespace)),
            Self::ClusterTemplate => Ok(InputKind::Template(Reach::Cluster)),
            Self::CronWorkflow => Ok(InputKind::CronWorkflow),
            Self::EventBinding => Err(Code::Unimplemented.error("a WorkflowEventBinding is written with kubectl")),
        }
    }
}

impl Service {
    /// By namespace and name. An empty namespace is all.
    pub async fn resources(
        &self,
        caller: &Caller,
        resource: Resource,
        namespace: &str,
        labels: &Selector,
    ) -> Result<Vec<Value>, Error> {
        let namespace = self.scope(Some(namespace))?.filter(|_| resource != Resource::ClusterTemplate);
        let (namespace, labels) = (namespace.map(str::to_owned), labels.clone());
        self.carry_out(caller, async move |service, caller| {
            let shelf = service.shelf(caller, namespace.as_deref()).await?;
            shelf.list(resource.kind(), namespace.as_deref(), &labels).await
        })
        .await
    }

    pub async fn resource(
        &self,
        caller: &Caller,
        resource: Resource,
        namespace: &str,
        name: &str,
    ) -> Result<Value, Error> {
        let name = name.to_owned();
        self.on_shelf(caller, resource, namespace, async move |shelf, _, namespace| {
            shelf.get(resource.kind(), namespace, &name).await
        })
        .await
    }

    pub async fn create_resource(
        &self,
        caller: &Caller,
        resource: Resource,
        namespace: &str,
        manifest: Manifest,
        dry_run: bool,
    ) -> Result<Value, Error> {
        self.on_shelf(caller, resource, namespace, async move |shelf, caller, namespace| {
            review(caller, "create", resource, namespace, None).await?;
            let given = checked(shelf, resource, namespace, manifest).await?;
            let mut object = json!({"apiVersion": given["apiVersion"], "kind": resource.name(), "metadata": {}});
            copy_metadata(&given, &mut object, &["name", "generateName"]);
            if resource != Resource::ClusterTemplate {
                object["metadata"]["namespace"] = namespace.into();
            }
            let creator = creator_labels(caller).into_iter().map(|(key, value)| (key, value.into())).collect();
            take_over(&mut object, &given, creator);
            let created = shelf.create(resource.kind(), object, dry_run).await?;
            note(caller, if dry_run { "rehearse" } else { "create" }, resource, &created);
            Ok(created)
        })
        .await
    }

    /// Replaces the spec and the caller's part of the metadata. A `resourceVersion`, if given, must be the stored one.
    pub async fn update_resource(
        &self,
        caller: &Caller,
        resource: Resource,
        namespace: &str,
        name: &str,
        manifest: Manifest,
    ) -> Result<Value, Error> {
        let name = name.to_owned();
        self.on_shelf(caller, resource, namespace, async move |shelf, caller, namespace| {
            review(caller, "update", resource, namespace, Some(name.as_str()).filter(|it| !it.is_empty())).await?;
            let given = checked(shelf, resource, namespace, manifest).await?;
            let named = document::metadata(&given, "name");
            if !name.is_empty() && name != named {
                return Err(invalid(format!("the manifest is named {named:?}, and the request {name:?}")));
            }
            let version = document::metadata(&given, "resourceVersion");
            let attempt = async || {
                let mut object = shelf.get(resource.kind(), namespace, named).await?;
                let mut creator = object["metadata"]["labels"].as_object().cloned().unwrap_or_default();
                creator.retain(|key, _| key.starts_with(label::CREATOR));
                let stored = CronWorkflow::from_json_with_problems(object.clone()).0.metadata;
                take_over(&mut object, &given, creator);
                if resource == Resource::CronWorkflow {
                    object = edited(object, |cron: &mut CronWorkflow| cron::carry_over(&stored, &mut cron.metadata));
                }
                if !version.is_empty() {
                    object["metadata"]["resourceVersion"] = version.into();
                }
                note(caller, "update", resource, &object);
                shelf.replace(resource.kind(), object).await
            };
            if version.is_empty() { despite_conflicts(attempt).await } else { attempt().await }
        })
        .await
    }

    pub async fn delete_resource(
        &self,
        caller: &Caller,
        resource: Resource,
        namespace: &str,
        name: &str,
        dependents: Dependents,
    ) -> Result<(), Error> {
        let name = name.to_owned();
        self.on_shelf(caller, resource, namespace, async move |shelf, caller, namespace| {
            let stored = shelf.get(resource.kind(), namespace, &name).await?;
            note(caller, "delete", resource, &stored);
            shelf.delete(resource.kind(), &stored, dependents).await
        })
        .await
    }

    pub async fn suspend_cron(
        &self,
        caller: &Caller,
        namespace: &str,
        name: &str,
        suspend: bool,
    ) -> Result<Value, Error> {
        let name = name.to_owned();
        self.on_shelf(caller, Resource::CronWorkflow, namespace, async move |shelf, caller, namespace| {
            despite_conflicts(async || {
                let stored = shelf.get(Kind::CronWorkflow, namespace, &name).await?;
                note(caller, if suspend { "suspend" } else { "resume" }, Resource::CronWorkflow, &stored);
                let object = edited(stored, |cron: &mut CronWorkflow| cron::set_suspended(cron, suspend));
                shelf.replace(Kind::CronWorkflow, object).await
            })
            .await
        })
        .await
    }

    /// The namespace in which a resource's references are looked up.
    pub(super) fn home_of<'a>(&'a self, resource: Resource, asked: &'a str) -> Result<&'a str, Error> {
        if resource == Resource::ClusterTemplate { Ok(self.default_namespace()) } else { self.namespace(asked) }
    }

    async fn on_shelf<T: Send + 'static>(
        &self,
        caller: &Caller,
        resource: Resource,
        namespace: &str,
        verb: impl AsyncFnOnce(&Shelf, &Caller, &str) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let namespace = self.home_of(resource, namespace)?.to_owned();
        self.carry_out(caller, async move |service, caller| {
            verb(&service.shelf(caller, Some(&namespace)).await?, caller, &namespace).await
        })
        .await
    }
}

fn note(caller: &Caller, verb: &str, resource: Resource, object: &Value) {
    let place = ["namespace", "name"].map(|field| document::metadata(object, field)).join("/");
    caller.note(format!("{verb} {} {}", resource.name(), place.trim_start_matches('/')));
}

/// Asked before a manifest is checked, so that who may not write hears that first.
async fn review(
    caller: &Caller,
    verb: &str,
    resource: Resource,
    namespace: &str,
    name: Option<&str>,
) -> Result<(), Error> {
    let namespace = Some(namespace).filter(|_| resource != Resource::ClusterTemplate);
    caller.review(verb, resource.kind().plural(), namespace, name).await.map(drop)
}

/// The object of a manifest that has no errors.
async fn checked(shelf: &Shelf, resource: Resource, namespace: &str, manifest: Manifest) -> Result<Value, Error> {
    let batch = manifest.into_batch(Linted::Resource(resource), namespace)?;
    refuse_errors(batch.lint(&shelf.look_up(&batch).await?).diagnostics).map_err(refusal)?;
    let object = batch.objects().pop().ok_or_else(|| invalid(format!("the request has no {}", resource.name())))?;
    let mut labels = object["metadata"]["labels"].as_object().into_iter().flatten();
    labels.try_for_each(|(key, value)| check_label(key, value.as_str().unwrap_or_default()))?;
    Ok(object)
}

/// Keeps the fields that we do not know.
fn edited(object: Value, edit: impl FnOnce(&mut CronWorkflow)) -> Value {
    let mut cron = CronWorkflow::from_json_with_problems(object.clone()).0;
    let before = cron.to_json();
    edit(&mut cron);
    carry_over(&object, &before, cron.to_json())
}

fn take_over(object: &mut Value, given: &Value, creator: serde_json::Map<String, Value>) {
    object["spec"] = given["spec"].clone();
    copy_metadata(given, object, &OWN_METADATA);
    let mut labels = given["metadata"]["labels"].as_object().cloned().unwrap_or_default();
    labels.retain(|key, _| !key.starts_with(label::CREATOR));
    labels.extend(creator);
    if !labels.is_empty() || object["metadata"]["labels"].is_object() {
        object["metadata"]["labels"] = labels.into();
    }
}

fn copy_metadata(from: &Value, to: &mut Value, fields: &[&str]) {
    let Some(metadata) = to["metadata"].as_object_mut() else { return };
    for field in fields {
        match &from["metadata"][field] {
            Value::Null => metadata.remove(*field),
            value => metadata.insert((*field).to_owned(), value.clone()),
        };
    }
}
