//! The node's WorkflowTaskResult, written with the two rights that Argo's executor has: `create` and `patch`.

use std::time::Duration;

use http::{Method, StatusCode};
use serde_json::{Value, json};
use tiphys_api::json::Json;
use tiphys_api::k8s::OwnerReference;
use tiphys_api::names::{API_VERSION, annotation, label};
use tiphys_api::workflow::{NodeResult, Progress, Workflow, WorkflowTaskResult};

use super::PodError;
use super::environment::Identity;
use crate::ApiError;
use crate::cluster::{Call, Cluster, media};

/// How long a denial is taken for a passing one. The first is most likely a missing role; a later one would cost the
/// outputs of a step that has run.
const DOUBT_AT_FIRST: Duration = Duration::from_secs(3);
const DOUBT_LATER: Duration = Duration::from_secs(30);

pub(super) struct Reporter {
    pub cluster: Cluster,
    identity: Identity,
}

impl Reporter {
    pub(super) fn connect() -> Result<Self, PodError> {
        Ok(Self { identity: Identity::read()?, cluster: Cluster::of_pod()? })
    }

    /// A reference to the workflow, whose deletion then takes its holder too.
    pub(super) fn workflow(&self) -> OwnerReference {
        OwnerReference {
            api_version: API_VERSION.into(),
            kind: Workflow::KIND.into(),
            name: self.identity.workflow_name.clone(),
            uid: self.identity.workflow_uid.clone(),
            ..OwnerReference::default()
        }
    }

    /// Makes this pod the only one that may run the step, or fails because another one is.
    pub(super) async fn claim(&self) -> Result<(), PodError> {
        let (collection, result) = (self.collection(), self.empty_result());
        match self
            .cluster
            .call(Call::write(Method::POST, &collection, media::JSON, &result).doubting_denial(DOUBT_AT_FIRST))
            .await
        {
            Err(error) if error.is(StatusCode::CONFLICT) => {}
            created => return created.map(drop).map_err(|source| self.failed(source)),
        }
        // An earlier call of ours may have made it. A patch of nothing reads it without the right to `get`.
        let present = self.patch(media::MERGE_PATCH, &json!({})).await.map_err(|source| self.failed(source))?;
        match present["metadata"]["annotations"][annotation::POD_UID].as_str() {
            Some(uid) if uid == self.identity.pod_uid => Ok(()),
            other => Err(PodError::Fenced(format!("uid {}", other.unwrap_or("unknown")))),
        }
    }

    pub(super) async fn progress(&self, progress: Progress) -> Result<(), PodError> {
        self.tell("/progress", &progress.to_string()).await
    }

    /// Says what a step that goes on is doing.
    pub(super) async fn remark(&self, message: &str) -> Result<(), PodError> {
        self.tell("/message", message).await
    }

    async fn tell(&self, pointer: &str, value: &str) -> Result<(), PodError> {
        // A slow request must not land on top of the last report.
        let is_open = operation("test", &key("labels", label::REPORT_OUTPUTS_COMPLETED), "false");
        self.amend(vec![is_open, operation("add", pointer, value)]).await
    }

    /// Makes the last report, which vouches that `containers` have ended well or been ended.
    pub(super) async fn finish(&self, result: &NodeResult, containers: &[&str]) -> Result<(), PodError> {
        let mut operations = vec![
            operation("add", &key("labels", label::REPORT_OUTPUTS_COMPLETED), "true"),
            operation("add", &key("annotations", annotation::CONTAINERS), containers.join(",")),
        ];
        if let Value::Object(fields) = result.to_json() {
            operations.extend(fields.into_iter().map(|(field, value)| operation("add", &format!("/{field}"), value)));
        }
        self.amend(operations).await
    }

    /// Changes the result only while it is this pod's. After a retry, the same name is another pod's fence.
    async fn amend(&self, mut operations: Vec<Value>) -> Result<(), PodError> {
        operations
            .insert(0, operation("test", &key("annotations", annotation::POD_UID), self.identity.pod_uid.as_str()));
        match self.patch(media::JSON_PATCH, &operations.into()).await {
            Ok(_) => Ok(()),
            Err(error) if error.is(StatusCode::NOT_FOUND) => Err(PodError::Superseded(self.identity.node_id.clone())),
            Err(source) => Err(self.failed(source)),
        }
    }

    async fn patch(&self, media_type: &'static str, patch: &Value) -> Result<Value, ApiError> {
        let path = format!("{}/{}", self.collection(), self.identity.node_id);
        self.cluster.call(Call::write(Method::PATCH, &path, media_type, patch).doubting_denial(DOUBT_LATER)).await
    }

    fn collection(&self) -> String {
        format!("/apis/{API_VERSION}/namespaces/{}/workflowtaskresults", self.cluster.namespace())
    }

    fn empty_result(&self) -> Value {
        let Identity { workflow_name, node_id, node_name, pod_uid, instance_id, .. } = &self.identity;
        let mut result = WorkflowTaskResult::default();
        let metadata = &mut result.metadata;
        metadata.name = Some(node_id.clone());
        metadata.owner_references = Some(vec![self.workflow()]);
        let labels = metadata.labels.insert(
            [(label::WORKFLOW.into(), workflow_name.clone()), (label::REPORT_OUTPUTS_COMPLETED.into(), "false".into())]
                .into(),
        );
        labels.extend(instance_id.clone().map(|id| (label::CONTROLLER_INSTANCE_ID.into(), id)));
        metadata.annotations = Some(
            [(annotation::NODE_NAME.into(), node_name.clone()), (annotation::POD_UID.into(), pod_uid.clone())].into(),
        );
        result.to_json()
    }

    fn failed(&self, source: ApiError) -> PodError {
        let name = self.identity.node_id.clone();
        // A quota and a namespace that is being deleted answer 403 too, in other words.
        match &source {
            ApiError::Refused { code: 403, message, .. } if message.contains("\" cannot ") => {
                PodError::MayNotReport { name, source }
            }
            _ => PodError::Report { name, source },
        }
    }
}

fn operation(verb: &str, pointer: &str, value: impl Into<Value>) -> Value {
    let mut operation = json!({"op": verb, "path": pointer});
    operation["value"] = value.into();
    operation
}

/// The JSON pointer to a label or an annotation.
fn key(section: &str, name: &str) -> String {
    format!("/metadata/{section}/{}", name.replace('/', "~1"))
}
