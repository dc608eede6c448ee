//! The pod that deletes stored artifacts. It needs no rights in the cluster: its exit code is its report.

use jiff::Timestamp;
use serde_json::Value;
use tiphys_api::k8s::{ObjectMeta, OwnerReference, Pod, PodSpec};
use tiphys_api::names::container::MAIN;
use tiphys_api::names::label;
use tiphys_api::workflow::{Artifact, ArtifactGc, ArtifactGcStrategy, Template, WorkflowSpec};

use super::build::Tags;
use super::{
    BuildError, PodConfig, PodRequest, containers, credentials, environment, owner_reference, patch, settings,
};

/// On each pod that the controller's clean-up watches. On a step's pod, its value is the strategy of `podGC`.
pub const CLEAN_UP_LABEL: &str = "tiphys.dev/clean-up";
/// Its value on this pod.
pub const COLLECTOR: &str = "artifact-gc";

const COMPONENT_LABEL: &str = "workflows.argoproj.io/component";
const STRATEGY_ANNOTATION: &str = "workflows.argoproj.io/artifact-gc-strategy";
/// So that one which cannot start, as for want of its image, ends in a failure that is reported.
const DEADLINE_SECONDS: i64 = 3600;

pub(crate) struct CollectorRequest<'a> {
    pub(crate) workflow: &'a ObjectMeta,
    pub(crate) spec: &'a WorkflowSpec,
    pub(crate) name: &'a str,
    pub(crate) strategy: ArtifactGcStrategy,
    pub(crate) access: &'a ArtifactGc,
    pub(crate) artifacts: Vec<Artifact>,
    pub(crate) config: &'a PodConfig,
}

/// As in Argo, the workflow's pod settings are for its steps. This one takes only the means to pull its image.
pub(crate) fn build_collector(collector: &CollectorRequest<'_>) -> Result<Pod, BuildError> {
    let spec = WorkflowSpec {
        service_account_name: collector.access.service_account_name.clone(),
        image_pull_secrets: collector.spec.image_pull_secrets.clone(),
        pod_spec_patch: collector.spec.artifact_gc.as_ref().map(|gc| gc.pod_spec_patch.clone()).unwrap_or_default(),
        ..WorkflowSpec::default()
    };
    let mut template = Template::default();
    template.outputs.artifacts.clone_from(&collector.artifacts);
    let request = PodRequest {
        workflow: collector.workflow,
        spec: &spec,
        template: &template,
        boundary: None,
        node_id: collector.name,
        node_name: collector.name,
        pod_name: collector.name,
        deadline: None,
        now: Timestamp::UNIX_EPOCH,
        on_exit: false,
        capture_result: false,
        claims: &[],
        config: collector.config,
    };
    let mut verbatim = |_: &mut Value| Ok(());
    let tags = &mut Tags(&mut verbatim);

    let mut main = containers::executor(MAIN, "delete-artifacts", &template, collector.config);
    main.security_context.get_or_insert_with(containers::least_privilege);
    environment::hand_over(&request, &template, &mut main);
    let mut volumes = credentials::mount(&request, &template, vec![&mut main], tags)?;
    // A Secret that has gone fails the pod, which would otherwise wait for it.
    volumes.iter_mut().filter_map(|volume| volume.secret.as_mut()).for_each(|secret| secret.optional = Some(true));
    let mut spec = PodSpec {
        containers: vec![main],
        volumes: Some(volumes),
        active_deadline_seconds: Some(DEADLINE_SECONDS),
        ..settings::pod_level(&request, tags)?
    };
    let mut metadata = metadata(collector);
    patch::apply_all(&request, &mut metadata, &mut spec, tags, &mut Vec::new())?;
    metadata.labels.get_or_insert_default().insert(CLEAN_UP_LABEL.to_owned(), COLLECTOR.to_owned());
    Ok(Pod { metadata, spec: Some(spec), status: None })
}

fn metadata(collector: &CollectorRequest<'_>) -> ObjectMeta {
    let mut given = collector.access.pod_metadata.clone().unwrap_or_default();
    let own = [(label::WORKFLOW, collector.workflow.name.as_deref()), (COMPONENT_LABEL, Some(COLLECTOR))];
    let own = own.into_iter().chain([(label::CONTROLLER_INSTANCE_ID, collector.config.instance_id.as_deref())]);
    given.labels.extend(own.filter_map(|(key, value)| Some((key.to_owned(), value?.to_owned()))));
    given.annotations.insert(STRATEGY_ANNOTATION.to_owned(), collector.strategy.to_string());
    ObjectMeta {
        name: Some(collector.name.to_owned()),
        namespace: collector.workflow.namespace.clone(),
        labels: Some(given.labels),
        annotations: Some(given.annotations),
        // The workflow waits for this pod to end, so its deletion must not wait for the pod to go.
        owner_references: Some(vec![OwnerReference {
            block_owner_deletion: None,
            ..owner_reference(collector.workflow)
        }]),
        ..ObjectMeta::default()
    }
}
