//! Events that start workflows, and the Kubernetes events about them.

use std::collections::{BTreeMap, HashMap};

use axum::Extension;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, Method};
use axum::response::IntoResponse;
use futures_util::StreamExt;
use serde_json::{Value, json};
use tiphys_operations::Caller;
use tiphys_operations::service::Event;

use super::add;
use super::call::{Answer, Call, json};
use crate::audit::ActedAs;
use crate::body::read_strangers_body;
use crate::webhook::is_from;
use crate::{Failure, Gate, Routes, Shared, Who, results};

const MAX_PAYLOAD_BYTES: usize = 2 << 20;

pub(super) fn routes(routes: &mut Routes) {
    for path in ["/api/v1/events/{namespace}/", "/api/v1/events/{namespace}/{discriminator}"] {
        // A forge has no token, and proves itself with the body.
        routes.add(Method::POST, path, Gate::Open, receive);
    }
    add(routes, Method::GET, "/api/v1/stream/events/{namespace?}", watch);
}

async fn receive(
    State(shared): State<Shared>,
    Path(mut path): Path<HashMap<String, String>>,
    who: Result<Who, Failure>,
    headers: HeaderMap,
    body: Body,
) -> Answer {
    let [namespace, discriminator] = ["namespace", "discriminator"].map(|name| path.remove(name).unwrap_or_default());
    let body = read_strangers_body(body, MAX_PAYLOAD_BYTES).await?;
    let caller = match webhook_client(&shared, &namespace, &headers, &body).await? {
        Some(client) => client,
        None => who?.0,
    };
    let payload = match body.trim_ascii() {
        [] => Value::Null,
        text => {
            serde_json::from_slice(text).map_err(|error| Failure::invalid(format!("the body is not JSON: {error}")))?
        }
    };
    let mut metadata = BTreeMap::<_, Vec<_>>::new();
    for (name, value) in headers.iter().filter(|(name, _)| name.as_str().starts_with("x-")) {
        metadata.entry(name.to_string()).or_default().push(String::from_utf8_lossy(value.as_bytes()).into_owned());
    }
    let received = shared.service()?.receive(&caller, Event { namespace, discriminator, metadata, payload }).await;
    let answer = received.map_err(Failure::from).and_then(|()| json(&json!({})));
    Ok((Extension(ActedAs(caller)), answer).into_response())
}

/// The service account of the forge that has signed the request, if one has.
async fn webhook_client(
    shared: &Shared,
    namespace: &str,
    headers: &HeaderMap,
    body: &[u8],
) -> Result<Option<Caller>, Failure> {
    let Some(service) = shared.service().ok().filter(|_| !headers.contains_key(AUTHORIZATION)) else { return Ok(None) };
    // Who has not proved anything yet learns nothing of the namespace.
    let clients = service.webhook_clients(namespace).await.unwrap_or_else(|error| {
        tracing::warn!("cannot read the webhook clients: {error}");
        Vec::new()
    });
    match clients.iter().find(|client| is_from(&client.forge, client.secret.as_bytes(), headers, body)) {
        Some(client) => shared.act_as(namespace, &client.service_account).await.map(Some),
        None => Ok(None),
    }
}

async fn watch(call: Call) -> Answer {
    let events =
        call.service.watch_events(&call.caller, call.namespace(), call.text("listOptions.fieldSelector")).await?;
    Ok(results::answer(&call.headers, events.map(|event| Ok(vec![event?.to_string().into()]))))
}
