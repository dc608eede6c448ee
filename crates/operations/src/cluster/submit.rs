//! `submit`: checks workflows against what the cluster holds, and creates them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::str::FromStr;

use serde_json::{Value, json};
use tiphys_api::json::Json;
use tiphys_api::names::{API_VERSION, label};
use tiphys_api::workflow::Workflow;
use tiphys_workflow::Reach;

use super::objects::{Kind, Part};
use super::{Cluster, document};
use crate::Error;
use crate::inputs::batch::{Batch, Found, Reference};
use crate::inputs::resource::Kind as InputKind;
use crate::inputs::{Adjustments, Diagnostic};
use crate::workflows::{Detail, Record};

/// The most templates and ConfigMaps that are fetched from one namespace for one check.
const MAX_REFERENCES: usize = 10_000;

#[derive(Clone, Debug)]
pub enum Origin {
    /// Files and folders; `-` is standard input.
    Files(Vec<PathBuf>),
    Stored(Stored),
}

/// A template or a CronWorkflow of the cluster, written `KIND/NAME`.
#[derive(Clone, Debug)]
pub struct Stored {
    pub(crate) kind: Kind,
    pub(crate) name: String,
}

impl FromStr for Stored {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let rule = "expected workflowtemplate/NAME, clusterworkflowtemplate/NAME or cronwf/NAME";
        let (kind, name) = text.split_once('/').ok_or(rule)?;
        let kind = match kind.to_ascii_lowercase().trim_end_matches('s') {
            "workflowtemplate" | "wftmpl" => Kind::Template(Reach::Namespace),
            "clusterworkflowtemplate" | "cwftmpl" | "clusterwftmpl" | "cwft" => Kind::Template(Reach::Cluster),
            "cronworkflow" | "cronwf" | "cwf" => Kind::CronWorkflow,
            _ => return Err(rule),
        };
        Ok(Self { kind, name: name.to_owned() })
    }
}

/// How far a submission goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Delivery {
    /// Nothing is sent.
    DryRun,
    /// The API server checks and completes it, and stores nothing.
    ServerDryRun,
    #[default]
    Create,
}

/// What is fit to be sent.
#[derive(Debug)]
pub struct Prepared<T> {
    pub items: Vec<T>,
    pub warnings: Vec<Diagnostic>,
}

impl Cluster {
    /// Refuses them all if any is not valid.
    pub async fn prepare(&self, origin: &Origin, adjustments: &Adjustments) -> Result<Prepared<Workflow>, Error> {
        let batch = match origin {
            Origin::Files(paths) => Batch::read(paths, InputKind::Workflow, &self.namespace),
            Origin::Stored(stored) => self.batch_from(stored).await?,
        };
        let found = self.look_up(&batch).await?;
        let (items, warnings) = batch.workflows(&found, adjustments)?;
        Ok(Prepared { items, warnings })
    }

    pub async fn submit(&self, workflow: &Workflow, delivery: Delivery) -> Result<Record, Error> {
        let mut object = workflow.to_json();
        self.mark_as_ours(&mut object);
        if delivery != Delivery::DryRun {
            let workflows = self.collection(Kind::Workflow, Some(workflow.namespace()))?;
            object = workflows.create(&object, delivery == Delivery::ServerDryRun).await?;
        }
        Ok(document::record(object, Detail::Whole))
    }

    async fn batch_from(&self, Stored { kind, name }: &Stored) -> Result<Batch, Error> {
        let object = self.stored(*kind, name).await?;
        let (title, object) = match *kind {
            Kind::Template(reach) => ("--from".to_owned(), workflow_from_template(reach, name)),
            _ => (format!("{}/{name}", kind.name()), object),
        };
        Ok(Batch::of(&title, object, &self.namespace))
    }

    /// An object of our namespace that must be there.
    pub(super) async fn stored(&self, kind: Kind, name: &str) -> Result<Value, Error> {
        self.collection(kind, Some(&self.namespace))?.require(name).await
    }

    pub(crate) async fn look_up(&self, batch: &Batch) -> Result<BTreeMap<String, Found>, Error> {
        look_up(batch, async |kind, namespace, name| {
            Ok(Vec::from_iter(self.collection(kind, Some(namespace))?.get(name, Part::Everything).await?))
        })
        .await
    }
}

/// Fetches what a batch refers to, directly or through templates, for each of its namespaces.
///
/// `fetch` is given a kind, a namespace and a name, and returns what that name may stand for.
pub(crate) async fn look_up(
    batch: &Batch,
    fetch: impl AsyncFn(Kind, &str, &str) -> Result<Vec<Value>, Error>,
) -> Result<BTreeMap<String, Found>, Error> {
    let mut by_namespace = BTreeMap::new();
    for (namespace, mut pending) in batch.references() {
        let (mut found, mut asked) = (Found::default(), BTreeSet::<Reference>::new());
        while let Some(reference) = pending.pop() {
            let kind = match reference.0 {
                InputKind::Template(reach) => Kind::Template(reach),
                InputKind::ConfigMap => Kind::ConfigMap,
                _ => continue,
            };
            if !asked.insert(reference.clone()) {
                continue;
            }
            if asked.len() > MAX_REFERENCES {
                return Err(Error::TooManyReferences(MAX_REFERENCES));
            }
            match fetch(kind, &namespace, &reference.1).await {
                Ok(objects) => {
                    for object in objects {
                        let title = format!("{}/{}", kind.name(), document::metadata(&object, "name"));
                        pending.extend(found.add(&title, object));
                    }
                }
                Err(Error::Cluster(super::Error::Forbidden(_))) => found.is_partial = true,
                Err(error) => return Err(error),
            }
        }
        by_namespace.insert(namespace, found);
    }
    Ok(by_namespace)
}

pub(crate) fn workflow_from_template(reach: Reach, name: &str) -> Value {
    let (label, reference) = match reach {
        Reach::Namespace => (label::WORKFLOW_TEMPLATE, json!({"name": name})),
        Reach::Cluster => (label::CLUSTER_WORKFLOW_TEMPLATE, json!({"name": name, "clusterScope": true})),
    };
    json!({
        "apiVersion": API_VERSION,
        "kind": "Workflow",
        "metadata": {"generateName": format!("{name}-"), "labels": {label: name}},
        "spec": {"workflowTemplateRef": reference},
    })
}
