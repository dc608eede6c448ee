//! The form of an action that needs no script.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Action, Change, Error, Parameters, argo, workloads};
use crate::health::Field;
use crate::resource::ResourceKey;
use crate::value::{object_at, take};

pub(super) struct BuiltIn {
    pub(super) name: &'static str,
    title: &'static str,
    /// Font Awesome's name for it.
    icon: &'static str,
    offer: fn(Field) -> Offer,
    deed: Deed,
}

pub(super) enum Offer {
    Enabled,
    Disabled,
    Hidden,
}

pub(super) enum Deed {
    /// Gives the dotted paths of fields and their new values. Null removes a field, and an object is merged into it.
    Set(fn(Field, Timestamp) -> Vec<(&'static str, Value)>),
    Create(fn(Field, Timestamp) -> Value),
    Scale,
}

const REPLICAS: &str = "replicas";

impl Offer {
    pub(super) fn enabled_if(is_of_use: bool) -> Self {
        if is_of_use { Self::Enabled } else { Self::Disabled }
    }

    pub(super) fn shown_if(is_of_use: bool) -> Self {
        if is_of_use { Self::Enabled } else { Self::Hidden }
    }
}

impl BuiltIn {
    pub(super) const fn new(name: &'static str, icon: &'static str, deed: Deed) -> Self {
        Self { name, title: "", icon, offer: |_| Offer::Enabled, deed }
    }

    pub(super) const fn titled(self, title: &'static str) -> Self {
        Self { title, ..self }
    }

    pub(super) const fn offered(self, offer: fn(Field) -> Offer) -> Self {
        Self { offer, ..self }
    }

    pub(super) fn all_for(key: &ResourceKey) -> &'static [Self] {
        match (key.group.as_str(), key.kind.as_str()) {
            ("apps", "Deployment") => workloads::DEPLOYMENT,
            ("apps", "StatefulSet") => workloads::STATEFUL_SET,
            ("apps", "DaemonSet") => workloads::DAEMON_SET,
            ("batch", "CronJob") => workloads::CRON_JOB,
            ("batch", "Job") => workloads::JOB,
            ("argoproj.io", "AnalysisRun") => argo::ANALYSIS_RUN,
            ("argoproj.io", "Application") => argo::APPLICATION,
            ("argoproj.io", "CronWorkflow") => argo::CRON_WORKFLOW,
            ("argoproj.io", "Rollout") => argo::ROLLOUT,
            ("argoproj.io", "Workflow") => argo::WORKFLOW,
            ("argoproj.io", "WorkflowTemplate") => argo::WORKFLOW_TEMPLATE,
            _ => &[],
        }
    }

    pub(super) fn offer(&self, object: &Value) -> Option<Action> {
        let is_disabled = match (self.offer)(Field(object)) {
            Offer::Enabled => false,
            Offer::Disabled => true,
            Offer::Hidden => return None,
        };
        Some(Action {
            name: self.name.to_owned(),
            display_name: self.title.to_owned(),
            icon_class: if self.icon.is_empty() { String::new() } else { format!("fa fa-fw fa-{}", self.icon) },
            params: self.parameter().into_iter().map(str::to_owned).collect(),
            is_disabled,
        })
    }

    pub(super) fn run(&self, object: &Value, parameters: &Parameters, now: Timestamp) -> Result<Change, Error> {
        if let Some(name) = parameters.keys().find(|name| Some(name.as_str()) != self.parameter()) {
            return Err(Error::Parameter(format!("the action {} has no parameter {name:?}", self.name)));
        }
        let fields = match self.deed {
            Deed::Create(make) => return Ok(Change::Create(make(Field(object), now))),
            Deed::Set(fields) => fields(Field(object), now),
            Deed::Scale => vec![("spec.replicas", replicas(parameters)?.into())],
        };
        let mut changed = object.clone();
        for (path, value) in fields {
            set(&mut changed, path, value);
        }
        Ok(Change::Become(changed))
    }

    fn parameter(&self) -> Option<&'static str> {
        matches!(self.deed, Deed::Scale).then_some(REPLICAS)
    }
}

fn replicas(parameters: &Parameters) -> Result<i32, Error> {
    let given =
        parameters.get(REPLICAS).ok_or_else(|| Error::Parameter(format!("scale needs the parameter {REPLICAS}")))?;
    let count = given.trim().parse().ok().filter(|count| *count >= 0);
    count.ok_or_else(|| Error::Parameter(format!("invalid number: {REPLICAS} must be 0 or more, not {given:?}")))
}

pub(super) fn set(object: &mut Value, path: &str, value: Value) {
    let path: Vec<_> = path.split('.').collect();
    match (value, path.split_last()) {
        (Value::Null, _) | (_, None) => drop(take(object, &path)),
        (Value::Object(fields), _) => object_at(object, &path).extend(fields),
        (value, Some((name, parents))) => drop(object_at(object, parents).insert((*name).to_owned(), value)),
    }
}

pub(super) fn time(now: Timestamp) -> Value {
    format!("{now:.0}").into()
}

/// An object that `parent` owns, named after it and `suffix`, with the labels and annotations of `template`.
pub(super) fn offspring(parent: Field, kind: &str, suffix: impl std::fmt::Display, template: Field) -> Value {
    let api_version = parent.text("apiVersion");
    let owner = json!({
        "apiVersion": api_version, "kind": parent.text("kind"), "name": parent.name(), "uid": parent.text("metadata.uid"),
    });
    let mut metadata = json!({
        "name": format!("{}-{suffix}", parent.name()), "namespace": parent.text("metadata.namespace"),
        "ownerReferences": [owner],
    });
    for field in ["labels", "annotations", "finalizers"] {
        set(&mut metadata, field, template.at(field).0.clone());
    }
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
}
