//! The pod that sends an HTTP template's request, with the workflow's identity and from its namespace.

use jiff::Timestamp;
use serde_json::Value;
use tiphys_api::k8s::{Container, ObjectMeta, Pod, PodSpec};
use tiphys_api::names::container::MAIN;
use tiphys_api::names::{env, label};
use tiphys_api::workflow::{Http, Template, WorkflowSpec};
use tiphys_template::{Evaluator, Strictness, Variables};

use super::build::Tags;
use super::environment::literal;
use super::metadata::Section;
use super::{BuildError, PodConfig, PodRequest, containers, credentials, environment, metadata, patch, settings};

/// All that the pod of an HTTP template depends on.
#[derive(Clone, Copy, Debug)]
pub struct HttpPodRequest<'a> {
    pub workflow: &'a ObjectMeta,
    /// The effective spec.
    pub spec: &'a WorkflowSpec,
    pub node_id: &'a str,
    pub node_name: &'a str,
    pub config: &'a PodConfig,
}

/// Builds a pod of one container, named by the node's id. Like Argo's agent, it takes the workflow's pod settings,
/// and none of the template's.
pub fn build_http(request: &HttpPodRequest<'_>, http: &Http) -> Result<Pod, BuildError> {
    build_errand(request, "http", Template { http: Some(Box::new(http.clone())), ..Template::default() })
}

/// The pod in which the executor alone carries out `template`, in this role.
pub(super) fn build_errand(request: &HttpPodRequest<'_>, role: &str, template: Template) -> Result<Pod, BuildError> {
    let HttpPodRequest { workflow, spec, node_id, node_name, config } = *request;
    let globals = globals(request);
    let mut evaluator = Evaluator::new();
    let mut substitute = |value: &mut Value| {
        evaluator.substitute_json(value, &globals, Strictness::Lenient).map_err(|error| error.to_string())
    };
    let mut tags = Tags(&mut substitute);
    let metadata = tags.fill("podMetadata", spec.pod_metadata.clone().unwrap_or_default())?;
    let (task, template) =
        (template.clone(), Template { metadata, http: template.http, plugin: template.plugin, ..Template::default() });
    let request = PodRequest {
        workflow,
        spec,
        template: &template,
        boundary: None,
        node_id,
        node_name,
        pod_name: node_id,
        // The engine ends the node at the deadline, and its pod with it.
        deadline: None,
        now: Timestamp::UNIX_EPOCH,
        on_exit: false,
        capture_result: true,
        claims: &[],
        config,
    };
    assemble(&request, role, &task, &mut tags)
}

fn assemble(request: &PodRequest<'_>, role: &str, task: &Template, tags: &mut Tags<'_, '_>) -> Result<Pod, BuildError> {
    let mut main = containers::executor(MAIN, role, request.template, request.config);
    let identity = [literal(env::NODE_ID, request.node_id), literal(env::WORKFLOW_NAME, request.workflow_name())];
    main.env.get_or_insert_default().extend(identity);
    environment::identify(request, &mut main);
    environment::hand_over(request, task, &mut main);
    let volumes = credentials::mount(request, request.template, vec![&mut main], tags)?;

    // These warnings are about the workflow, so lint and its other pods give them.
    let warnings = &mut Vec::new();
    let mut metadata = metadata::of(request, warnings);
    let mut spec = PodSpec { containers: vec![main.clone()], ..settings::pod_level(request, tags)? };
    patch::apply_all(request, &mut metadata, &mut spec, tags, warnings)?;
    Section::Labels.of(&mut metadata).insert(label::HTTP.into(), "true".into());

    // The patch is written for the pods of steps: their other containers, commands and volumes have no place here.
    if let Some(patched) = spec.containers.drain(..).find(|container| container.name == MAIN) {
        let Container { env, resources, security_context, .. } = patched;
        main = Container { env, resources, security_context, ..main };
    }
    let spec = PodSpec { containers: vec![main], init_containers: None, volumes: Some(volumes), ..spec };
    Ok(Pod { metadata, spec: Some(spec), status: None })
}

fn globals(request: &HttpPodRequest<'_>) -> Variables {
    let ObjectMeta { name, namespace, uid, .. } = request.workflow;
    let mut globals = Variables::new();
    globals.set("pod.name", request.node_id);
    for (field, value) in [("name", name), ("namespace", namespace), ("uid", uid)] {
        globals.set(format!("workflow.{field}"), value.as_deref().unwrap_or_default());
    }
    for parameter in &request.spec.arguments.parameters {
        if let Some(value) = &parameter.value {
            globals.set(format!("workflow.parameters.{}", parameter.name), value.as_str());
        }
    }
    globals
}
