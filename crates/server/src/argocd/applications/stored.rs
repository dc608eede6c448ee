//! Listing, watching, storing and deleting apps.

use axum::http::HeaderValue;
use axum::http::header::WARNING;
use futures_util::StreamExt;
use serde_json::json;
use tiphys_api::cd::{Application, RefreshType};
use tiphys_operations::apps::{Amendment, Cascade, Checking, Existing, PatchKind, Target};
use tiphys_operations::apps::{Change, Changes, Page, Paging, Query};

use super::{target, target_at};
use crate::argocd::wire::{Call, Document, Listing, Replies, Reply, Service};
use crate::{Failure, Shared};

pub(super) fn declare(service: Service) -> Service {
    service
        .listing("List(ApplicationQuery) ApplicationList", &["GET /api/v1/applications"], list)
        .stream("Watch(ApplicationQuery) ApplicationWatchEvent", &["GET /api/v1/stream/applications"], watch)
        .unary("Get(ApplicationQuery) Application", &["GET /api/v1/applications/{name}"], get)
        .unary("Create(CreateRequest) Application", &["POST /api/v1/applications application"], create)
        .unary(
            "Update(UpdateRequest) Application",
            &["PUT /api/v1/applications/{application.metadata.name} application"],
            update,
        )
        .unary(
            "UpdateSpec(UpdateSpecRequest) ApplicationSpec",
            &["PUT /api/v1/applications/{name}/spec spec"],
            set_spec,
        )
        .unary("Patch(PatchRequest) Application", &["PATCH /api/v1/applications/{name} *"], patch)
        .unary("Delete(DeleteRequest) Empty", &["DELETE /api/v1/applications/{name}"], delete)
        .unary("ListLinks(LinksQuery) LinksResponse", &["GET /api/v1/applications/{name}/links"], links)
}

/// Of apps or of sets, which differ in the field for the namespace.
pub(in crate::argocd) fn query(call: &Call, namespace: &str) -> Result<Query, Failure> {
    let given = |field| call.given(field).map(str::to_owned);
    Ok(Query {
        name: given("name"),
        namespace: given(namespace),
        labels: call.text("selector").parse().map_err(|error| Failure::invalid(format!("selector: {error}")))?,
        projects: projects(call),
        repo: given("repo"),
        ..Query::default()
    })
}

pub(in crate::argocd) fn paging(call: &Call) -> Result<Paging, Failure> {
    let limit = usize::try_from(call.number("limit")).map_err(|_| Failure::invalid("limit cannot be negative"))?;
    Ok(Paging { limit: Some(limit), after: call.given("continue").map(str::to_owned) })
}

pub(in crate::argocd) fn listing(Page { items, next, version }: Page) -> Listing {
    let mut metadata = json!({"resourceVersion": version});
    next.into_iter().for_each(|next| metadata["continue"] = next.into());
    Listing { metadata, items: Box::new(items.into_iter().map(|listed| Document::Text(listed.json().to_owned()))) }
}

/// `field` is where an event has its object.
pub(in crate::argocd) fn changes(changes: Changes, field: &'static str) -> Replies {
    let events = changes.map(move |change| {
        let Change { kind, object } = change?;
        Ok(Document::Text(format!(r#"{{"{field}":{},"type":"{}"}}"#, object.json(), kind.as_str())))
    });
    events.boxed()
}

fn projects(call: &Call) -> Vec<String> {
    ["project", "projects"].iter().flat_map(|field| call.texts(field)).filter(|name| !name.is_empty()).collect()
}

async fn list(shared: Shared, call: Call) -> Result<Listing, Failure> {
    let page = shared.apps()?.list(&call.caller, &query(&call, "appNamespace")?, &paging(&call)?).await?;
    Ok(listing(page))
}

async fn watch(shared: Shared, call: Call) -> Result<Replies, Failure> {
    let (apps, mut query) = (shared.apps()?, query(&call, "appNamespace")?);
    if query.name.is_some() {
        query.namespace.get_or_insert_with(|| apps.namespace().to_owned());
    }
    Ok(changes(apps.watch(&call.caller, query, call.given("resourceVersion")).await?, "application"))
}

async fn get(shared: Shared, call: Call) -> Reply {
    let mut projects = projects(&call);
    let target = Target { project: projects.pop(), ..target(&call) };
    if !projects.is_empty() {
        return Err(Failure::invalid("several projects are given, and an app has one"));
    }
    // Any word but this one, even none, asks for a normal refresh.
    let refresh =
        call.at("refresh").as_str().map(|it| if it == "hard" { RefreshType::Hard } else { RefreshType::Normal });
    Ok(shared.apps()?.get(&call.caller, &target, refresh).await?.document)
}

async fn create(shared: Shared, call: Call) -> Reply {
    let app: Application = call.object("application")?;
    if app.operation.is_some() {
        call.set_header(WARNING, HeaderValue::from_static("299 - \"the operation is not stored; ask for a sync\""));
    }
    let existing = if call.flag("upsert") { Existing::Update } else { Existing::Keep };
    Ok(shared.apps()?.create(&call.caller, app, existing, checking(&call)).await?.document)
}

async fn update(shared: Shared, call: Call) -> Reply {
    let target = target_at(&call, "application.metadata.name", "application.metadata.namespace");
    let whole = Amendment::Whole(Box::new(call.object("application")?));
    Ok(shared.apps()?.update(&call.caller, &target, whole, checking(&call)).await?.document)
}

async fn set_spec(shared: Shared, call: Call) -> Reply {
    let spec = Amendment::Spec(Box::new(call.object("spec")?));
    Ok(shared.apps()?.update(&call.caller, &target(&call), spec, checking(&call)).await?.document["spec"].take())
}

async fn patch(shared: Shared, call: Call) -> Reply {
    let patch = Amendment::Patch(PatchKind::parse(call.given("patchType").unwrap_or("json"))?, call.json("patch")?);
    Ok(shared.apps()?.update(&call.caller, &target(&call), patch, Checking::SpecAndSource).await?.document)
}

async fn delete(shared: Shared, call: Call) -> Reply {
    let cascade = match (call.at("cascade") != false, call.text("propagationPolicy").to_lowercase().as_str()) {
        (false, "") => Cascade::Off,
        (false, _) => return Err(Failure::invalid("cannot set propagation policy when cascading is disabled")),
        (true, "") => Cascade::On,
        (true, "foreground") => Cascade::Foreground,
        (true, "background") => Cascade::Background,
        (true, other) => return Err(Failure::invalid(format!("invalid propagation policy: {other}"))),
    };
    shared.apps()?.delete(&call.caller, &target(&call), cascade).await?;
    Ok(json!({}))
}

async fn links(shared: Shared, call: Call) -> Reply {
    Ok(json!({"items": shared.apps()?.links(&call.caller, &target_at(&call, "name", "namespace")).await?}))
}

fn checking(call: &Call) -> Checking {
    if call.at("validate") == false { Checking::Spec } else { Checking::SpecAndSource }
}
