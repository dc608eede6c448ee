//! What the server says of itself and of its caller.

use std::env::consts::{ARCH, OS};

use axum::http::Method;
use serde_json::{Map, Value, json};
use tiphys_operations::access::Login;
use tiphys_operations::service::Info;

use super::add;
use super::call::{Answer, Call, json};
use super::request::Request;
use crate::{JsonBody, Routes};

/// The release of Argo Workflows whose API this is. Clients compare it with their own.
const API_RELEASE: &str = "v4.1.2";

pub(super) fn routes(routes: &mut Routes) {
    add(routes, Method::GET, "/api/v1/info", info);
    add(routes, Method::GET, "/api/v1/version", version);
    add(routes, Method::GET, "/api/v1/userinfo", user_info);
    add(routes, Method::POST, "/api/v1/tracking/event", track);
}

async fn info(call: Call) -> Answer {
    let Info { links, columns, nav_color } = call.service.info().await?;
    json(&without_blanks(json!({
        "managedNamespace": call.service.managed_namespace(),
        "links": links,
        "columns": columns,
        "navColor": nav_color,
        "modals": {"feedback": false, "firstTimeUser": false, "newVersion": false},
    })))
}

async fn version() -> Answer {
    json(&json!({
        "version": format!("{API_RELEASE}+tiphys.{}", env!("CARGO_PKG_VERSION")),
        "gitTag": API_RELEASE,
        "gitCommit": "",
        "gitTreeState": "",
        "buildDate": "",
        "goVersion": "",
        "compiler": "rustc",
        "platform": format!("{OS}/{ARCH}"),
    }))
}

async fn user_info(call: Call) -> Answer {
    let identity = call.caller.identity();
    if matches!(identity.login, Login::Unbound | Login::Anonymous) {
        return json(&json!({}));
    }
    let (namespace, account) = call.caller.service_account().await.unzip();
    json(&without_blanks(json!({
        "subject": identity.subject,
        "issuer": identity.issuer,
        "name": identity.name,
        "groups": identity.groups,
        "email": identity.email,
        "emailVerified": identity.email_verified,
        "serviceAccountName": account,
        "serviceAccountNamespace": namespace,
    })))
}

/// Argo's pages report which of them are opened, for the log.
async fn track(call: Call, JsonBody(body): JsonBody) -> Answer {
    let mut request = Request::new(body)?;
    let name: String = request.take("name")?;
    request.finish(&[])?;
    tracing::debug!(caller = call.caller.name(), "opened {:?}", &name[..name.floor_char_boundary(200)]);
    json(&json!({}))
}

fn without_blanks(object: Value) -> Value {
    let fields = if let Value::Object(fields) = object { fields } else { Map::new() };
    fields.into_iter().filter(|(_, value)| !value.is_null() && *value != "").collect()
}
