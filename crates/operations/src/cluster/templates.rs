//! The verbs for WorkflowTemplates and ClusterWorkflowTemplates.

use std::path::PathBuf;

use serde_json::Value;
use tiphys_api::json::Json;
use tiphys_api::workflow::WorkflowTemplate;
use tiphys_workflow::Reach;

use super::objects::{Collection, Kind, despite_conflicts};
use super::{Cluster, Prepared, document};
use crate::inputs::batch::Batch;
use crate::inputs::refuse_errors;
use crate::inputs::resource::Kind as InputKind;
use crate::{Error, Selector, lint};

/// A cluster's templates of one kind.
pub struct Templates {
    cluster: Cluster,
    reach: Reach,
}

/// A template of either kind, as the cluster holds it.
#[derive(Clone, Debug)]
pub struct Template {
    /// As far as it can be read.
    pub template: WorkflowTemplate,
    pub document: Value,
}

impl Template {
    fn new(document: Value) -> Self {
        Self { template: WorkflowTemplate::from_json_with_problems(document.clone()).0, document }
    }

    pub fn name(&self) -> &str {
        document::metadata(&self.document, "name")
    }

    /// Empty for a ClusterWorkflowTemplate.
    pub fn namespace(&self) -> &str {
        document::metadata(&self.document, "namespace")
    }
}

impl Templates {
    pub fn new(cluster: Cluster, reach: Reach) -> Self {
        Self { cluster, reach }
    }

    /// Checks the templates in files and folders. References resolve to those, and then to the cluster's.
    pub async fn lint(&self, paths: &[PathBuf]) -> Result<lint::Outcome, Error> {
        let batch = self.read(paths);
        Ok(batch.lint(&self.cluster.look_up(&batch).await?))
    }

    /// Refuses them all if any is not valid.
    pub async fn prepare(&self, paths: &[PathBuf]) -> Result<Prepared<WorkflowTemplate>, Error> {
        let batch = self.read(paths);
        let warnings = refuse_errors(batch.lint(&self.cluster.look_up(&batch).await?).diagnostics)?;
        Ok(Prepared { items: batch.templates(), warnings })
    }

    pub async fn create(&self, template: &WorkflowTemplate) -> Result<Template, Error> {
        let created =
            self.collection(template.metadata.namespace.as_deref())?.create(&self.object(template), false).await;
        Ok(Template::new(created?))
    }

    /// Replaces the spec, the labels and the annotations. The rest of the metadata stays.
    pub async fn update(&self, template: &WorkflowTemplate) -> Result<Template, Error> {
        let namespace = template.metadata.namespace.clone().unwrap_or_else(|| self.cluster.namespace.clone());
        let beside = Self::new(Cluster { namespace, ..self.cluster.clone() }, self.reach);
        let wanted = self.object(template);
        despite_conflicts(async || {
            let object = document::updated(beside.get(document::metadata(&wanted, "name")).await?.document, &wanted);
            Ok(Template::new(self.collection(Some(beside.cluster.namespace()))?.replace(&object).await?))
        })
        .await
    }

    pub async fn get(&self, name: &str) -> Result<Template, Error> {
        let object = self.cluster.stored(Kind::Template(self.reach), name).await?;
        self.cluster.require_ours(&object)?;
        Ok(Template::new(object))
    }

    /// By namespace and name.
    pub async fn list(&self, labels: &Selector, in_every_namespace: bool) -> Result<Vec<Template>, Error> {
        let found = self.cluster.list_ours(Kind::Template(self.reach), labels, in_every_namespace).await?;
        Ok(found.into_iter().map(Template::new).collect())
    }

    pub async fn delete(&self, template: &Template) -> Result<(), Error> {
        let key = document::key(&template.document);
        Ok(self.collection(Some(&key.namespace))?.delete(&key.name, &key.uid).await?)
    }

    fn read(&self, paths: &[PathBuf]) -> Batch {
        Batch::read(paths, InputKind::Template(self.reach), self.cluster.namespace())
    }

    fn collection(&self, namespace: Option<&str>) -> Result<Collection, super::Error> {
        self.cluster.collection(Kind::Template(self.reach), namespace)
    }

    fn object(&self, template: &WorkflowTemplate) -> Value {
        let mut object = template.to_json();
        object["kind"] = self.reach.kind().into();
        self.cluster.mark_as_ours(&mut object);
        object
    }
}
