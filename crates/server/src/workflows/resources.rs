//! The routes for templates, CronWorkflows and event bindings.

use axum::http::Method;
use serde_json::{Value, json};
use tiphys_operations::inputs::{Diagnostic, Refused};
use tiphys_operations::service::{Linted, Manifest, Resource, refusal};
use tiphys_operations::{Filter, Selector};

use super::add;
use super::call::{Answer, Call, json};
use super::request::Request;
use crate::{Failure, JsonBody, Routes};

/// Each with the path of its collection, and the field of a request that holds one.
const KINDS: [(Resource, &str, &str); 3] = [
    (Resource::Template, "/api/v1/workflow-templates/{namespace}", "template"),
    (Resource::ClusterTemplate, "/api/v1/cluster-workflow-templates", "template"),
    (Resource::CronWorkflow, "/api/v1/cron-workflows/{namespace}", "cronWorkflow"),
];
const SPARE: [&str; 2] = ["name", "namespace"];

pub(super) fn routes(routes: &mut Routes) {
    for (resource, all, field) in KINDS {
        add(routes, Method::GET, &all.replace('}', "?}"), move |call| list(call, resource));
        add(routes, Method::POST, all, move |call, body| create(call, body, resource, field));
        let linting = format!("{all}/lint");
        add(routes, Method::POST, &linting, move |call, body| lint(call, body, Linted::Resource(resource), field));
        for one in [format!("{all}/{{name}}"), linting] {
            add(routes, Method::GET, &one, move |call| get(call, resource));
            add(routes, Method::DELETE, &one, move |call| delete(call, resource));
            // `argo` leaves the name to the manifest.
            let one = one.replace("{name}", "{name?}");
            add(routes, Method::PUT, &one, move |call, body| update(call, body, resource, field));
        }
    }
    for (verb, suspends) in [("suspend", true), ("resume", false)] {
        let path = format!("/api/v1/cron-workflows/{{namespace}}/{{name}}/{verb}");
        add(routes, Method::PUT, &path, move |call, body| suspend(call, body, suspends));
    }
    add(routes, Method::GET, "/api/v1/workflow-event-bindings/{namespace?}", |call| list(call, Resource::EventBinding));
}

async fn list(call: Call, resource: Resource) -> Answer {
    let labels = call.parsed("listOptions.labelSelector")?.unwrap_or_default();
    let fields: Selector = call.parsed("listOptions.fieldSelector")?.unwrap_or_default();
    if let Some(key) = fields.keys().find(|key| !Filter::FIELDS.contains(key)) {
        return Err(Failure::invalid(format!("listOptions.fieldSelector: {key} cannot be selected by")));
    }
    let start = call.count("listOptions.continue")?.unwrap_or(0);
    let limit = call.count("listOptions.limit")?.filter(|limit| *limit > 0).unwrap_or(usize::MAX);
    let mut items = call.service.resources(&call.caller, resource, call.namespace(), &labels).await?;
    items.retain(|item| {
        let field = |key: &str| item["metadata"][key.trim_start_matches("metadata.")].as_str();
        fields.matches(field) && field("name").unwrap_or_default().contains(call.text("namePattern"))
    });
    let end = start.saturating_add(limit);
    let metadata = if end < items.len() { json!({"continue": end.to_string()}) } else { json!({}) };
    json(&json!({"metadata": metadata, "items": items.into_iter().skip(start).take(limit).collect::<Value>()}))
}

async fn get(call: Call, resource: Resource) -> Answer {
    json(&call.service.resource(&call.caller, resource, call.namespace(), call.text("name")).await?)
}

async fn create(call: Call, JsonBody(body): JsonBody, resource: Resource, field: &str) -> Answer {
    let mut request = Request::new(body)?;
    let (manifest, is_dry_run) = (Manifest::Json(request.take(field)?), request.is_dry_run()?);
    request.finish(&SPARE)?;
    json(&call.service.create_resource(&call.caller, resource, call.namespace(), manifest, is_dry_run).await?)
}

async fn update(call: Call, JsonBody(body): JsonBody, resource: Resource, field: &str) -> Answer {
    let mut request = Request::new(body)?;
    let manifest = Manifest::Json(request.take(field)?);
    request.finish(&SPARE)?;
    json(&call.service.update_resource(&call.caller, resource, call.namespace(), call.text("name"), manifest).await?)
}

async fn delete(call: Call, resource: Resource) -> Answer {
    call.service
        .delete_resource(&call.caller, resource, call.namespace(), call.text("name"), call.dependents()?)
        .await?;
    json(&json!({}))
}

async fn suspend(call: Call, JsonBody(body): JsonBody, suspends: bool) -> Answer {
    Request::new(body)?.finish(&SPARE)?;
    json(&call.service.suspend_cron(&call.caller, call.namespace(), call.text("name"), suspends).await?)
}

/// Gives back a manifest that has no error.
pub(super) async fn lint(call: Call, JsonBody(body): JsonBody, linted: Linted, field: &str) -> Answer {
    let mut request = Request::new(body)?;
    let object: Value = request.take(field)?;
    request.finish(&["namespace", "createOptions"])?;
    let diagnostics = call.service.lint(&call.caller, call.namespace(), linted, Manifest::Json(object.clone())).await?;
    if diagnostics.iter().any(Diagnostic::is_error) {
        return Err(refusal(Refused { diagnostics }).into());
    }
    json(&object)
}
