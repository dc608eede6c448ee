//! The routes for the limits of semaphores.

use axum::http::Method;
use serde_json::{Value, json};
use tiphys_operations::limits::{Home, LimitName};
use tiphys_operations::service::LimitVerb;

use super::add;
use super::call::{Answer, Call, json};
use super::request::Request;
use crate::{Failure, JsonBody, Routes};

pub(super) fn routes(routes: &mut Routes) {
    add(routes, Method::POST, "/api/v1/sync/{namespace}", |call, body| write(call, body, LimitVerb::Create));
    add(routes, Method::PUT, "/api/v1/sync/{namespace}/{key}", |call, body| write(call, body, LimitVerb::Update));
    add(routes, Method::GET, "/api/v1/sync/{namespace}/{key}", |call| by_query(call, LimitVerb::Get));
    add(routes, Method::DELETE, "/api/v1/sync/{namespace}/{key}", |call| by_query(call, LimitVerb::Delete));
}

async fn write(call: Call, JsonBody(body): JsonBody, verb: fn(i32) -> LimitVerb) -> Answer {
    let mut request = Request::new(body)?;
    let kind: Value = request.take("type")?;
    let home = home(kind.as_str().map_or_else(|| kind.to_string(), str::to_owned).as_str(), request.take("cmName")?)?;
    let (key, limit) = (request.take("key")?, request.take("limit")?);
    request.finish(&["namespace"])?;
    carry_out(&call, home, call.given("key").unwrap_or(key), verb(limit)).await
}

async fn by_query(call: Call, verb: LimitVerb) -> Answer {
    carry_out(&call, home(call.text("type"), call.text("cmName").to_owned())?, call.text("key").to_owned(), verb).await
}

async fn carry_out(call: &Call, home: Home, key: String, verb: LimitVerb) -> Answer {
    let name = LimitName { namespace: call.namespace().to_owned(), home, key };
    let Some(limit) = call.service.limit(&call.caller, name.clone(), verb).await? else { return json(&json!({})) };
    // Argo's clients disagree on whether `type` is a name or a number, and all do without it.
    let mut answer = json!({"namespace": name.namespace, "key": name.key, "limit": limit});
    if let Home::ConfigMap(config_map) = name.home {
        answer["cmName"] = config_map.into();
    }
    json(&answer)
}

/// `argo` sends the number of the type, and other clients its name.
fn home(kind: &str, config_map: String) -> Result<Home, Failure> {
    match kind {
        "" | "null" | "0" | "CONFIGMAP" => Ok(Home::ConfigMap(config_map)),
        "1" | "DATABASE" => Ok(Home::Database),
        other => Err(Failure::invalid(format!("type {other:?}: expected CONFIGMAP or DATABASE"))),
    }
}
