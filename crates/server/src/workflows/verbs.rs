//! The routes for one workflow, live or archived.

use std::collections::BTreeMap;

use axum::http::Method;
use serde_json::json;
use tiphys_api::workflow::{NodePhase, ShutdownStrategy};
use tiphys_operations::cluster::{Delivery, Dependents};
use tiphys_operations::inputs::Adjustments;
use tiphys_operations::service::{Linted, Manifest, SubmitOptions, Target};
use tiphys_operations::workflows::{Edit, Finalizers, Record, Resubmit, Retry};
use tiphys_operations::{Selector, nodes};

use super::add;
use super::call::{Answer, Call, json};
use super::request::{Request, pairs};
use super::resources::lint;
use crate::fields::Fields;
use crate::{Failure, JsonBody, Routes};

/// What a body repeats of its path.
const NAMES: [&str; 3] = ["name", "namespace", "uid"];

type ReadEdit = fn(&mut Request) -> Result<Edit, Failure>;

const EDITS: [(&str, ReadEdit); 5] = [
    ("suspend", |_| Ok(Edit::Suspend)),
    ("terminate", |_| Ok(Edit::ShutDown(ShutdownStrategy::Terminate))),
    ("resume", |request| Ok(Edit::Resume { nodes: selected_nodes(request)?, answers: BTreeMap::new() })),
    ("stop", read_stop),
    ("set", read_set),
];

pub(super) fn routes(routes: &mut Routes) {
    let path = |rest: &str| format!("/api/v1/workflows/{{namespace}}{rest}");
    add(routes, Method::POST, &path(""), create);
    add(routes, Method::POST, &path("/submit"), submit);
    add(routes, Method::POST, &path("/lint"), |call, body| lint(call, body, Linted::Workflow, "workflow"));
    for name in ["/{name}", "/lint", "/submit"] {
        add(routes, Method::GET, &path(name), |call: Call| get(call.target(), call));
        add(routes, Method::DELETE, &path(name), |call: Call| delete(call.target(), call));
    }
    for (verb, read) in EDITS {
        add(routes, Method::PUT, &path(&format!("/{{name}}/{verb}")), move |call, body| edit(call, body, read));
    }
    add(routes, Method::PUT, &path("/{name}/retry"), |call: Call, body| retry(call.target(), call, body));
    add(routes, Method::PUT, &path("/{name}/resubmit"), |call: Call, body| resubmit(call.target(), call, body));

    let path = |rest: &str| format!("/api/v1/archived-workflows/{rest}");
    add(routes, Method::GET, &path("{uid?}"), |call: Call| get(archived(&call), call));
    add(routes, Method::DELETE, &path("{uid?}"), |call: Call| delete(archived(&call), call));
    add(routes, Method::PUT, &path("{uid}/retry"), |call: Call, body| retry(archived(&call), call, body));
    add(routes, Method::PUT, &path("{uid}/resubmit"), |call: Call, body| resubmit(archived(&call), call, body));
}

fn archived(call: &Call) -> Target {
    Target { is_archived: true, ..call.target() }
}

fn workflow(record: Record) -> Answer {
    json(&Fields::ALL.of_workflow(record.into_json()))
}

async fn get(target: Target, call: Call) -> Answer {
    let fields = Fields::parse(call.text("fields"))?;
    json(&fields.of_workflow(call.service.get(&call.caller, &target).await?.into_json()))
}

async fn delete(target: Target, call: Call) -> Answer {
    if call.dependents()? == Dependents::Stay {
        return Err(Failure::invalid("deleteOptions: a workflow cannot be deleted without its pods"));
    }
    let finalizers = if call.flag("force")? { Finalizers::Remove } else { Finalizers::Respect };
    call.service.delete(&call.caller, &target, finalizers).await?;
    json(&json!({}))
}

async fn create(call: Call, JsonBody(body): JsonBody) -> Answer {
    let mut request = Request::new(body)?;
    let manifest = Manifest::Json(request.take("workflow")?);
    let delivery = delivery(request.is_dry_run()?, request.take("serverDryRun")?);
    request.finish(&["namespace", "instanceID"])?;
    let options = SubmitOptions { delivery, ..SubmitOptions::default() };
    workflow(call.service.create(&call.caller, call.namespace(), manifest, &options).await?)
}

async fn submit(call: Call, JsonBody(body): JsonBody) -> Answer {
    let mut request = Request::new(body)?;
    let (kind, name): (String, String) = (request.take("resourceKind")?, request.take("resourceName")?);
    let stored = format!("{kind}/{name}").parse().map_err(|_| {
        Failure::invalid(format!(
            "resourceKind {kind:?}: expected WorkflowTemplate, ClusterWorkflowTemplate or CronWorkflow"
        ))
    })?;
    let options = read_submit_options(request.inner("submitOptions")?)?;
    request.finish(&NAMES)?;
    workflow(call.service.submit_from(&call.caller, call.namespace(), stored, &options).await?)
}

async fn edit(call: Call, JsonBody(body): JsonBody, read: ReadEdit) -> Answer {
    let mut request = Request::new(body)?;
    let edit = read(&mut request)?;
    request.finish(&NAMES)?;
    workflow(call.service.edit(&call.caller, &call.target(), edit).await?)
}

async fn retry(target: Target, call: Call, JsonBody(body): JsonBody) -> Answer {
    let mut request = Request::new(body)?;
    let (restart_successful, parameters) = (request.take("restartSuccessful")?, request.take("parameters")?);
    let how = Retry { restart_successful, nodes: selected_nodes(&mut request)?, parameters };
    request.finish(&NAMES)?;
    workflow(call.service.retry(&call.caller, &target, how).await?)
}

async fn resubmit(target: Target, call: Call, JsonBody(body): JsonBody) -> Answer {
    let mut request = Request::new(body)?;
    let how = Resubmit {
        memoized: request.take("memoized")?,
        parameters: request.take("parameters")?,
        ..Resubmit::default()
    };
    request.finish(&NAMES)?;
    workflow(call.service.resubmit(&call.caller, &target, how).await?)
}

fn delivery(is_dry_run: bool, is_server_dry_run: bool) -> Delivery {
    match (is_dry_run, is_server_dry_run) {
        (true, _) => Delivery::DryRun,
        (false, true) => Delivery::ServerDryRun,
        (false, false) => Delivery::Create,
    }
}

fn read_submit_options(mut given: Request) -> Result<SubmitOptions, Failure> {
    let options = SubmitOptions {
        adjustments: Adjustments {
            parameters: given.take("parameters")?,
            entrypoint: given.given("entryPoint")?,
            name: given.given("name")?,
            generate_name: given.given("generateName")?,
            labels: pairs("submitOptions.labels", given.take::<String>("labels")?.split(','))?,
            service_account: given.given("serviceAccount")?,
            priority: given.take("priority")?,
            ..Adjustments::default()
        },
        annotations: pairs("submitOptions.annotations", given.take::<String>("annotations")?.split(','))?,
        artifacts: pairs(
            "submitOptions.artifacts",
            given.take::<Vec<String>>("artifacts")?.iter().map(String::as_str),
        )?,
        owner: given.take("ownerReference")?,
        pod_priority_class: given.given("podPriorityClassName")?,
        delivery: delivery(given.take("dryRun")?, given.take("serverDryRun")?),
    };
    given.finish(&[]).map(|()| options)
}

fn selected_nodes(request: &mut Request) -> Result<Selector, Failure> {
    let text: String = request.take("nodeFieldSelector")?;
    nodes::selector(&text).map_err(|why| Failure::invalid(format!("nodeFieldSelector: {why}")))
}

fn read_stop(request: &mut Request) -> Result<Edit, Failure> {
    let (nodes, message) = (selected_nodes(request)?, request.take("message")?);
    Ok(if nodes.is_empty() { Edit::ShutDown(ShutdownStrategy::Stop) } else { Edit::Reject { nodes, message } })
}

fn read_set(request: &mut Request) -> Result<Edit, Failure> {
    let phase = match request.take::<String>("phase")?.as_str() {
        "" => None,
        "Succeeded" => Some(NodePhase::Succeeded),
        "Failed" => Some(NodePhase::Failed),
        "Error" => Some(NodePhase::Error),
        other => return Err(Failure::invalid(format!("phase {other:?}: expected Succeeded, Failed or Error"))),
    };
    let outputs = request.given("outputParameters")?.map(|text| serde_json::from_str(&text)).transpose();
    let outputs = outputs.map_err(|error| Failure::invalid(format!("outputParameters: {error}")))?.unwrap_or_default();
    Ok(Edit::SetNodes { nodes: selected_nodes(request)?, phase, message: request.take("message")?, outputs })
}
